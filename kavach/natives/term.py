"""`std.term`."""

import os
import sys

from kavach.interp import tasks
from kavach.interp.machine import current_machine
from kavach.natives.registry import native
from kavach.natives.sizes import not_negative
from kavach.natives.term_bars import Progress, Screen


@native("std.term.write")
def write(text: str) -> None:
    console = current_machine().console
    console.write(text)
    console.flush()


class _Input:
    """Standard input, read on the event loop. Unlike a thread stuck in `input`, a cancelled prompt takes no line."""

    def __init__(self) -> None:
        import asyncio

        self._turn = asyncio.Lock()
        self._unread = bytearray()
        self._encoding = "utf-8-sig"  # for the first line

    async def answer(self, question: str, screen: Screen) -> str | None:
        async with self._turn:
            with screen.hidden():
                write(question)
                chunk: bytes | bytearray = self._unread
                while b"\n" not in chunk and (chunk := await _read_some()):
                    self._unread += chunk
            return self._take_line()

    def _take_line(self) -> str | None:
        if not self._unread:
            return None
        end = self._unread.find(b"\n") + 1 or len(self._unread)
        line = self._unread[:end].decode(self._encoding, errors="replace")
        del self._unread[:end]
        self._encoding = "utf-8"
        return line.removesuffix("\n").removesuffix("\r")


async def _read_some() -> bytes:
    """Empty when the input has ended, or there is none."""
    import asyncio
    from select import select

    try:
        descriptor = sys.stdin.fileno()
        if not select([descriptor], [], [], 0)[0]:  # a file is always ready, and the loop cannot watch one
            loop, ready = asyncio.get_running_loop(), asyncio.Event()
            loop.add_reader(descriptor, ready.set)
            try:
                await ready.wait()
            finally:
                loop.remove_reader(descriptor)
        return os.read(descriptor, 1 << 16)
    except (AttributeError, OSError, ValueError):
        return b""


@native("std.term.prompt")
def prompt(question: str) -> str | None:
    machine = current_machine()
    return tasks.wait_for(machine.local(_Input).answer(question, machine.local(Screen)))


@native("std.term.progress")
def progress(total: int, label: str) -> Progress:
    return current_machine().local(Screen).start(not_negative(total, "the total"), label)


@native("std.term.Progress.advance")
def advance(bar: Progress, steps: int) -> None:
    current_machine().local(Screen).advance(bar, not_negative(steps, "the number of steps"))


@native("std.term.Progress.finish")
def finish(bar: Progress) -> None:
    current_machine().local(Screen).finish(bar)
