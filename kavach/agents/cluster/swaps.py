"""Commits a `Swap` in a cluster, alone or with the event that it stands for. Every function blocks."""

from collections.abc import Callable

from kavach.agents.cluster.leases import Wake
from kavach.agents.keys import Overtaken, Swap
from kavach.agents.stores.database import Session
from kavach.agents.stores.postgres import PostgresStore, steps

_SWAP = """
    INSERT INTO @.declared AS d (name, value) VALUES (%s, %s)
    ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE d.value = %s RETURNING 1"""


def commit_swap(store: PostgresStore, swap: Swap, session: Session | None = None) -> None:
    if swap.seen and session is None:
        with store.database.transaction() as session:
            return commit_swap(store, swap, session)
    if not store.run(_SWAP, swap.name, swap.new, swap.old, session=session):
        raise Overtaken
    if swap.seen:
        store.run("SELECT @.apply(%s)", steps(swap.seen), session=session)


def with_swap(store: PostgresStore, swap: Swap, accept: Callable[..., Wake | None]) -> Wake | None:
    """Both are committed, or neither."""
    with store.database.transaction() as session:
        commit_swap(store, swap, session)
        if (wake := accept(session=session)) is None:
            raise Overtaken
    return wake
