"""Why the model gave a score, in plain words."""

from collections.abc import Sequence

from footfall.models.robots.features import unpack
from footfall.models.robots.model import RobotModel


def reasons_for(
    model: RobotModel, snapshots: Sequence[bytes], as_robots: Sequence[bool]
) -> list[tuple[str, ...]]:
    return [
        (f"{values['pages']:.0f} pages with {values['referred_assets']:.0f} assets",)
        for values in map(unpack, snapshots)
    ]
