"""For the crawler ledger: the companies behind crawlers and referers, and robots.txt."""

import re
import tomllib
from importlib import resources

from msgspec import Struct, convert
from protego import Protego

from footfall.models.settings import compile_globs


class _Company(Struct):
    crawlers: list[str]
    referers: tuple[str, ...]


_COMPANIES = convert(
    tomllib.loads(resources.files(__package__).joinpath("companies.toml").read_text("utf-8")),
    dict[str, _Company],
)
# The value of any line that may be a rule. The library also takes misspelt ones.
_RULE = re.compile(r"^[^#\n]*?[:\s]\s*([/*][^#\n]*)", re.MULTILINE)
# Characters that no reader of robots.txt escapes, unescapes or reads as a wildcard.
_PLAIN = "A-Za-z0-9/._~,=+:@-"


def company_of_crawler(name: str) -> str | None:
    """Name the company that runs a crawler.

    >>> company_of_crawler("OAI-SearchBot"), company_of_crawler("curl")
    ('OpenAI', None)
    """
    starts = name.lower().startswith
    found = (n for n, each in _COMPANIES.items() if any(starts(c.lower()) for c in each.crawlers))
    return next(found, None)


def company_of_referer(host: str) -> str | None:
    """Name the company that sends visitors from a host.

    >>> company_of_referer("www.google.co.uk"), company_of_referer("mail.google.com")
    ('Google', None)
    """
    host = host.lower().removeprefix("www.")
    return next(
        (n for n, each in _COMPANIES.items() if compile_globs(each.referers).match(host)), None
    )


class RobotsTxt:
    """A site's robots.txt, with two patterns that spare asking Protego about a million paths.

    Paths in which `irregular` is not found, and of which `prefixes` matches the same start, all get
    one answer.
    """

    def __init__(self, text: str) -> None:
        self._rules = Protego.parse(text)
        rules = {rule.strip().rstrip("*") for rule in _RULE.findall("\n".join(text.splitlines()))}
        rules |= {r.removesuffix("index.html") + "$" for r in rules if r.endswith("/index.html")}
        plain = {rule for rule in rules if re.fullmatch(f"[{_PLAIN}]*", rule)}
        longest_first = sorted(plain, key=lambda rule: (-len(rule), rule))
        self.prefixes = f"^(?:{'|'.join(map(re.escape, longest_first))})"
        # The archive has no query strings, so a rule about one never applies.
        others = sorted(_loosely(rule) for rule in rules - plain if "?" not in rule)
        self.irregular = "|".join([f"[^{_PLAIN}]", "^[^/]", r"^/robots\.txt", *others])

    def allows(self, crawler: str, path: str) -> bool:
        # Behind a host, a path that starts with two slashes is still read as a path.
        return bool(self._rules.can_fetch(f"//site/{path.removeprefix('/')}", crawler))


def _loosely(rule: str) -> str:
    r"""Write a pattern that matches at least the plain paths that a rule does.

    >>> print(_loosely("/*.pdf$"), _loosely("/a%20b"))
    ^/.*\.pdf$ ^/a.*b
    """
    pieces = re.split(f"(?:%..|[^{_PLAIN}])+", rule.removesuffix("$"))
    return "^" + ".*".join(map(re.escape, pieces)) + "$" * rule.endswith("$")
