"""An operator who pauses, cancels, checks deploys, backs up and restores, through the functions that commands call."""

from contextlib import suppress
from functools import partial

from kavach.agents.stores.orders import pause_in
from kavach.agents.stores.rows import EventRow
from kavach.agents.stores.sqlite import SqliteStore
from kavach.host.operator.backups.in_memory import Snapshot, restored_from, snapshot_of
from kavach.host.operator.cancelling import cancel
from kavach.host.operator.deploys import check_deploy
from kavach.host.operator.logs import agent_of
from kavach.host.operator.pausing import pause, resume
from kavach.interp.errors import NotDone
from kavach.project.launch import Launch
from kavach.project.project import Project
from tests.simulator import facts
from tests.simulator.process import DEPLOYMENT, AnyProcess
from tests.simulator.visit import SimulatedVisit
from tests.simulator.world import World

_WHO = "ops"
_RESUME_RATE, _LOSS_RATE = 0.3, 0.6


class Operator:
    """The operator of one history. A restore replaces the values of `stores`."""

    def __init__(self, world: World, stores: dict[str, SqliteStore]) -> None:
        self._world, self._stores = world, stores
        self._backup: Snapshot | None = None
        self._lost: set[str] = set()  # the folders whose stores have not gone on from that backup

    def step(self, process: AnyProcess) -> None:
        """Beside running agents."""
        self._give_orders(process, is_live=True)
        if (
            self._world.happens(self._world.plan.restore_rate / (5 if self._backup else 2))
            and not self._world.is_killed
        ):
            self._backup, self._lost = snapshot_of(self._stores, self._world.now), set()
            self._world.note(facts.BackedUp())

    def visit(self, process: AnyProcess, agent: str) -> None:
        """While the process is stopped. `agent` is the desk's name."""
        self._give_orders(process, is_live=False)
        if self._backup and self._world.happens(self._world.plan.restore_rate):
            self._restore(self._backup, {"desk": agent, "front": "Front"})

    def resume_all(self, process: AnyProcess) -> None:
        for visit in self._visits(process, is_live=True):
            self._resume(process, visit)

    def check_deploy(self, process: AnyProcess, may_strand: bool) -> None:
        """Of the process that is about to start."""
        visits, fates = self._visits(process, is_live=False), {}
        if any(visit.store.count(EventRow, state="unfinished") for visit in visits):
            outlook = check_deploy(Launch(process.program, [], Project(), ""), DEPLOYMENT, visits)
            for each in [] if outlook.refusals else outlook.events:
                name, _, number = each.id.partition("-")
                fates[f"{'front' if name == 'Front' else 'desk'}-{number}"] = each.fate.value
        self._world.note(facts.Deployed(fates, may_strand))

    def _visits(self, process: AnyProcess, is_live: bool) -> list[SimulatedVisit]:
        poll = process.poll if is_live else lambda: None
        return [SimulatedVisit(self._world, folder, store, is_live, poll) for folder, store in self._stores.items()]

    def _give_orders(self, process: AnyProcess, is_live: bool) -> None:
        world, rate = self._world, self._world.plan.order_rate
        for visit in self._visits(process, is_live) if rate or world.plan.restore_rate else []:
            if world.is_killed:
                return
            if pause_in(visit.store.find):
                if world.happens(_RESUME_RATE):
                    self._resume(process, visit)
            elif world.happens(rate):
                pause([visit], agent_of(visit), _WHO)
                world.note(facts.Paused(visit.place))
            rows = [row for row in visit.store.find(EventRow) if row.ended is None]
            if rows and world.happens(rate):
                give = partial(self._cancel, process, is_live, world.chance.choice(rows).name)
                process.spawn(give) if is_live else give()

    def _resume(self, process: AnyProcess, visit: SimulatedVisit) -> None:
        if resume([visit], agent_of(visit), _WHO).order:
            self._world.note(facts.Resumed(visit.place))
            if visit.is_live:
                process.poll()

    def _cancel(self, process: AnyProcess, is_live: bool, id: str) -> None:
        with suppress(NotDone):  # it has ended by itself
            if not self._world.is_killed:
                cancel(self._visits(process, is_live), id, _WHO)

    def _restore(self, backup: Snapshot, names: dict[str, str]) -> None:
        world, stores = self._world, self._stores
        gone = [folder for folder in stores if world.happens(_LOSS_RATE)]
        self._lost.update(gone)
        by_name = backup._replace(rows={names[folder]: rows for folder, rows in backup.rows.items()})
        surviving = {names[folder]: store for folder, store in stores.items() if folder not in gone}
        restored = restored_from(by_name, surviving, _WHO, world.now)
        for folder, store in stores.items():
            store.close()
            stores[folder] = restored[names[folder]]
        world.note(facts.Restored(list(stores), sorted(self._lost)))
