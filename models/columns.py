"""Batches of rows, held as one numpy array for each field."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import count
from typing import Annotated, Any, Self, TypeAlias, TypeVar, get_args, get_type_hints

import numpy as np
from msgspec import Struct, structs

Column = np.ndarray[Any, Any]
Ints = Annotated[Column, np.int64]
Floats = Annotated[Column, np.float64]  # None is NaN
Flags = Annotated[Column, np.bool_]
Objects = Annotated[Column, object]
# A column of flags that was worked out. numpy's stubs give `==` no type.
Mask: TypeAlias = Any

H = TypeVar("H", bound=Hashable)


class Texts(Struct, array_like=True, eq=False, gc=False):
    """A dictionary-encoded column of text or None: row `i` holds `values[codes[i]]`.

    Logs repeat themselves, so work is done once for each value. A value may be there twice.

    >>> paths = Texts.of(["/a", "/bc", "/a"])
    >>> paths.map(len, int), paths.recode(str.upper).tolist()
    (array([2, 3, 2]), ['/A', '/BC', '/A'])
    """

    values: Objects
    codes: Ints

    @classmethod
    def of(cls, values: Sequence[Hashable]) -> Self:
        distinct, codes = factorize(values)
        return cls(objects(distinct, len(distinct)), codes)

    @classmethod
    def repeating(cls, value: str | None, length: int) -> Self:
        return cls(objects([value]), np.zeros(length, np.int64))

    @classmethod
    def joined(cls, columns: Sequence["Texts"]) -> Self:
        columns = [column.compact() for column in columns]
        starts = np.cumsum([0] + [len(column.values) for column in columns])
        codes = [column.codes + start for column, start in zip(columns, starts, strict=False)]
        return cls(np.concatenate([column.values for column in columns]), np.concatenate(codes))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Column) -> "Texts":
        return Texts(self.values, self.codes[rows])

    @property
    def filled(self) -> Column:
        """Which rows are neither blank nor None."""
        return self.values.astype(bool)[self.codes]

    def equal(self, value: str | None) -> Mask:
        return (self.values == value)[self.codes]

    def array(self) -> Column:
        return self.values[self.codes]

    def tolist(self) -> list[Any]:
        return list(self.array().tolist())

    def where(self, rows: Column, other: "Texts | str") -> "Texts":
        """Keep these rows, and take the rest from `other`."""
        other = Texts.repeating(other, len(self)) if isinstance(other, str) else other
        codes = np.where(rows, self.codes, other.codes + len(self.values))
        return Texts(np.concatenate([self.values, other.values]), codes)

    def compact(self) -> "Texts":
        """Drop the values that no row has."""
        is_used = np.bincount(self.codes, minlength=len(self.values)) > 0
        if is_used.all():
            return self
        return Texts(self.values[is_used], (is_used.cumsum() - 1)[self.codes])

    def distinct(self) -> "Texts":
        """Give equal rows equal codes."""
        own = self.compact()
        return Texts.of(own.values.tolist())[own.codes]

    def recode(self, function: Callable[[Any], object]) -> "Texts":
        """Apply a function to each value once, and give the results as `Texts`."""
        own = self.compact()
        return Texts(objects(map(function, own.values.tolist()), len(own.values)), own.codes)

    def map(self, function: Callable[[Any], object], dtype: Any) -> Column:
        """Apply a function to each value once, and give the results as an array."""
        own = self.compact()
        return np.fromiter(map(function, own.values.tolist()), dtype, len(own.values))[own.codes]

    def table(self, function: Callable[[Any], tuple[object, ...]], *dtypes: Any) -> list[Any]:
        """Like `map`, for a function that gives a tuple. Gives a column for each of its parts."""
        own = self.compact()
        columns = _transposed(list(map(function, own.values.tolist())), dtypes)
        typed = zip(columns, dtypes, strict=True)
        return [Texts(c, own.codes) if kind is Texts else c[own.codes] for c, kind in typed]


class Columns(Struct, array_like=True, eq=False):
    """A base for batches whose fields are all columns of one length. A batch is immutable."""

    def __len__(self) -> int:
        return len(getattr(self, self.__struct_fields__[0]))

    def __getitem__(self, rows: slice | Column) -> Self:
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = np.flatnonzero(rows)
        return type(self)(*[column[rows] for column in structs.astuple(self)])

    @classmethod
    @cache
    def dtypes(cls) -> list[Any]:
        hints = map(get_type_hints(cls, include_extras=True).get, cls.__struct_fields__)
        return [hint if hint is Texts else get_args(hint)[1] for hint in hints]

    @classmethod
    def of(cls, rows: Sequence[Sequence[object]]) -> Self:
        """Turn rows into columns, each of the type that its field names."""
        typed = zip(_transposed(rows, dtypes := cls.dtypes()), dtypes, strict=True)
        return cls(*[Texts.of(each.tolist()) if kind is Texts else each for each, kind in typed])

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """Concatenate one or more batches."""
        if len(batches) == 1:
            return batches[0]
        fields = zip(zip(*map(structs.astuple, batches), strict=True), cls.dtypes(), strict=True)
        return cls(*[Texts.joined(c) if kind is Texts else np.concatenate(c) for c, kind in fields])

    def compact(self) -> Self:
        """Drop the texts that no row has, before the batch is stored or sent."""
        columns = structs.astuple(self)
        return type(self)(*[c.compact() if isinstance(c, Texts) else c for c in columns])

    def tuples(self) -> Iterator[tuple[Any, ...]]:
        return rows_of(*structs.astuple(self))


def _transposed(rows: Sequence[Sequence[object]], dtypes: Sequence[Any]) -> list[Column]:
    columns = zip(*rows, strict=True) if rows else [()] * len(dtypes)
    return [
        objects(column, len(rows)) if dtype in (object, Texts) else np.array(column, dtype)
        for column, dtype in zip(columns, dtypes, strict=True)
    ]


def rows_of(*columns: Column | Texts) -> Iterator[tuple[Any, ...]]:
    """Go through some columns row by row, as Python's own numbers and texts."""
    return zip(*[column.tolist() for column in columns], strict=True)


def objects(values: Iterable[object], count: int = -1) -> Column:
    """Make a column of Python objects. `np.array` would unpack tuples and copy texts."""
    return np.fromiter(values, object, count)


def factorize(values: Sequence[H]) -> tuple[list[H], Column]:
    """List the distinct values, and give each value's place among them.

    >>> factorize(["a", "b", "a"])
    (['a', 'b'], array([0, 1, 0]))
    """
    places: defaultdict[H, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    return list(places), codes


def together(*columns: Texts) -> Texts:
    """Combine columns into one whose values are tuples.

    >>> together(Texts.of("aab"), Texts.of("xxx")).values.tolist()
    [('a', 'x'), ('b', 'x')]
    """
    codes = np.zeros(len(columns[0]), np.int64)
    firsts = codes[:1]
    for column in columns:
        if len(column.values) > 1:
            _, firsts, codes = np.unique(codes * len(column.values) + column.codes, True, True)
    return Texts(objects(rows_of(*[column[firsts] for column in columns]), len(firsts)), codes)


class Scan:
    """Running totals down groups of items, in the order of their arrival.

    It has a row for each item, sorted by group. Before them stands the group's head: a row for its
    state so far. Every total takes the heads' values, and a column of rows whose own values at the
    heads are ignored.

    >>> scan = Scan(np.array([1, 0, 0]), groups=2)
    >>> scan.sum(np.array([10, 20]), np.array([5, 1, 1])[scan.items])
    array([10, 11, 12, 20, 25])
    """

    def __init__(self, group_of_item: Column, groups: int) -> None:
        self._width = len(group_of_item) + 1
        keys = np.append(
            group_of_item * self._width + np.arange(1, self._width), np.arange(groups) * self._width
        )
        order = keys.argsort()
        self._keys, self._rows = keys[order], np.arange(len(keys))
        self.is_item = order < len(group_of_item)
        self.items = order * self.is_item  # each row's place among the items; 0 at the heads
        self.groups = self._keys // self._width
        self.heads = np.flatnonzero(~self.is_item)
        self.tails = np.append(self.heads, len(keys))[1:] - 1
        self.rows = np.empty(len(group_of_item), np.int64)  # of each item
        self.rows[order[self.is_item]] = self._rows[self.is_item]

    def row_at(self, group: Column, position: Column) -> Any:
        """Find each group's row once so many items of any group have arrived."""
        return self._keys.searchsorted(group * self._width + position, "right") - 1

    def sum(self, stored: Column, values: Column) -> Column:
        if not values.any():
            return stored.take(self.groups)
        sums = np.cumsum(values, dtype=np.int64)
        sums += (stored - sums[self.heads])[self.groups]
        return sums

    def max(self, stored: Column, values: Column) -> Column:
        """Give the running maximum of values from 0 to 2**40."""
        floors = self.groups << 40
        highest: Column = np.maximum.accumulate(self._with_heads(stored, values) + floors) - floors
        return highest

    def last(self, stored: Column, values: Column, where: Column) -> Column:
        """Give the value of the latest row for which `where` holds."""
        places = self._rows * where
        places[self.heads] = self.heads
        return self._with_heads(stored, values)[np.maximum.accumulate(places)]

    def streak(self, stored: Column, values: Column, restarts: Column) -> Column:
        """Give a running sum that starts again at each row for which `restarts` holds."""
        sums = self.sum(stored, values)
        return sums - self.last(np.zeros_like(stored), sums - values, restarts)

    def _with_heads(self, stored: Column, values: Column) -> Column:
        column = values.astype(np.int64)
        column[self.heads] = stored
        return column


def previous(column: Column) -> Column:
    """Give each row's predecessor. In a `Scan`, that is the state before the row."""
    return np.concatenate([column[:1], column[:-1]])


def encode_column(column: Column) -> tuple[str, object]:
    """Encode a column, as msgspec's `enc_hook`. Integers take the fewest bytes that fit."""
    if column.dtype == np.int64 and len(column) > 100 and column.min() >= 0:
        column = column.astype(np.min_scalar_type(column.max()))
    return column.dtype.str, column.tolist() if column.dtype == object else column.tobytes()


def decode_column(_: type, encoded: tuple[str, Any]) -> Column:
    """Decode a column, as msgspec's `dec_hook`."""
    dtype, values = encoded
    column = objects(values) if isinstance(values, list) else np.frombuffer(values, dtype)
    return column.astype(np.int64) if column.dtype.kind == "u" else column
