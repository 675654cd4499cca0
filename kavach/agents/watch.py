"""How timelines, telemetry and a server's metrics learn what agents do."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kavach.light_dataclass import light_dataclass

if TYPE_CHECKING:
    from kavach.agents.config import AgentConfig
    from kavach.agents.ending import Ending
    from kavach.agents.finished_call import FinishedCall
    from kavach.agents.journal.step import Step
    from kavach.agents.masking import Masks
    from kavach.agents.stores.postgres import PostgresStore
    from kavach.agents.stores.rows import ApprovalRow, EventRow
    from kavach.interp.values import Value


@light_dataclass
class EventRun:
    """The facts about one run of an event: its first, or one after a restart."""

    id: str  # the event's, such as `Desk-7`
    agent: AgentConfig
    row: EventRow  # as it was when the run began
    args: list[Value]
    masks: Masks
    is_new: bool
    is_durable: bool
    waits: dict[str, int]  # by a call's id, since when it has waited for a person or a timer in earlier runs
    shared: PostgresStore | None  # its store, in a cluster
    attempt: int  # its fence, in a cluster
    now: Callable[[], int]  # the agent's time in milliseconds
    trace: object = None  # which a watcher may set in `began`, for the event's tasks


class Watcher:
    """An observer of events and their calls. It never waits. Add it to `AgentContext.watchers` before agents start."""

    def began(self, run: EventRun) -> None: ...

    def resumed(self, run: EventRun, was_parked: bool) -> None:
        """A run that is not the event's first is about to replay it."""

    def calling(self, run: EventRun, step: Step) -> None:
        """A call comes to the gate, in the task that will run it. One whose outcome is replayed does not."""

    def asked(self, run: EventRun, request: ApprovalRow) -> None:
        """A call waits for this request, or a call in doubt has been left for an operator."""

    def called(self, run: EventRun, finished: FinishedCall) -> None:
        """A gated call, or one of a state, is over. A replay reports none again."""

    def called_ungated(self, run: EventRun, finished: FinishedCall) -> None:
        """Any other call that `calling` told of is over, such as a signal."""

    def queued(self, run: EventRun, is_queued: bool) -> None:
        """The event begins to wait for its turn, or has it."""

    def ended(self, run: EventRun, ending: Ending, now: int) -> None: ...

    def parked(self, run: EventRun) -> None:
        """A worker has let go of the event, and goes on. One that is suspended as its process ends is not reported."""
