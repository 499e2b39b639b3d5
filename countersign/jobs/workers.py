"""Runs the jobs, retries them until they succeed, and takes over those of workers that died."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping

import procrastinate
import psycopg
import structlog
from procrastinate.jobs import Job as QueuedJob
from procrastinate.worker import Worker

from countersign.db.database import Database
from countersign.db.job import QUEUES, Job, TryLater
from countersign.jobs.connector import SharedListening
from countersign.jobs.local_dispatch import LocalDispatcher
from countersign.timings import Timings

log = structlog.get_logger()

Handler = Callable[..., Awaitable[None]]
OnFailing = Callable[[int, Job], Awaitable[None]]  # told of a job that keeps failing, with its id

SLOTS = {"agent": 128, "calls": 128, "slack": 32, "email": 8, "pager": 4, "files": 4}
ATTEMPTS_BEFORE_TELLING = 3


class _UntilItWorks(procrastinate.BaseRetryStrategy):
    def __init__(self, timings: Timings) -> None:
        self._timings = timings

    def get_retry_decision(self, *, exception: BaseException, job: QueuedJob) -> procrastinate.RetryDecision:
        if isinstance(exception, TryLater) and exception.seconds is not None:
            seconds = exception.seconds
        elif isinstance(exception, psycopg.OperationalError | asyncio.CancelledError):
            seconds = 0.5
        else:
            seconds = min(0.5 * 2 ** min(job.attempts, 10), self._timings.longest_job_backoff)
        return procrastinate.RetryDecision(retry_in={"milliseconds": int(seconds * 1000)})


class Workers:
    def __init__(
        self, database: Database, handlers: Mapping[str, Handler], on_failing: OnFailing, grace_seconds: float
    ) -> None:
        self._grace_seconds = grace_seconds
        self._on_failing = on_failing
        self._database = database
        self._timings = database.timings
        self._handlers = handlers
        self._app = procrastinate.App(connector=SharedListening(database.listener, SLOTS))
        for task, queue in QUEUES.items():
            self._app.task(name=task, queue=queue, retry=_UntilItWorks(self._timings), pass_context=True)(self._perform)
        self._workers: dict[str, Worker] = {}
        self._supervisors: list[asyncio.Task[None]] = []
        self._stopping = False
        self._performing: set[int | None] = set()
        self._unaccounted: dict[int, float] = {}

        self._dispatcher = LocalDispatcher(database, SLOTS, self._worker_id, self._attempt)

    @property
    def alive(self) -> bool:
        return len(self._workers) == len(SLOTS) and all(worker.worker_id for worker in self._workers.values())

    async def start(self) -> None:
        await self._app.open_async(self._database.pool)
        self._database.starter = self._dispatcher
        self._supervisors = [asyncio.create_task(self._supervise(queue)) for queue in SLOTS]

    async def stop(self) -> None:
        """Take no new job, and give those in hand time to end."""
        self._stopping = True
        await asyncio.gather(self._stop_workers(), self._dispatcher.stop(self._grace_seconds))

    async def _stop_workers(self) -> None:
        while not all(supervisor.done() for supervisor in self._supervisors):
            for worker in self._workers.values():
                worker.stop()  # again and again, since a worker that is still starting forgets it
            await asyncio.wait(self._supervisors, timeout=0.1)

    async def rescue(self) -> None:
        """Requeue the jobs of dead workers, and our own whose ending an outage kept from being stored."""
        ours = [worker.worker_id for worker in self._workers.values()]
        # A worker's own heartbeat ends for good at its first error, while the worker goes on. This one stands in.
        taken = await self._database.rows(
            """WITH beat AS (UPDATE procrastinate_workers SET last_heartbeat = now() WHERE id = ANY(%(ours)s::bigint[]))
               SELECT id FROM procrastinate_jobs WHERE status = 'doing' AND worker_id = ANY(%(ours)s::bigint[])""",
            {"ours": ours},
        )
        now = time.monotonic()
        idle = {row["id"] for row in taken} - self._performing - self._dispatcher.in_hand
        self._unaccounted = {job_id: self._unaccounted.get(job_id, now) for job_id in idle}
        await self._database.rows(
            """UPDATE procrastinate_jobs job SET status = 'todo', worker_id = NULL, attempts = attempts + 1
               WHERE status = 'doing' AND (id = ANY(%(lost)s::bigint[]) OR NOT EXISTS (
                   SELECT FROM procrastinate_workers worker
                   WHERE worker.id = job.worker_id AND last_heartbeat > now() - make_interval(secs => %(stalled)s)))""",
            {
                "lost": [
                    job_id
                    for job_id, since in self._unaccounted.items()
                    if now - since > self._timings.worker_heartbeat_every
                ],
                "stalled": self._timings.worker_stalled_after,
            },
        )

    async def _supervise(self, queue: str) -> None:
        """A worker exits for good when Postgres is away for long, so start another."""
        while not self._stopping:
            self._workers[queue] = worker = Worker(
                self._app,
                queues=[queue],
                name=queue,
                concurrency=SLOTS[queue],
                fetch_job_polling_interval=0.5,  # for retries that fall due: a new job wakes it
                update_heartbeat_interval=self._timings.worker_heartbeat_every,
                stalled_worker_timeout=600,
                shutdown_graceful_timeout=self._grace_seconds,
                delete_jobs="always",
                install_signal_handlers=False,
            )
            try:
                await worker.run()
            except Exception as error:
                log.warning("worker_stopped", queue=queue, error=type(error).__name__)
            del self._workers[queue]
            if not self._stopping:
                await asyncio.sleep(1)

    def _worker_id(self, queue: str) -> int | None:
        worker = self._workers.get(queue)
        return worker.worker_id if worker and not self._stopping else None

    async def _perform(self, context: procrastinate.JobContext, ids: list[str | int]) -> None:
        job = context.job
        self._performing.add(job.id)
        try:
            await self._attempt(job.task_name, ids, job)
        finally:
            self._performing.discard(job.id)

    async def _attempt(self, task: str, ids: list[str | int], queued: QueuedJob | None = None) -> None:
        try:
            await self._handlers[task](*ids)
        except (TryLater, psycopg.OperationalError) as delay:
            log.warning("job_delayed", task=task, ids=ids, reason=str(delay) or type(delay).__name__)
            raise
        except Exception:
            log.exception("job_failed", task=task, ids=ids)
            if queued and queued.id and queued.attempts + 1 >= ATTEMPTS_BEFORE_TELLING:
                await self._on_failing(queued.id, Job(task, tuple(ids)))
            raise
