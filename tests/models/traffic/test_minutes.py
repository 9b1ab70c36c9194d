from msgspec import msgpack

from footfall.models.traffic.minutes import LONGEST_NAME, Look, Minute, Sighting, count, merged


def minute(visitors):
    made = Minute(0)
    for n in visitors:
        name = f"{n}".ljust(LONGEST_NAME, "\N{SPIDER}")
        made.robots[n % 2].add(1, n)
        made.sightings.append(Sighting(n * 7919 % 10007, Look.BARE, name, "", name[:100], 0))
        count(made.tops.agents, name, 1, n)
    made.trim()
    return made


def test_shares_merge_into_what_one_would_have_seen_and_fit_in_a_message():
    whole = merged([minute(range(share, 3000, 3)) for share in range(3)])
    assert whole == minute(range(3000))
    assert len(msgpack.encode(whole)) < 900_000
