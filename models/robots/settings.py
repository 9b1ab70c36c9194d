"""What a user may choose about the robot model."""

from typing import Annotated

from msgspec import Meta

from footfall.models.sections import Section


class RobotSettings(Section, frozen=True):
    model: str = ""  # a file to start from; blank for the shipped model
    pin: str = ""  # the version of a model in the state, to use in place of any newer
    retrain: bool = True
    false_budget: Annotated[float, Meta(gt=0, le=0.5)] = 0.005
    fuzzy_rules: Annotated[int, Meta(ge=1, le=64)] = 2  # more did no better on unseen sites
    # The swarm's size and length are the paper's.
    particles: Annotated[int, Meta(ge=1, le=1_000)] = 100
    iterations: Annotated[int, Meta(ge=0, le=100_000)] = 500
    # Sessions kept for retraining, half of each class. The paper had 2,224.
    sample_size: Annotated[int, Meta(ge=200, le=100_000)] = 2_000
