"""The owners of networks, and which of them are known to host servers."""

import tomllib
from functools import lru_cache
from importlib.resources import files

# The registries' longest names are about half of this.
LONGEST_OWNER = 200

_HOSTING = tomllib.loads(files(__package__).joinpath("hosting.toml").read_text("utf-8"))


def owner_name(number: int, organisation: str) -> str:
    """
    >>> owner_name(64496, "Example Networks")
    'AS64496 Example Networks'
    """
    return f"AS{number} {organisation}"[:LONGEST_OWNER].strip()


def organisation_of(owner: str) -> str:
    """Name an owner without its number, since a large one has several."""
    return owner.partition(" ")[2] or owner


@lru_cache(1 << 14)
def is_hosting(owner: str) -> bool:
    """
    >>> is_hosting("AS64496 Example Hosting"), is_hosting("AS64497 Example Telecom")
    (True, False)
    """
    number, _, name = owner.lower().partition(" ")
    if any(number == f"as{listed}" for listed in _HOSTING["numbers"]):
        return True
    has_word = any(word in name for word in _HOSTING["words"])
    return has_word and not any(word in name for word in _HOSTING["exceptions"])
