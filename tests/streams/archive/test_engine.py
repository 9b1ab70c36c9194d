import pytest

from footfall.streams.archive import engine
from footfall.streams.state.database import StateError

# A list cannot spill to the disk.
HUNGRY = "SELECT len(list(md5(range::TEXT))) FROM range(500_000)"


def test_a_query_that_cannot_spill_gets_more_memory_up_to_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "MEGABYTES", 8)
    with engine.connect(tmp_path, [], {}) as db:
        assert engine.fetch(db, HUNGRY) == [(500_000,)]

    monkeypatch.setattr(engine, "MOST_MEGABYTES", 16)
    with pytest.raises(StateError, match="Out of Memory"), engine.connect(tmp_path, [], {}) as db:
        engine.fetch(db, HUNGRY)
