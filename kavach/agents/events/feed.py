"""What a running event says, for the clients that follow it. Nothing here outlasts its event."""

from collections.abc import Callable

from kavach.agents.ending import Ending
from kavach.agents.finished_call import FinishedCall
from kavach.agents.masking import Masks
from kavach.agents.started import Piece
from kavach.agents.watch import EventRun, Watcher
from kavach.data.json_text import Tree, well_formed


class Feed(Watcher):
    """The stream of one event: its models' text, its tools and its calls, with secrets masked."""

    def __init__(self, masks: Masks) -> None:
        self._readers: list[Callable[[Piece], None]] = []
        self._masks = masks
        self._held = ""
        self._is_guarded = False

    def join(self, reader: Callable[[Piece], None]) -> None:
        self._readers.append(reader)

    def hear(self, kind: str, text: str) -> None:
        """Once an output guard is at work no text is passed on, since a tool's or a guard's own ask may quote it."""
        if kind == "guarded":
            self._is_guarded = True
        elif kind == "restart":
            self._held = ""
            self._tell(kind, {})
        elif kind != "text":
            self._tell(kind, {"name": self._masks.hide(text)})
        elif not self._is_guarded:
            text = self._masks.hide(self._held + text)
            safe = self._safe_length(text)
            self._held = text[:safe]
            self._release()
            self._held = text[safe:]

    def called(self, run: EventRun, finished: FinishedCall) -> None:
        if not finished.call.traits.is_gated:  # a state is the agent's own affair
            return
        self._release()
        verdict = self._masks.hide(finished.verdict.text)
        self._tell("call", {"id": finished.id, "call": finished.call.name, "verdict": verdict})

    def ended(self, run: EventRun, ending: Ending, now: int) -> None:
        self._release()

    def parked(self, run: EventRun) -> None:
        self._release()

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
            starts = range(max(len(text) - len(secret) + 1, 0), safe)
            safe = next((at for at in starts if secret.startswith(text[at:])), safe)
        return safe
