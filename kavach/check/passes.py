"""Checks one body, as often as it takes to know its types.

Inference runs from first line to last. Now and then a rule must look into a type that only later code decides, as
in `const name = u => u.name`. That pass goes on to the end anyway, notes what the later code decided, and is thrown
away; the next starts from those notes. Nearly every body needs one pass.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kavach.check import branches, calls, statements, tree
from kavach.check.context import Context, Frame, Memory
from kavach.check.solver import MOST_PARTS, TooComplex
from kavach.check.symbols import Constant, Function
from kavach.check.types import NEVER, STRING, UNKNOWN, Field, Kind, Type
from kavach.check.world import Facts, Site, World
from kavach.syntax.source import Span

RULES = (branches, calls, statements)  # importing them, with what they import, registers every rule
_MOST_PASSES = 16

Build = Callable[[Context], tree.Body]


@contextmanager
def pure(c: Context, what: str, hint: str | None = None) -> Iterator[None]:
    """Code in here may not fail, leave, or use any capability. `hint` is for code that uses one."""
    frame, uses, around = c.frame, c.facts.uses, c.must_be_pure
    outer = frame.title, frame.result, frame.error, frame.signature
    frame.title, frame.result, frame.error, frame.signature = what, NEVER, NEVER, None
    c.facts.uses, c.must_be_pure = [], what
    c.facts.pure.append((what, hint, c.facts.uses))
    yield
    frame.title, frame.result, frame.error, frame.signature = outer
    c.facts.uses, c.must_be_pure = uses, around


def check_body(
    world: World,
    site: Site,
    title: str,
    span: Span,
    build: Build,
    settle: Callable[[Constant], None],
    owner: Function | Constant | Field | None = None,
) -> tuple[tree.Body, Facts]:
    memory = Memory()
    passes = 0
    try:
        while True:
            c = Context(world, site, Facts(title, owner), Frame(title, None, None), memory, settle)
            body = build(c)
            if not c.again and not c.stuck:
                break
            if not c.again:
                passes += 1
                memory.final = not _learn(c) or passes == _MOST_PASSES
        _finish(c, body)
    except TooComplex:
        world.error(f"a type here has more than {MOST_PARTS:,} parts", span, "give its parts names with `type`")
        return tree.Body(title, [], tree.Value(span, UNKNOWN, None), 0), Facts(title)
    world.diagnostics += c.diagnostics
    c.facts.body = body
    world.facts.append(c.facts)
    return body, c.facts


def _learn(c: Context) -> bool:
    """Keeps what became of the variables that the pass was stuck on. False when that is nothing new."""
    learned = False
    for variable in c.stuck:
        origin, now = c.solver.origins.get(variable.definition), c.solver.resolve(variable)
        if now.mentions(UNKNOWN.definition):
            continue  # a mistake decided it, and the next pass must find that mistake again
        if origin is not None and (now.kind is not Kind.VARIABLE or now.definition.name != variable.definition.name):
            c.memory.seeds[origin] = now
            learned = True
    return learned


def _finish(c: Context, body: tree.Body) -> None:
    """Writes the final types into the tree, and runs the checks that waited for them."""

    def final(type: Type) -> Type:
        return c.solver.resolve(type, settle=True) if type.args or type.kind is Kind.VARIABLE else type

    for demand in c.facts.demands:
        bounds = {bound.name for bound in demand.bounds if c.world.is_built_in_bound(bound)}
        if not bounds or not c.solver.is_open(demand.type):
            continue
        if "Answer" in bounds:
            c.solver.unify(demand.type, STRING)
        elif "Number" in bounds:
            c.solver.unify(demand.type, c.solver.fresh(name="Int"))
        elif bounds & {"Decodable", "Row"}:
            c.error(f"{demand.what} cannot tell which type is wanted", demand.span, "write it in `< >` after the name")
    for step in c.later:
        step()
    for node in tree.walk(body):
        if isinstance(node, tree.Expr):
            node.type = final(node.type)
            if isinstance(node, tree.Call | tree.FunctionValue):
                node.type_args = [final(arg) for arg in node.type_args]
    for local in c.locals:
        local.type = final(local.type)
    c.facts.demands = [demand._replace(type=final(demand.type)) for demand in c.facts.demands]
    for step in c.last:
        step()
    c.world.unread += c.unread
