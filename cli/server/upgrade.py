"""What a replica shows while it waits for those of an older release to stop."""

import time
from contextlib import suppress

import structlog
from aiohttp import web

from countersign.settings.environment import Settings

log = structlog.get_logger()

LOG_EVERY = 30  # seconds
ADVICE = "A replica of an older release is using the database. This one starts once they have all been stopped."


class UpgradeWait:
    """Logs the wait, and answers HTTP until the replica opens its own port.

    Both health checks pass: a rolling deploy stops an old replica only once a new one is ready, so failing them would
    leave each side waiting for the other. Every other request is told to try again.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._runner: web.AppRunner | None = None
        self._log_at = 0.0

    async def found_older_replica(self) -> None:
        if not self._runner:
            app = web.Application()
            app.add_routes([web.get("/healthz", _waiting), web.get("/readyz", _waiting)])
            app.router.add_route("*", "/{path:.*}", _try_again)
            self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
            await self._runner.setup()
            with suppress(OSError):  # the older replica may hold this very port
                await web.TCPSite(self._runner, self._settings.host, self._settings.port).start()
        if time.monotonic() >= self._log_at:
            self._log_at = time.monotonic() + LOG_EVERY
            log.warning("waiting_for_older_replicas", advice=ADVICE)

    async def close(self) -> None:
        if runner := self._runner:
            self._runner = None
            await runner.cleanup()


async def _waiting(_: web.Request) -> web.Response:
    return web.json_response({"waiting_for_older_replicas": True})


async def _try_again(_: web.Request) -> web.Response:
    return web.Response(status=503, text="Countersign is being upgraded. Try again.\n", headers={"Retry-After": "5"})
