"""The free functions of the prelude, `Error` and optionals."""

import os
from typing import NoReturn

from kavach.agents.masking import Masks, SecretEntries, Sightings
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine, make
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


@native("reveal")
def reveal(value: Value) -> Value:
    current_machine().local(Sightings).revealed.append(value)
    return value


@native("with_secret_entries")
def with_secret_entries(entries: dict[str, str], names: list[str] | None) -> dict[str, str]:
    return current_machine().local(SecretEntries).marked(entries, names)


@native("env")
def env(name: str) -> str:
    value = os.environ.get(name)
    if value is None:
        raise Failure(make("EnvError.Missing", name))
    current_machine().local(Masks).add_variable(name, value)
    current_machine().local(Sightings).variables[name] = value.strip()
    return value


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
