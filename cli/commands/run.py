"""`countersign run`: the bot, against real Slack."""

import gc
from contextlib import suppress
from pathlib import Path

import aiohttp
import uvloop

from agent.models import load_model
from bot.slack.api import web_client
from cli.errors import explained
from cli.resources import database_of, existing
from cli.server.logs import set_up_logs
from cli.server.replica import Setup, start_replica
from cli.server.signals import stop_signal
from countersign.db.clock import Clock
from countersign.policy.load import load_policy
from countersign.settings.agent_file import load_agent
from countersign.settings.environment import Settings, load_settings
from countersign.settings.errors import UsageError


def run(folder: Path) -> None:
    settings = load_settings()
    load_policy(existing(folder) / "policy.yaml")  # so that its mistakes show before anything slow starts
    if not settings.slack_bot_token or not (settings.slack_app_token or settings.slack_signing_secret):
        raise UsageError(
            "Set SLACK_BOT_TOKEN, and SLACK_APP_TOKEN (Socket Mode) or SLACK_SIGNING_SECRET (HTTP), in the environment "
            "or in .env. `countersign manifest` prints the app to create. `countersign demo` needs no Slack."
        )
    agent = load_agent(folder / "agent.yaml")
    set_up_logs(guards=agent.guards)
    model = load_model(agent.model) if agent.model else None
    judge = load_model(agent.judge_model, "judge_model") if agent.model and agent.judge_model else None
    with explained(), database_of(settings) as url:
        uvloop.run(_serve(Setup(settings, url, folder / "policy.yaml", agent, model, judge, Clock())))


async def _serve(setup: Setup) -> None:
    await _check_app_token(setup.settings)
    async with start_replica(setup):
        gc.freeze()  # or each full collection would walk the libraries' million objects, and delay an ack
        with stop_signal() as stop:
            await stop.wait()


async def _check_app_token(settings: Settings) -> None:
    """Fail early on a bad app token. The socket opens last, and by then the replica would be taking jobs."""
    if settings.slack_app_token:
        client = web_client(None, settings.slack_api_url)
        with suppress(aiohttp.ClientError, TimeoutError):  # the replica's first call reports a network that is down
            await client.apps_connections_open(app_token=settings.slack_app_token.get_secret_value())
