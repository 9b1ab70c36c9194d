import fcntl
import json
import lzma
import shutil
from contextlib import closing
from unittest.mock import patch

import pytest
from msgspec import msgpack

from footfall.models.erasure import erasure_of
from footfall.streams.archive import summaries, writer
from footfall.streams.archive.manifest import Manifest
from footfall.streams.archive.writer import Archive
from footfall.streams.embedded.runner import Runner
from footfall.streams.erasure import embedded
from footfall.streams.files import locked
from footfall.streams.stages.intake import Lines
from footfall.streams.state.database import Database
from footfall.streams.state.directory import open_state
from tests.cluster import until
from tests.harness import configured, footfall, line, records, write_log
from tests.live import following
from tests.releases.release import KEY, RELEASES, without_verdicts
from tests.traces import END, entries, lines_of, needle, needle_of, traces
from tests.visits import HOUR, browsing

DAY = 24 * HOUR
V4 = "192.0.2.1", "192.0.2.10", "192.0.2.2"
# The client and its neighbours, what the operator types, and the settings of the run.
CASES = {
    "IPv4": (V4, "::ffff:192.0.2.1", []),
    "IPv6, hashed": (("2001:db8::1", "2001:db8::10"), "[2001:DB8:0::0001]", [KEY]),
    "a host name, its own network and cluster": (("office1", "office10"), "Office1", []),
}
# Where a client is sure to be, so that the search is known to find it.
PLACES = """
    addresses addresses.due archive.tail book.counts book.rules clicks.counts clicks.counts.due
    clock.undecided examples prefetches readers roster.clients.v2 roster.entries rules.tallies
    site.pages traffic.evidence visitors visitors.due visitors.timers visitors.v2
    requests.parquet verdicts.parquet pages.parquet by_client.parquet"""
PLACES_OF_A_HOST_NAME = "alerts.parquet fragments minutes.v2 networks traffic"


@pytest.fixture(autouse=True)
def small_summaries():
    with patch.object(summaries, "LEAST_ROWS", 100):
        yield


def make_state(state, clients, *settings):
    """Its archive has two batches with summaries and a tail, and its last line is in doubt."""
    lines = [*lines_of(*clients), line(END + 9 * DAY, "/leap", clients[0])]
    with open_state(state) as db, closing(Runner(db, configured(*settings))) as runner:
        with patch.object(writer, "TAIL_BYTES", 1):
            for part in lines[:1200], lines[1200:-30]:
                runner.take([Lines("log", 1, part)])
                runner.finish(flush=False)
        runner.take([Lines("log", 1, lines[-30:])])
        runner.finish(flush=False)
    return state


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with patch.object(summaries, "LEAST_ROWS", 100):
        return make_state(tmp_path_factory.mktemp("forget") / "state", V4)


@pytest.fixture(scope="module")
def others_requests(original):
    return query(original, f"FROM requests WHERE client IS DISTINCT FROM '{V4[0]}' ORDER BY ALL")


@pytest.fixture
def state(original, tmp_path):
    return shutil.copytree(original, tmp_path / "state")


def forget(client, state, *settings, status=0):
    options = [f"--set={each}" for each in settings]
    return footfall("forget", client, "--state", state, *options, status=status).output


def query(state, sql):
    return json.loads(footfall("query", "--state", state, "--json", sql).stdout)


def go_on(state, lines, *settings):
    """Give the sessions that a run with these lines closes."""
    log, out = write_log(state.with_suffix(".log"), lines), state.with_suffix(".out")
    options = [f"--set={each}" for each in ("robots.retrain=false", *settings)]
    footfall("run", log, "--state", state, "--out", out, "--flush", *options)
    return without_verdicts(records(out, "sessions"))


def assert_consistent(state):
    """Each cap's count is that of its queue, and the sessions' and rules' those of their tables."""
    stored = entries(state / "db")

    def values(prefix):
        return [msgpack.decode(v) for k, v in stored.items() if k.startswith(prefix)]

    for key in (key for key in stored if key.endswith(b".occupancy")):
        queued = values(key.removesuffix(b"occupancy") + b"due/")
        assert msgpack.decode(stored[key])["size"] == sum(map(len, queued)), key
    open_sessions = sum(len(visitor[0]) for visitor in values(b"visitors.v2/"))
    assert msgpack.decode(stored[b"visitors"])["open_sessions"] == open_sessions
    rules = sum(len(each[-1]) for each in values(b"book.rules/"))
    assert msgpack.decode(stored[b"rules"])["rules"] == rules
    for side in b"human", b"robot":
        slots = {key for key in stored if key.startswith(b'examples/"' + side)}
        assert slots == {b'examples/"%b %d"' % (side, n) for n in range(len(slots))}


@pytest.mark.parametrize(("clients", "typed", "settings"), CASES.values(), ids=CASES)
def test_nothing_is_left_of_a_client_and_all_of_the_others(
    clients, typed, settings, tmp_path, request
):
    is_usual = clients is V4
    state = (
        request.getfixturevalue("state")
        if is_usual
        else make_state(tmp_path / "state", clients, *settings)
    )
    name, its = configured(*settings).recorded(clients[0]), needle(clients[0], *settings)
    places = PLACES + f" {PLACES_OF_A_HOST_NAME}" * clients[0][0].isalpha()
    assert traces(state, its) >= set(places.split() + ["site.totals"] * (not settings))
    requests = query(state, "FROM requests ORDER BY ALL")
    untouched, before = shutil.copytree(state, tmp_path / "untouched"), entries(state / "db")

    said = forget(typed, state, *settings)
    assert traces(state, its) == set()
    others = [each for each in requests if each["client"] != name]
    assert query(state, "FROM requests ORDER BY ALL") == others
    assert f"archived requests {len(requests) - len(others)} " in " ".join(said.split())
    after = entries(state / "db")
    changed = [key for key in before if after.get(key) != before[key]]
    strange = {key.split(b"/")[0] for key in changed if not its.search(key + b" " + before[key])}
    bookkeeping = {b"archive", b"archive.tail", b"rules", b"examples"}
    assert {key for key in strange if not key.endswith(b".occupancy")} <= bookkeeping
    assert_consistent(state)
    assert any(file.covers for file in msgpack.decode(after[b"archive"], type=Manifest).files)

    later = [line(END + 5, "/later", client) for client in clients]
    sessions, expected = go_on(state, later, *settings), go_on(untouched, later, *settings)
    assert [each["pages"] for each in sessions if each["client"] == name] == [["/later"]]
    assert [s for s in sessions if s["client"] != name] == [
        s for s in expected if s["client"] != name
    ]


def test_a_pseudonym_needs_no_key_but_an_address_does(tmp_path):
    go_on(state := tmp_path / "state", [text for c in V4 for text in browsing(client=c)], KEY)
    for settings in [], ["privacy.key=another-key-of-some-length"]:
        assert "another privacy.key" in forget(V4[0], state, *settings, status=1)
    assert "Erased" in forget(configured(KEY).recorded(V4[0]), state)
    assert "Erased" in forget(V4[1], state, KEY, "rules.clusters.ipv4_prefix=8")
    assert not traces(state, needle(V4[0], KEY))
    assert not traces(state, needle(V4[1], KEY))


def test_a_visitor_whose_requests_have_expired_is_found_by_its_user_agent(tmp_path):
    lines = [
        *browsing(client=V4[0]),
        *(line(n * DAY + s, client=V4[1]) for n in range(1, 12) for s in range(40)),
    ]
    go_on(state := tmp_path / "state", lines, "archive.retention_days=1")
    assert {"visitors.v2", "rules.tallies"} <= (found := traces(state, needle(V4[0])))
    assert not found & {"addresses", "roster.clients.v2", "archive.tail", "requests.parquet"}
    forget(V4[0], state)
    assert not traces(state, needle(V4[0]))


def test_an_unknown_client_changes_no_entry_whatever_the_settings(state):
    before, files = entries(state / "db"), set(state.glob("archive/requests-*"))
    for client in "192.0.2.100", "agent", "occasional":  # the last two are words of the state's own
        said = forget(client, state, "archive.most_bytes=1000000", "rules.min_confidence=0.9")
        assert f"{client} is unknown" in said
    after = entries(state / "db")
    changed = {key for key, _ in before.items() ^ after.items()}
    assert not {key for key in changed if not key.startswith(b"archive")}
    assert files <= set(state.glob("archive/requests-*"))


def test_a_decision_is_kept_and_named(state):
    made = json.loads(footfall("control", "block", V4[0], "--state", state, "--json").stdout)
    other = json.loads(footfall("control", "allow", V4[1], "--state", state, "--json").stdout)
    said = forget(V4[0], state)
    assert f"footfall control remove {made['id']} --state {state}" in said
    assert other["id"] not in said
    assert "cannot reach" in said
    assert V4[0] in footfall("export", "addresses", "--state", state).stdout.split()
    footfall("control", "remove", made["id"], "--state", state)
    assert not traces(state, needle(V4[0]))


def test_what_is_no_client_or_no_run_s_state_is_refused(tmp_path):
    for client in "192.0.2.0/24", "192.000.002.001", "192.0.2", "-", "", "a b\x1b":
        assert "is not an address or a host name" in forget(client, tmp_path, status=2)
    for directory in tmp_path, tmp_path / "missing":
        assert "holds no state" in forget(V4[0], directory, status=1)
    assert not any(tmp_path.iterdir())
    assert "give --broker" in forget(V4[0], RELEASES[0].unpack("worker", tmp_path), status=1)
    both = "--state", RELEASES[0].unpack("state", tmp_path), "--broker", "127.0.0.1:1"
    assert "not a worker's" in footfall("forget", V4[0], *both, status=2).output
    assert "give --state" in footfall("forget", V4[0], status=2).output


@pytest.mark.parametrize(
    ("owner", "step", "finisher"),
    [
        (Archive, "_unlist", "forget"),
        (Archive, "_delete_garbage", "run"),
        (Database, "purge", "forget"),
    ],
)
def test_after_a_crash_the_next_command_finishes_it(
    owner, step, finisher, state, others_requests, tmp_path
):
    """The copy is what kill -9 would leave at that moment."""
    crashed, real = tmp_path / "crashed", getattr(owner, step)

    def copying(self, *arguments):
        if not crashed.exists() and (step != "_delete_garbage" or self._garbage):
            shutil.copytree(state, crashed)
            raise InterruptedError
        return real(self, *arguments)

    with patch.object(owner, step, copying):
        forget(V4[0], state, status=1)
    assert traces(crashed, needle(V4[0]))
    forget(V4[0], crashed) if finisher == "forget" else footfall(
        "run", "/dev/null", "--state", crashed
    )
    assert not traces(crashed, needle(V4[0]))
    assert not list(crashed.glob("erasure-*.json"))
    assert query(crashed, "FROM requests ORDER BY ALL") == others_requests


def test_a_run_answers_only_once_no_reader_keeps_an_old_file(state):
    with open_state(state) as db, closing(Runner(db, configured())) as runner:
        request = embedded.ErasureRequest(state, erasure_of(V4[0], V4[0], configured().privacy, 0))
        with locked(state / "archive", fcntl.LOCK_SH):
            runner.take([])
            assert request.answer() is None
        runner.finish(flush=False)
        runner.take([])
        assert request.answer()
        assert not traces(state, needle(V4[0]))


async def test_a_run_that_is_going_on_erases_it_and_carries_on(tmp_path):
    log, state = write_log(tmp_path / "log", lines_of(*V4)[-300:]), tmp_path / "state"
    with following(log, flags=["--state", state, "--out", tmp_path / "out"]) as port:

        def answers():
            return port.get("/v1/report").body

        await until(lambda: port.json("/v1/verdict", client=V4[0]), "the start")
        await until(lambda: port.json("/v1/verdict", client=V4[0])["time"], "a checkpoint")
        assert needle(V4[0]).search(answers())
        assert "open sessions" in forget(V4[0], state)
        assert not needle(V4[0]).search(answers())
        assert port.json("/v1/verdict", client=V4[0])["time"] is None
        assert not traces(state, needle(V4[0]))
        with log.open("a") as file:
            print(line(END + 5, "/later", V4[0]), file=file)
        sql = f"SELECT path FROM requests WHERE client = '{V4[0]}'"
        assert await until(lambda: query(state, sql), "its new request") == [{"path": "/later"}]
    assert port.process.returncode == 0
    assert_consistent(state)


@pytest.mark.parametrize(
    ("name", "settings"), [("state", []), pytest.param("private", [KEY], marks=pytest.mark.long)]
)
@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.folder.name)
def test_a_release_s_state_is_migrated_first(release, name, settings, tmp_path):
    state, expected = release.unpack(name, tmp_path), release.read(name)["sessions"]
    stored = entries(state / "db")
    values = b"".join(stored.values())
    # One with an open session, and one that the census names.
    clients = [
        next(each["client"] for each in expected if each["id"].encode() in values),
        next(
            n.strip()
            for k, v in stored.items()
            if b"census.clients/" in k
            for n in msgpack.decode(v)
        ),
    ]
    for client in clients:
        its = needle_of(client, [each["id"][:16] for each in expected if each["client"] == client])
        assert traces(state, its)
        assert "Erased" in forget(client, state, *settings)
        assert traces(state, its) == set()
    lines = lzma.decompress(release.log.read_bytes()).decode().splitlines()
    sessions = [each for each in go_on(state, lines, *settings) if each["client"] not in clients]
    assert sessions == [each for each in expected if each["client"] not in clients]
