from footfall.models.traffic.sketches import Sampled, thinned


def test_thinning_keeps_the_same_rows_however_a_sum_was_rounded():
    """Python 3.12 changed the last bits of `sum`."""

    def kept(weight):
        rows = [Sampled("curl", "192.0.2.0/24", f"/{n}", "", 1, weight) for n in range(1000)]
        return [row.path for row in thinned(rows, 30, unit=0)]

    assert len(kept(0.1)) == 30
    assert kept(0.1) == kept(0.1 + 1e-14)
