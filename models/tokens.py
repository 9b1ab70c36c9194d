"""Finding the tokens in a path: the random texts that make a link private.

Words and numbers are smooth. Random text keeps changing between digits, capitals and small
letters, and clusters consonants. Each such step is *rough*, and a token is a text with many.
"""

import re
from functools import lru_cache

MASK = "{token}"

# A shorter text cannot be told from a product's code.
SHORTEST = 12
# In a slug, a shorter word is the id of an article.
SHORTEST_IN_SLUG = 16
LEAST_GROUPS = 4
# Many languages cluster consonants too. A word needs some changes, unless it is longer than any.
LEAST_CHANGES, LONGEST_WORD = 2, 30
# A token has this many rough steps, and this share of its length. Random text has about 45 %.
LEAST_ROUGH, ROUGH_SHARE = 5, 0.22

# A capital that begins a word is no change: getElementsByTagName is smooth.
_CHANGE = re.compile(
    r"(?<=\d)[A-Za-z]|(?<=[A-Za-z])\d|(?:[a-z][A-Z]|[A-Z]{2}(?=[a-z]))(?![a-z]{2})"
)
_CONSONANT = "[b-df-hj-np-tv-xz]"
_CLUSTER = re.compile(f"(?<={_CONSONANT}{{2}}){_CONSONANT}", re.IGNORECASE)
# These need no roughness: a UUID, a long number in base 16 or 10, and an e-mail address.
_PLAIN = re.compile(
    r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
    r"|(?<![\da-z%])(?:(?=\d*+[a-f])[\da-f]{16,}+|\d{24,}+)(?![\da-z])"
    r"|(?<![\w.+@-])[\w.+-]++(?:@|%40)(?!\dx\.)(?:[\w-]++\.)+[a-z]{2,}",
    re.ASCII | re.IGNORECASE,
)
# An escape is matched first, so that the digits of a word in another script begin no run.
_RUN = re.compile(r"%(?:25)*[\da-fA-F]{2}|[\w-]++", re.ASCII)
_WORD = re.compile(r"[^\W_]++", re.ASCII)
_is_long_word = re.compile("[A-Z]?[a-z]{7,}").fullmatch


@lru_cache(1 << 14)
def masked(path: str) -> str:
    """Replace each token in a path.

    >>> masked("/s/Zk3v9QpX7mB2tR8w.jpg"), masked("/2025/03/10-best-mp3-players/48151623")
    ('/s/{token}.jpg', '/2025/03/10-best-mp3-players/48151623')
    """
    return _RUN.sub(_mask_run, _PLAIN.sub(MASK, path))


def has_token(path: str) -> bool:
    """Tell whether a path holds a token."""
    return masked(path) != path


def _mask_run(match: re.Match[str]) -> str:
    run = match[0]
    if len(run) < SHORTEST or run[0] == "%":
        return run
    if not _is_slug(run) and _is_random(run):
        return MASK
    return _WORD.sub(
        lambda word: MASK if len(word[0]) >= SHORTEST_IN_SLUG and _is_random(word[0]) else word[0],
        run,
    )


def _is_slug(run: str) -> bool:
    """Base64 has hyphens too, but few, and both cases. A key in groups has them at even steps."""
    words = _WORD.findall(run)
    if len(words) < 2 or (len(words) >= LEAST_GROUPS and len(set(map(len, words))) == 1):
        return False
    has_one_case = run.islower() or run.isupper()
    return has_one_case or len(run) < 5 * len(words) or any(map(_is_long_word, words))


def _is_random(text: str) -> bool:
    changes = len(_CHANGE.findall(text))
    is_rough = changes + len(_CLUSTER.findall(text)) >= max(LEAST_ROUGH, ROUGH_SHARE * len(text))
    return is_rough and (changes >= LEAST_CHANGES or (len(text) > LONGEST_WORD and text.isalnum()))
