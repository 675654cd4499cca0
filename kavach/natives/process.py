"""`std.process`.

The child leads a process group of its own, so that one signal ends all that it started. It is started and killed on
the task's own stack, and only the waiting is done in a thread: however the task ends, the `except` below runs.
"""

import os
import selectors
import signal
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen

from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks import tasks
from kavach.interp.values import Value
from kavach.natives.key_variables import KeyVariables
from kavach.natives.registry import native

MAX_OUTPUT_BYTES = 100_000_000


def _error(variant: str, *fields: str) -> Failure:
    return Failure(make(f"std.process.ProcessError.{variant}", *fields))


@native("std.process.run")
def run(program: str, args: list[str], env: dict[str, str]) -> Value:
    started: Popen[bytes] | None = None
    try:
        with tasks.current().scheduler.holding_signals():  # or the child could start, and never be killed
            started = child = _start(program, args, env)
        output = tasks.in_thread(lambda: _collect(child))
        if output is None:
            raise _error("Unknown", f"`{program}` was killed, as it wrote more than {MAX_OUTPUT_BYTES // 10**6} MB")
    except BaseException:
        if started:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(started.pid, signal.SIGKILL)
                started.wait()
        raise
    status = child.returncode if child.returncode >= 0 else 128 - child.returncode
    return make("std.process.Output", status, *[data.decode(errors="replace") for data in output])


def _start(program: str, args: list[str], env: dict[str, str]) -> Popen[bytes]:
    hidden = current_machine().local(KeyVariables).hidden()
    variables = {name: value for name, value in os.environ.items() if name not in hidden} | env
    if not program:
        raise _error("NotFound", program)
    try:
        return Popen([program, *args], stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=variables, start_new_session=True)
    except FileNotFoundError:
        raise _error("NotFound", program) from None
    except OSError as error:
        raise _error("Failed", program, (error.strerror or "it cannot be started").lower()) from None
    except ValueError:
        message = "no argument or variable can hold a NUL character, and no variable's name an `=`"
        raise _error("Failed", program, message) from None


def _collect(child: Popen[bytes]) -> tuple[bytearray, bytearray] | None:
    """Standard output and standard error once the child has ended, or None as soon as they pass the limit."""
    stdout, stderr = bytearray(), bytearray()
    assert child.stdout and child.stderr
    with child.stdout, child.stderr, selectors.PollSelector() as pipes:
        pipes.register(child.stdout, selectors.EVENT_READ, stdout)
        pipes.register(child.stderr, selectors.EVENT_READ, stderr)
        while pipes.get_map():
            for pipe, _ in pipes.select():
                if chunk := os.read(pipe.fd, 1 << 16):
                    pipe.data.extend(chunk)
                else:
                    pipes.unregister(pipe.fd)
            if len(stdout) + len(stderr) > MAX_OUTPUT_BYTES:
                return None
    child.wait()
    return stdout, stderr
