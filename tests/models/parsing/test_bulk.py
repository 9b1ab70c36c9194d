"""The quick paths read a line as the line reader does, or leave it to that one."""

import json

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

from footfall.models.parsing.bulk import read_bulk
from footfall.models.parsing.entries import Entries
from footfall.models.parsing.formats import recognise
from tests.harness import BROWSER, MIDNIGHT, ROOT, line

OBJECT = {"msec": MIDNIGHT, "remote_addr": "::1", "request": "GET /a HTTP/1.1", "status": "200"}
OBJECT |= {"body_bytes_sent": 12, "http_referer": "", "http_user_agent": BROWSER}
USUAL = [line(0, "/a?b"), f'{line(59)} "192.0.2.7" rt=0.1', json.dumps(OBJECT)]
USUAL += [f"\x1b[36mweb-1 nginx\x1b[0m example.org ::1, {line(0)}"]


def check(lines):
    """Gives the number of lines that a quick path vouched for."""
    entries, places = read_bulk(lines)
    slow = Entries.of([astuple(recognise(lines[place], None)) for place in places])
    assert repr([*entries.tuples()]) == repr([*slow.tuples()])  # NaN equals nothing
    return len(places)


def test_usual_lines_take_a_quick_path():
    assert [check([text] * 3) for text in USUAL] == [3] * len(USUAL)


def test_every_form_of_log():
    for path in (ROOT / "tests" / "log-forms").rglob("*.log"):
        check(path.read_text("utf-8-sig", "replace").split("\n"))


@given(
    st.sampled_from(USUAL),
    st.lists(
        st.tuples(st.integers(0, 200), st.integers(0, 3), st.text('" \\-:[]{}07aé\r\t', max_size=2))
    ),
)
def test_mangled_lines(usual, edits):
    mangled = [usual[:at] + text + usual[at + cut :] for at, cut, text in edits]
    assert check([usual] * (len(edits) + 1) + mangled) > len(edits)
