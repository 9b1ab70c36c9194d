"""The stages and the streams into them, declared once for both runners.

    lines -> intake -> visitors -> rules    -> the rule book -+
                          ^     -> training -> the model     -+
                          |     -> traffic  -> the labels    -+
                          |     -> site, archive              |
                          +-----------------------------------+

The archive is not a stage: on Kafka, every worker that answers questions writes its own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from footfall.models.addresses import network_of
from footfall.models.request import Requests
from footfall.models.robots.labels import Example
from footfall.streams.retraining import Retraining
from footfall.streams.settings import Settings
from footfall.streams.stages.base import GlobalState, Stage, Stream, partition_of
from footfall.streams.stages.intake import Intake, Lines
from footfall.streams.stages.rule_miner import RuleMiner, RuleUpdate
from footfall.streams.stages.site import SiteEvent, SiteStage, share_out
from footfall.streams.stages.traffic import Traffic, TrafficItem
from footfall.streams.stages.visitors import Visitors
from footfall.streams.state.store import Store


class Place(NamedTuple):
    """All that one partition of a stage is built from."""

    store: Store
    settings: Settings
    tables: GlobalState
    warn: Callable[[str], None]
    number: int = 0
    partitions: int = 1
    is_reproducible: bool = True  # the embedded runner gives the same bytes every time


class Node(NamedTuple):
    """A stage: its name, its input, and how to build it."""

    name: str
    input: Stream
    item_type: Any
    build: Callable[[Place], Stage]
    # Splits a batch among the partitions. None for a stage that has only one.
    route: Callable[[list[Any], int], list[list[Any]]] | None = None


def _by_network(batch: list[Requests], count: int) -> list[list[Requests]]:
    requests = Requests.joined(batch)
    numbers = requests.client.map(lambda client: partition_of(network_of(client), count), np.int64)
    shares = (requests[numbers == number] for number in range(count))
    return [[share.compact()] if len(share) else [] for share in shares]


def _visitors(at: Place) -> Visitors:
    return Visitors(at.store, at.settings, at.tables, teaches=at.settings.kafka.teaches(at.number))


def _training(at: Place) -> Retraining:
    return Retraining(at.store, at.settings.robots, is_reproducible=at.is_reproducible)


def _rules(at: Place) -> RuleMiner:
    rules = RuleMiner(at.store, at.settings.rules)
    rules.apply_thresholds()
    return rules


def _site(at: Place) -> SiteStage:
    return SiteStage(at.store, at.settings, at.number, at.partitions)


TOPOLOGY = (
    Node("intake", Stream.LINES, Lines, lambda at: Intake(at.settings, at.warn)),
    Node("visitors", Stream.REQUESTS, Requests, _visitors, _by_network),
    Node("rules", Stream.RULE_UPDATES, RuleUpdate, _rules),
    Node("training", Stream.EXAMPLES, Example, _training),
    Node("traffic", Stream.TRAFFIC, TrafficItem, lambda at: Traffic(at.store, at.settings)),
    Node("site", Stream.SITE_EVENTS, SiteEvent, _site, share_out),
)
