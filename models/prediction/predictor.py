"""The rule book, and choosing a visitor's next pages from it."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import groupby, islice
from operator import attrgetter, itemgetter
from typing import NamedTuple

from footfall.models.prediction.audiences import audience_key
from footfall.models.prediction.blend import Blend, Weights
from footfall.models.prediction.clicks import Context
from footfall.models.prediction.counts import CountKey, Counts
from footfall.models.prediction.patterns import MOST_RULES, RuleKey, RuleSet, Shape
from footfall.models.prediction.profiles import (
    EVERYBODY,
    OCCASIONAL,
    OCCASIONAL_SESSIONS,
    Cluster,
    Clusters,
)
from footfall.models.prediction.settings import RuleSettings
from footfall.models.prediction.sources import PROFILES, gone_key, situations
from footfall.models.records import Next
from footfall.models.tokens import has_token

DIGITS = 4
_NEXT_PAGE = 0, 1


class Book(NamedTuple):
    """The rule book: all that a prediction reads. It changes only at a re-thresholding."""

    rules: Callable[[RuleKey], RuleSet | None]
    counts: Callable[[CountKey], Counts | None]
    weights: Callable[[], Weights]


class BookChanges(NamedTuple):
    """Changes to the rule book. None removes an entry."""

    rules: list[tuple[RuleKey, RuleSet | None]]
    counts: list[tuple[CountKey, Counts | None]]
    weights: Weights


class Predictor:
    """Predicts next pages. With `fallback`, a cluster with no rule gets the global ones."""

    def __init__(self, book: Book, settings: RuleSettings, *, fallback: bool = True) -> None:
        self._book = book
        self._settings = settings
        self._fallback = fallback
        self._clusters = Clusters(settings.clusters)
        self._top = MOST_RULES if settings.policy == "all" else settings.top
        self._rank_by = attrgetter("support" if settings.policy == "support" else "confidence")
        self._is_blended = settings.profile == "blended"
        self._current = Weights()
        self._under = cache(self._current.under)
        distance = itemgetter(1, 2)
        self._distances = [
            list(shapes)
            for ahead, shapes in groupby(sorted(settings.shapes, key=distance), distance)
            if not (self._is_blended and ahead == _NEXT_PAGE)
        ]

    def predict(self, context: Context, time: int) -> list[Next]:
        """Give the best entries for each distance, the nearest first."""
        found = self._blended(context, time) if self._is_blended else []
        for shapes in self._distances:
            cluster = self.cluster(context)
            best = self._best(cluster, context, shapes)
            if not best and cluster != EVERYBODY and self._fallback:
                best = self._best(EVERYBODY, context, shapes)
            found += best
        return found

    def cluster(self, context: Context) -> Cluster:
        match self._settings.profile:
            case "global":
                return EVERYBODY
            case "blended":  # for pages further ahead: here no visitor has over two sessions
                return OCCASIONAL
            case "clustered":
                return self._clusters.of(context.client)
            case "personal":
                own: Cluster = "personal", context.visitor
                total = self._book.rules((*own, context.host, self._settings.shapes[0], ()))
                return own if total and total.sessions > OCCASIONAL_SESSIONS else OCCASIONAL

    def is_public(self, host: str, page: str) -> bool:
        """Tell whether enough people have opened a page, and it holds no token."""
        return self._is_public(page, self._book.counts(audience_key(host, page)))

    def is_private(self, host: str, page: str) -> bool:
        """Tell whether a page is known to have been opened, and is not public."""
        audience = self._book.counts(audience_key(host, page))
        return audience is not None and not self._is_public(page, audience)

    def _is_public(self, page: str, audience: Counts | None) -> bool:
        people = len(audience.followers) if audience else 1
        return people >= self._settings.min_visitors and not has_token(page)

    def _blended(self, context: Context, time: int) -> list[Next]:
        _, cluster = self._clusters.of(context.client)
        blend = Blend(context, cluster, time, self._book.counts, self._weights(context))
        whole = blend.other + sum(blend.scores.values())
        best: list[tuple[str, float]] = []
        for page, score in sorted(blend.scores.items(), key=itemgetter(1), reverse=True):
            if self._is_gone(context.host, page):
                whole -= score
            elif len(best) == self._top:
                break
            elif self._may_name(context.host, page, is_own=blend.is_own(page)):
                best.append((page, score))
        found = []
        for page, score in best:
            if (confidence := round(score / whole, DIGITS)) > self._settings.min_confidence:
                source, after, followers, _, total, *_ = blend.main_source(page)
                support = round(followers[page] / total, DIGITS)
                profile = PROFILES.get(source, "global")
                found.append(Next((page,), 0, confidence, support, profile, after, source))
        return found

    def _weights(self, context: Context) -> Mapping[str, float]:
        if (current := self._book.weights()) is not self._current:
            self._current, self._under = current, cache(current.under)
        return self._under(situations(context))

    def _best(self, cluster: Cluster, context: Context, shapes: list[Shape]) -> list[Next]:
        kept = (entry for shape in shapes for entry in self._kept(cluster, context, shape))
        best: dict[tuple[str, ...], Next] = {}
        for entry in sorted(kept, key=self._rank_by, reverse=True):
            best.setdefault(entry.pages, entry)
        return list(best.values())[: self._top]

    def _kept(self, cluster: Cluster, context: Context, shape: Shape) -> Iterator[Next]:
        (length, gap, _), host, settings = shape, context.host, self._settings
        after = context.recent[-length:]
        entry = self._book.rules((*cluster, host, shape, after))
        if not entry or not (total := self._book.rules((*cluster, host, shape, ()))):
            return
        profile = "global" if self._is_blended else cluster[0]
        is_personal = cluster == ("personal", context.visitor)

        def is_fit(page: str) -> bool:
            is_own = is_personal or page in context.recent
            return self._may_name(host, page, is_own=is_own) and not self._is_gone(host, page)

        fit = (rule for rule in entry.rules if all(map(is_fit, rule.consequent)))
        for pages, sessions, _ in islice(fit, self._top):
            confidence, support = sessions / entry.sessions, sessions / total.sessions
            if support > settings.min_support and confidence > settings.min_confidence:
                yield Next(pages, gap, confidence, support, profile, after, "rule")

    def _may_name(self, host: str, page: str, *, is_own: bool) -> bool:
        return not has_token(page) if is_own else self.is_public(host, page)

    def _is_gone(self, host: str, page: str) -> bool:
        return self._book.counts(gone_key(host, page)) is not None
