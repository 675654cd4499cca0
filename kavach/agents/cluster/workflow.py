"""An event as Temporal sees it: a number, and attempts to run it. Nothing else is ever in its history.

Running workflows replay this code, so a change to the commands that it gives needs `workflow.patched`.
"""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from kavach.agents.cluster.leases import Next

ATTEMPT = "attempt"
_LONGEST_ATTEMPT = timedelta(days=3650)  # the heartbeat is what finds a lost one
_RETRIES = RetryPolicy(initial_interval=timedelta(milliseconds=100), maximum_interval=timedelta(seconds=2))


def queue_of(queue: str, version: str) -> str:
    return f"{queue}-{version}"


@workflow.defn(name="KavachEvent", sandboxed=False)
class EventWorkflow:
    """Makes attempts at one event until one says that it is over, with a timer or a signal between them."""

    def __init__(self) -> None:
        self._event = 0
        self._is_woken = False

    @workflow.signal
    def wake(self, event: int) -> None:
        """A key that was forgotten, and is sent again, brings a later event to the same workflow."""
        self._event, self._is_woken = max(self._event, event), True

    @workflow.run
    async def run(self, event: int, heartbeat: int) -> None:
        self._event = max(self._event, event)
        version = None
        while not workflow.info().is_continue_as_new_suggested():
            self._is_woken = False
            then = await self._attempt(version, timedelta(seconds=heartbeat))
            if then is None and not self._is_woken:
                return
            version = then if isinstance(then, str) else None
            if then and not isinstance(then, str):
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._is_woken, timeout=then)
        workflow.continue_as_new(args=[self._event, heartbeat])

    async def _attempt(self, version: str | None, heartbeat: timedelta) -> Next:
        """If no worker of this `version` takes it soon, they may all have stopped, so it is offered to any again."""
        try:
            then: Next = await workflow.execute_activity(
                ATTEMPT,
                self._event,
                task_queue=version and queue_of(workflow.info().task_queue, version),
                schedule_to_start_timeout=heartbeat if version else None,
                start_to_close_timeout=_LONGEST_ATTEMPT,
                heartbeat_timeout=heartbeat,
                retry_policy=_RETRIES,
            )
        except ActivityError:
            return 0
        return then
