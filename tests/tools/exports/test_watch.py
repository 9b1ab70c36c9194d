import sys

from click import UsageError

from footfall.models.errors import FootfallError
from footfall.tools.exports.watch import POLL_SECONDS, keep_fresh


class Rounds:
    """Stands for the stop event, and notes each pause."""

    def __init__(self, count):
        self.count, self.pauses = count, []

    def is_set(self):
        return len(self.pauses) == self.count

    def wait(self, seconds):
        self.pauses.append(seconds)


def test_it_reloads_at_a_bounded_rate_and_outlives_failures(tmp_path):
    """The reload fails while the file `broken` is there."""
    broken, reloads, said = tmp_path / "broken", tmp_path / "reloads", []
    script = f"import os; assert not os.path.exists('{broken}'); open('{reloads}', 'a').write('x')"
    steps = iter(["same", "same", "new", "down", "wrong", "break", "mend", "same"])

    def write():
        if (step := next(steps)) == "down":
            raise FootfallError("no answer")
        if step == "wrong":
            raise UsageError("no answer")
        broken.touch() if step == "break" else broken.unlink(missing_ok=True)
        return step in ("new", "break")

    keep_fresh(write, [sys.executable, "-c", script], 99, rounds := Rounds(8), said.append)
    assert reloads.read_text() == "xxx"
    assert [pause == 99 for pause in rounds.pauses] == [True, False, *[True] * 5, False]
    assert min(rounds.pauses) >= POLL_SECONDS
    assert [text.split()[1] for text in said] == [
        "export",
        "export",
        "no",
        f"`{sys.executable}",
        "export",
    ]
