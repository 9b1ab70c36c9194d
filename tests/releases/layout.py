"""The shape of everything that is stored, as lines of text.

MessagePack readers ignore a field that they do not know and default one that they miss, so a
renamed or moved field raises nothing. It does change these lines.

`python -m tests.releases.layout` records the present ones in layout.txt.
"""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from msgspec import inspect
from msgspec.inspect import type_info

from footfall.models.robots.behaviour import Behaviour
from footfall.models.robots.features import FEATURES
from footfall.models.robots.model import FORMAT
from footfall.streams.archive.manifest import VERSION
from footfall.streams.archive.rows import Row
from footfall.streams.archive.tables import SCHEMAS
from footfall.streams.embedded.runner import Runner
from footfall.streams.kafka import archive, inputs, messages, replica, requests, task, watermarks
from footfall.streams.sources.feed import Inputs
from footfall.streams.state.directory import open_state
from footfall.streams.state.store import FORMAT_VERSION, Store
from footfall.streams.topology import TOPOLOGY
from tests.harness import configured

RECORDED = Path(__file__).with_suffix(".txt")

# What only workers store or send. The stages' own tables are found by starting a run.
ON_KAFKA = {
    "batch": messages.Batch,
    "archive": Row,
    "archive position": archive._Position,
    "metadata": task._Metadata,
    "mark": replica._Applied,
    "watermarks": watermarks.Watermarks,
    "released": requests._Released,
    "site": inputs._SuggestionProgress,
} | {node.input: node.item_type for node in TOPOLOGY[1:]}


def describe(_, folder):
    yield f"version of the state: {FORMAT_VERSION}"
    yield f"version of messages: {messages.MESSAGE_VERSION}"
    yield f"version of model files: {FORMAT}"
    yield f"version of the archive: {VERSION}"
    yield from (f"archive {table}: {columns}" for table, columns in SCHEMAS.items())
    yield from (f"behaviour {n}: {name}" for n, name in enumerate(Behaviour.__struct_fields__))
    yield from (f"feature {place}: {name}" for place, name in enumerate(FEATURES))
    stored = {f"kafka {name}": kind for name, kind in ON_KAFKA.items()} | _tables_of_a_run(folder)
    for name, kind in stored.items():
        yield from _lines(name, type_info(kind), ())


def _tables_of_a_run(folder):
    with (
        patch.object(Store, "table", autospec=True, side_effect=Store.table) as tables,
        patch.object(Store, "cell", autospec=True, side_effect=Store.cell) as cells,
        open_state(None) as database,
        closing(Runner(database, configured())) as runner,
    ):
        runner.open(Inputs([folder], follow=True)).close()
    return {f"cell {call.args[1]}": call.args[2] for call in cells.mock_calls} | {
        f"table {call.args[1]}": tuple[*call.args[2:]] for call in tables.mock_calls
    }


def _lines(name, kind, within):
    """One line for the type, and one for each record inside it."""
    inner = []
    yield f"{name}: {_spelt(kind, inner)}"
    for record in inner:
        if record.cls not in within:
            for place, field in enumerate(record.fields):
                is_array = getattr(record, "array_like", True)
                field_name = f"{_title(record)}{f'[{place}]' * is_array}.{field.encode_name}"
                yield from _lines(field_name, field.type, (*within, record.cls))


def _spelt(kind, records):
    def each(kinds):
        return [_spelt(inner, records) for inner in kinds]

    match kind:
        case inspect.StructType() | inspect.NamedTupleType():
            records.append(kind)
            return _title(kind)
        case inspect.UnionType():
            return " | ".join(sorted(each(kind.types)))
        case inspect.TupleType():
            return f"({', '.join(each(kind.item_types))})"
        case inspect.CollectionType():
            return f"[{_spelt(kind.item_type, records)}]"
        case inspect.DictType():
            return f"{{{': '.join(each([kind.key_type, kind.value_type]))}}}"
        case inspect.EnumType():
            return " | ".join(f"{member.name}={member.value}" for member in kind.cls)
        case inspect.LiteralType():
            return " | ".join(map(repr, kind.values))
    return type(kind).__name__.removesuffix("Type").lower()


def _title(record):
    tag = getattr(record, "tag", None)
    return record.cls.__name__ + ("" if tag is None else f"#{tag}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        RECORDED.write_text("".join(f"{s}\n" for s in sorted({*describe(None, Path(scratch))})))
