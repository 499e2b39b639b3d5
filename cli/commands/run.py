"""`countersign run`: the bot, against real Slack."""

import gc
from contextlib import suppress
from functools import partial
from pathlib import Path

import aiohttp
import uvloop

from bot.slack.api import web_client
from cli.errors import explained
from cli.resources import database_of, existing
from cli.server.agent_watch import LoadedAgent, Models
from cli.server.logs import set_up_logs
from cli.server.parts import Setup
from cli.server.replica import start_replica
from cli.server.signals import stop_signal
from countersign.db.clock import Clock
from countersign.policy.load import load_policy
from countersign.settings.agent_file import AgentConfig, load_agent
from countersign.settings.environment import Settings, load_env_file, load_settings
from countersign.settings.errors import UsageError
from countersign.timings import Timings


def run(folder: Path, timings: Timings | None = None) -> None:
    settings = load_settings()
    load_policy(existing(folder) / "policy.yaml")  # so that its mistakes show before anything slow starts
    if not settings.slack_bot_token or not (settings.slack_app_token or settings.slack_signing_secret):
        raise UsageError(
            "Set SLACK_BOT_TOKEN, and SLACK_APP_TOKEN (Socket Mode) or SLACK_SIGNING_SECRET (HTTP), in the environment "
            "or in .env. `countersign manifest` prints the app to create. `countersign demo` needs no Slack."
        )
    agent = LoadedAgent.load(partial(_read_agent, folder / "agent.yaml"), _models_of)
    with explained(), database_of(settings) as url:
        uvloop.run(_serve(Setup(settings, url, folder, agent, Clock(), timings=timings or Timings())))


def _read_agent(file: Path) -> AgentConfig:
    """A saved file may name a variable that is new in .env, and that the log must keep quiet about."""
    load_env_file()
    agent = load_agent(file)
    set_up_logs(guards=agent.guards)
    return agent


def _models_of(agent: AgentConfig) -> Models:
    if not agent.model:
        return None, None
    from agent.models import load_model  # LangChain is slow to import, and only a model needs it

    return load_model(agent.model), load_model(agent.judge_model, "judge_model") if agent.judge_model else None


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
