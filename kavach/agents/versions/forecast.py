"""What starting the running program would do to each unfinished event of a store, told from trials alone."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import StrEnum
from random import Random
from typing import NamedTuple

from kavach.agents.config import AgentConfig
from kavach.agents.events.bridge import Bridge, Code
from kavach.agents.events.fitting import Fitting
from kavach.agents.events.trial import DryStorage, dry_resources
from kavach.agents.gate.totals import Plan
from kavach.agents.journal import outcomes
from kavach.agents.journal.crossing import as_tree, first_lost
from kavach.agents.journal.outcomes import Outcome, Unreadable
from kavach.agents.stores import Store
from kavach.agents.stores.rows import NEVER, Case, CaseState, Entry, EventRow
from kavach.check import tree
from kavach.check.call_names import call_name, capability_of
from kavach.check.symbols import Dispatch, Function
from kavach.check.types import UNIT
from kavach.data.samples.samples import NoSample, sample
from kavach.interp.effects import Call

_PAGE = 500
_ANY_NUMBER = NEVER  # of calls, from a loop or through a function value such as a tool
_SAMPLES = 12  # of a method's arguments and of its result


class Fate(StrEnum):
    """What a deploy does to an event."""

    NEW = "new"  # it goes on under the new program
    OWN = "own"  # it finishes on its own version
    MAY_STOP = "may_stop"  # the same, but its handler has a call ahead that may no longer be possible
    STOP = "stop"
    ASIDE = "aside"  # it is set aside, and stays so
    DOUBT = "doubt"  # of a call in doubt, and of no event: calls that cannot be compared with it will wait


class Forecast(NamedTuple):
    """The fate of one event."""

    id: str
    event: str  # the send, with secrets masked
    version: str  # that it has now. Empty if that is not known
    fate: Fate
    why: str = ""
    warnings: tuple[str, ...] = ()  # of the calls that its handler may have ahead


def unfinished(store: Store) -> Iterator[EventRow]:
    for state in ("unfinished", "aside"):
        after = 0
        while rows := store.first(EventRow, _PAGE, "id", after + 1, NEVER, state=state):
            yield from rows
            after = rows[-1].id


def without_trial(row: EventRow, fate: Fate, why: str = "") -> Forecast:
    return Forecast(f"{row.agent}-{row.id}", row.shown, row.program, fate, why)


def of_doubts(agent: AgentConfig, methods: Mapping[str, Function], store: Store) -> Iterator[Forecast]:
    """The calls in doubt whose methods have been edited, so that calls which are not equal would wait for them."""
    for case in store.find(Case, state=CaseState.OPEN):
        if not case.shape or case.name not in methods:
            continue
        added = agent.forms.added_since(case.shape, methods[case.name])
        if added is None:
            why = f"the arguments of `{case.name}` have been edited, so no call of it can be compared with this one"
            yield Forecast(case.asked_as, case.shown, "", Fate.DOUBT, why)
        elif added:
            names = " or ".join([f"`{field.name}`" for field in added])
            why = f"a call in which the new {names} is not the default cannot be compared with this one"
            yield Forecast(case.asked_as, case.shown, "", Fate.DOUBT, why)


class _Risk(NamedTuple):
    """Why calls of a method may not go as the handler expects."""

    method: str  # empty for the handler's own result
    most: int  # calls that one event can make of it
    why: str
    stops: bool
    is_of_arguments: bool = False  # so the trial has told of each call that the journal has


class Forecaster:
    """Tries the events of one agent as a start would. It writes nothing, and makes no call."""

    def __init__(self, agent: AgentConfig, plan: Plan, store: Store, now: int) -> None:
        self._agent, self._store = agent, store
        self._resources = dry_resources(agent, plan, DryStorage(store, "", lambda: now), agent.parameters)
        self._risks: dict[Function, list[_Risk]] = {}  # by the handler of another version

    def forecast(self, row: EventRow) -> Forecast:
        """Raises `StoreError`."""
        if row.is_set_aside:
            return without_trial(row, Fate.ASIDE, row.why_set_aside)
        try:
            fitting = Fitting(self._resources, row)
            code = fitting.choose()
        except Unreadable as why:
            return without_trial(row, Fate.STOP, str(why))
        if code.bridge is None:
            return without_trial(row, Fate.NEW)
        if code.bridge.handler not in self._risks:
            self._risks[code.bridge.handler] = [*self._risks_of(code, code.bridge), *_of_result(code.bridge, row)]
        entries = self._store.find(Entry, event=row.id)
        tried, made = Counter([e.name for e in entries]), Counter([e.name for e in entries if e.state == "ended"])
        risks = self._risks[code.bridge.handler]
        ahead = [risk for risk in risks if (tried if risk.is_of_arguments else made)[risk.method] < risk.most]
        fate = Fate.MAY_STOP if any(risk.stops for risk in ahead) else Fate.OWN
        return without_trial(row, fate, fitting.why_not)._replace(warnings=tuple([risk.why for risk in ahead]))

    def _risks_of(self, code: Code, bridge: Bridge) -> Iterator[_Risk]:
        for function, most in _calls_from(bridge.program, code.body).items():
            method = call_name(function).partition(".")[2]
            call = bridge.named(Call(capability_of(function) or "", method, function, (), function.result))
            if not bridge.is_gone(call) and not self._agent.may(call):
                yield _Risk(call.name, most, f"a call of `{call.name}` would be refused, as `can` lacks it", False)
            elif why := _why_impossible(call, bridge):
                yield _Risk(call.name, most, f"a call of `{call.name}` would stop it, as {why}", True)
            else:
                for why, is_of_arguments in _misfits(call, function, bridge):
                    words = f"a call of `{call.name}` may stop it, as {why}"
                    yield _Risk(call.name, most, words, True, is_of_arguments)


def _of_result(bridge: Bridge, row: EventRow) -> list[_Risk]:
    """Senders get it in today's type."""
    random, type = Random(0), bridge.handler.result
    try:
        for _ in range(_SAMPLES) if type != UNIT else ():
            with suppress(NoSample):
                result = sample(type, random, row.handler)
                if lost := first_lost(as_tree(result), as_tree(bridge.for_senders(Outcome(result), row.handler).value)):
                    return [_Risk("", 1, f"its sender would get its result without `{lost}`", False)]
    except Unreadable as why:
        return [_Risk("", 1, f"its sender could not read its result, as {why}", True)]
    return []


def _why_impossible(call: Call, bridge: Bridge) -> str | None:
    """Whatever its arguments are."""
    try:
        bridge.check_rules(call)
    except Unreadable as why:
        return str(why)
    return "that method is gone" if bridge.is_gone(call) else None


def _misfits(call: Call, function: Function, bridge: Bridge) -> Iterator[tuple[str, bool]]:
    """Made-up arguments and results go the way that real ones would. Each misfit says if it is an argument's."""
    random, today = Random(0), bridge.todays(call)
    try:
        for _ in range(_SAMPLES) if today else ():
            with suppress(NoSample):
                call.arguments = [sample(param.type, random, param.name) for param in function.params]
                bridge.afresh().outward(call)
    except Unreadable as why:
        yield str(why), True
    try:
        for _ in range(_SAMPLES) if today else ():
            with suppress(NoSample):
                result = None if today is None or today.result == UNIT else sample(today.result, random, today.name)
                bridge.afresh().inward(outcomes.save(Outcome(result)), call)
    except Unreadable as why:
        yield f"its result no longer fits: {why}", False


def _calls_from(program: tree.Program, start: tree.Body) -> Counter[Function]:
    """The gated functions that this code can come to, each with the most calls of it, or `_ANY_NUMBER` and more."""
    found: Counter[Function] = Counter()
    bodies = [(start, False)]  # each with whether it may run more than once
    for body, is_repeated in bodies:
        loops = [node for node in tree.walk(body) if isinstance(node, tree.For | tree.While | tree.Lambda)]
        in_loops = {id(node) for loop in loops for node in tree.walk(loop)}
        for node in tree.walk(body):
            behind: list[tree.Body | None] = []
            repeats = is_repeated or id(node) in in_loops or isinstance(node, tree.FunctionValue)
            if isinstance(node, tree.LoadConstant):
                behind = [program.constants.get(node.constant)]
            elif isinstance(node, tree.Call | tree.FunctionValue):
                function = node.function
                found.update({function: _ANY_NUMBER if repeats else 1} if capability_of(function) else {})
                others = program.methods.values() if function.dispatch is Dispatch.INTERFACE else ()
                targets = [function, *[methods[function.name] for methods in others if function.name in methods]]
                behind = [program.bodies.get(each) for each in targets if each.dispatch is Dispatch.BODY]
            for each in [each for each in behind if each is not None and (each, True) not in bodies]:
                bodies.append((each, repeats or (each, False) in bodies))
    return found
