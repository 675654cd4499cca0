"""Commits empty the drive's cache on macOS, where `fsync` does not."""

import fcntl
import os
from contextlib import closing

import pytest

from kavach.agents.stores.sqlite_file import connect, flush_to_disk, make_private


def test_every_connection_asks_for_a_full_sync(tmp_path):
    make_private(path := str(tmp_path / "store.db"))
    with closing(connect(path)) as database:
        for pragma in ("fullfsync", "checkpoint_fullfsync"):
            assert database.execute(f"PRAGMA {pragma}").fetchone() == (1,)


@pytest.mark.parametrize(("is_supported", "expected"), [(True, ["full"]), (False, ["full", "plain"])])
def test_a_folder_is_flushed_fully_where_its_file_system_can(is_supported, expected, tmp_path, monkeypatch):
    flushes = []

    def full_sync(_descriptor, command):
        flushes.append("full" if command == fcntl.F_FULLFSYNC else command)
        if not is_supported:
            raise OSError

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    monkeypatch.setattr(os, "fsync", lambda _: flushes.append("plain"))
    flush_to_disk(str(tmp_path))
    assert flushes == expected
