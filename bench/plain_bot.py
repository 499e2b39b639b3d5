"""The yardstick: Bolt, `create_agent` and `HumanInTheLoopMiddleware`, wired plainly. It keeps none of the promises."""

import asyncio
import json
import os
from pathlib import Path

from aiohttp import web
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_mcp_adapters.sessions import create_session
from langchain_mcp_adapters.tools import load_mcp_tools
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.types import Command
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient


def wire(agent):
    app = AsyncApp(client=AsyncWebClient(os.environ["SLACK_BOT_TOKEN"], os.environ["SLACK_API_URL"]))

    async def advance(client, thread, news):
        state = await agent.ainvoke(news, {"configurable": {"thread_id": thread}})
        channel, ts = thread.split(":")
        if "__interrupt__" not in state:
            await client.chat_postMessage(channel=channel, thread_ts=ts, text=state["messages"][-1].text)
            return
        text = state["__interrupt__"][0].value["action_requests"][0]["description"]
        button = {
            "type": "button",
            "text": {"type": "plain_text", "text": "Approve"},
            "action_id": "ok",
            "value": thread,
        }
        blocks = [
            {"type": "section", "text": {"type": "plain_text", "text": text}},
            {"type": "actions", "elements": [button]},
        ]
        await client.chat_postMessage(channel="C0APPROVALS", text=text, blocks=blocks)

    @app.event("message")
    async def on_message(event, client):
        thread = f"{event['channel']}:{event.get('thread_ts', event['ts'])}"
        await advance(client, thread, {"messages": [("user", event["text"])]})

    @app.action("ok")
    async def on_approve(ack, body, client):
        await ack()
        await client.chat_update(channel=body["channel"]["id"], ts=body["message"]["ts"], text="Approved")
        await advance(client, body["actions"][0]["value"], Command(resume={"decisions": [{"type": "approve"}]}))

    return app


async def ready(_):
    return web.Response()


async def main(server):
    options = {"autocommit": True, "row_factory": dict_row}
    async with (
        create_session({"transport": "stdio", **server}) as session,
        AsyncConnectionPool(os.environ["DATABASE_URL"], max_size=12, kwargs=options, open=False) as pool,
    ):
        await session.initialize()
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        agent = create_agent(
            f"bedrock_converse:{os.environ['BEDROCK_MODEL_ID']}",
            await load_mcp_tools(session),
            middleware=[HumanInTheLoopMiddleware({"issue_refund": True})],
            checkpointer=saver,
        )
        await AsyncSocketModeHandler(wire(agent), os.environ["SLACK_APP_TOKEN"]).connect_async()
        health = web.Application()
        health.router.add_get("/readyz", ready)
        await (runner := web.AppRunner(health)).setup()
        await web.TCPSite(runner, "127.0.0.1", int(os.environ["PORT"])).start()
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(json.loads(Path("config/agent.yaml").read_text())["mcp_servers"]["company"]))
