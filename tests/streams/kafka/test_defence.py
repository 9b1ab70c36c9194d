import json
import signal

from tests.cluster import until
from tests.harness import SECRET, footfall, line
from tests.swarms import AGENTS, Swarm, site_lines, start

TOKEN = "--set=http.token=secret"


async def test_scopes_decisions_and_a_reload_reach_every_worker(cluster):
    (config := cluster.folder / "footfall.toml").touch()
    cluster.set(SECRET, "http.token=secret")
    workers = [cluster.start(name, flags=["--config", config]) for name in "ab"]
    first, second = [("--url", f"http://127.0.0.1:{each.port}", TOKEN) for each in workers]

    def listed(where, what):
        return json.loads(footfall("control", "list", *where, "--json").stdout)[what]

    cluster.send(lines=[*site_lines(-3600, 0), *Swarm(AGENTS["64"]).lines(0, 60)])
    for worker in workers:
        await worker.ready()
    for where in first, second:
        await until(
            lambda at=where: "swarm" in {s["cause"] for s in listed(at, "scopes")}, "the scope"
        )
        assert "/archive/" in footfall("export", "nginx", *where).stdout

    footfall("control", "correct", "192.0.2.200", "robot", *first)
    await until(
        lambda: listed(second, "decisions") == listed(first, "decisions") != [], "the decision"
    )
    config.write_text('lists.deny.paths = ["/trap"]')
    for worker in workers:
        worker.process.send_signal(signal.SIGHUP)
        await until(lambda log=worker.log: "Reloaded" in log.read_text(), "the reload")
    lines = [line(start() + 60, "/trap", "192.0.2.201"), line(start() + 60, "/", "192.0.2.200")]
    cluster.send("-", "--flush", lines=lines)
    for reason in b"on the deny list", b"has corrected":
        await cluster.messages("verdicts", lambda found, r=reason: any(r in m.value for m in found))

    copy = "--state", workers[1].state
    assert "192.0.2.200" in footfall("export", "addresses", *copy).stdout
    assert "give the --url" in footfall("control", "lift", *copy, status=1).stderr
    assert "scope begins: swarm" in "".join(worker.log.read_text() for worker in workers)
