"""Making log lines, and running footfall on them."""

import json
import sys
from collections import ChainMap, defaultdict
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import msgspec
from click.testing import CliRunner

from footfall.streams.archive.selection import Selection
from footfall.streams.embedded.pipeline import Pipeline
from footfall.streams.settings import load_settings
from footfall.streams.stages.base import Stream, records_in
from footfall.streams.stages.intake import Intake, Lines
from footfall.streams.state.store import Store
from footfall.streams.view import StateView
from footfall.tools.cli import main
from footfall.tools.commands import run
from footfall.tools.report.data import PARTS, report_parts

ROOT = Path(__file__).parent.parent
FOOTFALL = [sys.executable, "-m", "footfall.tools"]
MIDNIGHT = int(datetime(2025, 6, 1, tzinfo=UTC).timestamp())
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
SECRET = 'challenge.secret=a secret with $ and " in it'


def line(time, path="/", client="192.0.2.1", agent=BROWSER, status=200, referer="-"):
    """`time` is in seconds after MIDNIGHT. With no agent, the line is in Common Log Format."""
    stamp = datetime.fromtimestamp(MIDNIGHT + time, UTC).strftime("%d/%b/%Y:%H:%M:%S %z")
    common = f'{client} - - [{stamp}] "GET {path} HTTP/1.1" {status} 100'
    return common if agent is None else f'{common} "{referer}" "{agent}"'


def configured(*assignments):
    return load_settings(None, {}, assignments)


def read_line(text, *assignments):
    intake = Intake(configured(*assignments))
    return intake.reader.request(intake.entry(text))


def seconds(text):
    return int(datetime.fromisoformat(text).timestamp()) - MIDNIGHT


def time_of(text):
    stamp = text.partition("[")[2].partition("]")[0]
    return int(datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S %z").timestamp()) - MIDNIGHT


def write_log(path, lines):
    path.write_text("".join(f"{text}\n" for text in lines))
    return path


def footfall(*arguments, status=0, env=None, page=False):
    """Without `page`, a run's report.html is left blank: it takes most of a short run's time."""
    with nullcontext() if page else patch.object(run, "static_report", return_value=("", "")):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False, env=env)
    assert result.exit_code == status, result.output
    return result


def records(out, name):
    return [json.loads(text) for text in (out / f"{name}.jsonl").read_bytes().splitlines()]


def described(view):
    """All that the page can show of all the traffic."""
    return dict(ChainMap(*report_parts(view, Selection(), PARTS, (), view.blocklist())))


def files(out):
    return {path.name: path.read_bytes() for path in out.glob("*.jsonl")}


class Memory(dict):
    """The smallest thing that a Store can be saved in."""

    def scan(self, prefix):
        return ((k, v) for k, v in sorted(self.items()) if k.startswith(prefix) and v is not None)


class Bench:
    """The pipeline with no files around it. `out` has its records, and `streams` all items."""

    def __init__(self, *assignments):
        self.settings = load_settings(None, {}, ["robots.retrain=false", *assignments])
        self.saved = Memory()
        self.out, self.streams = defaultdict(list), defaultdict(list)
        self.pause = lambda: None
        self._start()

    def feed(self, *lines):
        self.pipeline.read([Lines("bench", 1, list(lines))])
        assert not self.streams[Stream.REJECTS]
        self.pipeline.conclude()
        return self

    def flush(self):
        self.pipeline.flush()
        return self

    def restart(self):
        self.saved.update(self.store.changes())
        self._start()
        return self

    def view(self):
        """As of a commit now."""
        self.saved.update(self.store.changes())
        return StateView.of_run(self.saved, self.settings)._replace(
            decisions=self.pipeline.decisions
        )

    def spans(self):
        return [(seconds(s["start"]), seconds(s["end"]), s["requests"]) for s in self.sessions]

    @property
    def sessions(self):
        return self.out["sessions"]

    def _start(self):
        self.store = Store(self.saved)
        self.pipeline = Pipeline(self.store, self.settings, self._receive)

    def _receive(self, stream, batch):
        if stream is Stream.PAUSE:
            self.pause()
        elif isinstance(batch, list):
            self.streams[stream] += batch
            for record in records_in(stream, batch):
                self.out[record.output].append(json.loads(msgspec.json.encode(record)))
