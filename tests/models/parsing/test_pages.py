import pytest

from footfall.streams.settings import SettingsError
from tests.harness import configured, line, read_line


@pytest.mark.parametrize(
    ("target", "setting", "page"),
    [
        *((path, None, path) for path in ["/", "/health/", "/api/index.html", "/feedback"]),
        *((path, None, "") for path in ["/feed/", "/a/rss", "/atom.xml", "/?feed=rss2"]),
        *(
            (path, None, "")
            for path in ["/healthz", "/ping", "/api/v1/x", "/wp-json/a", "/graphql"]
        ),
        ("/" + "a" * 999, None, "/" + "a" * 999),
        ("/" + "a" * 1000, None, ""),
        ("/?p=12", None, "/"),
        ("/?utm=x&q=1&p=12", 'keep_query=["p", "q"]', "/?p=12&q=1"),
        ("/?pp=12", 'keep_query=["p"]', "/"),
        ("/admin/a/b", 'exclude=["/admin/*"]', ""),
        ("/docs/v1.2", 'include=["/docs/*"]', "/docs/v1.2"),
        ("/api/guide", 'include=["/api/*"]', "/api/guide"),
        ("/other", 'include=["/docs/*"]', "/other"),
        ("/product/7?x=1", 'templates=["/product/{id}"]', "/product/{id}"),
        ("/product/7/reviews", 'templates=["/product/{id}"]', "/product/7/reviews"),
        ("/p-7.html.html", 'templates=["/p-{id}.html"]', "/p-{id}.html"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_a_page_is(target, setting, page):
    assert read_line(line(0, target), *([f"pages.{setting}"] if setting else [])).page == page


@pytest.mark.parametrize(("purpose", "page"), [("-", "/"), ("prefetch;prerender", "")])
def test_a_prefetch_is_no_page_view(purpose, page):
    assert read_line(f'{line(0)} "{purpose}"').page == page


@pytest.mark.parametrize(
    ("logged", "method"),
    [
        (r"\x16\x03\x01", ""),
        ("", ""),
        ("-", ""),
        ("SSH-2.0-Go", ""),
        ("CONNECT example.org:443 HTTP/1.1", "CONNECT"),
        ("OPTIONS * HTTP/1.1", "OPTIONS"),
        ("GET /a b HTTP/1.1", "GET"),
        ("GET /?a b HTTP/1.1", "GET"),
    ],
)
def test_an_odd_request_is_kept_but_is_no_page_view(logged, method):
    request = read_line(line(0).replace("GET / HTTP/1.1", logged), 'pages.include=["*"]')
    assert (request.method, request.page) == (method, "")


@pytest.mark.parametrize("setting", ['exclude=["admin"]', 'templates=["/{a}-{b}"]'])
def test_a_pattern_that_cannot_serve_is_refused(setting):
    with pytest.raises(SettingsError):
        configured(f"pages.{setting}")
