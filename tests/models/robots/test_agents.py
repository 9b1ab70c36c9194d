import pytest
from crawleruseragents import CRAWLER_USER_AGENTS_DATA, is_crawler

from footfall.models.robots.agents import Claim, claim_of, crawler_of
from footfall.models.robots.crawlers import CORRECTIONS, known_crawler
from tests.harness import BROWSER

PHONE = "Mozilla/5.0 (Linux; Android 15; {}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/133.0"
CORRECTED = [*CORRECTIONS.accidents, *CORRECTIONS.borrowed, *CORRECTIONS.kinds["service"]]


def test_the_matcher_agrees_with_the_package_on_its_own_samples_and_near_misses():
    samples = [agent for c in CRAWLER_USER_AGENTS_DATA for agent in c["instances"][:1]]
    misses = [change(a) for a in samples[::5] for change in (str.upper, lambda a: f"x{a[:12]}")]
    for agent in [*samples, *misses, "Current, an RSS Reader", "RSS Reader, Current"]:
        if not any(text in agent for text in CORRECTED):
            assert bool(known_crawler(agent)) == is_crawler(agent), agent


@pytest.mark.parametrize(
    ("agent", "claim"),
    [
        (BROWSER, Claim.BROWSER),
        ("Lynx/2.9.2 libwww-FM/2.14", Claim.BROWSER),
        (f"{BROWSER} (via GoogleImageProxy)", Claim.MAIL_PROXY),
        ("curl/8.5.0", Claim.ROBOT),
        ("Mozilla/5.0 (compatible; NewcomerBot/0.1)", Claim.ROBOT),
        ("gather/1.0 (research; contact: the lab)", Claim.ROBOT),
        ("Peek (+https://peek.example)", Claim.ROBOT),
        *(
            (PHONE.format(model), Claim.BROWSER)
            for model in ("CUBOT X19", "Spider 5", "Pixel Build/AP3A.240617.008; wv", "Sonic 2")
        ),
        (PHONE.format("K") + " Viber/24.0", Claim.DOUBTFUL),
        (PHONE.format("K") + " Instagram 320 Android (33/13; FOSSiBOT; F102)", Claim.DOUBTFUL),
        ("libdnf (Fedora Linux 41)", Claim.PROGRAM),
        (PHONE.format("K") + " (compatible; Googlebot/2.1)", Claim.ROBOT),
        (PHONE.format("K") + " NewcomerBot/0.1", Claim.ROBOT),
        (PHONE.format("K").replace("Chrome", "HeadlessChrome"), Claim.ROBOT),
        ("Apache-Maven/3.9.9 (Java 21; Linux)", Claim.PROGRAM),
        ("Mail/3826 CFNetwork/1568 Darwin/24.0", Claim.APP),
        ("", Claim.NOTHING),
        ("Mozilla/5.0", Claim.NOTHING),
        ("\udcff\0é", Claim.NOTHING),
        pytest.param("Current" * 100_000, Claim.NOTHING, id="would backtrack"),
    ],
)
def test_what_an_agent_claims(agent, claim):
    assert claim_of(agent) is claim


@pytest.mark.parametrize(
    ("agent", "name", "kind"),
    [
        ("Stripe/1.0 (+https://stripe.com/docs/webhooks)", "Stripe", "service"),
        ("PayPal/AUHR-214.0", "PayPal", "service"),
        ("VaultPress/1.0", "VaultPress", "service"),
        (f"{BROWSER} facebookexternalhit/1.1 Facebot Twitterbot/1.0", "iMessage", "link_preview"),
        ("gather/1.0 (research; contact: the lab)", "gather", "other"),
    ],
)
def test_the_list_is_corrected(agent, name, kind):
    assert crawler_of(agent) == (name, kind)
