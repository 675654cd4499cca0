"""The checked tree: what the evaluator runs, and trusts.

Names are resolved, variables are numbered, arguments are complete and in the order of the parameters, and sugar is
gone. A `T` that stands for a `T?`, an interface or an `Error` needs no conversion. Children are evaluated in the
order of their fields. A statement is an expression of type `()`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

from kavach.check.symbols import Agent, Constant, Function, Grant, State
from kavach.check.types import Definition, Field, Type, Variant
from kavach.light_dataclass import field, light_dataclass
from kavach.syntax.diagnostic import Diagnostic
from kavach.syntax.source import Span


@light_dataclass
class Local:
    """A variable. Its slot is its place in the frame of the one body that it belongs to."""

    name: str
    slot: int
    type: Type
    span: Span
    mutable: bool = False
    secret: bool = False


@light_dataclass
class Node:
    """Anything that `children` walks into."""


@light_dataclass
class Expr(Node):
    """`secret` says that the value comes from a secret, so a panic here must not show it or its operands."""

    span: Span
    type: Type
    secret: bool = field(default=False, init=False)


@light_dataclass
class Contract(Node):
    """A `require`, `ensure` or `invariant`. `shown` are the variables and fields in it, to print when it fails."""

    word: Literal["require", "ensure", "invariant"]
    text: str
    condition: Expr
    shown: list[Expr]


@light_dataclass
class Body(Node):
    """Code with a frame of its own. The parameters have the first slots. A body of type `()` gives None."""

    name: str  # for the list of callers in a panic
    params: list[Local]
    value: Expr
    size: int  # slots in the frame
    requires: list[Contract] = field(default_factory=list)
    ensures: list[Contract] = field(default_factory=list)
    result: Local | None = None  # what `ensures` read
    confined: tuple[Grant, ...] = ()  # the items of `uses` that confine it to folders or hosts
    histories: tuple[History, ...] = ()  # in a body of a rule, those of the rule's histories that it reads


@light_dataclass
class Value(Expr):
    """A number, `Bool` or text as its Python value (a `Char` is a plain `str` here), or None for `none` and `()`."""

    value: Any


@light_dataclass
class Load(Expr):
    """Reads a variable."""

    local: Local


@light_dataclass
class LoadConstant(Expr):
    """Reads a top-level `const`."""

    constant: Constant


@light_dataclass
class LoadState(Expr):
    """An agent's `state`. It is only ever the first argument of a method of `State`, which gets the declaration."""

    state: State


@light_dataclass
class Default(Expr):
    """The written default of a field or a parameter."""

    of: Field


@light_dataclass
class Text(Expr):
    """Interpolation: the parts as `print` shows them, joined."""

    parts: list[Expr]


@light_dataclass
class MakeList(Expr):
    """`[a, b]`."""

    items: list[Expr]


@light_dataclass
class MakeTuple(Expr):
    """`(a, b)`."""

    items: list[Expr]


@light_dataclass
class MakeMap(Expr):
    """`items` holds a key, its value, the next key, and so on."""

    items: list[Expr]


@light_dataclass
class Construct(Expr):
    """Makes a record or a variant, and checks its invariants."""

    variant: Variant
    values: list[Expr]


@light_dataclass
class With(Expr):
    """A copy of a record with the fields at `indexes` replaced. Checks its invariants."""

    target: Expr
    indexes: list[int]
    values: list[Expr]


@light_dataclass
class Part(Expr):
    """A field of a record, or an item of a tuple."""

    target: Expr
    index: int


@light_dataclass
class Index(Expr):
    """`target[index]` on a list, `Bytes` or a map."""

    target: Expr
    index: Expr


@light_dataclass
class Unary(Expr):
    """`-` on a number or a `Duration`; `not`."""

    op: Literal["-", "not"]
    operand: Expr


@light_dataclass
class Binary(Expr):
    """`+ - * / % ** .. ..= and or ??`.

    Both sides have one type, except in `Duration * Int`, `Int * Duration`, `Duration / Int`, `Float ** Int`,
    `Decimal ** Int` and `??`. `+` also joins text, `Bytes`, lists and durations, and `-` takes durations.
    """

    op: str
    left: Expr
    right: Expr


@light_dataclass
class Compare(Expr):
    """A chain. Each operand is evaluated at most once. One side of `==` or `!=` may be an optional of the other."""

    operands: list[Expr]
    ops: list[str]


@light_dataclass
class IfPresent(Expr):
    """`?.`: `none` when `value` is, else `then` with the value in `local`."""

    value: Expr
    local: Local
    then: Expr


@light_dataclass
class Call(Expr):
    """Calls a declared function. When it `changes_self`, the first argument is a place, as in `Assign`.

    `type_args` match the function's `type_params`. They may hold the enclosing function's type parameters; where a
    callee needs those at run time, the enclosing function is `reified`.
    """

    function: Function
    type_args: list[Type]
    args: list[Expr]


@light_dataclass
class FunctionValue(Expr):
    """A declared function, named as a value."""

    function: Function
    type_args: list[Type]


@light_dataclass
class CallValue(Expr):
    """Calls a function value."""

    callee: Expr
    args: list[Expr]


@light_dataclass
class Lambda(Expr):
    """Each capture is (the maker's variable, the lambda's own): copied when it is made, and afresh for each call."""

    captures: list[tuple[Local, Local]]
    body: Body


@light_dataclass
class Spawn(Expr):
    """Runs `work`, which has no parameters, as a task."""

    work: Lambda
    within: Expr | None


@light_dataclass
class Timeout(Expr):
    """`call.timeout(limit)`: works out the call's arguments, then the limit, then bounds the call's wait."""

    call: Call
    limit: Expr


@light_dataclass
class Start(Expr):
    """`Agent.start(…)`. `supplied` names the capability of each implementation. The rest come from the test."""

    agent: Agent
    args: list[Expr]
    supplied: list[str]
    implementations: list[Expr]


@light_dataclass
class Try(Expr):
    """A failure of `operand` leaves the body: no `Catch` around it in this body takes it."""

    operand: Expr


@light_dataclass
class Catch(Expr):
    """When `operand` fails, `fallback`, with the error in `local`. A local of type `Error` keeps the context."""

    operand: Expr
    local: Local | None
    fallback: Expr


@light_dataclass
class Context(Expr):
    """When `operand` fails, for `Try` too, works out `text` and adds it to the failure."""

    operand: Expr
    text: Expr


@light_dataclass
class Fail(Expr):
    """Fails the body. Like `Try`, it passes every `Catch` around it in this body."""

    error: Expr


@light_dataclass
class Return(Expr):
    """Leaves the body. It may stand inside any expression, and so may `Jump`."""

    value: Expr


@light_dataclass
class Jump(Expr):
    """Leaves a loop, or goes to its next round."""

    word: Literal["break", "continue"]
    loop: int  # the `label` of a loop around it in this body


@light_dataclass
class Block(Expr):
    """Its value is the last item's, or None when its type is `()`."""

    items: list[Expr]


@light_dataclass
class If(Expr):
    """With no `otherwise`, its type is `()`."""

    condition: Expr
    then: Expr
    otherwise: Expr | None


@light_dataclass
class Arm(Node):
    """One case of a `Match`."""

    pattern: Pattern
    guard: Expr | None
    value: Expr


@light_dataclass
class Match(Expr):
    """Some arm always matches."""

    subject: Expr
    arms: list[Arm]


@light_dataclass
class Let(Expr):
    """`target` cannot fail to match: it is made of `Bind`, `Anything` and `IsTuple`."""

    target: Pattern
    value: Expr


@light_dataclass
class Assign(Expr):
    """`target` is a place: a `Load` under any number of `Part`s and `Index`es, of which only the last is on a map.

    With an `op`, the place is worked out once, and is not in a map. Afterwards the invariants of each record on
    the way to the place are checked, the innermost first.
    """

    target: Expr
    op: str | None
    value: Expr


@light_dataclass
class For(Expr):
    """Over a range, a list, a set, a map (as pairs) or a `Receiver`. `target` is as in `Let`."""

    label: int
    items: Expr
    target: Pattern
    body: Expr


@light_dataclass
class While(Expr):
    """`while condition { }`."""

    label: int
    condition: Expr
    body: Expr


@light_dataclass
class Assert(Expr):
    """An `assert` or an `example`. When the condition is one comparison, a failure shows both sides."""

    condition: Expr
    message: Expr | None


@light_dataclass
class AssertFails(Expr):
    """`example operand fails error`. With `variant` instead of `error` any fields do; with neither, any failure."""

    operand: Expr
    error: Expr | None
    variant: Variant | None


@light_dataclass
class Pattern(Node):
    """Only `Anything`, `Bind` and `IsNone` are ever tried on `none`: the checker wraps the others in `IsPresent`."""


@light_dataclass
class Anything(Pattern):
    """`_`."""


@light_dataclass
class Bind(Pattern):
    """A name."""

    local: Local


@light_dataclass
class IsNone(Pattern):
    """`none`."""


@light_dataclass
class IsPresent(Pattern):
    """Not `none`, and matches `inner`."""

    inner: Pattern


@light_dataclass
class IsValue(Pattern):
    """A literal."""

    value: Value


@light_dataclass
class InRange(Pattern):
    """A range of numbers or characters."""

    low: Value
    high: Value
    inclusive: bool


@light_dataclass
class IsTuple(Pattern):
    """`(a, b)`."""

    items: list[Pattern]


@light_dataclass
class IsVariant(Pattern):
    """One pattern for each field. With `in_error` the subject is an `Error`, which may hold anything, or wrap it."""

    variant: Variant
    fields: list[Pattern]
    in_error: bool


@light_dataclass
class Either(Pattern):
    """`a | b`. The options bind no names."""

    options: list[Pattern]


@light_dataclass
class Test:
    """An `example` line or a `test` block. Each implementation is (a capability's name, the body that makes it)."""

    name: str
    module: str
    span: Span
    body: Body
    implementations: list[tuple[str, Body]] = field(default_factory=list)


@light_dataclass
class Eval:
    """`cases` gives a list or a range, and `body` takes one of its items. The implementations are as in a `Test`."""

    name: str
    span: Span
    cases: Body
    body: Body
    implementations: list[tuple[str, Body]]


@light_dataclass
class History:
    """The calls that `earlier(…)` or `tried(…)` gives. Rules of an agent that write the same one share it.

    `key` and `within` take the agent's parameters, then a list of the event's that are in `event`.
    """

    target: str  # as in `Rule`
    word: Literal["earlier", "tried"]
    item: Type  # a record of the parameters that the calls share and, for `earlier`, `result`
    fields: list[str] = field(default_factory=list)  # those of `item` that a rule can read, in its order
    parts: set[Field] = field(default_factory=set)  # the fields inside those, at any depth, that a rule can read
    optional: list[Field] = field(default_factory=list)  # the parameters that a call of its one method may leave out
    key: Body | None = None  # with none, the calls are those of one event
    within: Body | None = None
    event: list[str] = field(default_factory=list)
    name: str = ""  # the target and the `by`, without layout: what a store keeps the calls under
    counts: Any = None  # the `by`, in a form that outlasts renames
    text: str = ""  # as written


@light_dataclass
class Rule:
    """Its bodies take the agent's parameters, then the call's that are in `params`, then a list of the event's, and
    then a list of calls for each of `histories`."""

    target: str  # a capability, a part or a method: `Fs`, `Fs.write`, `Fs.write_text`
    text: str
    params: list[str]
    event: list[str]
    histories: list[History] = field(default_factory=list)

    def bodies(self) -> list[Body]:
        return [part for name in self.__match_args__ if isinstance(part := getattr(self, name), Body)]


@light_dataclass
class Limit(Rule):
    """With no `measure`, `value` is a condition. For a `sum`, it is the call's amount. `held` has no window."""

    value: Body | None = None
    measure: Literal["count", "sum", "tokens", "cost", "held"] | None = None
    bound: Body | None = None
    strict: bool = False  # written with `<`
    window: str | None = None
    key: Body | None = None
    total: str = ""  # names the stored total: all of the rule but its bound
    counts: Any = None  # what the total adds up, in a form that outlasts renames


@light_dataclass
class Approval(Rule):
    """`text` is the condition."""

    role: Body | None = None
    condition: Body | None = None
    within: Body | None = None
    written: str = ""  # all after the target
    count: Body | None = None  # how many different people must approve, if that is written


@light_dataclass
class Schedule:
    """A handler's `at`. `cron` has five fields with one space between them, and `zone` is a name in `tzdata`."""

    cron: str
    zone: str
    span: Span


@light_dataclass
class Rules:
    """What an agent declares, besides its model."""

    settings: Body | None = None
    written: dict[str, Any] = field(default_factory=dict)  # the value of `settings`, once the loader has worked it out
    limits: list[Limit] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)  # all that its rules read
    once: dict[Function, Body] = field(default_factory=dict)  # takes what the handler's body takes
    once_within: dict[Function, Body] = field(default_factory=dict)  # takes the agent's parameters; gives a `Duration`
    once_written: dict[Function, str] = field(default_factory=dict)  # the key, in a form that outlasts renames
    turns: dict[Function, Body] = field(default_factory=dict)  # each `in turn by`, as in `once`
    turns_written: dict[Function, str] = field(default_factory=dict)  # as in `once_written`
    schedules: dict[Function, Schedule] = field(default_factory=dict)
    reach: dict[str, list[Function]] = field(default_factory=dict)  # by handler, the calls that it can make
    uses_signals: bool = False  # whether a handler can send one or wait for one
    if_durable: list[Diagnostic] = field(default_factory=list)  # errors, if the agent has a journal
    if_not_kept: list[tuple[str, Diagnostic]] = field(default_factory=list)  # warnings, if this setting is off
    closed_to_children: dict[str, str] = field(default_factory=dict)  # a rule on each of `Fs.read`, `Fs.write`, `Net`
    sandboxes: list[tuple[Span, bool]] = field(default_factory=list)  # where each is made, and whether it is off


@light_dataclass
class Exports:
    """What a Python host must know of a program."""

    declared: dict[str, Function | Definition] = field(default_factory=dict)  # in the entry module, `pub` or not
    methods: dict[Definition, list[Function]] = field(default_factory=dict)  # of each capability
    implementers: dict[Definition, list[Definition]] = field(default_factory=dict)  # the types, for each capability


@light_dataclass
class Program:
    """A checked program, with the library modules that it names."""

    main: Body | None = None  # `fn main`, or the entry file's top-level statements
    bodies: dict[Function, Body] = field(default_factory=dict)
    constants: dict[Constant, Body] = field(default_factory=dict)
    defaults: dict[Field, Body] = field(default_factory=dict)
    invariants: dict[Variant, Body] = field(default_factory=dict)  # takes the record; they are its `requires`
    methods: dict[Definition, dict[str, Function]] = field(default_factory=dict)  # those that implement interfaces
    displays: dict[Definition, Function] = field(default_factory=dict)  # of the types that implement `Display`
    library_types: dict[str, Definition] = field(default_factory=dict)  # by qualified name
    library_functions: dict[str, Function] = field(default_factory=dict)  # by qualified name, without methods
    agents: list[Agent] = field(default_factory=list)
    models: dict[Agent, Body] = field(default_factory=dict)
    rules: dict[Agent, Rules] = field(default_factory=dict)
    storable_errors: dict[str, Definition] = field(default_factory=dict)  # by qualified name
    answers_requests: bool = False  # whether any code calls `agents.answer` or `agents.settle`
    model_addresses: set[str] = field(default_factory=set)  # each `api_url` that is a constant
    python_names: list[str] = field(default_factory=list)  # the dotted name in each `extern python`
    exports: Exports = field(default_factory=Exports)
    tests: list[Test] = field(default_factory=list)
    promising: list[Function] = field(default_factory=list)  # the program's own pure functions with an `ensure`
    reaching: set[Function] = field(default_factory=set)  # those whose bodies need a capability
    evals: list[Eval] = field(default_factory=list)


def children(node: Node) -> list[Node]:
    """The nodes directly below this one, a lambda's body included."""
    found: list[Node] = []
    names: tuple[str, ...] = node.__match_args__
    for name in names:
        part = getattr(node, name)
        if isinstance(part, Node):
            found.append(part)
        elif type(part) is list and part and isinstance(part[0], Node):
            found += part
    return found


def walk(node: Node) -> Iterator[Node]:
    """This node and all below it, parents first, in the order written."""
    stack = [node]
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(children(node))
