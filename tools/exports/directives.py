"""Writing nginx's `geo` and `map` blocks, with safe quoting."""

from collections.abc import Iterable, Iterator

# nginx reads no word longer than 4 kB, and quoting may double a pattern.
LONGEST_PATTERN = 2000

_PLAIN = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 /_,:-")

Rows = Iterable[tuple[str, str]]
EMPTY = '""'


def literal(text: str) -> str:
    r"""Give a regular expression for just this text, of characters that mean nothing to nginx.

    >>> print(literal('a.b $x";'))
    a\x2eb \x24x\x22\x3b
    """
    return "".join(chr(b) if b in _PLAIN else f"\\x{b:02x}" for b in text.encode(errors="replace"))


def matching(pattern: str) -> str:
    r"""Quote a regular expression as the key of a `map`. Use `literal` for untrusted text.

    >>> print(matching(r'^a\.b"\t'))
    "~^a\.b\"\\t"
    """
    pairs = zip(pattern, [*pattern[1:], "\\"], strict=True)
    # A backslash before any other character is not nginx's own escape, and stays as it is.
    text = "".join(
        "\\" + c if c == '"' or (c == "\\" and after in "\\\"'tnr") else c for c, after in pairs
    )
    return f'"~{text}"'


def matching_any(patterns: Iterable[str]) -> Iterator[str]:
    """Join patterns into as few `map` keys as fit. Sorted, a key has few first characters."""
    joined = ""
    for pattern in sorted(patterns):
        if joined and len(joined) + len(pattern) >= LONGEST_PATTERN:
            yield matching(f"(?:{joined})")
            joined = ""
        joined += "|" * bool(joined) + pattern
    if joined:
        yield matching(f"(?:{joined})")


def block(head: str, rows: Rows, default: str = EMPTY) -> str:
    """Write a `geo` or a `map`. Long keys are patterns, so no hash table needs a larger size."""
    lines = "".join(f"    {key} {value};\n" for key, value in [("default", default), *rows])
    return f"{head} {{\n{lines}}}\n"


def mapping(source: str, name: str, rows: Rows = (), default: str = EMPTY) -> str:
    """Write a `map` that sets `$footfall_NAME`. nginx evaluates it only if that is read."""
    return block(f"map {source} $footfall_{name}", rows, default)
