import pytest

from footfall.streams.settings import SettingsError
from footfall.streams.stages.intake import Intake
from tests.harness import MIDNIGHT, configured, line, read_line

PLAIN = line(0, "/a?b=1", agent="UA")
MAIN = """'$remote_addr - $remote_user [$time_local] "$request" '  # who's asking
                      '$status $body_bytes_sent "$http_referer" '
                      '"$http_user_agent"'"""
APACHE = r"%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\""
TAIL = '192.0.2.1 "GET /a?b=1 HTTP/1.1" 200 UA'


@pytest.mark.parametrize(
    ("layout", "text"),
    [
        (f"    log_format  main  {MAIN};\n", PLAIN),
        (f"# ours\nlog_format main escape=default\n{MAIN};", PLAIN),
        (f"main {MAIN};", PLAIN),
        (MAIN, PLAIN),
        ("combined", PLAIN.replace("- -", "- Jo [admin] B")),
        (f'LogFormat "{APACHE}" combined', PLAIN),
        (f'"{APACHE}" combined', PLAIN),
        (APACHE, PLAIN),
        (f"%v:%p {APACHE} %D", f"example.org:80 {PLAIN} 1234"),
        (APACHE.replace("%t", "[%{%d/%b/%Y:%H:%M:%S %z}t]"), PLAIN),
        ('%{%Y-%m-%d %H:%M:%S}t %a "%r" %s %{User-agent}i', f"2025-06-01 00:00:00 {TAIL}"),
        (
            '%{%FT%T}t.%{msec_frac}t %a "%m %U%q %H" %s %{User-agent}i',
            f"2025-06-01T00:00:00.123 {TAIL}",
        ),
        ('%{msec}t %a "%r" %s %{User-agent}i', f"{MIDNIGHT}123 {TAIL}"),
        (r'"$msec $remote_addr \"$request\" $status $http_user_agent";', f"{MIDNIGHT}.1 {TAIL}"),
        (
            '"$msec" "$remote_addr" "$request" "$status" "$http_user_agent"',
            f'"{MIDNIGHT}.1" "192.0.2.1" "GET /a?b=1 HTTP/1.1" "200" "UA"',
        ),
        (
            r"$msec\t${remote_addr}\t$request_method\t$host$request_uri\t$status\t$http_user_agent",
            f"{MIDNIGHT}.1\t192.0.2.1\tGET\texample.org/a?b=1\t200\tUA",
        ),
        (
            """log_format j escape=json '{"w":"$msec","c":"$remote_addr",'
                 '"r":"$request","s":$status,"b":"$http_user_agent"}';""",
            f'{{"w":"{MIDNIGHT}.1","c":"192.0.2.1","r":"GET /a?b=1","s":200,"b":"\\u0055A"}}',
        ),
    ],
)
def test_a_format_as_pasted(layout, text):
    r = read_line(text, f"input.format={layout}")
    assert (r.time, r.client, r.page, r.query) == (MIDNIGHT, "192.0.2.1", "/a", "b=1")
    assert (r.status, r.user_agent) == (200, "UA")


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("$msec $request $status", r"lacks \$remote_addr"),
        ("$remote_addr $request $status", r"lacks \$time_local"),
        ("$remote_addr $msec $uri $status", r"lacks \$request "),
        ('%h %t "%r"', r"lacks \$status"),
        ("$remote_addr$msec $request $status", r"nothing between \$remote_addr"),
        ("%h %{%a %b}t %r %s", "use %t"),
    ],
)
def test_a_refusal_names_the_variable(layout, message):
    with pytest.raises(SettingsError, match=message):
        configured(f"input.format={layout}")


@pytest.mark.parametrize(
    ("layout", "lacking"),
    [
        ("combined", []),
        ("common", ["$http_user_agent:", "$http_referer:"]),
        ("%h %t %r %s %{User-Agent}i", ["$http_referer:"]),
    ],
)
def test_a_warning_says_what_is_lost(layout, lacking):
    warnings = []
    Intake(configured(f"input.format={layout}"), warnings.append)
    assert [warning.split()[4] for warning in warnings] == lacking


@pytest.mark.parametrize("rest", ["Z", ".5Z", ".123456789+00:00", ",123+0000"])
def test_an_iso_time_may_have_a_fraction(rest):
    layout = 'input.format=$time_iso8601 $remote_addr "$request" $status'
    assert read_line(f"2025-06-01T00:00:00{rest} {TAIL}", layout).time == MIDNIGHT


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x", "at column 1, the format has '<' first and the line does not"),
        ("<1748736000 ::1", "$msec starts at column 2, and no '> ' follows it"),
        ('<soon> ::1 "GET /" 200', "at column 2, $msec is no time"),
        ('<1748736000> a/b "GET /" 200', "at column 14, $remote_addr is no address or host name"),
        ('<1748736000> ::1 "GET /"200', "at column 25, the format has '\" ' after $request and"),
        ('<1748736000> ::1 "GET /', "after $request and the line ends"),
        ('<1748736000> ::1 "GET /" OK', "at column 26, the format has $status and the line"),
        ('<1748736000> ::1 "GET /" 2000', "at column 29, the format ends and the line goes on"),
    ],
)
def test_a_line_says_where_it_stops_fitting(text, cause):
    intake = Intake(configured('input.format=<$msec> $remote_addr "$request" $status'))
    assert not intake.is_usable(text)
    assert cause in intake.why(text)
