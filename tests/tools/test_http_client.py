"""Which connection a call travels on."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from countersign.tools import http_client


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


@asynccontextmanager
async def answering(raw):
    """The URL of a server that writes these bytes and hangs up."""

    async def answer(request):
        await request.read()
        request.transport.write(raw)
        request.transport.close()
        return web.Response()

    async with RawTestServer(answer) as server:
        yield str(server.make_url("/mcp"))


def asking(method):
    return {"jsonrpc": "2.0", "id": 1, "method": method}


async def test_an_answer_that_arrived_is_read_though_the_stream_was_then_cut():
    cut = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
    cut += b"Transfer-Encoding: chunked\r\n\r\na\r\ndata: {}\n\n\r\n"
    async with (
        answering(cut) as url,
        http_client.http_client() as http,
        http.stream("POST", url, json=asking("tools/call")) as response,
    ):
        with pytest.raises(httpx.TransportError):  # by the time this one is cut, so is the first
            await http.post(url, json=asking("ping"))
        chunks = response.aiter_bytes()
        assert await anext(chunks) == b"event: message\ndata: {}\n\n"
        with pytest.raises(httpx.TransportError):
            await anext(chunks)
