"""A table whose entries are forgotten when they go unused."""

from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from footfall.streams.store import Store
from footfall.streams.timeline import Timeline

DAY = 24 * 3600


class Perishable(Protocol):
    until: int


V = TypeVar("V", bound=Perishable)


class Memory(Generic[V]):
    """An entry past its time is never seen, so results do not depend on when it is deleted."""

    def __init__(self, store: Store, name: str, value_type: type[V], days: int) -> None:
        self.table = store.table(name, str, value_type)
        self._expiries = Timeline(store, f"{name}.expiries", list[str])
        self._new: Callable[[], V] = value_type
        self._days = days

    def use(self, key: str, time: int) -> V:
        """The entry, or a new one, to be changed in place."""
        value = self.table[key]
        if value is not None and time + self._days * DAY < value.until:
            return value
        if value is None or value.until <= time:
            value = self.table[key] = self._new()
        if (until := (time // DAY + 1 + self._days) * DAY) > value.until:
            if not value.until:
                self._expiries.add(until, [key])
            value.until = until
        return value

    def forget(self, now: int) -> None:
        while (day := self._expiries.first()) is not None and day <= now:
            for key in self._expiries.pop():
                if value := self.table.peek(key):
                    if value.until <= now:
                        self.table[key] = None
                    else:
                        self._expiries.add(value.until, [key])
