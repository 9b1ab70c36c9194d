import json
import socket
import subprocess
from contextlib import ExitStack, closing, suppress
from urllib.request import Request, urlopen

from footfall.streams.sources.syslog import SyslogReceiver
from tests.cluster import free_port, until
from tests.harness import BROWSER, FOOTFALL, footfall, line, records

LOCATIONS = """
location /a { access_log syslog:server=SYSLOG; return 200 ok; }
location /b { access_log syslog:server=SYSLOG,nohostname,tag=shop; return 200 ok; }
"""


def get(url):
    with suppress(OSError), urlopen(Request(url, headers={"User-Agent": BROWSER})) as page:
        return page.read().decode()


async def test_what_nginx_sends_becomes_a_session(nginx, tmp_path):
    syslog, http = (f"127.0.0.1:{free_port()}" for _ in range(2))
    await nginx.start(LOCATIONS.replace("SYSLOG", syslog))
    command = [*FOOTFALL, "run", "--syslog", syslog, "--out", tmp_path, "--json"]
    with ExitStack() as stack:
        port = ["--port", http.partition(":")[2]]
        run = stack.enter_context(subprocess.Popen([*command, *port], stdout=subprocess.PIPE))
        stack.callback(run.terminate)
        await until(lambda: get(f"http://{http}/readyz"), "footfall")
        await until(lambda: is_taken(syslog), "the port")
        for number in range(40):
            assert get(f"{nginx.url}/{'ab'[number % 2]}{number}")
        await until(lambda: "footfall_lines_total 40.0" in get(f"http://{http}/metrics"), "lines")
        run.terminate()
        assert json.loads(run.stdout.read())["rejected"] == 0
    [session] = records(tmp_path, "sessions")
    assert (session["client"], session["user_agent"]) == ("127.0.0.1", BROWSER)
    assert session["requests"] == 40


def is_taken(address):
    """An empty datagram is no line, and is refused while nothing listens."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe, suppress(ConnectionRefusedError):
        probe.connect(("127.0.0.1", int(address.partition(":")[2])))
        probe.send(b"")
        probe.send(b"")
        return True


def test_a_datagram_may_hold_several_lines_and_any_bytes():
    address = "127.0.0.1", free_port()
    with closing(SyslogReceiver(*address)) as receiver, socket.socket(type=socket.SOCK_DGRAM) as s:
        s.sendto(line(0).encode() + b"\n\xff\n", address)
        assert receiver.receive(60)[0].lines == [line(0), "\ufffd"]


def test_a_port_in_use_is_refused():
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"syslog on {address}" in footfall("run", "--syslog", address, status=1).stderr
