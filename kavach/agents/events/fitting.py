"""Chooses the version of the program on which a stored event goes on.

The running version is tried first, so that a fix reaches the event. If its handler cannot replay the journal, the
version that wrote the journal is checked again from the store's copy of its source, and runs through a `Bridge`.
"""

from contextlib import suppress
from copy import copy

from kavach.agents.context import AgentContext
from kavach.agents.events.bridge import Bridge, Code, name_today
from kavach.agents.events.trial import misfit
from kavach.agents.gate.gate import Resources
from kavach.agents.journal import outcomes
from kavach.agents.journal.crossing import as_object, read_whole, refuse_replaced
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.masking import SecretEntries
from kavach.agents.stores import Find
from kavach.agents.stores.rows import Entry, EventRow, Source
from kavach.check.symbols import Agent, Function
from kavach.check.tree import Program
from kavach.check.types import Field
from kavach.interp.machine import current_machine
from kavach.interp.values import Value


class _Versions:
    """The other versions that this run has loaded, or why it could not. Each is checked once."""

    def __init__(self) -> None:
        self._loaded: dict[str, Program | str] = {}

    def get(self, find: Find, version: str) -> Program | None:
        """None if the store does not have it. Raises `Unreadable`."""
        machine = current_machine()
        for source in find(Source, version=version) if version and version not in self._loaded else ():
            found = self._loaded[version] = machine.local(AgentContext).load_version(version, source.files)
            for function in found.library_functions.values() if isinstance(found, Program) else ():
                machine.local(SecretEntries).library_params.update([p for p in function.params if p.secret])
        if isinstance(program := self._loaded.get(version), str):
            raise Unreadable(program)
        return program


class Fitting:
    """A stored event, as the running program and its own version can take it. Raises `Unreadable` if neither can.

    The gate and the watchers know it by `handler` and `args`, which are in today's types as far as they fit those.
    """

    def __init__(self, resources: Resources, row: EventRow, is_foreign: bool = False) -> None:
        self._resources, self._agent, self._row = resources, resources.agent, row
        self.is_own = row.program == self._agent.version
        self.why_not = ""  # the running version cannot take it
        self.parameters = resources.parameters
        self._unread: set[str] = set()
        self._newest: Code | None = None
        today, args = self._agent.declared.handlers.get(row.handler), None
        try:
            if today is None:
                raise Unreadable("the agent no longer has that handler")
            if is_of_another := not self.is_own and (is_foreign or bool(row.program)):
                refuse_replaced(today.params[1:], outcomes.parse(row.arguments))
            args = outcomes.load_fields(today.params[1:], row.arguments)
            self.parameters = outcomes.load_parameters(self._agent.declared.params, row.parameters, self.parameters)
            if is_of_another:
                read_whole(today.params[1:], outcomes.parse(row.arguments))
            self._newest = Code(self._agent.version, current_machine().program.bodies[today], self.parameters, args)
        except Unreadable as why:
            self.why_not = f"The event is {row.shown}, and {why}"
        self.is_todays_send = today is not None and args is not None
        if not self._newest and self._is_for_later_workers():
            raise Unreadable(f"{self.why_not}. It waits for a worker of its own version, {row.program}")
        earlier = None if self._newest else self._earlier()
        if today is not None and args is not None:
            self.handler, self.args = today, args
        else:
            assert earlier is not None and earlier.bridge is not None
            self.handler, self.args = self._as_seen_today(earlier.bridge, earlier.args, today)

    def choose(self) -> Code:
        """Waits for the trials. Raises `Unreadable` if neither version passes, and `StoreError`."""
        if self._newest:
            if self.is_own or not self._has_journal() or not (why := self._misfit(self._newest)):
                return self._newest
            self.why_not = why
        if why := self._misfit(self._earlier()):
            raise self._neither(why[0].lower() + why[1:])
        return self._earlier()  # afresh, since a bridge remembers its run

    def _has_journal(self) -> bool:
        return bool(self._resources.storage.events.store.count(Entry, event=self._row.id))

    def _is_for_later_workers(self) -> bool:
        """Whether a new sender has come before its workers. Its handler must not begin under the rules of the old."""
        before = self._agent.versions_before
        is_later = before is not None and self._row.program not in ("", self._agent.version, *before)
        return is_later and not self._has_journal()

    def _misfit(self, code: Code) -> str | None:
        return misfit(self._resources, self._row, self.handler, self.args, code)

    def _neither(self, why: object) -> Unreadable:
        return Unreadable(f"{self.why_not}. It cannot go on as version {self._row.program} either: {why}")

    def _earlier(self) -> Code:
        row, versions = self._row, current_machine().local(_Versions)
        try:
            if program := None if self.is_own else versions.get(self._resources.storage.events.find, row.program):
                declared, handler = self._handler_in(program)
                parameters = self._parameters_for(declared)
                args = outcomes.load_fields(handler.params[1:], row.arguments)
                bridge = Bridge(self._agent, program, declared, handler, self._unread)
                return Code(row.program, program.bodies[handler], parameters, args, bridge)
        except Unreadable as why:
            raise self._neither(why) from None
        raise Unreadable(self.why_not)

    def _handler_in(self, program: Program) -> tuple[Agent, Function]:
        """Its agent or its handler may have had another name, before `kavach store rename`."""
        today, wanted = {agent.name for agent in current_machine().program.agents}, self._row.handler
        same = [agent for agent in program.agents if agent.name == self._agent.name]
        found = [
            (agent, handler)
            for agent in same or [agent for agent in program.agents if agent.name not in today]
            for name, handler in agent.handlers.items()
            if name == wanted or (wanted not in agent.handlers and name_today(name, [wanted], self._agent) == wanted)
        ]
        if len(found) != 1:
            raise Unreadable("it is not known which of its handlers was sent to")
        return found[0]

    def _parameters_for(self, declared: Agent) -> list[Value]:
        """Those that the event began with. One that holds a secret was never stored, and has today's value."""
        today = as_object(self._agent.declared.params, self._resources.parameters)
        stored = outcomes.renamed(
            [field for field in declared.params if not outcomes.holds_secret(field)],
            outcomes.parse(self._row.parameters),
        )
        try:
            return outcomes.read_fields(declared.params, outcomes.renamed(declared.params, today) | stored)
        except Unreadable as why:
            raise Unreadable(f"the agent's parameters no longer fit: {why}") from None

    def _as_seen_today(self, bridge: Bridge, args: list[Value], today: Function | None) -> tuple[Function, list[Value]]:
        """Each argument in the type by which a rule would read it. One that does not fit that stays as it is."""
        old = bridge.handler
        handlers = [*self._agent.declared.handlers.values(), *filter(None, [today])]
        fields = {param.name: param for handler in handlers for param in handler.params[1:]}
        seen: dict[str, tuple[Field, Value]] = {p.name: (p, arg) for p, arg in zip(old.params[1:], args, strict=True)}
        given = as_object(old.params[1:], args)
        given |= {new: given[name] for name, new in _renamed_with_rules(bridge, today).items()}
        todays = [param.name for param in today.params[1:]] if today else []
        for name in dict.fromkeys([*given, *todays]):
            self._unread.add(name)
            if name not in given and given.keys() - set(todays):  # it may be one of those, renamed
                continue
            with suppress(Unreadable, KeyError):
                field = copy(fields[name])
                (value,) = outcomes.read_fields([fields[name]], {name: given[name]} if name in given else {})
                field.secret |= name in seen and seen[name][0].secret
                seen[name] = field, value
                self._unread.remove(name)
        handler = copy(old)
        handler.name, handler.params = self._row.handler, [old.params[0], *[field for field, _ in seen.values()]]
        return handler, [value for _, value in seen.values()]


def _renamed_with_rules(bridge: Bridge, today: Function | None) -> dict[str, str]:
    """The new names of parameters that rules read then, and that have kept their places and types and need a value."""
    old, new = bridge.handler.params[1:], today.params[1:] if today else []
    rules = bridge.program.rules[bridge.declared]
    read = {name for kind in (rules.limits, rules.approvals) for rule in kind for name in rule.event}
    kept = {param.name for param in old} & {param.name for param in new}
    return {
        then.name: now.name
        for then, now in zip(old, new, strict=False)
        if then.name in read and not {then.name, now.name} & kept and now.required
        if (str(then.type), then.secret) == (str(now.type), now.secret)
    }
