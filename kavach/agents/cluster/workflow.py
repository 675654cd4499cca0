"""An event as Temporal sees it: a number, and attempts to run it. Nothing else is ever in its history.

Running workflows replay this code, so a change to the commands that it gives needs `workflow.patched`.
"""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ATTEMPT = "attempt"
_LONGEST_ATTEMPT = timedelta(days=3650)  # the heartbeat is what finds a lost one
_RETRIES = RetryPolicy(initial_interval=timedelta(milliseconds=100), maximum_interval=timedelta(seconds=2))


@workflow.defn(name="KavachEvent", sandboxed=False)
class EventWorkflow:
    def __init__(self) -> None:
        self._event = 0
        self._is_woken = False

    @workflow.signal
    def wake(self, event: int) -> None:
        """A key that was forgotten, and is sent again, brings a later event to the same workflow."""
        self._event, self._is_woken = max(self._event, event), True

    @workflow.run
    async def run(self, event: int, heartbeat: int) -> None:
        """An attempt gives the seconds until the next, or None when the event is over."""
        self._event = max(self._event, event)
        while not workflow.info().is_continue_as_new_suggested():
            self._is_woken = False
            seconds: float | None = await workflow.execute_activity(
                ATTEMPT,
                self._event,
                start_to_close_timeout=_LONGEST_ATTEMPT,
                heartbeat_timeout=timedelta(seconds=heartbeat),
                retry_policy=_RETRIES,
            )
            if seconds is None and not self._is_woken:
                return
            if seconds:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._is_woken, timeout=seconds)
        workflow.continue_as_new(args=[self._event, heartbeat])
