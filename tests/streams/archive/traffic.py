"""Random rows for an archive, and what they add up to, worked out one row at a time."""

import math
from collections import Counter, defaultdict
from random import Random

from msgspec.structs import replace

from footfall.models.addresses import network_of
from footfall.models.robots.verdict import Verdict
from footfall.streams.archive.reader import ArchiveReader
from footfall.streams.archive.rows import CarriedCost, Merge, Pages, RequestRows
from footfall.streams.archive.statistics import ALL, Statistics, add_archive
from footfall.streams.archive.writer import Archive
from footfall.streams.settings import ArchiveSettings
from footfall.streams.state.store import Store
from tests.harness import MIDNIGHT, Memory

JUDGEMENTS = [
    {"verdict": "human"},
    {"verdict": "undecided"},
    {"verdict": "undecided", "kind": "mail_proxy"},
    {"verdict": "robot", "kind": "http_library", "actor": "curl", "identity": "unverified"},
    {"verdict": "robot", "kind": "scanner", "actor": "curl", "is_sure": True},
    {"verdict": "robot", "kind": "search_engine", "actor": "Googlebot", "identity": "impostor"},
]


def requests(times, session="s", client="192.0.2.1", path="/", size=1, status=200, agent="A"):
    row = session, client, agent, "", "GET", path, None, 0, status, size, math.nan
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
                rows.append(replace(each, final=luck < 0.4, **random.choice(JUDGEMENTS)))
            if luck < 0.4:
                rows.append(Pages(each.session, now, ["/"], False))
                sessions[place] = None
        sessions = list(filter(None, sessions))
        if len(sessions) > 1 and random.random() < 0.3:
            rows.append(Merge(now, sessions.pop().session, sessions[-1].session))
            rows.append(requests([now], sessions[-1].session, sessions[-1].client))
        yield now, [*rows, requests([now], session="", client="-")]


def judged(rows):
    """Give the latest verdicts, and (time, path, requests, size, errors, session) of each cost."""
    into = {row.session: row.into for row in rows if isinstance(row, Merge)}
    verdicts = {r.session: r for r in rows if isinstance(r, Verdict) and r.session not in into}

    def end(session):
        return end(into[session]) if session in into else session

    costs = []
    for r in rows:
        if isinstance(r, CarriedCost):
            costs.append((r.time, None, r.requests, r.size, r.errors, end(r.session)))
        elif isinstance(r, RequestRows):
            for n, time in enumerate(r.time.tolist()):
                cost = 1, int(r.size[n]), int(r.status[n] >= 500)
                costs.append((time, r.path.tolist()[n], *cost, end(r.session.tolist()[n])))
    return verdicts, costs


def expected(rows):
    """Add up requests, size, errors and sessions, by table and name."""
    verdicts, costs = judged(rows)
    sums = defaultdict(Counter)

    def add(verdict, traffic_class, path=None, **cost):
        keys = [("classes", traffic_class)] * (traffic_class is not None)
        if verdict and verdict.verdict == "robot":
            kind = "impostor" if verdict.identity == "impostor" else verdict.kind
            keys += [("kinds", kind), ("actors", f"{kind} {verdict.actor * (kind != 'scanner')}")]
            keys += [("clients", verdict.client), ("networks", network_of(verdict.client))]
            keys += [("paths", path)] * (path is not None)
        for key in keys:
            sums[key].update(cost)

    for time, path, count, size, errors, session in costs:
        verdict = verdicts.get(session)
        traffic_class = verdict.traffic_class if verdict else None if session else 4
        add(verdict, traffic_class, path, requests=count, size=size, errors=errors)
        add(None, ALL, requests=count, size=size, errors=errors)
        for each in {traffic_class, ALL} - {None}:
            sums["hours", (time // 3600, each)].update(requests=count, size=size)
    for verdict in verdicts.values():
        add(verdict, verdict.traffic_class, sessions=1)
    return {key: +counts for key, counts in sums.items()}


def counted(reader):
    """The archive's answer, in the shape of `expected`."""
    sums = defaultdict(Counter)
    with reader.connect() as db:
        add_archive(statistics := Statistics(), db, 1000)
    for table in "classes", "kinds", "actors", "clients", "networks", "paths":
        for name, group in getattr(statistics, table).items():
            measures = "requests", "size", "errors", "sessions"
            sums[table, name].update({measure: getattr(group, measure) for measure in measures})
    for slot, counts in statistics.slots.items():
        for n in range(ALL + 1):
            sums["hours", (slot // 12, n)].update(requests=counts[2 * n], size=counts[2 * n + 1])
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
