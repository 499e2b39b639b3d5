"""App Home: what waits for a person, what they wait for, and what was decided lately."""

import structlog
from slack_bolt.async_app import AsyncApp

from bot.listeners.acknowledge import Payload, button_listener
from bot.slack.api import SlackApi, SlackRefused
from bot.views.blocks import Block, context, section
from bot.views.home import (
    GRANTS_SHOWN,
    OWN_SHOWN,
    RECENT_SHOWN,
    WAITING_A_PAGE,
    banners,
    grant_blocks,
    own_blocks,
    paging,
    recent_blocks,
    waiting_blocks,
)
from countersign.db.job import job
from countersign.db.locks import Locks
from countersign.ledger import grants, inbox, pause
from countersign.ledger.delegation import identify_with_delegations
from countersign.ledger.ledger import Ledger
from countersign.ledger.people import Actor
from countersign.text.i18n import say
from countersign.tools.protocol import Tools

log = structlog.get_logger()


class Home:
    def __init__(self, api: SlackApi, ledger: Ledger, locks: Locks, tools: Tools) -> None:
        self._api = api
        self._ledger = ledger
        self._database = ledger.database
        self._locks = locks
        self._tools = tools

    def register(self, app: AsyncApp) -> None:
        @app.event("app_home_opened")
        async def on_opened(event: Payload) -> None:
            if event.get("tab") == "home":
                await self._database.enqueue(job("home", event["user"], 0))

        async def turn_page(body: Payload, skip: str) -> None:
            await self._database.enqueue(job("home", body["user"]["id"], int(skip)))

        for name in ("home_back", "home_on", "home_refresh"):
            app.action(name)(button_listener(self._api, turn_page))

    async def publish(self, user: str, skip: int) -> None:
        async with self._locks.hold(f"home of {user}"):
            view = {
                "type": "home",
                "blocks": await self._blocks(await identify_with_delegations(self._ledger, user), skip),
            }
            try:
                await self._api.call("views_publish", user_id=user, view=view)
            except SlackRefused as refusal:  # as when the tab is off
                log.warning("home_refused", user=user, error=str(refusal))

    async def _blocks(self, actor: Actor, skip: int) -> list[Block]:
        if not actor.person.is_member:
            return [section(say("Only full members of this workspace can use me."))]
        waiting = await inbox.waiting_for(self._database, self._ledger.policy, actor, skip, WAITING_A_PAGE)
        own = await inbox.asked_by(self._database, inbox.spoken_for(actor, self._ledger.clients), OWN_SHOWN)
        recent = await inbox.recently_closed(self._database, actor.id, RECENT_SHOWN, decided_too=True)
        given = await grants.given_by(self._database, actor.id, self._ledger.clock.now(), GRANTS_SHOWN)
        is_paused = await pause.is_paused(self._database)
        return [
            *banners(actor, self._ledger.delegates.get(actor.id), is_paused),
            *waiting_blocks(waiting, self._tools),
            paging(skip, waiting.count),
            *own_blocks(own),
            *grant_blocks(given),
            *recent_blocks(recent),
            context(say("`/countersign help` lists what else I can do.")),
        ]
