"""The doctor's checks of the gateway: whether callers can reach it, and each client's token and owner."""

from collections.abc import AsyncIterator, Mapping
from contextlib import suppress

import aiohttp
import psycopg

from bot.slack.api import TIMEOUT_SECONDS, SlackApi, SlackRefused
from bot.slack.directory import SlackDirectory, Workspace
from cli.commands.doctor.diagnosis import Diagnosis, failed, passed, warned
from cli.commands.doctor.on_call import Schedules
from cli.errors import explained
from cli.resources import database_of
from countersign.db.clock import Clock
from countersign.db.database import Database, Transaction
from countersign.db.job import TryLater
from countersign.ledger import tokens
from countersign.ledger.people import people_in
from countersign.policy.model.policy import Policy
from countersign.settings.agent_file import AgentConfig
from countersign.settings.clients import Client
from countersign.settings.environment import Settings
from countersign.settings.errors import UsageError
from countersign.settings.network import is_loopback


async def examine_clients(settings: Settings, agent: AgentConfig, policy: Policy | None) -> AsyncIterator[Diagnosis]:
    if agent.admits_other_agents:
        yield _reach(settings, agent)
    if not agent.clients:
        return
    revoked = await _revoked(settings, agent.clients)
    unowned = await _unowned(settings, policy, agent.clients) if policy else set()
    for name, client in agent.clients.items():
        subject = f"Client {name}"
        if not client.has_token:
            yield failed(subject, "Its token's variable is not set. Make a token with `openssl rand -hex 32`.")
        elif name in revoked:
            yield failed(subject, "An admin revoked its token. Give it a new one, or remove it from agent.yaml.")
        elif name in unowned and client.owner:
            yield warned(subject, f"Nobody is in its owner role, {client.owner}, so the admins hear of its calls.")
        elif name in unowned:
            yield warned(subject, "It has no `owner`, and there is no admin, so its news goes to the approval channel.")
        else:
            yield passed(subject, f"owned by {client.owner or 'the admins'}")


def _reach(settings: Settings, agent: AgentConfig) -> Diagnosis:
    where = f"/mcp and /v1, on {settings.host} port {settings.port}"
    if settings.allowed_hosts:
        return passed("Gateway", f"{where}, as {settings.allowed_hosts}")
    if not is_loopback(settings.host):
        return warned("Gateway", f"{where}. /mcp refuses callers that use a host name. List it in ALLOWED_HOSTS.")
    advice = f"{where}, for this machine alone. For others, set ALLOWED_HOSTS, and HOST unless a proxy runs here."
    return warned("Gateway", advice) if agent.clients else passed("Gateway", advice)


async def _revoked(settings: Settings, clients: Mapping[str, Client]) -> set[str]:
    """Empty if the database is down, which has its own line, or has no tables yet."""
    with suppress(UsageError, psycopg.Error), explained(), database_of(settings) as url:
        async with await Database(url).connect() as connection:
            session = Transaction(connection)
            return {name for name, it in clients.items() if await tokens.find(session, tokens.digest_of(it.token))}
    return set()


async def _unowned(settings: Settings, policy: Policy, clients: Mapping[str, Client]) -> set[str]:
    """Empty if Slack cannot say, which has its own line."""
    if settings.slack_bot_token:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)) as http:
            api = SlackApi(settings.slack_bot_token.get_secret_value(), settings.slack_api_url, http)
            with suppress(TryLater, SlackRefused):
                directory = SlackDirectory(api, await Workspace.of(api), Clock(), Schedules(http, settings).emails)
                owners = {name: [client.owner] if client.owner else policy.admins for name, client in clients.items()}
                return {name for name, roles in owners.items() if not await people_in(policy, directory, roles)}
    return set()
