"""The Bolt app. Slack gets its ack only when a listener has returned, and so only for what is stored."""

import logging
from collections.abc import Awaitable, Callable

import structlog
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult

from bot.slack.api import SlackApi
from bot.slack.directory import Workspace
from countersign.db.database import owes_an_ack

log = structlog.get_logger()


def create_app(api: SlackApi, workspace: Workspace, signing_secret: str | None) -> AsyncApp:
    async def authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
        # Bolt's own check would call Slack on the first event, and drop that event if the call failed.
        return AuthorizeResult(
            enterprise_id=enterprise_id,
            team_id=team_id,
            bot_token=api.client.token,
            bot_id=workspace.bot_id,
            bot_user_id=workspace.bot_user_id,
        )

    app = AsyncApp(
        name="countersign",
        logger=logging.getLogger("slack_bolt"),
        client=api.client,
        authorize=authorize,
        signing_secret=signing_secret or "",
        request_verification_enabled=signing_secret is not None,
        process_before_response=True,
    )

    @app.use
    async def hurry(next: Callable[[], Awaitable[None]]) -> None:
        owes_an_ack.set(True)  # each request has a task, and so a context, of its own
        await next()

    @app.error
    async def on_error(error: Exception) -> None:
        log.error("not_acknowledged", exc_info=error)

    return app
