"""The agent's middleware, in order. The first is outermost: it sees a request first, and the answer last."""

from langchain_core.language_models import BaseChatModel

from agent.context import Middleware
from agent.judge import Judge
from agent.middleware.approval import ApprovalMiddleware
from agent.middleware.input_guard import InputGuard
from agent.middleware.limits import TurnLimits
from agent.middleware.masking import Masking
from agent.middleware.model_errors import ModelErrors
from agent.middleware.my_requests import MyRequests
from agent.middleware.output_guard import OutputGuard
from agent.middleware.prompt import Prompt
from agent.middleware.replay import Replay
from agent.middleware.summaries import Summaries
from countersign.calls.executor import Executor
from countersign.calls.intake import Intake
from countersign.settings.agent_file import AgentConfig


def middleware_for(
    config: AgentConfig, model: BaseChatModel, judge_model: BaseChatModel | None, intake: Intake, executor: Executor
) -> list[Middleware]:
    """The user's message is masked before any of these, in `agent.py`, since the checkpoint would keep it."""
    judge, tools, guards = Judge(judge_model) if judge_model else None, intake.tools, config.guards
    return [
        Replay(),  # a message that already has actions is not judged or paid for again
        InputGuard(judge),  # a blocked message reaches nothing below, not even a summary
        Summaries(config.history, model),
        Masking(tools),  # all below see a call's real values, and all above its masked result
        TurnLimits(guards.tool_calls_per_turn, tools),  # a refused repeat never becomes a card
        Prompt(config.system_prompt, tools),
        MyRequests(),  # the built-in tool only reads the ledger, so it needs no gate
        OutputGuard(judge, guards.banned_topics, tools),  # the judge sees what the model was told
        ModelErrors(tools),  # only the model's own failures become an apology
        ApprovalMiddleware(intake, executor, judge),  # last, so that nothing can change or repeat a judged call
    ]
