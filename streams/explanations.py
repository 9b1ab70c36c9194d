"""One client's sessions and their verdicts, from logs or from a state."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import Any

from msgspec import Struct, json
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.records import utc
from footfall.models.request import LARGEST_SUM
from footfall.models.robots.features import unpack
from footfall.models.robots.verdict import certainty_of
from footfall.streams.archive.engine import records
from footfall.streams.archive.reader import ARCHIVE, ArchiveReader
from footfall.streams.embedded.replay import state_after
from footfall.streams.migrations.read_only import old_sessions
from footfall.streams.settings import ArchiveSettings, Settings
from footfall.streams.stages.sessions import VisitorsProgress
from footfall.streams.state.directory import EMBEDDED, is_old, read_states
from footfall.streams.state.store import Store

# Features are stored as 32-bit numbers, whose further digits are noise.
DECIMALS = 4

KEEP_ALL = ArchiveSettings(retention_days=LARGEST_SUM, most_bytes=LARGEST_SUM)
_SESSIONS = """
SELECT session, host, user_agent, start, time, requests, final, verdict, score, kind, actor,
    identity, reasons, model, features, owner, is_sure, decided
FROM verdicts WHERE client = $1 AND requests > 0
UNION ALL BY NAME
SELECT session, min(host) AS host, min(user_agent) AS user_agent, min(epoch(time))::BIGINT AS start,
    max(epoch(time))::BIGINT AS time, count(*) AS requests, false AS final, 'undecided' AS verdict
FROM requests WHERE client = $1 AND session IS NOT NULL AND verdict IS NULL GROUP BY session
ORDER BY start, session"""


class Explanation(Struct, kw_only=True):
    """A session as of its latest verdict, or as it stands if it has had none."""

    session: str
    host: str | None
    user_agent: str | None
    start: datetime
    time: datetime
    requests: int
    final: bool
    verdict: str
    score: float | None = None
    kind: str | None = None
    actor: str | None = None
    identity: str | None = None
    owner: str | None = None
    certainty: str | None = None
    decided: datetime | None = None
    reasons: tuple[str, ...] = ()
    model: str | None = None
    features: dict[str, float] = {}


def from_logs(client: str, logs: Sequence[Path], settings: Settings) -> list[Explanation]:
    """Explain a client's sessions in logs. Every line is read, as its neighbours affect them."""
    with state_after(logs, replace(settings, archive=KEEP_ALL), lambda _: None) as database:
        return _from_archive(client, ArchiveReader(database, database.path.parent / ARCHIVE))


def from_state(client: str, directory: Path, settings: Settings) -> list[Explanation]:
    """Explain those of a client's sessions that a state still has."""
    archive, found = ArchiveReader.of_directory(directory), dict[str, Explanation]()
    has_visitors = (directory / EMBEDDED).exists() or any(directory.glob("visitors-*[0-9]"))
    states = read_states(directory, "visitors") if has_visitors or not archive else []
    for store in map(Store, states):
        if store.cell("visitors", VisitorsProgress).key not in (None, settings.privacy.fingerprint):
            raise FootfallError(
                f"{directory} was made with another privacy.key, or with none; set the same"
            )
        found |= {row["session"]: _explanation(row) for row in old_sessions(client, store)}
    if archive:
        found |= {each.session: each for each in _from_archive(client, archive)}
    elif not (found or is_old(directory) or (directory / EMBEDDED).exists()):
        raise FootfallError(f"{directory} has no archive; try another worker's, or give the logs")
    return sorted(found.values(), key=attrgetter("start"))


def _from_archive(client: str, archive: ArchiveReader) -> list[Explanation]:
    with archive.connect() as db:
        found = records(db, _SESSIONS, client)
    return [_explanation(row | {"reasons": json.decode(row["reasons"] or "[]")}) for row in found]


def _explanation(row: dict[str, Any]) -> Explanation:
    features = unpack(row["features"]) if row.get("features") else {}
    row["features"] = {name: round(value, DECIMALS) for name, value in features.items()}
    row["reasons"] = tuple(row.get("reasons", ()))
    row |= {name: row.get(name) or None for name in ("host", "user_agent", "owner")}
    is_sure, decided = row.pop("is_sure", None), row.pop("decided", None)
    if decided:
        row["certainty"] = certainty_of(row["verdict"], is_sure=is_sure, final=row["final"])
        row["decided"] = utc(max(decided, row["time"]))
    row["start"], row["time"] = utc(row["start"]), utc(row["time"])
    return Explanation(**row)
