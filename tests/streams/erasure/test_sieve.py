import pytest

from footfall.models.erasure import erasure_of
from footfall.models.parsing.clients import PrivacySettings
from footfall.streams.erasure.sieve import Sieve
from footfall.streams.stages.base import Stream
from footfall.streams.stages.intake import Lines
from footfall.streams.state.store import encode_value
from footfall.streams.topology import TOPOLOGY
from tests.harness import MIDNIGHT, Bench
from tests.traces import END, lines_of, needle

CLIENT, OTHER = "office1", "office10"
STREAMS = [*(node.input for node in TOPOLOGY[1:]), Stream.ARCHIVE]


@pytest.fixture(scope="module")
def streams():
    (bench := Bench()).pipeline.read([Lines("log", 1, lines_of(CLIENT, OTHER))])
    return bench.flush().streams


def sieve(time):
    return Sieve({"id": erasure_of(CLIENT, CLIENT, PrivacySettings(), MIDNIGHT + time)})


@pytest.mark.parametrize("stream", STREAMS)
def test_only_what_is_the_client_s_and_from_before_the_erasure_is_dropped(streams, stream):
    items, before = streams[stream], encode_value(streams[stream])
    assert needle(CLIENT).search(before)
    if stream is not Stream.SITE_EVENTS:  # a rejected line has no date, and is never quoted
        assert encode_value(sieve(-END).sift(items)) == before
    after = encode_value(sieve(2 * END).sift(items))
    assert not needle(CLIENT).search(after)
    assert needle(OTHER).findall(after) == needle(OTHER).findall(before)


def test_a_row_sent_before_the_erasure_goes_whatever_its_date_and_gives_its_visitor_away(streams):
    early, rows = sieve(-END), streams[Stream.ARCHIVE]
    assert not needle(CLIENT).search(encode_value(early.sift(rows, sent=MIDNIGHT - END)))
    assert len(early.found["id"]) == 4
    assert all(needle(CLIENT).fullmatch(each.encode()) for each in early.found["id"])
