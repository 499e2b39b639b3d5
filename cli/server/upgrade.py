"""Keeps a new replica answering health checks while it waits for those of an older release to stop."""

import time
from contextlib import AsyncExitStack, suppress

import structlog
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.routing import Route, Router

from cli.server.serving import serving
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
        self._server: AsyncExitStack | None = None
        self._log_at = 0.0

    async def found_older_replica(self) -> None:
        if not self._server:
            self._server = AsyncExitStack()
            with suppress(OSError):  # the older replica may hold this very port
                await self._server.enter_async_context(
                    serving(_waiting_app(), self._settings.host, self._settings.port)
                )
        if time.monotonic() >= self._log_at:
            self._log_at = time.monotonic() + LOG_EVERY
            log.warning("waiting_for_older_replicas", advice=ADVICE)

    async def close(self) -> None:
        if self._server:
            await self._server.aclose()


def _waiting_app() -> Router:
    waiting = JSONResponse({"waiting_for_older_replicas": True})
    try_again = PlainTextResponse("Countersign is being upgraded. Try again.\n", 503, {"Retry-After": "5"})
    return Router([Route("/healthz", waiting), Route("/readyz", waiting), Route("/{path:path}", try_again)])
