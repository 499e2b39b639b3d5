"""`countersign run`: the bot, against real Slack."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agent.models import load_model
from approvals.clock import Clock
from cli.logs import set_up_logs
from cli.problems import database_of, explained
from cli.replica import Setup, start_replica
from config.agent import load_agent
from config.policy import load_policy
from config.problems import Stop
from config.settings import load_settings


def run(folder: Path) -> None:
    settings = load_settings()
    load_policy(folder / "policy.yaml")  # so that its mistakes show before anything slow starts
    if not settings.slack_bot_token or not (settings.slack_app_token or settings.slack_signing_secret):
        raise Stop(
            "Set SLACK_BOT_TOKEN, and SLACK_APP_TOKEN (Socket Mode) or SLACK_SIGNING_SECRET (HTTP), in the environment "
            "or in .env. `countersign manifest` prints the app to create. `countersign demo` needs no Slack."
        )
    agent = load_agent(folder / "agent.yaml")
    set_up_logs()
    model = load_model(agent.model)
    judge = load_model(agent.judge_model, "judge_model") if agent.judge_model else None
    with explained(), database_of(settings) as url:
        asyncio.run(_serve(Setup(settings, url, folder / "policy.yaml", agent, model, judge, Clock())))


async def _serve(setup: Setup) -> None:
    async with start_replica(setup):
        with stop_signal() as stop:
            await stop.wait()


@contextmanager
def stop_signal() -> Iterator[asyncio.Event]:
    """Set by Ctrl-C or SIGTERM. After that, a second one acts as usual."""
    stop, loop, signals = asyncio.Event(), asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM)
    for number in signals:
        loop.add_signal_handler(number, stop.set)
    try:
        yield stop
    finally:
        for number in signals:
            loop.remove_signal_handler(number)
