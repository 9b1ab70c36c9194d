from msgspec import msgpack

from footfall.models.owners import LONGEST_OWNER
from footfall.models.traffic.minutes import LONGEST_NAME, Minute


def minute(visitors):
    made = Minute(0)
    for n in visitors:
        name = f"{n % 15}".ljust(LONGEST_NAME, "\N{SPIDER}")
        made.add(n % 2, 1, n, 0, 0, 1)
        made.name([(name, name, name, f"AS{n % 15} ".ljust(LONGEST_OWNER, "é"), n)])
    return made


def test_shares_merge_into_what_one_would_have_seen_and_fit_in_a_message():
    whole, *others = shares = [minute(range(share, 3000, 4)) for share in range(4)]
    assert len(msgpack.encode(shares[0])) < 990_000
    for other in others:
        whole.merge(other)
    (expected := minute(range(3000))).named()
    assert whole == expected
