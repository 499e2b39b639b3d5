"""What a level's people are told beside the card: its `context_to_include`."""

import json
from collections.abc import Iterable
from datetime import UTC

from approvals import conversations, store
from approvals.action import Action, ref_of
from approvals.change import Event
from approvals.database import Session
from config.escalation_policies import ContextKind, EscalationLevel
from config.words import say

LONGEST_SECTION = 27_000


class Briefings:
    def __init__(self, database: Session) -> None:
        self._database = database

    async def sections(self, action: Action, level: EscalationLevel) -> list[tuple[str, str]]:
        """Titles and texts."""
        actions = await store.of_conversation(self._database, action.conversation)
        sections = []
        for kind in dict.fromkeys(level.context_to_include):
            title, text = await self._section(kind, action, actions)
            for each in actions:
                text = each.conceal(text)
            if len(text) > LONGEST_SECTION:
                text = say("(The start is left out, for length.)") + "\n" + text[-LONGEST_SECTION:]
            sections.append((title, text or say("(nothing)")))
        return sections

    async def _section(self, kind: ContextKind, action: Action, actions: list[Action]) -> tuple[str, str]:
        match kind:
            case "inquiry":
                return say("Their request"), action.request
            case "agent_reasoning":
                return say("The agent's reason"), action.reason
            case "attempted_actions":
                return say("What the agent has tried"), "\n".join(map(_attempt, actions))
            case "full_conversation":
                exchanges = await conversations.transcript(self._database, action.conversation)
                lines = [
                    f"{speaker}: {text}"
                    for asked, answer in exchanges
                    for speaker, text in ((action.asker_name, asked), (say("Agent"), answer))
                    if text
                ]
                return say("The conversation"), "\n".join(lines)
            case "system_logs":
                events = [
                    (each.id, event) for each in actions for event in await store.events_of(self._database, each.id)
                ]
                events.sort(key=lambda pair: pair[1].at)
                return say("This conversation's steps"), "\n".join(_step(*pair) for pair in events)
            case "full_audit_trail":
                return say("Audit trail"), _trail(await store.events_of(self._database, action.id))


def _attempt(action: Action) -> str:
    arguments = json.dumps(action.without_secrets(action.arguments), ensure_ascii=False)
    why = action.outcome.text if action.outcome and action.state != "done" else ""
    return f"{action.ref} {action.tool} {arguments[:500]} → {action.state} {why[:300]}".strip()


def _step(action_id: int, event: Event) -> str:
    return f"{event.at.astimezone(UTC):%m-%d %H:%M:%S} UTC {ref_of(action_id)} {event.kind}"


def _trail(events: Iterable[Event]) -> str:
    return "\n".join(event.as_line() for event in events)
