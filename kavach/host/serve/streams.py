"""The server-sent events of `GET /events/ID/stream`, for any number of clients.

However many clients follow an event, one task listens to it, and each piece is written out once. The clients' queues
share those bytes, so the event never waits for a client. Pieces go out in rounds, and a round that served many clients
is followed by a longer pause. A crowd thus gets several pieces in each write, and leaves time for the events.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from kavach.agents.past import Past
from kavach.agents.started import Piece
from kavach.data import json_text
from kavach.host.serve.bridge import Bridge

MOST_BEHIND = 4_000_000  # bytes
_WRITE_BYTES = 64_000
_PAUSE_FOR_A_CLIENT = 0.0002  # seconds, which is several times what a write takes
_LONGEST_PAUSE = 0.5
_BEAT_SECONDS = 15
_STALLED_BEATS = 3
_STILL_HERE = b":\n\n"

Relay = Callable[[Callable[[Piece], None]], None]
"""Runs in a task, and tells each piece of an event's stream, up to the last."""


class Reader:
    """The bytes that one client has yet to be sent. `hang_up` drops its connection."""

    def __init__(self, hang_up: Callable[[], None]) -> None:
        self._hang_up = hang_up
        self._queue: deque[bytes] = deque()
        self._behind = 0  # the bytes in the queue
        self._most_behind: int | None = None  # beside the event's past, which comes first and all at once
        self._is_over = False
        self._has_news = asyncio.Event()
        self._idle_beats = 0

    def put(self, writes: list[bytes], is_last: bool = False) -> None:
        size = sum(map(len, writes))
        if self._most_behind is None:
            self._most_behind = size + MOST_BEHIND
        if self._behind > self._most_behind:
            return self._drop()
        self._queue += writes
        self._behind += size
        self._is_over |= is_last
        self._has_news.set()

    def beat(self) -> None:
        """Shows the client that the server is alive, or drops one that has taken nothing for several beats."""
        self._idle_beats += 1
        if self._idle_beats >= _STALLED_BEATS:
            self._drop()
        elif not self._queue:
            self.put([_STILL_HERE])

    async def writes(self) -> AsyncIterator[bytes]:
        while self._queue or not self._is_over:
            await self._has_news.wait()
            self._has_news.clear()
            while self._queue:
                write = self._queue.popleft()
                self._behind, self._idle_beats = self._behind - len(write), 0
                yield write

    def _drop(self) -> None:
        self._queue.clear()
        self._hang_up()


class _Broadcast:
    """One event's stream, and the clients that follow it."""

    def __init__(self, first: Reader) -> None:
        self.readers = {first}
        self.latecomers: set[Reader] = set()  # they become readers in the next round
        self.is_over = False
        self.stop: Callable[[], None] = lambda: None
        self._new: list[Piece] = []
        self._state: list[Piece] = []  # the latest, once there is one
        self._past = Past()

    def add(self, piece: Piece) -> None:
        self._new.append(piece)
        if piece[0] == "state":
            self._state = [piece]
        else:
            self._past.add(piece)

    def hand_out(self) -> int:
        """Gives each client what it lacks, and says to how many."""
        new, self._new = self._new, []
        served = self._give(self.readers, new) if new or self.is_over else 0
        if self.latecomers:
            served += self._give(self.latecomers, [*self._state, *self._past])
            self.readers |= self.latecomers
            self.latecomers.clear()
        return served

    def _give(self, readers: set[Reader], pieces: Iterable[Piece]) -> int:
        data = "".join([f"event: {kind}\ndata: {json_text.write(tree)}\n\n" for kind, tree in pieces]).encode()
        writes = [data[at : at + _WRITE_BYTES] for at in range(0, len(data), _WRITE_BYTES)]
        for reader in readers:
            reader.put(writes, self.is_over)
        return len(readers)


class Streams:
    """The streams that one server's clients follow, by the ids of their events."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._open: dict[str, _Broadcast] = {}
        self._due: dict[_Broadcast, None] = {}  # those with something for the next round
        self._is_pausing = False

    def join(self, id: str, relay: Relay, reader: Reader) -> Callable[[], None]:
        """Gives the function by which the reader leaves. `relay` is used only if nobody follows the event yet."""
        self._loop = asyncio.get_running_loop()
        if broadcast := self._open.get(id):
            broadcast.latecomers.add(reader)
            self._make_due(broadcast)
        else:
            self._open[id] = broadcast = _Broadcast(reader)
            task = self._bridge.start(partial(self._listen, id, broadcast, relay))
            broadcast.stop = partial(self._bridge.cancel, task)
        return partial(self._leave, id, broadcast, reader)

    def close(self) -> None:
        """Ends every stream after what it holds."""
        for id, broadcast in list(self._open.items()):
            self._end(id, broadcast)

    def _listen(self, id: str, broadcast: _Broadcast, relay: Relay) -> None:
        def tell(piece: Piece) -> None:
            broadcast.add(piece)
            self._make_due(broadcast)

        try:
            relay(tell)
        finally:
            self._end(id, broadcast)

    def _leave(self, id: str, broadcast: _Broadcast, reader: Reader) -> None:
        broadcast.readers.discard(reader)
        broadcast.latecomers.discard(reader)
        if not (broadcast.readers or broadcast.latecomers or broadcast.is_over):
            self._end(id, broadcast)
            broadcast.stop()

    def _end(self, id: str, broadcast: _Broadcast) -> None:
        if not broadcast.is_over:
            broadcast.is_over = True
            del self._open[id]
            self._make_due(broadcast)

    def _make_due(self, broadcast: _Broadcast) -> None:
        self._due[broadcast] = None
        if not self._is_pausing:
            self._is_pausing = True
            self._loop.call_soon(self._round)

    def _round(self) -> None:
        due, self._due = self._due, {}
        self._is_pausing = bool(due)
        if due:
            served = sum([broadcast.hand_out() for broadcast in due])
            self._loop.call_later(min(served * _PAUSE_FOR_A_CLIENT, _LONGEST_PAUSE), self._round)


class EventStream(StreamingResponse):
    """The response to one client. `join` gives its reader to `Streams`."""

    def __init__(self, join: Callable[[Reader], Callable[[], None]], hang_up: Callable[[], None]) -> None:
        self._join = join
        self._reader = Reader(hang_up)
        super().__init__(self._reader.writes(), headers={"Cache-Control": "no-store"}, media_type="text/event-stream")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        leave = self._join(self._reader)
        self._plan_beat()
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._timer.cancel()
            leave()

    def _plan_beat(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_BEAT_SECONDS, self._beat)

    def _beat(self) -> None:
        self._reader.beat()
        self._plan_beat()
