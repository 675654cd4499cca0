"""Finds where a path really leads, and turns the system's errors into an `FsError`."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from kavach.interp.errors import Failure
from kavach.interp.machine import make
from kavach.interp.running import located, lost_folder

_CAUSES = {
    errno.EISDIR: "it is a folder, not a file",
    errno.ENOTDIR: "a file is where the path needs a folder",
    errno.EEXIST: "a file is where the path needs a folder",
    errno.ENOTEMPTY: "the folder is not empty: remove what is in it first",
    errno.ELOOP: "its links lead in a circle",
    errno.ENOSPC: "the disk is full",
}


class RealPath(str):
    """An absolute path in which a walk has just seen no link and no `..`. Judge it at once, and do not keep it."""

    __slots__ = ()


def failed(path: str, message: str) -> Failure:
    return Failure(make("std.fs.FsError.Failed", path, message))


def denied(path: str) -> Failure:
    return Failure(make("std.fs.FsError.Denied", path))


@contextmanager
def reporting(path: str) -> Iterator[None]:
    """Turns the system's errors into an `FsError` about `path`. A relative one needs the task's folder to be there."""
    if "\0" in path:
        raise failed(path, "a path cannot hold a NUL character")
    if why := lost_folder(path):
        raise failed(path, why)
    try:
        yield
    except FileNotFoundError:
        raise Failure(make("std.fs.FsError.NotFound", path)) from None
    except PermissionError:
        raise denied(path) from None
    except OSError as error:
        raise failed(path, _CAUSES.get(error.errno or 0) or (error.strerror or str(error)).lower()) from None
    except RecursionError:
        raise failed(path, "the path is nested too deeply") from None


def resolved(path: str) -> str:
    """The absolute path with no `..` and no links. What it names need not exist."""
    if type(path) is RealPath:
        return path
    real = os.path.realpath(located(path or os.curdir))
    if os.path.realpath(real) != real:  # `realpath` stops following links once it has met a circle of them
        raise OSError(errno.ELOOP, "")
    return real


def entry(path: str) -> str:
    """As `resolved`, but a link at the very end is not followed."""
    folder, name = os.path.split(path)
    return resolved(path) if name in ("", ".", "..") else os.path.join(resolved(folder), name)


def of_process(path: str | os.PathLike[str]) -> str:
    """Kavach's own paths start at the process's working folder, whichever folder the running task has."""
    return os.fspath(path) if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def is_within(path: str, root: str) -> bool:
    """Both are absolute and normal."""
    return path == root or path.startswith(root.rstrip(os.sep) + os.sep)


def fixed_part(pattern: str) -> str:
    """The part of a glob pattern before its first name with a wildcard."""
    starts = [index for mark in "*?[" if (index := pattern.find(mark)) >= 0]
    return os.path.dirname(pattern[: min(starts)]) if starts else pattern
