"""Every tool call passes here. The ledger says what becomes of it; the checkpoint only carries the conversation."""

import json
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command

from agent.model_call import Middleware
from agent.run import Run
from agent.runner import Runner
from approvals.action import OPEN, Action, conceal
from approvals.database import storable
from approvals.intake import Intake
from approvals.ledger import Ledger
from config.arguments import problems, with_defaults

CallTool = Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]

LONGEST_QUOTE = 3000


class Gate(Middleware):
    def __init__(self, ledger: Ledger, intake: Intake, runner: Runner) -> None:
        self._ledger = ledger
        self._intake = intake
        self._runner = runner

    async def awrap_tool_call(self, request: ToolCallRequest, handler: CallTool) -> ToolMessage | Command[Any]:
        run, call = run_of(request), request.tool_call
        asked_in = next(message for message in reversed(request.state["messages"]) if isinstance(message, AIMessage))
        key = storable(f"{asked_in.id}/{call['id']}")
        action = run.actions.get(key)
        is_new = action is None
        if action is None:
            spec = self._intake.tools.specs.get(call["name"])
            if spec is None:
                return answer(request, "Not run. There is no such tool, or its server is down.")
            if found := problems(spec.schema, call["args"]):
                details = "\n".join(f"- {problem.name or 'arguments'}: {problem.message}" for problem in found)
                return answer(request, f"Not run. The arguments are not valid:\n{details}")
            # The request and the reason are quoted on the card, and may hold the secrets of any of these calls.
            rules = self._ledger.policy.rules_for
            secrets = [each["args"].get(name) for each in asked_in.tool_calls for name in rules(each["name"]).secret]
            action = await self._intake.propose(
                failures=sum(each.tool == spec.name and each.state == "failed" for each in run.actions.values()),
                conversation=run.turn.conversation,
                turn=run.turn.id,
                call_key=key,
                requester=run.requester.id,
                asker=run.requester.as_requester(),
                asker_name=run.requester.person.name,
                request=conceal(run.turn.text, secrets)[:LONGEST_QUOTE],
                reason=conceal(storable(asked_in.text), secrets)[:LONGEST_QUOTE],
                tool=spec.name,
                arguments=with_defaults(spec.schema, call["args"]),
            )
        run.actions[key] = action
        if action.state in ("approved", "running"):
            run.actions[key] = action = await self._runner.run(run, action, just_judged=is_new)
        if action.state in OPEN:
            await _pause(request, action)
        return answer(request, _report(action), succeeded=action.state in ("done", "answered"))


def run_of(request: ToolCallRequest) -> Run:
    run: object = request.runtime.context
    assert isinstance(run, Run)
    return run


def answer(request: ToolCallRequest, text: str, succeeded: bool = False) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="success" if succeeded else "error")


async def _pause(request: ToolCallRequest, action: Action) -> NoReturn:
    """No decision is ever sent to this interrupt. Resuming runs the gate again, which reads the ledger."""

    async def never(_: ToolCallRequest) -> NoReturn:
        raise RuntimeError(f"{action.ref} was resumed without the ledger's leave")

    pause: HumanInTheLoopMiddleware[Any, Any, Any] = HumanInTheLoopMiddleware(
        {action.tool: {"allowed_decisions": ["approve"], "description": action.ref}}, interrupt_mode="per_call"
    )
    await pause.awrap_tool_call(request, never)
    await never(request)


def _report(action: Action) -> str:
    """What the model learns of a call that has ended."""
    assert action.outcome
    text, by_a_person = action.outcome.text, bool(action.outcome.by)
    match action.state:
        case "done" if by_a_person:
            report = "The tool's answer was lost. A person has confirmed that the call ran."
        case "failed" if by_a_person:
            report = "Not run. The tool's answer was lost, and a person has confirmed that the call did not run."
        case "done" | "failed":
            report = text
        case "answered":
            return f"The tool was not run. A person answered in its place: {text}"
        case "rejected":
            return f"Not run. It was rejected. Reason: {text}"
        case "withdrawn":
            return "Not run. The requester withdrew it."
        case "expired":
            return "Not run. It expired before anyone approved it."
        case _:
            return f"Not run. The policy forbids it. Reason: {text}"
    if action.proposed is None:
        return report
    ran = json.dumps(action.without_secrets(action.arguments), ensure_ascii=False)
    return f"Note: an approver edited this call. Tell the requester so. The arguments really used: {ran}\n\n{report}"
