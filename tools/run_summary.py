"""The summary that ends a run, as text and as JSON."""

from collections.abc import Iterator

from footfall.models.plurals import numbered
from footfall.streams.stages.rule_miner import ListedRule
from footfall.streams.summary import Summary, by_verdict
from footfall.tools.terminal import percentage, printable, size, table

TOP = 5
VERDICTS = {"human": "people", "robot": "robots", "undecided": "undecided"}
NO_ADDRESS = "no address"


def as_data(summary: Summary, rules: list[ListedRule]) -> dict[str, object]:
    """Give the summary as `run --json` prints it."""
    rejected = summary.rejects.total()
    return {
        "lines": summary.requests + rejected,
        "requests": summary.requests,
        "rejected": rejected,
        "reject_reasons": dict(summary.rejects),
        "late": summary.late,
        "sessions": summary.sessions.total(),
        "open_sessions": summary.open_sessions,
        "verdicts": {verdict: by_verdict(summary.sessions)[verdict] for verdict in VERDICTS},
        "predictions": summary.predictions,
        "alerts": summary.alerts,
        "clicks": summary.clicks.total,
        "hits_first": summary.clicks.first,
        "hits_listed": summary.clicks.listed,
        "top_robots": [
            {"user_agent": agent or None, "kind": kind or None, "requests": requests}
            for (kind, agent), requests in summary.robots.most_common(TOP)
        ],
        "top_rules": rules,
    }


def format_rule(rule: ListedRule, width: int | None = None) -> str:
    """Write a rule as `/a -> /b`, or as `/a -(2)-> /b` if it skips two pages."""
    after, pages = (" ".join(printable(p, width) for p in run) for run in (rule.after, rule.pages))
    after = f"{rule.host}: {after}" if rule.host else after
    return f"{after} -({rule.gap})-> {pages}" if rule.gap else f"{after} -> {pages}"


def paragraphs(summary: Summary, rules: list[ListedRule]) -> Iterator[str]:
    """Give the summary as paragraphs of text."""
    yield "\n".join(_intake(summary))
    if summary.sessions:
        yield _shares(summary)
    if summary.robots:
        rows = (
            (f"{requests:,}", kind, printable(agent or "(no user agent)", 100))
            for (kind, agent), requests in summary.robots.most_common(TOP)
        )
        yield "Top robots, by requests in closed sessions\n" + table(rows, "><<", "  ")
    if summary.alerts:
        yield f"Alerts on robot spikes: {summary.alerts:,}"
    if rules:
        rows = ((f"{r.sessions:,}", percentage(r.confidence), format_rule(r, 50)) for r in rules)
        heading = "Top rules, by sessions, and as a share of the sessions with the left side"
        yield f"{heading}\n" + table(rows, ">><", "  ")
    if (clicks := summary.clicks).total:
        yield (
            f"{numbered(summary.predictions, 'prediction')}. Of {numbered(clicks.total, 'click')}, "
            f"{percentage(clicks.first, clicks.total)} went to the page predicted first "
            f"and {percentage(clicks.listed, clicks.total)} to one of those listed."
        )


def _intake(summary: Summary) -> Iterator[str]:
    rejected = summary.rejects.total()
    yield (
        f"{numbered(summary.requests + rejected, 'line')}: "
        f"{numbered(summary.requests, 'request')}, {rejected:,} rejected"
    )
    if first := summary.first_reject:
        yield f"The first reject is {printable(first.source)}:{first.line} ({first.reason})"
    still_open = f", {summary.open_sessions:,} still open" if summary.open_sessions else ""
    yield f"{numbered(summary.sessions.total(), 'session')} closed{still_open}"


def _shares(summary: Summary) -> str:
    """Tabulate the traffic by verdict. As in the report, lines with no address count too."""
    sessions, requests, sizes = (
        by_verdict(counts)
        for counts in (summary.sessions, summary.session_requests, summary.session_bytes)
    )
    requests[NO_ADDRESS], sizes[NO_ADDRESS] = summary.clientless, summary.clientless_bytes
    rows = [["", "sessions", "", "requests", "", "bytes", ""]]
    names = VERDICTS | ({NO_ADDRESS: NO_ADDRESS} if summary.clientless else {})
    for verdict, name in names.items():
        rows.append([name])
        for counts in sessions, requests, sizes:
            amount = size(counts[verdict]) if counts is sizes else f"{counts[verdict]:,}"
            rows[-1] += [amount, percentage(counts[verdict], counts.total())]
    others = " and the lines with no address" * bool(summary.clientless)
    base = (
        f"Shares of the {numbered(sessions.total(), 'session')} that closed in this run{others}, "
        f"with {numbered(requests.total(), 'request')} and {size(sizes.total())}"
    )
    return f"{base}\n" + table(rows, "<>>>>>>", "  ")
