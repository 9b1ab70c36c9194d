"""The traffic stage: the whole site's minutes in; alerts and changes to the signs out."""

from typing import NamedTuple

from msgspec import Struct

from footfall.models.clock import END_OF_TIME, HOUR, MINUTE
from footfall.models.records import Alert
from footfall.models.traffic.evidence import Evidence
from footfall.models.traffic.minutes import Look, Minute
from footfall.models.traffic.settings import AlertSettings
from footfall.models.traffic.signs import Sign, Signature
from footfall.models.traffic.spikes import Spikes
from footfall.streams.fading import Memory
from footfall.streams.store import Store

# By then a signature's addresses are forgotten, and its counts have all but faded.
EVIDENCE_DAYS = 2
# With evidence. Some hours' worth, even if every sighting is new.
MOST_SIGNATURES = 300_000
# Every worker holds them all. Real sites have some tens; past this, new ones wait for room.
MOST_SIGNS = 1000
# Some weeks' worth.
MOST_ALERTS = 100


class Findings(NamedTuple):
    alerts: list[Alert]
    signs: dict[Signature, Sign | None]  # None withdraws one


class _Known(Struct):
    alerts: list[Alert] = []
    signs: dict[Signature, Sign] = {}
    hour: int = 0  # in which all signs were last reviewed


class Traffic:
    def __init__(self, store: Store, settings: AlertSettings) -> None:
        self._settings = settings
        self._spikes = store.cell("traffic.spikes", Spikes)
        self._known = store.cell("traffic", _Known)
        self._evidence = Memory(store, "traffic.evidence", Evidence, EVIDENCE_DAYS)

    @property
    def alerts(self) -> list[Alert]:
        """The last ones, oldest first."""
        return self._known.alerts

    @property
    def firing(self) -> list[Alert]:
        return [alert for alert in self.alerts[-1:] if alert.state == "firing"]

    @property
    def signs(self) -> dict[Signature, Sign]:
        return self._known.signs

    def take(self, minutes: list[Minute], until: int) -> Findings:
        """`minutes` are all that ended by `until`, in order. END_OF_TIME is a flush."""
        found, spikes = Findings([], {}), self._spikes
        for minute in minutes:
            found.alerts.extend(spikes.add(minute, self._settings))
            self._weigh(minute, found)
        if until == END_OF_TIME:
            found.alerts.extend(spikes.finish())
        else:
            found.alerts.extend(spikes.wait(until - until % MINUTE, self._settings))
        if found.alerts:
            self._known.alerts = (self.alerts + found.alerts)[-MOST_ALERTS:]
        return found

    def _weigh(self, minute: Minute, found: Findings) -> None:
        time, signs = minute.start + MINUTE, self.signs
        self._evidence.expire(time, MOST_SIGNATURES)
        due: dict[Signature, None] = {}
        if time // HOUR != self._known.hour:  # a campaign that has ended is sighted no more
            self._known.hour = time // HOUR
            due = dict.fromkeys(signs)
        for sighting in minute.sightings:
            signatures: list[Signature] = [("agent", sighting.agent)]
            if sighting.look is not Look.IMAGES:
                signatures += ("network", sighting.network), ("folder", sighting.folder)
            for signature in signatures:
                evidence = self._of(signature, time)
                evidence.add(sighting, time)
                if signature in signs or evidence.is_crowded:
                    due[signature] = None
        for signature in due:
            old = signs.get(signature)
            new = self._of(signature, time).sign(signature[0], old, time)
            if new is None and old:
                found.signs[signature] = None
                del signs[signature]
            elif new and new is not old and (old or len(signs) < MOST_SIGNS):
                found.signs[signature] = signs[signature] = new

    def _of(self, signature: Signature, time: int) -> Evidence:
        return self._evidence.use(" ".join(signature), time)
