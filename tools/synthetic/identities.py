"""Addresses and user agents. Every address is in a range that is reserved and never routed."""

from footfall.tools.synthetic.dice import Dice

_CHROME = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0"
_SAFARI = "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.1"

# The most common first. People and scrapers share them, so the agent gives nothing away.
BROWSERS = (
    f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {_CHROME} Safari/537.36",
    f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) {_SAFARI} Mobile/15E148 Safari/604.1",
    f"Mozilla/5.0 (Linux; Android 10; K) {_CHROME} Mobile Safari/537.36",
    f"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {_SAFARI} Safari/605.1.15",
    "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
)
CRAWLERS = (
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)",
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; "
    "+https://openai.com/gptbot)",
    "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)",
    "CCBot/2.0 (https://commoncrawl.org/faq/)",
)

IPV6_SHARE = 0.2
# Enough for the rules of one network to mean something in a small log.
HOME_NETWORKS = 64


def home_address(dice: Dice, network: int) -> str:
    if dice.chance(IPV6_SHARE):
        return f"2001:db8:{network + 1:x}::{dice.between(1, 0xFFFF):x}"
    return f"198.18.{network}.{dice.between(1, 254)}"


def crawler_address(dice: Dice, user_agent: str) -> str:
    """Each crawler has a block of 32 addresses."""
    return f"192.0.2.{32 * CRAWLERS.index(user_agent) + dice.between(1, 31)}"


def scraper_address(dice: Dice) -> str:
    return f"198.19.{dice.between(0, 255)}.{dice.between(1, 254)}"


def spike_address(member: int) -> str:
    return f"203.0.113.{member % 254 + 1}"
