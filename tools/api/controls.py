"""The routes for the operator's decisions, and for the passes that nginx gives to visitors."""

import time
from collections.abc import Callable
from hmac import compare_digest
from http import HTTPStatus

from footfall.models.defence.decisions import Decision, decide
from footfall.models.defence.passes import key_of, make_pass
from footfall.streams.server import PASS_ROUTE
from footfall.streams.settings import Settings
from footfall.streams.view import StateView
from footfall.tools.api.routing import TEXT, RefusalError, Response, Route
from footfall.tools.scopes import ScopeStatus, scopes_of

# This location of deploy/nginx/defence-server.conf sets the cookie and sends the visitor back.
RETURN_LOCATION = "@footfall_return"


class Controls:
    """Holds those routes. `changed` is called after each change to the decisions."""

    def __init__(
        self,
        view: Callable[[], StateView],
        settings: Callable[[], Settings],
        changed: Callable[[], None],
    ) -> None:
        self._view, self._settings, self._changed = view, settings, changed
        self.routes = [
            Route("/v1/scopes", self.scopes, slow=True),
            Route("/v1/decisions", self.decisions),
            Route("/v1/decisions", self.add, method="POST", writes=True, slow=True),
            Route("/v1/decisions", self.remove, method="DELETE", writes=True, slow=True),
            Route(PASS_ROUTE, self.issue_pass, TEXT, method="POST"),
        ]

    def scopes(self) -> list[ScopeStatus]:
        """List the scopes that are on."""
        return scopes_of(view := self._view(), view.blocklist())

    def decisions(self) -> list[Decision]:
        """List the operator's decisions that are in force."""
        return self._view().decisions.current()

    def add(
        self, action: str, client: str = "", agent: str = "", duration: str = "", note: str = ""
    ) -> Decision:
        """Allow or block an address, a network or a visitor; correct a verdict; or lift all scopes.

        `action` is allow, block, human, robot or lift. With its user `agent`, a `client` is one
        visitor. `duration` is such as 30m, 12h or 7d.
        """
        decision = decide(action, client, agent, duration, note, int(time.time()))
        self._view().decisions.add(decision)
        self._changed()
        return decision

    def remove(self, id: str) -> Decision:
        """Remove a decision."""
        decision = self._view().decisions.remove(id)
        self._changed()
        return decision

    def issue_pass(self, holder: str, key: str = "") -> Response:
        """Sign a pass, for nginx alone. The export's key takes the place of the token."""
        settings = self._settings().challenge
        ours = key_of(settings.secret)
        if not (settings.secret and compare_digest(key.encode(), ours.encode())):
            raise RefusalError("the export has another challenge.secret", HTTPStatus.FORBIDDEN)
        signed = make_pass(holder, int(time.time()) + settings.pass_seconds, ours)
        headers = ("X-Footfall-Pass", signed), ("X-Accel-Redirect", RETURN_LOCATION)
        return Response(b"", headers=headers)
