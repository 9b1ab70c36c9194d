"""Numbers with their nouns, for messages."""


def numbered(number: int, noun: str, plural: str = "") -> str:
    """Put a number before its noun. `plural` is for a noun that takes more than an s.

    >>> numbered(0, "line"), numbered(1, "entry", "entries"), numbered(1200, "entry", "entries")
    ('0 lines', '1 entry', '1,200 entries')
    """
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def quantity(number: float, noun: str) -> str:
    """Put a rounded number before its noun, with "no" for 0.

    >>> quantity(0, "page"), quantity(1, "page"), quantity(1200.0, "page")
    ('no pages', '1 page', '1,200 pages')
    """
    return numbered(whole, noun) if (whole := round(number)) else f"no {noun}s"
