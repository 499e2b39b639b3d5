"""The gateway's routes, and what they share: the token, the limit on a body, and the form of an error."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from prometheus_client import Counter, Gauge

from countersign.calls.executor import Executor
from countersign.calls.intake import Intake
from countersign.db.database import storable
from countersign.db.locks import Locks
from countersign.ledger.ledger import Ledger
from gateway import models, openapi
from gateway.bearers import Bearer, Bearers
from gateway.errors import TurnedAway, as_refusals
from gateway.hosts import check_host_and_origin, host_name
from gateway.http import ROUTES, HttpApi
from gateway.mcp import McpGateway
from gateway.requests import Requests
from gateway.watch import Watch

Handler = Callable[[web.Request, Bearer, bytes], Awaitable[web.StreamResponse]]

LARGEST_BODY = 2**20
REQUESTS = Counter("countersign_gateway_requests", "HTTP requests of other agents", ["client", "way", "status"])
HELD = Gauge("countersign_held_callers", "Callers that this replica is holding")


class Gateway:
    def __init__(
        self,
        ledger: Ledger,
        locks: Locks,
        intake: Intake,
        executor: Executor,
        allowed_hosts: str,
    ) -> None:
        self._hosts = set(filter(None, map(host_name, allowed_hosts.replace(",", " ").split())))
        self._bearers = Bearers(ledger)
        self.watch = Watch(ledger)
        self._requests = Requests(ledger, locks, intake, executor, self._bearers, self.watch)
        self._api = HttpApi(ledger, self._requests)
        self._mcp = McpGateway(ledger, intake.tools, self._requests, self.watch)
        HELD.set_function(lambda: self.watch.held)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._mcp.running():
            try:
                yield
            finally:
                await self._requests.stop()

    def register(self, app: web.Application) -> None:
        async def describe(_: web.Request) -> web.Response:
            return web.json_response(openapi.document())

        async def no_such_route(_: web.Request) -> web.Response:
            return _error(TurnedAway("not_found", "There is no such route. /v1/openapi.json lists them."))

        async def answer_everyone(_: web.Application) -> None:
            self.watch.close()

        # With no sessions there is nothing to GET or DELETE, and aiohttp answers those with the 405 that MCP asks for.
        for path in ("/mcp", "/mcp/"):
            app.router.add_post(path, partial(self._serve, "mcp", self._mcp.handle))
        for route in ROUTES:
            app.router.add_route(
                route.method, route.path, partial(self._serve, "http", partial(route.handler, self._api))
            )
        app.router.add_get("/v1/openapi.json", describe)
        app.router.add_route("*", "/v1/{rest:.*}", no_such_route)
        app.on_shutdown.append(answer_everyone)

    async def _serve(self, way: str, handle: Handler, request: web.Request) -> web.StreamResponse:
        client = ""
        try:
            with as_refusals():
                if way == "mcp":
                    check_host_and_origin(request.headers, self._hosts)
                bearer = await self._bearers.authenticate(request.headers)
                client = bearer.client
                response = await handle(request, bearer, await _body_of(request))
        except TurnedAway as refusal:
            response = _error(refusal)
        except ConnectionError:  # the caller left while its body was being read
            response = web.Response(status=499)
        REQUESTS.labels(client, way, response.status).inc()
        return response


async def _body_of(request: web.Request) -> bytes:
    try:
        return await request.clone(client_max_size=LARGEST_BODY).read()
    except web.HTTPRequestEntityTooLarge:
        raise TurnedAway("too_large", "The body is over the limit of 1 MiB.") from None


def _error(refusal: TurnedAway) -> web.Response:
    headers = {"Retry-After": str(refusal.retry_after)} if refusal.retry_after else {}
    if refusal.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    body = models.Error(error=refusal.code, message=storable(str(refusal))).model_dump_json()
    return web.json_response(text=body, status=refusal.status, headers=headers)
