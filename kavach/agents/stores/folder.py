"""An agent's folder, which one process holds at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic, sleep

from kavach.agents.stores import Store, StoreError

PATIENCE = 5.0  # seconds
RETIRED = ".retired"  # ends the name of a store that was moved to a cluster
RESTORING = "restoring"  # a file that is there while a restore replaces the stores of a project


class Folder:
    """A held folder. Its lock is one that the system drops when the process ends, however it ends."""

    def __init__(self, path: str, patience: float = PATIENCE) -> None:
        self.path = path
        try:
            os.makedirs(path, mode=0o700, exist_ok=True)
            self._lock = os.open(os.path.join(path, "lock"), os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            raise StoreError(f"the agent's folder {path} can't be written: {error.strerror}") from None
        give_up = monotonic() + patience
        while not self._try_to_hold():
            if monotonic() >= give_up:
                self.release()
                raise StoreError(f"another process is running the agent in {path}: wait for it, or stop it")
            sleep(0.05)
        os.utime(self._lock)

    def _try_to_hold(self) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError as error:
            raise StoreError(f"the agent's folder {self.path} can't be locked: {error.strerror}") from None
        return True

    def open_store(self) -> Store:
        from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore

        path = os.path.join(self.path, FILE_NAME)
        if os.path.lexists(os.path.join(self.path, RESTORING)):
            raise StoreError(f"a restore into {self.path} was cut off", "run `kavach store restore` again")
        if not os.path.lexists(path):
            if os.path.lexists(path + RETIRED):
                how = "put `[cluster]` back in `kavach.toml`. To start again with no totals, keys or events, remove"
                raise StoreError(f"the store {path} has moved to a cluster: {how} {path}{RETIRED}")
            if os.path.exists(f"{path}-wal"):
                raise StoreError(f"the store {path} is missing, but {path}-wal is not: restore both, or remove both")
            SqliteStore.create(path)
        return SqliteStore(path, in_a_hurry=True)

    def release(self) -> None:
        os.close(self._lock)


def taken_at(path: str) -> int:
    """When a process last took this folder, or 0 if none has."""
    try:
        return os.stat(os.path.join(path, "lock")).st_mtime_ns // 1_000_000
    except FileNotFoundError:
        return 0


@contextmanager
def unless_held(path: str) -> Iterator[bool]:
    """Whether no process runs the agent in this folder. If none does, none starts meanwhile."""
    with ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context(open(os.path.join(path, "lock"), "rb")), fcntl.LOCK_SH | fcntl.LOCK_NB)
            is_free = True
        except (BlockingIOError, FileNotFoundError) as error:
            is_free = isinstance(error, FileNotFoundError)
        except OSError as error:
            raise StoreError(f"the agent's folder {path} can't be locked: {error.strerror}") from None
        yield is_free
