"""Sends an approved call, at most once, and stores how it ended."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from functools import partial
from weakref import WeakValueDictionary

import psycopg
import structlog

from countersign.calls.activity import Activity, CallInFlight
from countersign.calls.definitions import DefinitionWatch
from countersign.calls.intake import Intake
from countersign.db.database import storable
from countersign.db.job import TryLater, job
from countersign.db.locks import Locks
from countersign.ledger.action import Action, State
from countersign.ledger.change import Change
from countersign.ledger.ledger import Ledger, Transition
from countersign.ledger.pause import is_paused
from countersign.ledger.rules import execute
from countersign.ledger.rules.hand_over import hand_over, release
from countersign.ledger.rules.hold import hold
from countersign.ledger.rules.reconsider import Recheck
from countersign.ledger.rules.write_order import Earlier, blockers_of, follow_earlier_writes, is_up_to_date
from countersign.ledger.stop import stopped_among, withdraw_if_unsent
from countersign.ledger.store import Paused, Stopped
from countersign.text.i18n import joined, message
from countersign.text.messages import filtered, reason_of
from countersign.tools.protocol import meta_for
from countersign.tools.results import ToolResult
from countersign.tools.servers import LateAnswer, NoAnswer, NotSent, ToolServers

log = structlog.get_logger()

Overdue = tuple[LateAnswer, bool]  # a try that timed out, and whether it was a repeat

TRIES_TO_STORE = 5
TRIES_TO_LOCK = 4  # a limit, since a lookup whose arguments differ each time always has a new key


class _TakenOver(Exception):
    """Another replica took this one for dead, and has already dealt with the running call."""


class Executor:
    def __init__(
        self, ledger: Ledger, locks: Locks, intake: Intake, servers: ToolServers, definitions: DefinitionWatch
    ) -> None:
        self._ledger = ledger
        self._locks = locks
        self._intake = intake
        self._servers = servers
        self._definitions = definitions
        self._in_flight: dict[int, asyncio.Task[Action]] = {}
        self._listening: set[asyncio.Task[None]] = set()  # tasks that wait for answers after a timeout
        self._just_admitted = WeakValueDictionary[int, Action]()
        ledger.subscribe(self._keep_if_just_admitted)

    def _keep_if_just_admitted(self, change: Change) -> None:
        """Keep a new, approved call for the job that is about to start here, so that the job need not read it back.

        If the call changes meanwhile, the claim fails on its version, as it would after a read.
        """
        action, its_job = change.action, job("execute", change.action.id)
        is_new = action.version == 1 and action.state == "approved"
        if is_new and its_job in change.jobs and self._ledger.database.starts_here(its_job):
            self._just_admitted[action.id] = action

    async def execute(self, action_id: int) -> None:
        """Run a client's call as a job. If its caller runs the tool, only release the call once a pause has ended."""
        action = self._just_admitted.pop(action_id, None) or await self._ledger.get(action_id)
        if action.state in ("approved", "running"):
            async with self._locks.hold(f"running {action.ref}"):
                if not action.is_run_by_caller:
                    await self.run(action)
                elif (await self._ledger.get(action.id)).is_held and not await is_paused(self._ledger.database):
                    await self._ledger.change(action.id, release)

    async def hand_over(self, action: Action, claim: str, reports: bool) -> tuple[Action, bool]:
        """Let a caller claim an approved call that it runs itself. Return the action, and whether this claim won it."""
        async with self._locks.hold(f"running {action.ref}"):
            while (action := await self._ledger.get(action.id)).state == "approved":
                try:
                    with suppress(Paused):
                        async with self._rechecked(action) as recheck:
                            given = partial(
                                hand_over, revision=action.revision, recheck=recheck, claim=claim, reports=reports
                            )
                            action = await self._ledger.change(action, given)
                            return action, action.state in ("running", "handed_over")
                    return action if action.execution.was_held else await self._hold(action), False
                except TryLater as delay:
                    if delay.seconds != 0:  # 0 means that the action or the policy has just changed, so retry now
                        raise
            return action, False

    async def run(self, action: Action, activity: Activity | None = None, earlier: Earlier = ()) -> Action:
        """Run the call, and return it once it has ended or has to wait.

        The caller must hold the lease of the call's conversation, or else the lock that `execute` takes.
        `earlier` are the calls before it in the model's reply. A write waits for the writes among them to succeed.
        """
        if task := self._in_flight.get(action.id):
            return await asyncio.shield(task)
        activity = activity or Activity()
        if action.state != "approved":
            return await self._run_to_end(await self._ledger.get(action.id), activity, was_sent=True)
        due_since = time.monotonic()
        try:
            action = await self._follow(action, earlier)
            if action.state != "approved" or action.is_held_back:
                return action
            is_up = (
                await self._servers.ready(action.tool, self._ledger.timings.server_restart_wait) or self._servers.all_up
            )
            if not ((is_up or action.tool in self._servers.held) and await self._definitions.confirm(action)):
                return await self._give_up(action)
            async with self._rechecked(action) as recheck:
                if not self._is_free_to_repeat(action.tool):
                    self._servers.expect_call(action.tool, due_since)
                claimed = await self._ledger.change(action, self._claim(action, recheck))
                return await self._run_to_end(claimed, activity, was_sent=False, due_since=due_since)
        except Paused:
            return action if action.execution.was_held else await self._hold(action)
        except Stopped:
            activity.stop()
            return await self._ledger.change(action.id, withdraw_if_unsent)
        except TryLater:
            if (action := await self._ledger.get(action.id)).state != "withdrawn":
                raise
            return action  # raising would fail the job, and interrupt the other calls of the turn

    async def stop(self) -> None:
        tasks = [*self._in_flight.values(), *self._listening]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _follow(self, action: Action, earlier: Earlier) -> Action:
        """Hold a write back, release it or end it, according to the earlier writes' outcomes. May raise `Paused`."""
        writes = [each for each in earlier if each is None or (each.writes and self._writes(each.tool))]
        blockers = blockers_of(action, writes if self._writes(action.tool) else [])
        blocking = {blocker.action_id for blocker in blockers}
        ahead = [each for each in writes if each and each.id in blocking]
        if any(each.state in ("approved", "running") and not (each.is_held or each.is_held_back) for each in ahead):
            raise TryLater(f"The call before {action.ref} is about to start")
        if blockers and sum(each.is_held for each in ahead) == len(blockers) and not action.is_held_back:
            raise Paused  # only the pause is in its way, and `resume` starts them all in order
        if is_up_to_date(action, blockers):
            return action
        return await self._ledger.change(action, partial(follow_earlier_writes, blockers=blockers))

    @asynccontextmanager
    async def _rechecked(self, action: Action) -> AsyncIterator[Recheck]:
        """Judge the call again and yield the result, holding its lookups' locks so that it sees earlier calls' effects.

        The locks are taken in sorted order. If the recheck makes other lookups than expected, as when one lookup feeds
        the next, it starts over with those locks too.
        """
        keys = set(action.assessment.lookups)
        for tries_left in reversed(range(TRIES_TO_LOCK)):
            async with AsyncExitStack() as locks:
                for key in sorted(keys):
                    await locks.enter_async_context(self._locks.hold(f"lookup {key}"))
                recheck = await self._intake.recheck(action)
                if keys.issuperset(recheck.lookups) or not tries_left:
                    yield recheck
                    return
            keys.update(recheck.lookups)

    def _claim(self, action: Action, recheck: Recheck | None) -> Transition:
        return partial(execute.claim, revision=action.revision, writes=self._writes(action.tool), recheck=recheck)

    async def _give_up(self, action: Action) -> Action:
        """Fail a call because its server is down.

        The claim and the failure share one transaction. The claim was not rechecked, so it must not be found and sent
        after a crash.
        """
        ledger, why = self._ledger, message("Not run. The tool's server is down.")
        async with ledger.database.exclusively(f"giving up {action.ref}") as session:
            action = await ledger.change(action, self._claim(action, None), session)
            return await ledger.change(action, partial(execute.finish, state="failed", text=why, cause=why), session)

    async def _hold(self, action: Action) -> Action:
        """Mark the call as held by the pause.

        It takes the pause's lock. Otherwise a `resume` that is just finishing could miss the call, and nothing would
        wake it.
        """
        async with self._ledger.database.exclusively("pause") as session:
            if not await is_paused(session):
                raise TryLater(f"The pause ended as {action.ref} met it", 0)
            return await self._ledger.change(action, hold, session)

    async def _run_to_end(
        self, action: Action, activity: Activity, was_sent: bool, due_since: float | None = None
    ) -> Action:
        if action.state != "running":
            return action
        # A task of its own, so that losing the lock or the database does not also lose the tool's answer.
        self._in_flight[action.id] = task = asyncio.create_task(self._finish(action, activity, was_sent, due_since))
        task.add_done_callback(lambda _: self._in_flight.pop(action.id))
        return await asyncio.shield(task)

    async def _finish(self, action: Action, activity: Activity, was_sent: bool, due_since: float | None) -> Action:
        overdue: list[Overdue] = []
        # Always wait for a write's answer, even after Stop, since only the answer says what happened.
        with activity.in_flight(action, due_since) as call:
            try:
                async with nullcontext() if action.writes else activity.unless_stopped():
                    state, result = await self._send(call, was_sent, overdue)
            except Stopped:
                why = message("It only reads, so after Stop I did not wait for its answer.")
                state, result = "failed", ToolResult.of_the_bot(why)
        action = await self._store(action, state, result)
        for answer, is_repeat in overdue if action.state == "unknown" else ():
            self._listening.add(task := asyncio.create_task(self._store_late_answer(action, answer, is_repeat)))
            task.add_done_callback(self._listening.discard)
        return action

    async def _store_late_answer(self, action: Action, answer: LateAnswer, is_repeat: bool) -> None:
        with suppress(NoAnswer):
            result = await answer()
            if not (result.may_have_run or (result.is_error and is_repeat)):
                await self._store(action, "failed" if result.is_error else "done", result)

    async def _store(self, action: Action, state: State, result: ToolResult) -> Action:
        """Store the tool's answer, retrying on errors, since it exists only in this process's memory.

        It retries for as long as the database is down, and a few times for any other error. An error that lasts fails
        the job, whose next attempt finds the call unknown and asks people.
        """
        whole = (
            result.whole.model_dump_json(by_alias=True, exclude_none=True) if action.caller and result.whole else None
        )
        text = filtered(result.message or result.text, storable)
        finish = partial(execute.finish, state=state, text=text, result=whole, cause=result.cause)
        tries_left = TRIES_TO_STORE
        while True:
            try:
                return await self._ledger.change(action, finish)
            except psycopg.OperationalError:
                pass
            except Exception:
                log.exception("answer_not_stored", action=action.ref, outcome=state)
                tries_left -= 1
                if not tries_left:
                    raise
            await asyncio.sleep(0.5)

    async def _send(self, call: CallInFlight, was_sent: bool, overdue: list[Overdue]) -> tuple[State, ToolResult]:
        """Send the call to its tool, and return the resulting state and answer.

        It is sent a second time only if it is harmless to repeat. A try that timed out is appended to `overdue`.
        """
        action = call.action
        timeout = self._ledger.policy.rules_for(action.tool).timeout_seconds
        trouble = ToolResult.of_the_bot(message("The bot stopped while the call was running."))
        if not was_sent:  # the server may have been found dead during the claim
            await self._servers.ready(action.tool, self._ledger.timings.server_restart_wait)
        for is_repeat in (True,) if was_sent else (False, True):
            if is_repeat and not await self._may_repeat(action.tool):
                break
            try:
                pings_first = is_repeat or not self._is_free_to_repeat(action.tool)
                result = await self._servers.call(
                    action.tool,
                    action.arguments,
                    meta=meta_for(action),
                    timeout=timeout,
                    pings_first=pings_first,
                    due_since=None if is_repeat else call.due_since,
                    definition=action.assessment.definition,
                    last_check=partial(self._last_check, call, is_repeat),
                    on_progress=call.report if action.conversation else None,
                )
            except _TakenOver:
                log.warning("call_taken_over", action=action.ref)
                return "unknown", trouble  # storing this leaves the other replica's outcome as it is
            except NotSent as error:
                if not is_repeat:
                    return "failed", ToolResult.of_the_bot(message("Not run. {reason}", reason=reason_of(error)))
            except NoAnswer as error:
                trouble = ToolResult.of_the_bot(error.reason, error.cause)
                overdue += [(error.late_answer, is_repeat)] if error.late_answer else []
            else:
                if result.is_error and is_repeat and self._writes(action.tool):
                    # The error may be "already refunded", so it does not show whether the first try ran.
                    again = message("Sent again, it answered: {answer}", answer=result.message or result.text)
                    cause = joined([trouble.cause, message("Sent again, it answered with an error.")])
                    return "unknown", ToolResult.of_the_bot(joined([trouble.message or trouble.text, again]), cause)
                if result.may_have_run and self._writes(action.tool):
                    cause = message("The server answered with an error that may have come after the tool had run.")
                    return "unknown", ToolResult(result.text, cause=cause)
                return "failed" if result.is_error else "done", result
        return "unknown" if self._writes(action.tool) else "failed", trouble

    async def _last_check(self, call: CallInFlight, is_repeat: bool) -> None:
        """Check, just before sending, that the turn was not stopped and that no other replica has taken the call over.

        A replica that froze after its claim may wake when people have already said that the call did not run.
        """
        await self._demand_no_stop(call, is_repeat)
        while not self._locks.are_unbroken_since(call.since):
            with suppress(psycopg.OperationalError):
                if (await self._ledger.get(call.action.id)).state != "running":
                    raise _TakenOver
                return
            await asyncio.sleep(0.5)

    async def _demand_no_stop(self, call: CallInFlight, is_repeat: bool) -> None:
        """Raise `NotSent` if the requester has stopped the turn.

        The claim already checked this, so it checks again only for a repeat, or if the call has since waited for its
        server.
        """
        turn = call.action.turn
        if turn and (is_repeat or time.monotonic() - call.since > self._ledger.timings.fresh_claim):
            with suppress(psycopg.OperationalError):  # if the database is down, rely on the claim's check
                if await stopped_among(self._ledger.database, [turn]):
                    raise NotSent(message("The requester stopped it before it was sent."))

    def _writes(self, tool: str) -> bool:
        spec = self._servers.specs.get(tool)
        return not (spec and spec.read_only)

    def _is_free_to_repeat(self, tool: str) -> bool:
        return not self._writes(tool) and self._ledger.policy.rules_for(tool).idempotent is not False

    async def _may_repeat(self, tool: str) -> bool:
        said = self._ledger.policy.rules_for(tool).idempotent
        if said is False or not await self._servers.ready(tool, self._ledger.timings.server_restart_wait):
            return False
        spec = self._servers.specs[tool]
        return spec.read_only or ((said or spec.idempotent) and not await is_paused(self._ledger.database))
