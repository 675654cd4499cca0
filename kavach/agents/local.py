"""An agent whose events run in the process that started it."""

from __future__ import annotations

from kavach.agents.events.event import Ending, Event, failure
from kavach.agents.events.recovery import Recovery
from kavach.agents.gate.approvals import Approvals
from kavach.agents.gate.gated_call import GatedCall
from kavach.agents.gate.limits import load_totals
from kavach.agents.instance import Started
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.masking import Shown
from kavach.agents.settings import Settings
from kavach.agents.stores import StoreError
from kavach.agents.stores.conversations import Conversations
from kavach.agents.stores.rows import EventRow
from kavach.agents.stores.storage import AgentStorage
from kavach.check.symbols import Agent, Function
from kavach.interp.values import Value


class LocalAgent(Started):
    def __init__(
        self, agent: Agent, parameters: list[Value], implementations: dict[str, Value], settings: Settings
    ) -> None:
        super().__init__(agent, parameters, implementations, settings)
        context = self.context
        stand_in = context.stand_in_store(self, parameters, self.implementations) if context.stand_in_store else None
        self.storage = storage = AgentStorage(agent.name, settings, context.deployment.temporary, stand_in)
        context.instances.append(self)
        self.totals = load_totals(self.rules.limits, storage, storage.totals)
        self.approvals = Approvals(storage, self.deployment)
        self.conversations = Conversations(storage.requests, is_stored=storage.disk is not None)
        self._recovery = Recovery(self)
        if settings.audit_file is not None and not self.deployment.temporary:
            from kavach.agents.audit.log import AuditLog

            self._open_collector()
            self.audit = AuditLog(settings.audit_file, settings, storage, self.collector)
        storage.requests.sync()
        if storage.is_durable:
            self._recovery.run_unfinished()
        self.conversations.release_all_but(self.running)
        self.has_started = True

    def close(self) -> None:
        try:
            try:
                self.storage.requests.flush(self.storage.requests.written)
            finally:
                if self.audit:
                    self.audit.close()
                if self.collector:
                    self.collector.close()
                self.storage.close()
        except StoreError as error:
            self._machine.console.write_error(f"warning: agent `{self.name}` has stopped, and {error}\n")

    def forget(self, key: str) -> None:
        self._recovery.forget(key)

    def submit(self, handler: Function, args: list[Value], key: str | None) -> Event | Ending:
        """A send from outside the program. It does not wait, and only its key can join it to an earlier one."""
        shown = Shown(f"{self.name}.{handler.name}", handler.params[1:], args)
        known = None if key is None else self._recovery.with_key(handler, args, key, resumes=True)
        return known or self._accept(handler, args, shown, key)

    def deliver(
        self,
        handler: Function,
        args: list[Value],
        key: str | None = None,
        sender: GatedCall | None = None,
        resumes: bool = False,
    ) -> Ending:
        if once := self.key_of(handler, args):
            key, resumes = once, True
        shown = Shown(f"{self.name}.{handler.name}", handler.params[1:], args)
        try:
            if key is None:
                known = self._recovery.equal_to(handler, shown)
            else:
                known = self._recovery.with_key(handler, args, key, resumes)
            event = known or self._accept(handler, args, shown, key)
        except (StoreError, Unreadable) as error:
            return Ending(failure(f"`{self.name}.{handler.name}` was not accepted: {error}"))
        if isinstance(event, Ending):
            return event
        event.follow(sender.rest if sender else lambda _: None)
        if event.ending is None:
            return Ending(failure("the task was cancelled"), True, True)
        if event.ending.unfinished and key is None:
            self._recovery.leave_unclaimed(event.journal.row, event.journal.row.id)
        return event.ending

    def _accept(self, handler: Function, args: list[Value], shown: Shown, key: str | None) -> Event:
        storage = self.storage
        row = EventRow(storage.new_event(), handler.name, "", "", "", "", storage.now(), key)
        writes = storage.events if storage.is_durable or key is not None else None
        if writes:
            row = self._filled(row, handler, args, shown)
        return self.launch(handler, Journal(writes, row, is_new=True), self.parameters, args)
