"""The natives of `std.process`."""

import os
import selectors
from contextlib import ExitStack
from subprocess import Popen

from kavach.interp.effects import may_have_happened
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks import tasks
from kavach.interp.values import Record, Value
from kavach.natives.child_policy import for_process
from kavach.natives.children import (
    MAX_OUTPUT_BYTES,
    PLAIN_VARIABLES,
    CannotStart,
    exit_status,
    start,
    why_killed,
    with_notes,
)
from kavach.natives.key_variables import KeyVariables
from kavach.natives.registry import native


def _error(variant: str, *fields: str) -> Failure:
    return Failure(make(f"std.process.ProcessError.{variant}", *fields))


@native("std.process.run")
def run(program: str, args: list[str], env: dict[str, str], sandbox: Record | None) -> Value:
    if not program:
        raise _error("NotFound", program)
    with ExitStack() as killing:
        try:
            policy = for_process(sandbox)
            child = start(
                killing, [program, *args], PLAIN_VARIABLES.__contains__ if policy else _is_no_key, env, policy
            )
        except CannotStart as error:
            raise (_error("NotFound", program) if error.is_missing else _error("Failed", program, str(error))) from None
        output = tasks.in_thread(lambda: _collect(child))
        if output is None:
            raise _error("Unknown", f"`{program}` was killed, as it wrote more than {MAX_OUTPUT_BYTES // 10**6} MB")
        if why := why_killed(child):
            raise _error("Unknown", f"`{program}` was {why}")
        if policy is None:
            killing.pop_all()  # what it left in the background lives on
    if child.returncode < 0:
        may_have_happened()
    stdout, stderr = [data.decode(errors="replace") for data in output]
    return make("std.process.Output", exit_status(child), stdout, with_notes(child, stderr))


def _is_no_key(variable: str) -> bool:
    return variable not in current_machine().local(KeyVariables).hidden()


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
