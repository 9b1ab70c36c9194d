"""Rule-labelled examples: only sessions with real evidence either way.

A browser's user agent proves nothing, so a person is a visitor that was seen to browse. The model
sees that same behaviour, and would learn that people always follow a link. Two kinds of
example that did not earn their own label keep it honest: a proven visitor's other sessions, and
the opening of a session, as it stood before its first click.
"""

from msgspec import Struct

from footfall.models.robots.agents import Claim, claim_of
from footfall.models.robots.features import Behaviour, History, snapshot

# Most visitors never prove anything, and each of them carries this many snapshots.
MAX_UNLABELLED = 2


class Example(Struct, array_like=True, frozen=True, gc=False):
    """Stored as an array: add new fields at the end, with a default."""

    id: str
    client: str
    time: int
    robot: bool
    features: bytes  # a snapshot


def conclude(
    session_id: str, client: str, behaviour: Behaviour, history: History, user_agent: str | None
) -> list[Example]:
    """Add a closed session to its visitor's history, and return the examples that it yields."""
    examples = []
    if user_agent is not None and behaviour.pages:
        claim = claim_of(user_agent)
        robot = _label(behaviour, history, claim)
        if robot is not None:
            snapshots = [snapshot(behaviour, history), *history.unlabelled]
            if behaviour.opening:
                snapshots.append(snapshot(behaviour.opening, history))
            history.unlabelled = ()
            examples = [
                Example(f"{session_id}.{number}", client, behaviour.end, robot, features)
                for number, features in enumerate(snapshots)
            ]
        elif claim is Claim.BROWSER and len(history.unlabelled) < MAX_UNLABELLED:
            history.unlabelled += (snapshot(behaviour, history),)
    _remember(behaviour, history)
    return examples


def _label(behaviour: Behaviour, history: History, claim: Claim) -> bool | None:
    """True for a robot, False for a person, None where the evidence is missing or mixed."""
    if claim is Claim.ROBOT:
        return True
    if claim is Claim.MAIL_PROXY:
        return None
    browsed = behaviour.browsed or history.browsed
    if behaviour.robots_txt or history.robots_txt:
        return None if browsed else True
    return False if browsed and claim is Claim.BROWSER else None


def _remember(behaviour: Behaviour, history: History) -> None:
    if behaviour.rendered:
        history.rendered += 1
        history.browsed |= behaviour.browsed
    elif behaviour.pages:
        history.bare += 1
    if behaviour.pages:
        history.entry = behaviour.first_page
    if behaviour.robots_txt:
        history.robots_txt = True
