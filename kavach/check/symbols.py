"""What a program declares, besides types. Bodies are kept apart, in `Program`."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import TYPE_CHECKING

from kavach.check.types import Definition, Field, Type, is_library
from kavach.light_dataclass import field, light_dataclass
from kavach.named_tuple import NamedTuple
from kavach.syntax.source import Span

if TYPE_CHECKING:
    from kavach.check.hosts import HostPattern


class Grant(NamedTuple):
    """An item of `uses` or `can`. `name` is a capability (`Fs`), a part (`Fs.read`) or a method (`Payments.refund`)."""

    name: str
    root: str | None = None  # the folder of `Fs("./data")`
    hosts: "tuple[HostPattern, ...]" = ()  # those of `Net("api.example.com")`

    def covers(self, needed: str) -> bool:
        return needed == self.name or needed.startswith(self.name + ".")

    def __str__(self) -> str:
        places = ", ".join([f'"{place}"' for place in (self.hosts if self.root is None else [self.root])])
        return f"{self.name}({places})" if places else self.name


def file_grants(grants: Iterable[Grant]) -> tuple[Grant, ...]:
    return tuple([grant for grant in grants if Grant("Fs").covers(grant.name)])


def hosts_of(grants: Iterable[Grant]) -> "tuple[HostPattern, ...] | None":
    """The hosts to which a list confines requests. None if it has a plain `Net`, or no `Net` at all."""
    lists = [grant.hosts for grant in grants if grant.name == "Net"]
    return tuple(dict.fromkeys([host for hosts in lists for host in hosts])) if lists and all(lists) else None


class Dispatch(Enum):
    """How a call finds what to run."""

    BODY = auto()  # its body is in `Program.bodies`
    NATIVE = auto()  # Python, registered under the function's `qualified` name
    INTERFACE = auto()  # the method of this name on the first argument's type, in `Program.methods`
    CAPABILITY = auto()  # a `Call` for the task's effect handler; there is no `self` among the parameters
    HANDLER = auto()  # a send to the agent that is the first argument


@light_dataclass
class Function:
    """A signature. A method's first parameter is `self`."""

    name: str
    module: str
    span: Span
    dispatch: Dispatch
    owner: Definition | None
    type_params: tuple[Definition, ...]  # the owner's, then its own
    params: list[Field]
    result: Type
    error: Type  # NEVER when it cannot fail
    uses: tuple[Grant, ...] | None  # as written
    doc: str = ""
    public: bool = False
    idempotent: bool = False
    changes_self: bool = False  # `push` and its like, which only the standard library declares
    reified: bool = False  # whether its body needs its type arguments at run time
    foreign: str | None = None  # the `module.function` of `extern python`

    @property
    def title(self) -> str:
        """`pay`, `Bill.total`."""
        return f"{self.owner.name}.{self.name}" if self.owner else self.name

    @property
    def qualified(self) -> str:
        """`std.json.parse`, `std.time.Date.iso`; in the prelude `print`, `List.push`."""
        return self.title if self.module == "prelude" else f"{self.module}.{self.title}"

    @property
    def call_params(self) -> list[Field]:
        """Those that say what a call does. Rules, digests and logs do not see how often a request may be tried."""
        return [p for p in self.params if p.name != "retries"] if self.module == "std.http" else self.params

    @property
    def takes_self(self) -> bool:
        return bool(self.params) and self.params[0].name == "self"

    @property
    def in_library(self) -> bool:
        return is_library(self.module)


@light_dataclass
class Constant:
    """A top-level `const`. It is pure, so it can be worked out at its first use."""

    name: str
    module: str
    span: Span
    type: Type
    public: bool = False
    doc: str = ""


@light_dataclass
class State:
    """`state name: [key: value]`: a map in the store of the agent with the name `agent`."""

    name: str
    agent: str
    key: Type
    value: Type
    span: Span
    doc: str = ""


@light_dataclass
class Agent:
    """An `agent`. A handler's body takes the agent's parameters, then the handler's own (without `self`)."""

    definition: Definition
    params: list[Field] = field(default_factory=list)
    can: tuple[Grant, ...] = ()
    needs: list[Definition] = field(default_factory=list)  # declared capabilities and agents that `start` supplies
    handlers: dict[str, Function] = field(default_factory=dict)
    states: dict[str, State] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.definition.name


@light_dataclass
class ToolShape:
    """A function as a model is told of it. `arguments` is a record of its parameters, with `require`s as invariants."""

    name: str
    doc: str
    arguments: Type
    result: Type
