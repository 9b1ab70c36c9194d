import csv
import json
import signal
import subprocess
from operator import itemgetter

import pytest

from footfall.streams.archive.reader import ArchiveReader
from footfall.streams.archive.user_sql import answer
from footfall.streams.state.directory import open_state
from footfall.tools.query_output import aligned
from tests import hostile
from tests.harness import FOOTFALL, footfall, line, records, write_log

LINES = [*hostile.traffic(), line(1200, client="192.0.2.7", agent="=cmd|' /C calc'!A0")]
ENDLESS = "FROM range(1000000000000000)"


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("query")
    state = folder / "it's [a] state*"
    log = write_log(folder / "access.log", LINES)
    footfall("run", log, "--state", state, "--out", folder, "--flush")
    return state


def query(state, *arguments, **options):
    return footfall("query", "--state", state, *arguments, **options)


def objects(state, sql):
    return json.loads(query(state, "--json", sql).stdout)


def cells(state, sql):
    return list(csv.reader(query(state, sql).stdout.splitlines()))


def test_every_request_has_a_row_while_the_state_is_in_use(state):
    with open_state(state):
        rows = objects(state, "SELECT * FROM requests ORDER BY time;")
    assert len(rows) == len(LINES) - len(records(state.parent, "rejects"))
    assert rows[0]["time"] == "2025-06-01T00:00:00Z"
    assert f"EvilBot {hostile.TEXT}" in {row["user_agent"] for row in rows}


def test_sessions_have_the_fields_of_their_records(state):
    expected = sorted(records(state.parent, "sessions"), key=itemgetter("id"))
    rows = objects(state, "FROM sessions ORDER BY id")
    assert [{name: row[name] for name in expected[0]} for row in rows] == expected


@pytest.mark.parametrize("count", [0, 1, 2500])
def test_both_forms_have_every_row(state, count):
    sql = f"SELECT range AS n FROM range({count}) ORDER BY n"
    assert objects(state, sql) == [{"n": n} for n in range(count)]
    assert cells(state, sql) == [["n"], *([str(n)] for n in range(count))]


def test_every_kind_of_value_is_json(state):
    expected = {
        "TIMESTAMPTZ '2025-06-01 02:00:00+02'": "2025-06-01T00:00:00Z",
        "[{'at': TIMESTAMP '2025-06-01 00:00:00.5'}]": [{"at": "2025-06-01T00:00:00.500000Z"}],
        "now() > DATE '2025-06-01'": True,
        "DATE '2025-06-01'": "2025-06-01",
        "INTERVAL 90 SECOND": 90,
        "-1.25": -1.25,
        f"{10**30}::HUGEINT": 10**30,
        "['nan'::DOUBLE, '-inf'::DOUBLE]": [None, None],
        "'abc'::BLOB": "YWJj",
        "MAP {true: 1}": {"true": 1},
        "chr(155)": "\x9b",
    }
    printed = query(state, "--json", f"SELECT {', '.join(f'{e} AS a' for e in expected)}").stdout
    assert list(json.loads(printed)[0].values()) == list(expected.values())
    assert "\x9b" not in printed


def test_csv_is_safe_in_a_spreadsheet_and_in_a_terminal(state):
    sql = """SELECT user_agent AS "@a", -1 AS b, -0.5 AS c, '-1' AS d, chr(9) || '=1' AS e,
        'x;+1' AS f, NULL AS g FROM requests WHERE client = '192.0.2.7'"""
    assert cells(state, sql) == [
        ["'@a", *"bcdefg"],
        ["'=cmd|' /C calc'!A0", "-1", "-0.5", "'-1", r"\t=1", "x;'+1", ""],
    ]
    assert query(state, "--csv", "FROM requests").stdout.replace("\n", "").isprintable()


def test_a_terminal_gets_columns():
    text = b"".join(aligned(["path", "n"], [[("/\x1b[2J", 5), (None, 1200)]])).decode()
    assert text.splitlines() == ["path         n", r"/\x1b[2J     5", "          1200"]
    assert b"".join(aligned(["path", "n"], [])) == b"path  n\n"


COPY = "WITH x AS (COPY (SELECT 1) TO $${archive}/new.csv$$) SELECT 1"


@pytest.mark.parametrize(
    "sql",
    [
        "COPY requests TO $${archive}/new.csv$$",
        COPY,
        f"FROM json_execute_serialized_sql(json_serialize_sql($q${COPY}$q$))",
        "SELECT 1; SELECT 2",
        "ATTACH $${archive}/new.db$$",
        "DROP VIEW requests",
        "LOAD json",
        "SET enable_external_access = true",
        "FROM enable_logging()",
        "FROM read_text($${outside}/access.log$$)",
        "FROM '{outside}/sessions.jsonl'",
        "",
    ],
)
def test_sql_can_do_nothing_but_read_the_archive(state, sql):
    before = set(state.parent.rglob("*"))
    result = query(state, sql.format(archive=state / "archive", outside=state.parent), status=1)
    assert result.stderr.startswith("Error: cannot run the SQL")
    assert not result.stdout
    assert set(state.parent.rglob("*")) == before


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELEC 1", "syntax error"),
        ("FROM request", "request does not exist"),
        ("SELECT agent FROM requests", '"agent" not found'),
        ("SELECT user_agent::INT FROM requests WHERE client = '192.0.2.66'", r"\x1b[2J"),
        ("SELECT '\udcff'", "not UTF-8"),
    ],
)
def test_a_mistake_is_blamed_on_the_sql(state, sql, said):
    error = query(state, sql, status=1).stderr
    assert said in error
    assert "requests, sessions and alerts" in error


def test_a_folder_without_an_archive(tmp_path):
    assert "holds no state" in query(tmp_path / "none", "SELECT 1", status=1).stderr
    with open_state(tmp_path):
        assert "has no archive" in query(tmp_path, "SELECT 1", status=1).stderr


def test_rows_come_before_the_query_has_ended(state):
    with answer(ArchiveReader.of_directory(state), ENDLESS) as (columns, batches):
        assert (columns, next(batches)[:2]) == (["range"], [(0,), (1,)])


@pytest.mark.slow
@pytest.mark.parametrize("is_interrupted", [False, True], ids=["head", "Ctrl-C"])
def test_it_ends_quietly(state, is_interrupted):
    sql = f"{ENDLESS} WHERE range < 500000 OR hash(range) = 1"
    with subprocess.Popen(
        [*FOOTFALL, "query", "--state", state, sql],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"range\n"
        if is_interrupted:
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
        assert process.communicate()[1] == b""
    assert process.returncode == (130 if is_interrupted else 1)
