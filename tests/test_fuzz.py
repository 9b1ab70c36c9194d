"""No line stops a run, or any command that reads its state. FUZZ_SEEDS=N makes it a long set."""

import json
import os
import re
from random import Random

import pytest

from footfall.models.request import LARGEST_SIZE
from tests.harness import BROWSER, MIDNIGHT, ROOT, footfall, line, records, time_of, write_log

NUMBERS = ["0", "-1", "9" * 18, "9" * 19, "9" * 5000, "1e999", "-0.0", "NaN", "2" * 10, "null"]
TEXTS = [*'"\\{}[]:, -|?%$#/\r\0²', "\\x00", "\\xFF", "\\ud800", "%00", "//", "x" * 3000, "-"]
YEARS = ["0001", "1969", "1970", "2038", "9999"]
DATES = ["01/Jan/0001:00:00:00 +2359", "31/Dec/9999:23:59:59 -2359", "01/Jan/1970:00:00:00 +0000"]
FORMS = [
    text
    for path in sorted((ROOT / "tests" / "log-forms").glob("*.log"))
    for text in path.read_text("utf-8").splitlines()
]
CHANGES = [
    (r"\d+(?:\.\d+)?", NUMBERS),
    (r'(?<=" \d{3} )\d+', NUMBERS),
    (r'(?<=" )\d{3}(?= )', ["000", "099", "304", "404", "429", "999"]),
    (r"20\d\d(?=[:-])", YEARS),
    (r"\d\d/\w{3}/[\d:]+ \S{5}", DATES),
    (r"^\S+", ["-", "::", "0.0.0.0", "fe80::1%eth0", "::ffff:1.2.3.4", "a.b", "x.hashed", "unix:"]),
    (r'(?<=")[^"]*(?=")', TEXTS),
    (r"\w+|", TEXTS),
    (r"$", [f" rt={n} urt={n}" for n in NUMBERS]),
]


def fuzzed(lines, dice):
    """Some lines are followed by a changed copy, many times over, since sums overflow."""
    for text in lines:
        yield text
        if dice.random() < 0.15:
            text = dice.choice(FORMS) if dice.random() < 0.3 else text
            for pattern, values in dice.choices(CHANGES, k=dice.randint(1, 3)):
                if found := list(re.finditer(pattern, text)):
                    start, end = dice.choice(found).span()
                    text = text[:start] + dice.choice(values) + text[end:]
            yield from [text] * dice.choice([1, 1, 1, 25])


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_SEEDS", "1"))))
@pytest.mark.slow
def test_every_line_is_counted_and_every_command_answers(traffic, seed, tmp_path):
    lines = list(fuzzed(sorted(traffic[:2000], key=time_of), Random(seed)))
    state, counted = ["--state", tmp_path / "state"], 0
    for end, flags in (
        (len(lines) // 2, []),
        (len(lines) * 3 // 4, ["--flush"]),
        (None, ["--flush"]),
    ):
        log = write_log(tmp_path / "log", lines[:end])
        result = footfall("run", log, *state, "--out", tmp_path, "--json", *flags, page=True)
        counted += json.loads(result.stdout)["lines"]
    assert counted == sum(bool(text.strip()) for text in lines)
    for command in ["rules"], ["models"], ["export", "nginx"], ["export", "speculation-rules"]:
        footfall(*command, *state)
    last = max(records(tmp_path, "sessions"), key=lambda session: session["end"])
    footfall("explain", last["client"], *state)
    footfall("export", "dry-run", log, *state)
    footfall("parse", log, "--all")


@pytest.mark.parametrize("size", ["9" * 18, "9" * 19, "9" * 5000], ids=len)
def test_an_absurd_size_counts_as_the_largest(size, tmp_path):
    fields = {"ip": "192.0.2.1", "ts": MIDNIGHT, "request": "GET /", "status": 200, "ua": BROWSER}
    lines = [line(0).replace(" 200 100", f" 200 {size}"), json.dumps(fields | {"size": size})] * 19
    log = write_log(tmp_path / "log", lines)
    for flags in [], ["--flush"]:
        footfall("run", log, "--state", tmp_path / "state", "--out", tmp_path, *flags)
    [session] = records(tmp_path, "sessions")
    assert (session["requests"], session["bytes"]) == (38, 38 * LARGEST_SIZE)
