"""The one place that starts child processes: for `std.process`, the `shell` tool and MCP servers.

A child leads a process group of its own, so that one signal ends all that it started.
"""

import os
import signal
from collections.abc import Callable, Mapping
from contextlib import ExitStack, nullcontext, suppress
from subprocess import DEVNULL, PIPE, Popen

from greenlet import getcurrent

from kavach.interp.running import Fiber, located, lost_folder, task_folder

MAX_OUTPUT_BYTES = 100_000_000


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
    *,
    folder: str | None = None,
    stdin: int = DEVNULL,
    stderr: int = PIPE,
) -> Popen[bytes]:
    """Starts a child, which `killing` kills. Its variables are those of ours that it `inherits`, and those `given`.

    It starts in the running task's folder, or in a `folder` that may be relative to that.
    """
    if why := lost_folder(folder or ""):
        raise CannotStart(why)
    folder = task_folder() if folder is None else located(folder)
    env = {name: value for name, value in os.environ.items() if inherits(name)} | dict(given)
    if task_folder() and folder and "PWD" in env and "PWD" not in given:
        env["PWD"] = os.path.abspath(folder)
    # A signal would stop a task between the start and the callback. It never stops a coroutine, which is no fiber.
    fiber = getcurrent()
    with fiber.task.scheduler.holding_signals() if isinstance(fiber, Fiber) else nullcontext():
        try:
            child = Popen(command, cwd=folder, env=env, stdin=stdin, stdout=PIPE, stderr=stderr, start_new_session=True)
        except OSError as error:
            reason = (error.strerror or "it cannot be started").lower()
            raise CannotStart(reason, error.filename, isinstance(error, FileNotFoundError)) from None
        except ValueError:
            reason = "no argument or variable can hold a NUL character, and no variable's name an `=`"
            raise CannotStart(reason) from None
        killing.callback(_kill, child)
    return child


def _kill(child: Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def exit_status(child: Popen[bytes]) -> int:
    """Waits for the child. As in a shell, one that a signal ended has 128 plus the signal's number."""
    code = child.wait()
    return code if code >= 0 else 128 - code
