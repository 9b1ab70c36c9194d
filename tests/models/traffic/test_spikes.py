import pytest

from footfall.models.traffic.minutes import Load, Minute
from footfall.models.traffic.settings import AlertSettings
from footfall.models.traffic.spikes import Spikes

HOUR, DAY = 60, 24 * 60  # in minutes


def alerts(rate_at, minutes):
    spikes, settings = Spikes(), AlertSettings()
    return [
        (alert.state, int(alert.time.timestamp()) // 60)
        for n in range(minutes)
        if (rate := rate_at(n))
        for alert in spikes.add(Minute(n * 60, (Load(rate // 2), Load(rate // 2))), settings)
    ]


@pytest.mark.parametrize(
    ("hours", "fired"),
    [({3, 27, 51, 75}, [3, 27]), ({3, 51}, [3, 51]), ({3, 5}, [3, 5]), ({0}, [])],
    ids=["a nightly crawl becomes usual", "one night does not", "nor one hour", "too early"],
)
def test_the_level_has_a_daily_rhythm(hours, fired):
    found = alerts(lambda n: 200 if n // HOUR in hours else 10, 4 * DAY)
    assert [minute // HOUR for state, minute in found if state == "firing"] == fired


def test_a_lasting_new_level_is_one_incident_that_ends():
    firing, resolved = alerts(lambda n: 500 if n >= 2 * HOUR else 10, DAY)
    assert firing == ("firing", 2 * HOUR + 2)
    assert 4 * HOUR < resolved[1] < 5 * HOUR


def test_an_outage_of_the_log_does_not_lower_the_level():
    assert not alerts(lambda n: 0 if 2 * HOUR < n < 12 * HOUR else 500, DAY)
