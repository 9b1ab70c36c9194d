"""`footfall evaluate robots`: its parts, which share one reading of each log's examples."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence, Set
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.robots.training import MIN_CLIENTS, has_both_classes, train
from footfall.streams.model_files import load_model, save_model
from footfall.streams.settings import Settings
from footfall.tools.evaluation.comparison import compare
from footfall.tools.evaluation.examples import Examples, examples_of
from footfall.tools.evaluation.protocols import OURS, PAPER
from footfall.tools.evaluation.site_tests import SiteTests
from footfall.tools.evaluation.tables import Tables


class RobotEvaluation:
    """`tell` is told of progress."""

    def __init__(
        self, logs: Sequence[Path], settings: Settings, sample: int, tell: Callable[[str], None]
    ) -> None:
        self._logs = logs
        self._settings = settings
        self._sample = sample
        self._tell = tell

    def paper(self, seeds: int) -> Tables:
        groups = [examples.paper for examples in self._examples.values()]
        self._tell("Comparing models under the paper's protocol")
        return {"paper": compare(PAPER, groups, self._settings.robots, seeds)}

    def ours(self, seeds: int) -> Tables:
        groups = [examples.ours for examples in self._examples.values()]
        self._tell("Comparing models under our protocol")
        return {"ours": compare(OURS, groups, self._settings.robots, seeds)}

    def sites(
        self, logs: Sequence[Path], parts: Collection[str], clouds: Set[str] | None
    ) -> Tables:
        """Test the verdicts on each of these logs, from a model that has not seen it."""
        tables: Tables = defaultdict(list)
        for log in logs:
            with self._starting_model(log) as (file, origin):
                self._tell(f"Testing the verdicts on {log}")
                version = load_model(file).version
                robots = replace(self._settings.robots, model=file)
                tests = SiteTests(log, replace(self._settings, robots=robots), parts, clouds)
            tables["starts"].append({"log": str(log), "model": version, "origin": origin})
            for name, rows in tests.tables.items():
                tables[name] += rows
        return tables

    @cached_property
    def _examples(self) -> dict[Path, Examples]:
        examples = {}
        for log in self._logs:
            self._tell(f"Reading the examples of {log}")
            examples[log] = examples_of(log, self._sample, self._settings)
        return examples

    @contextmanager
    def _starting_model(self, log: Path) -> Iterator[tuple[str, str]]:
        """A value for `robots.model`, and where that model comes from."""
        if len(self._logs) == 1:
            file = self._settings.robots.model
            yield file, f"robots.model, {file}" if file else "shipped"
            return
        groups = [examples.ours for other, examples in self._examples.items() if other != log]
        if not has_both_classes([example for group in groups for example in group]):
            raise FootfallError(
                f"too little to learn from without {log}: the other logs need {MIN_CLIENTS} "
                "clients that are declared robots and as many that browse; pass longer ones, or "
                "this one alone"
            )
        with TemporaryDirectory(prefix="footfall-") as scratch:
            path = Path(scratch, "model.json")
            save_model(train(groups, self._settings.robots, seed=0), path)
            yield str(path), "trained on the other logs"
