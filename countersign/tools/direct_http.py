"""Carries httpx's requests over aiohttp. httpx's own transport parses in Python, and sends a request in two parts."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import cached_property
from ssl import SSLContext

import aiohttp
import httpx
from yarl import URL

LONGEST_HEADER = 100_000  # bytes, as httpx allows


class TooLoose(httpx.RemoteProtocolError):
    """HTTP that aiohttp refuses and httpx may read, such as two `Content-Length`s. The request may have arrived."""


class DirectTransport(httpx.AsyncBaseTransport):
    """It knows no proxy, and leaves redirects, cookies and compression to httpx. It never repeats a POST."""

    def __init__(self, limits: httpx.Limits) -> None:
        self._limits = limits
        self._lenient: httpx.AsyncHTTPTransport | None = None  # carries every request after a `TooLoose`
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=limits.max_connections or 0, keepalive_timeout=limits.keepalive_expiry, use_dns_cache=False
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=["Content-Type"],
            max_line_size=LONGEST_HEADER,
            max_field_size=LONGEST_HEADER,
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self._lenient:
            return await self._lenient.handle_async_request(request)
        try:
            return await self._over_aiohttp(request)
        except TooLoose:
            self._lenient = self._lenient or httpx.AsyncHTTPTransport(verify=self._trust, limits=self._limits)
            raise

    async def aclose(self) -> None:
        await self._session.close()
        if self._lenient:
            await self._lenient.aclose()

    async def _over_aiohttp(self, request: httpx.Request) -> httpx.Response:
        seconds = request.extensions["timeout"]
        with _as_httpx_errors():
            response = await self._session.request(
                request.method,
                URL(str(request.url), encoded=True).with_user(None),  # httpx has made a header of the password
                headers=[(name.decode(), value.decode(errors="replace")) for name, value in request.headers.raw],
                data=await request.aread() or None,
                allow_redirects=False,
                ssl=self._trust if request.url.scheme == "https" else True,
                timeout=aiohttp.ClientTimeout(connect=seconds["connect"], sock_read=seconds["read"]),
            )
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    @cached_property
    def _trust(self) -> SSLContext:
        return httpx.create_ssl_context()


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        content = self._response.content
        try:
            with _as_httpx_errors():
                while chunk := await content.readany():
                    yield chunk
        except httpx.TransportError:
            # aiohttp reports a break ahead of the bytes that came before it, and they may hold a call's answer.
            if unread := b"".join(content._buffer):
                yield unread
            raise

    async def aclose(self) -> None:
        self._response.release()  # which closes the connection, unless the body has come to its end


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    """Without aiohttp's words where they could quote the URL or a header."""
    try:
        yield
    except aiohttp.ClientConnectorError as error:
        raise httpx.ConnectError(str(error)) from None
    except aiohttp.ConnectionTimeoutError as error:
        raise httpx.ConnectTimeout(type(error).__name__) from None
    except aiohttp.SocketTimeoutError as error:
        raise httpx.ReadTimeout(type(error).__name__) from None
    except (aiohttp.ClientResponseError, aiohttp.InvalidURL) as error:
        raise TooLoose(type(error).__name__) from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        raise httpx.ReadError(type(error).__name__) from None
    except ValueError as error:  # such as a line break in a header
        raise httpx.LocalProtocolError(type(error).__name__) from None
