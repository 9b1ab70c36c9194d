"""What a finished run's state does not have. tests/tools/commands/test_forget.py has the rest."""

from msgspec.structs import replace

from footfall.models.erasure import Erasure, Trace, erasure_of
from footfall.models.request import Requests
from footfall.models.robots.context import History
from footfall.models.robots.training import TrainingJob
from footfall.streams.erasure.sweep import Sweep
from footfall.streams.stages.base import Stream
from footfall.streams.stages.visitors import Backlog
from footfall.streams.state.store import decoder_of, encode_value, encoded
from tests.harness import Bench, Memory, line
from tests.traces import needle
from tests.visits import HOUR, browsing

CLIENT, OTHER = "192.0.2.1", "192.0.2.10"


def swept(saved, erasure):
    (sweep := Sweep(saved, Trace(erasure))).by_name()
    sweep.by_key()
    return Memory({key: value for key, value in (saved | sweep.changes).items() if value})


def test_requests_that_wait_and_a_training_job_lose_the_client():
    bench = Bench().feed(*browsing(client=CLIENT), *browsing(client=OTHER)).flush()
    requests, examples = Requests.joined(bench.streams[Stream.REQUESTS]), bench.streams["examples"]
    job = TrainingJob(0, bench.settings.robots, bench.pipeline.model, examples)
    saved = Memory({b"visitors.backlog": encode_value(Backlog([requests]))})
    saved |= encoded("retraining.jobs", [("current", job)])
    for queue in "held.v2", "queued":
        saved |= encoded(queue, [((0, 0), [requests])])
    assert all(map(needle(CLIENT).search, saved.values()))

    after = swept(saved, erasure_of(CLIENT, CLIENT, bench.settings.privacy, 0))
    for key, value in saved.items():
        assert not needle(CLIENT).search(after[key])
        assert needle(OTHER).findall(after[key]) == needle(OTHER).findall(value)
    [held], fresh = decoder_of(list[Requests])(after[b"held.v2/[0,0]"]), Bench()
    fresh.pipeline.feed(held)
    assert [each["client"] for each in fresh.flush().sessions] == [OTHER]
    archived = (rows for rows in fresh.streams[Stream.ARCHIVE] if hasattr(rows, "path"))
    assert sum(map(len, archived)) == len(browsing())


def test_a_visitor_that_is_back_when_its_key_becomes_known_keeps_only_its_new_session():
    bench = Bench().feed(*browsing(client=CLIENT)).flush().feed(line(3 * HOUR, "/new", CLIENT))
    [(key, old)] = bench.restart().pipeline.visitors.sessions.visitors.scan()
    assert old.history != History()
    bench.saved = swept(bench.saved, Erasure(0, visitors=frozenset([key])))
    new = bench.restart().pipeline.visitors.sessions.visitors.peek(key)
    assert new == replace(old, history=History())
    assert bench.flush().sessions[-1]["pages"] == ["/new"]
