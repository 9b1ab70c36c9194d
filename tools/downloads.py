"""Downloading one file, within limits of size and time."""

import asyncio
import gzip
import ssl
import zlib
from io import BytesIO

import aiohttp

from footfall.models.errors import FootfallError

# For a whole download, with its redirects: enough for a database of 10 MB at 1 Mbit/s.
DOWNLOAD_SECONDS = 120
# Behind a firewall that drops packets, every source waits this long.
CONNECT_SECONDS = 15

_HEADERS = {"User-Agent": "footfall", "Accept-Encoding": "identity"}
_GZIP = b"\x1f\x8b"


class NotFoundError(FootfallError):
    """The server has no such file."""


def download(url: str, most_bytes: int) -> bytes:
    """Fetch a file, and unpack it if it is gzipped. `most_bytes` bounds it before and after."""
    try:
        data = asyncio.run(_get(url, most_bytes))
        if data.startswith(_GZIP):
            data = gzip.GzipFile(fileobj=BytesIO(data)).read(most_bytes + 1)
    except TimeoutError:
        raise FootfallError("the server took too long") from None
    except aiohttp.TooManyRedirects:
        raise FootfallError("the server redirects too often") from None
    except aiohttp.RedirectClientError:
        raise FootfallError("the server redirects to something that is not an HTTP URL") from None
    except aiohttp.ClientResponseError as error:  # its text has the URL, which may hold a key
        raise FootfallError(f"the answer cannot be used: {error.message}") from None
    except aiohttp.ClientPayloadError:
        raise FootfallError("the download is cut short") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise FootfallError(f"the download failed: {error}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FootfallError(f"the download cannot be unpacked: {error}") from None
    if len(data) > most_bytes:
        raise FootfallError(f"the download unpacks to more than {most_bytes:,} bytes")
    return data


async def _get(url: str, most_bytes: int) -> bytes:
    """Fetch a body as it is sent. urllib would bound only each read's time, not the whole."""
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context()),
        timeout=aiohttp.ClientTimeout(total=DOWNLOAD_SECONDS, connect=CONNECT_SECONDS),
        headers=_HEADERS,
        middlewares=[_NoDowngrade()],
        auto_decompress=False,
        trust_env=True,  # for https_proxy
    )
    async with session, session.get(url) as response:
        if response.status != 200:
            # An object store answers 403 for a missing file.
            kind = NotFoundError if response.status in (403, 404) else FootfallError
            raise kind(f"the server answered {response.status} {response.reason}")
        data = bytearray()
        async for chunk in response.content.iter_any():
            data += chunk
            if len(data) > most_bytes:
                raise FootfallError(f"the download has more than {most_bytes:,} bytes")
    return bytes(data)


class _NoDowngrade:
    """Refuses a redirect from https to http. aiohttp itself refuses other schemes."""

    _was_secure = False

    async def __call__(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        is_secure = request.url.scheme == "https"
        if self._was_secure and not is_secure:
            raise FootfallError("the server redirects from https to http")
        self._was_secure = is_secure
        return await send(request)
