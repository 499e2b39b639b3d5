"""The bot's HTTP side: health checks, metrics, the gateway and, without Socket Mode, Slack's signed requests."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from hmac import compare_digest

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST
from slack_bolt.async_app import AsyncApp

from agent.slow_calls import slow_model_calls
from bot.listeners.over_http import answer_slack
from cli.server.health import Health
from cli.server.metrics import scrape, why_metrics_need_a_token
from countersign.settings.environment import Settings
from gateway.app import Gateway


@asynccontextmanager
async def serve_web(settings: Settings, health: Health, bolt: AsyncApp | None, gateway: Gateway) -> AsyncIterator[str]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        parts = await health.parts(needs_socket=bolt is None)
        # A slow model fails nothing. It is slow for every replica, and clicks must still be taken.
        remarks = (
            {"slow_model_calls": slow} if (slow := slow_model_calls(health.ledger.timings.slow_model_after)) else {}
        )
        return web.json_response({**parts, **remarks}, status=200 if all(parts.values()) else 503)

    async def metrics(request: web.Request) -> web.Response:
        token, ledger = settings.metrics_token, health.ledger
        # Asked each time, since a saved agent.yaml can turn the gateway on.
        if not token and (why := why_metrics_need_a_token(settings, bool(ledger.clients or ledger.personal_tokens))):
            raise web.HTTPForbidden(text=f"/metrics is closed, because {why}. Set METRICS_TOKEN to open it.\n")
        if token and not _bears(request, token.get_secret_value()):
            advice = "Send METRICS_TOKEN in the header `Authorization: Bearer …`.\n"
            raise web.HTTPUnauthorized(text=advice, headers={"WWW-Authenticate": "Bearer"})
        return web.Response(
            body=await scrape(health.ledger, health.sweep), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )

    app = web.Application(client_max_size=4 * 2**20)
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    if bolt and (secret := settings.slack_signing_secret):
        app.router.add_post("/slack/events", partial(answer_slack, bolt, secret.get_secret_value()))
    gateway.register(app)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=3, handler_cancellation=True)
    await runner.setup()
    try:
        await web.TCPSite(runner, settings.host, settings.port, backlog=1024).start()
        yield f"http://{settings.host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def _bears(request: web.Request, token: str) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    sent, expected = (each.strip().encode(errors="surrogateescape") for each in (given, token))
    return scheme.lower() == "bearer" and bool(sent) and compare_digest(sent, expected)
