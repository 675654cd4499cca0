"""Trees as bytes, for the cache, and room for code that recurses over them."""

import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_PICKLE_DEPTH = 5_000  # pickling recurses in C, where a limit that is too high ends in a crash


@contextmanager
def recursion_limit(frames: int) -> Iterator[None]:
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


def pickled(tree: object) -> bytes | None:
    """None for a tree that is too deep to keep."""
    try:
        with recursion_limit(_PICKLE_DEPTH):
            return pickle.dumps(tree, pickle.HIGHEST_PROTOCOL)
    except RecursionError:
        return None
