"""What the calls of one run of an event share on their way out: rules, totals, the journal and the storage."""

from collections import ChainMap
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from kavach.agents import confined_senders
from kavach.agents.answers.closing import WITHDRAWN, Sequel, closing
from kavach.agents.audit.entries import audit_fields
from kavach.agents.audit.log import Audit
from kavach.agents.config import AgentConfig
from kavach.agents.context import AgentContext
from kavach.agents.finished_call import FinishedCall, VerdictKind
from kavach.agents.gate.approvals import Approvals
from kavach.agents.gate.call_keys import CallKeys
from kavach.agents.gate.cases import Cases
from kavach.agents.gate.rules import Reading
from kavach.agents.gate.totals import Plan, Totals, load_totals
from kavach.agents.gate.unseen import Unseen
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.step import Step
from kavach.agents.masking import Shown
from kavach.agents.started import Started
from kavach.agents.stores.cases import denials
from kavach.agents.stores.closed_requests import AFTER_A_CASE
from kavach.agents.stores.closing import kind_of
from kavach.agents.stores.conversations import Conversations
from kavach.agents.stores.rows import ApprovalRow, Entry, Remove
from kavach.agents.stores.storage import AgentStorage
from kavach.agents.watch import EventRun
from kavach.agents.wording import one_line
from kavach.interp.effects import Call, Handler, refuse, unconfined
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Value
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.agents.gate.histories.recall import Histories, Recall
    from kavach.agents.gate.histories.stored import StoredHistories
    from kavach.interp.confinements import Confinement


class Resources(NamedTuple):
    """What an event is given to run with. On one machine events share one, and in a cluster each attempt has one."""

    agent: AgentConfig
    storage: AgentStorage
    totals: Totals  # of the rolling limits
    approvals: Approvals
    conversations: Conversations
    audit: Audit | None
    cases: Cases
    parameters: list[Value]  # as the agent was last started, which is how rules read them
    plan: Plan  # of all the limits
    histories: "StoredHistories | None" = None  # if a rule reads one with a `by`


class Gate:
    """The gate of one run of an event. A `GatedCall` takes one call through it.

    The event's row says how its sender confines it, whichever task makes the gate.
    """

    def __init__(self, resources: Resources, journal: Journal, run: EventRun, folder: str | None) -> None:
        self.agent, self.storage, rolling, self.approvals, self.conversations, self.audit = resources[:6]
        self.cases = resources.cases
        self.folder = folder  # where the event began, unless that is this process's working folder
        self.call_keys = CallKeys(self.storage.identity, journal, self.agent.first_names)
        self.steps: dict[str, Step] = {}  # that are open, by key
        self.unseen = Unseen(journal, self.cases, self.storage, run.masks)
        self.history: dict[str, int] = {}  # how many messages each conversation had when its turn here began
        self.passed: set[str] = set()  # the cases that an operator has let a call of this run follow
        self.has_asked_model = False
        self.turns_held = journal.row.senders_turns  # and its own, once it has that
        self.journal = journal
        self.run = run
        self.context = current_machine().local(AgentContext)
        self.watchers = self.context.watchers
        self.outside = unconfined(current().handler)
        own = load_totals(
            self.agent.rules.limits, resources.plan, self.storage, journal.writes, journal.row.id, journal.is_new
        )
        self.totals = ChainMap(own, rolling) if own else rolling
        self._parameters = resources.parameters
        self._params = self.agent.declared.handlers[journal.row.handler].params[1:]
        self._arguments = {param.name: value for param, value in zip(self._params, run.args, strict=True)}
        self._guarded: Handler | None = None
        self.histories = self._histories(resources) if self.agent.rules.histories else None

    def _histories(self, resources: Resources) -> "Histories":
        from kavach.agents.gate.histories.recall import Histories

        given = self.journal, self._parameters, self._arguments, self.run.masks
        return Histories(self.agent, self.storage, resources.histories, *given)

    @cached_property
    def confinements(self) -> "tuple[Confinement, ...]":
        """Those that bind every call of the event: the agent's `can`, and each `uses` around the send."""
        from kavach.interp.confinements import Confinement

        return (
            Confinement(self.agent.declared.can, self.agent.name),
            *confined_senders.loaded(self.journal.row.confined),
        )

    def reading(self, call: Call, recall: "Recall | None") -> Reading:
        return Reading(self.agent.rules, call, self._parameters, self._arguments, self.run.masks, recall)

    def sent(self) -> Shown:
        """The send that began the event."""
        return Shown(f"{self.agent.name}.{self.run.row.handler}", self._params, self.run.args, self.run.masks)

    def joins_by_key(self, call: Call) -> bool:
        """Whether this is a send to an agent that would know it again after a crash."""
        target = self.agent.implementations.get(call.capability)
        return target is not None and isinstance(target, Started) and target.is_durable and self.storage.is_durable

    def run_outside(self, call: Call) -> Value:
        """Runs a call that has been let through."""
        if not call.is_on_files:
            return self.outside.perform(call)
        if self.agent.guard_files is None:
            refuse(call, "this run gives agents no access to files")
        self._guarded = self._guarded or self.agent.guard_files(self._in_senders_folders())
        return self._guarded.perform(call)

    def _in_senders_folders(self) -> Handler:
        """Call it in a call's task, whose relative paths start where the event began."""
        handler = self.outside
        for each in confined_senders.loaded(self.journal.row.confined):
            handler = current_machine().library.confine(handler, each.files)
        return handler

    def report(self, finished: FinishedCall, replacing: int | None = None) -> None:
        """Tells the watchers and the audit log, where it takes the place of the entry `replacing`."""
        for watcher in self.watchers:
            watcher.called(self.run, finished)
        verdict, is_dry = finished.verdict, self.agent.deployment.dry_run
        if self.audit:
            self.log(finished, replacing)
        elif verdict.kind is VerdictKind.WOULD_REFUSE or (is_dry and verdict.kind is VerdictKind.REFUSED):
            line = f"{'[dry run]' if is_dry else f'{self.agent.name}:'} {finished.shown.text(200)} -> {verdict.text}"
            current_machine().console.write_error(one_line(line) + "\n")

    def log(self, finished: FinishedCall, replacing: int | None = None) -> None:
        """Only for an agent with an audit log. The entry is committed with the writes that it is made together with."""
        assert self.audit is not None
        fields = audit_fields(self.agent.name, finished, self.agent.version, self.journal.row)
        self.audit.record(fields, finished.verdict.kind, replacing)

    def keep_denials(self, entries: Iterable[Entry]) -> None:
        """Makes those stand that people have given to these calls."""
        for case in denials(self.storage.requests.find, self.journal.row, entries, self.storage.now()):
            self.cases.put(case)

    def withdraw_requests(self, key: str) -> bool:
        """Removes those that an earlier run made for this call. Says whether there were any."""
        if found := self.journal.requests.pop(key, None):
            self.close_requests(found, WITHDRAWN)
        return bool(found)

    def close_requests(self, requests: Collection[ApprovalRow], sequel: Sequel) -> None:
        """Without a store, nobody could look one up later, so nothing is kept."""
        self.journal.awaited.update(request.about for request in requests if kind_of(request) in AFTER_A_CASE)
        if self.storage.is_stored:
            self.storage.requests.write(*closing(requests, sequel, self.storage.now()))
        else:
            self.storage.requests.write(*[Remove(ApprovalRow, "id", request.id) for request in requests])
