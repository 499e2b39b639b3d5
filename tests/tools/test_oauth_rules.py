"""What MCP's authorization spec asks of a client, and what is said of a server that breaks it."""

import logging
import ssl
import traceback

import httpx
import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer
from mcp.shared.auth import OAuthClientInformationFull
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse

from countersign.settings.agent_file import McpServer
from countersign.tools.http_client import NoToken
from countersign.tools.oauth.grants import PendingLogin, begin_login, finish_login, refreshed, with_client_credentials
from tests.harness.hosted_server import MACHINE, hosted_server
from tests.tools.test_oauth import CALLBACK, agree, close, entry, hosted, log_in, logins, replica, skip  # noqa: F401

# ruff: noqa: F811
OF_THE_RESOURCE = "/.well-known/oauth-protected-resource/mcp"
OF_THE_AUTHORITY = "/.well-known/oauth-authorization-server"
NOWHERE = "http://127.0.0.1:1"  # never visited
NOT_FOUND = PlainTextResponse("Not found", 404)


def name_issuers(hosted, *issuers, **more):
    described = {"resource": hosted.url, "authorization_servers": issuers, "scopes_supported": ["tickets"]}
    hosted.pages[OF_THE_RESOURCE] = JSONResponse(described | more)


async def test_a_loopback_redirect_is_registered_as_native_and_any_other_as_web(hosted):
    for redirect in (CALLBACK, "http://[::1]:1/callback", "https://bot.example.com/callback"):
        await begin_login(entry(hosted), redirect)
    assert [wishes["application_type"] for wishes in hosted.registrations] == ["native", "native", "web"]


async def test_a_login_is_finished_from_what_was_kept_of_its_beginning(hosted):
    pending = await begin_login(entry(hosted), CALLBACK)
    login = await finish_login(PendingLogin.model_validate_json(pending.model_dump_json()), await agree(pending))
    assert login.tokens.access_token in hosted.access
    assert (await refreshed(entry(hosted), login)).tokens.access_token in hosted.access
    assert [form["resource"] for form in hosted.forms] == [hosted.url] * 2
    assert not any(secret in f"{pending!r} {login!r}" for secret in [pending.code_verifier, *hosted.access])


async def test_a_server_that_names_no_s256_gets_no_login_but_serves_a_machine(hosted):
    for methods in (None, [], ["plain"]):
        hosted.metadata = {"code_challenge_methods_supported": methods}
        with pytest.raises(NoToken, match="list S256 in `code_challenge_methods_supported`"):
            await begin_login(entry(hosted), CALLBACK)
    assert hosted.registrations == []
    hosted.metadata["authorization_endpoint"] = None
    assert (await with_client_credentials(entry(hosted, **MACHINE))).tokens.access_token in hosted.access


async def test_an_answer_counts_only_with_this_logins_state_and_issuer(hosted):
    for is_promised, changed, problem in [
        (True, {"iss": NOWHERE}, "but the answer is from"),
        (False, {"iss": NOWHERE}, "but the answer is from"),
        (True, {"iss": hosted.iss.rstrip("/")}, "but the answer is from"),
        (True, {"iss": NOWHERE, "error": "call_this_number"}, "but the answer is from"),
        (True, {"iss": None}, "has no `iss`"),
        (True, {"state": "다른"}, "belongs to another login"),
    ]:
        hosted.metadata = {"authorization_response_iss_parameter_supported": is_promised}
        pending = await begin_login(entry(hosted), CALLBACK)
        answer = {name: value for name, value in (await agree(pending) | changed).items() if value}
        with pytest.raises(NoToken, match=problem):
            await finish_login(pending, answer)
    assert hosted.forms == []


@pytest.mark.parametrize("sends_iss", [True, False])
async def test_an_issuer_without_a_slash_or_a_promise_of_iss_logs_in(hosted, logins, sends_iss):
    hosted.metadata = {"issuer": hosted.issuer, "authorization_response_iss_parameter_supported": None}
    hosted.iss = hosted.issuer if sends_iss else None
    await log_in(entry(hosted), logins)
    assert hosted.grants == {"code": 1}


async def test_a_login_stays_with_its_issuer(hosted, logins, skip):
    server = McpServer(url=hosted.url, oauth={})
    await log_in(server, logins)
    async with hosted_server() as other:
        async with replica(entry(hosted, issuer=other.issuer), logins) as servers:
            assert "from another authorization server" in servers.problems["tracker"]
        name_issuers(hosted, other.issuer)
        skip(86400)
        async with replica(server, logins) as servers:
            assert "from another authorization server" in servers.problems["tracker"]
        assert (other.forms, hosted.grants) == ([], {"code": 1})
        pending = await begin_login(server, CALLBACK, await logins.read("tracker"))
        assert list(other.clients) == [pending.registration.client.client_id]

        name_issuers(hosted, other.issuer, hosted.issuer)
        async with replica(server, logins) as servers:
            assert await close(servers, 1) == "Closed."
        assert (await begin_login(entry(hosted), CALLBACK)).address.startswith(hosted.issuer)


async def test_a_given_client_goes_to_a_new_issuer_only_once_that_is_named(hosted, logins):
    hosted.clients["ours"] = OAuthClientInformationFull(
        client_id="ours", redirect_uris=[CALLBACK], scope="tickets", token_endpoint_auth_method="none"
    )
    await log_in(server := entry(hosted, client_id="ours", issuer=None), logins)
    earlier = await logins.read("tracker")
    async with hosted_server() as other:
        name_issuers(hosted, other.issuer)
        with pytest.raises(NoToken, match=f"`client_id` belongs to {hosted.issuer}"):
            await begin_login(server, CALLBACK, earlier)
        moved = await begin_login(entry(hosted, client_id="ours", issuer=other.issuer), CALLBACK, earlier)
        assert moved.address.startswith(other.issuer)


async def test_a_refresh_sends_no_secret_to_a_host_that_issuer_does_not_name(hosted, logins):
    await log_in(entry(hosted), logins)
    with pytest.raises(NoToken, match="add `issuer: "):
        await refreshed(entry(hosted, **MACHINE, issuer=None), await logins.read("tracker"))
    assert len(hosted.forms) == 1


async def test_an_openid_provider_under_a_path_is_found_and_asked_for_a_lasting_login(hosted):
    name_issuers(hosted, issuer := f"{hosted.issuer}/realms/shop")
    hosted.metadata = {"issuer": issuer, "scopes_supported": ["openid", "offline_access"]}
    hosted.pages["/realms/shop/.well-known/openid-configuration"] = RedirectResponse("/moved")
    hosted.pages["/moved"] = JSONResponse(hosted.described())
    asked = httpx.URL((await begin_login(entry(hosted, client_id="ours", issuer=issuer), CALLBACK)).address).params
    assert (asked["scope"], asked["prompt"], asked["resource"]) == ("tickets offline_access", "consent", hosted.url)


async def test_a_server_without_resource_metadata_is_its_own_authorization_server(hosted):
    origin = hosted.url.removesuffix("/mcp")
    hosted.metadata = {"issuer": origin}
    hosted.pages = {OF_THE_RESOURCE: NOT_FOUND, OF_THE_AUTHORITY: JSONResponse(hosted.described())}
    asked = httpx.URL((await begin_login(entry(hosted, issuer=None), CALLBACK)).address).params
    assert asked["scope"] == "tickets admin" and "resource" not in asked


async def test_each_bad_answer_is_explained_without_a_secret(hosted, caplog):
    caplog.set_level(logging.DEBUG)
    secret = MACHINE["client_secret"]
    foreign = {"resource": f"{NOWHERE}/mcp", "authorization_servers": [hosted.issuer]}
    async with hosted_server() as other:
        for path, answer, problem in [
            ("/mcp", PlainTextResponse("", 502), "^It answered HTTP 502"),
            (OF_THE_RESOURCE, JSONResponse(foreign), "that of another address"),
            (OF_THE_AUTHORITY, NOT_FOUND, "was not found, but agent.yaml has the `issuer`"),
            (OF_THE_AUTHORITY, JSONResponse(other.described()), "names another issuer"),
            ("/token", RedirectResponse(f"{other.issuer}/token"), "redirects to another host"),
            ("/token", RedirectResponse("/token"), "do not fit together"),
            ("/token", PlainTextResponse(secret), "no usable token"),
            ("/token", PlainTextResponse(secret, 400), r"refused to give a token \(HTTP 400\)"),
            ("/token", JSONResponse({"error": "bad_client"}), r"refused to give a token \(bad_client\)"),
            ("/token", JSONResponse({"error": f"Not {secret}"}), "no usable token"),
            ("/token", JSONResponse({"access_token": secret, "token_type": "mac"}), "no usable token"),
            ("/token", JSONResponse({"access_token": secret, "expires_in": [secret]}), "no usable token"),
        ]:
            hosted.pages = {path: answer}
            with pytest.raises(NoToken, match=problem) as raised:
                await with_client_credentials(entry(hosted, **MACHINE))
            assert secret not in "".join(traceback.format_exception(raised.value)) + caplog.text
        assert other.forms == []


async def test_with_https_a_private_ca_is_named_and_nothing_goes_out_in_the_clear(hosted, tmp_path, monkeypatch):
    async def describe(request):
        return web.json_response({"resource": server.url, "authorization_servers": [hosted.issuer]})

    ca, context, app = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), web.Application()
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    app.router.add_get(OF_THE_RESOURCE, describe)
    await (secure := TestServer(app)).start_server(ssl=context)
    async with secure:
        server = McpServer(url=str(secure.make_url("/mcp")), oauth=MACHINE | {"issuer": hosted.issuer})
        with pytest.raises(NoToken, match="set EXTRA_CA_CERTS"):
            await with_client_credentials(server)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        with pytest.raises(NoToken, match="without https"):
            await with_client_credentials(server)
    assert hosted.forms == []
