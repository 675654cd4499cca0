"""An MCP server's process, as a transport for the SDK's client.

The SDK's own transport ends a server's children only when the server has to be killed, and reads a line of any length.
Here they are killed as soon as the server is gone, however that came about.
"""

import asyncio
import math
import os
import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from subprocess import PIPE, Popen
from typing import Any

import anyio
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from kavach.interp.tasks.threads import in_daemon_thread
from kavach.natives import children
from kavach.natives.child_policy import for_server
from kavach.natives.mcp import numbers
from kavach.natives.mcp.messages import readable
from kavach.natives.mcp.server import MOST_MESSAGE_BYTES, Fault, Server

_GRACE = 0.5  # seconds to leave after its input closes, and again after SIGTERM
_KEPT_ERROR_BYTES = 4_000
_SHOWN_LINES = 3


class Outdated(Fault):
    """A server's sandbox cannot protect a file that has come since it was made. The request was not sent."""

    def __init__(self) -> None:
        why = "a file that it must not touch, such as `.env`, has been made or replaced since it started"
        super().__init__("Unavailable", f"it was stopped, as {why}. The next call starts it afresh")


class _Output(asyncio.Protocol):
    """One of the server's two pipes to us."""

    def __init__(self, receive: Callable[[bytes], None]) -> None:
        self._receive = receive
        self.closed = asyncio.get_running_loop().create_future()

    async def read(self, pipe: object) -> asyncio.ReadTransport:
        return (await asyncio.get_running_loop().connect_read_pipe(lambda: self, pipe))[0]

    def data_received(self, data: bytes) -> None:
        self._receive(data)

    def connection_lost(self, _error: Exception | None) -> None:
        self.closed.set_result(None)


class _Process:
    def __init__(self, server: Server, killing: ExitStack) -> None:
        self.child, self._killing = _start(server, killing), killing
        self._deliver, self.incoming = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)
        self._line = bytearray()
        self._errors = b""
        self._why = ""

    async def watch(self, ended: Callable[[str], None]) -> None:
        """Passes on what the server writes, until it is gone."""
        outputs = {self.child.stdout: _Output(self._on_output), self.child.stderr: _Output(self._on_errors)}
        with self._deliver, ExitStack() as pipes:
            for pipe, output in outputs.items():
                pipes.enter_context(closing(await output.read(pipe)))
            status = await in_daemon_thread(lambda: children.exit_status(self.child))
            self._killing.close()
            await asyncio.wait([each.closed for each in outputs.values()], timeout=_GRACE)  # a daemon may hold them
            if killed := children.why_killed(self.child):
                return ended(f"it was {killed}")
            why = self._why or f"its process ended with status {status}"
            lines = self._errors.decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]
            ended(f"{why}, after writing: {' '.join(' '.join(lines).split())}" if lines else why)

    def _on_errors(self, data: bytes) -> None:
        self._errors = (self._errors + data)[-_KEPT_ERROR_BYTES:]

    def _on_output(self, data: bytes) -> None:
        self._line += data
        if len(self._line) > MOST_MESSAGE_BYTES:
            self._why = f"it was stopped, as it wrote a line of more than {MOST_MESSAGE_BYTES // 10**6} MB"
            self._line.clear()
            self._killing.close()
        elif b"\n" in data:
            *lines, self._line = self._line.split(b"\n")
            for line in lines:
                with suppress(ValueError, anyio.BrokenResourceError):  # a banner or a log line; or nobody listens
                    message = jsonrpc_message_adapter.validate_json(readable(bytes(line)), by_name=False)
                    self._deliver.send_nowait(SessionMessage(message))

    async def write_all(self, outgoing: AsyncIterator[SessionMessage]) -> None:
        """Cancelling it closes the server's input."""
        pipe, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, self.child.stdin)
        with closing(pipe):
            async for item in outgoing:
                if not pipe.is_closing():
                    message = item.message.model_dump_json(by_alias=True, exclude_unset=True).encode()
                    pipe.write(numbers.unmarked(message) + b"\n")


@asynccontextmanager
async def stdio(
    server: Server, started: Callable[[Popen[bytes]], None], ended: Callable[[str], None]
) -> AsyncIterator[Any]:
    """`ended` is told why the server is gone, before any request fails for that."""
    send, outgoing = anyio.create_memory_object_stream[SessionMessage](math.inf)
    with send, outgoing, ExitStack() as killing:
        process = _Process(server, killing)
        started(process.child)
        watching, writing = asyncio.create_task(process.watch(ended)), asyncio.create_task(process.write_all(outgoing))
        with process.incoming:
            try:
                yield process.incoming, send
            finally:
                writing.cancel()
                for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
                    await asyncio.wait([watching], timeout=_GRACE)
                    if process.child.returncode is None:  # after that, the id may become another's
                        children.send(process.child, number)


@contextmanager
def undoing(child: Popen[bytes] | None) -> Iterator[None]:
    """Goes around a tool's call. It fails one that has made a file which no mount can forbid, and takes that away."""
    if child is None or (inside := children.sandboxed(child)) is None:
        yield
        return
    if not inside.protects(before := inside.survey()):
        raise Outdated
    try:
        yield
    finally:
        undone = inside.undo(before)
    if undone:
        raise Fault("Failed", " ".join([f"[sandbox: {each}]" for each in undone]))


def _start(server: Server, killing: ExitStack) -> Popen[bytes]:
    if server.cwd is not None and not os.path.isdir(server.cwd):
        raise Fault("Unavailable", f"there is no folder `{server.cwd}` to start it in")
    command, inherits = [server.target, *server.args], get_default_environment().__contains__
    try:
        policy = for_server(server.sandbox, server.cwd, server.args)
        return children.start(killing, command, inherits, dict(server.env), policy, folder=server.cwd, stdin=PIPE)
    except children.CannotStart as error:
        if error.is_missing:
            advice = "install it or give its path, with its arguments in the list after it"
            raise Fault("Unavailable", f"there is no program `{server.target}`: {advice}") from None
        raise Fault("Unavailable", f"`{server.target}` cannot be started: {error}") from None
