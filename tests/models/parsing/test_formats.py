import json
import os
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from footfall.models.parsing.entries import UnusableLineError
from footfall.models.parsing.fields import LONGEST_ANSWER
from footfall.models.parsing.templates import Template
from footfall.streams.stages.intake import Intake, Lines
from footfall.streams.state.store import encode_value
from tests.harness import MIDNIGHT, ROOT, configured, line, read_line

PLAIN = line(0, "/a?b=1", agent="UA", referer="http://r/")
ERROR = '2025/06/01 00:00:00 [error] 7#7: *1 open() "/x" failed, client: 192.0.2.1'
STAMP = "2025-06-01T00:00:03.5Z"
SHORT = {"ua": "UA", "status": 200, "ip": "192.0.2.1", "url": "/a?b=1", "method": "GET"}
SHORT |= {"ts": MIDNIGHT + 0.5, "referrer": "http://r/", "bytes": "100"}
NESTED = {
    "@timestamp": "2025-06-01T02:00:00+02:00",
    "upstream": {"status": 502, "addr": "10.0.0.1"},
    "client": {"ip": "192.0.2.1"},
    "http": {
        "request": {"method": "GET", "referrer": "http://r/"},
        "response": {"status_code": 200, "body": {"bytes": 100}},
    },
    "url": {"path": "/a", "query": "b=1"},
    "user_agent": {"original": "UA"},
}
TRAEFIK = {"ClientHost": "192.0.2.1", "StartUTC": "2025-06-01T00:00:00Z", "RequestMethod": "GET"}
TRAEFIK |= {"RequestPath": "/a?b=1", "DownstreamStatus": 200, "DownstreamContentSize": 100}
TRAEFIK |= {"request_User-Agent": "UA", "request_Referer": "http://r/"}
FORMS = [
    PLAIN,
    f"example.org {PLAIN}",
    f"[2001:db8::1]:443 {PLAIN}",
    f'{PLAIN} "-" 0.003 cache= TLSv1.3 "open',
    json.dumps(SHORT),
    json.dumps(dict(reversed(SHORT.items()))),
    json.dumps(SHORT | {"ts": MIDNIGHT * 1000, "ip": "192.0.2.1:51000"}),
    json.dumps(SHORT | {"request": {"headers": {"Status": ["500"], "Remote-Addr": ["::1"]}}}),
    json.dumps(NESTED),
    json.dumps(TRAEFIK),
]
ENVELOPES = {
    "bare": str,
    "3164": "<190>Jun  1 00:00:03 web nginx: {}".format,
    "rsyslog": f"{STAMP} web nginx[7]: {{}}".format,
    "5424": f'<190>1 {STAMP} web nginx 7 - [a b="\\]"] {{}}'.format,
    "cri": f"{STAMP} stdout F {{}}".format,
    "compose": "web-1 | {}".format,
    "hole": "\0\0\0{}".format,
    "bom": "\ufeff{}".format,
    "docker": lambda text: json.dumps({"log": f"{text}\n", "stream": "stdout", "time": STAMP}),
    "shipper": lambda text: json.dumps({"host": {"name": "web"}, "message": text}),
}
FORMATS = {
    "combined": PLAIN,
    "$msec|$remote_addr|$request|$status": f"{MIDNIGHT}.1|192.0.2.1|GET /a HTTP/1.1|200",
    "$time_iso8601 $remote_addr $request $status": (
        "2025-06-01T00:00:00Z 192.0.2.1 GET /a HTTP/2 200"
    ),
    '{"a":"$remote_addr","t":$msec,"message":"$request","s":$status}': json.dumps(
        {"a": "192.0.2.1", "t": MIDNIGHT, "message": "GET /a", "s": 200}, separators=",:"
    ),
}


def meaning(text, *assignments):
    r = read_line(text, *assignments)
    return r.time, r.client, r.page, r.query, r.status, r.size, r.referer, r.user_agent


@pytest.mark.parametrize("form", FORMS)
def test_any_form_reads_alike_in_any_two_envelopes(form):
    intake = Intake(configured())
    for outer in ENVELOPES.values():
        for inner in ENVELOPES.values():
            assert intake.entry(outer(inner(form))) == intake.entry(form), outer(inner(form))
    assert meaning(form) == (MIDNIGHT, "192.0.2.1", "/a", "b=1", 200, 100, "http://r/", "UA")


@pytest.mark.parametrize("envelope", ENVELOPES)
@pytest.mark.parametrize("layout", FORMATS)
def test_a_given_format_is_found_in_an_envelope(layout, envelope):
    text = ENVELOPES[envelope](FORMATS[layout])
    assert meaning(text, f"input.format={layout}")[:3] == (MIDNIGHT, "192.0.2.1", "/a")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (ERROR, "error_log"),
        (ENVELOPES["docker"](ERROR), "error_log"),
        ("# Fields: date time", "format"),
        (PLAIN[:-2], "format"),
        (f"{STAMP} stdout P {PLAIN[:70]}", "format"),
        (PLAIN.replace("01/Jun", "31/Jun"), "time"),
        (json.dumps(SHORT | {"ts": "soon"}), "time"),
        (json.dumps(SHORT | {"ip": "a b"}), "client"),
        ('{"a":' * 17 + "1" + "}" * 17, "too_deep"),
        ('{"a":' * 10_000 + "1" + "}" * 10_000, "too_deep"),
        ('{"a":' + "[" * 60_000, "too_deep"),
        (line(0, "/" + "é" * 33_000), "too_long"),
    ],
    ids=lambda text: text[:20],
)
def test_a_reject_has_a_reason_and_leaves_the_other_lines_alone(text, reason):
    requests, rejects, _ = Intake(configured()).read([Lines("log", 1, [text, *FORMS, "", text])])
    assert (len(requests), [each.reason for each in rejects]) == (len(FORMS), [reason] * 2)


@pytest.mark.parametrize(
    ("rest", "field", "value"),
    [
        ('"203.0.113.1, 10.0.0.1"', "forwarded", "203.0.113.1, 10.0.0.1"),
        ('rt=0.250 xff="203.0.113.1"', "forwarded", "203.0.113.1"),
        ('"-" "prefetch;prerender"', "purpose", "prefetch;prerender"),
        ('urt="0.250, 0.500"', "upstream_seconds", 0.75),
        ("cache= host=example.org", "host", "example.org"),
    ],
)
def test_what_follows_the_user_agent(rest, field, value):
    assert getattr(Intake(configured()).entry(f"{PLAIN} {rest}"), field) == value


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"duration": 0.00006767}, 0.00006767),
        ({"duration": "67.67µs"}, 0.00006767),
        ({"Duration": 67670, "DownstreamStatus": 200}, 0.00006767),
        ({"event": {"duration": 67670}}, 0.00006767),
        ({"duration": 12, "response_flags": "-"}, 0.012),
        ({"Duration": "0.012"}, 0.012),
        ({"request_time": "1e999"}, LONGEST_ANSWER),
    ],
)
def test_a_duration_is_read_in_its_writers_unit(fields, seconds):
    text = json.dumps(SHORT | fields, ensure_ascii=False)
    assert Intake(configured()).entry(text).seconds == seconds


def test_stylesheets_that_never_have_a_referer_get_a_warning_before_the_log_ends():
    for referer, count in ("-", 1), ("https://example.org/", 0):
        intake = Intake(configured(), (said := []).append)
        for n in range(100):
            intake.read([Lines("log", n, [line(n, "/site.css", referer=referer)])])
        assert ["has a referer" in warning for warning in said] == [True] * count


# For a long run: FUZZ_EXAMPLES=50000
FUZZ = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "100")))
SAMPLES = [*FORMS, *FORMATS.values()] + [
    path.read_text("utf-8").splitlines()[2]
    for path in sorted((ROOT / "tests" / "log-forms").rglob("*.log"))
]
PIECES = st.text(max_size=4) | st.sampled_from(
    [*'"\\{}[]:, -|?%$\r\n\0²', "\\x", "\\xFF", "\\ud800", "9" * 30, "1e999", "null", ".hashed"]
)
GUARDED = ['proxies.trusted=["0.0.0.0/0"]', f"privacy.key={'k' * 16}", "sessions.by_cookie=id"]
GUARDED += ['pages.keep_query=["q"]', 'pages.templates=["/{a}/"]']
INTAKES = [Intake(configured(*each)) for each in ([], GUARDED)]
INTAKES += [Intake(configured(f"input.format={layout}")) for layout in FORMATS]


@st.composite
def mutated(draw, samples):
    text = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(0, 4))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(PIECES) + text[at + draw(st.integers(0, 12)) :]
    return text


@FUZZ
@given(mutated(SAMPLES) | st.text(), st.sampled_from(list(ENVELOPES.values())))
def test_any_line_is_a_request_or_a_reject(text, wrap):
    for intake in INTAKES:
        # Only without a format does it matter that a line is alone: then it may take a quick path.
        for lines in [[text, wrap(text)]] if intake.format else [[text], [wrap(text)]]:
            requests, rejects, _ = intake.read([Lines("log", 1, lines)])
            assert len(requests) + len(rejects) == sum(bool(each.strip()) for each in lines)
            encode_value([requests, rejects, *map(intake.time_of, lines)])


@FUZZ
@given(
    mutated([*FORMATS, 'LogFormat "%h %l %u %t \\"%r\\" %>s %b \\"%{Referer}i\\"" a']),
    mutated(list(FORMATS.values())),
)
def test_any_format_works_or_is_refused(layout, text):
    try:
        template = Template(layout)
    except ValueError as error:
        assert "the log format" in str(error)  # noqa: PT017
    else:
        with suppress(UnusableLineError):
            template.read(text)
