"""Classes that only hold fields, made cheaply enough to define a hundred at start-up."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def plain(cls: type[T]) -> type[T]:
    """A dataclass with slots that compares and hashes by identity. Generating only `__init__` is what saves time."""
    return dataclass(slots=True, eq=False, repr=False)(cls)
