"""Histories that all workers share. A call holds their keys locked from reading them until its intent is committed."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from kavach.agents.cluster.fence import FencedWriteQueue
from kavach.agents.config import AgentConfig
from kavach.agents.gate.histories.kept import longest_within
from kavach.agents.gate.histories.stored import Cache, StoredHistories, Window
from kavach.agents.stores.past_calls import Found
from kavach.agents.stores.storage import AgentStorage


class WorkerHistories:
    """What the attempts of one worker have in common. Only an agent whose rules read one with a `by` has this."""

    def __init__(self, agent: AgentConfig) -> None:
        self.longest_within = longest_within(agent.rules, agent.parameters)
        self._cache = Cache()

    def for_attempt(self, writes: FencedWriteQueue, storage: AgentStorage) -> "SharedHistories":
        return SharedHistories(writes, storage, self._cache)


class SharedHistories(StoredHistories):
    """The stored histories as one attempt sees them."""

    _writes: FencedWriteQueue

    def __init__(self, writes: FencedWriteQueue, storage: AgentStorage, cache: Cache) -> None:
        super().__init__(writes, cache)
        self._storage = storage

    @contextmanager
    def locking(self, keys: Collection[str]) -> Iterator[None]:
        with self._writes.locking([f"history {key}" for key in keys]) as now:
            self._storage.saw(now)
            yield

    def _find(self, window: Window, since: int, seen: str) -> Found:
        return self._writes.store.past_calls(window.history, window.key, since, seen)

    def close(self) -> None:
        """The attempt is over. What it could not commit must not stay in the worker's memory."""
        if self._pending:
            self._cache.clear()
