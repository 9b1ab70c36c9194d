from footfall.streams.state.store import CACHED_ENTRIES, Store
from footfall.streams.state.ttl import CHUNK_ITEMS, TimerQueue
from tests.harness import Memory


def test_only_what_was_touched_is_saved_and_the_rest_is_read_back():
    store = Store(saved := Memory())
    table = store.table("t", int, list[int])
    table.update({n: [n] for n in range(CACHED_ENTRIES + 1)})
    saved.update(store.changes())
    table[1].append(5)
    table[2] = None
    assert table.peek(3) == [3]
    assert store.changes() == {b"t/1": b"\x92\x01\x05", b"t/2": None}


def test_a_timeline_gives_items_by_slot_and_in_order_across_a_restart():
    store = Store(saved := Memory())
    many = list(range(2 * CHUNK_ITEMS + 1))
    timeline = TimerQueue(store, "t", list[int])
    for slot, items in (100, many[:7]), (20, [-1]), (100, many[7:]):
        timeline.add(slot, items)
    saved.update(store.changes())
    timeline = TimerQueue(Store(saved), "t", list[int])
    assert [timeline.pop(), timeline.pop_chunk()] == [[-1], many[:CHUNK_ITEMS]]
    timeline.add(100, [-2])
    assert [timeline.pop(), timeline.first()] == [[*many[CHUNK_ITEMS:], -2], None]
