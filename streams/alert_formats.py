"""An alert as the body that each kind of webhook takes."""

from datetime import datetime, timedelta
from html import escape

from footfall.models.records import Alert
from footfall.models.tokens import masked
from footfall.models.traffic.spikes import opens_incident

# Alertmanager ends a firing alert this long after it was last sent: time enough for a restart.
LEASE = timedelta(minutes=5)
# An end that is still to come by Alertmanager's clock would not resolve the alert.
CLOCK_SKEW = timedelta(minutes=1)
# Escaped, a name is at most five times as long. A section in Slack takes 3,000 characters.
LONGEST_SHOWN = 300


def for_slack(alert: Alert) -> object:
    """A message for an incoming webhook. The log's text is only ever in `plain_text` blocks."""
    headline = _headline(alert)
    lines = [f"{label.capitalize()}: {name}" for label, name in _culprit(alert).items()]
    texts = [escape(line, quote=False).replace("://", "[:]//") for line in (headline, *lines)]
    return {
        "text": headline,  # for notifications, and read as markup
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
            for text in texts
        ],
        "unfurl_links": False,
        "unfurl_media": False,
    }


def for_alertmanager(alert: Alert, now: datetime) -> object:
    """A body for /api/v2/alerts. Labels identify an alert, so they hold nothing that changes."""
    end = now + LEASE if alert.state == "firing" else min(alert.time, now - CLOCK_SKEW)
    labels = {
        "alertname": "FootfallRobotSpike",
        "kind": alert.kind,
        "severity": "warning",
        "start": f"{alert.start:%Y-%m-%dT%H:%M:%SZ}",
    }
    annotations = {
        "summary": _headline(alert),
        "id": alert.id,
        "value": str(alert.value),
        "baseline": str(alert.baseline),
        "unit": alert.unit,
    }
    return [
        {
            "labels": labels,
            "annotations": annotations | _culprit(alert),
            "startsAt": min(alert.start, now, end),  # the log's clock may be ahead
            "endsAt": end,
        }
    ]


def _headline(alert: Alert) -> str:
    """One sentence, with nothing in it that a stranger wrote."""
    news = "firing" if opens_incident(alert) else "still firing"
    return (
        f"Robot spike {news if alert.state == 'firing' else alert.state}: "
        f"{alert.value:,.0f} {alert.unit} a minute, usually {alert.baseline:,.0f}. "
        f"It began at {alert.start:%Y-%m-%d %H:%M} UTC."
    )


def _culprit(alert: Alert) -> dict[str, str]:
    """The leader's name, and the first of each of its lists."""
    top = alert.leader or alert.top
    lists = {"agent": top.agents, "network": top.networks, "owner": top.owners, "path": top.paths}
    names = {"leader": alert.leader.name} if alert.leader else {}
    names |= {label: culprits[0].name for label, culprits in lists.items() if culprits}
    if "path" in names:
        names["path"] = masked(names["path"])
    return {label: _printable(name) or "(none)" for label, name in names.items()}


def _printable(text: str) -> str:
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return text if len(text) <= LONGEST_SHOWN else f"{text[: LONGEST_SHOWN - 1]}…"
