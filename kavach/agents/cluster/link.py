"""A process's connections to a cluster's two servers, Temporal and PostgreSQL.

Temporal's client has a thread and a loop of its own, so a handler that computes for long misses no heartbeat.
Statements run in a few more threads, while only the task that needs them waits.
"""

import asyncio
import secrets
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial
from typing import Any, TypeVar

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, GetSystemInfoRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from kavach.agents.cluster.leases import Leases, Wake
from kavach.agents.cluster.workflow import EventWorkflow
from kavach.agents.settings import Cluster
from kavach.agents.stores import StoreError, Unreachable
from kavach.agents.stores.database import Session, database_of
from kavach.agents.wording import one_line
from kavach.interp.tasks.tasks import Line, Task, current, sleep

T = TypeVar("T")

PAUSE = 0.25  # seconds between tries
_SILENT = "it does not answer"
_TIMEOUT = timedelta(seconds=5)
_THREADS = 4
_MOST_SIGNALS_AT_ONCE = 16
_LAST_SIGNALS_SECONDS = 2
_UNMARKED_SECONDS = 1  # for which a new event's signal stays in the store, since its claim mostly takes it out by then
_TEMPORAL_ERRORS = (RPCError, RuntimeError, TimeoutError)  # the client fails to connect with a plain `RuntimeError`
_SILENCE = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED, RPCStatusCode.UNKNOWN)


@cache
def _quiet_runtime() -> Runtime:
    """The default one prints each failed poll."""
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


class Link:
    """The connections of one process. It runs statements, sends signals, and reports a server that is lost or back."""

    def __init__(self, cluster: Cluster) -> None:
        self.heartbeat = cluster.heartbeat
        self.database = database_of(cluster)
        self.sender = secrets.randbits(62) + 1
        self.loop = asyncio.new_event_loop()
        self.temporal = f"Temporal at {cluster.temporal}"
        self._address = cluster.temporal
        self._scheduler = current().scheduler
        self._outside = self._scheduler.outside
        self._threads = ThreadPoolExecutor(_THREADS, "kavach store")
        self._client: Client | None = None
        self._probe: Future[Client] | None = None
        self._signals = asyncio.Semaphore(_MOST_SIGNALS_AT_ONCE)
        self._sending: set[Future[None]] = set()
        self._unmarked: dict[Leases, list[Wake]] = {}  # of new events: sent, and perhaps still in the store
        self._attendance: Session | None = None
        self._attending = threading.Lock()
        self._callers: dict[Task, Future[Any]] = {}
        self._down: dict[str, None] = {}
        self._refusals: set[str] = set()  # that have been reported
        self._is_closed = False
        self._thread = threading.Thread(target=self.loop.run_forever, name="kavach temporal", daemon=True)
        self._thread.start()
        self.loop.call_soon_threadsafe(self._watch_store, False)

    def close(self) -> None:
        """A signal that is not sent by now is left to the workers."""
        give_up = time.monotonic() + _LAST_SIGNALS_SECONDS
        while self._sending and time.monotonic() < give_up:
            time.sleep(0.01)
        if self._unmarked and not self._down:
            wait([self.start(self._mark_all())], give_up - time.monotonic())
        self._is_closed = True
        self._threads.shutdown(cancel_futures=bool(self._down))
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        if self._attendance:
            self._attendance.close()
        self.database.close()

    # For tasks

    def wait(self, future: Future[T]) -> T:
        """Cancelling the task leaves the work to finish unheard."""
        task, line = current(), Line()
        future.add_done_callback(lambda _: self._outside.post(lambda: task.wake() if line else None))
        self._outside.pending += 1
        try:
            task.suspend(line)
        finally:
            self._outside.pending -= 1
        return future.result()

    def call(self, work: Callable[[], T]) -> T:
        """Raises `Unreachable` if the store falls silent meanwhile."""
        future = self.begin(work)
        self._callers[task := current()] = future
        try:
            return self.wait(future)
        finally:
            del self._callers[task]

    def _give_up_calls(self) -> None:
        for task, future in self._callers.items():
            if not future.done():
                task.interrupt(Unreachable(self.database.name, _SILENT, maybe_done=not future.cancel()))

    def insist(self, work: Callable[[], T]) -> T:
        """Like `call`, but it waits for a store that cannot be reached."""
        return self.patiently(lambda: self.call(work), sleep)

    def reach_temporal(self) -> Client:
        """Raises `Unreachable` unless it answers now. Tasks that ask together share one question."""
        if self._probe is None or self._probe.done():
            self._probe = self.start(self.ask_temporal())
        return self.wait(self._probe)

    def is_down(self, server: str) -> bool:
        return server in self._down

    # For any thread

    def begin(self, work: Callable[[], T]) -> Future[T]:
        return self._threads.submit(work)

    def start(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def patiently(self, work: Callable[[], T], pause: Callable[[float], None] = time.sleep) -> T:
        """Tries until the store can be reached, or the run is cut short."""
        while True:
            try:
                found = work()
            except Unreachable as error:
                if self._is_closed or self._scheduler.ending is not None:
                    raise
                self.note(self.database.name, error)
                pause(PAUSE)
            else:
                self.note(self.database.name, None)
                return found

    def note(self, server: str, trouble: StoreError | None) -> None:
        """Says once that a server is lost, and once that it is back."""
        say = self._scheduler.console.write_error
        if trouble is None and self._down.pop(server, True) is None:
            say(f"{server[0].upper()}{server[1:]} is back.\n")
        elif trouble is not None and server not in self._down:
            self._down[server] = None
            say(one_line(f"warning: {trouble}. No effect starts until it is back") + "\n")

    def note_refusal(self, why: str) -> None:
        """Says once why Temporal will not start a workflow."""
        if why not in self._refusals:
            self._refusals.add(why)
            words = f"{self.temporal} refuses to start a workflow: {why}. Its event is kept, and workers try again"
            self._scheduler.console.write_error(one_line(f"warning: {words}") + "\n")

    def attend(self) -> None:
        """Holds the lock by which others know that this process will collect the results of its sends."""
        with self._attending:
            if self._attendance is None or not self._attendance.is_open:
                if self._attendance:
                    self._attendance.close()
                self._attendance = self.database.connect()
                self._attendance.run("SELECT pg_advisory_lock(%s)", self.sender)

    def send_soon(self, leases: Leases, wake: Wake) -> None:
        """The signal of a new event."""
        self._sending.add(sending := self.start(self._send_new(leases, wake)))
        sending.add_done_callback(self._sending.discard)

    # On the loop

    def _watch_store(self, was_silent: bool) -> None:
        """A statement may wait for a frozen worker's lock for as long as a heartbeat."""
        name, is_silent = self.database.name, self.database.longest_wait() > self.heartbeat + _TIMEOUT.total_seconds()
        if is_silent:
            self.note(name, Unreachable(name, _SILENT))
            self._outside.post(self._give_up_calls)
            if self._is_closed or self._scheduler.ending is not None:
                self.database.break_off()
        elif was_silent:
            self.note(name, None)
        self.loop.call_later(1, self._watch_store, is_silent)

    async def query(self, work: Callable[[], T]) -> T:
        if self._is_closed:
            raise StoreError("the run has ended")
        return await asyncio.wrap_future(self.begin(work))

    async def send(self, leases: Leases, wakes: list[Wake]) -> None:
        """Those that do not get through stay in the store, where a worker finds them."""
        were_sent = await asyncio.gather(*[self._signal(leases, wake) for wake in wakes])
        if sent := [wake for wake, was_sent in zip(wakes, were_sent, strict=True) if was_sent]:
            await self._mark(leases, sent)

    async def _send_new(self, leases: Leases, wake: Wake) -> None:
        if await self._signal(leases, wake):
            if not self._unmarked:
                self.loop.call_later(_UNMARKED_SECONDS, lambda: self.start(self._mark_all()))
            self._unmarked.setdefault(leases, []).append(wake)

    async def _mark_all(self) -> None:
        unmarked, self._unmarked = self._unmarked, {}
        await asyncio.gather(*[self._mark(leases, sent) for leases, sent in unmarked.items()])

    async def _mark(self, leases: Leases, sent: list[Wake]) -> None:
        with suppress(StoreError):
            await self.query(partial(leases.sent, sent))

    async def _signal(self, leases: Leases, wake: Wake) -> bool:
        assert self._client is not None
        async with self._signals:
            try:
                await self._client.start_workflow(
                    EventWorkflow.run,
                    args=[wake.event, self.heartbeat],
                    id=wake.workflow,
                    task_queue=leases.queue,
                    task_timeout=timedelta(seconds=min(self.heartbeat, 60)),
                    start_signal="wake",
                    start_signal_args=[wake.event],
                    rpc_timeout=_TIMEOUT,
                )
            except _TEMPORAL_ERRORS as error:
                if isinstance(error, RPCError) and error.status not in _SILENCE:  # an outage is reported elsewhere
                    why = one_line(error.message).rstrip(".") or error.status.name
                    with suppress(StoreError):
                        await self.query(partial(leases.refused, wake, why))
                    self.note_refusal(why)
                return False
        return True

    async def ask_temporal(self) -> Client:
        try:
            async with asyncio.timeout(_TIMEOUT.total_seconds()):
                if self._client is None:
                    self._client = await self._connect()
                await self._client.workflow_service.get_system_info(GetSystemInfoRequest(), timeout=_TIMEOUT)
        except _TEMPORAL_ERRORS as error:
            raise Unreachable(self.temporal, _cause(error)) from None
        return self._client

    async def _connect(self) -> Client:
        """The namespace, a key and TLS come from Temporal's own variables."""
        try:
            options = ClientConfig.load_client_connect_config(disable_file=True)
            options["target_host"] = self._address
            client = await Client.connect(**options, runtime=_quiet_runtime())
        except (OSError, ValueError) as error:
            raise RuntimeError(f"a `TEMPORAL_` variable or the address is wrong ({error})") from None
        await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
        return client


def _cause(error: Exception) -> str:
    """A failure to connect comes as the debugging text of several nested errors."""
    words = str(error)
    if "InvalidContentType" in words:
        return "it does not speak TLS, which `TEMPORAL_TLS` or `TEMPORAL_API_KEY` turns on"
    return (
        words.rpartition('message: "')[2].partition('"')[0] if 'message: "' in words else words or "it does not answer"
    )
