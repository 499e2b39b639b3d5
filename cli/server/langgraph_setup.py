"""Sets up LangGraph. Importing it takes half of the start-up time, so only a replica with a model does that."""

import asyncio
from importlib import import_module

from countersign.db.database import Database


async def set_up_langgraph(database: Database, has_model: bool) -> None:
    """Import the agent if there is a model, and create LangGraph's tables. A purge needs them even with no model."""
    if not has_model and await database.rows("SELECT 1 WHERE to_regclass('checkpoint_writes') IS NOT NULL"):
        return
    # In a thread: the tool servers start meanwhile, and a model that is added by a reload holds up no click.
    for module in ("agent.agent", "agent.middleware") if has_model else ():
        await asyncio.to_thread(import_module, module)
    from agent.checkpoints import set_up_checkpoints

    await set_up_checkpoints(database)
