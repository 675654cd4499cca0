"""Works out bounds and keys with no call at hand, for an operator to compare totals with."""

from contextlib import suppress
from decimal import Decimal
from functools import partial
from io import StringIO

from kavach.agents.gate.limit_keys import normal_key
from kavach.agents.journal.outcomes import Unreadable, load_parameters
from kavach.check import tree
from kavach.check.symbols import Agent
from kavach.interp.console import Console
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import Machine
from kavach.interp.printing import show_plainly
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Record
from kavach.natives.registry import StandardLibrary
from kavach.project.agent_check import TIME_LIMIT_MS

Bounds = dict[tree.Limit, Decimal]
_UNKNOWN = object()


def quiet_machine(program: tree.Program) -> Machine:
    """For a command that works out some of a program's values."""
    return Machine(program, StandardLibrary(), console=Console(StringIO(), StringIO()))


def fixed_bounds(program: tree.Program) -> Bounds:
    """Those that read no parameter."""
    found: Bounds = {}
    for agent, rules in program.rules.items():
        found |= bounds_of(program, agent, rules.limits, "{}")
    return found


def fixed_key(program: tree.Program, key: tree.Body) -> str | None:
    """The value of a `by` as code, if it reads no parameter."""
    if any(isinstance(node, tree.Load) and node.local in key.params for node in tree.walk(key)):
        return None
    machine = quiet_machine(program)

    def work_out() -> str:
        current().set_deadline(TIME_LIMIT_MS)
        return normal_key(show_plainly(machine.evaluate(key, *[_UNKNOWN] * len(key.params))))

    with suppress(Panic, Failure):
        return str(machine.run(work_out))
    return None


def bounds_of(program: tree.Program, agent: Agent, limits: list[tree.Limit], parameters: str) -> Bounds:
    """Those that read no more than these `parameters` of the agent, which are as its store has them."""
    machine = quiet_machine(program)

    def work_out(body: tree.Body) -> Decimal | None:
        current().set_deadline(TIME_LIMIT_MS)
        given = load_parameters(agent.params, parameters, [_UNKNOWN] * len(agent.params))
        given += [_UNKNOWN] * (len(body.params) - len(given))
        read = [node.local for node in tree.walk(body) if isinstance(node, tree.Load)]
        if any(value is _UNKNOWN and param in read for param, value in zip(body.params, given, strict=True)):
            return None
        value = machine.evaluate(body, *given)
        return Decimal(value[0] if isinstance(value, Record) else str(value))

    bounds = {}
    for limit in limits:
        with suppress(Panic, Failure, Unreadable):
            if limit.bound and (bound := machine.run(partial(work_out, limit.bound))) is not None:
                bounds[limit] = bound
    return bounds
