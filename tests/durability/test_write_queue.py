"""The queue between tasks and a store on disk."""

import sqlite3
import subprocess
import threading
import time
from contextlib import closing

import pytest

from kavach.agents.stores.rows import Note, Remove, Setting
from kavach.agents.stores.sqlite import SqliteStore
from kavach.agents.stores.write_queue import DiskWriteQueue
from kavach.interp.machine import Machine
from kavach.natives.registry import StandardLibrary
from tests.interp.harness import checked


class Queue(DiskWriteQueue):
    """Says when its thread has committed."""

    def __init__(self, path):
        SqliteStore.create(path)
        self.has_reported = threading.Event()
        super().__init__(SqliteStore(path))

    def _report(self, reached, error):
        super()._report(reached, error)
        self.has_reported.set()


@pytest.fixture
def with_queue(tmp_path):
    def run(work):
        def root():
            with closing(Queue(str(tmp_path / "store.db"))) as queue:
                return work(queue)

        return Machine(checked(""), StandardLibrary()).run(root)

    return run


def test_a_flush_runs_the_actions_of_writes_that_the_thread_has_committed(with_queue):
    def work(queue):
        done = []
        queue.write(Setting("a", "1"))
        queue.then(lambda: done.append("a"))
        assert queue.has_reported.wait(60)
        queue.flush(queue.written)
        return list(done)

    assert with_queue(work) == ["a"]


def test_a_flush_cannot_split_writes_that_belong_together(with_queue):
    def work(queue):
        with queue.together():
            queue.write(Setting("a", "1"))
            with pytest.raises(AssertionError, match="belong together"):
                queue.flush(queue.written)
            return queue.find(Setting, name="a")

    assert with_queue(work) == []


def holders(folder):
    """Read by another process, since closing a file here would drop SQLite's locks on it."""
    return subprocess.run(["grep", "-rl", "pin-4711", folder], capture_output=True, check=False).stdout.split()


def commit(queue, change):
    queue.write(change)
    queue.flush(queue.written)


def assert_soon_gone(folder, meanwhile=lambda: None):
    give_up = time.monotonic() + 30
    while holders(folder):
        assert time.monotonic() < give_up
        meanwhile()
        time.sleep(0.02)


@pytest.mark.parametrize("is_busy", [False, True])
def test_what_was_wiped_soon_leaves_every_file(with_queue, tmp_path, is_busy):
    def work(queue):
        commit(queue, Note("a", "pin-4711"))
        assert holders(tmp_path)
        commit(queue, Remove(Note, "name", "a"))
        assert_soon_gone(tmp_path, lambda: is_busy and commit(queue, Setting("a", str(queue.written))))

    with_queue(work)


def test_a_reader_delays_the_emptying_of_the_log_but_no_commit(with_queue, tmp_path):
    def work(queue):
        commit(queue, Note("a", "pin-4711"))
        with closing(sqlite3.connect(tmp_path / "store.db")) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM notes").fetchall()
            commit(queue, Remove(Note, "name", "a"))
            began = time.monotonic()
            time.sleep(1)
            commit(queue, Setting("a", "1"))
            assert time.monotonic() - began < 8  # SQLite would wait 10 seconds for the reader
            assert holders(tmp_path)
            reader.rollback()
            assert_soon_gone(tmp_path)

    with_queue(work)


def test_closing_empties_the_log_though_another_has_the_store_open(with_queue, tmp_path):
    def work(queue):
        commit(queue, Note("a", "pin-4711"))
        commit(queue, Remove(Note, "name", "a"))
        return SqliteStore(str(tmp_path / "store.db"))

    with closing(with_queue(work)):
        assert holders(tmp_path) == []
