"""What all parts of a simulation share: the clock, the source of chance, the history, and the moment of a stop."""

from random import Random

from kavach.interp.errors import Exit, Interrupted
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.scheduler import Scheduler
from kavach.interp.tasks.tasks import sleep
from tests.simulator.facts import Fact, History, Origin, Remark, Slept, Stopped
from tests.simulator.plan import plan_of

BEGINNING = 1_800_000_000_000
_KILLED, _TERMINATED = 137, 143


class World:
    """It outlasts each process. Once a process `is_killed`, nothing that it does while it unwinds has any effect."""

    def __init__(self, seed: int) -> None:
        self.chance = Random(seed)
        self.plan = plan_of(seed, self.chance)
        self.history: History = []
        self.claims: dict[str, int] = {}  # by event, as tracing shows them
        self.is_calm = False  # nothing goes wrong any more
        self.is_killed = False
        self._scheduler: Scheduler | None = None
        self._now = BEGINNING  # while no process runs
        self._stop: tuple[int, bool] | None = None  # after how many more moments, and whether by a kill
        self._ambush: tuple[str, int] | None = None  # a kill that begins to count its moments when this next happens
        self._during = ""

    @property
    def now(self) -> int:
        return self._scheduler.clock.now_ms() if self._scheduler else self._now

    def origin(self, event: str) -> Origin:
        return Origin(self.claims[event], event)

    def note(self, fact: Fact) -> None:
        if not self.is_killed:
            self.history.append((self.now, fact))

    def happens(self, rate: float) -> bool:
        """Whether a trouble with this rate comes now."""
        return not self.is_calm and self.chance.random() < rate

    def wait(self, ms: int) -> None:
        """The running task waits. A stop can come before the wait or after it."""
        self.moment()
        sleep(ms / 1000)
        self.moment()

    def jump(self, ms: int) -> None:
        """Time passes in which nothing runs, as when the machine is off or asleep."""
        if self._scheduler:
            self._scheduler.clock.advance(ms * NS_PER_MS)
            self.note(Slept(ms))
        else:
            self._now += ms

    def enter(self, scheduler: Scheduler) -> None:
        scheduler.clock.freeze(self._now)
        self._scheduler = scheduler

    def leave(self) -> None:
        self._now, self._scheduler, self._stop, self.is_killed = self.now, None, None, False
        self._ambush = None

    def stop_after(self, moments: int, by_kill: bool) -> None:
        self._stop, self._during = (moments, by_kill), ""

    def kill_during(self, what: str, moments: int) -> None:
        self._ambush = what, moments

    def begin(self, what: str, event: str) -> None:
        """An event's parking or waking begins to be written."""
        self.note(Remark(what, event))
        if self._ambush and self._ambush[0] == what and not self.is_killed and self._scheduler.ending is None:
            self._stop, self._during, self._ambush = (self._ambush[1], True), f" during {what}", None

    def calm_down(self) -> None:
        self.is_calm, self._stop, self._ambush = True, None, None

    def moment(self) -> None:
        """A point at which the process can be stopped. Each write, commit, request and reply has one on both sides."""
        if self._stop is None or self._scheduler is None:
            return
        moments, by_kill = self._stop
        self._stop = (moments - 1, by_kill) if moments else None
        if not moments:
            self.note(Stopped(f"a kill{self._during}" if by_kill else "a signal"))
            self.is_killed = by_kill
            self._scheduler.end(Exit(_KILLED) if by_kill else Interrupted(_TERMINATED))
