import re

import pytest
from crawleruseragents import CRAWLER_USER_AGENTS_DATA, is_crawler

from footfall.models.robots.agents import MAIL_PROXIES, Claim, claim_of, crawler_of, is_declared
from tests.harness import BROWSER


def test_the_matcher_agrees_with_the_package_on_its_own_samples_and_near_misses():
    samples = [agent for c in CRAWLER_USER_AGENTS_DATA for agent in c["instances"][:1]]
    misses = [change(a) for a in samples[::5] for change in (str.upper, lambda a: f"x{a[:12]}")]
    for agent in [*samples, *misses, "Current, an RSS Reader", "RSS Reader, Current"]:
        expected = is_crawler(agent) and not re.search("|".join(MAIL_PROXIES), agent)
        assert is_declared(agent) == expected or crawler_of(agent).kind == "other", agent


@pytest.mark.parametrize(
    ("agent", "claim"),
    [
        (BROWSER, Claim.BROWSER),
        (f"{BROWSER} (via GoogleImageProxy)", Claim.MAIL_PROXY),
        ("curl/8.5.0", Claim.ROBOT),
        ("Mozilla/5.0 (compatible; NewcomerBot/0.1)", Claim.ROBOT),
        ("Mozilla/5.0 (Linux; Android 9; CUBOT X19) Chrome/99.0", Claim.BROWSER),
        ("", Claim.NOTHING),
        ("Mozilla/5.0", Claim.NOTHING),
        ("\udcff\0é", Claim.NOTHING),
        pytest.param("Current" * 100_000, Claim.NOTHING, id="would backtrack"),
    ],
)
def test_what_an_agent_claims(agent, claim):
    assert claim_of(agent) is claim
