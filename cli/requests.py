"""`countersign requests`: what was asked, and what became of it."""

import json

from approvals import store, trace
from approvals.action import Action, parse_ref
from approvals.database import Session
from config.problems import Stop
from config.visible import visible


async def describe(database: Session, ref: str, with_trace: bool) -> str:
    if (action_id := parse_ref(ref)) is None:
        raise Stop(f"`{ref}` is not a request's id. Write it as on the card, such as A-1042.")
    if (action := await store.by_id(database, action_id)) is None:
        raise Stop(f"There is no request {ref}. `countersign requests` lists them.")
    if with_trace:
        lines = [
            "The steps of its turn (UTC):",
            *map(str, await trace.steps_of(database, action.conversation, action.turn)),
        ]
    else:
        lines = [event.as_line() for event in await store.events_of(database, action.id)]
    return visible("\n".join([*_heading(action), "", *lines]))


def _heading(action: Action) -> list[str]:
    return [
        f"{action.ref}  {action.state}  {action.title}",
        f"Asked by {action.asker_name} ({action.requester}), judged by policy {action.policy}",
        f"{action.tool} {json.dumps(action.without_secrets(action.arguments), ensure_ascii=False)}",
    ]
