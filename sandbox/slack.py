"""The sandbox's server: Slack's APIs for an unchanged Bolt app, the page for people, and fake SMTP and PagerDuty."""

import secrets
from collections.abc import Sequence
from functools import partial

from aiohttp import web

from sandbox.api import files
from sandbox.api.server import WebApi
from sandbox.interactive import InteractiveWorkspace
from sandbox.mail import MailServer
from sandbox.page.routes import Page
from sandbox.pagerduty import PagerDuty
from sandbox.schedules import Schedules


class Sandbox(InteractiveWorkspace):
    def __init__(self, notice: str = "", suggestions: Sequence[str] = ()) -> None:
        super().__init__(notice, suggestions)
        self._api = WebApi(self, self.delivery)
        self.limits = self._api.limits
        self._mail_server = MailServer(self)
        self._pagerduty = PagerDuty(self, self._api.failures["pagerduty"])
        self.mail, self.pages = self._mail_server.received, self._pagerduty.received
        on_call = Schedules(self, self._api.failures["oncalls"])
        self.schedules, self.pagerduty_token = on_call.by_id, on_call.token
        self.smtp_url = ""
        self.routing_key = secrets.token_hex(16)
        self.app = web.Application(client_max_size=8 * 2**20)
        self.app.router.add_route("*", "/api/{method}", self._api.serve_method)
        self.app.router.add_post("/respond/{token}", self._api.serve_response_url)
        self.app.router.add_get("/files/{id}", partial(files.serve_download, self))
        self.app.router.add_post("/files/{id}", partial(files.serve_upload, self))
        self.app.router.add_get("/link/{ticket}", self.delivery.serve_socket)
        self.app.router.add_post("/v2/enqueue", self._pagerduty.enqueue)
        self.app.router.add_get("/oncalls", on_call.list_on_calls)
        self.page = Page(self, self.mail, self.pages, self.schedules)
        self.page.add_to(self.app)

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/"

    @property
    def pagerduty_url(self) -> str:
        return f"{self.url}/v2/enqueue"

    async def start(self, port: int = 0) -> None:
        self._runner = web.AppRunner(self.app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.smtp_url = await self._mail_server.start()

    async def stop(self) -> None:
        await self.stop_delivering()
        self._mail_server.stop()
        if self.url:
            await self._runner.cleanup()

    async def connected(self, count: int = 1, timeout: float = 30) -> None:
        try:
            await self.until(lambda: len(self.delivery.sockets) >= count, timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{len(self.delivery.sockets)} of {count} sockets connected. {error}") from None

    def fail(self, method: str, how: str, times: int = 1) -> None:
        """Spoil the next calls: "ratelimited", "500", "hang", "lost_answer" (it takes effect), or an error code.

        `method` may be "pagerduty" (a page) or "oncalls", whose error codes are HTTP statuses.
        "ok" spoils nothing, so that a later call can be the one that fails.
        `times=0` cancels the failures that are still to come.
        """
        if times:
            self._api.failures[method].extend([how] * times)
        else:
            self._api.failures[method].clear()

    async def drop_sockets(self, silently: bool = False) -> None:
        """End every socket: with a `disconnect` frame as Slack does, or silently, by answering it no more."""
        await self.delivery.drop_sockets(silently)
