"""Commits a `Swap` on one machine, alone or with the event that it stands for. `cluster/swaps.py` does in a cluster."""

from collections.abc import Sequence

from kavach.agents.keys import Overtaken, Swap
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import Declared, EventRow, Remove, Subject, forget_event
from kavach.agents.stores.write_queue import WriteQueue


def commit_swap(
    writes: WriteQueue, swap: Swap, event: EventRow | None = None, subjects: Sequence[Subject] = ()
) -> None:
    """No other task gets a turn meanwhile. A commit that fails stays in the queue, so what undoes it goes behind it."""
    writes.flush(writes.written)
    if "".join([row.value for row in writes.find(Declared, name=swap.name)]) != swap.old:
        raise Overtaken
    writes.write(Declared(swap.name, swap.new), *swap.seen, *filter(None, [event]), *subjects)
    try:
        writes.flush(writes.written)
    except StoreError:
        unseen = [Remove(type(row), "hash", row.hash) for row in swap.seen]
        unmade = [*forget_event(event.id), Remove(Subject, "event", event.id)] if event else []
        writes.write(Declared(swap.name, swap.old), *unseen, *unmade)
        raise
