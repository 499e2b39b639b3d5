"""Replays the stored model messages of an interrupted turn, so that it reuses its actions and creates no duplicates.

The checkpoint is written only when a run pauses or ends. In between, each action is stored with the model message that
asked for it.
"""

from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage

from agent.context import CallModel, Middleware, TurnContext
from agent.serializer import SERIALIZER
from countersign.conversations import turns
from countersign.ledger.conversation_ids import reply_id_in
from countersign.ledger.journal import JournalEntry


class Replay(Middleware):
    async def awrap_model_call(self, request: ModelRequest[TurnContext], handler: CallModel) -> ModelResponse[Any]:
        context, present = request.runtime.context, {message.id for message in request.messages}
        for action in sorted(context.actions.values(), key=lambda action: action.id):
            if (message_id := reply_id_in(action.call_key)) not in present:
                entry = await turns.recall(context.ledger.database, context.turn, message_id)
                context.note("replayed", action=action.ref)
                return ModelResponse([message_in(entry)])
        return await handler(request)


def entry_for(message: AIMessage) -> JournalEntry:
    return JournalEntry(str(message.id), *SERIALIZER.dumps_typed(message))


def message_in(entry: JournalEntry) -> AIMessage:
    message: AIMessage = SERIALIZER.loads_typed((entry.format, entry.message))
    return message
