"""Choosing a visitor's next pages from the rule book."""

from collections.abc import Callable, Iterator
from operator import attrgetter

from footfall.models.records import Next
from footfall.models.requests import Request
from footfall.models.rules.counters import MOST_RULES, RuleKey, RuleSet
from footfall.models.rules.patterns import Pages
from footfall.models.rules.profiles import (
    EVERYBODY,
    OCCASIONAL,
    OCCASIONAL_SESSIONS,
    Cluster,
    Clusters,
)
from footfall.models.rules.settings import RuleSettings


class Predictor:
    def __init__(self, book: Callable[[RuleKey], RuleSet | None], settings: RuleSettings) -> None:
        self._book = book
        self._settings = settings
        self._clusters = Clusters(settings.clusters)
        self._top = MOST_RULES if settings.policy == "all" else settings.top
        self._merit = attrgetter("support" if settings.policy == "support" else "confidence")

    def predict(self, request: Request, recent: Pages) -> list[Next]:
        """What follows the `recent` pages: by the visitor's cluster, or failing that by all."""
        cluster = self._cluster(request)
        found = self._best(cluster, request.host, recent)
        if not found and cluster != EVERYBODY:
            return self._best(EVERYBODY, request.host, recent)
        return found

    def _cluster(self, request: Request) -> Cluster:
        match self._settings.profile:
            case "global":
                return EVERYBODY
            case "clustered":
                return self._clusters.of(request.client)
            case "personal":
                own: Cluster = "personal", request.visitor
                total = self._book((*own, request.host, self._settings.shapes[0], ()))
                return own if total and total.sessions > OCCASIONAL_SESSIONS else OCCASIONAL

    def _best(self, cluster: Cluster, host: str, recent: Pages) -> list[Next]:
        best: dict[tuple[int, Pages], Next] = {}
        for entry in sorted(self._kept(cluster, host, recent), key=self._merit, reverse=True):
            best.setdefault((entry.gap, entry.pages), entry)
        return list(best.values())[: self._top]

    def _kept(self, cluster: Cluster, host: str, recent: Pages) -> Iterator[Next]:
        for shape in self._settings.shapes:
            length, gap, _ = shape
            after = recent[-length:]
            entry = self._book((*cluster, host, shape, after))
            if not entry or not (total := self._book((*cluster, host, shape, ()))):
                continue
            for pages, sessions, _ in entry.rules[: self._top]:
                support = sessions / total.sessions
                if support > self._settings.min_support:
                    yield Next(pages, gap, sessions / entry.sessions, support, cluster[0], after)
