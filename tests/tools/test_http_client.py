"""Which connection a call travels on."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from countersign.tools import http_client
from countersign.tools.diagnosis import in_the_way
from tests.harness.office_network import OfficeNetwork


@pytest.mark.parametrize(("ends_its_stream", "patience", "connections"), [(True, 30, 1), (False, 0.01, 3)])
async def test_calls_share_a_connection_unless_the_server_keeps_its_stream_open(
    monkeypatch, ends_its_stream, patience, connections
):
    monkeypatch.setattr(http_client, "LAST_BYTES_SECONDS", patience)
    peers = set()

    async def answer(request):
        peers.add(request.transport.get_extra_info("peername"))
        await (response := web.StreamResponse()).prepare(request)
        await response.write(b"data: {}\n\n")
        if not ends_its_stream:
            await asyncio.Future()
        return response

    async with RawTestServer(answer) as server, http_client.http_client() as http:
        for _ in range(3):
            async with http.stream("POST", str(server.make_url("/mcp")), json={}) as response:
                assert await anext(response.aiter_lines()) == "data: {}"
    assert len(peers) == connections


async def test_a_post_is_not_repeated_when_a_kept_connection_breaks():
    bodies = []

    async def answer(request):
        bodies.append(await request.text())
        if len(bodies) == 2:
            request.transport.abort()
        return web.Response()

    async with RawTestServer(answer) as server, http_client.http_client() as http:
        await http.post(str(server.make_url("/mcp")), content="first")
        with pytest.raises(httpx.TransportError):
            await http.post(str(server.make_url("/mcp")), content="second")
    assert bodies == ["first", "second"]


async def test_passwords_cookies_compression_and_long_headers_work_and_no_redirect_is_followed():
    async def answer(request):
        seen = [request.raw_path, request.headers["Authorization"], request.headers.get("Cookie")]
        response = web.json_response(seen, status=307, headers={"Location": "/away", "Long": "x" * 20_000})
        response.set_cookie("replica", "2")
        response.enable_compression()
        return response

    async with RawTestServer(answer) as server, http_client.http_client() as http:
        url = f"http://a:b@127.0.0.1:{server.port}/m%2Fcp?key=a%2Bb"
        assert (await http.post(url)).json() == ["/m%2Fcp?key=a%2Bb", "Basic YTpi", None]
        assert (await http.post(url)).json()[2] == "replica=2"


async def test_silence_and_a_broken_header_are_errors_of_httpx_that_quote_no_secret():
    async def never(_):
        await asyncio.Future()

    async with RawTestServer(never) as server, http_client.http_client() as http:
        url = str(server.make_url("/mcp?key=hunter2"))
        with pytest.raises(httpx.ReadTimeout) as silence:
            await http.post(url, timeout=httpx.Timeout(30, read=0.01))
        with pytest.raises(httpx.LocalProtocolError) as broken:
            await http.post(url, headers={"Key": "hunter2\n"})
    assert "hunter2" not in f"{silence.value} {broken.value}"


@pytest.mark.parametrize("is_trusted", [True, False])
async def test_a_certificate_is_checked_against_the_trusted_ones(is_trusted, tmp_path, monkeypatch):
    async def answer(_):
        return web.Response(text="Hello")

    async with OfficeNetwork() as office, RawTestServer(answer) as server, http_client.http_client() as http:
        (office if is_trusted else OfficeNetwork()).ca.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        try:
            heard = (await http.post(await office.secured(str(server.make_url("/mcp"))))).text
        except httpx.HTTPError as error:
            heard = in_the_way(error)
    assert heard.startswith("Hello" if is_trusted else "Its certificate is not trusted")


@asynccontextmanager
async def answering(raw):
    """The URL of a server that writes these bytes and hangs up, and the methods that it has been sent."""
    methods = []

    async def answer(request):
        methods.append((await request.json())["method"])
        request.transport.write(raw)
        request.transport.close()
        return web.Response()

    async with RawTestServer(answer) as server:
        yield str(server.make_url("/mcp")), methods


def asking(method):
    return {"jsonrpc": "2.0", "id": 1, "method": method}


async def test_an_answer_that_arrived_is_read_though_the_stream_was_then_cut():
    cut = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\na\r\ndata: {}\n\n\r\n"
    async with (
        answering(cut) as (url, _),
        http_client.http_client() as http,
        http.stream("POST", url, json=asking("tools/call")) as response,
    ):
        with pytest.raises(httpx.TransportError):  # by the time this one is cut, so is the first
            await http.post(url, json=asking("ping"))
        chunks = response.aiter_bytes()
        assert await anext(chunks) == b"data: {}\n\n"
        with pytest.raises(httpx.TransportError):
            await anext(chunks)


LOOSE_ENDINGS = {
    "two lengths": b"Content-Length: 2\r\nContent-Length: 2\r\n\r\n{}",
    "a length and chunks": b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
    "many headers": b"Via: proxy\r\n" * 200 + b"Content-Length: 2\r\n\r\n{}",
}


@pytest.mark.parametrize("ending", LOOSE_ENDINGS.values(), ids=LOOSE_ENDINGS)
async def test_loose_http_costs_a_second_handshake_and_never_a_second_call(ending):
    async with answering(b"HTTP/1.1 200 OK\r\nConnection: close\r\n" + ending) as (url, methods):
        async with http_client.http_client() as http:
            for method in ("initialize", "tools/call"):
                assert (await http.post(url, json=asking(method))).json() == {}
        assert methods == ["initialize", "initialize", "tools/call"]

        methods.clear()
        async with http_client.http_client() as http:
            with pytest.raises(httpx.TransportError):
                await http.post(url, json=asking("tools/call"))
        assert methods == ["tools/call"]
