"""Asking a running footfall, for the commands that take `--url`."""

from contextlib import suppress
from email.message import Message
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import click
from msgspec import DecodeError, json

from footfall.models.errors import FootfallError

TIMEOUT_SECONDS = 30


def ask(url: str, token: str, method: str, path: str, **query: str) -> tuple[bytes, Message]:
    """Send a request, and return the answer's body and headers."""
    if not url.startswith(("http://", "https://")):
        raise click.UsageError("--url must start with http:// or https://")
    try:
        request = Request(f"{url.rstrip('/')}{path}?{urlencode(query)}", method=method)
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            return response.read(), response.headers
    except (OSError, HTTPException, ValueError) as error:
        raise FootfallError(f"cannot get an answer from {url}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    if not isinstance(error, HTTPError):
        return str(error)
    with error, suppress(DecodeError, KeyError):
        return json.decode(error.read(), type=dict[str, str])["error"]
    return f"{error}{'; set http.token' * (error.code == 401)}"
