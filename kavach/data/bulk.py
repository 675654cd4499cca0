"""Pauses Python's collector of cycles while a large value is built.

The collector starts whenever enough containers have been made, and walks those that are still alive. A tree and the
value that is read from it hold no cycles, so those walks find nothing, and they can take longer than the reading.
"""

import gc
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_LONG_TEXT = 50_000


def in_bulk(text: str | bytes, read: Callable[[], T]) -> T:
    """Calls `read`, which makes a value from `text` and waits for nothing."""
    if len(text) < _LONG_TEXT or not gc.isenabled():
        return read()
    gc.disable()
    try:
        return read()
    finally:
        gc.enable()
