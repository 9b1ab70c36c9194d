"""Ways to train a robot model, each tested on clients that it never saw."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

import numpy as np
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.robots.fuzzy import Array, Sugeno
from footfall.models.robots.labels import Example
from footfall.models.robots.settings import RobotSettings
from footfall.models.robots.training import MIN_CLIENTS, Dataset, has_both_classes, stages
from footfall.tools.evaluation.anfis import anfis
from footfall.tools.evaluation.measures import measures
from footfall.tools.evaluation.protocols import Groups, Protocol
from footfall.tools.evaluation.tables import Row, Spread

# One client in this many is tested on.
HOLD_OUT = 4
# The same for every model: halfway between the two targets.
THRESHOLD = 0.5


def compare(protocol: Protocol, groups: Groups, settings: RobotSettings, seeds: int) -> list[Row]:
    examples = [example for group in groups for example in group]
    if not has_both_classes(examples):
        raise FootfallError(
            f"too little to compare models: {protocol.name} needs {MIN_CLIENTS} clients labelled "
            "as robots and as many as people; pass longer logs with user agents and referers"
        )
    settings = replace(settings, fuzzy_rules=protocol.fuzzy_rules or settings.fuzzy_rules)
    runs = defaultdict(list)
    for seed in range(seeds):
        unseen = held_out(examples, seed)
        taught = protocol.dataset([[e for e in each if e.client not in unseen] for each in groups])
        test = protocol.dataset([[example for example in examples if example.client in unseen]])
        for model, scores in _scores(taught, test, settings, seed):
            runs[model].append(measures(scores > THRESHOLD, test.targets == 1))
    robots = sum(example.robot for example in examples)
    sizes: Row = {"robots": robots, "people": len(examples) - robots, "seeds": seeds}
    return [{"model": model, **sizes, **_spreads(each)} for model, each in runs.items()]


def held_out(examples: Sequence[Example], seed: int) -> set[str]:
    """Clients to test on: a share of the people, of the robots and of those that are both."""
    people, robots = ({e.client for e in examples if e.robot is robot} for robot in (False, True))
    random = np.random.default_rng(seed)
    unseen: set[str] = set()
    for clients in map(sorted, (people - robots, robots - people, people & robots)):
        random.shuffle(clients)
        unseen.update(clients[::HOLD_OUT])
    return unseen


def has_lightgbm() -> bool:
    return find_spec("lightgbm") is not None


def _spreads(runs: list[dict[str, float]]) -> Row:
    return {f"{name}_percent": Spread.of([run[name] for run in runs]) for name in runs[0]}


def _scores(
    taught: Dataset, test: Dataset, settings: RobotSettings, seed: int
) -> Iterator[tuple[str, Array]]:
    steps = stages(taught, settings, seed)
    systems = {
        "base fuzzy system": steps.base,
        "ANFIS": anfis(taught, steps.base, steps.prior),
        "fuzzy + PSO": steps.tuned,
    }
    for name, system in systems.items():
        yield name, Sugeno(system).outputs(test.terms)
    if has_lightgbm():
        yield "LightGBM", _boosted(taught, test, seed)


def _boosted(taught: Dataset, test: Dataset, seed: int) -> Array:
    import lightgbm

    data = lightgbm.Dataset(taught.rows, taught.targets, weight=taught.weights * len(taught.rows))
    options = {"objective": "binary", "seed": seed, "num_threads": 1, "verbosity": -1}
    return np.asarray(lightgbm.train(options, data).predict(test.rows))
