"""Erasing a client from the stages' tables: a run's, or those of one task of a worker.

It reads what was committed and gives the changes, so the stages must be built anew afterwards.
A table that holds a client or a visitor needs a line here. tests/tools/commands/test_forget.py
looks through every key and value for one that was missed.
"""

from collections.abc import Callable, Iterator
from itertools import filterfalse
from typing import Any, TypeVar

from msgspec import json, structs

from footfall.models.columns import Texts
from footfall.models.defence.defence import Defence
from footfall.models.defence.swarms import Window
from footfall.models.erasure import Trace
from footfall.models.links.usage import Usage
from footfall.models.parsing.pages import FragmentVotes
from footfall.models.prediction.patterns import Tally
from footfall.models.prediction.sources import PROFILES
from footfall.models.request import Requests
from footfall.models.robots.context import History, Host
from footfall.models.robots.labels import Example
from footfall.models.robots.reputation import AddressReputation
from footfall.models.robots.training import TrainingJob
from footfall.models.sessions.visitor import Visitor
from footfall.models.traffic.campaigns import DualStackPairing, GroupEvidence
from footfall.models.traffic.minutes import Minute
from footfall.models.traffic.spikes import SpikeDetector
from footfall.streams.migrations import census
from footfall.streams.migrations.read_only import old_session_ids
from footfall.streams.stages.page_views import Waiting
from footfall.streams.stages.sessions import VisitorsProgress
from footfall.streams.stages.traffic import TrafficState
from footfall.streams.stages.visitors import Backlog
from footfall.streams.state.store import Changes, Occupancy, Saved, decoder_of, encode_value

V = TypeVar("V")

# What is counted, in the words of the command's answer.
SESSIONS, WAITING, VISITORS = "open sessions", "waiting requests", "visitors' histories"
MEMORIES, REPUTATIONS, RULES = "memories of the address", "reputations and listings", "own rules"
EXAMPLES, MENTIONS = "training examples", "mentions in other entries"

# The tables whose keys say whose an entry is. Each function gives a key's client and its visitor.
_KEYED: dict[str, tuple[str, Callable[[Any], tuple[str, str]]]] = {
    "visitors": (VISITORS, lambda key: ("", key[:16])),  # format 1 had keys with a suffix
    "prefetches": (WAITING, lambda key: ("", key)),
    "addresses": (MEMORIES, lambda key: (key, "")),
    "networks": (MEMORIES, lambda key: (key, "")),
    "traffic.evidence": (MEMORIES, lambda key: (key[8:] * key.startswith("network "), "")),
    "roster.clients": (REPUTATIONS, lambda key: (key, "")),
    "roster.entries": (REPUTATIONS, lambda key: (key[1] * (key[0] != "agent"), "")),
    "readers": (REPUTATIONS, lambda key: (key[0], "")),
    "rules.first": (RULES, lambda key: ("", key[0])),
    "rules.tallies": (RULES, lambda key: _member(key[0], key[1])),
    "clicks.counts": (RULES, lambda key: _member(PROFILES.get(key[0]), key[2])),
}
# Their queues of keys besides `.due`, and the rule book's tables that repeat their entries.
_QUEUES = {
    "visitors": "visitors.timers",
    "rules.tallies": "rules.changed",
    "clicks.counts": "clicks.changed",
}
_IN_BOOK = {"rules.tallies": "book.rules", "clicks.counts": "book.counts"}
# The cells, and the tables with their slash, that name networks.
_TRAFFIC: dict[str, Any] = {
    "sites/": Host,
    "fragments/": FragmentVotes,
    "minutes.v2": dict[str, dict[int, Minute]],
    "newcomers": dict[str, Window | None],
    "traffic": TrafficState,
    "traffic.shares/": list[Minute],
    "traffic.spikes": SpikeDetector,
    "traffic.pairing": DualStackPairing,
    "traffic.defence": Defence,
}


def _member(profile: str | None, who: str) -> tuple[str, str]:
    return who * (profile == "clustered"), who * (profile == "personal")


class Sweep:
    """Collects the changes that erase a client. Call `by_name`, which finds its visitors, first."""

    def __init__(self, saved: Saved, trace: Trace) -> None:
        self.changes: Changes = {}
        self._saved, self._trace = saved, trace
        self._returned: set[str] = set()  # visitors that have a session from after the erasure

    def by_name(self) -> None:
        """Erase what names the client."""
        trace = self._trace
        self._end_sessions()
        if not trace.erasure.names:
            return
        for _, reputation in self._entries("roster.clients.v2/", AddressReputation):
            if trace.is_named(reputation.verdict.client):
                trace.learn([reputation.verdict.session])
        for _, waiting in self._entries("prefetches/", Waiting):
            trace.learn(r.visitor for r in waiting.by_path.values() if trace.is_named(r.client))
        trace.learn(old_session_ids(self._saved, trace))
        self._drop_waiting()
        self._drop_examples()
        for name, kind in _TRAFFIC.items():
            self._edit(name, kind, trace.unnamed, MENTIONS)
        for name in "site.totals", census.CELL:
            self._edit(name, dict[str, Any], self._without_quotes, MENTIONS)
        self.changes |= census.erase_census(self._saved, trace, MENTIONS)

    def by_key(self) -> None:
        """Erase what is keyed by the client or its visitors, or holds their keys."""
        self._edit("site.pages/", Usage, self._without_visits, MENTIONS)
        self._edit("traffic.evidence/", GroupEvidence, self._without_checksums, MENTIONS)
        for name in _KEYED:
            self._drop_keys(name)

    def _end_sessions(self) -> None:
        trace, ended = self._trace, set[str]()
        for key, visitor in self._entries("visitors.v2/", Visitor):
            if not (sessions := visitor.sessions):
                continue
            if trace.is_named(sessions[0].client):
                trace.learn([sessions[0].visitor])
                ended.update(session.id for session in sessions)
            elif sessions[0].visitor in trace.visitors:
                self._returned.add(sessions[0].visitor)
                self.changes[key] = encode_value(structs.replace(visitor, history=History()))

        def end(progress: VisitorsProgress) -> VisitorsProgress:
            progress.open_sessions -= len(ended)
            progress.reviews = [each for each in progress.reviews if not is_own(each[1])]
            return progress

        def is_own(visitor: str) -> bool:
            return visitor in trace.visitors and visitor not in self._returned

        self._edit("visitors", VisitorsProgress, end)
        trace.count(SESSIONS, len(ended))

    def _drop_waiting(self) -> None:
        def without(backlog: Backlog) -> Backlog:
            rest = (each[~self._own(each)].compact() for each in backlog.batches)
            return Backlog([each for each in rest if len(each)])

        self._edit("visitors.backlog", Backlog, without)
        for queue in "held.v2/", "queued/":
            self._edit(queue, list[Requests], lambda batches: list(map(self._blanked, batches)))
        self._edit(
            "clock.undecided",
            dict[str, Requests],
            lambda cell: {name: self._blanked(each) for name, each in cell.items()},
        )

    def _own(self, requests: Requests) -> Any:
        is_own = requests.client.map(self._trace.is_named, bool)
        self._trace.learn(requests.visitor[is_own].tolist())
        self._trace.count(WAITING, int(is_own.sum()))
        return is_own

    def _blanked(self, requests: Requests) -> Requests:
        """Blank the client's rows, so that stages skip them. The clock has counted their times."""
        if not (is_own := self._own(requests)).any():
            return requests.compact()
        columns = structs.asdict(requests)
        blanks = {k: v.where(~is_own, "") for k, v in columns.items() if isinstance(v, Texts)}
        is_implied = requests.is_implied | is_own
        return structs.replace(requests, is_implied=is_implied, **blanks).compact()

    def _drop_examples(self) -> None:
        """Drop the client's examples. A sample ends at an empty slot, so the last ones move up."""
        trace = self._trace
        for side in "human", "robot":
            prefix = f'examples/"{side} '.encode()
            slots = {int(key[len(prefix) : -1]): data for key, data in self._saved.scan(prefix)}
            examples = zip(slots, map(decoder_of(Example), slots.values()), strict=True)
            own = {slot: each.id for slot, each in examples if trace.is_named(each.client)}
            size = len(slots) - len(own)
            last = (data for slot, data in slots.items() if slot >= size and slot not in own)
            for slot in *own, *range(size, len(slots)):
                self.changes[b'%b%d"' % (prefix, slot)] = next(last) if slot < size else None
            trace.learn(own.values())
            trace.count(EXAMPLES, len(own))

        def without(job: TrainingJob) -> TrainingJob:
            others = [each for each in job.examples if not trace.is_named(each.client)]
            return structs.replace(job, examples=others)

        self._edit("retraining.jobs/", TrainingJob, without, MENTIONS)

    def _without_checksums(self, evidence: GroupEvidence) -> GroupEvidence:
        own = self._trace.checksums
        for counter in evidence.bare_addresses, evidence.bare_networks, evidence.image_addresses:
            counter.seen = {k: v for k, v in counter.seen.items() if k not in own}
        evidence.fetchers = {k: v for k, v in evidence.fetchers.items() if v not in own}
        return evidence

    def _without_quotes(self, totals: dict[str, Any]) -> dict[str, Any]:
        for example in totals.get("rejected", {}).values():
            if self._trace.is_quoted(example[-1]):
                example[-1] = ""
        return totals

    def _without_visits(self, usage: Usage) -> Usage:
        usage.seekers = [each for each in usage.seekers if each not in self._trace.visitors]
        usage.viewers = [each for each in usage.viewers if each not in self._trace.checksums]
        return usage

    def _drop_keys(self, name: str) -> None:
        """Delete a table's entries, with their places in its queues and their copies."""
        trace, (what, whose) = self._trace, _KEYED[name]
        visitors, gone, rules = trace.visitors - self._returned, list[Any](), 0

        def is_own(key: Any) -> bool:
            client, visitor = whose(key)
            return visitor in visitors or bool(client and trace.is_named(client))

        def without(keys: list[Any]) -> list[Any]:
            gone.extend(own := list(filter(is_own, keys)))
            return list(filterfalse(is_own, keys)) if own else keys

        self._edit(f"{name}.due/", list[Any], without)
        queued = len(gone)  # an entry that counts towards the cap is in that queue once
        if name in _QUEUES:
            self._edit(f"{_QUEUES[name]}/", list[Any], without)
        for prefix in f"{name}/".encode(), f"{name}.v2/".encode():
            for stored, data in self._saved.scan(prefix):
                if is_own(key := json.decode(stored[len(prefix) :])):
                    self.changes[stored] = None
                    gone.append(key)
                    trace.count(what)
                    rules += decoder_of(Tally)(data).kept if name == "rules.tallies" else 0
        for key in gone if name in _IN_BOOK else ():
            self.changes[b"%b/%b" % (_IN_BOOK[name].encode(), json.encode(key))] = None
        self._edit(f"{name}.occupancy", Occupancy, lambda o: Occupancy(o.size - queued, o.evicted))
        if rules:
            self._edit("rules", dict[str, Any], lambda old: old | {"rules": old["rules"] - rules})

    def _entries(self, name: str, kind: type[V]) -> Iterator[tuple[bytes, V]]:
        decode = decoder_of(kind)
        return ((key, decode(data)) for key, data in self._stored(name))

    def _edit(self, name: str, kind: type[V], edit: Callable[[V], V], what: str = "") -> None:
        """Pass a cell, or each value of a table, through a function that may change it."""
        decode = decoder_of(kind)
        for key, data in self._stored(name):
            new = encode_value(edit(decode(data)))
            # An older release's value encodes differently even if nothing has changed.
            if new != data and new != encode_value(decode(data)):
                self.changes[key] = new
                self._trace.count(what, bool(what))

    def _stored(self, name: str) -> Iterator[tuple[bytes, bytes]]:
        if name.endswith("/"):
            yield from self._saved.scan(name.encode())
        elif data := self._saved.get(name.encode()):
            yield name.encode(), data
