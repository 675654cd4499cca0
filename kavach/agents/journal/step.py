"""A call while it is an open step of its event."""

from collections.abc import Callable

from kavach.agents.forms import Likeness
from kavach.agents.journal.replay_order import ReplayOrder
from kavach.agents.masking import Shown
from kavach.agents.stores.rows import Entry
from kavach.agents.wait import Wait, WaitKind
from kavach.interp.effects import Call
from kavach.interp.tasks.tasks import Task
from kavach.light_dataclass import light_dataclass


@light_dataclass
class Step:
    """One call of a running event, from when a task makes it until that task has the outcome."""

    id: str  # such as `Desk-7-2`
    call: Call
    shown: Shown  # as the handler made it, which is how the journal knows it
    given: Shown  # as the implementation gets it, which is what people are shown
    likeness: Likeness
    entry: Entry  # as the journal has it
    caller: Task
    order: ReplayOrder
    joins: bool  # it is a send to an agent that would know it again after a crash
    is_repeatable: bool  # it is harmless or idempotent, or it joins
    can_be_in_doubt: bool  # a read cannot, but an idempotent method can, since it is safe only with its key
    wait: Wait | None = None
    was_cut_off: bool = False  # in an earlier run
    is_held: bool = False  # behind a call in doubt
    on_wait: Callable[[Wait | None], None] | None = None  # which a watcher may set, to hear of each wait

    def rest(self, wait: Wait | None) -> None:
        """Says what the call waits for, or with None that it goes on."""
        self.wait = wait
        if self.on_wait:
            self.on_wait(wait)
        self.order.set_resting(self.entry.key, wait is not None)

    def wait_in_line(self, wait: Callable[[], object]) -> None:
        """Waits for room under a limit. A watcher hears of it, but it is no `rest`: its event must stay in memory."""
        if self.on_wait:
            self.on_wait(Wait(WaitKind.ROOM))
        wait()
        if self.on_wait:
            self.on_wait(None)
