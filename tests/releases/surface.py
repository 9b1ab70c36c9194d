"""What programs may rely on, as lines of text. A later release has every line, and perhaps more."""

import json
from typing import get_args, get_type_hints

import click
from msgspec import inspect

from footfall.models import records
from footfall.streams.metrics import make_registry
from footfall.streams.model_store import load_model
from footfall.streams.server import serve
from footfall.streams.settings import Settings, defaults
from footfall.streams.summary import Status, Summary
from footfall.tools.api.routes import api
from footfall.tools.cli import main
from tests.cluster import free_port
from tests.harness import footfall, write_log
from tests.live import Port

QUICK = "--set=robots.iterations=1", "--set=robots.retrain=false", "--set=ants.seconds=60"
# Their keys are names from the traffic or the model.
OPEN_MAPS = "features", "raised_by", "lowered_by", "reject_reasons"


def describe(release, folder):
    yield from _commands("footfall", main)
    yield from _settings()
    yield from _routes()
    yield from _metrics()
    for kind in records.Record.__subclasses__():
        yield from _fields(f"record {kind.output}", inspect.type_info(kind))
    yield from _json_outputs(release, folder)


def _commands(name, command):
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    required = [each.opts[0] for each in command.params if each.required and each not in arguments]
    yield f"command {name}: requires {sorted(required)}"
    for place, each in enumerate(arguments):
        yield f"command {name}: argument {place} takes {each.nargs}, required {each.required}"
    for option in (each for each in command.params if each not in arguments):
        for flag in option.opts:
            yield f"command {name}: {flag} takes {0 if option.is_flag else option.nargs}"
            yield from [f"command {name}: {flag} repeats"] * option.multiple
            yield from [f"command {name}: {flag} is ${option.envvar}"] * bool(option.envvar)
            for choice in getattr(option.type, "choices", ()):
                yield f"command {name}: {flag} {choice}"
    for word in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from _commands(f"{name} {word}", command.get_command(None, word))


def _settings():
    for name, default in defaults():
        yield f"setting {name}: {type(default).__name__}"
        kind = Settings
        for part in name.split("."):
            kind = get_type_hints(kind)[part]
        yield from (f"setting {name}: {choice}" for choice in _choices(kind))


def _choices(kind):
    for inner in get_args(kind):
        yield from [inner] if isinstance(inner, str) else _choices(inner)


def _routes():
    settings, status, port = Settings(), Status(ready=True), Port(free_port())
    with serve(port.number, settings.http, Summary(), status, api(settings, status, print)):
        for path in "/healthz", "/readyz", "/metrics":
            yield f"route {path}: {port.get(path).status}"
        described = port.json("/openapi.json")
    schemas = described["components"]["schemas"]
    for path, methods in described["paths"].items():
        for method, operation in methods.items():
            route, parameters = f"route {method} {path}", operation["parameters"]
            yield f"{route}: requires {[each['name'] for each in parameters if each['required']]}"
            yield from (f"{route}: takes {each['name']}" for each in parameters)
            [(media, content)] = operation["responses"]["200"]["content"].items()
            yield f"{route}: gives {media}"
            schema = content["schema"].get("items", content["schema"])
            if "$ref" in schema:
                fields = schemas[schema["$ref"].rpartition("/")[2]]["properties"]
                yield from (f"{route}: gives .{name}" for name in fields)


def _metrics():
    summary = Summary(rejects={"format": 1})
    status = Status(evicted={"": 0}, consumer_lag={"": 0}, firing=[], model=load_model())
    for family in make_registry(summary, status).collect():
        if family.name.startswith("footfall_"):
            labels = sorted({label for sample in family.samples for label in sample.labels})
            yield f"metric {family.name}: {family.type} by {labels}"


def _fields(name, kind):
    match kind:
        case inspect.StructType():
            for field in kind.fields:
                yield from _fields(f"{name}.{field.encode_name}", field.type)
        case inspect.CollectionType():
            yield from _fields(f"{name}[]", kind.item_type)
        case inspect.UnionType():
            for inner in kind.types:
                yield from _fields(name, inner)
        case _:
            yield f"{name}: {type(kind).__name__.removesuffix('Type').lower()}"


def _json_outputs(release, folder):
    state = "--state", release.unpack("state", folder)
    lines = footfall("generate", "--hours=9").stdout.splitlines()
    log = write_log(folder / "access.log", lines)
    commands = {
        "run": [log, *QUICK],
        "rules": state,
        "models": state,
        "links": [*state, *QUICK],
        "simulate": [*state, "--best=1", *QUICK],
        "explain": ["203.0.113.9", *state],
        "explain --model": state,
        "export dry-run": [release.log, *state],
        "evaluate predictions": [log, *QUICK],
        "evaluate robots": [log, "--seeds=1", *QUICK],
    }
    for name, arguments in commands.items():
        printed = footfall(*name.split(), *arguments, "--json").stdout
        yield from set(_keys(f"json {name}: ", json.loads(printed)))
    printed = footfall("parse", write_log(log, lines[:1]), "--all").stdout
    yield from _keys("json parse: ", json.loads(printed))


def _keys(name, value):
    if isinstance(value, list):
        for each in value:
            yield from _keys(f"{name}[]", each)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield f"{name}.{key}"
            if key not in OPEN_MAPS:
                yield from _keys(f"{name}.{key}", each)
