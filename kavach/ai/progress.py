"""The text of a reply that is on its way, and the partials that are read from it.

A partial is a whole value, so showing one costs as much as all the text so far. One is therefore due
only when the text has grown by a fixed share, which keeps the sum of those costs linear. None is made unless someone
asks, and a reader that is slow gets the newest.
"""

from collections.abc import Callable

from kavach.ai.answers.partial_json import NOTHING, PartialReader
from kavach.ai.messages import Delta, Reply, Request
from kavach.check.types import STRING
from kavach.data.json_text import Tree, well_formed

_GROWTH = 32  # a partial is due when the text is longer by one part in this many


class Progress:
    def __init__(self, on_due: Callable[[], None]) -> None:
        self.is_due = False
        self._on_due = on_due
        self._is_plain = True
        self._wrapped = False
        self._last: Tree = NOTHING
        self._reader = PartialReader()
        self.restart()

    def begin(self, request: Request) -> None:
        self._is_plain, self._wrapped = request.answer == STRING, request.wrapped
        self.restart()

    def restart(self) -> None:
        self._pieces: list[str] = []
        self._size = self._read = 0
        self.is_due = False

    def delta(self, delta: Delta) -> None:
        if delta.kind == "text":
            self._pieces.append(delta.text)
            self._size += len(delta.text)
            if self._size - self._read > self._read // _GROWTH:
                self._fall_due()

    def end(self, reply: Reply | None) -> None:
        """The request is over. Without a reply, nothing of it is shown any more."""
        self.restart()
        if reply is not None and reply.message.text:
            self._pieces = [reply.message.text, "" if self._is_plain else "\n"]  # which ends a last number
            self._fall_due()

    def take(self) -> Tree:
        """The partial that is due, or `NOTHING` if it would be no news."""
        if not self.is_due:
            return NOTHING
        text = "".join(self._pieces)
        self._pieces, self._read, self.is_due = [text], self._size, False
        tree = well_formed(text) if self._is_plain else self._reader.read(text)
        if self._wrapped and type(tree) is dict and tree.keys() <= {"value"}:
            tree = tree.get("value", NOTHING)
        if tree is NOTHING or tree == self._last:
            return NOTHING
        self._last = tree
        return tree

    def _fall_due(self) -> None:
        if not self.is_due:
            self.is_due = True
            self._on_due()
