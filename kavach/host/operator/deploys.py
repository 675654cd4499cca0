"""Tells what a deploy of a program would do to its agents' stores: to each start, and to each unfinished event."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from io import StringIO
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple, NoReturn

from kavach.agents.config import AgentConfig
from kavach.agents.context import AgentContext
from kavach.agents.edits.declaration import editable_calls, recorded
from kavach.agents.edits.orphans import Folders, Neighbours, is_declared_elsewhere
from kavach.agents.edits.start import fit, plan_in
from kavach.agents.journal.outcomes import holds_secret
from kavach.agents.settings import Deployment, Settings
from kavach.agents.starting import config_of
from kavach.agents.stores import Find, Store, StoreError
from kavach.agents.stores.sqlite import FILE_NAME, FORMAT, SqliteStore
from kavach.agents.stores.sqlite_file import connect, format_of, make_private
from kavach.agents.versions.forecast import Fate, Forecast, Forecaster, of_doubts, unfinished, without_trial
from kavach.check.built_in import AGENT_WORK, Journaled
from kavach.check.symbols import Agent
from kavach.check.types import STRING, Field
from kavach.data.samples.samples import NoSample, sample
from kavach.host.operator.in_cluster import ClusterVisit
from kavach.host.operator.in_folder import FolderVisit
from kavach.host.operator.places import Places
from kavach.host.operator.visit import Visit
from kavach.interp.console import Console
from kavach.interp.effects import Call, Direct
from kavach.interp.errors import Cancelled, NotDone
from kavach.interp.machine import Machine, RunOptions, current_machine
from kavach.interp.tasks.tasks import Task, current, detach
from kavach.interp.values import Value
from kavach.project.launch import Launch

_MAIN_MS = 10_000  # for which `main` may compute before it has started its agents
_READS = ("Env", "Fs.read", "Random", "Time")
_MADE_UP = "`main` did not come to start this agent, so the trial had made-up values for its secret parameters"


class Refusal(NamedTuple):
    """An agent whose start would be refused."""

    agent: str
    why: str


class Outlook(NamedTuple):
    """What a deploy would do."""

    version: str  # of the program that would be deployed
    refusals: list[Refusal]
    events: list[Forecast]
    doubts: list[tuple[str, Forecast]]  # each with its agent's name
    warnings: list[tuple[str, str, str]]  # that the starts would give: the agent, "history" or "state", and the words

    @property
    def is_safe(self) -> bool:
        return not self.refusals and not any(each.fate in (Fate.STOP, Fate.MAY_STOP) for each in self.events)


@contextmanager
def visits_to(places: Places) -> Iterator[list[Visit]]:
    """All their stores, opened so that no agent is kept from starting. Raises `StoreError`."""
    with ExitStack() as stack:
        visits: list[Visit] = [FolderVisit(each, stack.enter_context(_as_it_is(each)), True) for each in places.folders]
        if places.project.deployment.cluster:
            stack.enter_context(closing(places.shared))
            visits += map(ClusterVisit, places.shared_stores())
        yield visits


@contextmanager
def _as_it_is(folder: str) -> Iterator[SqliteStore]:
    """Opening a store of an earlier format upgrades it, and its own release may still be in use. So that is copied."""
    path = os.path.join(folder, FILE_NAME)
    with ExitStack() as stack:
        try:
            with closing(connect(path)) as original:
                if 0 < format_of(original, f"the store {path}", FORMAT) < FORMAT:
                    make_private(copy := os.path.join(stack.enter_context(TemporaryDirectory()), FILE_NAME))
                    with closing(connect(copy)) as duplicate:
                        original.backup(duplicate)
                    path = copy
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"the store {path} can't be read: {error}") from None
        yield stack.enter_context(closing(SqliteStore(path)))


def check_deploy(launch: Launch, deployment: Deployment, visits: Sequence[Visit]) -> Outlook:
    """It changes nothing and makes no call. Call it outside any run. Raises `NotDone`."""
    found: list[Outlook] = []

    def work(machine: Machine) -> None:
        outlook, left = Outlook(machine.local(AgentContext).version, [], [], [], []), list(visits)
        started = _configs_from_main(machine)
        for agent in machine.program.agents:
            config = started.get(agent.name) or config_of(agent, list(map(_made_up, agent.params)), {})
            if config.settings.has_folder:
                own = next((visit for visit in visits if _is_store_of(visit, config.settings)), None)
                left = [visit for visit in left if visit is not own]
                _check_agent(outlook, config, own, visits, is_guessed=agent.name not in started)
        for visit in left:
            outlook.events.extend(_left_behind(visit, machine.program.agents, deployment))
        found.append(outlook)

    quiet = Console(StringIO(), StringIO())
    if failed := launch.run(work, Direct(), RunOptions(), quiet, deployment._replace(temporary=True)):
        raise NotDone(failed.message)
    return found[0]


def _check_agent(
    outlook: Outlook, config: AgentConfig, own: Visit | None, visits: Sequence[Visit], is_guessed: bool
) -> None:
    with closing(SqliteStore()) as empty:
        store: Store = own.store if own else empty
        now = max([visit.now for visit in visits], default=0)
        try:
            _demand_a_place(config, visits)
            plan, _, warnings = fit(config, recorded(store.find), store.find, _neighbours(config, visits), now)
            outlook.warnings.extend([(config.name, *warning) for warning in warnings])
        except StoreError as error:
            outlook.refusals.append(Refusal(config.name, str(error)))
            plan = plan_in(store.find, current_machine().program, config.declared)
        methods = editable_calls(current_machine().program, config.declared)
        outlook.doubts.extend([(config.name, each) for each in of_doubts(config, methods, store)])
        forecaster = Forecaster(config, plan, store, own.now if own else now)
        is_unsure = is_guessed and any(map(holds_secret, config.declared.params))
        for row in unfinished(store):
            if not config.settings.journal:
                outlook.events.append(without_trial(row, Fate.STOP, "The agent has `journal: false`"))
                continue
            forecast = forecaster.forecast(row)
            if is_unsure and forecast.fate not in (Fate.NEW, Fate.ASIDE):
                forecast = forecast._replace(warnings=(*forecast.warnings, _MADE_UP))
            outlook.events.append(forecast)


def _is_store_of(visit: Visit, settings: Settings) -> bool:
    if isinstance(visit.store, SqliteStore):
        return not settings.shared_as and os.path.realpath(visit.place) == os.path.realpath(settings.folder)
    return visit.store.name == settings.shared_as


def _demand_a_place(config: AgentConfig, visits: Sequence[Visit]) -> None:
    """Raises `StoreError` for an agent that a cluster would not take."""
    if config.settings.shared_as and not config.settings.journal:
        raise StoreError("it has `journal: false`, and a cluster hands an event to a worker through its journal")
    if config.settings.shared_as and any(_is_store_of(v, config.settings._replace(shared_as=None)) for v in visits):
        how = f"`kavach store migrate{config.deployment.program}` moves it"
        raise StoreError(f"its store is in {config.settings.folder}, which a cluster does not read: {how}")


def _left_behind(visit: Visit, agents: list[Agent], deployment: Deployment) -> Iterator[Forecast]:
    """The events in a store that no agent of this program would open, unless it is another program's."""
    record = recorded(visit.store.find)
    if record and not is_declared_elsewhere(record, agents, deployment):
        for row in unfinished(visit.store):
            yield without_trial(row, Fate.STOP, f"No agent of the program has its store in {visit.place}")


def _neighbours(config: AgentConfig, visits: Sequence[Visit]) -> Neighbours:
    return _Shared(config.settings.shared_as, visits) if config.settings.shared_as else _Folders(config)


class _Folders(Folders):
    """The neighbours of a store on one machine, none of which is upgraded."""

    @contextmanager
    def open(self, name: str) -> Iterator[Find]:
        with _as_it_is(self.place(name)) as store:
            yield store.find


class _Shared:
    """The neighbours of a store in a cluster, among those that are being visited."""

    def __init__(self, name: str, visits: Sequence[Visit]) -> None:
        self._prefix = name.partition("/")[0] + "/"
        self._stores = {v.store.name: v.store for v in visits if not isinstance(v.store, SqliteStore)}

    def names(self, declared: list[Settings]) -> list[str]:
        taken = [settings.shared_as for settings in declared]
        return [name.removeprefix(self._prefix) for name in self._stores if name not in taken]

    @contextmanager
    def open(self, name: str) -> Iterator[Find]:
        yield self._stores[self._prefix + name].find

    def place(self, name: str) -> str:
        return f"the cluster's store `{self._prefix}{name}`"


def _configs_from_main(machine: Machine) -> dict[str, AgentConfig]:
    """Only `main` knows an agent's parameters. So it runs, with no agent starting, for as long as it only reads."""
    main, found = machine.program.main, _Starts(len(machine.program.agents))
    if main is not None and machine.program.agents:
        machine.local(AgentContext).stand_in_agent = found.start

        def run() -> None:
            current().set_deadline(_MAIN_MS)
            machine.evaluate(main)

        found.task = detach(run, found)
        found.task.on_end = lambda _: None  # how it ends is of no interest
        found.task.join()
    return found.configs


class _Starts:
    """The effect handler of that `main`, and each agent that it starts. The first effect or send ends it."""

    task: Task

    def __init__(self, wanted: int) -> None:
        self.configs: dict[str, AgentConfig] = {}
        self._wanted = wanted

    def start(self, config: AgentConfig) -> Value:
        self.configs.setdefault(config.name, config)
        return self if len(self.configs) < self._wanted else self._end()

    def send(self, *_: object) -> Value:
        self._end()

    def perform(self, call: Call) -> Value:
        if call.capability in _READS or (call.capability == AGENT_WORK and call.method in ("start", "is_serving")):
            return Direct().perform(call)
        is_skipped = call.traits.journaled is Journaled.QUIET or (call.capability, call.method) == (AGENT_WORK, "serve")
        return None if is_skipped else self._end()

    def _end(self) -> NoReturn:
        self.task.cancel()
        raise Cancelled


def _made_up(param: Field) -> Value:
    """An event has its own value of each parameter that holds no secret. A secret is masked wherever it is compared."""
    if not param.required:
        return current_machine().default(param)
    if param.type == STRING:
        return os.urandom(16).hex()
    with suppress(NoSample):
        return sample(param.type, Random(0), param.name)
    return None
