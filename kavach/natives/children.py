"""The one place that starts child processes: for `std.process`, the `shell` tool and MCP servers.

A child leads a process group of its own, so that one signal ends all that it started. `child_policy.py` decides
whether it runs in a sandbox, and what it may do there.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, nullcontext, suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import TYPE_CHECKING, cast

from greenlet import getcurrent

from kavach.agents.context import AgentContext
from kavach.agents.wording import one_line
from kavach.interp.running import Fiber, current_machine, located, lost_folder, task_folder

if TYPE_CHECKING:
    from kavach.sandbox.child import Child
    from kavach.sandbox.policy import Policy

MAX_OUTPUT_BYTES = 100_000_000
PLAIN_VARIABLES = ("HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER")  # hold no secret
_WITHOUT_ONE = "To run it with all the rights of its user instead, write `sandbox: Sandbox.off()`"


class CannotStart(Exception):
    """Why a child was not started. `path` is the program or the folder at fault, if either is."""

    def __init__(self, reason: str, path: str | None = None, is_missing: bool = False) -> None:
        super().__init__(reason)
        self.path, self.is_missing = path, is_missing


def start(
    killing: ExitStack,
    command: list[str],
    inherits: Callable[[str], bool],
    given: Mapping[str, str],
    policy: Policy | None,
    *,
    folder: str | None = None,
    stdin: int = DEVNULL,
    stderr: int = PIPE,
) -> Popen[bytes]:
    """Starts a child, which `killing` kills. Its variables are those of ours that it `inherits`, and those `given`.

    It starts in the running task's folder, or in a `folder` that may be relative to that. With a `policy` it runs in a
    sandbox, and inherits nothing that came from `.env`.
    """
    if why := lost_folder(folder or ""):
        raise CannotStart(why)
    folder = task_folder() if folder is None else located(folder)
    hidden = current_machine().local(AgentContext).dotenv_names if policy else ()
    env = {name: value for name, value in os.environ.items() if inherits(name) and name not in hidden} | dict(given)
    if task_folder() and folder and "PWD" in env and "PWD" not in given:
        env["PWD"] = os.path.abspath(folder)
    # A signal would stop a task between the start and the callback. It never stops a coroutine, which is no fiber.
    fiber = getcurrent()
    with fiber.task.scheduler.holding_signals() if isinstance(fiber, Fiber) else nullcontext():
        try:
            if policy is not None:
                return _start_in_sandbox(killing, policy, command, env, os.path.abspath(folder or ""), stdin, stderr)
            child = Popen(command, cwd=folder, env=env, stdin=stdin, stdout=PIPE, stderr=stderr, start_new_session=True)
        except OSError as error:
            reason = (error.strerror or "it cannot be started").lower()
            raise CannotStart(reason, error.filename, isinstance(error, FileNotFoundError)) from None
        except ValueError:
            reason = "no argument or variable can hold a NUL character, and no variable's name an `=`"
            raise CannotStart(reason) from None
        killing.callback(_kill, child)
    return child


def _start_in_sandbox(
    killing: ExitStack, policy: Policy, command: list[str], env: dict[str, str], folder: str, stdin: int, stderr: int
) -> Popen[bytes]:
    from kavach.sandbox import child as sandbox
    from kavach.sandbox.policy import Unavailable

    try:
        child = sandbox.start(policy, command, env, folder, stdin=stdin, stderr=stderr)
    except Unavailable as why:
        raise CannotStart(f"nothing ran, as it needs a sandbox: {str(why).rstrip('.')}. {_WITHOUT_ONE}") from None
    if not policy.keeps_files:
        killing.callback(_tell_user, child, current_machine().console.write_error)
    killing.callback(child.close)
    for path in child.first.partly_searched:
        line = f"warning: `{path}` is too large to search whole, so `{command[0]}` can read `.env` files and stores"
        current_machine().console.write_error(one_line(f"{line} deep in it. Give it a smaller folder") + "\n")
    return child


def _tell_user(child: Child, write: Callable[[str], object]) -> None:
    """The files may be the user's, who does not see what a command prints."""
    if why := why_killed(child):
        lines = [f"a command was {why}. It may have had a moment to read or change that file"]
    else:
        lines = [f"`{at}` was replaced while a command ran, and was open to it from then on" for at in child.exposed]
    for line in [*map(str, child.undone), *lines]:
        write(one_line(f"warning: {line}") + "\n")


def sandboxed(child: Popen[bytes]) -> Child | None:
    """The same child, if it is in a sandbox."""
    return cast("Child", child) if hasattr(child, "undone") else None


def why_killed(child: Popen[bytes]) -> str:
    """Once it has ended: why its sandbox killed it, if it did. Its output may then hold what was hidden."""
    path = inside.killed_for if (inside := sandboxed(child)) else None
    return f"killed, as the protected file `{path}` was replaced or removed while it ran" if path else ""


def with_notes(child: Popen[bytes], output: str, more: Iterable[str] = ()) -> str:
    """Once it has been killed: its output, and a line for each change that its sandbox has undone, and for `more`."""
    inside = sandboxed(child)
    lost = [f"`{path}` is hidden, so what was written to it is not kept" for path in inside.discarded] if inside else []
    notes = "".join([f"[sandbox: {each}]\n" for each in [*(inside.undone if inside else ()), *lost, *more]])
    return f"{output}\n{notes}" if notes and output and not output.endswith("\n") else output + notes


def send(child: Popen[bytes], number: int) -> None:
    """Signals it and all that it has started."""
    with suppress(ProcessLookupError, PermissionError):
        if sandboxed(child):
            child.send_signal(number)
        else:
            os.killpg(child.pid, number)


def _kill(child: Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def exit_status(child: Popen[bytes]) -> int:
    """Waits for the child. As in a shell, one that a signal ended has 128 plus the signal's number."""
    code = child.wait()
    return code if code >= 0 else 128 - code
