"""Comparing ways to train a robot model, under the paper's protocol and under ours."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from footfall.models.errors import FootfallError
from footfall.models.robots.fuzzy import Array, Sugeno, terms_of
from footfall.models.robots.labels import Example
from footfall.models.robots.model import RobotSettings
from footfall.models.robots.reservoir import Reservoir
from footfall.models.robots.training import MIN_CLIENTS, Dataset, has_both_classes, training_steps
from footfall.models.sessions.closed import ClosedSession
from footfall.streams.embedded.replay import closed_sessions
from footfall.streams.settings import Settings
from footfall.tools.evaluation.anfis import anfis
from footfall.tools.evaluation.result_tables import Row, Spread
from footfall.tools.evaluation.rule_labels import is_browser, is_declared_robot

Groups = Sequence[Sequence[Example]]

# With robots.txt, the inputs of the paper's final model.
PAPER_FEATURES = (
    *("pages", "peak_pages_per_minute", "kilobytes"),
    *("page_and_document_share", "image_share", "style_share", "other_share"),
    *("head_share", "blank_referer_share", "cookie_share"),
    *("same_directory_share", "depth_deviation", "error_share", "client_error_share"),
)
# One client in this many is tested on.
HOLD_OUT = 4
# The same for every model: halfway between the two targets.
THRESHOLD = 0.5


class PaperExample(Example, frozen=True, kw_only=True):
    """An example with the paper's extra input."""

    robots_txt: bool


class ExampleSets(NamedTuple):
    """One log's examples, by our labels and by the paper's."""

    ours: list[Example]  # those that `footfall train` takes
    paper: list[Example]


def read_examples(log: Path, size: int, settings: Settings) -> ExampleSets:
    """Run a log, and sample at most `size` examples of each set, half of each class."""
    ours, paper = ([Reservoir(size // 2), Reservoir(size // 2)] for _ in ExampleSets._fields)
    frozen = replace(settings, robots=replace(settings.robots, retrain=False))
    for session in closed_sessions([log], frozen):
        for example in session.examples:
            ours[example.robot].offer(example)
        if labelled := _by_the_paper(session):
            paper[labelled.robot].offer(labelled)
    return ExampleSets(*(people.examples + robots.examples for people, robots in (ours, paper)))


def _by_the_paper(session: ClosedSession) -> Example | None:
    """Label as the paper does: a browser is a person, unless it fetches robots.txt."""
    user_agent = session.user_agent or ""
    if not session.features:
        return None
    robot = session.robots_txt or is_declared_robot(user_agent)
    if not (robot or is_browser(user_agent)):
        return None
    fields = session.id, session.client, session.end, robot, session.features
    return PaperExample(*fields, robots_txt=session.robots_txt)


class TrainingProtocol(NamedTuple):
    """Which inputs a model gets, and how many fuzzy rules."""

    name: str
    dataset: Callable[[Groups], Dataset]
    fuzzy_rules: int | None  # None leaves it to the settings


def _paper_dataset(groups: Groups) -> Dataset:
    dataset = Dataset(groups, dict.fromkeys(PAPER_FEATURES, 0))
    # A dataset takes each group's people, then its robots.
    ordered = [each for group in groups for each in sorted(group, key=lambda each: each.robot)]
    robots_txt = [isinstance(each, PaperExample) and each.robots_txt for each in ordered]
    dataset.rows, dataset.signs = np.column_stack([dataset.rows, robots_txt]), [*dataset.signs, 0]
    dataset.terms = terms_of(dataset.rows)
    return dataset


PAPER = TrainingProtocol("the paper's protocol", _paper_dataset, 2)
OURS = TrainingProtocol("our protocol", Dataset, None)


def compare(
    protocol: TrainingProtocol, groups: Groups, settings: RobotSettings, seeds: int
) -> list[Row]:
    """Train each model once for each seed, and test it on clients that it never saw."""
    examples = [example for group in groups for example in group]
    if not has_both_classes(examples):
        raise FootfallError(
            f"too little to compare models: {protocol.name} needs {MIN_CLIENTS} clients labelled "
            "as robots and as many as people; pass longer logs with user agents and referers"
        )
    settings = replace(settings, fuzzy_rules=protocol.fuzzy_rules or settings.fuzzy_rules)
    figures: defaultdict[str, dict[str, list[float]]] = defaultdict(dict)  # by model and metric
    for seed in range(seeds):
        unseen = held_out(examples, seed)
        training = protocol.dataset([[e for e in g if e.client not in unseen] for g in groups])
        test = protocol.dataset([[e for e in examples if e.client in unseen]])
        for model, scores in _scores(training, test, settings, seed):
            for name, value in _metrics(scores > THRESHOLD, test.targets == 1).items():
                figures[model].setdefault(f"{name}_percent", []).append(value)
    robots = sum(example.robot for example in examples)
    sizes: Row = {"robots": robots, "people": len(examples) - robots, "seeds": seeds}
    return [
        {"model": model, **sizes, **{name: Spread.of(values) for name, values in own.items()}}
        for model, own in figures.items()
    ]


def held_out(examples: Sequence[Example], seed: int) -> set[str]:
    """Draw the clients to test on: a share of the people, the robots and those that are both."""
    people, robots = ({e.client for e in examples if e.robot is robot} for robot in (False, True))
    random = np.random.default_rng(seed)
    unseen: set[str] = set()
    for clients in map(sorted, (people - robots, robots - people, people & robots)):
        random.shuffle(clients)
        unseen.update(clients[::HOLD_OUT])
    return unseen


def has_lightgbm() -> bool:
    """Tell whether the optional LightGBM is installed."""
    return find_spec("lightgbm") is not None


def _scores(
    training: Dataset, test: Dataset, settings: RobotSettings, seed: int
) -> Iterator[tuple[str, Array]]:
    steps = training_steps(training, settings, seed)
    systems = {
        "base fuzzy system": steps.base,
        "ANFIS": anfis(training, steps.base, steps.prior),
        "fuzzy + PSO": steps.tuned,
    }
    for name, system in systems.items():
        yield name, Sugeno(system).outputs(test.terms)
    if has_lightgbm():
        import lightgbm

        weights = training.weights * len(training.rows)
        data = lightgbm.Dataset(training.rows, training.targets, weight=weights)
        options = {"objective": "binary", "seed": seed, "num_threads": 1, "verbosity": -1}
        yield "LightGBM", np.asarray(lightgbm.train(options, data).predict(test.rows))


def _metrics(predicted: NDArray[np.bool_], truth: NDArray[np.bool_]) -> dict[str, float]:
    """Score predictions in per cent. Robot is the positive class, and `truth` has both classes.

    >>> _metrics(np.bool_([1, 0, 0, 0]), np.bool_([1, 1, 0, 0]))  # doctest: +ELLIPSIS
    {'precision': 100.0, 'recall': 50.0, 'f': 66.66..., 'accuracy': 75.0, 'specificity': 100.0}
    """
    hits = (predicted & truth).sum()
    shares = {
        "precision": hits / max(predicted.sum(), 1),
        "recall": hits / truth.sum(),
        "f": 2 * hits / (predicted.sum() + truth.sum()),
        "accuracy": (predicted == truth).mean(),
        "specificity": (~predicted[~truth]).mean(),
    }
    return {name: 100 * float(share) for name, share in shares.items()}
