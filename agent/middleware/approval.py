"""Every tool call passes here. The ledger says what becomes of it; the checkpoint only carries the conversation."""

import json
import time
from typing import Any, NoReturn

from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command

from agent.context import CallTool, Middleware, context_of
from agent.evidence import ConversationEvidence
from agent.judge import Judge
from agent.messages import asked_in, call_key, tool_answer
from agent.middleware.replay import entry_for
from countersign.calls.executor import Executor
from countersign.calls.intake import Intake
from countersign.calls.outcome_text import outcome_text
from countersign.ledger.action import OPEN, Action, conceal
from countersign.policy.arguments import validate, with_defaults

LONGEST_QUOTE = 3000


class ApprovalMiddleware(Middleware):
    def __init__(self, intake: Intake, executor: Executor, judge: Judge | None) -> None:
        self._judge = judge
        self._intake = intake
        self._executor = executor

    async def awrap_tool_call(self, request: ToolCallRequest, handler: CallTool) -> ToolMessage | Command[Any]:
        context, key, tool, started = (
            context_of(request),
            call_key(request),
            request.tool_call["name"],
            time.monotonic(),
        )
        is_new = key not in context.actions
        if is_new:
            if fault := self._fault_in(request):
                context.note("tool_call", started, tool=tool, outcome="invalid")
                return tool_answer(request, fault)
            context.actions[key] = await self._submit(request)
        action = found_as = context.actions[key]
        if action.state in ("approved", "running"):
            context.actions[key] = action = await self._executor.run(context, action, just_judged=is_new)
        if action.state in OPEN:
            if is_new or action.state != found_as.state:
                context.note("paused", tool=tool, action=action.ref, state=action.state)
            await _pause(request, action)
        context.note("tool_call", started, tool=tool, action=action.ref, outcome=action.state)
        return tool_answer(request, outcome_text(action), succeeded=action.state in ("done", "answered"))

    def _fault_in(self, request: ToolCallRequest) -> str:
        spec = self._intake.tools.specs.get(request.tool_call["name"])
        if spec is None:
            return "Not run. There is no such tool, or its server is down."
        found = validate(spec.schema, request.tool_call["args"])
        details = [f"- {problem.name or 'arguments'}: {problem.message}" for problem in found]
        return "\n".join(["Not run. The arguments are not valid:", *details]) if found else ""

    async def _submit(self, request: ToolCallRequest) -> Action:
        context, message = context_of(request), asked_in(request)
        spec = self._intake.tools.specs[request.tool_call["name"]]
        arguments = with_defaults(spec.schema, request.tool_call["args"])
        rules = context.ledger.policy.rules_for
        calls = [call for each in request.state["messages"] if isinstance(each, AIMessage) for call in each.tool_calls]
        secrets = [call["args"].get(name) for call in calls for name in rules(call["name"]).secret]
        in_the_call = json.dumps({name: arguments[name] for name in arguments.keys() - set(rules(spec.name).secret)})

        def for_the_card(text: str) -> str:
            """No secret of any call in the thread, and only such personal data as the card shows anyway."""
            text = context.vault.mask(conceal(text, secrets))[0]
            return context.vault.reveal(text, lambda entry: entry.value in in_the_call)[:LONGEST_QUOTE]

        return await self._intake.submit(
            ConversationEvidence(context, request.state["messages"], spec, self._judge),
            entry_for(message),
            failures=sum(each.tool == spec.name and each.state == "failed" for each in context.actions.values()),
            conversation=context.turn.conversation,
            turn=context.turn.id,
            call_key=call_key(request),
            requester=context.requester.id,
            asker=context.requester.as_requester(),
            asker_name=context.requester.person.name,
            request=for_the_card(context.turn.text),
            reason=for_the_card(message.text),
            tool=spec.name,
            arguments=arguments,
        )


async def _pause(request: ToolCallRequest, action: Action) -> NoReturn:
    """No decision is ever sent to this interrupt. Resuming runs the gate again, which reads the ledger."""

    async def never(_: ToolCallRequest) -> NoReturn:
        raise RuntimeError(f"{action.ref} was resumed without the ledger's leave")

    pause: HumanInTheLoopMiddleware[Any, Any, Any] = HumanInTheLoopMiddleware(
        {action.tool: {"allowed_decisions": ["approve"], "description": action.ref}}, interrupt_mode="per_call"
    )
    # The interrupt goes into the checkpoint, which must not hold the unmasked arguments.
    await pause.awrap_tool_call(request.override(tool_call=request.tool_call | {"args": {}}), never)
    await never(request)
