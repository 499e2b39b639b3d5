"""Compute a call's running totals, under locks so that calls which share a total are counted one at a time."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace

from countersign.db.database import Session
from countersign.ledger import running_sums, totals
from countersign.ledger.action import Action
from countersign.ledger.ledger import Ledger
from countersign.policy.expressions import CannotEvaluate
from countersign.policy.model.policy import Policy
from countersign.policy.totals import ERASED, UNPLACED, RunningTotal, bases_of, keys_of, running_total, totals_of
from countersign.policy.verdict import Call
from countersign.text.patterns import off_loop


@asynccontextmanager
async def counting(
    ledger: Ledger, policy: Policy, action: Action, call: Call, in_line: bool = False
) -> AsyncIterator[tuple[Session, Call]]:
    """Yield a session and the call with its totals. Store the call in that session, so that the next call counts it.

    Pass `in_line` when a stored call is judged again. Its totals then leave out the calls that wait behind it.
    """
    call = replace(call, moment=policy.moment(ledger.clock.now()))  # a freeze may have begun during a slow lookup
    keys = await off_loop(keys_of, policy, call.tool, call.names()) if totals_of(policy, call.tool) else {}
    locks = _locks(policy, call.tool, keys)

    async def counted(session: Session) -> Call:
        now = ledger.clock.now()
        if in_line:  # its key or amount may have changed along with its facts
            await totals.file(session, policy, action, call)
        found: dict[str, RunningTotal | CannotEvaluate] = {}
        for name, own in keys.items():
            if isinstance(own, CannotEvaluate):
                found[name] = own
            else:
                bases = bases_of(policy, call.tool, name)
                sums = await running_sums.sums(session, bases, [*own, UNPLACED, ERASED], action.id, now, in_line)
                found[name] = running_total(policy, call.tool, name, own, sums)
        return replace(call, totals=found)

    if not locks:
        yield ledger.database, await counted(ledger.database)
        return
    while True:
        try:
            async with ledger.database.exclusively(*locks) as session:
                yield session, await counted(session)
                return
        except running_sums.Behind:
            needed = {basis for name in keys for basis in bases_of(policy, call.tool, name)}
            await totals.catch_up(ledger.database, policy, needed, ledger.clock.now())


def _locks(policy: Policy, tool: str, keys: Mapping[str, list[str] | CannotEvaluate]) -> list[str]:
    known = [(name, key) for name, own in keys.items() if isinstance(own, list) for key in own]
    return sorted({f"total {each} {key}" for name, key in known for each in totals_of(policy, tool)[name].tools})
