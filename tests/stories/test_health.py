import json

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr

from cli.server.metrics import why_metrics_need_a_token
from countersign.settings.environment import Settings
from tests.harness.world import MINA


async def get(world, route, **headers):
    async with aiohttp.ClientSession() as http, http.get(world.replicas[0].url + route, headers=headers) as answer:
        return answer.status, await (answer.text() if route == "/metrics" else answer.json())


async def test_metrics_ask_for_their_token_and_count_what_waits_and_what_was_late(world):
    world.settings["metrics_token"] = SecretStr("made-up\n")
    running = await world.start()
    for wrong in ("", "Bearer", "Bearer made-u", "Basic made-up", "Bearer 암호"):
        status, text = await get(running, "/metrics", Authorization=wrong)
        assert status == 401 and "countersign_" not in text
    card = await running.request()
    await running.request()
    await running.skip(hours=4)
    await running.click(MINA, card, "Approve")
    _, page = await get(running, "/metrics", Authorization="bearer made-up")
    samples = {
        (sample.name.removeprefix("countersign_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
    }
    assert samples["open_requests", "pending"] == 1
    assert samples["breaches_last_hour",] == 2
    assert samples["decision_seconds", "0.5"] >= 4 * 3600
    assert samples["job_backlog", "agent"] == 0
    assert {("sweep_age_seconds",), ("tokens_total", "input", "main")} <= samples.keys()


async def test_with_no_token_metrics_close_as_soon_as_a_saved_file_turns_the_gateway_on(world):
    async def is_closed():
        return (await get(world, "/metrics"))[0] == 403

    world.agent_file.write_text(json.dumps(world.agent))
    await world.start()
    assert (await get(world, "/metrics"))[0] == 200
    world.agent_file.write_text(json.dumps(world.agent | {"personal_tokens": {}}))
    await world.slack.until(is_closed)
    status, text = await get(world, "/metrics", Authorization="Bearer None")
    assert status == 403 and "Set METRICS_TOKEN" in text and "countersign_" not in text
    assert (await get(world, "/readyz"))[0] == 200


@pytest.mark.parametrize(
    ("host", "is_open"),
    [("127.0.0.1", True), ("::1", True), ("localhost", True), ("0.0.0.0", False), ("::", False), ("bot", False)],
)
def test_metrics_are_open_only_on_loopback_with_no_gateway(host, is_open):
    settings = Settings.model_construct(host=host)
    assert (why_metrics_need_a_token(settings, has_gateway=False) == "") == is_open
    assert why_metrics_need_a_token(settings, has_gateway=True)


@pytest.mark.parametrize("part", ["database", "locks", "listener", "socket", "worker", "sweep"])
async def test_readyz_names_the_part_that_has_stopped(running, part, monkeypatch, timings):
    async def is_down():
        status, parts = await get(running, "/readyz")
        return status == 503 and not parts[part]

    async def is_ready():
        return (await get(running, "/readyz"))[0] == 200

    await running.slack.until(is_ready)
    match part:
        case "database":
            await running.ledger.database.pool.close()
        case "locks" | "listener":  # it loses its connection, and Postgres has none to spare
            monkeypatch.setattr(running.ledger.database, "url", "host=/nowhere")
            last = ["SELECT CASE verb%"] if part == "locks" else ["LISTEN%"]
            theirs = "datname = current_database() AND query LIKE ANY(%(last)s)"
            await running.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {theirs}", last=last)
        case "socket":
            running.slack.fail("apps.connections.open", "500", times=100)
            await running.slack.drop_sockets()
        case "worker":
            await running.replicas[0].workers.stop()
        case "sweep":
            timings.sweep_stale_after = 0
    assert await running.slack.until(is_down)
