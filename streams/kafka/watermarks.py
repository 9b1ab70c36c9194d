"""Merging the progress of a task's senders into one watermark.

Lines without a key spread a visitor over all raw partitions, and in a backlog one partition may be
read hours ahead of another. So the watermark is that of the slowest source.

A source with nothing waiting is *quiet*. Its shipper may only have paused, and be minutes behind
the others, so it still holds the clock. It is *idle* once it has been quiet for a timeout, or if it
has never had a line. Then it borrows the time of the fastest, as of its *previous* report: it has
checked since that it has nothing waiting, so no line that was sent before the fastest got there can
still be on its way.
"""

from msgspec import Struct, field

from footfall.models.time import SKEW_SECONDS
from footfall.streams.kafka.messages import Progress


class _Source(Struct):
    progress: Progress = field(default_factory=Progress)
    now: int = 0  # its own or borrowed
    on_offer: int = 0
    passed: int = 0  # how far the others had come at its last report


class Watermarks(Struct):
    """The last progress of each sender, and the times that follow from them."""

    sources: dict[int, _Source] = {}
    flushed: str = ""  # the token of the last flush carried out

    def report(
        self, sender: int, progress: Progress, idle_timeout: int = 0, today: float = 0
    ) -> None:
        """Take a source's progress. The last two matter only for sources that report quiet."""
        for number in range(progress.peers):
            self.sources.setdefault(number, _Source())
        source = self.sources.setdefault(sender, _Source())
        source.progress, quiet = progress, progress.quiet
        idle = quiet is not None and (quiet >= idle_timeout or not progress.latest)
        source.now = max(source.now, progress.now, source.on_offer if idle else 0)
        source.on_offer = self.fastest() if idle else 0
        source.passed = max(each.progress.latest for each in self.sources.values())
        if 0 < progress.latest <= today + SKEW_SECONDS:  # another's wrong date must not become its
            source.on_offer = min(source.on_offer, int(today))

    def certain(self) -> int:
        """Give the time that every source has reached."""
        return min((source.now for source in self.sources.values()), default=0)

    def likely(self) -> int:
        """Give the time that every busy source has reached, if its leaps are real."""
        busy = (s for s in self.sources.values() if s.progress.quiet is None)
        return min((max(s.now, s.progress.latest) for s in busy), default=self.fastest())

    def heard(self) -> int:
        """Give `likely`, but only as far as each source that has had lines is known to be quiet.

        When a backlog arrives on all partitions, the first to report must not run ahead.
        """
        quiet = [s for s in self.sources.values() if s.progress.quiet and s.progress.latest]
        known = (max(s.passed, s.progress.latest + (s.progress.quiet or 0)) for s in quiet)
        return min([self.likely(), *known])

    def complete(self) -> int:
        """Give the time up to which every source has sent all, counting quiet up to `latest`.

        That holds only while all are quiet: a backlog may yet bring items from before it.
        """
        reports = (source.progress.latest for source in self.sources.values())
        return max(self.certain(), min(reports, default=0))

    def quiet_until(self) -> int | None:
        """If all are quiet, give the clock plus the real time that has passed."""
        reports = [source.progress for source in self.sources.values()]
        spells = [report.quiet for report in reports if report.quiet is not None]
        if not spells or len(spells) < len(reports):
            return None
        fastest = self.fastest()
        behind = (s.progress for s in self.sources.values() if s.now < fastest)
        ahead = max(report.latest for report in reports) + min(spells)
        return min([ahead, *(report.latest + (report.quiet or 0) for report in behind)])

    def flush_due(self) -> str | None:
        """Give the token of a new flush that has come through every source."""
        tokens = {source.progress.flush for source in self.sources.values()}
        return tokens.pop() if len(tokens) == 1 and self.flushed not in tokens else None

    def fastest(self) -> int:
        return max((source.now for source in self.sources.values()), default=0)
