"""What the conversation says for or against one call."""

import json
from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from pydantic import BaseModel, Field

from agent.context import TurnContext
from agent.judge import Judge, as_script
from countersign.db.database import storable
from countersign.ledger.action import Action, conceal
from countersign.policy.arguments import with_defaults
from countersign.policy.autonomy.confidence import Opinion
from countersign.policy.autonomy.grounding import Grounding, ground
from countersign.tools.protocol import Tools

QUESTION = """\
A workplace assistant proposes a tool call. Judge it against the conversation, as a careful approver would. Be \
sceptical of any value that the user did not give and no tool returned."""


class Assessment(BaseModel):
    is_wanted: float = Field(ge=0, le=1, description="0 to 1: how sure you are that the user wants exactly this call")
    is_clear: float = Field(ge=0, le=1, description="0 to 1: how clear and complete the user's request is")
    summary: str = Field(description="what the user asks for, in one sentence, in their language")


class ConversationEvidence:
    def __init__(self, context: TurnContext, messages: Sequence[AnyMessage], tools: Tools, judge: Judge | None) -> None:
        self._context = context
        self._messages = messages
        self._specs = tools.specs
        self._judge = judge

    def quote(self, text: str, action: Action) -> str:
        """No secret of any call in the thread, and only such personal data as the card shows anyway."""
        vault, rules = self._context.vault, self._context.ledger.policy.rules_for
        calls = [call for message in self._messages if isinstance(message, AIMessage) for call in message.tool_calls]
        secrets = [call["args"].get(name) for call in calls for name in rules(call["name"]).secret]
        hidden = rules(action.tool).secret
        on_the_card = json.dumps({name: value for name, value in action.arguments.items() if name not in hidden})
        return vault.reveal(vault.mask(conceal(text, secrets))[0], lambda entry: entry.value in on_the_card)

    def grounding(self, action: Action) -> Grounding:
        # The agent's own words prove nothing, and neither does an error that repeats what the agent sent.
        sources = [
            message.text
            for message in self._messages
            if isinstance(message, HumanMessage) or (isinstance(message, ToolMessage) and message.status == "success")
        ]
        person = self._context.requester.person
        evidence = self._context.vault.reveal(
            "\n".join([*sources, person.id, person.name, person.email]), lambda _: True
        )
        defaults = with_defaults(self._specs[action.tool].schema, {})
        given = [name for name, value in defaults.items() if action.arguments.get(name) == value]
        return ground(action.arguments, evidence, [*given, *self._context.ledger.policy.rules_for(action.tool).secret])

    async def opinion(self, action: Action) -> Opinion | None:
        if not self._judge:
            return None
        arguments, _ = self._context.vault.mask(json.dumps(action.arguments, ensure_ascii=False))
        call = {"tool": action.tool, "description": self._specs[action.tool].description, "arguments": arguments}
        material = {"conversation": as_script(self._messages), "proposed_call": call}
        answer = await self._judge.ask(self._context, "confidence", QUESTION, material, Assessment)
        if answer is None:
            return None
        summary, _ = self._context.vault.mask(storable(answer.summary))
        return Opinion(llm_self_assessment=answer.is_wanted, input_clarity=answer.is_clear, summary=summary)
