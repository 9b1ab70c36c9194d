"""`footfall schema`"""

import json

import click
import msgspec

from footfall.models.records import Record

RECORDS = {kind.output: kind for kind in Record.__subclasses__()}
DIALECT = "https://json-schema.org/draft/2020-12/schema"


@click.command()
@click.argument("record", type=click.Choice(sorted(RECORDS)))
def schema(record: str) -> None:
    """Print the JSON Schema of a record. It allows more fields, since a release may add some."""
    click.echo(json.dumps({"$schema": DIALECT, **msgspec.json.schema(RECORDS[record])}, indent=2))
