"""What a level's people are told beside the card: its `context_to_include`."""

from countersign.calls.outcome_text import one_line
from countersign.conversations import trace, turns
from countersign.db.database import Session
from countersign.ledger import store
from countersign.ledger.action import Action
from countersign.masking.detector import Detector
from countersign.masking.vault import Vault
from countersign.policy.model.escalation import ContextKind, EscalationLevel
from countersign.settings.agent_file import Guards
from countersign.text.i18n import say

LONGEST_SECTION = 27_000


class LevelContext:
    def __init__(self, database: Session, guards: Guards) -> None:
        self._detector = Detector(guards)
        self._database = database

    async def sections(self, action: Action, level: EscalationLevel) -> list[tuple[str, str]]:
        """Titles and texts, masked with the tokens that the conversation uses."""
        stored = await turns.load_vault(self._database, action.conversation) if action.conversation else []
        vault = Vault(self._detector, stored, action.asker["email"])
        actions = await store.related_to(self._database, action)
        sections = []
        for kind in dict.fromkeys(level.context_to_include):
            title, text = await self._section(kind, action, actions, vault)
            for each in actions:
                text = each.conceal(text)
            text, _ = vault.mask(text)
            if len(text) > LONGEST_SECTION:
                text = say("(The start is left out, for length.)") + "\n" + text[-LONGEST_SECTION:]
            sections.append((title, text or say("(nothing)")))
        return sections

    async def _section(self, kind: ContextKind, action: Action, actions: list[Action], vault: Vault) -> tuple[str, str]:
        match kind:
            case "inquiry":
                return say("Their request"), action.request
            case "agent_reasoning":
                return say("The agent's reason"), action.reason
            case "attempted_actions":
                return say("What the agent has tried"), "\n".join(one_line(each, vault.mask) for each in actions)
            case "full_conversation":
                exchanges = await turns.transcript(self._database, action.conversation) if action.conversation else []
                lines = [
                    f"{speaker}: {text}"
                    for asked, answer in exchanges
                    for speaker, text in ((action.asker_name, asked), (say("Agent"), answer))
                    if text
                ]
                return say("The conversation"), "\n".join(lines)
            case "system_logs":
                steps = await trace.trace_of(self._database, action, whole_conversation=True)
                return say("This conversation's steps"), "\n".join(map(str, steps))
            case "full_audit_trail":
                events = await store.events_of(self._database, action.id)
                return say("Audit trail"), "\n".join(event.as_line() for event in events)
