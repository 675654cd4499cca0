"""Property tests: calls a pure function that has an `ensure` with made-up arguments, and shrinks any that panic.

A call that is only too large proves nothing against the function, so one that overflows or outruns its steps or its
memory is set aside. Both are counted, not timed, so a busy machine gives the same result.
"""

import os
import tracemalloc
from contextlib import suppress
from io import StringIO
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, Verbosity, given, reject, seed, settings
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Flaky, Unsatisfiable

from kavach.check.symbols import Function
from kavach.check.tree import Body, Program
from kavach.check.types import INT, Type, substitute
from kavach.data.samples.edge_values import Draw, EdgeValues, landmarks
from kavach.data.samples.samples import NoSample
from kavach.interp.console import Console
from kavach.interp.errors import ContractBroken, Failure, OverLimit, Panic
from kavach.interp.library import Native
from kavach.interp.machine import Machine, RunOptions
from kavach.interp.running import current
from kavach.interp.values import Value
from kavach.natives.registry import StandardLibrary
from kavach.testing.example_lines import example_line

MOST_STEPS = 5_000  # calls and rounds of loops
MOST_DEPTH = 50  # counting memory costs more with each call that is under way
MOST_BYTES = 16_000_000

_FITS_INT = ("Ordered", "Number", "Data", "Encodable", "Decodable")


class Verdict(NamedTuple):
    """The result of one function's generated test."""

    reasons: list[str]  # why it failed
    untested: str = ""  # why no call could be judged


class _SetAside(BaseException):
    """These arguments say nothing of the function."""


class _Broken(Exception):
    """Tells hypothesis to shrink."""


class _ShortRanges(StandardLibrary):
    """A native goes through a range without taking a step, so it is given no long one."""

    def native(self, function: Function) -> Native:
        found = super().native(function)

        def run(*args: Value) -> Value:
            if any(type(arg) is range and arg.stop - arg.start > MOST_STEPS for arg in args):
                raise _SetAside
            return found.run(*args)

        return found._replace(run=run)


def try_function(program: Program, function: Function, count: int, chance: int, cache_folder: str) -> Verdict:
    known = {p: INT for p in function.type_params if all(bound.name in _FITS_INT for bound in p.bounds)}
    types = [substitute(param.type, known) for param in function.params]
    subject = _Subject(program, function, types, chance)
    set_hypothesis_home_dir(os.path.join(cache_folder, "hypothesis"))  # or it writes into the current folder

    @seed(chance)
    @settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.shrink),
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
    )
    @given(st.data())
    def search(data: st.DataObject) -> None:
        try:
            is_sound = subject.holds(lambda low, high: data.draw(st.integers(low, high)))
        except _SetAside:
            reject()
        if not is_sound:
            raise _Broken

    with suppress(_Broken, Flaky, Unsatisfiable):
        search()
    return Verdict(subject.reasons, "" if subject.judged else subject.obstacle)


class _Subject:
    def __init__(self, program: Program, function: Function, types: list[Type], chance: int) -> None:
        self._function, self._types = function, types
        self._body = body = program.bodies[function]
        self._requires = [Body(body.name, body.params, clause.condition, body.size) for clause in body.requires]
        own = [each for variant, each in program.invariants.items() if not variant.owner.in_library]
        self._marks = landmarks([body, *own, *program.constants.values()])
        options = RunOptions(seed=chance, virtual_clock=True)
        self._machine = Machine(program, _ShortRanges(), options, Console(StringIO(), StringIO()))
        self.judged = 0
        self.obstacle = "no made-up values met its `require`"
        self.reasons: list[str] = []  # of the last failure, which is the smallest

    def holds(self, draw: Draw) -> bool:
        """Raises `_SetAside`."""
        was_tracing = tracemalloc.is_tracing()
        try:
            return bool(self._machine.run(lambda: self._call(draw)))
        finally:
            if not was_tracing:
                tracemalloc.stop()

    def _call(self, draw: Draw) -> bool:
        machine, values = self._machine, EdgeValues(draw, self._marks)
        try:
            args = [values.value(type) for type in self._types]
            self._keep_within_budget()
            if False in [machine.evaluate(condition, *args) for condition in self._requires]:
                raise _SetAside
        except NoSample as why:
            self.obstacle = str(why)
            raise _SetAside from None
        except Panic:
            raise _SetAside from None
        self.obstacle = "every call was too large, or took too many steps"
        try:
            machine.function(self._function, [INT] * len(self._function.type_params))(*args)
        except Failure:
            pass  # it promises nothing when it fails
        except OverLimit:
            raise _SetAside from None
        except Panic as panic:
            self._blame(panic, args)
            return False
        self.judged += 1
        return True

    def _blame(self, panic: Panic, args: list[Value]) -> None:
        self.judged += 1
        broken = panic.clause if isinstance(panic, ContractBroken) and panic.clause in self._body.ensures else None
        line = example_line(self._function, self._body, args, broken)
        self.reasons = [*panic.details().split("\n"), "to keep this case, add:", f"  {line}"]

    def _keep_within_budget(self) -> None:
        """An alarm that is rung again each time it is heard is heard at every step."""
        stack, steps = current().scheduler.stack, 0
        attend = stack.on_alarm
        tracemalloc.start()
        most_bytes = tracemalloc.get_traced_memory()[0] + MOST_BYTES

        def step() -> None:
            nonlocal steps
            attend()
            steps += 1
            if steps > MOST_STEPS or stack.depth > MOST_DEPTH or tracemalloc.get_traced_memory()[0] > most_bytes:
                raise _SetAside
            stack.ring()

        stack.on_alarm = step
        stack.ring()
