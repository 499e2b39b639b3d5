"""Counts the calls before one, for `last_24h` and `totals`, under locks that put calls which count together in line."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from countersign.db.database import Session
from countersign.ledger import store, totals
from countersign.ledger.action import Action
from countersign.ledger.ledger import Ledger
from countersign.policy.expressions import CannotEvaluate
from countersign.policy.model.policy import Policy
from countersign.policy.totals import Earlier, bases_of, earlier_of, keys_of
from countersign.policy.verdict import Call, counts_earlier_calls


@asynccontextmanager
async def counting(
    ledger: Ledger, policy: Policy, action: Action, call: Call, in_line: bool = False
) -> AsyncIterator[tuple[Session, Call]]:
    """The call with what it counts, and the transaction to store and file it in, so that the next call sees it.

    `in_line` is for a call that is stored already, and is judged again: it does not count those waiting behind it.
    """
    call = replace(call, moment=policy.moment(ledger.clock.now()))  # a freeze may have begun during a slow lookup
    keys = keys_of(policy, call.tool, call.names()) if policy.totals_for(call.tool) else {}
    locks = _locks_of_totals(policy, call.tool, keys)
    counts_a_day = counts_earlier_calls(policy, call.tool)
    if counts_a_day and not in_line:
        locks.append(f"requests of {action.requester}")  # last, since saving a new request takes it too

    async def counted(session: Session) -> Call:
        now = ledger.clock.now()
        if in_line:  # its facts may have come to name another key
            await totals.file(session, policy, action, call)
        found: dict[str, Earlier | CannotEvaluate] = {}
        for name, key in keys.items():
            if isinstance(key, CannotEvaluate):
                found[name] = key
            else:
                sums = await totals.sums(session, bases_of(policy, call.tool, name), key, action, now, in_line)
                found[name] = earlier_of(policy, call.tool, name, key, sums)
        earlier = await store.earlier_calls(session, action, now, in_line) if counts_a_day else ()
        return replace(call, earlier=earlier, totals=found)

    if not locks:
        yield ledger.database, await counted(ledger.database)
        return
    while True:
        try:
            async with ledger.database.exclusively(*locks) as session:
                yield session, await counted(session)
                return
        except totals.Behind:
            bases = {basis for name in keys for basis in bases_of(policy, call.tool, name)}
            await totals.catch_up(ledger.database, policy, bases, ledger.clock.now())


def _locks_of_totals(policy: Policy, tool: str, keys: dict[str, str | CannotEvaluate]) -> list[str]:
    known = {name: key for name, key in keys.items() if isinstance(key, str)}
    return sorted(
        {f"total {each} {key}" for name, key in known.items() for each in policy.totals_for(tool)[name].tools}
    )
