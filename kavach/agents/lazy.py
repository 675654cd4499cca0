"""An attribute that is worked out when it is first read, for objects that are made anew for each call.

In Python 3.11 `functools.cached_property` takes a lock to do that, which costs more than most of these attributes.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """Decorates a method. Its result is stored on the instance, where later reads find it."""

    def __init__(self, method: Callable[[Any], T]) -> None:
        self._method, self._name = method, method.__name__

    def __get__(self, instance: object, _owner: type | None = None) -> T:
        value = self._method(instance)
        setattr(instance, self._name, value)
        return value
