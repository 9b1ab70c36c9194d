"""What a release stored and answered, as `make.py` saved it in a folder named after its commit."""

import json
import lzma
import tarfile
from operator import itemgetter
from pathlib import Path

from footfall.streams.view import StateView
from tests.harness import configured, described, footfall

KEY = "privacy.key=a-key-for-the-fixtures"
# A campaign's user agent was blocked then. It is challenged now, which takes a secret.
SECRET = "challenge.secret=a-secret-for-the-fixtures"
COUNTED = "requests", "size", "errors", "upstream_seconds", "sessions"
ON_KAFKA = "kafka.partitions=2", "kafka.session_timeout=6"


class Release:
    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "access.log.xz"
        self.model = folder / "model.json"

    def unpack(self, name, into):
        """Extract a state directory: `state`, `private` or `worker`."""
        with tarfile.open(self.folder / f"{name}.tar.xz") as archive:
            archive.extractall(into, filter="data")
        return into / name

    def read(self, name):
        return json.loads(lzma.decompress((self.folder / f"{name}.json.xz").read_bytes()))

    def write(self, name, value):
        (self.folder / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(value).encode()))

    def listing(self, name):
        return set((self.folder / f"{name}.txt").read_text().splitlines())


RELEASES = [Release(path.parent) for path in sorted(Path(__file__).parent.glob("*/model.json"))]


def without_verdicts(sessions):
    """The sessions' fields that no better judgement may change."""
    fields = "id", "client", "user_agent", "start", "end", "requests", "bytes", "pages"
    return sorted(
        ({name: each[name] for name in fields} for each in sessions), key=itemgetter("id")
    )


def answers(state, *settings):
    """What the commands that only read say of a state directory."""

    def ask(*command):
        return footfall(*command, "--state", state).stdout

    view = StateView.of_directory(state, configured(SECRET, *settings))
    shown = described(view)
    *classes, whole = shown["parties"]
    whole["sessions"] = 0  # which the first release did not add up
    return {
        "rules": json.loads(ask("rules", "--json")),
        "models": json.loads(ask("models", "--json")),
        "addresses": ask("export", "addresses").split(),
        "listed": sorted([each.scope, each.value, each.actor] for each in view.blocklist().entries),
        "firing": [alert.id for alert in view.firing()],
        "totals": [{name: each[name] for name in COUNTED} for each in [*classes, whole]],
        "pages": {page["name"]: page["views"] for page in shown["pages"]},
    }
