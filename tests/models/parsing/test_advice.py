import pytest

from footfall.streams.view import StateView
from tests.harness import Bench, configured, footfall, line, write_log


@pytest.mark.parametrize(
    ("peer", "forwarded", "trusted", "advice"),
    [
        ("172.64.0.1", "-", "[]", 'log_format and set proxies.trusted = ["cloudflare"]'),
        ("10.0.0.1", "192.0.2.7", "[]", ': set proxies.trusted = ["private"]'),
        ("203.0.113.1", "192.0.2.7", "[]", "list its networks in proxies.trusted"),
        ("10.0.0.1", "192.0.2.7", '["private"]', ""),
        ("192.0.2.1", "-", "[]", ""),
    ],
)
def test_a_proxy_is_noticed(tmp_path, peer, forwarded, trusted, advice):
    log = write_log(tmp_path / "a", [f'{line(t, client=peer)} "{forwarded}"' for t in range(100)])
    said = footfall("run", log, "--set", f"proxies.trusted={trusted}").stderr
    assert advice in said
    assert said.count("proxies.trusted") == bool(advice)


def test_a_cdn_is_noticed_among_clients_that_go_around_it(tmp_path):
    lines = [line(t, client="192.0.2.1" if t % 3 else "172.64.0.1") for t in range(100)]
    assert '["cloudflare"]' in footfall("run", write_log(tmp_path / "a", lines)).stderr


def visits(count, network, visitors=20, start=0):
    return [line(start + n, client=f"{network}.{n % visitors}") for n in range(count)]


@pytest.mark.parametrize(
    ("lines", "is_advised"),
    [
        (visits(25, "172.64.0"), True),
        (visits(25, "10.0.0"), True),
        (visits(100, "172.64.0", visitors=1), True),
        (visits(99, "172.64.0", visitors=1), False),
        (visits(500, "10.0.0", visitors=1), False),
        (visits(25, "10.0.0") + visits(75, "192.0.2", start=25), False),
    ],
)
def test_advice_comes_as_soon_as_the_evidence_suffices_whatever_the_batches(lines, is_advised):
    whole, piecemeal = Bench().feed(*lines), Bench()
    for start in range(0, len(lines), 33):
        piecemeal.feed(*lines[start : start + 33])
    assert len(whole.view().totals().advice) == is_advised
    assert piecemeal.view().totals().advice == whole.view().totals().advice


def test_advice_stays_in_the_state_until_a_later_run_has_seen_enough_without_the_trouble(tmp_path):
    def run(name, lines):
        footfall("run", write_log(tmp_path / name, lines), "--state", tmp_path / "state")
        return StateView.of_directory(tmp_path / "state", configured()).totals()

    [advice] = run("a", visits(120, "10.0.0", visitors=1)).advice
    assert '["private"]' in advice
    assert run("b", visits(30, "192.0.2", start=200)).advice == (advice,)
    totals = run("c", visits(100, "192.0.2", start=300))
    assert (totals.advice, totals.sources) == ((), tuple(str(tmp_path / name) for name in "abc"))
