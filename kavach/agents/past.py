"""What an event has said so far, as it is kept for a client who comes late."""

from collections import deque
from collections.abc import Iterator

from kavach.agents.started import Piece

_MOST_PIECES = 10_000
_JOINED_UP_TO = 200  # characters


class Past:
    """The last pieces of a stream. Short pieces of text are joined, so that a long reply keeps its own start."""

    __slots__ = ("_pieces",)

    def __init__(self) -> None:
        self._pieces: deque[Piece] = deque(maxlen=_MOST_PIECES)

    def __iter__(self) -> Iterator[Piece]:
        return iter(self._pieces)

    def __len__(self) -> int:
        return len(self._pieces)

    def add(self, piece: Piece) -> None:
        pieces = self._pieces
        if pieces and pieces[-1][0] == piece[0] == "text" and len(text := pieces[-1][1]["text"]) < _JOINED_UP_TO:
            pieces[-1] = "text", {"text": text + piece[1]["text"]}
        else:
            pieces.append(piece)
