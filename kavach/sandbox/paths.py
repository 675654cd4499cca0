"""Follows paths in folders that a confined command may have changed, or may be changing."""

import errno
import os
from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import NamedTuple

_MOST_LINKS = 40
_MOST_READ_BYTES = 1 << 20


class Route(NamedTuple):
    """Where a path leads, which need not exist, and each link on the way with its text."""

    real: str
    links: dict[str, str]


def follow(path: str) -> Route:
    """A circle of links ends at one of them."""
    real, rest, followed = "/", path.split("/")[::-1], 0
    links: dict[str, str] = {}
    while rest:
        step = os.path.normpath(os.path.join(real, rest.pop()))
        if (target := link_text(step)) is None:
            real = step
        elif (followed := followed + 1) > _MOST_LINKS:
            return Route(step, links)
        else:
            links[step] = target
            real = "/" if target.startswith("/") else real
            rest += target.split("/")[::-1]
    return Route(real, links)


def link_text(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def upwards(path: str) -> Iterator[str]:
    """An absolute, normal path, and then each folder above it."""
    while path != "/":
        yield path
        path = path.rpartition("/")[0] or "/"
    yield path


def is_in(path: str, folders: Container[str]) -> bool:
    return any(each in folders for each in upwards(path))


@contextmanager
def held(real: str) -> Iterator[int]:
    """A descriptor for a path with no links in it. It fails if one was put there meanwhile."""
    descriptor = os.open(real, os.O_PATH)
    try:
        if os.readlink(f"/proc/self/fd/{descriptor}") != real:
            raise OSError(errno.ELOOP, "It became a link", real)
        yield descriptor
    finally:
        os.close(descriptor)


def text_of(path: str) -> str:
    """The start of a plain file, and nothing for any other path. It never waits, as opening a pipe would."""
    try:
        if not os.path.isfile(path):
            return ""
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return os.fsdecode(file.read(_MOST_READ_BYTES) or b"").replace("\0", "")
    except OSError:
        return ""


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def home() -> str:
    folder = os.path.expanduser("~")
    return os.path.normpath(folder) if os.path.isabs(folder) else "/"
