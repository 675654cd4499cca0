"""What a running event says, for the clients that follow it. Nothing here outlasts its event."""

from collections import deque
from collections.abc import Callable
from functools import partial

from kavach.agents.ending import Ending
from kavach.agents.finished_call import FinishedCall
from kavach.agents.journal.step import Step
from kavach.agents.masking import Masks
from kavach.agents.started import Piece
from kavach.agents.watch import EventRun, Watcher
from kavach.data.json_text import Tree, well_formed
from kavach.interp.tasks.tasks import Task, current

_Action = Callable[[], None]


class _Turns:
    """Lets one reply be heard at a time. What comes meanwhile is kept, in the order in which each began."""

    def __init__(self) -> None:
        self._line: deque[tuple[Task | None, list[_Action]]] = deque()
        self._open: dict[Task | None, list[_Action]] = {}

    def add(self, speaker: Task | None, action: _Action, is_last: bool) -> None:
        if speaker not in self._open:
            self._line.append((speaker, self._open.setdefault(speaker, [])))
        self._open[speaker].append(action)
        if is_last:
            del self._open[speaker]
        self._go_on()

    def end_all(self) -> None:
        self._open.clear()
        self._go_on()

    def _go_on(self) -> None:
        while self._line:
            speaker, actions = self._line[0]
            for action in actions:
                action()
            actions.clear()
            if speaker in self._open:
                return
            self._line.popleft()


class Feed(Watcher):
    """The stream of one event: its models' text, its tools and its calls, with secrets masked."""

    def __init__(self, masks: Masks) -> None:
        self._readers: list[Callable[[Piece], None]] = []
        self._masks = masks
        self._turns = _Turns()
        self._speakers: dict[str, Task] = {}  # the tasks of the calls under way, by their ids
        self._held = ""
        self._is_guarded = False

    def join(self, reader: Callable[[Piece], None]) -> None:
        self._readers.append(reader)

    def hear(self, kind: str, text: str, speaker: Task | None = None) -> None:
        """Once an output guard is at work no text is passed on, since a tool's or a guard's own ask may quote it."""
        if kind == "guarded":
            self._is_guarded = True
        elif kind == "restart":
            self._turns.add(speaker, self._restart, is_last=speaker is None)
        elif kind != "text":
            self._tell(kind, {"name": self._masks.hide(text)})
        elif not self._is_guarded:
            self._turns.add(speaker, partial(self._say, text), is_last=speaker is None)

    def calling(self, run: EventRun, step: Step) -> None:
        if step.call.traits.is_gated:
            self._speakers[step.id] = current()

    def called(self, run: EventRun, finished: FinishedCall) -> None:
        """It ends the turn of a model's reply, also if that was cancelled."""
        if finished.call.traits.is_gated:  # a state is the agent's own affair
            self._turns.add(self._speakers.pop(finished.id, None), partial(self._tell_call, finished), is_last=True)

    def ended(self, run: EventRun, ending: Ending, now: int) -> None:
        self.parked(run)

    def parked(self, run: EventRun) -> None:
        self._turns.end_all()
        self._release()

    def _say(self, piece: str) -> None:
        text = self._masks.hide(self._held + piece)
        safe = self._safe_length(text)
        self._held = text[:safe]
        self._release()
        self._held = text[safe:]

    def _restart(self) -> None:
        self._held = ""
        self._tell("restart", {})

    def _tell_call(self, finished: FinishedCall) -> None:
        self._release()
        verdict = self._masks.hide(finished.verdict.text)
        self._tell("call", {"id": finished.id, "call": finished.call.name, "verdict": verdict})

    def _release(self) -> None:
        text, self._held = self._held, ""
        if text:
            self._tell("text", {"text": well_formed(text)})

    def _tell(self, kind: str, data: dict[str, Tree]) -> None:
        for reader in self._readers:
            reader((kind, data))

    def _safe_length(self, text: str) -> int:
        """Leaves out an end that the next piece may make into a secret, or into a whole character."""
        safe = len(text) - ("\ud800" <= text[-1:] <= "\udbff")
        for secret in self._masks.hidden():
            at = max(len(text) - len(secret), -1)
            while (at := text.find(secret[:1], at + 1, safe)) >= 0:
                if secret.startswith(text[at:]):
                    safe = at
        return safe
