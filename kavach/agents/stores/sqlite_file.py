"""Opens the SQLite files that Kavach keeps: agents' stores, timelines and a server's tokens.

On macOS `fsync` leaves data in the drive's cache, where a power cut loses it. `F_FULLFSYNC` empties that too.
"""

import fcntl
import os
import sqlite3
from contextlib import suppress
from urllib.parse import quote

from kavach.agents.stores import StoreError

_FULL_SYNC = "fullfsync = ON", "checkpoint_fullfsync = ON"  # they cost nothing with `synchronous = OFF`


def make_private(path: str) -> None:
    """Makes an empty file that only its owner can read. Opening one that exists would drop SQLite's locks on it."""
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def connect(path: str, *pragmas: str, how: str = "mode=rw", patience: float = 10) -> sqlite3.Connection:
    """A connection to a file that exists, for any thread. Each statement commits by itself until one says `BEGIN`."""
    address = f"file:{quote(os.fsencode(os.path.abspath(path)))}?{how}"
    database = sqlite3.connect(address, uri=True, timeout=patience, isolation_level=None, check_same_thread=False)
    try:
        for pragma in (*_FULL_SYNC, *pragmas):
            database.execute(f"PRAGMA {pragma}")
    except BaseException:
        database.close()
        raise
    return database


def flush_to_disk(path: str) -> None:
    """Returns once a plain file, or a folder's list of names, would outlast a power cut. Not for an open database."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if (full_sync := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
            with suppress(OSError):  # some file systems lack it
                fcntl.fcntl(descriptor, full_sync)
                return
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def format_of(database: sqlite3.Connection, name: str, newest: int) -> int:
    """0 for an empty file. Raises `StoreError` for a format that is newer than this release's."""
    format: int = database.execute("PRAGMA user_version").fetchone()[0]
    if format > newest:
        raise StoreError(f"{name} has format {format}, and this Kavach reads up to {newest}: upgrade it")
    return format
