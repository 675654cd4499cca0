"""The free functions of the prelude that tell masking about a secret."""

import os

from kavach.agents.masking import Masks, SecretEntries, Sightings
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine, make
from kavach.interp.values import Value
from kavach.natives.registry import native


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
