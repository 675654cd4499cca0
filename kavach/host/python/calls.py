"""Wraps a Kavach function as a Python one, converting its signature, its arguments and its outcome."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import Parameter, Signature
from typing import Any, NamedTuple

from kavach.check.symbols import Function
from kavach.check.types import Field
from kavach.data.from_python import Unfit, from_python
from kavach.host.python import errors
from kavach.host.python.models import Models
from kavach.host.python.runtime import Runtime
from kavach.host.python.surface import Surface, parameter_names, params_of
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.printing import show
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Value


class Loaded(NamedTuple):
    """The parts of a loaded program that calls of it need."""

    runtime: Runtime
    surface: Surface
    models: Models


class Arguments:
    """Matches Python's arguments to parameters. Each mistake is a `TypeError`."""

    def __init__(self, title: str, params: Sequence[Field], named: Sequence[str] = ()) -> None:
        """`named` are more parameters, which are given only by name."""
        self._title = title
        self._params = dict(zip(parameter_names(params), params, strict=True))
        shown = [
            Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=... if can_omit else Parameter.empty)
            for name, can_omit in zip(self._params, omittable(params), strict=True)
        ]
        self.signature = Signature(shown + [Parameter(name, Parameter.KEYWORD_ONLY) for name in named])
        self._needed = [name for name, param in self._params.items() if param.required] + list(named)

    def bind(self, args: Sequence[object], named: Mapping[str, object]) -> dict[str, Any]:
        try:
            given = self.signature.bind_partial(*args, **named).arguments
        except TypeError as error:
            raise TypeError(f"`{self._title}`: {error}") from None
        if missing := [name for name in self._needed if name not in given]:
            raise TypeError(f"`{self._title}` needs the argument `{missing[0]}`")
        return given

    def values(self, given: Mapping[str, object]) -> list[Value]:
        """In a task, since defaults and invariants may run."""
        default = current_machine().default
        try:
            return [
                from_python(param.type, given[name], name, closed=True) if name in given else default(param)
                for name, param in self._params.items()
            ]
        except Unfit as unfit:
            raise TypeError(f"`{self._title}`: {unfit}") from None


def omittable(params: Sequence[Field]) -> list[bool]:
    """For each parameter, whether a Python signature can give it a default."""
    last_needed = max([index for index, param in enumerate(params) if param.required], default=-1)
    return [index > last_needed for index in range(len(params))]


def as_python(
    runtime: Runtime, models: Models, function: Function, run: Callable[[list[Value]], Value], is_async: bool
) -> Callable[..., Any]:
    """`run` takes the converted arguments, in a task."""
    arguments = Arguments(function.title, params_of(function))
    holds_close = function.owner is None  # an event is waited for only until it rests

    def work(given: Mapping[str, object]) -> object:
        try:
            return models.to_python(run(arguments.values(given)))
        except Failure as failure:
            hide, value = current().scheduler.hide, models.error(failure.value)
            raise errors.Failure(hide(value) if type(value) is str else value, hide(show(failure.error))) from None

    def call(*args: object, **named: object) -> Any:
        return runtime.call(partial(work, arguments.bind(args, named)), holds_close)

    async def call_async(*args: object, **named: object) -> Any:
        return await runtime.call_async(partial(work, arguments.bind(args, named)), holds_close)

    made: Any = call_async if is_async else call
    made.__name__, made.__qualname__, made.__doc__ = function.name, function.title, function.doc
    made.__signature__, made.__annotations__ = arguments.signature, {}
    return made  # type: ignore[no-any-return]
