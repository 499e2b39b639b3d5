"""Runs one of the SDK's OAuth providers until it has a token, and words what goes wrong.

A provider is made to wrap every request. But it would send them one at a time, forget when a token expires, and meet a
401 by opening a browser. So it is given a stand-in request, which is never sent, and only its own requests go out.
"""

import logging
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlencode

import httpx
from mcp.client.auth import OAuthClientProvider, OAuthFlowError, OAuthTokenError
from mcp.client.auth.oauth2 import OAuthContext
from mcp.client.auth.utils import extract_scope_from_www_auth, issuers_match
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthMetadata, OAuthToken

from countersign.settings.agent_file import McpServer
from countersign.tools.diagnosis import in_the_way
from countersign.tools.http_client import NoToken, http_client
from countersign.tools.oauth.login import Login
from countersign.tools.pace import retry_after

REQUEST_SECONDS = 15

logging.getLogger("mcp.client.auth").setLevel(logging.CRITICAL)  # its errors quote whole answers, tokens and all


class Refused(NoToken):
    """The authorization server said no, with this OAuth error code."""

    def __init__(self, what: str, code: str) -> None:
        super().__init__(f"Its authorization server refused {what} ({code}). Check its `oauth` in agent.yaml.")
        self.code = code


@dataclass
class Memory:
    """The SDK's `TokenStorage`. What is kept is read from the provider, once it has finished."""

    tokens: OAuthToken | None = None
    client: OAuthClientInformationFull | None = None

    async def get_tokens(self) -> OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self.client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        if client_info.client_secret and not client_info.token_endpoint_auth_method:
            client_info.token_endpoint_auth_method = "client_secret_basic"  # the default of RFC 7591
        self.client = client_info


@asynccontextmanager
async def exchange_with(server: McpServer) -> AsyncIterator["Exchange"]:
    try:
        async with http_client({"Accept": "application/json"}, httpx.Timeout(REQUEST_SECONDS)) as http:
            yield Exchange(server, http)
    except OAuthTokenError:
        raise NoToken("Its authorization server gave no usable token. Check its `oauth` in agent.yaml.") from None
    except (OAuthFlowError, httpx.InvalidURL) as error:
        if str(error).startswith("Protected resource http"):
            raise NoToken("Its OAuth metadata is that of another address. Check its `url`.") from None
        if "issuer mismatch" in str(error):
            raise NoToken("Its authorization server's metadata names another issuer than it does.") from None
        raise NoToken("Its authorization server's answers do not fit together. Check that server's log.") from None


class Exchange:
    def __init__(self, server: McpServer, http: httpx.AsyncClient) -> None:
        assert server.url and server.oauth
        self._url, self._headers, self._issuer = server.url, server.headers, server.oauth.issuer
        self._has_secret = bool(server.oauth.client_secret)
        self._http = http
        self._stand_in = httpx.Request("POST", server.url)
        self._unauthorized = httpx.Response(401, request=self._stand_in)

    async def discover(self) -> tuple[OAuthMetadata | None, list[str]]:
        """The authorization server, and the scopes that the MCP server names. The flow is run as far as it reads."""
        nothing = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        headers = httpx.Headers(self._headers)
        headers["Accept"] = "application/json, text/event-stream"
        refusal = await self._fetch(self._http.build_request("POST", self._url, json=nothing, headers=headers), "It")
        self._unauthorized.headers["WWW-Authenticate"] = refusal.headers.get("WWW-Authenticate", "")

        scout = OAuthClientProvider(self._url, OAuthClientMetadata(redirect_uris=None), Memory())
        async with aclosing(scout.async_auth_flow(self._stand_in)) as flow:
            await anext(flow)
            request = await flow.asend(self._unauthorized)
            while request.method == "GET":
                request = await flow.asend(await self._send(request, scout.context))
        found = scout.context
        self._check_issuer(found)
        if resource := found.protected_resource_metadata:
            listed = resource.scopes_supported
        else:  # before RFC 9728, a server was its own authorization server
            listed = found.oauth_metadata.scopes_supported if found.oauth_metadata else None
        return found.oauth_metadata, (extract_scope_from_www_auth(self._unauthorized) or "").split() or listed or []

    async def authorize(self, provider: OAuthClientProvider) -> Login:
        async with aclosing(provider.async_auth_flow(self._stand_in)) as flow:
            await anext(flow)
            return await self._finish(flow, await flow.asend(self._unauthorized), provider.context)

    async def refresh(self, provider: OAuthClientProvider) -> Login:
        provider.context.token_expiry_time = 1  # long ago
        async with aclosing(provider.async_auth_flow(self._stand_in)) as flow:
            return await self._finish(flow, await anext(flow), provider.context)

    async def _finish(
        self, flow: AsyncGenerator[httpx.Request, httpx.Response], request: httpx.Request, context: OAuthContext
    ) -> Login:
        asked_at = time.time()
        while request is not self._stand_in:
            asked_at = time.time()
            request = await flow.asend(await self._send(request, context))
        if not (context.current_tokens and context.client_info):
            raise OAuthTokenError
        return Login(
            tokens=context.current_tokens,
            client=context.client_info,
            obtained_at=asked_at,
            url=self._url,
            authority=context.oauth_metadata,
            resource=context.protected_resource_metadata,
        )

    async def _send(self, request: httpx.Request, context: OAuthContext) -> httpx.Response:
        """The MCP server's own `headers` stay behind."""
        if self._stand_in.url.scheme == "https" and request.url.scheme != "https":
            raise NoToken("Its authorization server has an address without https, so nothing is sent there.")
        if request.method == "POST":
            self._check_issuer(context)
        content = await request.aread()
        form = dict(parse_qsl(content.decode())) if "urlencoded" in request.headers.get("Content-Type", "") else {}
        if "client_secret" in form and context.client_info:  # the SDK leaves it out of client credentials
            content = urlencode(form | {"client_id": context.client_info.client_id}).encode()
        headers = {name: value for name, value in request.headers.items() if name != "content-length"}
        outgoing = self._http.build_request(request.method, request.url, content=content, headers=headers)
        response = await self._fetch(outgoing, "Its authorization server")
        if request.method == "POST" and (code := _error_code(response)):
            raise Refused("to give a token" if form else "to register a client", code)
        return response

    async def _fetch(self, request: httpx.Request, who: str) -> httpx.Response:
        try:
            response = await self._http.send(request)
        except httpx.HTTPError as error:
            fix = in_the_way(error) or "Check that it is running, and the network."
            raise NoToken(f"{who} could not be reached. {fix}") from None
        if response.status_code == 429 or response.status_code >= 500:
            wait = retry_after(response.headers.get("Retry-After", ""), datetime.now(UTC))
            raise NoToken(f"{who} answered HTTP {response.status_code}.", wait)
        return response

    def _check_issuer(self, context: OAuthContext) -> None:
        found = context.oauth_metadata
        if self._issuer and not (found and issuers_match(str(found.issuer), self._issuer)):
            named = f"is {found.issuer}" if found else "was not found"
            raise NoToken(f"Its authorization server {named}, but agent.yaml has the `issuer` {self._issuer}.")
        if found and self._has_secret and not self._issuer:
            here, there = self._stand_in.url, httpx.URL(str(found.token_endpoint))
            if (here.scheme, here.netloc) != (there.scheme, there.netloc):  # or the server could send it anywhere
                raise NoToken(
                    f"It asks for the `client_secret` to be sent to {there.host}. "
                    f"If that is your authorization server, add `issuer: {found.issuer}` under its `oauth`."
                )


def _error_code(response: httpx.Response) -> str | None:
    """Only the code, since a description may quote a secret. Some servers send it with status 200."""
    with suppress(ValueError):
        match response.json():
            case {"error": str(code)} if re.fullmatch(r"[a-z_]{1,40}", code):
                return code
    return f"HTTP {response.status_code}" if response.is_error else None
