"""The free functions of the prelude, `Error` and optionals."""

from typing import NoReturn

from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine
from kavach.interp.printing import show, show_code
from kavach.interp.values import ErrorValue, Value
from kavach.natives.registry import native


@native("print")
def print_(value: Value) -> None:
    current_machine().console.write(show(value) + "\n")


@native("debug")
def debug(value: Value) -> Value:
    current_machine().console.write_error(show_code(value) + "\n")
    return value


@native("panic")
def panic(message: str) -> NoReturn:
    raise Panic(message)


native("Error.new")(ErrorValue)
native("Error.message")(show)


@native("Optional.unwrap")
def unwrap(value: Value) -> Value:
    if value is None:
        raise Panic("`unwrap` was called on `none`")
    return value


@native("refuse_nan")
def refuse_nan(value: float) -> float:
    if value != value:
        raise Panic("it met a NaN")
    return value
