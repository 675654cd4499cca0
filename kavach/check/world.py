"""All that the checker knows of a program while it works: modules, their names, methods and findings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kavach.check import tree
from kavach.check.hosts import HostPattern
from kavach.check.symbols import Agent, Constant, Function, Grant, State, ToolShape
from kavach.check.types import Definition, Field, Kind, Type, Variant, built_in
from kavach.light_dataclass import field, light_dataclass
from kavach.syntax import ast
from kavach.syntax.diagnostic import Diagnostic, Note
from kavach.syntax.source import Span

# Tracked like capabilities, though no `uses` names them: a handler and pure code may do neither.
START, SEND = "start an agent", "send to an agent"

_NAMED_BUILT_INS = ("Int", "Float", "Decimal", "Bool", "Char", "String", "Bytes", "Range", "Error", "Set", "Never")
_EXTENDABLE = ("List", "Map", "Optional")
_BOUNDS = (
    "Ordered",
    "Number",
    "Factor",
    "Textual",
    "Data",
    "Encodable",
    "Decodable",
    "Servable",
    "Answer",
    "Row",
    "Key",
    "Reportable",
    "Bindable",
)
_GIVING_WAY = ("String.mentions",)  # to a `pub` method of that name, which programs could have before the prelude did
_SCALARS = (Kind.INT, Kind.FLOAT, Kind.DECIMAL, Kind.BOOL, Kind.CHAR, Kind.STRING)


@light_dataclass
class Module:
    """A namespace. Its own names win over imported ones, and those over the types that `use std.x` opens."""

    name: str
    files: list[ast.File]
    own: dict[str, Symbol] = field(default_factory=dict)
    imported: dict[str, Symbol] = field(default_factory=dict)
    opened: dict[str, Symbol] = field(default_factory=dict)
    broken: set[str] = field(default_factory=set)  # names whose `use` has been reported


Symbol = Definition | Function | Constant | Module


class Site(NamedTuple):
    """Where code is written: that decides what its names mean."""

    module: Module
    type_params: tuple[Definition, ...] = ()


class Use(NamedTuple):
    """A body names a function, or needs a capability directly."""

    target: Function | str
    span: Span
    why: str = ""
    host: HostPattern | None = None  # to which the call sends a request, if that is written out


class Demand(NamedTuple):
    """`type` must meet `bounds`, and those inferred for the callee's parameter in `source`."""

    type: Type
    bounds: list[Definition]
    span: Span
    what: str
    source: tuple[Function, Definition] | None = None


@light_dataclass
class Facts:
    """What the whole-program passes need to know of one body."""

    title: str
    owner: Function | Constant | Field | None = None
    body: tree.Body | None = None
    uses: list[Use] = field(default_factory=list)
    pure: list[tuple[str, str | None, list[Use]]] = field(default_factory=list)  # see `passes.pure`
    printing: list[Use] = field(default_factory=list)  # by code that may use `Console` alone
    demands: list[Demand] = field(default_factory=list)
    reads_secret: bool = False
    is_shown: str | None = None  # what its value is, if that ends up in a store or a log
    allowed: tuple[Grant, ...] | None = None  # None where `uses` is inferred


@light_dataclass
class Index:
    """What the checked tree leaves out and an editor needs, by the span of a name. A body's last pass wins."""

    meanings: dict[Span, object] = field(default_factory=dict)  # a symbol, a variable, a field, a variant or overloads
    owners: dict[Span, Module | Definition | Type] = field(default_factory=dict)  # what stands before its dot
    scopes: dict[Span, list[tree.Local | Field | State]] = field(default_factory=dict)  # what an unknown name could be


class Reporter:
    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []

    def error(self, message: str, span: Span, hint: str | Note | None = None, notes: Sequence[Note] = ()) -> None:
        self.diagnostics.append(Diagnostic(message, span, tuple(notes), Note(hint) if isinstance(hint, str) else hint))

    def warn(self, message: str, span: Span, hint: str) -> None:
        self.diagnostics.append(Diagnostic(message, span, (), Note(hint), "warning"))


class World(Reporter):
    def __init__(self, entry: str, library: Sequence[str]) -> None:
        super().__init__()
        self.entry = entry
        self.library = [name if name.startswith("std.") else f"std.{name}" for name in library]
        self.program = tree.Program()
        self.modules: dict[str, Module] = {}
        self.everywhere: dict[str, Symbol] = {name: built_in(Kind(name)) for name in _NAMED_BUILT_INS}
        self.extendable = {name: built_in(Kind(name)) for name in _EXTENDABLE}
        self.bounds = {name: Definition(Kind.INTERFACE, name) for name in _BOUNDS}
        self.methods: dict[Definition, dict[str, list[Function]]] = {}
        self.implemented: dict[tuple[Definition, Definition], tuple[Definition, ...]] = {}  # to the type's parameters
        self.implementers: dict[Function, list[Function]] = {}  # of each method that is only a signature
        self.implementing: set[Function] = set()
        self.agents: dict[Definition, Agent] = {}
        self.as_capability: dict[Function, Function] = {}  # a handler, as another agent calls it
        self.facts: list[Facts] = []
        self.unread: list[tree.Local] = []
        self.index: Index | None = None
        # Declared, with code still to check.
        self.functions: list[tuple[Function, ast.Function, Site]] = []
        self.defaults: list[tuple[Field, ast.Expr, Site]] = []
        self.invariants: list[tuple[Variant, list[ast.Expr], Site]] = []
        self.constants: dict[Constant, tuple[ast.Let, Site]] = {}
        self.agent_nodes: dict[Agent, tuple[ast.Agent, Site]] = {}
        self.tools: list[tuple[ToolShape, Function]] = []
        self.history_calls: dict[ast.Call, tree.History | None] = {}  # each `earlier(…)` in a rule; None if it is wrong
        self.history_items: dict[Definition, dict[str, str]] = {}  # for a call's record, why it lacks some fields
        self.can_spans: dict[Agent, Span] = {}
        self.uses_spans: dict[Function, Span] = {}

    def means(self, name: Span, meaning: object) -> None:
        if self.index and meaning:
            self.index.meanings[name] = meaning

    def follows(self, name: Span, owner: Module | Definition | Type) -> None:
        if self.index:
            self.index.owners[name] = owner

    def lookup(self, module: Module, name: str) -> Symbol | None:
        return module.own.get(name) or module.imported.get(name) or module.opened.get(name) or self.everywhere.get(name)

    def names_in(self, module: Module) -> list[str]:
        return [*module.own, *module.imported, *module.opened, *self.everywhere]

    def library_type(self, qualified: str) -> Definition:
        return self.program.library_types[qualified]

    def methods_named(self, owner: Definition, name: str, module: Module) -> list[Function]:
        """The overloads that `module` sees. Its own extension wins over anyone else's method."""
        found = self.methods.get(owner, {}).get(name, [])
        seen = [f for f in found if f.module == module.name] or [f for f in found if f.public or f in self.implementing]
        return seen if len(seen) < 2 else sorted(seen, key=lambda f: f.qualified in _GIVING_WAY)

    def implements(self, type: Type, interface: Definition) -> bool:
        if type.definition is interface or interface in type.definition.bounds or type.kind is Kind.UNKNOWN:
            return True
        if interface.qualified == "Display" and type.kind in _SCALARS:
            return True
        params = self.implemented.get((type.definition, interface))
        return params is not None and all(
            self.implements(arg, bound)
            for param, arg in zip(params, type.args, strict=True)
            for bound in param.bounds
            if not self.is_built_in_bound(bound)
        )

    def is_built_in_bound(self, bound: Definition) -> bool:
        return self.bounds.get(bound.name) is bound
