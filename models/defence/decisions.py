"""The operator's decisions. They outrank all that footfall finds, and run on the real clock."""

import re
from collections.abc import Iterable
from datetime import datetime
from hashlib import blake2b
from ipaddress import ip_network
from typing import Literal, TypeVar, cast, get_args

from msgspec import Struct
from msgspec.structs import replace

from footfall.models.addresses import address_of, canonical_client
from footfall.models.errors import FootfallError
from footfall.models.records import utc
from footfall.models.robots.reputation import LONGEST_AGENT
from footfall.models.robots.rules import CORRECTED
from footfall.models.time import DAY, HOUR, MINUTE

# `human` and `robot` correct a verdict. `lift` suspends every challenge.
Order = Literal["allow", "block", "human", "robot", "lift"]

USUAL_DURATIONS = {"allow": "1d", "block": "1d", "human": "30d", "robot": "30d", "lift": "1h"}
LONGEST_NOTE = 500
LONGEST_SECONDS = 3650 * DAY
# The shortest prefix of a network, by IP version. A slip must not block the world.
WIDEST = {4: 8, 6: 16}

S = TypeVar("S", bound=Struct)

_UNITS = {"": 1, "s": 1, "m": MINUTE, "h": HOUR, "d": DAY}
_DURATION = re.compile(r"(\d{1,10})([smhd]?)", re.ASCII)


class DecisionError(FootfallError):
    """A decision that cannot be made or found."""


class Decision(Struct, frozen=True):
    """One order of the operator's, until it expires."""

    id: str  # the same for the same target, so that a new decision replaces the old
    action: Order
    client: str | None  # an address or a network
    user_agent: str | None  # with it, the decision is on one visitor
    note: str
    time: datetime
    until: datetime

    @property
    def blocks(self) -> bool:
        return self.action in ("block", "robot")

    @property
    def is_correction(self) -> bool:
        return self.action in ("human", "robot")


class DecisionIndex:
    """Finds the decision on a visitor: its own, or else that on the smallest network around it."""

    def __init__(self, decisions: Iterable[Decision]) -> None:
        self._by_target: dict[tuple[int, int, int, str | None], Decision] = {}
        for each in decisions:
            if each.client:
                network = ip_network(each.client)
                rest = network.max_prefixlen - network.prefixlen
                prefix = int(network.network_address) >> rest
                self._by_target[network.version, rest, prefix, each.user_agent] = each
        self._rests = sorted({rest for _, rest, _, _ in self._by_target})

    def find(self, client: str, user_agent: str) -> Decision | None:
        if not self._rests or (address := address_of(client)) is None:
            return None
        own = address.version, 0, int(address), user_agent
        around = ((address.version, rest, int(address) >> rest, None) for rest in self._rests)
        return next(filter(None, map(self._by_target.get, [own, *around])), None)


def decide(
    action: str, client: str, user_agent: str, duration: str, note: str, now: int
) -> Decision:
    """Make a decision from what the operator wrote. A blank `duration` is the usual one.

    >>> made = decide("block", "192.0.2.7/24", "", "2h", "", now=0)
    >>> made.client, made.until.hour
    ('192.0.2.0/24', 2)
    """
    if action not in get_args(Order):
        raise DecisionError(f"the action must be one of {', '.join(get_args(Order))}")
    if action == "lift" and (client or user_agent):
        raise DecisionError("a lift is for all scopes, and takes no client")
    target = None if action == "lift" else _target(client)
    if target and "/" in target and (user_agent or action in ("human", "robot")):
        raise DecisionError("a visitor has one address; give that, and not a network")
    if len(user_agent.encode(errors="replace")) > LONGEST_AGENT or len(note) > LONGEST_NOTE:
        raise DecisionError(f"a user agent or a note may have {LONGEST_NOTE} characters at most")
    if not (user_agent + note).isprintable():
        raise DecisionError("a user agent or a note must be one line of printable text")
    seconds = _seconds(duration or USUAL_DURATIONS[action])
    id = blake2b(f"{target} {user_agent}".encode(), digest_size=4).hexdigest()
    who = target, user_agent or None
    return Decision(id, cast(Order, action), *who, note, utc(now), utc(now + seconds))


def corrected(answer: S, decision: Decision | None) -> S:
    """Give an earlier answer about a visitor the verdict that a decision has given it since."""
    if decision is None or not decision.is_correction:
        return answer
    verdict = {"verdict": decision.action, "score": float(decision.blocks), "reasons": (CORRECTED,)}
    return replace(answer, **verdict, **({} if decision.blocks else {"kind": None, "actor": None}))


def _target(text: str) -> str:
    try:
        network = ip_network(canonical_client(text) or text, strict=False)
    except ValueError:
        network = None
    if network is None or "%" in text:
        raise DecisionError(f"{text!r} is no address or network, such as 192.0.2.0/24")
    if network.prefixlen < WIDEST[network.version]:
        raise DecisionError(f"{network} is too wide; the widest is /{WIDEST[network.version]}")
    return str(network.network_address if network.num_addresses == 1 else network)


def _seconds(text: str) -> int:
    found = _DURATION.fullmatch(text)
    if not (found and 0 < (seconds := int(found[1]) * _UNITS[found[2]]) <= LONGEST_SECONDS):
        raise DecisionError(f"{text!r} is no time from 1s to 3650d, such as 30m, 12h or 7d")
    return seconds
