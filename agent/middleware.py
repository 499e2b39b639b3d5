"""The agent's middleware, in order. The first is outermost: it sees a request first, and the answer last."""

from agent.gate import Gate
from agent.model_call import Briefing, Middleware, Steadying
from agent.runner import Runner
from approvals.intake import Intake
from approvals.ledger import Ledger
from config.agent import AgentConfig


def middleware_for(config: AgentConfig, ledger: Ledger, intake: Intake, runner: Runner) -> list[Middleware]:
    return [Briefing(config.system_prompt, ledger, intake.tools), Steadying(intake.tools), Gate(ledger, intake, runner)]
