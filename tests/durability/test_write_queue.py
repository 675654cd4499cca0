"""The queue between tasks and a store on disk."""

import sqlite3
import subprocess
import threading
import time
from contextlib import closing

import pytest

from kavach.agents.stores import write_queue
from kavach.agents.stores.rows import Note, Order, Remove, Setting
from kavach.agents.stores.sqlite import SqliteStore
from kavach.agents.stores.write_queue import DiskWriteQueue
from kavach.interp.machine import Machine
from kavach.interp.tasks.tasks import current, detach, in_thread, sleep, within
from kavach.natives.registry import StandardLibrary
from tests.interp.harness import checked


class Watched(SqliteStore):
    """Notes for each commit whether the scheduler's thread made it, and whether it might have waited for a lock."""

    def __init__(self, path):
        super().__init__(path)
        self.commits, self._thread = [], threading.current_thread()
        self.is_tried_by_thread = threading.Event()

    def commit(self, changes, waits=True):
        self.commits.append((is_here := threading.current_thread() is self._thread, waits))
        if not is_here:
            self.is_tried_by_thread.set()
        super().commit(changes, waits)


class Queue(DiskWriteQueue):
    """Says when its thread has committed."""

    def __init__(self, path):
        SqliteStore.create(path)
        self.has_reported = threading.Event()
        super().__init__(Watched(path))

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


HERE, IN_THREAD = (True, False), (False, True)


@pytest.fixture
def no_lingering(monkeypatch):
    monkeypatch.setattr(write_queue, "_LINGER", 600)


def sync(queue, name="a"):
    queue.write(Setting(name, "1"))
    queue.sync()
    assert queue.find(Setting, name=name)


def test_tasks_that_wait_for_nothing_else_share_a_commit_that_needs_no_thread(with_queue, no_lingering):
    def work(queue):
        for task in [detach(lambda name=name: sync(queue, name), current().handler) for name in "abc"]:
            task.wait()
        return queue.store.commits

    assert with_queue(work) == [HERE]


@pytest.mark.parametrize("other", ["timeout", "sleep", "thread"])
def test_the_disk_holds_up_no_other_work(with_queue, no_lingering, other):
    def work(queue):
        if other == "timeout":
            within(600_000, lambda: sync(queue))
        else:
            wait = {"sleep": lambda: sleep(600), "thread": lambda: in_thread(done.wait)}[other]
            detach(wait, current().handler)
            sleep(0)
            sync(queue)
        return queue.store.commits

    done = threading.Event()
    try:
        assert with_queue(work) == [IN_THREAD]
    finally:
        done.set()


def test_only_the_thread_waits_for_a_locked_store(with_queue, no_lingering, tmp_path):
    def work(queue):
        with closing(sqlite3.connect(tmp_path / "store.db", check_same_thread=False)) as other:
            other.execute("BEGIN IMMEDIATE")
            releasing = threading.Thread(target=lambda: (queue.store.is_tried_by_thread.wait(60), other.rollback()))
            releasing.start()
            sync(queue)
            releasing.join()
        return queue.store.commits

    assert with_queue(work) == [HERE, IN_THREAD]


def test_a_write_that_nobody_waits_for_is_committed_after_any_others(with_queue):
    def work(queue):
        for number in range(20):
            for _ in range(number % 4):
                sync(queue)
            queue.write(Setting("last", str(number)))
            while queue.find(Setting, name="last") != [Setting("last", str(number))]:
                assert queue.has_reported.wait(60)
                queue.has_reported.clear()

    with_queue(work)


def test_the_orders_are_read_again_after_each_commit_and_after_a_moment(with_queue, tmp_path, monkeypatch):
    def work(queue):
        with closing(SqliteStore(str(tmp_path / "store.db"))) as operators:
            monkeypatch.setattr(write_queue, "_MOMENT", 1e12)
            assert queue.orders() is queue.orders()
            operators.commit([Order(1, "ada", 0)])
            sync(queue)
            assert len(queue.orders()) == 1
            operators.commit([Order(2, "ada", 0)])
            monkeypatch.setattr(write_queue, "_MOMENT", 1e-9)
            assert len(queue.orders()) == 2

    with_queue(work)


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
