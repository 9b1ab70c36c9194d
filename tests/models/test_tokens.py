import string
from random import Random

import pytest

from footfall.models.tokens import has_token, masked

SECRET = [
    ("/reset/{token}", "70358a27eba1a9d3a61a59e3e49df6bb"),
    ("/reset/MQ/c1x2ab-{token}/", "8f76dc87564274036988f668b67d153d"),
    ("/Trip-Notes-{token}", "1c2d0123456789012345678901234567"),
    ("/share/{token}", "123E4567-E89B-12D3-A456-426614174000"),
    ("/d/{token}/edit", "1Bx-iMVs0XRA5nFMd_KvBdBZjgmUUq9tl"),
    ("/images/{token}.jpg", "Zk3v9QpX7mB2"),
    ("/order/{token}", "01ARZ3NDEKTSV4RRFFQ69G5FAV"),
    ("/cart;jsessionid={token}", "A1B2C3D4E5F6A7B8C9D0"),
    ("/confirm/{token}", "483920174650928374610293"),
    ("/unsubscribe/{token}", "some.one%40example.org"),
    ("/licence/{token}", "7XK2Q-9BT4M-R8C3W-D6H1V"),
    ("/?key={token}", "k3j9x0q2m7w1z8p4"),
]
ORDINARY = """
/2025/03/10-best-mp3-players /status/1234567890123456789 /archive/2025-03-03T10-00-00Z
/my-post-3f2a9b1c7d4e /dp/B08N5WRWNW /Samsung-Galaxy-S24-Ultra-5G-256GB /rtx4090-vs-rx7900xtx
/docs/getElementsByTagNameNS /docs/HTMLTextAreaElement /wiki/List_of_HTTP_2xx_codes
/x86_64-pc-windows-msvc /CVE-2021-44228 /IMG_20240301_123456.jpg /logo@2x.png /npm/react@18.2.0
/@name@example.social /geschichtsschreibung /szczebrzeszyn-chrzaszcz /strc-prst-skrz-krk
/Windschutzscheibe-BMW-E46-320d /Rechtsprechung-2024Q1 /2024-best-free-mp3s
/%D0%BF%D1%80%D0%B8%D0%B2%D0%B5%D1%82 /Mar%25252525252525252525252525C3%2525ADa
"""


@pytest.mark.parametrize(("path", "token"), SECRET)
def test_a_token_is_masked_and_the_rest_stays(path, token):
    assert masked(path.format(token=token)) == path


@pytest.mark.parametrize("path", ORDINARY.split())
def test_slugs_dates_and_ids_stay(path):
    assert not has_token(path)


@pytest.mark.parametrize(
    "alphabet",
    [
        string.hexdigits[:16],
        string.ascii_lowercase + string.digits,
        string.ascii_letters + string.digits + "-_",
    ],
)
def test_nearly_all_random_texts_of_20_characters_are_found(alphabet):
    dice = Random(0)
    assert sum(has_token("/" + "".join(dice.choices(alphabet, k=20))) for _ in range(1000)) >= 985
