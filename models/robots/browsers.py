"""What a site's readers browse with, and how far another browser stands from that."""

import re
from functools import lru_cache
from statistics import median_low

from msgspec import Struct

from footfall.models.request import Trait

# The latest readers that count, and the fewest that say anything of a family or a trait.
MOST_READERS, FEWEST_READERS = 50, 5
# A trait is usual if this share of the readers has it. The rest come through proxies.
USUAL_SHARE = 0.8

_CHROME = re.compile(r"(?:Chrome|CriOS)/(\d{1,3})\b")
_FIREFOX = re.compile(r"(?:Firefox|FxiOS)/(\d{1,3})\b")
_SAFARI = re.compile(r"Version/(\d{1,2})\b")
# Chrome and Firefox have about this many versions a year, and Safari one.
_VERSIONS_A_YEAR = 12
# Safari went from 18 to 26.
_SKIPPED = range(19, 26)


@lru_cache(1 << 14)
def browser_of(user_agent: str | None) -> tuple[str, float]:
    """Give a browser's family, or "", and its version as a number that grows by one a year.

    >>> browser_of("Chrome/120.0 Safari/537.36"), browser_of("Version/26.1 Safari/605")
    (('chrome', 10.0), ('safari', 19))
    """
    for family, pattern in ("chrome", _CHROME), ("firefox", _FIREFOX):
        if found := pattern.search(user_agent or ""):
            return family, int(found[1]) / _VERSIONS_A_YEAR
    if found := _SAFARI.search(user_agent or ""):
        return "safari", int(found[1]) - len(_SKIPPED) * (int(found[1]) in range(_SKIPPED.stop, 99))
    return "", 0


class Browsers(Struct, array_like=True, gc=False):
    """The browsers of a site's latest readers."""

    readers: list[tuple[str, float, int]] = []  # family, version and traits
    versions: dict[str, float] = {}  # the median of each family
    traits: int = 0  # the usual ones

    def add(self, user_agent: str | None, traits: int) -> None:
        family, version = browser_of(user_agent)
        readers = self.readers = [*self.readers[1 - MOST_READERS :], (family, version, traits)]
        versions = [version for name, version, _ in readers if name == family]
        if family and len(versions) >= FEWEST_READERS:
            self.versions[family] = median_low(versions)
        least = max(FEWEST_READERS, USUAL_SHARE * len(readers))
        self.traits = sum(t for t in Trait if sum(bool(t & has) for *_, has in readers) >= least)
