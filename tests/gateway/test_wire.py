"""The gateway as plain HTTP shows it: streams, callers that leave, limits, and errors."""

import asyncio
import json
from hashlib import sha256

import aiohttp
import pytest

from tests.gateway.test_mcp import REFUND, SMALL, call, start_with, text_of
from tests.harness.gateway import CI, GATEWAY_POLICY, api, next_card
from tests.harness.world import MINA
from tests.stories.test_unknown import BANK

HEADERS = {"Authorization": f"Bearer {CI}", "Accept": "application/json, text/event-stream"}
DEPLOY = {"tool": "deploy", "arguments": {"service": "web"}}
COLLECTED = "SELECT FROM answers WHERE collected_at IS NOT NULL"


def held_refund(world, accept=HEADERS["Accept"]):
    params = {"name": "issue_refund", "arguments": REFUND, "_meta": {"progressToken": 0}}
    message = {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params}
    return aiohttp.request("POST", world.replicas[0].url + "/mcp", json=message, headers=HEADERS | {"Accept": accept})


async def messages_of(stream):
    async for line in stream.content:
        if line.startswith(b"data:"):
            yield json.loads(line[5:])


@pytest.mark.parametrize("stays", [True, False])
async def test_a_streamed_answer_is_collected_only_if_its_caller_is_still_there(gateway, timings, stays):
    timings.progress_every = 0.05
    async with held_refund(gateway) as stream:
        messages, card = messages_of(stream), await next_card(gateway)
        assert (await anext(messages))["params"]["progressToken"] == 0
        assert (stream.content_type, stream.headers["X-Accel-Buffering"]) == ("text/event-stream", "no")
        if stays:
            await gateway.click(MINA, card, "Approve")
            assert [each async for each in messages][-1]["result"]["structuredContent"]["amount"] == 60_000
            await gateway.slack.until(lambda: gateway.sql(COLLECTED))
            return
    await gateway.slack.until(lambda: not gateway.replicas[0].gateway.watch.held)
    await gateway.click(MINA, card, "Approve")
    await gateway.settle()
    assert gateway.company.refunds == [60_000] and not await gateway.sql(COLLECTED)


async def test_a_held_caller_that_accepts_no_stream_gets_json(gateway, timings):
    timings.progress_every = 0.01

    async def post():
        async with held_refund(gateway, "application/json") as answer:
            return await answer.json()

    held = asyncio.create_task(post())
    await gateway.click(MINA, await next_card(gateway), "Approve")
    assert (await held)["result"]["structuredContent"]["amount"] == 60_000


async def test_a_call_that_outlasts_its_hold_is_said_to_be_running(world):
    await start_with(world, BANK, GATEWAY_POLICY)
    world.ledger.clients["helpdesk"] = world.ledger.clients["helpdesk"].model_copy(update={"hold_seconds": 1})
    answer = await call(world, arguments=SMALL | {"reason": "until-go"})
    (world.policy_file.parent / "until-go").touch()
    assert text_of(answer).startswith("Not finished yet. A-1001 is running.")


async def test_bad_requests_get_their_errors_and_store_nothing(gateway):
    async def too_much():
        for _ in range(17):
            yield b" " * 2**16

    async with aiohttp.ClientSession(gateway.replicas[0].url, headers=HEADERS) as http:
        for method, path, data, expected in (
            ("POST", "/mcp", too_much(), (413, "too_large")),
            ("POST", "/v1/requests", too_much(), (413, "too_large")),
            ("GET", "/v1/nonsense", None, (404, "not_found")),
            ("PUT", "/v1/requests", None, (404, "not_found")),
            ("GET", "/v1/requests/A-1001?wait=-1", None, (422, "invalid_body")),
            ("GET", "/v1/requests/A-1001?wait=nan", None, (422, "invalid_body")),
        ):
            answer = await http.request(method, path, data=data)
            assert (answer.status, (await answer.json())["error"]) == expected, path

        params = json.dumps({"name": "issue_refund", "arguments": SMALL})
        twice = f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}, "params": {params}}}'
        answer = await http.post("/mcp", data=twice, headers={"Content-Type": "application/json"})
        assert (await answer.json())["error"]["code"] == -32602
    assert not await gateway.sql("SELECT FROM actions")


async def test_an_idempotency_key_is_read_as_utf8_as_when_earlier_releases_stored_it(gateway):
    assert (await api(gateway, "POST", "", DEPLOY, key="배포-1"))[0] == 201
    digest = sha256(json.dumps(["client:ci", "배포-1"]).encode()).hexdigest()[:32]
    assert (await gateway.action()).call_key == "key" + digest


async def test_a_held_caller_that_asks_for_no_progress_gets_comments_and_then_its_answer(gateway, timings):
    timings.progress_every, timings.short_hold = 0.05, 30
    params = {"name": "issue_refund", "arguments": REFUND}
    message = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params}
    async with aiohttp.request("POST", gateway.replicas[0].url + "/mcp", json=message, headers=HEADERS) as stream:
        assert await stream.content.readline() == b": waiting\r\n"
        await gateway.click(MINA, await next_card(gateway), "Approve")
        (answer,) = [each async for each in messages_of(stream)]
    assert (answer["id"], answer["result"]["structuredContent"]["amount"]) == (7, 60_000)
