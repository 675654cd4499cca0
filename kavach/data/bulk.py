"""Pauses Python's collector of cycles while a large value is built.

The collector starts whenever enough containers have been made, and walks those that are still alive. A tree and the
value that is read from it hold no cycles, so those walks find nothing, and they can take longer than the reading.
"""

import gc
from collections.abc import Callable, Sized
from typing import TypeVar

T = TypeVar("T")

MANY = 500  # items of a list
_LONG = 50_000  # characters


def in_bulk(source: Sized, read: Callable[[], T]) -> T:
    """Calls `read`, which makes a value from a text or a list, and waits for nothing."""
    return read() if len(source) < (_LONG if isinstance(source, (str, bytes)) else MANY) else uncollected(read)


def uncollected(work: Callable[..., T], *args: object) -> T:
    """The same for work on a value whose size is not known."""
    if not gc.isenabled():
        return work(*args)
    gc.disable()
    try:
        return work(*args)
    finally:
        gc.enable()
