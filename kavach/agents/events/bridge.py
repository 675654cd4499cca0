"""Joins a handler of another version of the program to the running one.

Only the handler's own code is of that version. The gate, the rules, the implementations and the senders are all of the
running program. So each call is put into today's types on its way out, and each outcome into the handler's on its way
back. The journal knows a call by the arguments that the handler gave, but people and the audit log
are shown those that the implementation gets.
"""

from collections.abc import Collection, Mapping
from copy import copy
from functools import lru_cache, partial
from typing import TYPE_CHECKING, cast

from kavach.agents.config import AgentConfig
from kavach.agents.gate.arguments import bound_by, is_bound
from kavach.agents.journal import outcomes
from kavach.agents.journal.crossing import Extras, as_object, as_tree, read_whole
from kavach.agents.journal.outcomes import Outcome, Unreadable
from kavach.agents.stores.state_names import stored_as
from kavach.check import tree
from kavach.check.built_in import STATE_CALLS
from kavach.check.symbols import Agent, Dispatch, Function, State
from kavach.check.types import ERROR, Type, optional
from kavach.data.json_text import Tree
from kavach.interp.effects import Call
from kavach.interp.machine import current_machine
from kavach.interp.values import Value
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.agents.state.operations import Operation


class Code(NamedTuple):
    """What a run of an event executes."""

    version: str
    body: tree.Body
    parameters: list[Value]  # the agent's, in that version's types
    args: list[Value]
    bridge: "Bridge | None" = None  # unless it is the running version


class Bridge:
    """The way between one run of an earlier version's handler and the running program."""

    def __init__(
        self, agent: AgentConfig, program: tree.Program, declared: Agent, handler: Function, unread: Collection[str]
    ) -> None:
        """`unread` names the event's arguments that today's rules cannot be given."""
        self.program, self.declared, self.handler = program, declared, handler
        self._agent = agent
        self._unread = unread
        self._extras = Extras()
        today = current_machine().program
        self._methods, before = _methods_of(today), _methods_of(program)
        self._new_names = {old: new for old in before if (new := name_today(old, self._methods, agent)) != old}
        self._errors = today.storable_errors | program.storable_errors

    def afresh(self) -> "Bridge":
        """One like it that has carried nothing yet."""
        return Bridge(self._agent, self.program, self.declared, self.handler, self._unread)

    def could(self, call: Call) -> bool:
        """Whether the `can` of its own version allows it."""
        return any(grant.covers(call.capability) or grant.name == call.name for grant in self.declared.can)

    def named(self, call: Call) -> Call:
        """With the name that `kavach store rename` has given its method since."""
        if call.is_declared and call.name in self._new_names:
            capability, _, method = self._new_names[call.name].partition(".")
            old, given = call, (call.function, call.arguments, call.result, call.error, call.run, call.detail)
            call = Call(capability, method, *given)
            call.confinements = old.confinements
        return call

    def todays(self, call: Call) -> Function | None:
        """The method or the Python function that it calls, as the running program declares it."""
        if call.function and call.function.foreign:
            return _python_functions(current_machine().program).get(call.function.qualified)
        return self._methods.get(call.name) if call.is_declared else None

    def is_gone(self, call: Call) -> bool:
        return call.is_declared and call.name not in self._methods

    def outward(self, call: Call) -> Call:
        """The call as the gate is to get it. Raises `Unreadable`."""
        self.check_rules(call)
        if call.model_address in self.program.model_addresses:
            call.model_address = None  # it is a constant in its own version
        if self.is_gone(call):
            raise Unreadable(f"`{call.name}` is gone")
        if (method := self.todays(call)) is None or call.function is None:
            return call
        try:
            given = self._extras.put_back(as_object(call.function.params, call.arguments))
            args = read_whole(method.params, given, call.function.params)
        except Unreadable as why:
            raise Unreadable(f"what it gives `{call.name}` no longer fits: {why}") from None
        run = partial(current_machine().native(method), *args) if method.foreign else None
        crossed = Call(call.capability, call.method, method, args, method.result, method.error, run, call.detail)
        crossed.confinements = call.confinements
        return crossed

    def given(self, call: Call) -> dict[str, Tree]:
        """The arguments of a call that has ended, as JSON, for today's histories."""
        assert call.function is not None
        return self._extras.put_back(as_object(call.function.params, call.arguments), is_strict=False)

    def check_rules(self, call: Call) -> None:
        """Raises `Unreadable` if a rule for this call would read a value that is not of today's type."""
        rules: list[tree.Rule] = [*self._agent.rules.limits, *self._agent.rules.approvals]
        rules = bound_by(call, rules)
        joined = [history for history in self._agent.rules.histories if is_bound(history.target, call)]
        readers: list[tree.Rule | tree.History] = [*rules, *[h for rule in rules for h in rule.histories], *joined]
        for rule in readers:
            if unread := [name for name in rule.event if name in self._unread]:
                raise Unreadable(f"a rule for `{rule.target}` reads `{unread[0]}`, which this event cannot give it")

    def inward(self, stored: str, call: Call) -> Outcome:
        """An outcome, from its JSON, as the handler is to get it. Raises `Unreadable`."""
        outcome = outcomes.load(stored, call.result, call.error, call.meter, self._errors)
        if outcome.problem is None and (method := self.todays(call)):
            self._extras.keep(method.result, outcomes.parse(stored)["ok"], outcome.value)
        state = self.todays_state(cast("Operation", call.detail).state) if call.capability in STATE_CALLS else None
        if outcome.problem is None and state:
            self._extras.keep(optional(state.value), outcomes.parse(stored)["ok"], outcome.value)
        return outcome

    def todays_state(self, state: State) -> State | None:
        """As the running program declares it, perhaps under another name."""
        record = stored_as(state.name, self.declared.states, self._agent.states)
        return self._agent.declared.states.get(record.title) if record and record.is_declared else None

    def with_extras(self, value: Tree) -> Tree:
        """The records in it that came from a call get back the fields that its version lacks."""
        return self._extras.put_back({"ok": value}, is_strict=False)["ok"]

    def stored(self, outcome: Outcome) -> str:
        """The handler's outcome as JSON."""
        if outcome.problem is not None:
            return outcomes.save(outcome, errors=self._errors)
        return outcomes.write(self._extras.put_back({"ok": as_tree(outcome.value)}, is_strict=False))

    def for_senders(self, outcome: Outcome, name: str) -> Outcome:
        """The outcome of its handler, which has this `name` today. Raises `Unreadable`."""
        return outcomes.load(self.stored(outcome), result_type(self._agent, name), ERROR)


def result_type(agent: AgentConfig, handler: str) -> Type:
    """Only a server's client can ask for the result of a handler that is gone, and it takes any JSON."""
    found = agent.declared.handlers.get(handler)
    return found.result if found else current_machine().program.library_types["Json"].type


def name_today(name: str, names: Collection[str], agent: AgentConfig) -> str:
    """Of a handler or a method that may have been renamed to one of these `names`."""
    renamed = [new for new, first in agent.first_names.items() if first == name and new in names]
    return name if name in names or not renamed else renamed[0]


@lru_cache(maxsize=4)
def _python_functions(program: tree.Program) -> Mapping[str, Function]:
    """The `extern python` functions that its code names, by their qualified names."""
    nodes = [node for body in [*program.bodies.values(), *program.constants.values()] for node in tree.walk(body)]
    named = [node.function for node in nodes if isinstance(node, tree.Call | tree.FunctionValue)]
    return {function.qualified: function for function in named if function.foreign}


def _methods_of(program: tree.Program) -> Mapping[str, Function]:
    """Those of its capabilities, and its agents' handlers as other agents call them."""
    methods = [method for methods in program.exports.methods.values() for method in methods]
    for handler in [handler for agent in program.agents for handler in agent.handlers.values()]:
        methods.append(method := copy(handler))
        method.dispatch, method.params, method.error = Dispatch.CAPABILITY, handler.params[1:], ERROR
    return {method.title: method for method in methods}
