"""Keeping a table within its size."""

from collections.abc import Callable
from heapq import nlargest
from typing import Any, TypeVar

K = TypeVar("K")
V = TypeVar("V")


def trimmed(table: dict[K, V], most: int, weight: Callable[[V], Any] | None = None) -> dict[K, V]:
    """Keep a table's top `most` entries by `weight`, or with none, the latest.

    >>> trimmed({"a": 3, "b": 1, "c": 2}, 2, abs), trimmed({"a": 3, "b": 1, "c": 2}, 2)
    ({'a': 3, 'c': 2}, {'b': 1, 'c': 2})
    """
    if len(table) <= most:
        return table
    if weight is None:
        return dict(list(table.items())[len(table) - most :])
    return dict(nlargest(most, table.items(), lambda entry: weight(entry[1])))


def with_room(table: dict[K, V], most: int, weight: Callable[[V], Any]) -> dict[K, V]:
    """Keep the better half of a table that is full."""
    return table if len(table) < most else trimmed(table, most // 2, weight)
