"""Telling pages from fragments: the pieces that a page loads by itself, under a page-like name.

A fragment is asked for while the page that names it is still loading. A real page is asked for
after time to read, is opened with no referer, or leads on to other pages.
"""

from msgspec import Struct

# A page's own requests follow each other within this time. No reader is reliably as quick.
LOADING_SECONDS = 2
PAUSE_SECONDS = 5

# A fragment has this many votes, from changing networks, and this many for each one against.
LEAST_VOTES = 8
MAJORITY = 5
# At this many the counts are halved, so that a verdict can follow a site that changes.
MOST_VOTES = 256


class Suspect(Struct, array_like=True, gc=False):
    host: str
    path: str
    votes: int = 0
    against: int = 0
    last_voter: str = ""

    @property
    def is_fragment(self) -> bool:
        return self.votes >= max(LEAST_VOTES, MAJORITY * self.against)

    def vote(self, network: str) -> None:
        if network != self.last_voter:
            self.votes += 1
            self.last_voter = network
            self._age()

    def object(self) -> None:
        self.against += 1
        self._age()

    def _age(self) -> None:
        if self.votes + self.against >= MOST_VOTES:
            self.votes //= 2
            self.against //= 2
