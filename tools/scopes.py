"""Challenge scopes as the API, the report and the terminal show them."""

from datetime import datetime

from msgspec import Struct

from footfall.models.defence.blocklist import Blocklist
from footfall.models.defence.scopes import Conditions
from footfall.models.records import utc
from footfall.models.time import END_OF_TIME
from footfall.streams.view import StateView


class ScopeStatus(Struct):
    """An active scope, and whether nginx challenges its visitors."""

    cause: str
    actor: str | None
    conditions: Conditions
    summary: str
    began: datetime
    until: datetime | None  # unless its traffic goes on; None while its alert fires
    challenged: bool  # not without a secret, in a dry run, while lifted, or if the policy allows it


def scopes_of(view: StateView, blocklist: Blocklist) -> list[ScopeStatus]:
    """List the active scopes."""
    in_force = [str(scope) for scope in blocklist.scopes]
    return [
        ScopeStatus(
            scope.cause,
            scope.actor or None,
            scope.conditions,
            str(scope),
            utc(scope.began),
            utc(scope.until) if scope.until < END_OF_TIME else None,
            str(scope) in in_force,
        )
        for scope in view.scopes()
    ]
