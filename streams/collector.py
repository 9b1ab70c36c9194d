"""Tuning Python's memory management for a stream."""

import atexit
import gc

YOUNG_OBJECTS = 100_000
# What outlives a collection is state, and is looked at again only after this many more.
YOUNG_COLLECTIONS = 100


def spare_the_collector() -> None:
    """The stages make millions of objects and no cycles, so frequent collections find nothing."""
    gc.set_threshold(YOUNG_OBJECTS, YOUNG_COLLECTIONS)
    atexit.register(gc.freeze)  # the collections at exit take a sixth of a short run
