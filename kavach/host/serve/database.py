"""A server's own SQLite files. Only their owner can read them, and each says which format it has."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kavach.agents.stores import StoreError

FORMAT = 1


@contextmanager
def naming(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"{path} can't be used: {getattr(error, 'strerror', None) or error}") from None


def connect(path: str, schema: Sequence[str]) -> sqlite3.Connection:
    """Makes the file if there is none. Raises `StoreError`."""
    with naming(path):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        if not os.path.exists(path):  # closing a file drops the locks that SQLite holds on it in this process
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        database = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
        try:
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
                database.execute(f"PRAGMA {pragma}")
            with database:
                database.execute("BEGIN IMMEDIATE")
                (format,) = database.execute("PRAGMA user_version").fetchone()
                if format > FORMAT:
                    raise StoreError(f"{path} has format {format}, and this Kavach reads up to {FORMAT}: upgrade it")
                for statement in (*schema, f"PRAGMA user_version = {FORMAT}") if format == 0 else ():
                    database.execute(statement)
        except BaseException:
            database.close()
            raise
        return database
