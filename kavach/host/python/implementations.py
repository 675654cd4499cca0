"""Lets a Python object implement a capability that a program declares."""

from asyncio import AbstractEventLoop
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from inspect import isawaitable, iscoroutinefunction, signature
from typing import Any, NoReturn

from kavach.agents.context import Implementation
from kavach.agents.masking import Masks
from kavach.check.built_in import CALL_KEY
from kavach.check.symbols import Function
from kavach.check.types import STRING, UNIT
from kavach.data.from_python import Unfit, from_python
from kavach.host.python import errors
from kavach.host.python.models import Models
from kavach.host.python.surface import python_names, why_not_callable
from kavach.interp.effects import Call, perform
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.python_calls import Raised, call_python, described
from kavach.interp.values import Value

_call_key: ContextVar[str | None] = ContextVar("call key", default=None)


def call_key() -> str | None:
    """In a method that implements a capability, the key by which an outside service can spot a repeat of the call."""
    return _call_key.get()


def _with_key(method: Callable[..., Any], key: str | None) -> Callable[..., Any]:
    """The method, such that `call_key` gives this key in whichever thread or task runs it."""

    async def waiting(awaitable: Awaitable[Any]) -> Any:
        _call_key.set(key)  # a task has variables of its own
        return await awaitable

    async def in_a_task(*args: object) -> Any:
        return await waiting(method(*args))

    def in_a_thread(*args: object) -> Any:
        token = _call_key.set(key)
        try:
            return waiting(result) if isawaitable(result := method(*args)) else result
        finally:
            _call_key.reset(token)

    return in_a_task if iscoroutinefunction(method) else in_a_thread


class PythonImplementation(Implementation):
    """Passes a capability's calls to a Python object.

    Only a declared failure says that a call did not happen. After anything else, it may have.
    """

    def __init__(
        self, given: object, methods: Sequence[Function], models: Models, loop: AbstractEventLoop | None
    ) -> None:
        """Raises `TypeError` if `given` cannot take each call of `methods`."""
        self._given, self._models, self._loop = given, models, loop
        if isinstance(given, type):
            raise TypeError(f"an implementation is an object, and not its class: pass `{given.__name__}(…)`")
        for method in methods:
            self._verify(method)

    def _verify(self, method: Function) -> None:
        if why := why_not_callable(method):
            raise TypeError(f"`{method.title}` cannot be implemented in Python: {why}")
        name = method_name(method.name)
        wanted = f"`{name}({', '.join(['self', *[param.name for param in method.params]])})`"
        try:
            signature(getattr(self._given, name)).bind(*method.params)
        except (AttributeError, TypeError):
            raise TypeError(f"`{type(self._given).__name__}` needs a method {wanted}, for `{method.title}`") from None
        except ValueError:
            pass  # it is written in C, and does not say what it takes

    def run(self, call: Call) -> Value:
        args = [self._models.to_python(arg) for arg in call.arguments]
        method = _with_key(
            getattr(self._given, method_name(call.method)), perform(Call(CALL_KEY, "", run=lambda: None))
        )
        try:
            result = call_python(method, *args, loop=self._loop)
            return None if call.result == UNIT else from_python(call.result, result, "result")
        except Unfit as unfit:
            self._doubt(call, f"did not return `{call.result}`: {unfit}")
        except Raised as raised:
            error = raised.error
        if not isinstance(error, errors.Failure):
            self._doubt(call, f"raised {described(error)}")
        try:
            raise Failure(from_python(call.error, error.value, "value"))
        except Unfit as unfit:
            self._doubt(call, f"raised a `Failure` that holds no `{call.error}`: {unfit}")

    def _doubt(self, call: Call, what: str) -> NoReturn:
        machine = current_machine()
        masks = Masks(machine.local(Masks))
        masks.learn(call.function.params if call.function else (), call.arguments)
        message = masks.hide(f"`{type(self._given).__name__}.{call.method}` {what}")
        for variant in call.error.definition.variants:
            if variant.name == "Unknown" and [field.type for field in variant.fields] in ([], [STRING]):
                raise Failure(machine.record_class(variant)([message] * len(variant.fields)))
        raise Panic(f"{message}, so it is not known whether `{call.name}` took effect")


def method_name(name: str) -> str:
    return python_names([name], ())[0]
