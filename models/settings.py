"""What settings are made of: sections, bounded numbers and glob patterns of paths."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache
from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings. A misspelt one is an error, not a silent default."""


def check_globs(patterns: Iterable[str]) -> None:
    """Raise ValueError for a pattern that can match no path."""
    for pattern in patterns:
        if not pattern.startswith(("/", "*")):
            raise ValueError(f"{pattern!r} can match no path: start it with / or *")


@cache
def compile_globs(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """Compile patterns into one that matches any of them, or nothing if there are none."""
    return re.compile("|".join(map(translate, patterns)) or "(?!)")
