"""The queue between tasks and a store on disk."""

import threading
from contextlib import closing

import pytest

from kavach.agents.stores.rows import Setting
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
