"""`std.term`."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

from kavach.interp.machine import current_machine
from kavach.interp.tasks import tasks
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

    async def answer(self, put_question: Callable[[], None], screen: Screen) -> str | None:
        async with self._turn:
            with screen.hidden():
                put_question()
                chunk: bytes | bytearray = self._unread
                while b"\n" not in chunk and (chunk := await _read_some()):
                    self._unread += chunk
            return self._take_line()

    def discard(self) -> None:
        import termios

        self._unread.clear()
        with suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)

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
    return tasks.wait_for(machine.local(_Input).answer(lambda: write(question), machine.local(Screen)))


def ask_person(question: str) -> str | None:
    """For an approval: asks on standard error, and takes nothing that was typed before the question as its answer."""
    machine = current_machine()
    typed = machine.local(_Input)

    def put_question() -> None:
        typed.discard()
        machine.console.write_error(question)

    return tasks.wait_for(typed.answer(put_question, machine.local(Screen)))


@native("std.term.progress")
def progress(total: int, label: str) -> Progress:
    return current_machine().local(Screen).start(not_negative(total, "the total"), label)


@native("std.term.Progress.advance")
def advance(bar: Progress, steps: int) -> None:
    current_machine().local(Screen).advance(bar, not_negative(steps, "the number of steps"))


@native("std.term.Progress.finish")
def finish(bar: Progress) -> None:
    current_machine().local(Screen).finish(bar)
