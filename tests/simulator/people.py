"""An approver, who answers by chance, and an operator, who answers truthfully from the bank's ledger.

They answer a running agent as a server's client does, and use a stopped one's store as the commands do. Either may
take some minutes between making up their mind and answering.
"""

import re
from collections.abc import Callable
from functools import partial

from kavach.agents.answers import AnsweredBefore, happened, result_type
from kavach.agents.edits.mending import Mending
from kavach.agents.stores.rows import FILED, Answer, ApprovalRow, Entry, EventRow
from kavach.agents.stores.sqlite import SqliteStore
from kavach.interp.machine import Machine
from kavach.natives.registry import StandardLibrary
from tests.simulator import facts
from tests.simulator.bank import Bank
from tests.simulator.facts import MINUTE, Choice, Doubt, Origin, Refund, Request
from tests.simulator.process import DEPLOYMENT, Process
from tests.simulator.visit import SimulatedVisit
from tests.simulator.world import World

_REFUND = re.compile(r'Payments\.refund\(invoice: "(.*?)", customer: Customer\(name: "(.*?)".*\), \w+: (\d+)\)')
_RENAME = re.compile(r"`kavach store rename (\w+)\.(\S+) \1\.(\S+)`")
_TYPING_MS = 50  # in which an event that has just begun to run stores that, so that no command takes it for stopped
_NAMES = ["kim", "kim", "Kim ", "lee", "lee", "max"]
_IGNORE_RATE, _SLOW_RATE, _DROP_RATE, _RETRY_RATE = 0.4, 0.2, 0.12, 0.3


class People:
    """The people of one history."""

    def __init__(self, world: World, stores: dict[str, SqliteStore], bank: Bank) -> None:
        self._world, self._stores, self._bank = world, stores, bank
        self._seen: set[Request | Origin] = set()
        self._settled: set[int] = set()  # the claims of which the operator has said that a call happened

    def look(self, process: Process) -> bool:
        """At running agents. Whether anything waited."""
        world, found = self._world, False
        for folder, agent in process.agents.items():
            for row in agent.waiting():
                found, give = True, self._decide(process, folder, row, agent.answer)
                if give:
                    process.spawn(partial(self._after_a_while, give) if world.happens(_SLOW_RATE) else give)
        world.wait(_TYPING_MS)
        for folder in process.agents:
            if self._look_at_events(self._visit(folder, is_live=True)):
                process.poll()
        return found

    def visit(self, process: Process) -> None:
        """At the stores of a process that has stopped."""
        for folder, store in self._stores.items():
            for entry in store.find(Entry, state="started"):
                if entry.doubt != FILED and (refund := _refund(entry.shown)):
                    self._world.note(facts.CutOff(self._origin(folder, entry.event), refund))
            for row in self._visit(folder, is_live=False).waiting():
                give = self._decide(process, folder, row, partial(self._visit(folder, is_live=False).answer, row))
                if give and self._world.happens(0.3):
                    Machine(process.program, StandardLibrary()).run(give)  # which checks a result
            self._look_at_events(self._visit(folder, is_live=False))

    def rename(self, process: Process) -> None:
        """Runs each `kavach store rename` that a refused start suggests."""
        commands = _RENAME.findall(process.refusal)
        assert commands, process.refusal
        for name, old, new in commands:
            self._world.note(facts.Remark("the operator renames", f"{name}.{old} to {name}.{new}"))
            (agent,) = [each for each in process.program.agents if each.name == name]
            store = self._stores["front" if name == "Front" else "desk"]
            store.commit(Mending(process.program, agent, DEPLOYMENT, store.find).rename(old, new))

    def finish(self, process: Process) -> None:
        visits = [self._visit(folder, is_live=True) for folder in self._stores]
        rows = [(visit, row) for visit in visits for row in visit.store.find(EventRow)]
        running = [f"{visit.place}-{row.id}" for visit, row in rows if visit.is_running(row) or row.parked_until]
        unanswered = [row.id for agent in process.agents.values() for row in agent.waiting()]
        self._world.note(facts.Finished(running, unanswered))

    def _visit(self, folder: str, is_live: bool) -> SimulatedVisit:
        return SimulatedVisit(self._world, folder, self._stores[folder], is_live)

    def _origin(self, folder: str, event: int | str) -> Origin:
        return self._world.origin(f"{folder}-{event}")

    def _after_a_while(self, action: Callable[[], None]) -> None:
        self._world.wait(self._world.chance.randint(1, 5 * MINUTE))
        action()

    # Requests

    def _read(self, folder: str, row: ApprovalRow) -> Request:
        id, doubt = f"{folder}-{row.id.partition('-')[2]}", None  # which a new name of the agent leaves the same
        if said := row.as_json().get("doubt"):
            origin = self._origin(folder, (said["id"] or row.about).split("-")[1])
            doubt = Doubt(origin, _refund(said["call"]), said["is_waiting"], said["has_happened"])
        return Request(id, self._origin(folder, row.event), _refund(row.call), row.until, doubt, row.asked)

    def _decide(
        self, process: Process, folder: str, row: ApprovalRow, give: Callable[[Answer], bool]
    ) -> Callable[[], None] | None:
        """The giving of an answer, unless the person leaves the request for later."""
        world, request = self._world, self._read(folder, row)
        if request not in self._seen and not world.is_killed:
            self._seen.add(request)
            world.note(facts.Shown(request))
        if world.happens(1 if world.plan.is_safe else _IGNORE_RATE):
            return None
        choice, receipts = self._choose(request, row.about.endswith(".restored"))
        who = world.chance.choice(_NAMES)
        if receipts and result_type(process.program, row) is None:  # `settle` refuses until the store is renamed
            return None

        def answer() -> None:
            world.note(facts.Answering(request, choice, who))
            if choice == "happened":
                self._settled |= {request.origin.claim, (request.doubt or request).origin.claim}
            given = happened(process.program, row, receipts, who) if receipts else Answer(row.id, choice, who)
            try:
                world.note(facts.Answered(request, choice, give(given)))
            except AnsweredBefore:
                world.note(facts.Answered(request, choice, False))
                world.note(facts.Remark("a second approval by one person is refused", request.id))

        return answer

    def _choose(self, request: Request, is_after_restore: bool) -> tuple[Choice, str]:
        """The answer, with the receipts if it is that the call happened."""
        world, doubt = self._world, request.doubt
        if doubt and (receipts := self._receipts(request, doubt, is_after_restore)):
            is_refused = doubt.has_happened and world.happens(0.5)
            return ("denied", "") if is_refused else ("happened", receipts)
        return "denied" if world.happens(world.plan.denial_rate) else "approved", ""

    def _receipts(self, request: Request, doubt: Doubt, is_after_restore: bool) -> str:
        """What the ledger has for the call in question. For a further call or after a restore, any of its invoice."""
        call = request if doubt.has_happened else doubt
        paid = [each for each in self._bank.ledger if each.origin.claim == call.origin.claim]
        if call.refund and not doubt.has_happened and not is_after_restore:
            paid = [each for each in paid if each.refund == call.refund]
        receipts = {each.refund.invoice: each.receipt for each in paid}
        invoices = [call.refund.invoice] if call.refund else self._world.plan.invoices(call.origin.claim)
        return " ".join([receipts[each] for each in invoices]) if set(invoices) <= set(receipts) else ""

    # Events

    def _look_at_events(self, visit: SimulatedVisit) -> bool:
        """Whether the operator changed anything."""
        world, before = self._world, len(self._world.history)
        for row in [] if world.is_killed else visit.store.find(EventRow):
            if row.state in ("done", "cancelled") or visit.is_running(row) or (row.parked_until and visit.is_live):
                continue
            origin, is_failed = self._origin(visit.place, row.id), row.state == "failed"
            is_stuck = row.state == "aside" or (visit.is_live and not is_failed)
            if is_stuck and origin not in self._seen:
                self._seen.add(origin)
                world.note(facts.Listed(origin, visit.why_unfinished(row)))
            if world.plan.is_safe:
                continue
            if not is_failed and world.happens(_DROP_RATE) and self._is_safe_to_drop(origin.claim):
                world.note(facts.Dropped(origin))
                visit.drop(row)
            elif world.happens(_RETRY_RATE if is_stuck else _RETRY_RATE / 6):
                world.note(facts.Retried(origin))
                visit.lift_denials(row)
                visit.retry(row)
        return len(world.history) > before

    def _is_safe_to_drop(self, claim: int) -> bool:
        """A drop forgets what the event knew to be paid. Then only the bank's keys stop a resend from paying again."""
        plan, bank = self._world.plan, self._bank
        if not plan.terms.has_keys and not plan.terms.has_conversations:
            return True
        if plan.edition.is_idempotent and plan.edition.is_keyed and not plan.has_model:
            return True
        is_known = any(each.origin.claim == claim and each.receipt in bank.confirmed for each in bank.ledger)
        return not is_known and claim not in self._settled


def _refund(call: str) -> Refund | None:
    found = _REFUND.fullmatch(call)
    return Refund(found[1], found[2], int(found[3])) if found else None
