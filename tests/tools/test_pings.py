"""Signs of life: odd answers to a ping, how often one is sent, `Retry-After`, and a protocol that is too new."""

import asyncio
import os
import signal
import time
from collections import Counter
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from countersign.settings.agent_file import McpServer
from countersign.timings import Timings
from countersign.tools.pace import retry_after, spaced_out
from tests.tools.test_servers import FLAKY, pid, running, until

ABOUT = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "odd", "version": "1"}}
RESULTS = {
    "initialize": ABOUT,
    "ping": {},
    "tools/list": {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "Paid."}]},
}


class Odd:
    """An MCP endpoint that answers a method as `answers` says, given the request's id."""

    def __init__(self, answers):
        self.answers, self.asked, self.asked_at = answers, Counter(), {}

    async def handle(self, request):
        message = await request.json()
        if "id" not in message:
            return web.Response(status=202)
        method = message["method"]
        self.asked[method] += 1
        self.asked_at[method] = time.monotonic()
        answer = self.answers.get(method, rpc(result=RESULTS[method]))(message["id"])
        return await answer if asyncio.iscoroutine(answer) else answer


def rpc(status=200, **body):
    return lambda id: web.json_response({"jsonrpc": "2.0", "id": id, **body}, status=status)


def status(number, wait=None):
    return lambda _: web.Response(status=number, headers={"Retry-After": wait} if wait else {})


@asynccontextmanager
async def serving(timings=None, **answers):
    odd, app = Odd(answers), web.Application()
    app.router.add_post("/mcp", odd.handle)
    async with TestServer(app) as server, running(timings, odd=McpServer(url=str(server.make_url("/mcp")))) as servers:
        yield odd, servers


ODD_ANSWERS = {
    "a list": rpc(result=[]),
    "null": rpc(result=None),
    "a bare list": lambda _: web.json_response([]),
    "text": lambda _: web.Response(text="pong"),
    "no such method": rpc(error={"code": -32601, "message": "Method not found"}),
    **{str(number): status(number) for number in (202, 400, 404, 405, 429, 500, 501)},
}


@pytest.mark.parametrize("answer", ODD_ANSWERS)
async def test_an_odd_answer_to_a_ping_costs_no_session_and_no_call(answer, timings):
    timings.ping_wait = 0.05
    async with serving(timings, ping=ODD_ANSWERS[answer]) as (odd, servers):
        assert [(await servers.call("pay", {})).text for _ in range(3)] == ["Paid."] * 3
        assert (odd.asked["initialize"], odd.asked["tools/call"], servers.problems) == (1, 3, {})


@pytest.mark.parametrize(("is_listed_when_due", "just_now", "pings"), [(True, 3600, 0), (True, 0, 1), (False, 3600, 1)])
async def test_a_listing_spares_the_ping_only_if_it_has_just_come_and_the_call_was_due(
    is_listed_when_due, just_now, pings, timings
):
    timings.skip_ping_within = just_now
    async with serving(timings) as (odd, servers):
        before = time.monotonic()
        assert await servers.list_afresh("pay", 30)
        due_since = before if is_listed_when_due else time.monotonic()
        servers.expect_call("pay", due_since)
        assert (await servers.call("pay", {}, due_since=due_since)).text == "Paid."
        assert odd.asked["ping"] == pings


async def test_calls_that_start_together_share_a_listing_and_an_unchanged_one_rebuilds_nothing():
    async with serving() as (odd, servers):
        specs = servers.specs
        assert all(await asyncio.gather(*(servers.list_afresh("pay", 30) for _ in range(16))))
        assert odd.asked["tools/list"] == 2 and servers.specs is specs


async def test_a_listing_that_was_sent_earlier_neither_serves_a_call_nor_holds_it_up_nor_undoes_a_later_one():
    go = asyncio.Event()

    async def slow(id):
        await go.wait()
        return rpc(result=RESULTS["tools/list"])(id)

    async with serving() as (odd, servers):
        odd.answers["tools/list"] = slow
        first = asyncio.create_task(servers.list_afresh("pay", 30))
        await until(lambda: odd.asked["tools/list"] == 2)
        odd.answers["tools/list"] = rpc(result={"tools": [{"name": "pay", "description": "New", "inputSchema": {}}]})
        assert all(await asyncio.gather(servers.list_afresh("pay", 30), servers.list_afresh("pay", 30)))
        assert (odd.asked["tools/list"], servers.specs["pay"].description) == (3, "New")
        go.set()
        assert await first and servers.specs["pay"].description == "New"


async def test_a_call_that_gives_up_on_a_shared_listing_leaves_it_to_the_others():
    async with serving() as (_, servers):
        assert await asyncio.gather(servers.list_afresh("pay", 0), servers.list_afresh("pay", 30)) == [False, True]


async def test_a_400_that_means_a_forgotten_session_opens_a_new_one_before_the_call():
    async with serving() as (odd, servers):

        def initialize(id):
            odd.answers.clear()
            return rpc(result=ABOUT)(id)

        odd.answers |= dict.fromkeys(RESULTS, status(400)) | {"initialize": initialize}
        assert (await servers.call("pay", {})).text == "Paid."
        assert (odd.asked["initialize"], odd.asked["tools/call"]) == (2, 1)


async def test_a_call_sits_out_a_short_retry_after_and_a_refused_one_is_not_sent_again():
    async with serving(ping=status(429, "0.3")) as (odd, servers):
        assert (await servers.call("pay", {})).text == "Paid."
        assert odd.asked_at["tools/call"] - odd.asked_at["ping"] >= 0.29

        odd.answers = {"tools/call": status(429, "120")}
        refused = await servers.call("pay", {})
        assert refused.text == "Not run. The server refused the call: HTTP 429. It asks to wait 120 seconds."
        assert odd.asked["tools/call"] == 2


async def test_a_listing_that_gets_429_costs_no_session_and_is_repeated_before_a_call(timings):
    timings.list_tools_every = 0
    async with serving(timings) as (odd, servers):
        listed = odd.asked["tools/list"]
        odd.answers["tools/list"] = status(429, "0.1")
        await until(lambda: odd.asked["tools/list"] > listed)

        odd.answers["tools/list"] = lambda id: odd.answers.clear() or status(429, "0.1")(id)
        assert await servers.list_afresh("pay", 30)
        assert (odd.asked["initialize"], servers.problems) == (1, {})


@pytest.mark.parametrize(("method", "number"), [("ping", 429), ("initialize", 429), ("initialize", 503)])
async def test_pings_and_new_sessions_wait_as_long_as_the_server_asks(method, number, timings):
    timings.idle_ping_every = 0
    times = []

    def busy(id):
        times.append(time.monotonic())
        return status(number, "0.6")(id)

    async with serving(timings, **{method: busy}):
        await until(lambda: len(times) >= 2)
    assert times[1] - times[0] >= 0.59


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        *[("30", 30), (" 1.5 ", 1.5), ("Sun, 27 Dec 2026 06:01:00 GMT", 60), ("Sun Dec 27 06:01:00 2026", 60)],
        ("Sun, 27 Dec 2026 05:00:00 GMT", 0),
        *[(nonsense, None) for nonsense in ("", "soon", "-5", "nan", "inf", "1e9")],
    ],
)
def test_retry_after_is_a_number_or_a_date(header, seconds):
    assert retry_after(header, datetime(2026, 12, 27, 6, tzinfo=UTC)) == seconds


def test_an_hour_of_idling_or_of_one_call_takes_under_a_hundred_pings():
    age = pings = 0
    while age < 3600:
        age += spaced_out(age, Timings().busy_ping_every, Timings().idle_ping_every)
        pings += 1
    assert 3600 / Timings().idle_ping_every <= pings < 100


@pytest.mark.servers
async def test_a_process_that_ends_is_noticed_without_a_ping(mcp_forks, tmp_path, timings):
    timings.idle_ping_every = 3600
    async with running(timings, flaky=McpServer(**mcp_forks.stdio_server(FLAKY, tmp_path))) as servers:
        os.kill(await pid(servers), signal.SIGKILL)
        await until(lambda: "process ended" in servers.problems.get("flaky", ""))


NEW_ONLY = {"code": -32022, "message": "Unsupported protocol version", "data": {"supported": ["2026-07-28"]}}


@pytest.mark.parametrize(
    ("answer", "is_too_new"),
    [
        (rpc(400, error=NEW_ONLY), True),
        (rpc(error=NEW_ONLY), True),
        (rpc(400, error={"code": -32022, "message": "No"}), True),
        (rpc(400, error={"code": -32602, "message": "Missing 'io.modelcontextprotocol/protocolVersion'"}), True),
        (rpc(404, error={"code": -32601, "message": "No initialize in 2026-07-28"}), True),
        (rpc(result=ABOUT | {"protocolVersion": "2026-07-28"}), True),
        (rpc(400, error=NEW_ONLY | {"data": {"supported": ["2024-11-05", "2026-07-28"]}}), False),
        (rpc(500, error={"code": -32603, "message": "The licence ended on 2026-12-01"}), False),
    ],
)
async def test_a_server_of_the_newer_protocol_alone_is_named_as_such(answer, is_too_new):
    async with serving(initialize=answer) as (_, servers):
        assert ("It speaks only MCP 2026-07-28" in servers.problems["odd"]) == is_too_new
