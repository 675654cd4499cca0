"""How one run of an event gets the turn that `in turn by` asks for, and leaves it. `stores/turns.py` has the lines."""

from collections.abc import Callable

from kavach.agents.gate.gate import Gate
from kavach.agents.stores.rows import Update
from kavach.agents.stores.turns import QUEUED, TAKEN, JoinLine, LeaveLine, Turn
from kavach.agents.turn_keys import line_of, mark_of
from kavach.check.symbols import Function
from kavach.interp.errors import Panic


class TurnTaker:
    """An event's place in a line, if it has one."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._storage, self._writes = gate, gate.storage, gate.storage.events
        self._event = gate.journal.row.id
        self._key: str | None = None
        self._has_left = False

    def join(self, handler: Function, is_of_another_version: bool) -> None:
        """It stays in the line that it has, unless another version put it there and this one gives it another key."""
        gate, stored = self._gate, None
        is_just_accepted = gate.journal.is_new and not is_of_another_version
        if not is_just_accepted or (self._storage.shared and handler in gate.agent.rules.turns):
            stored = self._stored()
        self._key = stored.key if stored else None
        try:
            key = None if stored and not is_of_another_version else line_of(gate.agent, handler, gate.run.args)
        except Panic:
            if stored is None:
                raise
            return
        if key is not None and key != self._key:
            if stored:
                self.leave()
            self._key = key
            self._writes.write(JoinLine(self._event, key))

    def take(self, queue: Callable[[bool], None]) -> bool:
        """Waits for the turn, and tells `queue` while it does. Says whether the handler is now to begin in it."""
        if self._key is None or (turn := self._stored()) is None:
            return False
        if turn.state == QUEUED:
            queue(True)
            self._storage.wakes.wait(self._event, lambda: (now := self._stored()) is None or now.state != QUEUED)
            queue(False)
        self._gate.turns_held = f"{self._gate.turns_held} {mark_of(self._storage.identity, turn.key)}".strip()
        if turn.state != TAKEN:
            self._writes.write(Update(Turn, {"event": self._event}, {"state": TAKEN}))
        return turn.state != TAKEN

    def leave(self) -> None:
        """In a cluster, the start of a newer program may have put it in a line of which it does not know."""
        if self._key is not None or (self._storage.shared and not self._has_left):
            self._writes.write(LeaveLine(self._event))
        if self._key is not None:
            self._storage.wakes.follow(self._writes)
        self._key, self._has_left = None, True

    def _stored(self) -> Turn | None:
        return next(iter(self._writes.find(Turn, event=self._event)), None)
