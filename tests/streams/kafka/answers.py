"""What the embedded runner makes of a log, and a check that the workers make the same."""

import json
from collections import Counter
from itertools import pairwise
from typing import get_args

import msgspec

from footfall.models.prediction.profiles import Profile
from footfall.streams.kafka.messages import Chunked
from footfall.streams.settings import load_settings
from footfall.streams.stages.rule_miner import RuleMiner
from footfall.streams.state.directory import read_state
from footfall.streams.state.store import Store
from tests.cluster import TIMELESS
from tests.harness import Memory, footfall, records

# No threshold hides a counter.
SETTINGS = [*TIMELESS, "rules.min_confidence=0"]


def counters(saved):
    rules = RuleMiner(Store(saved), load_settings(None, {}, SETTINGS).rules)
    return {msgspec.json.encode(rule) for each in get_args(Profile) for rule in rules.listing(each)}


def global_counts(saved):
    rules = RuleMiner(Store(saved), load_settings(None, {}, SETTINGS).rules)
    return {(*rule.after, *rule.pages): rule.count for rule in rules.listing("global")}


def pairs_in(sessions):
    pairs = (pair for s in sessions if s["verdict"] != "robot" for pair in pairwise(s["pages"]))
    return Counter((a, b) for a, b in pairs if a != b)


def spans(sessions):
    return Counter((s["client"], s["start"], s["end"], s["requests"]) for s in sessions)


def assert_same_spans(found, wanted):
    extra, missing = spans(found) - spans(wanted), spans(wanted) - spans(found)
    assert not extra + missing, f"extra: {[*extra][:10]}; missing: {[*missing][:10]}"


def verdicts(sessions):
    return {(s["client"], s["user_agent"], s["start"]): s["verdict"] for s in sessions}


class Answers:
    def __init__(self, log, folder):
        options = ["--out", folder / "out", "--state", folder / "state", "--flush", "--json"]
        summary = footfall("run", log, *options, *(f"--set={each}" for each in SETTINGS)).stdout
        self.rejected = json.loads(summary)["rejected"]
        self.sessions = records(folder / "out", "sessions")
        self.counters = counters(read_state(folder / "state", "rules-0"))

    async def check(self, cluster):
        """Flush, and wait for the workers to agree."""
        cluster.flush()
        sessions = await cluster.records("sessions", len(self.sessions))
        assert_same_spans(sessions, self.sessions)
        agreed = verdicts(sessions).items() & verdicts(self.sessions).items()
        # Behaviour is counted in order of arrival, which partitions change for about 1 % of them.
        assert len(agreed) >= 0.98 * len(sessions), f"{len(agreed)} of {len(sessions)} verdicts"
        if len(agreed) == len(sessions):
            await cluster.messages("rules-changelog", HasCounters(counters, self.counters))
        else:  # a label reached the workers later, so some other sessions were counted
            await cluster.messages(
                "rules-changelog", HasCounters(global_counts, pairs_in(sessions))
            )
        assert_same_spans(await cluster.records("sessions"), self.sessions)
        assert len(await cluster.records("rejects")) == self.rejected


class HasCounters:
    """Whether a changelog has come to the wanted counters. It is asked again at each poll."""

    def __init__(self, read, wanted):
        self._read, self._wanted, self._seen = read, wanted, 0

    def __call__(self, messages):
        is_still, self._seen = len(messages) == self._seen, len(messages)
        saved = Memory((message.key, message.value) for message in messages)
        return is_still and self._read(Chunked(saved)) == self._wanted
