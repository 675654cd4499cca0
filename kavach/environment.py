"""A cache for what is worked out from environment variables, which a host may change while a program runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_MOST_KEPT = 64


def cached_by_environment(function: F) -> F:
    """As `lru_cache`, but all is forgotten when any variable is set, changed or removed."""
    known: tuple[object, Callable[..., Any]] = None, function  # the variables and their cache, replaced together

    def work_out(*arguments: Hashable) -> Any:
        nonlocal known
        answer = function(*arguments)
        if _variables() != known[0]:  # another thread has changed one meanwhile, and may change it back
            known = None, function
        return answer

    @wraps(function)
    def cached(*arguments: Hashable) -> Any:
        nonlocal known
        seen, lookup = known
        if (variables := _variables()) != seen:
            known = seen, lookup = variables.copy(), lru_cache(_MOST_KEPT)(work_out)
        return lookup(*arguments)

    return cast(F, cached)


def _variables() -> Any:
    """The dict behind `os.environ`, which converts each name and value that it is asked for, and so is slow to read."""
    return getattr(os.environ, "_data", os.environ)
