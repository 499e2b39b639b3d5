"""Which connection a call travels on."""

import asyncio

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
