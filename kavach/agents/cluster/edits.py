"""Edits of the program in a cluster: the start that fits a store to it, and `kavach store rename` and `forget`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from psycopg.sql import Literal

from kavach.agents.cluster.leases import Leases
from kavach.agents.cluster.link import Link
from kavach.agents.cluster.versions import keep_source
from kavach.agents.config import AgentConfig
from kavach.agents.edits import turns
from kavach.agents.edits.declaration import Declaration, read_record, recorded
from kavach.agents.edits.forgetting import demand_ended
from kavach.agents.edits.mending import Mending
from kavach.agents.edits.orphans import as_renamed, demand_orphan, demand_unused
from kavach.agents.edits.start import fit, source_of
from kavach.agents.gate.totals import Plan
from kavach.agents.settings import Deployment, Settings
from kavach.agents.stores import Find, StoreError
from kavach.agents.stores.database import Database, Session, escaped
from kavach.agents.stores.postgres import PostgresStore, schema_for, steps
from kavach.agents.stores.rows import PROGRAM, Change, Declared, EventRow, R, Setting, Source

_PATIENT = "SET LOCAL idle_in_transaction_session_timeout = '10min'"
_WITH_SEARCH_PATH = """
    SELECT oid::regprocedure::text FROM pg_proc
    WHERE pronamespace = %s::regnamespace AND array_to_string(proconfig, ' ') ~ 'search_path='"""
_WORKFLOWS = """
    UPDATE @.leases SET workflow = given.workflow FROM unnest(%s::bigint[], %s::text[]) AS given (event, workflow)
    WHERE leases.event = given.event"""


def take_over(config: AgentConfig, link: Link, store: PostgresStore) -> Plan:
    """If another process records its program meanwhile, this one looks again. Raises `StoreError`."""
    find = _through(link, store)
    while True:
        record = recorded(find)
        plan, changes, _ = fitted = fit(config, record, find, _Schemas(link, store), link.call(store.now))
        if not changes or link.call(partial(_commit_over, store, record, changes)):
            break
    fitted.warn()
    if clauses := turns.new_record(config, find):
        link.call(partial(_line_up, store, clauses, turns.todays_lines(config, turns.unended(find))))
    config.versions_before = {source.version for source in find(Source)}
    link.call(partial(keep_source, link, store, source_of(config)))
    return plan


def _line_up(store: PostgresStore, clauses: Declared, lines: dict[int, str]) -> None:
    """Meanwhile no event is accepted, and no attempt begins or commits."""
    with store.database.transaction() as session:
        session.run(_PATIENT)
        store.run("LOCK TABLE @.leases IN EXCLUSIVE MODE", session=session)
        leases = store.run("SELECT event, state, fence FROM @.leases WHERE state <> 'ended'", session=session)
        running = {event for event, state, _ in leases if state == "running"}
        changes = turns.lined_up(store.find, lines, running, {event for event, _, fence in leases if not fence})
        store.run("SELECT @.apply(%s)", steps([clauses, *changes]), session=session)


def _through(link: Link, store: PostgresStore) -> Find:
    def find(table: type[R], **equal: int | str) -> list[R]:
        return link.call(partial(store.find, table, **equal))

    return find


def _commit_over(store: PostgresStore, record: Declaration | None, changes: list[Change]) -> bool:
    """False if the store no longer has this record."""
    with store.database.transaction() as session:
        store.run("SELECT @.take_lock('program')", session=session)
        found = store.run("SELECT value FROM @.declared WHERE name = %s", PROGRAM, session=session)
        if is_same := [read_record(value) for (value,) in found] == ([record] if record else []):
            store.run("SELECT @.apply(%s)", steps(changes), session=session)
    return is_same


class _Schemas:
    """The neighbours of a store in a cluster: those of the same package."""

    def __init__(self, link: Link, store: PostgresStore) -> None:
        self._link = link
        self._prefix = store.name.partition("/")[0] + "/"

    def names(self, declared: list[Settings]) -> list[str]:
        names = self._link.call(partial(PostgresStore.names, self._link.database))
        others = [name for name in names if name not in [settings.shared_as for settings in declared]]
        return [name.removeprefix(self._prefix) for name in others if name.startswith(self._prefix)]

    @contextmanager
    def open(self, name: str) -> Iterator[Find]:
        yield _through(self._link, self._link.call(partial(PostgresStore, self._link.database, self._prefix + name)))

    def place(self, name: str) -> str:
        return f"the cluster's store `{self._prefix}{name}`"


class ClusterStores:
    """The stores of a program's agents. Each command is one transaction, and needs their workers stopped."""

    def __init__(self, deployment: Deployment, agents: dict[str, Settings], database: Database) -> None:
        assert deployment.cluster is not None
        self._deployment = deployment
        self._prefix = f"{deployment.cluster.package}/"
        self._names = {agent: settings.shared_as or "" for agent, settings in agents.items()}
        self._database = database

    def mend(self, agent: str, begin: Callable[[Find], Mending], work: Callable[[Mending], list[Change]]) -> None:
        if (store := PostgresStore.existing(self._database, self._names[agent])) is None:
            how = "if the agent was renamed, rename its store first"
            raise StoreError(f"agent `{agent}` has no store in the cluster", how)
        with self._holding(store) as session:
            store.run("SELECT @.apply(%s)", steps(work(mending := begin(store.find))), session=session)
            if handler := mending.renamed_handler:  # whose name is in the ids that keep two events from one key
                rows = store.run("SELECT id, once FROM @.events WHERE handler = %s", handler, session=session)
                workflows = [Leases(store).workflow(handler, key) for _, key in rows]
                store.run(_WORKFLOWS, [id for id, _ in rows], workflows, session=session)

    def rename(self, old: str, new: str, also: Sequence[Change] = ()) -> None:
        """The store keeps its first name for its queue and its workflows, so Temporal sees no change."""
        store, name = self._orphan(old), self._names[new]
        unused, schema = PostgresStore.create(self._database, name), schema_for(name)
        others = PostgresStore.names(self._database)
        with self._holding(store, unused) as session:
            demand_orphan(store.find, old, self._deployment, self._names)
            demand_unused(unused.find, new, unused.now(), f"run `DROP SCHEMA {schema} CASCADE`")
            changes = [*as_renamed(store.find, old, new), Setting("first name", store.first_name), *also]
            store.run("SELECT @.apply(%s)", steps(changes), session=session)
            for other in map(schema_for, [each for each in others if each.startswith(self._prefix)]):
                session.run(f"UPDATE {other}.waiters SET store = %s WHERE store = %s", schema, store.schema)
            session.run(f"DROP SCHEMA {schema} CASCADE; ALTER SCHEMA {store.schema} RENAME TO {schema}")
            session.run(f"COMMENT ON SCHEMA {schema} IS {Literal(escaped(name)).as_string(session.connection)}")
            for (function,) in session.run(_WITH_SEARCH_PATH, schema):
                session.run(f"ALTER FUNCTION {function} SET search_path = {schema}")

    def forget(self, name: str, last: Callable[[PostgresStore, Session], None] = lambda store, session: None) -> None:
        """Its audit log goes with it. `last` runs just before, in the same transaction."""
        with self._holding(store := self._orphan(name)) as session:
            demand_orphan(store.find, name, self._deployment, self._names)
            demand_ended(store.find(EventRow), name)
            store.run("SELECT @.let_go(event) FROM @.leases WHERE state <> 'ended'", session=session)
            last(store, session)
            session.run(f"DROP SCHEMA {store.schema} CASCADE")

    def _orphan(self, name: str) -> PostgresStore:
        for agent, taken in self._names.items():
            if taken == self._prefix + name:
                raise StoreError(f"`{taken}` is the store of agent `{agent}`, which the program still declares")
        if (store := PostgresStore.existing(self._database, self._prefix + name)) is None:
            raise StoreError(f"no store is named `{name}`", "a start that is refused gives the names")
        return store

    @contextmanager
    def _holding(self, *stores: PostgresStore) -> Iterator[Session]:
        """A transaction during which no worker joins, no event is accepted and no program is recorded."""
        with self._database.transaction() as session:
            session.run(_PATIENT)
            for store in sorted(stores, key=lambda store: store.name):
                store.run("SELECT @.take_lock('program')", session=session)
                store.run("LOCK TABLE @.leases, @.versions IN EXCLUSIVE MODE", session=session)
                if Leases(store).versions():
                    raise StoreError(f"a worker is running `{store.name}` in the cluster: stop it first")
            yield session
