"""The tree of a program as written. Names are not resolved and nothing has a type."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from kavach.light_dataclass import light_dataclass
from kavach.syntax.source import Source, Span


@light_dataclass
class Node:
    """Anything with a place in the source."""

    span: Span


@light_dataclass
class Name(Node):
    """A name where it is declared, or after a dot."""

    text: str


def dotted(path: list[Name]) -> str:
    return ".".join(name.text for name in path)


# Types


@light_dataclass
class NamedType(Node):
    """`Int`, `billing.Invoice`, `Set<T>`."""

    path: list[Name]
    args: list[TypeExpr]


@light_dataclass
class OptionalType(Node):
    """`T?`."""

    inner: TypeExpr


@light_dataclass
class ListType(Node):
    """`[T]`."""

    item: TypeExpr


@light_dataclass
class MapType(Node):
    """`[K: V]`."""

    key: TypeExpr
    value: TypeExpr


@light_dataclass
class TupleType(Node):
    """`(A, B)`, or `()` for no value. `(A)` is `A`."""

    items: list[TypeExpr]


@light_dataclass
class FunctionType(Node):
    """`fn(A) -> B ! E`."""

    params: list[TypeExpr]
    result: TypeExpr | None
    error: TypeExpr | None


TypeExpr = NamedType | OptionalType | ListType | MapType | TupleType | FunctionType


# Expressions


@light_dataclass
class Expr(Node):
    """An expression. It is also a statement."""


@light_dataclass
class Invalid(Expr):
    """Stands for something that the parser has already reported."""


@light_dataclass
class Number(Expr):
    """`digits` is decimal text with no `_`, so `0xff` is "255". Only a pattern's has a sign."""

    digits: str
    whole: bool  # written with no point and no exponent


@light_dataclass
class Text(Expr):
    """Text of any form, with escapes and indentation worked out."""

    parts: list[str | Expr]


@light_dataclass
class Char(Expr):
    """`'a'`."""

    value: str


@light_dataclass
class Bool(Expr):
    """`true`, `false`."""

    value: bool


@light_dataclass
class Nothing(Expr):
    """`none`."""


@light_dataclass
class Variable(Expr):
    """A bare name, `self` included."""

    name: str


@light_dataclass
class Subject(Expr):
    """The unwritten value before a leading dot: `.age` is `Member(Subject, age)`."""


@light_dataclass
class Group(Expr):
    """`(e)`."""

    inner: Expr


@light_dataclass
class TupleOf(Expr):
    """`(a, b)`, or `()`."""

    items: list[Expr]


@light_dataclass
class ListOf(Expr):
    """`[a, b]`."""

    items: list[Expr]


@light_dataclass
class MapOf(Expr):
    """`[k: v]`, `[:]`."""

    entries: list[tuple[Expr, Expr]]


@light_dataclass
class Member(Expr):
    """`a.name`, `a?.name`, and `a.0` with the name "0"."""

    target: Expr
    name: Name
    optional: bool


@light_dataclass
class Argument(Node):
    """`value` or `name: value`."""

    name: Name | None
    value: Expr


@light_dataclass
class Call(Expr):
    """`callee<type_args>(args)`."""

    callee: Expr
    type_args: list[TypeExpr]
    args: list[Argument]


@light_dataclass
class Index(Expr):
    """`target[index]`."""

    target: Expr
    index: Expr


@light_dataclass
class With(Expr):
    """`target with { name: value }`. Every argument has a name."""

    target: Expr
    changes: list[Argument]


@light_dataclass
class Unary(Expr):
    """`-a`, `not a`."""

    op: Literal["-", "not"]
    operand: Expr


@light_dataclass
class Binary(Expr):
    """One of `** * / % + - .. ..= and or ??`."""

    op: str
    left: Expr
    right: Expr


@light_dataclass
class Compare(Expr):
    """`a < b <= c`: one more operand than operators."""

    operands: list[Expr]
    ops: list[str]


@light_dataclass
class Try(Expr):
    """`try chain`."""

    operand: Expr


@light_dataclass
class Spawn(Expr):
    """`spawn chain`, `spawn { }`."""

    operand: Expr


@light_dataclass
class Within(Expr):
    """`operand within limit`."""

    operand: Expr
    limit: Expr


@light_dataclass
class Context(Expr):
    """`operand context text`."""

    operand: Expr
    text: Expr


@light_dataclass
class Catch(Expr):
    """`operand catch fallback`, `operand catch name => fallback`."""

    operand: Expr
    name: Name | None
    fallback: Expr


@light_dataclass
class Lambda(Expr):
    """`x => body`, `(a: Int, b) => body`."""

    params: list[tuple[Name, TypeExpr | None]]
    body: Expr


@light_dataclass
class Block(Expr):
    """`{ statements }`."""

    statements: list[Statement]


@light_dataclass
class If(Expr):
    """`if condition { } else …`, and with a binding `if let binding = condition { }`."""

    binding: Pattern | None
    condition: Expr
    then: Block
    otherwise: Expr | None  # a Block or an If


@light_dataclass
class Arm(Node):
    """`pattern if guard => body`. A body that is an assignment is wrapped in a Block."""

    pattern: Pattern
    guard: Expr | None
    body: Expr


@light_dataclass
class Match(Expr):
    """`match subject { arms }`."""

    subject: Expr
    arms: list[Arm]


@light_dataclass
class Return(Expr):
    """`return`, `return value`."""

    value: Expr | None


@light_dataclass
class Fail(Expr):
    """`fail error`."""

    error: Expr


@light_dataclass
class Jump(Expr):
    """`break`, `continue`, with or without a label."""

    word: Literal["break", "continue"]
    label: Name | None


# Statements


@light_dataclass
class Let(Node):
    """`let target: T = value`, `const …`. Only a top-level `const` can be `pub` or have a doc comment."""

    mutable: bool
    target: Pattern
    type: TypeExpr | None
    value: Expr
    public: bool = False
    doc: str = ""


@light_dataclass
class Assign(Node):
    """`target = value`. For `+=` and its like, `op` is "+"."""

    target: Expr
    op: str | None
    value: Expr


@light_dataclass
class For(Node):
    """`label: for target in items { }`."""

    label: Name | None
    target: Pattern
    items: Expr
    body: Block


@light_dataclass
class While(Node):
    """`label: while condition { }`, and with a binding `while let binding = condition { }`."""

    label: Name | None
    binding: Pattern | None
    condition: Expr
    body: Block


@light_dataclass
class Assert(Node):
    """`assert condition`, `assert condition, message`."""

    condition: Expr
    message: Expr | None


Statement = Let | Assign | For | While | Assert | Expr


# Patterns


@light_dataclass
class NamePattern(Node):
    """A name, or `_`."""

    name: str


@light_dataclass
class LiteralPattern(Node):
    """A number, text with no interpolation, a character, a `Bool` or `none`."""

    value: Number | Text | Char | Bool | Nothing


@light_dataclass
class RangePattern(Node):
    """`1..10`, `'a'..='z'`."""

    low: Number | Char
    high: Number | Char
    inclusive: bool


@light_dataclass
class TuplePattern(Node):
    """`(a, b)`."""

    items: list[Pattern]


@light_dataclass
class VariantPattern(Node):
    """`Shape.Dot`, `Shape.Rect(w, height: _)`, `ok(p)`. `fields` is None when no brackets are written."""

    path: list[Name]
    fields: list[tuple[Name | None, Pattern]] | None


@light_dataclass
class EitherPattern(Node):
    """`a | b`."""

    options: list[Pattern]


Pattern = NamePattern | LiteralPattern | RangePattern | TuplePattern | VariantPattern | EitherPattern


# Declarations. A `doc` is the text of the `///` lines, without the marks and one space, joined by line breaks.


@light_dataclass
class Field(Node):
    """A field or a parameter. `nick?: String` has `optional`, and the type `String`."""

    name: Name
    type: TypeExpr
    default: Expr | None
    optional: bool
    secret: bool
    public: bool
    doc: str


@light_dataclass
class TypeParameter(Node):
    """`T`, `T: I + J`."""

    name: Name
    bounds: list[NamedType]


@light_dataclass
class Use(Node):
    """An item of `uses` or `can`: `Net`, `Payments.refund`, `Fs.read("./data")`."""

    path: list[Name]
    places: list[Expr] | None  # the folders or hosts in its brackets


@light_dataclass
class Example(Node):
    """`example condition`, `example call fails`, `example call fails error`."""

    subject: Expr
    fails: bool
    error: Expr | None


@light_dataclass
class Function(Node):
    """A function, a method, a signature in an interface or a capability, or an `on` handler."""

    name: Name
    type_params: list[TypeParameter]
    receiver: Literal["self", "inout self"] | None
    params: list[Field]  # without `self`
    result: TypeExpr | None
    error: TypeExpr | None
    uses: list[Use] | None
    requires: list[Expr]
    ensures: list[Expr]
    examples: list[Example]
    body: Block | None
    public: bool
    doc: str
    extern: bool = False
    foreign: str | None = None  # the "module.name" of `extern python`
    idempotent: bool = False
    once_by: Expr | None = None
    once_within: Expr | None = None
    turn_by: Expr | None = None
    schedule: Expr | None = None  # what follows `at`
    zone: Expr | None = None


@light_dataclass
class Variant(Node):
    """`Dot`, `Circle(radius: Float)`."""

    name: Name
    fields: list[Field]
    doc: str


@light_dataclass
class TypeDeclaration(Node):
    """A record, a union (which has `variants`), or in the standard library an `extern type`."""

    name: Name
    type_params: list[TypeParameter]
    interfaces: list[NamedType]
    fields: list[Field]
    variants: list[Variant] | None
    invariants: list[Expr]
    methods: list[Function]
    public: bool
    doc: str
    extern: bool = False


@light_dataclass
class Extend(Node):
    """`extend Box<T>: I { }`. `extend [T]` has the path `List`, and `extend [K: V]` the path `Map`."""

    path: list[Name]
    type_params: list[TypeParameter]
    interfaces: list[NamedType]
    methods: list[Function]


@light_dataclass
class Interface(Node):
    """`interface I { }`, `capability C { }`."""

    word: Literal["interface", "capability"]
    name: Name
    methods: list[Function]
    public: bool
    doc: str


@light_dataclass
class Rule(Node):
    """One line of a `limit`: `condition per window by key`. The window `event` is `per event`."""

    condition: Expr
    window: Name | None
    key: Expr | None


@light_dataclass
class Limit(Node):
    """`limit target { rules }`."""

    target: list[Name]
    rules: list[Rule]


@light_dataclass
class Approve(Node):
    """`approve target when condition by count of role within limit`."""

    target: list[Name]
    condition: Expr | None
    count: Expr | None
    role: Expr
    limit: Expr | None


@light_dataclass
class State(Node):
    """`state name: [K: V]`."""

    name: Name
    type: TypeExpr
    doc: str


@light_dataclass
class Agent(Node):
    """`agent Name(params) { }`. Several `can` lines add up; the parser reports a second `model` or `settings`."""

    name: Name
    params: list[Field]
    model: Expr | None
    settings: Expr | None
    can: list[Use]
    states: list[State]
    limits: list[Limit]
    approvals: list[Approve]
    handlers: list[Function]
    public: bool
    doc: str


@light_dataclass
class Test(Node):
    """`test "name" uses … with Capability = value, … { }`."""

    name: str
    uses: list[Use] | None
    implementations: list[tuple[list[Name], Expr]]
    body: Block


@light_dataclass
class Eval(Node):
    """`eval "name" uses … with Capability = value, … for target in items { }`."""

    name: str
    uses: list[Use] | None
    implementations: list[tuple[list[Name], Expr]]
    target: Pattern
    items: Expr
    body: Block


@light_dataclass
class Import(Node):
    """`use a.b`, `use a.B as C`, `use a.{B, c as d}`. `names` holds what is in braces, each with its alias."""

    path: list[Name]
    alias: Name | None
    names: list[tuple[Name, Name | None]] | None


Declaration = Import | Function | TypeDeclaration | Extend | Interface | Agent | Test | Eval


@light_dataclass
class File:
    """A parsed file. A top-level `const` is among the statements."""

    source: Source
    declarations: list[Declaration]
    statements: list[Statement]
    complete: bool = True  # False when a syntax error made the parser leave something out


def walk(root: Node) -> Iterator[Node]:
    """This node and all below it, parents first, in the order written."""
    pending: list[object] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, Node):
            yield node
            names: tuple[str, ...] = node.__match_args__
            pending += [getattr(node, name) for name in reversed(names) if name != "span"]
        elif isinstance(node, list | tuple):
            pending += reversed(node)
