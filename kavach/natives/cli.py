"""`std.cli`."""

import os
from collections.abc import Callable

from kavach.interp.errors import Exit, Panic
from kavach.interp.machine import current_machine
from kavach.interp.tasks import tasks
from kavach.interp.values import Value
from kavach.natives.registry import native


@native("std.cli.args")
def args() -> list[str]:
    return [os.fsencode(word).decode(errors="replace") for word in current_machine().options.args]


@native("std.cli.exit")
def exit_with(code: int) -> None:
    if not 0 <= code <= 255:  # the system would cut 256 down to 0, which is success
        raise Panic(f"an exit code is from 0 to 255, and this one is {code}")
    raise Exit(code)


@native("std.cli.on_interrupt")
def on_interrupt(handler: Callable[[], Value]) -> None:
    effects = tasks.current().handler

    def hook() -> None:
        tasks.current().handler = effects  # so it stays behind the caller's gate and folders
        handler()

    tasks.on_interrupt(hook)
