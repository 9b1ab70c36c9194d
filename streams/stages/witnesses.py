"""What is known beyond a session: of its address, its network, its site and its signatures."""

from collections.abc import Mapping
from typing import Any
from zlib import crc32

from msgspec import Struct

from footfall.models.addresses import network_of
from footfall.models.requests import Request
from footfall.models.robots.agents import Claim, claim_of, crawler_of
from footfall.models.robots.behaviour import History
from footfall.models.robots.neighbours import Address, Entrance, Host, Network
from footfall.models.robots.probes import weight_of
from footfall.models.robots.rulings import Facts
from footfall.models.sessions.open import Session
from footfall.models.traffic.signs import Sign, Signature
from footfall.streams.fading import Memory
from footfall.streams.identities import Identities
from footfall.streams.store import Store

# Swarms bring new addresses without end, and homes change theirs, so those are kept the shortest.
ADDRESS_DAYS = 7
NETWORK_DAYS = SITE_DAYS = 30
# Pages share this many counters, which bounds them on a site with endless URLs.
ENTRANCES = 1 << 16


class _Log(Struct):
    has_agents: bool = False  # until then, a blank user agent says nothing about a visitor


class Witnesses:
    def __init__(
        self, store: Store, signs: Mapping[Signature, Sign], identities: Identities
    ) -> None:
        self._signs = signs
        self._identities = identities
        self._log = store.cell("log", _Log)
        self._addresses = Memory(store, "addresses", Address, ADDRESS_DAYS)
        self._networks = Memory(store, "networks", Network, NETWORK_DAYS)
        self._sites = Memory(store, "sites", Host, SITE_DAYS)
        self.memories: list[Memory[Any]] = [self._addresses, self._networks, self._sites]
        self._entrances = store.table("entrances", int, Entrance)

    def meet(self, session: Session) -> bool:
        """A session opens. Tells whether it names a crawler."""
        if not session.user_agent:
            return False
        self._log.has_agents = True
        return claim_of(session.user_agent) is Claim.ROBOT

    def notice_probe(self, session: Session, request: Request) -> bool:
        if weight := weight_of(request):
            session.behaviour.hostile += 1
            self._addresses.use(session.client, request.time).probe(request.time, weight)
        return weight > 0

    def shows_assets(self, session: Session) -> bool:
        site = self._sites.use(session.host, session.end)
        site.has_rendered = site.has_rendered or session.behaviour.rendered
        return site.shows_assets

    def on(self, session: Session, history: History, *, final: bool) -> Facts:
        client, agent, time = session.client, session.user_agent or "", session.end
        address = self._addresses.use(client, time)
        identity = own = signature = campaign = entrance = None
        if crawler := crawler_of(agent):
            identity = self._identities.of(client, crawler)
        else:
            own = self._signs.get(("agent", agent))
            signature, campaign = self._campaign(session)
            entrance = self._entrances.peek(_entrance(session))
        return Facts(
            session.behaviour,
            history,
            claim_of(agent) if self._log.has_agents and session.user_agent is not None else None,
            crawler,
            identity,
            session.listed,
            address.probes_at(time),
            self.shows_assets(session),
            entrance.share if entrance else 0,
            own is not None and own.meaning == "mail_proxy",
            campaign if signature and signature[0] != "folder" else None,
            signature,
            address,
            self._networks.use(network_of(client), time),
            final,
        )

    def remember(self, session: Session, facts: Facts) -> None:
        """A session closes."""
        b, time = session.behaviour, session.end
        facts.address.show(crc32((session.user_agent or "").encode()))
        facts.network.add(time, viewed=b.pages > 0, rendered=b.rendered, browsed=b.browsed)
        if b.pages:
            self._entrances.ensure(_entrance(session), Entrance).add(facts.history.rendered > 0)
        if b.clicks and facts.claim is Claim.BROWSER:
            self._sites.use(session.host, time).add_reader(network_of(session.client), b.rendered)

    def _campaign(self, session: Session) -> tuple[Signature | None, Sign | None]:
        for signature in session.signatures:
            if (sign := self._signs.get(signature)) and sign.meaning == "campaign":
                return signature, sign
        return None, None


def _entrance(session: Session) -> int:
    return crc32(session.host.encode(), session.behaviour.first_page) % ENTRANCES
