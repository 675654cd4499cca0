"""Takes one agent's events from Temporal, and gives each attempt a task."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import count
from time import monotonic
from weakref import WeakValueDictionary

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from kavach.agents.cluster.agent import ClusterAgent
from kavach.agents.cluster.attempt import Attempt
from kavach.agents.cluster.leases import Lease, Next
from kavach.agents.cluster.storage import Windows
from kavach.agents.cluster.versions import Sweep, drop_sources, keep_source
from kavach.agents.cluster.workflow import ATTEMPT, EventWorkflow, queue_of
from kavach.agents.edits.start import source_of
from kavach.agents.stores import StoreError
from kavach.interp.tasks.tasks import Task, current, detach

_BEATS = 4  # in the time after which a silent worker is replaced
_POLLS = 2  # of each kind; each that a frozen worker has open takes a task, and keeps it for a heartbeat
_CACHED_WORKFLOWS = 500  # which need no replay for their next step
_BUSY_SECONDS = 1
_OVERDUE_BEATS = 6
_WAKES_SECONDS = 0.2
_SWEEP_SECONDS = 2
_NEWS_SECONDS = 10
_EXPIRY_SECONDS = 3_600
_GOODBYE_SECONDS = 3


class AgentWorker:
    """The worker of one agent in this process. `failed` is told if Temporal will hand it no more events."""

    def __init__(self, agent: ClusterAgent, most_events: int, failed: Callable[[str], None]) -> None:
        self._agent = agent
        self._link, self._leases, self._context = link, leases, _ = agent.link, agent.leases, agent.context
        self._scheduler = current().scheduler
        self._most_events = most_events
        self._failed = failed
        self._patience_ms = link.heartbeat * 1000
        self._run = link.call(leases.new_run)
        self._ids = count(self._run << 36)
        self._windows: Windows = WeakValueDictionary()
        self._histories = None
        if any(history.key for history in agent.config.rules.histories):
            from kavach.agents.cluster.histories import WorkerHistories

            self._histories = WorkerHistories(agent.config)
        self._fences: dict[int, int] = {}
        self._tasks: set[Task] = set()
        self._news_place = 0
        self._renewed = monotonic()
        self._replaces_from = 0.0
        self._stop = asyncio.Event()
        self._places = asyncio.Semaphore(most_events)
        self._sweep = Sweep(leases, agent.config.version)
        self._source = source_of(agent.config)
        link.call(self._renew)
        link.call(self._resume_stopped)
        self._tending = link.start(self._tend())
        self._serving = link.start(self._serve(link.reach_temporal()))

    def begin_to_stop(self) -> None:
        self._link.loop.call_soon_threadsafe(self._stop.set)
        self._agent.ask_again()  # so that the events which wait for this agent's rest

    def join(self) -> None:
        """Waits until it has let go of every event, and for a moment longer to tell Temporal and the store."""
        while self._tasks:
            next(iter(self._tasks)).join()
        self._link.wait(self._link.start(self._say_goodbye()))

    def _renew(self) -> None:
        self._leases.renew(self._run, self._context.version, self._patience_ms, self._fences.copy())
        if self._was_away:
            self._replaces_from = monotonic() + self._link.heartbeat
        self._renewed = monotonic()

    @property
    def _was_away(self) -> bool:
        """If the store was, so that leases ran out, their workers deserve a heartbeat's time to renew them."""
        return monotonic() - self._renewed > self._link.heartbeat * (_BEATS - 1) / _BEATS

    def _resume_stopped(self) -> None:
        """As a start on one machine does. This may be the program that can finish them."""
        for leased in self._leases.stopped():
            if not leased.row.is_set_aside:
                self._leases.resume(leased)

    # In tasks

    def _begin(self, event: int, done: Future[Next]) -> None:
        def on_end(task: Task) -> None:
            self._tasks.remove(task)
            done.set_result(task.value if task.problem is None else 1)

        if not done.set_running_or_notify_cancel():
            return
        if self._context.is_closing or self._scheduler.ending is not None:
            return done.set_result(0)
        self._tasks.add(task := detach(partial(self._attempt, event), self._context.outside, scheduler=self._scheduler))
        task.on_end = on_end

    def _attempt(self, event: int) -> Next:
        def claim() -> Lease | Next:
            may_replace = not self._was_away and monotonic() >= self._replaces_from
            return self._leases.claim(event, self._context.version, self._patience_ms, may_replace)

        if event in self._fences:  # Temporal has given up an attempt that goes on here
            return 1
        try:
            lease = self._link.call(claim)
        except StoreError:
            return 1
        if not isinstance(lease, Lease):
            return lease
        self._fences[event] = lease.fence
        try:
            return Attempt(self._agent, lease, self._ids, self._windows, self._histories, self._send_wakes_now).run()
        finally:
            if self._fences.get(event) == lease.fence:
                del self._fences[event]

    def _send_wakes_now(self) -> None:
        """An event has sent a signal or left its turn, so the next need not wait for this worker's next look."""
        self._link.start(self._send_wakes())

    # On the link's loop

    async def _serve(self, client: Client) -> None:
        """It polls the agent's queue, and one for the events that only its version of the program should run."""
        queue, version = self._leases.queue, self._context.version
        beat = timedelta(seconds=self._link.heartbeat / _BEATS)
        polling = partial(
            Worker,
            client,
            activities=[self._take],
            build_id=version,  # or the library hashes every loaded module, which takes seconds
            max_concurrent_activities=self._most_events,
            max_concurrent_activity_task_polls=_POLLS,
            max_concurrent_workflow_task_polls=2 * _POLLS,
            nonsticky_to_sticky_poll_ratio=0.5,  # half are for the workflows in its cache
            max_cached_workflows=_CACHED_WORKFLOWS,
            sticky_queue_schedule_to_start_timeout=beat,  # for which those wait for it, though it may have died
            debug_mode=True,  # a workflow's steps run on this loop, and not in threads that watch for a deadlock
            max_heartbeat_throttle_interval=beat,
            disable_eager_activity_execution=True,
        )
        try:
            workers = [
                polling(task_queue=queue, workflows=[EventWorkflow], workflow_runner=UnsandboxedWorkflowRunner()),
                polling(task_queue=queue_of(queue, version)),
            ]
            running = asyncio.gather(*[worker.run() for worker in workers])
            running.add_done_callback(lambda _: self._stop.set())
            await self._stop.wait()
            if not running.done():
                await asyncio.gather(*[worker.shutdown() for worker in workers])
            await running
        except Exception as error:
            why = f"{self._link.temporal} gives this worker no events: {error.__cause__ or error}"
            self._scheduler.outside.post(partial(self._failed, why))

    @activity.defn(name=ATTEMPT)
    async def _take(self, event: int) -> Next:
        """Only the fence stops an attempt. One that Temporal has given up may still hold its lease, and end well."""
        attempt = asyncio.create_task(self._hand_to_a_task(event))
        while not attempt.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([attempt], timeout=self._link.heartbeat / _BEATS)
            # Without the store it falls silent, since a worker that can reach that should have the event.
            if not attempt.done() and not self._link.is_down(self._link.database.name):
                activity.heartbeat()
        return attempt.result()

    async def _hand_to_a_task(self, event: int) -> Next:
        """If a long call of a library function keeps it from its turn, it goes back, for another worker."""
        async with self._places:  # which the two queues share
            done: Future[Next] = Future()
            self._scheduler.outside.post(partial(self._begin, event, done))
            ended = asyncio.wrap_future(done)
            await asyncio.wait([ended], timeout=_BUSY_SECONDS)
            return 0 if done.cancel() else await ended

    async def _tend(self) -> None:
        wake_overdue = partial(self._leases.wake_overdue, _OVERDUE_BEATS * self._patience_ms)
        renew = partial(asyncio.to_thread, self._renew)  # in a thread of its own, or it would queue behind the claims
        await asyncio.gather(
            self._every(self._link.heartbeat / _BEATS, partial(self._watch, self._link.database.name, renew)),
            self._every(
                self._link.heartbeat / _BEATS, partial(self._watch, self._link.temporal, self._link.ask_temporal)
            ),
            self._every(_WAKES_SECONDS, self._send_wakes),
            self._every(self._link.heartbeat, partial(self._link.query, wake_overdue)),
            self._every(_SWEEP_SECONDS, partial(self._link.query, self._sweep.go_on)),
            self._every(self._link.heartbeat, partial(self._link.query, self._tend_sources)),
            self._every(_NEWS_SECONDS, partial(self._link.query, self._drop_old_news)),
            self._every(_EXPIRY_SECONDS, partial(self._link.query, self._expire)),
        )

    def _expire(self) -> None:
        self._leases.expire(self._histories.longest_within if self._histories else 0)

    async def _every(self, seconds: float, work: Callable[[], Awaitable[None]]) -> None:
        while True:
            began = monotonic()
            with suppress(StoreError):  # of which `_watch` tells
                await work()
            await asyncio.sleep(began + seconds - monotonic())

    async def _watch(self, server: str, use: Callable[[], Awaitable[object]]) -> None:
        """Says when a server is lost or back. An idle worker would otherwise not say why it gets nothing."""
        trouble = None
        try:
            await use()
        except StoreError as error:
            trouble = error
        self._link.note(server, trouble)

    async def _send_wakes(self) -> None:
        while wakes := await self._link.query(self._leases.due):
            await self._link.send(self._leases, wakes)

    def _tend_sources(self) -> None:
        """If this worker has been out of reach, another may have taken it for dead and dropped its source."""
        keep_source(self._link, self._leases.store, self._source)
        drop_sources(self._leases.store)

    def _drop_old_news(self) -> None:
        self._news_place = self._leases.drop_old_news(self._news_place)

    async def _say_goodbye(self) -> None:
        self._tending.cancel()
        with suppress(StoreError):
            await self._link.query(partial(self._leases.leave, self._run))
        await asyncio.wait([asyncio.wrap_future(self._serving)], timeout=_GOODBYE_SECONDS)
