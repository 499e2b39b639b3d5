"""Sends an approved call, at most once, and stores how it ended."""

import asyncio
from functools import partial

import psycopg
import structlog

from countersign.calls.intake import Intake
from countersign.db.database import storable
from countersign.db.locks import Locks
from countersign.ledger.action import Action, State
from countersign.ledger.ledger import Ledger
from countersign.ledger.origin import origin_of
from countersign.ledger.pause import is_paused
from countersign.ledger.rules import execute
from countersign.ledger.store import Paused
from countersign.text.i18n import say
from countersign.tools.protocol import meta_for
from countersign.tools.servers import RESTART_SECONDS, NoAnswer, NotSent, ToolServers

log = structlog.get_logger()

TRIES_TO_STORE = 5


class Executor:
    def __init__(self, ledger: Ledger, locks: Locks, intake: Intake, servers: ToolServers) -> None:
        self._ledger = ledger
        self._locks = locks
        self._intake = intake
        self._servers = servers
        self._in_flight: dict[int, asyncio.Task[Action]] = {}

    async def execute(self, action_id: int) -> None:
        """The job of a call that no conversation carries on."""
        action = await self._ledger.get(action_id)
        if action.state in ("approved", "running"):
            async with self._locks.hold(origin_of(action).lock):
                await self.run(action, just_judged=False)

    async def run(self, action: Action, just_judged: bool) -> Action:
        """The action once it has ended, or has gone back to people. Hold its origin's lock."""
        if action.id not in self._in_flight:
            if action.state == "approved":
                action = await self._claim(action, just_judged)
                was_sent = False
            else:
                action = await self._ledger.get(action.id)
                was_sent = True
            if action.state != "running":
                return action
            # A task of its own, so that losing the lock or the database does not also lose the tool's answer.
            self._in_flight[action.id] = task = asyncio.create_task(self._finish(action, was_sent))
            task.add_done_callback(lambda _: self._in_flight.pop(action.id))
        return await asyncio.shield(self._in_flight[action.id])

    async def stop(self) -> None:
        for task in self._in_flight.values():
            task.cancel()
        await asyncio.gather(*self._in_flight.values(), return_exceptions=True)

    async def _claim(self, action: Action, just_judged: bool) -> Action:
        try:
            return await self._start(action, just_judged)
        except Paused:
            return action if action.was_held else await self._ledger.change(action, execute.hold)

    async def _start(self, action: Action, just_judged: bool) -> Action:
        ledger, claim = self._ledger, partial(execute.claim, revision=action.revision, writes=self._writes(action.tool))
        if await self._servers.ready(action.tool, RESTART_SECONDS) or self._servers.all_up:
            recheck = None if just_judged else await self._intake.recheck(action)
            self._servers.expect_call(action.tool)
            return await ledger.change(action, partial(claim, recheck=recheck))
        # Together, since a claim that was never rechecked must not be found and sent after a crash.
        async with ledger.database.exclusively(f"giving up {action.ref}") as session:
            action = await ledger.change(action, partial(claim, recheck=None), session)
            why = say("Not run. The tool's server is down.")
            return await ledger.change(action, partial(execute.finish, state="failed", text=why), session)

    async def _finish(self, action: Action, was_sent: bool) -> Action:
        """The answer exists only here, so it is held through any outage, and through a few other errors.

        An error that lasts fails the job, whose next attempt finds the call unknown and asks people.
        """
        state, text = await self._send(action, was_sent)
        tries_left = TRIES_TO_STORE
        while True:
            try:
                return await self._ledger.change(action, partial(execute.finish, state=state, text=storable(text)))
            except psycopg.OperationalError:
                pass
            except Exception:
                log.exception("answer_not_stored", action=action.ref, outcome=state)
                tries_left -= 1
                if not tries_left:
                    raise
            await asyncio.sleep(0.5)

    async def _send(self, action: Action, was_sent: bool) -> tuple[State, str]:
        """Only a call that is harmless to repeat is sent a second time."""
        rules = self._ledger.policy.rules_for(action.tool)
        trouble = say("The bot stopped while the call was running.")
        if not was_sent:
            await self._servers.ready(action.tool, RESTART_SECONDS)  # it may have been found dead during the claim
        for is_repeat in (True,) if was_sent else (False, True):
            if is_repeat and not await self._may_repeat(action.tool):
                break
            try:
                meta = meta_for(action)
                result = await self._servers.call(
                    action.tool, action.arguments, meta=meta, timeout=rules.timeout_seconds
                )
            except NotSent as error:
                if not is_repeat:
                    return "failed", say("Not run. {reason}", reason=error)
            except NoAnswer as error:
                trouble = str(error)
            else:
                if result.is_error and is_repeat and self._writes(action.tool):
                    # "Already refunded" is an error too, so it says nothing of the first try.
                    again = say("Sent again, it answered: {answer}", answer=result.text)
                    return "unknown", f"{trouble} {again}"
                return "failed" if result.is_error else "done", result.text
        return "unknown" if self._writes(action.tool) else "failed", trouble

    def _writes(self, tool: str) -> bool:
        spec = self._servers.specs.get(tool)
        return not (spec and spec.read_only)

    async def _may_repeat(self, tool: str) -> bool:
        said = self._ledger.policy.rules_for(tool).idempotent
        if said is False or not await self._servers.ready(tool, RESTART_SECONDS):
            return False
        spec = self._servers.specs[tool]
        return spec.read_only or ((said or spec.idempotent) and not await is_paused(self._ledger.database))
