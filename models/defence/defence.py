"""Which scopes are on. Each begins with a swarm, a campaign or a spike, and ends when that does."""

from msgspec import Struct, field

from footfall.models.defence.crawler_policy import is_welcome
from footfall.models.defence.scopes import Conditions, Facet, Newcomer, Scope
from footfall.models.defence.settings import ChallengeSettings
from footfall.models.defence.swarms import SPAN_SECONDS, SwarmDetector, Window
from footfall.models.records import Alert
from footfall.models.resources import Resource, resource_of
from footfall.models.robots.agents import Claim, claim_of, crawler_of
from footfall.models.time import END_OF_TIME, HOUR, MINUTE, decay
from footfall.models.traffic.sketches import LONGEST_NAME

# A campaign's scope is on while about this many of its members came in the last half-life.
ACTIVE_MEMBERS = 3
ACTIVITY_HALF_LIFE_SECONDS = 15 * MINUTE
# Some campaigns come in bursts, with long pauses between.
LONGEST_HOLD_SECONDS = 2 * HOUR
# A doubtful member may be a warm cache or a prefetch proxy, and counts for this much.
DOUBTFUL_WEIGHT = 0.1
# Real sites have some tens of campaigns. Past this, new ones wait for room.
MOST_SCOPES = 200
# Of a spike's leader's requests, the share that its networks need to be part of its scope.
MOST_OF_IT = 0.9

_SWARM, _SPIKE = "swarm", "spike"


class _Activity(Struct, array_like=True):
    """How busy one campaign is."""

    time: int
    members: float = 0  # that came lately
    hold: int = ACTIVITY_HALF_LIFE_SECONDS  # how long its scope outlasts them
    has_begun: bool = False

    def add(self, weight: float, now: int) -> bool:
        """Count a member. Tells whether there are enough for a scope."""
        if now - self.time > 2 * LONGEST_HOLD_SECONDS:
            self.hold, self.has_begun = ACTIVITY_HALF_LIFE_SECONDS, False
        left = self.members * decay(now - self.time, ACTIVITY_HALF_LIFE_SECONDS)
        self.time, self.members = now, min(left + weight, 2 * ACTIVE_MEMBERS)
        return self.members >= ACTIVE_MEMBERS

    def begin(self) -> int:
        """Give the hold of a new scope. It doubles each time that the campaign comes back."""
        if self.has_begun:
            self.hold = min(2 * self.hold, LONGEST_HOLD_SECONDS)
        self.has_begun = True
        return self.hold


class Defence(Struct):
    """The scopes that are on. Each method gives those that it begins or ends."""

    scopes: dict[str, Scope] = {}
    swarms: SwarmDetector = field(default_factory=SwarmDetector)
    activity: dict[str, _Activity] = {}  # of the latest campaigns

    def add(self, window: Window, settings: ChallengeSettings) -> list[Scope]:
        """Count a window's newcomers for the swarm and for their campaigns."""
        begun, old, now = [], self.scopes.get(_SWARM), window.start
        if (swarm := self.swarms.add(window, old, settings)) and not old:
            # Its first members may have been taken for campaigns, whose scopes are wider.
            for key, scope in self.scopes.items():
                if scope.cause == "campaign" and now - scope.began < 2 * SPAN_SECONDS:
                    scope.until, self.activity[key] = now, _Activity(now)
            begun.append(self.scopes.setdefault(_SWARM, swarm))
        for newcomer in window.sample:
            if (newcomer.campaign or self.scopes) and not (swarm and swarm.covers(newcomer)):
                begun += self._follow(newcomer, now)
        return begun

    def on_alert(self, alert: Alert, settings: ChallengeSettings) -> list[Scope]:
        """Hold a spike's scope while its alert fires, and then while its leader is refused."""
        time, old = int(alert.time.timestamp()), self.scopes.pop(_SPIKE, None)
        if old:
            old.until = time + settings.calm
            kept = self.scopes.setdefault(_key(old.conditions), old)
            kept.until = max(kept.until, old.until)
        if alert.state == "firing" and _SWARM not in self.scopes and (scope := _scope_of(alert)):
            return [self.scopes.setdefault(_SPIKE, scope)]
        return []

    def expire(self, now: int) -> list[Scope]:
        ended = [key for key, scope in self.scopes.items() if scope.until <= now]
        return [self.scopes.pop(key) for key in ended]

    def _follow(self, newcomer: Newcomer, now: int) -> list[Scope]:
        """Count a newcomer for its campaign, or else for a scope that has turned it away."""
        own = _conditions_of(newcomer, newcomer.campaign) if newcomer.campaign else None
        for conditions in [own] if own else self._covering(newcomer):
            key = _key(conditions)
            activity = self.activity[key] = self.activity.pop(key, _Activity(now))
            if len(self.activity) > MOST_SCOPES:
                del self.activity[next(iter(self.activity))]
            if not activity.add(DOUBTFUL_WEIGHT if newcomer.is_doubtful else 1, now):
                continue
            if scope := self.scopes.get(key):
                scope.until = max(scope.until, now + activity.hold)
            elif len(self.scopes) < MOST_SCOPES:
                until = now + activity.begin()
                scope = Scope("campaign", newcomer.actor, "disguised", conditions, now, until)
                return [self.scopes.setdefault(key, scope)]
        return []

    def _covering(self, newcomer: Newcomer) -> list[Conditions]:
        scopes = (scope for key, scope in self.scopes.items() if key not in (_SWARM, _SPIKE))
        return [scope.conditions for scope in scopes if scope.covers(newcomer)]


def _key(conditions: Conditions) -> str:
    return "\n".join(" ".join([facet, *values]) for facet, values in conditions.items())


def _conditions_of(member: Newcomer, facet: Facet) -> Conditions | None:
    """Give a campaign's conditions. They spare programs in its network, which could not pass."""
    if (value := member.value(facet)) is None or (facet, value) == ("folder", "/"):
        return None
    return {facet: (value,)} if facet == "agent" else {facet: (value,), "claim": ("browser",)}


def _scope_of(alert: Alert) -> Scope | None:
    """Give the scope of a spike's leader, if it asks for pages. A swarm is found by itself."""
    leader, time = alert.leader, int(alert.time.timestamp())
    if leader is None or resource_of(leader.paths[0].name) is not Resource.PAGE:
        return None
    agents = tuple(sorted(each.name for each in leader.agents if len(each.name) < LONGEST_NAME))
    agents = tuple(agent for agent in agents if Newcomer(agent, "", "").value("agent") is not None)
    if not agents:
        return None
    conditions: Conditions = {"agent": agents}
    networks = [each for each in leader.networks if "/" in each.name]
    if sum(each.requests for each in networks) >= MOST_OF_IT * leader.requests:
        conditions["network"] = tuple(sorted(each.name for each in networks))
    elif any(claim_of(agent) in (Claim.PROGRAM, Claim.APP) for agent in agents):
        return None  # many people use it, and it could not pass
    elif leader.kind == "crawler" and 2 * leader.paths[0].requests > leader.requests:
        return None  # likewise, as when they all fetch an install script with curl
    if leader.kind in ("agent", "network"):
        return Scope("spike", "", "disguised", conditions, time, END_OF_TIME)
    crawler = crawler_of(agents[0]) if leader.kind == "crawler" else None
    if crawler is None or is_welcome(crawler):
        return None
    return Scope("spike", *crawler, conditions, time, END_OF_TIME)
