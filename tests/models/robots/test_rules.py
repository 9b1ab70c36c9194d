"""The rules that no situation or whole run in the other tests comes to."""

import pytest
from msgspec.structs import replace

from footfall.models.robots.agents import Claim
from footfall.models.robots.cases import Cases
from footfall.models.robots.classifier import Classification
from footfall.models.robots.rules import RULES
from footfall.streams.model_store import load_model
from tests.models.robots.cases import behaviour_of, crawling, request, stranger

CLOSED_BROWSER = {"final": 1, "has_waited": 1, "serves_assets": 1, "claim": Claim.BROWSER}
SCRAPING = behaviour_of(crawling(30))
REDIRECTED = behaviour_of([request(0, "/old", status=301)])


@pytest.mark.parametrize(
    ("rule", "behaviour", "context", "verdict", "without_it"),
    [
        ("no_headers", SCRAPING, {"claim": Claim.UNKNOWN}, "undecided", "robot"),
        ("failed_member", REDIRECTED, {"campaign_addresses": 50}, "robot", "undecided"),
        ("logged_in", replace(SCRAPING, signed_in=SCRAPING.hits), {}, "undecided", "robot"),
    ],
)
def test_the_rule_changes_the_verdict(rule, behaviour, context, verdict, without_it):
    cases, model = Cases(behaviour, stranger(**CLOSED_BROWSER | context)), load_model()
    found, other = (Classification(cases, model, 0.005, left_out) for left_out in ("", rule))
    assert RULES[found.rule[0]].name == rule
    assert (found.verdict[0], other.verdict[0]) == (verdict, without_it)
