"""A running agent. Starting one and sending to one are calls like any other, which is how an event refuses them."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from kavach.agents import outcomes
from kavach.agents.approvals import Approvals
from kavach.agents.books import Books
from kavach.agents.doubt import Inside
from kavach.agents.event import Ending, Event, failure
from kavach.agents.gate import Passage
from kavach.agents.host import AGENT_WORK, Host, Implementation
from kavach.agents.journal import Journal
from kavach.agents.keeper import Keeper
from kavach.agents.limits import load_totals
from kavach.agents.masking import ErrorMasks, Masks, Shown
from kavach.agents.outcomes import Unreadable
from kavach.agents.recovery import SENT, Recovery
from kavach.agents.settings import Settings, settings_of
from kavach.agents.stores import EventRow, StoreError
from kavach.check.symbols import Agent, Function, Grant
from kavach.check.types import ERROR
from kavach.interp.effects import Call, perform
from kavach.interp.errors import Exit, Panic
from kavach.interp.machine import current_machine
from kavach.interp.printing import show_plainly
from kavach.interp.tasks import current
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.agents.audit import AuditLog


class Instance:
    def __init__(
        self, agent: Agent, parameters: list[Value], implementations: dict[str, Value], settings: Settings
    ) -> None:
        self._machine = machine = current_machine()
        self.host = host = machine.local(Host)
        self.declared = agent
        self.name = agent.name
        self.settings = settings
        self.home = host.home
        self.rules = machine.program.rules[agent]
        self.model = machine.evaluate(machine.program.models[agent]) if agent in machine.program.models else None
        self.audit: AuditLog | None = None
        self.has_started = False
        self.running: dict[int, Event] = {}
        self.keyed: dict[tuple[str, str], Event] = {}
        self._parameters = parameters
        self._implementations = host.supplied | implementations
        machine.local(Masks).learn_fields(list(self._implementations.values()))
        current().scheduler.hide = machine.local(ErrorMasks).hide
        files = tuple(grant for grant in agent.can if Grant("Fs").covers(grant.name))
        self.guard_files = host.guard_files(files) if files and host.guard_files else None
        self.books = books = Books(agent.name, settings, host.home.temporary)
        host.instances.append(self)
        self.totals = load_totals(self.rules.limits, books, books.totals)
        self.approvals = Approvals(books, self.home)
        self.keeper = Keeper(books.desk, is_stored=books.disk is not None)
        self._recovery = Recovery(self)
        if settings.audit_file is not None and not self.home.temporary:
            self._open_audit(settings.audit_file)
        books.desk.sync()
        if books.is_durable:
            self._recovery.run_unfinished()
        self.keeper.release_all_but(self.running)
        self.has_started = True

    def _open_audit(self, path: str) -> None:
        from kavach.agents.audit import AuditLog

        collector = None
        if self.settings.otlp and self.home.otlp:
            try:
                from kavach.agents.otlp import OtlpCollector
            except ImportError:
                self._machine.console.write_error(
                    f"error: agent `{self.name}` has `otlp: true`, which needs the extra `otel`: run "
                    "`pip install '.[otel]'` in Kavach's folder, or `pip install 'kavach[otel] @ git+URL'`\n"
                )
                raise Exit(1) from None
            collector = OtlpCollector(self.home.otlp, self.name)
        self.audit = AuditLog(path, self.settings, self.books, collector)

    def close(self) -> None:
        try:
            try:
                self.books.desk.flush(self.books.desk.written)
            finally:
                if self.audit:
                    self.audit.close()
                self.books.close()
        except StoreError as error:
            self._machine.console.write_error(f"warning: agent `{self.name}` has stopped, and {error}\n")

    # What the gate asks of the agent

    def may(self, call: Call) -> bool:
        return any(grant.covers(call.capability) or grant.name == call.name for grant in self.declared.can)

    def joins_by_key(self, call: Call) -> bool:
        """Whether this is a send to an agent that would know it again after a crash."""
        target = self._implementations.get(call.capability)
        return isinstance(target, Instance) and target.books.is_durable and self.books.is_durable

    def implementation(self, passage: Passage, inside: Inside) -> Callable[[], Value] | None:
        call = passage.call
        target = self._implementations.get(call.capability)
        if isinstance(target, Implementation):
            return lambda: target.run(call)
        if not isinstance(target, Instance):
            return None if target is None else lambda: self._machine.call_method(target, call.method, *call.arguments)

        def send() -> Value:
            key = SENT + passage.call_key() if self.joins_by_key(call) else None
            current().handler = self.host.outside
            afresh = passage.entry.key in passage.event.journal.afresh
            handler = target.declared.handlers[call.method]
            ending = target.deliver(handler, list(call.arguments), key, passage.rest, afresh)
            inside.met_doubt |= ending.in_doubt
            return ending.outcome.result()

        return send

    def after_send(self, passage: Passage) -> None:
        """Once a success is safe here, the other agent need not remember it. A failure may yet be resumed."""
        if self.joins_by_key(passage.call):
            target: Instance = self._implementations[passage.call.capability]
            self.books.journal.then(lambda: target._recovery.forget(SENT + passage.call_key()))

    # Sends

    def send(self, function: Function, args: list[Value]) -> Value:
        """Runs a handler as an event, and waits for it. `args` do not include the agent."""
        handler = self.declared.handlers[function.name]

        def run() -> Value:
            current().stop_if_cancelled()
            return self.deliver(handler, args).outcome.result()

        return perform(Call(AGENT_WORK, "send", None, args, handler.result, ERROR, run))

    def key_of(self, handler: Function, args: list[Value]) -> str | None:
        """What the handler's `once by` gives."""
        once = self.rules.once.get(handler)
        return show_plainly(self._machine.evaluate(once, *self._parameters, *args)) if once else None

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
        rest: Callable[[bool], None] | None = None,
        resumes: bool = False,
    ) -> Ending:
        """`rest` is told whether the event waits only for people and timers.

        `resumes` says that a failed event with this key goes on, rather than giving its failure again.
        """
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
        event.follow(rest or (lambda _: None))
        if event.ending is None:
            return Ending(failure("the task was cancelled"), True, True)
        if event.ending.unfinished and key is None:
            self._recovery.leave_unclaimed(event.journal.row, event.journal.row.id)
        return event.ending

    def _accept(self, handler: Function, args: list[Value], shown: Shown, key: str | None) -> Event:
        books = self.books
        row = EventRow(books.new_event(), handler.name, "", "", "", "", books.now(), key)
        ledger = books.journal if books.is_durable or key is not None else None
        if ledger:
            row = row._replace(
                arguments=outcomes.save_fields(handler.params[1:], args),
                parameters=outcomes.save_fields(self.declared.params, self._parameters),
                shown=shown.text(300),
                digest=shown.digests.exact,
            )
        return self.launch(handler, Journal(ledger, row, is_new=True), self._parameters, args)

    def launch(self, handler: Function, journal: Journal, parameters: list[Value], args: list[Value]) -> Event:
        row = journal.row
        event = self.running[row.id] = Event(self, handler, journal, parameters, args)
        if row.once is not None:
            self.keyed[row.handler, row.once] = event
        for watcher in self.host.watchers:
            watcher.began(event)
        return event

    def ended(self, event: Event) -> None:
        row = event.journal.row
        del self.running[row.id]
        self.keeper.release_all_but(self.running)
        if row.once is not None:
            del self.keyed[row.handler, row.once]
        for watcher in self.host.watchers:
            watcher.ended(event)


def start(agent: Agent, args: list[Value], implementations: dict[str, Value]) -> Instance:
    """A test's `with` gives the implementations that are not passed."""
    instance: Instance = perform(Call(AGENT_WORK, "start", run=lambda: _start(agent, args, implementations)))
    return instance


def _start(agent: Agent, args: list[Value], implementations: dict[str, Value]) -> Instance:
    machine = current_machine()
    host = machine.local(Host)
    settings = settings_of(agent.name, machine.program.rules[agent].written, host.home)
    if settings.has_folder and not host.home.temporary:
        folder = os.path.realpath(settings.folder)
        if any(other.books.disk and os.path.realpath(other.settings.folder) == folder for other in host.instances):
            hint = "hint: start it once and pass it around, or turn `state` and `journal` off in its `settings`"
            raise Panic(f"an agent is already running in {settings.folder}, and a folder has only one", [hint])
    named: type[Instance] = type(agent.name, (Instance,), {})  # a value prints as the name of its class
    try:
        return named(agent, args, implementations, settings)
    except StoreError as error:
        machine.console.write_error(f"error: agent `{agent.name}` cannot start: {error}\n")
        raise Exit(1) from None
