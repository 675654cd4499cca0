"""A dry replay, which tells whether some version of a handler can take an event up.

It is a run like any other, but that its writes go nowhere and that it ends where the journal does. A replay starts no
call until it has handed back all that was recorded, so it never comes to make one.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from kavach.agents.config import AgentConfig
from kavach.agents.events.bridge import Code
from kavach.agents.events.event import Event
from kavach.agents.gate.approvals import Approvals
from kavach.agents.gate.cases import Cases
from kavach.agents.gate.gate import Resources
from kavach.agents.gate.totals import Plan, load_totals
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.replay_order import ReplayOrder
from kavach.agents.stores import Store, StoreError
from kavach.agents.stores.conversations import Conversations
from kavach.agents.stores.rows import Change, Entry, EventRow
from kavach.agents.stores.storage import AgentStorage
from kavach.agents.stores.wakes import Wakes
from kavach.agents.stores.write_queue import WriteQueue
from kavach.check.built_in import Journaled
from kavach.check.symbols import Function
from kavach.check.types import UNIT
from kavach.interp.effects import Call, Direct
from kavach.interp.errors import Cancelled, Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Value


class _ReadOnly(WriteQueue):
    """Reads a store, and drops what is written."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def write(self, *changes: Change) -> None:
        pass

    def close(self) -> None:
        pass


class DryStorage(AgentStorage):
    """The storage of a trial."""

    is_stored = is_durable = True

    def __init__(self, store: Store, identity: str, now: Callable[[], int]) -> None:
        self.requests = self.events = _ReadOnly(store)
        self.identity = identity
        self.ids: Iterator[int] = count(1)
        self.wakes = Wakes()
        self._now = now

    def now(self) -> int:
        return self._now()

    def saw(self, moment: int) -> None:
        pass


class DryCases(Cases):
    """Looks each case up when it is needed, so that a trial costs nothing for those of other events."""

    def __init__(self, storage: DryStorage) -> None:
        super().__init__(storage.requests, False, lambda: None)

    def may_have(self, row: EventRow, entry: Entry) -> bool:
        return True


def dry_resources(agent: AgentConfig, plan: Plan, storage: DryStorage, parameters: list[Value]) -> Resources:
    """All that an event runs with, made as for a real run and shared with none."""
    return Resources(
        agent=agent,
        storage=storage,
        totals=load_totals(agent.rules.limits, plan, storage, None),
        approvals=Approvals(storage, agent.deployment),
        conversations=Conversations(storage.requests, False),
        audit=None,
        cases=DryCases(storage),
        parameters=parameters,
        plan=plan,
    )


def misfit(resources: Resources, row: EventRow, handler: Function, args: list[Value], code: Code) -> str | None:
    """Why this code cannot replay the event's journal, or None if it can. Raises `StoreError`.

    `handler` and `args` are the event as the running program sees it.
    """
    real = resources.storage
    storage = DryStorage(real.events.store, real.identity, real.now)
    dry = dry_resources(resources.agent, resources.plan, storage, resources.parameters)
    trial = _Trial(dry, handler, Journal(storage.events, row, False), resources.parameters, args, lambda: code)
    try:
        trial.wait()
    finally:
        trial.suspend()
    return trial.verdict()


class _Trial(Event):
    """An event that stops as soon as it has caught up with its journal, or has gone another way."""

    _is_watched = False

    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        self.gate.outside, self.gate.histories = Direct(), None  # it judges no call
        self._root.trace = current().trace  # that of the real run, under which replayed steps make no spans
        self._is_decided = False
        self._why: str | None = None

    def verdict(self) -> str | None:
        if not self._is_decided:  # the store failed it, or the process is stopping
            raise Cancelled if self._halted is None else StoreError(self._halted)
        return self._why

    @property
    def resumes(self) -> bool:
        """So its tasks file nothing and report nothing as they are stopped."""
        return True

    def perform(self, call: Call) -> Value:
        if self._is_decided:
            raise Cancelled
        return super().perform(call)

    def gave_way(self) -> None:
        """It may compute for long after its last recorded step."""
        if not self.journal.unclaimed and not self._order.has_more:
            self._decide(None)

    def _say(self, call: Call) -> Value:
        """For a call that the journal does not keep."""
        if call.name == "Console.exit":
            self._ended("it now exits before that call")
            raise Cancelled
        is_skipped = call.traits.journaled is Journaled.QUIET or call.result == UNIT
        return None if is_skipped else self.gate.outside.perform(call)

    def _live(self) -> None:
        root, journal = current(), self.journal
        begun = [] if journal.row.ended_by else journal.begun()
        journal.begin()
        code = self._take_code()
        self._order = ReplayOrder(root.scheduler, self, journal.recorded_order(), begun, self._astray, self._rest)
        self._order.instead_of_going_on = lambda: self._decide(None)
        root.group, self.is_accepted, self._has_begun = self, True, True
        try:
            current_machine().evaluate(code.body, *code.parameters, *code.args)
        except Failure:
            pass
        except StoreError as error:
            self.halt(str(error))
        except (Panic, RecursionError, MemoryError) as panic:
            if journal.unclaimed or self._order.has_more:
                words = self.masks.hide(panic.message) if isinstance(panic, Panic) else "it runs out of room"
                self._diverge(f"It now panics before it has replayed its journal: {words}")
        finally:
            root.group = None
        self._ended("it now ends without that call")

    def _ended(self, how: str) -> None:
        if self._halted is None:
            self._decide(self._unasked(self._order.first_unasked, how))

    def _diverge(self, why: str) -> None:
        self._decide(why)

    def _decide(self, why: str | None) -> None:
        if not self._is_decided:
            self._is_decided, self._why = True, why
            self.suspend()
