"""The bot's HTTP side: health checks, metrics, the gateway and, without Socket Mode, Slack's signed requests."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from hmac import compare_digest

import psycopg
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from bot.listeners.over_http import answer_slack
from cli.server.metrics import scrape
from countersign.jobs.workers import Workers
from countersign.ledger.ledger import Ledger
from countersign.settings.environment import Settings
from escalation.sweep import Sweep
from gateway.app import Gateway

STALE_SWEEP_SECONDS = 10


@dataclass
class Health:
    ledger: Ledger
    workers: Workers
    sweep: Sweep
    socket: SocketModeClient | None = None

    async def parts(self, needs_socket: bool) -> dict[str, bool]:
        parts = {
            "database": await self._database_answers(),
            "worker": self.workers.alive,
            "sweep": self.sweep.age_seconds < STALE_SWEEP_SECONDS,
        }
        if needs_socket:
            parts["socket"] = self.socket is not None and await self.socket.is_connected()
        return parts

    async def _database_answers(self) -> bool:
        try:
            async with asyncio.timeout(2):
                return bool(await self.ledger.database.rows("SELECT 1"))
        except (psycopg.OperationalError, TimeoutError):
            return False


@asynccontextmanager
async def serve_web(settings: Settings, health: Health, bolt: AsyncApp | None, gateway: Gateway) -> AsyncIterator[str]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        parts = await health.parts(needs_socket=bolt is None)
        return web.json_response(parts, status=200 if all(parts.values()) else 503)

    async def metrics(request: web.Request) -> web.Response:
        if settings.metrics_token and not _bears(request, settings.metrics_token.get_secret_value()):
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
