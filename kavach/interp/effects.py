"""The one path to the outside.

Whatever reaches outside is described as a `Call` and handed to the running task's handler. A handler may refuse it,
answer it, or pass it to the handler that it was stacked on. `Direct`, at the bottom, runs it.
"""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Final, NoReturn, Protocol

from kavach.check.built_in import DOUBT, Traits, traits_of
from kavach.check.symbols import Dispatch, Function, Grant
from kavach.check.types import NEVER, UNIT, Kind, Type, Variant
from kavach.interp.errors import Failure, Panic
from kavach.interp.printing import show
from kavach.interp.running import current, current_machine
from kavach.interp.values import ErrorValue, Value
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.interp.confinements import Confinement


class Tokens(NamedTuple):
    """What a model request is billed for. `input` includes the tokens read from and written to a cache."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    tier: str = ""  # such as `priority`; empty for the standard price
    # The rest is a reply's `Billing`. Timelines store the fields in order, so a new one goes last.
    model: str = ""
    cost: str = ""
    hour_cache_write: int = 0
    searches: int = 0
    region: str = ""


class Meter(Protocol):
    """What an agent must know of a model request, whose outcome is no Kavach value."""

    @property
    def model(self) -> str: ...

    @property
    def estimate(self) -> Tokens:
        """From its size, for when no usage is reported."""

    @property
    def largest(self) -> Tokens:
        """The most that it can use."""

    @property
    def wasted(self) -> Sequence[Tokens]:
        """What each of its tries that broke off has used."""

    def used(self, outcome: Any) -> Tokens | None: ...

    def measure(self, in_dollars: bool, tokens: Tokens) -> Decimal | None:
        """The number of tokens, or their price. None when no price is known."""

    @property
    def why_unpriced(self) -> str:
        """The message for a request whose `largest` has no price."""

    def answer(self, outcome: Any) -> tuple[bool, str]:
        """Whether a whole answer came; and the answer, or else what went wrong."""

    def save(self, outcome: Any) -> Any:
        """As a JSON tree."""

    def load(self, tree: Any) -> Any: ...


class Call:
    """One request to the outside. `arguments` match the parameters of `function`."""

    def __init__(
        self,
        capability: str,  # `Net`, `Fs.read`, `Payments`; also `Time` and `Log`, which need no permission
        method: str,
        function: Function | None = None,
        arguments: Sequence[Value] = (),
        result: Type = UNIT,
        error: Type = NEVER,
        run: Callable[[], Value] | None = None,  # None for a declared capability, which some handler must implement
        detail: object = None,
        meter: Meter | None = None,
        model_address: str | None = None,  # the `api_url` of a model request, if the program has computed it
    ) -> None:
        self.capability: Final = capability
        self.method: Final = method
        self.name, self.traits, self.is_on_files = _facts_of(capability, method)
        self.function: Final = function
        # Whether it calls a declared capability or another agent.
        self.is_declared = function is not None and function.dispatch is Dispatch.CAPABILITY
        self.arguments, self.result, self.error = arguments, result, error
        self.run, self.detail, self.meter, self.model_address = run, detail, meter, model_address
        self.confinements: tuple[Confinement, ...] = ()  # those that it has passed through so far
        # Set by an event that makes the call one of its steps. It puts the call in doubt after it has succeeded, for a
        # native that cannot tell the program so.
        self.put_in_doubt: Callable[[], None] | None = None

    @property
    def address(self) -> str | None:
        """Where it sends a request, if that is the program's choice as it runs."""
        return self.argument("url") if self.capability == "Net" else self.model_address

    @property
    def is_harmless(self) -> bool:
        """Whether running it twice does no more than running it once."""
        if self.traits.is_repeatable or (self.function and self.function.idempotent):
            return True
        return self.capability == "Net" and str(self.argument("method")).upper() in ("GET", "HEAD")

    def argument(self, name: str) -> Value:
        """The value of the parameter with this name, or None if there is none."""
        params = self.function.params if self.function else []
        return next((value for param, value in zip(params, self.arguments, strict=False) if param.name == name), None)


@lru_cache(maxsize=1024)
def _facts_of(capability: str, method: str) -> tuple[str, Traits, bool]:
    """A call's name, such as `Fs.read_text` or `Payments.refund`; its traits; and whether it is on files."""
    family = capability.partition(".")[0]
    return f"{family}.{method}", traits_of(capability, method), family == "Fs"


class FileEdit(NamedTuple):
    """The `detail` of a write by a workspace tool, which fails unless the file still holds what it did `before`."""

    root: str
    before: str | None = None  # None for a new file


class Handler(Protocol):
    def perform(self, call: Call) -> Value:
        """Gives the call's result, or raises its `Failure`. It runs in the calling task, and may wait."""


class Direct:
    """The bottom handler."""

    def perform(self, call: Call) -> Value:
        if call.run is None:
            refuse(call, f"no implementation of {call.capability}")
        return call.run()


class Confining:
    """The handler of a function with folders or hosts in its `uses`. `guard` enforces those, and asks `parent`."""

    def __init__(self, parent: Handler, grants: tuple[Grant, ...], guard: Handler) -> None:
        from kavach.interp.confinements import Confinement

        below = parent.stacked if type(parent) is Confining else ()
        self.stacked: tuple[tuple[Grant, ...], ...] = (grants, *below)  # its own, and those directly below it
        self.parent = parent
        self._own = Confinement(grants)
        self._guard = guard
        current_machine().has_confined = True

    def perform(self, call: Call) -> Value:
        call.confinements += (self._own,)
        return self._guard.perform(call)


def unconfined(handler: Handler) -> Handler:
    """The first of the stack that is not `Confining`."""
    while type(handler) is Confining:
        handler = handler.parent
    return handler


def perform(call: Call) -> Value:
    return current().handler.perform(call)


def may_have_happened() -> None:
    """For the native of a call that was cut short, and gives a result all the same. An agent holds it in doubt."""
    perform(Call(DOUBT, "may_have_happened", run=lambda: None))


class Watchers(list[Callable[[str, Call | None], None]]):
    """A run has one of these. Each hears what never reaches the bottom handler, such as a refusal."""


def remark(text: str, call: Call | None = None) -> None:
    for watcher in current_machine().local(Watchers):
        watcher(text, call)


def refuse(call: Call, reason: str) -> NoReturn:
    """Fails a call that was not run, in the way that its error type allows."""
    remark(f"refused: {reason}", call)
    variants = {variant.name: variant for variant in call.error.definition.variants}
    if call.error.definition.qualified == "std.fs.FsError":
        _fail(variants["Failed"], call.arguments[0] if call.arguments else "", reason)
    if "Denied" in variants and [field.name for field in variants["Denied"].fields] == ["reason"]:
        _fail(variants["Denied"], reason)
    message = f"`{call.name}` was refused: {reason}"
    if call.error.kind is Kind.ERROR:
        raise as_refusal(Failure(ErrorValue(message)))
    raise Panic(message)


def as_refusal(failure: Failure) -> Failure:
    """`Error` has no variant for a refusal. So the running task and those above keep their last 100 as texts."""
    text = show(failure.cause)
    for task in current().lineage():
        task.refusals = (*task.refusals[-99:], text)
    return failure


def quotes_refusal(failure: Failure) -> bool:
    """Whether it passes on a refusal that this task or one below it has met, alone or among the program's words."""
    words = show(failure.cause) if current().refusals else ""
    return any(text in words for text in current().refusals)


def _fail(variant: Variant, *fields: Value) -> NoReturn:
    raise Failure(current_machine().record_class(variant)(fields))
