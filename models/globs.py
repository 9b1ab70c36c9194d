"""Patterns of paths, as users write them in the settings."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache


def check_globs(patterns: Iterable[str]) -> None:
    for pattern in patterns:
        if not pattern.startswith(("/", "*")):
            raise ValueError(f"{pattern!r} can match no path: start it with / or *")


@cache
def any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """
    >>> bool(any_of(("/a/*", "*.pdf")).match("/b.pdf")), bool(any_of(()).match("/"))
    (True, False)
    """
    return re.compile("|".join(map(translate, patterns)) or "(?!)")
