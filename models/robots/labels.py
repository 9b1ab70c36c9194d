"""Rule-labelled examples: only sessions with real evidence either way.

A browser's user agent proves nothing, so a person is a visitor that was seen to browse. The model
sees that same behaviour, and would learn that people always follow a link. Two kinds of
example that did not earn their own label keep it honest: a proven visitor's other sessions, and
the opening of a session, as it stood before its first click.
"""

from msgspec import Struct

from footfall.models.robots.agents import Claim
from footfall.models.robots.behaviour import Behaviour, History
from footfall.models.robots.rulings import Facts

# Most visitors never prove anything, and each of them carries this many snapshots.
MAX_UNLABELLED = 2


class Example(Struct, array_like=True, frozen=True, gc=False):
    """Stored as an array: add new fields at the end, with a default."""

    id: str
    client: str
    time: int
    robot: bool
    features: bytes  # a snapshot


def conclude(session_id: str, client: str, facts: Facts, features: bytes) -> list[Example]:
    """Add a closed session to its visitor's history, and return the examples that it yields."""
    behaviour, history, examples = facts.behaviour, facts.history, []
    if facts.claim is not None and behaviour.pages and facts.shows_assets:
        robot = _label(facts)
        if robot is not None:
            snapshots = [features, *history.unlabelled]
            if behaviour.opening:
                snapshots.append(facts.snapshot(behaviour.opening))
            history.unlabelled = ()
            examples = [
                Example(f"{session_id}.{number}", client, behaviour.end, robot, snapshot)
                for number, snapshot in enumerate(snapshots)
            ]
        elif facts.claim is Claim.BROWSER and len(history.unlabelled) < MAX_UNLABELLED:
            history.unlabelled += (features,)
    _remember(behaviour, history)
    return examples


def _label(facts: Facts) -> bool | None:
    """True for a robot, False for a person, None where the evidence is missing or mixed."""
    behaviour, history, claim = facts.behaviour, facts.history, facts.claim
    if facts.listed == "allow":  # a welcome robot is no example of a person
        return False if claim is Claim.BROWSER else None
    if claim is Claim.ROBOT or facts.listed == "deny":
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
    else:
        history.pageless += 1
    if behaviour.robots_txt:
        history.robots_txt = True
