"""A fake model that writes piece by piece, and clients that follow its text through a server's event streams."""

import asyncio
import json
import re
import sys
from typing import Any, NamedTuple

from benchmarks.peers.server import cpu_seconds
from benchmarks.served import Server
from tests.ai.fake_server import FakeServer

_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n"


class Crowd(NamedTuple):
    events: int
    clients: int  # of each event
    pieces: int  # of each event
    gap: float  # seconds between two pieces
    is_late: bool = False  # whether the clients come only when all but the last piece is written


def _event(kind: str, **fields: object) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def words(count: int) -> list[str]:
    return [f"word{n} " for n in range(count)]


def opening() -> bytes:
    start = _event("message_start", message={"usage": {"input_tokens": 11}})
    return start + _event("content_block_start", index=0, content_block={"type": "text", "text": ""})


def piece(text: str) -> bytes:
    return _event("content_block_delta", index=0, delta={"type": "text_delta", "text": text})


def closing() -> bytes:
    return _event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 7}) + _event(
        "message_stop"
    )


class Model:
    """Answers on a thread of its own. It holds each reply back until `go`."""

    def __init__(self) -> None:
        server: Any = FakeServer  # like all test code, it has no annotations
        self.server = server(self._answer)
        self.expect(Crowd(0, 0, 0, 0))

    def expect(self, crowd: Crowd) -> None:
        self._crowd, self._pieces, self._go = crowd, list(map(piece, words(crowd.pieces))), asyncio.Event()
        self.held = 0

    def go(self) -> None:
        self._loop.call_soon_threadsafe(self._go.set)

    async def _answer(self, exchange: Any) -> None:
        self._loop = asyncio.get_running_loop()
        early = len(self._pieces) - 1 if self._crowd.is_late else 0
        exchange.writer.write(b"".join([_HEAD, opening(), *self._pieces[:early]]))
        self.held += 1
        await self._go.wait()
        for each in self._pieces[early:]:
            exchange.writer.write(each)
            await asyncio.sleep(self._crowd.gap)
        exchange.writer.write(closing())
        exchange.writer.close()


async def _request(server: Server, line: str, body: str = "") -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """In HTTP/1.0, whose replies come without chunks, so that reading them takes little from the server's cores."""
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port, limit=2**24)
    head = f"{line} HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\nPrefer: respond-async\r\n"
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
    await reader.readuntil(b"\r\n\r\n")
    return reader, writer


async def _rest(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bytes:
    rest = await reader.read()
    writer.close()
    return rest


async def _follow(server: Server, model: Model, crowd: Crowd) -> list[bytes]:
    async def send() -> object:
        return json.loads(await _rest(*await _request(server, "POST /agents/Talker/talk", '{"prompt": "Go."}')))["id"]

    async def join(id: object) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        reader, writer = await _request(server, f"GET /events/{id}/stream")
        await reader.readuntil(b"\n\n")  # the event's state
        return reader, writer

    ids = await asyncio.gather(*[send() for _ in range(crowd.events)])
    while model.held < crowd.events:
        await asyncio.sleep(0.01)
    clients = await asyncio.gather(*map(join, ids * crowd.clients))
    model.go()
    return await asyncio.gather(*[_rest(*client) for client in clients])


def cpu_for(server: Server, model: Model, crowd: Crowd) -> float:
    """The server's CPU time from the sends until every client has the end. Each must get the whole text, in order."""
    model.expect(crowd)
    before = cpu_seconds(server.process.pid)
    streams = asyncio.run(asyncio.wait_for(_follow(server, model, crowd), 120))
    spent, text = cpu_seconds(server.process.pid) - before, "".join(words(crowd.pieces)).encode()
    for stream in set(streams):
        if b"".join(re.findall(rb'"text":"([^"]*)"', stream)) != text or b'"state":"done"' not in stream[-200:]:
            sys.exit(f"a client did not get the whole stream of {crowd}, but:\n{stream[:300]!r}…{stream[-300:]!r}")
    return spent
