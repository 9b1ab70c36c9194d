"""Random rows for an archive, and what they add up to, worked out one row at a time."""

import math
from collections import Counter, defaultdict
from contextlib import contextmanager
from random import Random

from msgspec.structs import replace

from footfall.models.addresses import network_of
from footfall.models.robots.verdict import Verdict
from footfall.streams.archive import statistics
from footfall.streams.archive.groups import costliest
from footfall.streams.archive.reader import ArchiveReader
from footfall.streams.archive.rows import CarriedCost, Merge, RequestRows, SessionPages
from footfall.streams.archive.selection import UNJUDGED, WHO, Selected, Selection
from footfall.streams.archive.writer import Archive
from footfall.streams.settings import ArchiveSettings
from footfall.streams.state.store import Store
from tests.harness import MIDNIGHT, Memory

EVERYTHING = Selection()
VERDICTS = [
    {"verdict": "human"},
    {"verdict": "undecided"},
    {"verdict": "undecided", "kind": "mail_proxy"},
    {"verdict": "robot", "kind": "http_library", "actor": "curl", "identity": "unverified"},
    {
        "verdict": "robot",
        "kind": "scanner",
        "actor": "curl",
        "is_sure": True,
        "identity": "unverified",
    },
    {"verdict": "robot", "kind": "search_engine", "actor": "Googlebot", "identity": "impostor"},
]


def requests(times, session="s", client="192.0.2.1", path="/", size=1, status=200, agent="A"):
    row = session, client, agent, "", "GET", path, None, 0, status, size, math.nan, math.nan, ""
    return RequestRows.of([(time, *row) for time in times])


def steps(count, seconds=600, seed=0):
    """Yield a time and the rows that come at it. Sessions span steps, and some stay open."""
    random, sessions = Random(seed), []
    for step in range(count):
        now, rows = MIDNIGHT + step * seconds, []
        for number in range(3):
            client = f"192.0.{random.randrange(3)}.{random.randrange(4)}"
            sessions.append(Verdict(f"s{step}-{number}", client=client, start=now))
            if random.random() < 0.1:
                rows.append(CarriedCost(now, sessions[-1].session, 7, 700, 1, 0.5))
        for place, each in enumerate(sessions):
            more = random.randrange(1, 4)
            cost = f"/{random.randrange(9)}", random.randrange(1 << 40), random.choice([200, 500])
            rows.append(requests([now] * more, each.session, each.client, *cost))
            each = sessions[place] = replace(each, time=now, requests=each.requests + more)
            if (luck := random.random()) < 0.7:
                rows.append(replace(each, final=luck < 0.4, **random.choice(VERDICTS)))
            if luck < 0.4:
                rows.append(SessionPages(each.session, now, ["/"], False))
                sessions[place] = None
        sessions = list(filter(None, sessions))
        for into in [each for each in sessions[:-1] if each.client == sessions[-1].client][:1]:
            rows.append(Merge(now, sessions.pop().session, into.session))
            rows.append(requests([now], into.session, into.client))
        yield now, [*rows, requests([now], session="", client="-")]


def resolved(rows):
    """Give the latest verdicts, and each cost: time, path, three sums, session and client."""
    into = {row.session: row.into for row in rows if isinstance(row, Merge)}
    verdicts = {r.session: r for r in rows if isinstance(r, Verdict) and r.session not in into}

    asked = (r for r in rows if isinstance(r, RequestRows))
    clients = {r.session.tolist()[0]: r.client.tolist()[0] for r in asked}

    def end(session):
        return end(into[session]) if session in into else session

    costs = []
    for r in rows:
        if isinstance(r, CarriedCost):
            who = end(r.session), clients.get(r.session)
            costs.append((r.time, None, r.requests, r.size, r.errors, *who))
        elif isinstance(r, RequestRows):
            for n, time in enumerate(r.time.tolist()):
                cost = 1, int(r.size[n]), int(r.status[n] >= 500)
                who = end(r.session.tolist()[n]), r.client.tolist()[n]
                costs.append((time, r.path.tolist()[n], *cost, *who))
    return verdicts, costs


def expected(rows, selection=EVERYTHING):
    """Add up requests, size, errors and sessions, by dimension and name."""
    verdicts, costs = resolved(rows)
    sums, sessions = defaultdict(Counter), defaultdict(set)
    for time, path, count, size, errors, session, client in costs:
        verdict = verdicts.get(session)
        traffic_class = verdict.traffic_class if verdict else UNJUDGED if session else 4
        names = {"path": path, "client": client, "network": client and network_of(client)}
        if verdict and verdict.verdict == "robot":
            kind = names["kind"] = "impostor" if verdict.identity == "impostor" else verdict.kind
            names["actor"] = kind if kind == "scanner" else f"{kind} {verdict.actor}"
        if (
            selection.start <= time < selection.end
            and traffic_class in WHO.get(selection.who, [traffic_class])
            and selection.filters.items() <= names.items()
        ):
            for key in ("class", traffic_class), *(each for each in names.items() if each[1]):
                sums[key].update(requests=count, size=size, errors=errors)
            sums["hour", (time // 3600, traffic_class)].update(requests=count, size=size)
            sessions[traffic_class] |= {session} - {""}
    for traffic_class, ids in sessions.items():
        sums["class", traffic_class].update(sessions=len(ids))
    return {key: +counts for key, counts in sums.items()}


@contextmanager
def selecting(reader, selection=EVERYTHING):
    with reader.open(selection.files) as db:
        yield Selected(db, selection)


def counted(reader, selection=EVERYTHING):
    """The archive's answer, in the shape of `expected`."""
    with selecting(reader, selection) as selected:
        found = {("class", n): each for n, each in enumerate(statistics.class_totals(selected))}
        for dimension in "kind", "actor", "client", "network", "path":
            groups = costliest(selected, dimension, 1000)
            found |= {(dimension, each.name): each for each in groups}
        hours = statistics.over_time(selected, 0, 3600)
    costs = "requests", "size", "errors", "sessions"
    sums = {key: Counter({c: getattr(each, c, 0) for c in costs}) for key, each in found.items()}
    for hour, traffic_class, count, size in hours:
        sums["hour", (hour, traffic_class)] = Counter(requests=count, size=size)
    return {key: +counts for key, counts in sums.items() if +counts}


class Run:
    """An archive over a store in memory."""

    def __init__(self, folder, saved=None, **settings):
        self.folder, self.saved = folder, Memory() if saved is None else saved
        self.settings, self.reader = ArchiveSettings(**settings), ArchiveReader(self.saved, folder)
        self.restart()
        self.commit()

    def restart(self):
        self.store = Store(self.saved)
        self.archive = Archive(self.store, self.folder, self.settings)

    def commit(self, rows=(), now=0):
        self.archive.add(list(rows))
        self.archive.on_watermark(now)
        self.archive.before_commit()
        changes = self.store.changes()
        self.saved.commit(changes) if hasattr(self.saved, "commit") else self.saved.update(changes)
        self.archive.after_commit()
        return changes

    def ask(self, query, *parameters):
        with self.reader.connect() as db:
            return db.execute(query, parameters).fetchall()

    def files(self):
        return {path.name for path in self.folder.iterdir()}
