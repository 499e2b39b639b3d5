"""Someone else's LangGraph agent, with its own checkpointer."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from tests.harness.scripted_model import ScriptedModel, calling

THREAD = {"configurable": {"thread_id": "1"}}


class TheirAgent:
    def __init__(self, mode="batched", **review):
        self.model, self.ran = ScriptedModel(), []

        @tool
        def deploy(service: str, replicas: int = 1) -> str:
            """Deploy a service."""
            self.ran.append(service)
            return f"Deployed {service}."

        @tool
        def scale(service: str, replicas: int = 1) -> str:
            """Scale a service."""
            self.ran.append(replicas)
            return "Scaled."

        @tool
        def issue_refund(order_id: str, amount: int, reason: str) -> str:
            """Has the name of one of Countersign's own tools."""
            self.ran.append(amount)
            return "Refunded."

        tools = [deploy, scale, issue_refund]
        middleware = HumanInTheLoopMiddleware({each.name: review or True for each in tools}, interrupt_mode=mode)
        self.graph = create_agent(self.model, tools, middleware=[middleware], checkpointer=InMemorySaver())

    async def pause_on(self, *calls):
        self.model.script.append(calling(*calls).model_copy(update={"id": None}))
        return (await self.graph.ainvoke({"messages": "Go on."}, THREAD, version="v2")).interrupts

    async def go_on(self, command):
        """What the model is told."""
        assert not (await self.graph.ainvoke(command, THREAD, version="v2")).interrupts
        return self.model.last_results
