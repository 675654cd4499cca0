"""Makes the missing paths that a sandbox must mount something on, and removes them again.

Removing a folder takes away the mounts on it in every sandbox. So each sandbox holds a shared lock on the placeholders
that it uses, and the last one removes them. A placeholder is known by its time, which moves once it is used.
"""

import fcntl
import os
from contextlib import ExitStack, suppress

from kavach.sandbox.paths import held, upwards
from kavach.sandbox.search import status_of

_MARK_NS = 1_234_567 * 10**9


def hold_folder(real: str, mode: int, until: ExitStack) -> None:
    for folder in reversed(list(upwards(real))):
        while not _hold(folder, mode, until):
            pass


def make_file(real: str) -> None:
    """The file stays: its owner may have opened it by the time that the command ends."""
    with suppress(FileExistsError):
        os.makedirs(os.path.dirname(real), 0o700, exist_ok=True)
        with held(os.path.dirname(real)) as parent:
            os.close(os.open(os.path.basename(real), os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent))


def _hold(folder: str, mode: int, until: ExitStack) -> bool:
    """False if another sandbox removed it meanwhile."""
    name = os.path.basename(folder)
    if not os.path.lexists(folder):
        with held(os.path.dirname(folder)) as parent, suppress(FileExistsError):
            before = os.fstat(parent)
            os.mkdir(name, mode, dir_fd=parent)
            os.utime(name, ns=(_MARK_NS, _MARK_NS), dir_fd=parent, follow_symlinks=False)
            _mark_again(parent, before)
    if (status := status_of(folder)) is None or status.st_mtime_ns != _MARK_NS or not os.path.isdir(folder):
        return True
    try:
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        return False
    until.callback(_release, folder, lock)
    fcntl.flock(lock, fcntl.LOCK_SH)
    return os.fstat(lock).st_nlink > 0


def _release(folder: str, lock: int) -> None:
    with suppress(OSError):  # it is in use
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if (status := os.fstat(lock)).st_nlink and status.st_mtime_ns == _MARK_NS:
            with held(os.path.dirname(folder)) as parent:
                before = os.fstat(parent)
                os.rmdir(os.path.basename(folder), dir_fd=parent)
                _mark_again(parent, before)
    os.close(lock)


def _mark_again(parent: int, before: os.stat_result) -> None:
    """A placeholder that holds only placeholders is still one."""
    if before.st_mtime_ns == _MARK_NS:
        os.utime(f"/proc/self/fd/{parent}", ns=(_MARK_NS, _MARK_NS))
