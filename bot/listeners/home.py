"""App Home: what waits for a person, what they wait for, and what was decided lately."""

import structlog
from slack_bolt.async_app import AsyncApp

from bot.listeners.acknowledge import Payload, button_listener
from bot.slack.api import SlackApi, SlackRefused
from bot.views import card, status
from bot.views.blocks import Block, actions, button, context, header, section
from bot.views.button_value import ButtonValue
from bot.views.mrkdwn import mention
from countersign.db.job import job
from countersign.db.locks import Locks
from countersign.ledger import inbox
from countersign.ledger.action import Action
from countersign.ledger.delegation import identify_with_delegations
from countersign.ledger.inbox import MOST_COUNTED, Page
from countersign.ledger.ledger import Ledger
from countersign.ledger.pause import is_paused
from countersign.ledger.people import Actor
from countersign.text.i18n import say
from countersign.tools.protocol import Tools, schema_of

log = structlog.get_logger()

# Slack takes 100 blocks. These take up to 9, 3 and 2 each.
WAITING_A_PAGE = 7
OWN_SHOWN = 6
RECENT_SHOWN = 5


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
        own = await inbox.asked_by(self._database, actor.id, OWN_SHOWN)
        recent = await inbox.recently_closed(self._database, actor.id, RECENT_SHOWN, decided_too=True)
        return [
            *self._banners(actor, await is_paused(self._database)),
            *waiting_blocks(waiting, self._tools),
            _paging(skip, waiting.count),
            *own_blocks(own),
            header(say("Recent decisions")),
            *([block for action in recent for block in _line(action)] or [context(say("None yet."))]),
            context(say("`/countersign help` lists what else I can do.")),
        ]

    def _banners(self, actor: Actor, paused: bool) -> list[Block]:
        lines = ["⏸️ " + say("The agent is paused. No tool that writes will run until an admin resumes it.")] * paused
        if delegate := self._ledger.delegates.get(actor.id):
            lines.append("🌴 " + say("You are away, and {who} stands in for you.", who=mention(delegate)))
        if absent := [each.id for each in actor.stands_in_for]:
            lines.append("🤝 " + say("You stand in for {people}.", people=status.mentions(absent)))
        return [section("\n".join(lines))] if lines else []


def waiting_blocks(waiting: Page, tools: Tools) -> list[Block]:
    blocks = [header(say("Waiting for you ({count})", count=_count(waiting)))]
    for action in waiting.actions:
        blocks += [*card.compact_card(action, schema_of(tools, action)), {"type": "divider"}]
    return blocks if waiting.count else [*blocks, context(say("Nothing needs your decision."))]


def own_blocks(own: Page) -> list[Block]:
    blocks = [header(say("Your requests ({count})", count=own.count))]
    for action in own.actions:
        blocks += _line(action)
        if action.state == "pending":
            blocks.append(actions(button(say("Withdraw"), "withdraw", str(ButtonValue.of(action, is_brief=True)))))
    if older := own.count - len(own.actions):
        blocks.append(context(say("Older ones, each in its own thread: {count}", count=older)))
    return blocks if own.count else [*blocks, context(say("You have no open requests. DM me to ask for something."))]


def _line(action: Action) -> list[Block]:
    return [card.title_line(action), context(status.status_text(action))]


def _paging(skip: int, count: int) -> Block:
    row = [button(say("Refresh"), "home_refresh", str(skip))]
    if skip:
        row.append(button(say("More urgent"), "home_back", str(max(skip - WAITING_A_PAGE, 0))))
    if skip + WAITING_A_PAGE < count:
        row.append(button(say("Less urgent"), "home_on", str(skip + WAITING_A_PAGE)))
    return actions(*row)


def _count(page: Page) -> str:
    return f"{MOST_COUNTED}+" if page.count > MOST_COUNTED else str(page.count)
