"""`kavach store rename` and `forget` on one machine. Each holds the folders that it changes, as an agent does."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from time import time_ns

from kavach.agents.edits.forgetting import demand_ended
from kavach.agents.edits.mending import Mending
from kavach.agents.edits.orphans import as_renamed, demand_orphan, demand_unused, folder_named
from kavach.agents.settings import Deployment, Settings
from kavach.agents.stores import Find, Store, StoreError
from kavach.agents.stores.folder import Folder
from kavach.agents.stores.rows import Change, EventRow
from kavach.agents.stores.sqlite import FILE_NAME
from kavach.agents.stores.sqlite_file import flush_to_disk

_AUDIT_LOG = "audit.log"


class FolderStores:
    """The stores of a program's agents. `timelines` names the SQLite file that belongs with each store."""

    def __init__(self, deployment: Deployment, agents: dict[str, Settings], timelines: str) -> None:
        self._deployment = deployment
        self._agents = agents
        self._beside = [timelines + suffix for suffix in ("", "-wal", "-shm")]

    def mend(self, agent: str, begin: Callable[[Find], Mending], work: Callable[[Mending], list[Change]]) -> None:
        with _held(self._agents[agent].folder) as folder, closing(folder.open_store()) as store:
            store.commit(work(begin(store.find)))

    def rename(self, old: str, new: str, also: Sequence[Change] = ()) -> None:
        """The store moves last, in one step. If that is cut off, the same command does the rest."""
        source, target = self._orphan(old), self._agents[new].folder
        with ExitStack() as stack:
            folders = stack.enter_context(_held(source)), Folder(target)
            stack.callback(folders[1].release)
            with _alone(folders[1]) as store:
                demand_unused(store.find, new, _now(), f"move {target} elsewhere")
            with _alone(folders[0]) as store:
                demand_orphan(store.find, old, self._deployment, self._agents)
                store.commit([*as_renamed(store.find, old, new), *also])
            log = os.path.join(target, _AUDIT_LOG)
            has_log = os.path.exists(log) and os.path.getsize(log) > 0
            with _naming(source, "moved"):
                if os.path.exists(os.path.join(source, self._beside[0])):
                    self._remove(target, self._beside)
                for name in [*[_AUDIT_LOG] * (not has_log), *self._beside, FILE_NAME]:
                    if os.path.exists(os.path.join(source, name)):
                        os.replace(os.path.join(source, name), os.path.join(target, name))
                flush_to_disk(target)
                self._remove(source, ["lock"])

    def forget(self, name: str, last: Callable[[Store, str], None] = lambda store, folder: None) -> None:
        """Its audit log stays. `last` gets the store and its folder just before they go."""
        with _held(source := self._orphan(name)) as folder:
            with _alone(folder) as store:
                demand_orphan(store.find, name, self._deployment, self._agents)
                demand_ended(store.find(EventRow), name)
                last(store, source)
            with _naming(source, "removed"):
                self._remove(source, [*self._beside, FILE_NAME, "lock"])

    def _orphan(self, name: str) -> str:
        folder = folder_named(name, self._deployment)
        for agent, settings in self._agents.items():
            if os.path.realpath(settings.folder) == os.path.realpath(folder):
                raise StoreError(f"{folder} is the store of agent `{agent}`, which the program still declares")
        if not os.path.exists(os.path.join(folder, FILE_NAME)):
            raise StoreError(f"no store is named `{name}`", "a start that is refused gives the names")
        return folder

    def _remove(self, folder: str, names: list[str]) -> None:
        """And the folder, if that leaves it empty."""
        for name in names:
            with suppress(FileNotFoundError):
                os.remove(os.path.join(folder, name))
        if not os.listdir(folder) and not os.path.islink(folder):
            os.rmdir(folder)


@contextmanager
def _held(path: str) -> Iterator[Folder]:
    if not os.path.exists(os.path.join(path, FILE_NAME)):
        raise StoreError(f"there is no store in {path}", "if the agent was renamed, rename its store first")
    folder = Folder(path)
    try:
        yield folder
    finally:
        folder.release()


@contextmanager
def _alone(folder: Folder) -> Iterator[Store]:
    """Afterwards the store is one file, which can be moved."""
    with closing(folder.open_store()) as store:
        yield store
    if os.path.exists(os.path.join(folder.path, f"{FILE_NAME}-wal")):
        raise StoreError(f"another program, such as `kavach ui`, has the store in {folder.path} open: stop it first")


@contextmanager
def _naming(folder: str, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"the store in {folder} can't be {verb}: {error.strerror}") from None


def _now() -> int:
    return time_ns() // 1_000_000
