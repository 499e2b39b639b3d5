"""LangGraph's libraries are half of the start, so only a replica with a model loads them."""

import asyncio
from importlib import import_module

from countersign.db.database import Database


async def set_up_langgraph(database: Database, has_model: bool) -> None:
    """Its tables are made even with no model, since a purge deletes from them."""
    if not has_model and await database.rows("SELECT 1 WHERE to_regclass('checkpoint_writes') IS NOT NULL"):
        return
    # In a thread: the tool servers start meanwhile, and a model that is added by a reload holds up no click.
    for module in ("agent.agent", "agent.middleware") if has_model else ():
        await asyncio.to_thread(import_module, module)
    from agent.checkpoints import set_up_checkpoints

    await set_up_checkpoints(database)
