"""Keeps grants true: applies a new one to the calls that wait, and ends one whose gate, tool or granter has changed.

No call relies on this. Each is held against its grant again as it starts.
"""

from contextlib import suppress
from functools import partial

from countersign.db.job import TryLater
from countersign.ledger import grants
from countersign.ledger.ledger import Ledger
from countersign.ledger.rules.end_grant import end
from countersign.ledger.rules.use_grant import coverable
from countersign.ledger.unreadable import select_readable
from countersign.tools.protocol import Tools


async def cover_waiting_calls(ledger: Ledger, action_id: int) -> None:
    """The job that follows a grant. Saving a request is what applies grants to it."""
    source = await ledger.get(action_id)
    later = await select_readable(
        ledger.database,
        "WHERE requester = %(who)s AND state = 'pending' AND tool = %(tool)s AND id > %(id)s ORDER BY id",
        {"who": source.requester, "tool": source.tool, "id": source.id},
    )
    for action in filter(coverable, later):
        await ledger.change(action)


async def end_changed_grants(ledger: Ledger, tools: Tools) -> None:
    for source, grant in await grants.not_ended(ledger.database):
        spec = tools.specs.get(source.tool) or tools.held.get(source.tool)  # with neither, its server is only away
        with suppress(TryLater):
            is_redefined = spec and spec.digest != grant.definition
            if ending := "tool_changed" if is_redefined else await ledger.what_ends(grant, source.tool):
                await ledger.change(source, partial(end, key=grant.key, ending=ending))
