"""A server's process, as a transport for the SDK's client.

The SDK's own transport ends a server's children only when the server has to be killed, and reads a line of any length.
Here the server leads a process group, which is killed as soon as the server is gone, however that came about.
"""

import asyncio
import math
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from kavach.natives.mcp.server import MOST_MESSAGE_BYTES, Fault, Server

_GRACE = 0.5  # seconds to leave after its input closes, and again after SIGTERM
_KEPT_ERROR_BYTES = 4_000
_SHOWN_LINES = 3


class _Child(asyncio.SubprocessProtocol):
    def __init__(self, ended: Callable[[str], None]) -> None:
        self._deliver, self.incoming = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)
        self._ended = ended
        self._line = bytearray()
        self._errors = b""
        self._why = ""
        self._exited = False
        self._gone = asyncio.Event()

    def connection_made(self, transport: Any) -> None:
        self._process: asyncio.SubprocessTransport = transport
        self._input: asyncio.WriteTransport = transport.get_pipe_transport(0)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._errors = (self._errors + data)[-_KEPT_ERROR_BYTES:]
            return
        self._line += data
        if len(self._line) > MOST_MESSAGE_BYTES:
            self._why = f"it was stopped, as it wrote a line of more than {MOST_MESSAGE_BYTES // 10**6} MB"
            self._line.clear()
            self._signal(signal.SIGKILL)
        elif b"\n" in data:
            *lines, self._line = self._line.split(b"\n")
            for line in lines:
                with suppress(ValueError, anyio.BrokenResourceError):  # a banner or a log line; or nobody listens
                    message = jsonrpc_message_adapter.validate_json(line, by_name=False)
                    self._deliver.send_nowait(SessionMessage(message))

    def process_exited(self) -> None:
        self._signal(signal.SIGKILL)
        self._exited = True
        asyncio.get_running_loop().call_later(_GRACE, self._process.close)  # a daemon may still hold the pipes

    def connection_lost(self, _error: Exception | None) -> None:
        status = self._process.get_returncode() or 0
        why = self._why or f"its process ended with status {status if status >= 0 else 128 - status}"
        last = " ".join(" ".join(self._errors.decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]).split())
        self._ended(f"{why}, after writing: {last}" if last else why)
        self._deliver.close()
        self._process.close()
        self._gone.set()

    async def write_all(self, outgoing: AsyncIterator[SessionMessage]) -> None:
        async for item in outgoing:
            if not self._input.is_closing():
                self._input.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def stop(self) -> None:
        self._input.close()
        try:
            for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._gone.wait(), _GRACE)
                    return
                self._signal(number)
        finally:
            self._signal(signal.SIGKILL)  # for when the wait is cancelled

    def _signal(self, number: int) -> None:
        if not self._exited:  # after that, the id may become another's
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.get_pid(), number)


@asynccontextmanager
async def stdio(server: Server, ended: Callable[[str], None]) -> AsyncIterator[Any]:
    """`ended` is told why the server is gone, before any request fails for that."""
    child = await _start(server, ended)
    send, outgoing = anyio.create_memory_object_stream[SessionMessage](math.inf)
    writing = asyncio.create_task(child.write_all(outgoing))
    with child.incoming, send, outgoing:
        try:
            yield child.incoming, send
        finally:
            writing.cancel()
            await child.stop()


async def _start(server: Server, ended: Callable[[str], None]) -> _Child:
    variables = get_default_environment() | dict(server.env)
    if server.cwd is not None and not os.path.isdir(server.cwd):
        raise Fault("Unavailable", f"there is no folder `{server.cwd}` to start it in")
    try:
        _, child = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Child(ended), server.target, *server.args, env=variables, cwd=server.cwd, start_new_session=True
        )
    except FileNotFoundError:
        advice = "install it or give its path, with its arguments in the list after it"
        raise Fault("Unavailable", f"there is no program `{server.target}`: {advice}") from None
    except OSError as error:
        raise Fault("Unavailable", f"`{server.target}` cannot be started: {str(error.strerror).lower()}") from None
    except ValueError:
        message = "no argument or variable can hold a NUL character, and no variable's name an `=`"
        raise Fault("Unavailable", message) from None
    return child
