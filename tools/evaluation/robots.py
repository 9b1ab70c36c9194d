"""The work of `footfall evaluate robots`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.robots.training import MIN_CLIENTS, has_both_classes, train
from footfall.streams.model_store import load_model, save_model
from footfall.streams.settings import Settings
from footfall.tools.evaluation.comparison import OURS, PAPER, ExampleSets, compare, read_examples
from footfall.tools.evaluation.result_tables import Row, Tables
from footfall.tools.evaluation.rule_labels import LabelledLog
from footfall.tools.evaluation.site_tests import SiteTests
from footfall.tools.terminal import tell


class RobotEvaluation:
    """Compares robot models and tests verdicts, on logs that are each a site of its own."""

    def __init__(self, logs: Sequence[Path], settings: Settings, sample: int) -> None:
        self._logs, self._settings, self._sample = logs, settings, sample
        self._examples = cache(self._read_examples)  # each costs a run of the pipeline

    def models(self, part: str, seeds: int) -> list[Row]:
        """Compare the models under the protocol "paper" or "ours"."""
        protocol = PAPER if part == "paper" else OURS
        groups = [getattr(self._examples(log), part) for log in self._logs]
        tell(f"Comparing models under {protocol.name}")
        return compare(protocol, groups, self._settings.robots, seeds)

    def sites(
        self,
        logs: Sequence[Path],
        parts: Collection[str],
        clouds: Set[str] | None,
        not_pages: Collection[str],
    ) -> Tables:
        """Test the verdicts on each of these logs, from a model that has not seen it."""
        tables: Tables = defaultdict(list)
        for log in logs:
            with self._starting_model(log) as (file, origin):
                tell(f"Testing the verdicts on {log}")
                version = load_model(file).version
                robots = replace(self._settings.robots, model=file)
                settings = replace(self._settings, robots=robots)
                tests = SiteTests(LabelledLog(log, settings, not_pages), settings, parts, clouds)
            tables["starts"].append({"log": str(log), "model": version, "origin": origin})
            for name, rows in tests.tables.items():
                tables[name] += rows
        return tables

    def _read_examples(self, log: Path) -> ExampleSets:
        tell(f"Reading the examples of {log}")
        return read_examples(log, self._sample, self._settings)

    @contextmanager
    def _starting_model(self, log: Path) -> Iterator[tuple[str, str]]:
        """Give a value for `robots.model`, and where that model comes from."""
        if len(self._logs) == 1:
            file = self._settings.robots.model
            yield file, f"robots.model, {file}" if file else "shipped"
            return
        groups = [self._examples(other).ours for other in self._logs if other != log]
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
