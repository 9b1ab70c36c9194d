"""Where stages keep their state: typed tables over a key-value store that a runner commits.

A stage reads and changes plain objects. Now and then its runner takes `Store.changes()` and makes
them durable, together with the outputs and the position in the input. Memory holds what was
used lately and nothing more, however large the tables grow.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from footfall.models.columns import decode_column, encode_column

# Of everything in a store. Keys are a table's name and JSON; values are MessagePack.
FORMAT_VERSION = 2

# Entries that a table keeps decoded after they were saved. A miss costs a few microseconds.
CACHED_ENTRIES = 10_000

K = TypeVar("K")
V = TypeVar("V")
Changes = dict[bytes, bytes | None]  # None deletes

_encode_key = msgspec.json.Encoder().encode
encode_value = msgspec.msgpack.Encoder(enc_hook=encode_column).encode


class Saved(Protocol):
    """What was committed last."""

    def get(self, key: bytes) -> bytes | None: ...

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]: ...


def decoder_of(value_type: type[V]) -> Callable[[bytes | msgspec.Raw], V]:
    return msgspec.msgpack.Decoder(value_type, dec_hook=decode_column).decode


def _prefix_of(table: str) -> bytes:
    return f"{table}/".encode()


def encoded(table: str, entries: Iterable[tuple[object, object]]) -> Changes:
    prefix = _prefix_of(table)
    return {
        prefix + _encode_key(key): None if value is None else encode_value(value)
        for key, value in entries
    }


class Table(dict[K, V | None], Generic[K, V]):
    """`table[key]` is the value or None, to be changed in place; `table[key] = None` deletes.

    The dict itself holds the entries touched since the last commit, all of which count as
    changed. That makes the usual access a bare dict look-up.
    """

    def __init__(self, saved: Saved, name: str, key_type: Any, value_type: type[V]) -> None:
        self._saved = saved
        self._name, self._prefix = name, _prefix_of(name)
        self._decode_key: Callable[[bytes], K] = msgspec.json.Decoder(key_type).decode
        self._decode_value = decoder_of(value_type)
        self._cache: dict[K, V | None] = {}
        self.most_cached = CACHED_ENTRIES

    def __missing__(self, key: K) -> V | None:
        value = self[key] = self._cache.pop(key) if key in self._cache else self._load(key)
        return value

    def ensure(self, key: K, new: Callable[[], V]) -> V:
        """The value, made by `new` if there is none."""
        value = self[key]
        if value is None:
            value = self[key] = new()
        return value

    def peek(self, key: K) -> V | None:
        """The value, for reading only."""
        if key in self:
            return self[key]
        cache = self._cache
        if key in cache:
            return cache[key]
        if len(cache) >= self.most_cached:
            cache.clear()
        value = cache[key] = self._load(key)
        return value

    def scan(self, *leading: object) -> Iterator[tuple[K, V]]:
        """The committed entries; of a table with tuples for keys, those that start so."""
        prefix = self._prefix + (_encode_key(leading)[:-1] + b"," if leading else b"")
        for key, value in self._saved.scan(prefix):
            yield self._decode_key(key[len(self._prefix) :]), self._decode_value(value)

    def changes(self) -> Changes:
        changes = encoded(self._name, self.items())
        if len(self._cache) + len(self) > self.most_cached:
            self._cache.clear()
        else:
            self._cache.update(self)
        self.clear()
        return changes

    def refresh(self) -> None:
        """Someone else has committed to this table: read it anew."""
        self._cache.clear()

    def _load(self, key: K) -> V | None:
        data = self._saved.get(self._prefix + _encode_key(key))
        return None if data is None else self._decode_value(data)


class Occupancy(msgspec.Struct):
    """Of a table that holds no more than so many entries."""

    size: int = 0
    evicted: int = 0  # to make room


class Store:
    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self._tables: dict[str, Table[Any, Any]] = {}
        self._cells: dict[str, object] = {}
        self._cells_as_saved: dict[bytes, bytes | None] = {}
        self._occupancies: dict[str, Occupancy] = {}
        self._taken: list[bytes] = []

    def table(self, name: str, key_type: object, value_type: type[V]) -> Table[Any, V]:
        """`key_type` is any type that has a JSON form."""
        return self._tables.setdefault(name, Table(self._saved, name, key_type, value_type))

    def cell(self, name: str, value_type: type[V]) -> V:
        """One small object to change in place. Every commit encodes it to see if it changed."""
        key = name.encode()
        data = self._cells_as_saved[key] = self._saved.get(key)
        value = value_type() if data is None else decoder_of(value_type)(data)
        self._cells[name] = value
        return value

    def read_cell(self, name: str, value_type: type[V]) -> V | None:
        """A cell as it was committed, for reading only."""
        data = self._saved.get(name.encode())
        return None if data is None else decoder_of(value_type)(data)

    def take_cell(self, name: str, value_type: type[V]) -> V | None:
        """Read a cell that is no longer used, and delete it with the next commit."""
        if (value := self.read_cell(name, value_type)) is not None:
            self._taken.append(name.encode())
        return value

    def occupancy(self, name: str) -> Occupancy:
        occupancy = self._occupancies[name] = self.cell(f"{name}.occupancy", Occupancy)
        return occupancy

    @property
    def evicted(self) -> dict[str, int]:
        """By table."""
        return {name: occupancy.evicted for name, occupancy in self._occupancies.items()}

    @property
    def unsaved(self) -> int:
        """The entries that wait in memory for the next commit."""
        return sum(map(len, self._tables.values()))

    def refresh(self) -> None:
        """Something else has been committed. Whoever holds a cell must ask for it again."""
        for table in self._tables.values():
            table.refresh()

    def changes(self) -> Changes:
        """What changed since the last call. Commit it before the store is used again."""
        changes: Changes = dict.fromkeys(self._taken)
        self._taken = []
        for name in self._cells:
            changes |= self.cell_changes(name)
        for table in self._tables.values():
            changes |= table.changes()
        return changes

    def cell_changes(self, name: str) -> Changes:
        """Likewise, of one cell alone."""
        key = name.encode()
        if (data := encode_value(self._cells[name])) == self._cells_as_saved[key]:
            return {}
        self._cells_as_saved[key] = data
        return {key: data}
