import pytest

from tests.harness import footfall, line, read_line, write_log


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("10.0.0.1", "192.0.2.7", "192.0.2.7"),
        ("10.0.0.1", "203.0.113.1, 192.0.2.7, 10.0.0.2", "192.0.2.7"),
        ("10.0.0.1", "<script>, 192.0.2.7:443", "192.0.2.7"),
        ("unix:", "[2001:DB8::1]:443", "2001:db8::1"),
        ("::ffff:10.0.0.1", "192.0.2.7", "192.0.2.7"),
        ("10.0.0.1", "192.0.2.7, unknown", "10.0.0.1"),
        ("10.0.0.1", "-", "10.0.0.1"),
        ("192.0.2.1", "192.0.2.7", "192.0.2.1"),
    ],
)
def test_the_client_is_the_rightmost_address_not_trusted(peer, forwarded, client):
    text = f'{line(0, client=peer)} "{forwarded}"'
    assert read_line(text, 'proxies.trusted=["private"]').client == client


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
