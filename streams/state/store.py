"""Where stages keep their state: typed tables over a key-value store that a runner commits.

A stage changes plain objects. Its runner commits `Store.changes()` together with the outputs and
the input's position. Memory holds only what was used lately, however large the tables grow.

To add a stored field:

1. Find its struct in the stage's `__init__`, which opens each table and cell by name and type.
   Those of visitors and open sessions are in models/sessions/visitor.py.
2. Add the field last, with a default, which old entries then get. Never move, rename or retype one.
3. Raise FORMAT_VERSION, as docs/contributing.md says. If old entries need more than the default,
   as packed rows such as `Behaviour` do, convert them in `migrate` in streams/migrations/state.py.
4. If the field can name a client, erase it in streams/erasure/sweep.py.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from footfall.models.columns import decode_column, encode_column

# Keys are a table's name and JSON; values are MessagePack.
FORMAT_VERSION = 2

# Entries that a table keeps decoded after they were saved. A miss costs a few microseconds.
CACHED_ENTRIES = 10_000

K = TypeVar("K")
V = TypeVar("V")
Changes = dict[bytes, bytes | None]  # None deletes

_encode_key = msgspec.json.Encoder().encode
encode_value = msgspec.msgpack.Encoder(enc_hook=encode_column).encode


class Saved(Protocol):
    """The last commit, as bytes under bytes."""

    def get(self, key: bytes) -> bytes | None: ...

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]: ...


def decoder_of(value_type: type[V]) -> Callable[[bytes | msgspec.Raw], V]:
    """Make a decoder for stored values of a type."""
    return msgspec.msgpack.Decoder(value_type, dec_hook=decode_column).decode


def encoded(table: str, entries: Iterable[tuple[object, object]]) -> Changes:
    """Encode a table's entries for a commit."""
    prefix = f"{table}/".encode()
    return {
        prefix + _encode_key(key): None if value is None else encode_value(value)
        for key, value in entries
    }


class Table(dict[K, V | None], Generic[K, V]):
    """A stored dict. `table[key]` is a value to change in place, or None. Storing None deletes.

    The dict itself holds the entries touched since the last commit, all of which count as changed.
    That makes the usual access a bare dict look-up.
    """

    def __init__(self, saved: Saved, name: str, key_type: Any, value_type: type[V]) -> None:
        self._saved = saved
        self._name, self._prefix = name, f"{name}/".encode()
        self._decode_key: Callable[[bytes], K] = msgspec.json.Decoder(key_type).decode
        self._decode_value = decoder_of(value_type)
        self._cache: dict[K, V | None] = {}
        self.most_cached = CACHED_ENTRIES

    def __missing__(self, key: K) -> V | None:
        value = self[key] = self._cache.pop(key) if key in self._cache else self._load(key)
        return value

    def ensure(self, key: K, new: Callable[[], V]) -> V:
        """Give the value, made by `new` if there is none."""
        value = self[key]
        if value is None:
            value = self[key] = new()
        return value

    def peek(self, key: K) -> V | None:
        """Give the value, for reading only."""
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
        """Give the committed entries, or those whose tuple keys start with `leading`."""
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
        """Drop the cache, after someone else has committed to this table."""
        self._cache.clear()

    def _load(self, key: K) -> V | None:
        data = self._saved.get(self._prefix + _encode_key(key))
        return None if data is None else self._decode_value(data)


class Occupancy(msgspec.Struct):
    """The size of a capped table."""

    size: int = 0
    evicted: int = 0  # to make room


class Store:
    """The tables and cells of a run, or of one task."""

    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self._tables: dict[str, Table[Any, Any]] = {}
        self._cells: dict[str, object] = {}
        self._cells_as_saved: dict[bytes, bytes | None] = {}
        self._occupancies: dict[str, Occupancy] = {}
        self._deleted: Changes = {}

    def table(self, name: str, key_type: object, value_type: type[V]) -> Table[Any, V]:
        """Open a table. `key_type` is any type that has a JSON form."""
        return self._tables.setdefault(name, Table(self._saved, name, key_type, value_type))

    def cell(self, name: str, value_type: type[V]) -> V:
        """Open a cell: one small object, changed in place and encoded at every commit."""
        key = name.encode()
        data = self._cells_as_saved[key] = self._saved.get(key)
        value = self._cells[name] = value_type() if data is None else decoder_of(value_type)(data)
        return value

    def read_cell(self, name: str, value_type: type[V]) -> V | None:
        """Give a cell as it was committed, for reading only."""
        data = self._saved.get(name.encode())
        return None if data is None else decoder_of(value_type)(data)

    def take_cell(self, name: str, value_type: type[V]) -> V | None:
        """Read a cell that is no longer used, and delete it with the next commit."""
        if (value := self.read_cell(name, value_type)) is not None:
            self._deleted[name.encode()] = None
        return value

    def occupancy(self, name: str) -> Occupancy:
        occupancy = self._occupancies[name] = self.cell(f"{name}.occupancy", Occupancy)
        return occupancy

    @property
    def evicted(self) -> dict[str, int]:
        """The number of entries evicted from each table."""
        return {name: occupancy.evicted for name, occupancy in self._occupancies.items()}

    @property
    def unsaved(self) -> int:
        """The number of entries that wait for the next commit."""
        return sum(map(len, self._tables.values()))

    def refresh(self) -> None:
        """Drop the caches, after someone else has committed. Cells must be opened again."""
        for table in self._tables.values():
            table.refresh()

    def changes(self) -> Changes:
        """Take what changed since the last call. Commit it before the store is used again."""
        changes, self._deleted = self._deleted, {}
        for name in self._cells:
            changes |= self.cell_changes(name)
        for table in self._tables.values():
            changes |= table.changes()
        return changes

    def cell_changes(self, name: str) -> Changes:
        """Take the change to one cell alone."""
        key = name.encode()
        if (data := encode_value(self._cells[name])) == self._cells_as_saved[key]:
            return {}
        self._cells_as_saved[key] = data
        return {key: data}
