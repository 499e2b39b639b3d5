"""The three ways to a token: a client's own secret, a person in a browser, and a refresh. Each raises `NoToken`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from mcp.client.auth import OAuthClientProvider
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthMetadata
from pydantic import AnyUrl

from countersign.settings.agent_file import McpServer
from countersign.tools.http_client import NoToken
from countersign.tools.oauth.exchange import Memory, exchange_with
from countersign.tools.oauth.login import Login

NO_AUTHORITY = "It names no authorization server. Check its `url`, and whether it wants `headers` in place of `oauth`."


@dataclass(frozen=True)
class Browser:
    redirect_uri: str
    show: Callable[[str], Awaitable[None]]
    code_and_state: Callable[[], Awaitable[tuple[str, str | None]]]


async def with_client_credentials(server: McpServer) -> Login:
    oauth = server.oauth
    assert server.url and oauth and oauth.client_id and oauth.client_secret
    async with exchange_with(server) as exchange:
        authority, named = await exchange.discover()
        if not authority:
            raise NoToken(NO_AUTHORITY)
        provider = ClientCredentialsOAuthProvider(
            server.url,
            Memory(),
            oauth.client_id,
            oauth.client_secret,
            _way_to_send_a_secret(authority),
            issuer=str(authority.issuer),
        )
        provider.context.client_metadata = _Wishes(redirect_uris=None, scope=" ".join(oauth.scopes or named) or None)
        return await exchange.authorize(provider)


async def in_a_browser(server: McpServer, browser: Browser) -> Login:
    oauth = server.oauth
    assert server.url and oauth
    async with exchange_with(server) as exchange:
        authority, named = await exchange.discover()
        if not authority:
            raise NoToken(NO_AUTHORITY)
        if not (oauth.client_id or authority.registration_endpoint):
            raise NoToken(
                "Its authorization server does not register clients. Register one there, with the redirect address "
                f"{browser.redirect_uri}, and put its `client_id` under `oauth` in agent.yaml."
            )
        # An OpenID provider gives a refresh token only for this scope, and only with consent asked for.
        lasting = ["offline_access"] if "offline_access" in (authority.scopes_supported or []) else []
        scopes = oauth.scopes or list(dict.fromkeys(named + lasting))

        async def show(url: str) -> None:
            await browser.show(url + ("&prompt=consent" if "offline_access" in scopes else ""))

        wishes = _Wishes(
            client_name="Countersign",
            redirect_uris=[AnyUrl(browser.redirect_uri)],
            token_endpoint_auth_method="none",
            scope=" ".join(scopes) or None,
        )
        registered = OAuthClientInformationFull(
            client_id=oauth.client_id,
            client_secret=oauth.client_secret,
            redirect_uris=wishes.redirect_uris,
            token_endpoint_auth_method=_way_to_send_a_secret(authority) if oauth.client_secret else "none",
        )
        memory = Memory(client=registered if oauth.client_id else None)
        return await exchange.authorize(OAuthClientProvider(server.url, wishes, memory, show, browser.code_and_state))


async def refreshed(server: McpServer, login: Login) -> Login:
    assert server.oauth
    client = login.client.model_copy(update={"client_secret": server.oauth.client_secret or login.client.client_secret})
    provider = OAuthClientProvider(login.url, client, Memory(login.tokens, client))
    provider.context.oauth_metadata, provider.context.protected_resource_metadata = login.authority, login.resource
    async with exchange_with(server) as exchange:
        fresh = await exchange.refresh(provider)
    kept = {"refresh_token": fresh.tokens.refresh_token or login.tokens.refresh_token}  # not every server rotates it
    return fresh.model_copy(update={"tokens": fresh.tokens.model_copy(update=kept)})


def _way_to_send_a_secret(authority: OAuthMetadata) -> Literal["client_secret_basic", "client_secret_post"]:
    ways = authority.token_endpoint_auth_methods_supported or []
    is_post_only = "client_secret_post" in ways and "client_secret_basic" not in ways
    return "client_secret_post" if is_post_only else "client_secret_basic"


class _Wishes(OAuthClientMetadata):
    """Keeps its scope. The SDK would replace it, at worst with every scope that the authorization server knows."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "scope":
            super().__setattr__(name, value)
