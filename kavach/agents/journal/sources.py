"""The sources that a store keeps, so that an event can finish on the version of the program that wrote its journal."""

from contextlib import suppress

from kavach.agents.stores import Store, StoreError
from kavach.agents.stores.rows import NEVER, Change, EventRow, Remove, Source
from kavach.agents.stores.write_queue import WriteQueue

CAN_RUN_AGAIN = ("unfinished", "aside", "failed")  # a failed event is resumed by a send with its key


def unneeded(store: Store, running: str) -> list[Change]:
    """Removes the sources that no event needs, but for those of the `running` version."""
    versions = [source.version for source in store.find(Source) if source.version != running]
    return [Remove(Source, "version", version) for version in versions if not _is_needed(store, version)]


def drop_if_unneeded(writes: WriteQueue, version: str) -> None:
    """For when an event has left an earlier version, or the agent stops. It looks once that is stored."""

    def look() -> None:
        with suppress(StoreError):  # the next start looks again
            if not _is_needed(writes.store, version):
                writes.write(Remove(Source, "version", version))

    writes.then(look)


def has_other_version(store: Store, running: str) -> bool:
    """Whether an unfinished event is of another version than the `running` one, or of none that is known."""
    versions = ["", *[source.version for source in store.find(Source) if source.version != running]]
    return any(store.first(EventRow, 1, "id", 0, NEVER, program=each, state="unfinished") for each in versions)


def _is_needed(store: Store, version: str) -> bool:
    """It goes round twice, since an event may change its state between two looks."""
    return any(store.first(EventRow, 1, "id", 0, NEVER, program=version, state=state) for state in CAN_RUN_AGAIN * 2)
