"""Turns syntax trees into bytes for the cache, and gives code that recurses over them enough room."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager

from kavach.interp.tasks.stack import RECURSION_LIMIT

_PICKLE_DEPTH = 5_000


@contextmanager
def recursion_limit(frames: int) -> Iterator[None]:
    """Raises Python's recursion limit to at least `frames`, for a while."""
    RECURSION_LIMIT.need(block := object(), frames)
    try:
        yield
    finally:
        RECURSION_LIMIT.need(block, 0)


def pickled(tree: object) -> bytes | None:
    """None for a tree that is too deep to keep."""
    try:
        with RECURSION_LIMIT.exactly(_PICKLE_DEPTH):
            return pickle.dumps(tree, pickle.HIGHEST_PROTOCOL)
    except RecursionError:
        return None
