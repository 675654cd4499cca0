"""The state of one pass over one body, and the two operations that every rule is written with.

`infer(node, expected)` finds a node's type, using what its place expects to type literals and lambdas.
`check(node, expected)` also reports when the result does not fit. Rules register themselves with `@rule`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from kavach.check import tree
from kavach.check.annotations import resolve_type
from kavach.check.hints import counted
from kavach.check.history_items import converted, mismatch_hint
from kavach.check.hosts import HostPattern
from kavach.check.mismatch import mismatch
from kavach.check.solver import WHOLE, Solver
from kavach.check.symbols import Constant, Dispatch, Function, State
from kavach.check.types import DECIMAL, FLOAT, INT, UNIT, UNKNOWN, Definition, Kind, Type, Variant
from kavach.check.world import Demand, Facts, Reporter, Site, Symbol, Use, World
from kavach.light_dataclass import field, light_dataclass
from kavach.syntax import ast
from kavach.syntax.diagnostic import Note
from kavach.syntax.source import Span

N = TypeVar("N", bound=ast.Node)
Rule = Callable[["Context", N, "Type | None"], tree.Expr]
_RULES: dict[type, Rule[Any]] = {}


def rule(kind: type[N]) -> Callable[[Rule[N]], Rule[N]]:
    def register(function: Rule[N]) -> Rule[N]:
        _RULES[kind] = function
        return function

    return register


@light_dataclass
class Loop:
    """A loop that is being checked."""

    name: str | None
    label: int
    broken: bool = False


@light_dataclass
class Frame:
    """A function, a lambda or a spawned block that is being checked."""

    title: str
    result: Type | None  # None while it is to be inferred, and then `returned` grows
    error: Type | None  # None while it is to be inferred, and then `raised` grows
    parent: Frame | None = None
    scopes: list[dict[str, tree.Local]] = field(default_factory=lambda: [{}])
    size: int = 0
    captures: dict[tree.Local, tree.Local] = field(default_factory=dict)  # the lambda's own, to the maker's
    captured: dict[str, tree.Local] = field(default_factory=dict)
    loops: list[Loop] = field(default_factory=list)
    returned: Type | None = None
    raised: list[Type] = field(default_factory=list)
    caught: list[Type] | None = None  # the errors that the nearest `catch` takes
    tries_itself: bool = False  # where a failing call needs no `try`
    signature: Span | None = None  # of a declared function, for hints


@light_dataclass
class Memory:
    """What earlier passes over the same body found out."""

    seeds: dict[Hashable, Type] = field(default_factory=dict)
    not_lambdas: set[ast.Expr] = field(default_factory=set)  # arguments whose leading dots all belong to inner calls
    final: bool = False


class Context(Reporter):
    def __init__(
        self, world: World, site: Site, facts: Facts, frame: Frame, memory: Memory, settle: Callable[[Constant], None]
    ) -> None:
        super().__init__()
        self.world = world
        self.site = site
        self.facts = facts
        self.frame = frame
        self.memory = memory
        self.settle_constant = settle
        self.solver = Solver(world.implements, memory.seeds)
        self.stuck: list[Type] = []
        self.again = False  # whether this pass is to be thrown away, though no type was missing
        self.locals: list[tree.Local] = []
        self.unread: dict[tree.Local, None] = {}
        self.parameters: set[tree.Local] = set()
        self.bound_values: dict[tree.Local, tree.Expr] = {}  # of each `const` with a plain name
        self.later: list[Callable[[], None]] = []  # checks that wait for the final types
        self.last: list[Callable[[], None]] = []  # checks that also wait for the values of number literals
        self.tried: dict[ast.Call, list[Type]] = {}  # the calls that a `try` covers, to the errors that it passes on
        self.record: Variant | None = None  # in an invariant, whose fields are names
        self.supplied: list[str] = []  # in a test, the capabilities that it implements
        self.states: dict[str, State] = {}  # in an agent, its own
        self.must_be_pure = ""  # what the code in hand is, if it must be
        self.labels = 0

    def infer(self, node: ast.Node, expected: Type | None = None) -> tree.Expr:
        if expected is not None:
            expected = None if self.solver.is_open(expected) else self.solver.head(expected)
        return _RULES[type(node)](self, node, expected)

    def check(self, node: ast.Node, expected: Type) -> tree.Expr:
        if self.solver.head(expected) == UNIT:
            return self.discard(self.infer(node, UNIT))
        return self.fit(self.infer(node, expected), expected)

    def value(self, node: ast.Expr, expected: Type | None = None) -> tree.Expr:
        """Like `infer`, for a place where "no value" would be a mistake."""
        value = self.infer(node, expected)
        if self.solver.head(value.type) == UNIT and not isinstance(node, ast.TupleOf):
            hint = "an empty map is written `[:]`" if node.span.text == "{}" else "write it as a statement of its own"
            self.error("this gives no value", node.span, hint)
            return self.invalid(node.span)
        return value

    def fit(self, value: tree.Expr, expected: Type) -> tree.Expr:
        if not self.solver.fits(value.type, expected):
            if self.world.history_items and (fitting := converted(self, value, expected)):
                return fitting
            self.mismatch(value, expected)
            return self.invalid(value.span)
        return value

    def mismatch(self, value: tree.Expr, expected: Type, notes: Sequence[Note] = ()) -> None:
        actual, expected = self.solver.resolve(value.type), self.solver.resolve(expected)
        message, hint = mismatch(value.span.text, actual, expected)
        self.error(message, value.span, mismatch_hint(self, actual, expected) or hint, notes)

    def discard(self, value: tree.Expr) -> tree.Expr:
        """`value` as a statement."""
        if isinstance(value, tree.Spawn):
            return tree.Block(value.span, UNIT, [value])  # nobody has to wait for a task
        if self.solver.fits(value.type, UNIT):
            return value
        if not may_stand_alone(value):
            self.error(f"this `{self.show(value.type)}` is not used", value.span, self._use_for(value))
        return tree.Block(value.span, UNIT, [value])

    def _use_for(self, value: tree.Expr) -> str:
        match value:
            case tree.Compare(ops=["=="]):
                return "to assign, write `=`"
            case tree.Call(args=[tree.Load(local=local), *_]) if value.function.takes_self and (
                self.solver.resolve(local.type) == self.solver.resolve(value.type)
            ):
                return (
                    f"`{value.function.name}` gives a new value: write `{local.name} = …`, or `const _ = …` to drop it"
                )
            case tree.FunctionValue():
                return "to call it, add `()`"
        if self.frame.signature and self.frame.result == UNIT:
            return f"write `const _ = …` to drop it, or add `-> {self.show(value.type)}` to return it"
        return "write `const _ = …` to drop it"

    @property
    def in_handler(self) -> bool:
        return isinstance(self.facts.owner, Function) and self.facts.owner.dispatch is Dispatch.HANDLER

    def invalid(self, span: Span) -> tree.Expr:
        return tree.Value(span, UNKNOWN, None)

    def show(self, type: Type) -> str:
        return str(self.solver.resolve(type))

    def known(self, value: tree.Expr, member: str | None = None) -> Type | None:
        """The head of a type that a rule must look into. None means: give up on this expression with `unknown`.

        When only later code can tell the type, this pass is thrown away, and the next starts from what it learned.
        """
        type = self.solver.head(value.type)
        if type.kind is not Kind.VARIABLE:
            return None if type.kind is Kind.UNKNOWN else type
        if not self.memory.final and not isinstance(value, tree.Value):
            self.stuck.append(type)
            return None
        if self.solver.is_open(type):
            self.error("the type of this is not known here", value.span, "write its type where it is declared")
            self.solver.unify(type, UNKNOWN)
            return None
        numbers = [INT, FLOAT, DECIMAL] if type.definition.name == WHOLE else [FLOAT, DECIMAL]
        having = [n for n in numbers if member and self.world.methods_named(n.definition, member, self.site.module)]
        self.solver.unify(type, (having or numbers)[0])
        return self.solver.head(type)

    def unknown(self, span: Span) -> tree.Expr:
        """Stands for an expression that could not be typed. In a pass that will be redone it spoils no variable."""
        return tree.Value(span, self.solver.fresh() if self.stuck else UNKNOWN, None)

    def use(self, target: Function | str, span: Span, why: str = "", host: HostPattern | None = None) -> None:
        self.facts.uses.append(Use(target, span, why, host))

    def demand(self, type: Type, bound: str, span: Span, what: str) -> None:
        self.facts.demands.append(Demand(type, [self.world.bounds[bound]], span, what))

    def instantiate(
        self,
        params: tuple[Definition, ...],
        node: ast.Node,
        title: str,
        callee: Function | None = None,
        written: Sequence[ast.TypeExpr] = (),
    ) -> dict[Definition, Type]:
        """A type for each type parameter: a variable, or for the last ones what is `written` in `< >`."""
        types = [self.solver.fresh((node, p)) for p in params]
        most = len(params) - (len(callee.owner.params) if callee and callee.owner and callee.takes_self else 0)
        own = len(params) - (len(callee.owner.params) if callee and callee.owner else 0)
        if written and len(written) not in (most, own):
            self.error(f"`{title}` takes {counted(most, 'type argument')}, not {len(written)}", node.span)
            types = [UNKNOWN] * len(params)
        elif written:
            types[-len(written) :] = [resolve_type(self.world, self.site, w) for w in written]
        for param, type in zip(params, types, strict=True):
            source = None if callee is None else (callee, param)
            self.facts.demands.append(Demand(type, param.bounds, node.span, f"`{title}`", source))
        return dict(zip(params, types, strict=True))

    def library_type(self, name: str) -> Definition:
        return self.world.library_type(name)

    @contextmanager
    def scope(self) -> Iterator[None]:
        self.frame.scopes.append({})
        yield
        self.frame.scopes.pop()

    def temporary(self, type: Type, span: Span, name: str = "", frame: Frame | None = None) -> tree.Local:
        frame = frame or self.frame
        local = tree.Local(name, frame.size, type, span)
        frame.size += 1
        self.locals.append(local)
        return local

    def declare(self, name: str, type: Type, span: Span, mutable: bool = False) -> tree.Local:
        local = self.temporary(self.solver.resolve(type), span, name)
        local.mutable = mutable
        if self.world.index and span.text == name:
            self.world.means(span, local)
        if name != "_":
            self.frame.scopes[-1][name] = local
        if not name.startswith("_"):
            self.unread[local] = None
        return local

    def parameter(self, name: str, type: Type, span: Span, secret: bool = False) -> tree.Local:
        local = self.declare(name, type, span)
        local.secret = secret
        self.facts.reads_secret |= secret
        self.unread.pop(local, None)
        self.parameters.add(local)
        return local

    def find_local(self, name: str, frame: Frame | None = None) -> tree.Local | None:
        """The variable, captured through each lambda between here and its declaration."""
        frame = frame or self.frame
        for scope in reversed(frame.scopes):
            if local := scope.get(name):
                self.unread.pop(local, None)
                return local
        if name not in frame.captured and frame.parent and (outer := self.find_local(name, frame.parent)):
            inner = frame.captured[name] = self.temporary(outer.type, outer.span, name, frame)
            inner.mutable, inner.secret = outer.mutable, outer.secret
            frame.captures[inner] = outer
            if outer in self.parameters:
                self.parameters.add(inner)
            if outer in self.bound_values:
                self.bound_values[inner] = self.bound_values[outer]
        return frame.captured.get(name)

    def lookup(self, name: str) -> Symbol | State | None:
        """What a name means where no variable has it."""
        return self.states.get(name) or self.world.lookup(self.site.module, name)

    def local_names(self) -> Iterator[str]:
        return (local.name for local in self.locals_in_scope())

    def locals_in_scope(self) -> Iterator[tree.Local]:
        frame: Frame | None = self.frame
        while frame:
            for scope in reversed(frame.scopes):
                yield from scope.values()
            frame = frame.parent


def may_stand_alone(value: tree.Expr) -> bool:
    match value:
        case tree.Call(function=function):
            return function.changes_self or function.qualified in ("Shared.update", "State.update", "debug")
        case tree.Try(operand=inner) | tree.Context(operand=inner) | tree.IfPresent(then=inner):
            return may_stand_alone(inner)
    return False
