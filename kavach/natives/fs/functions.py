"""The natives of `std.fs`. Whatever makes or replaces something works on `resolved(path)`, which the guards judge."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from kavach.interp.machine import current_machine, make
from kavach.interp.running import located
from kavach.interp.tasks import tasks
from kavach.interp.values import Value
from kavach.natives.fs.guards import Confined, Protected
from kavach.natives.fs.paths import failed, reporting, resolved
from kavach.natives.fs.reaching import make_folders, reached, reached_entry
from kavach.natives.fs.text import as_text
from kavach.natives.registry import native

__all__ = ["Confined", "Protected"]

MAX_FILE_BYTES = 1_000_000_000

T = TypeVar("T")

# The shell may have pointed these at a file, which must be neither replaced nor opened at a second position.
_OWN_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}


@native("std.fs.read_text")
def read_text(path: str, encoding: str | None) -> str:
    return as_text(path, read_bytes(path), encoding)


@native("std.fs.read_bytes")
def read_bytes(path: str) -> bytes:
    with reporting(path):
        with reached(path) as file:
            info = os.stat(file)
            _check_size(path, info.st_size)
            if stat.S_ISREG(info.st_mode):
                return _read(file, -1)
        data = _in_thread(path, partial(_read, at_most=MAX_FILE_BYTES + 1))  # a device may never end
        _check_size(path, len(data))
        return data


def read_at_most(path: str, size: int) -> bytes:
    with reporting(path):
        with reached(path) as file:
            if os.path.isfile(file):
                return _read(file, size)
        return _in_thread(path, partial(_read, at_most=size))


def peek(path: str, most: int) -> tuple[int, int, bytes] | None:
    """As `Library.peek`. It opens no pipe or device, which a read would wait for or use up."""
    with reporting(path), suppress(FileNotFoundError), reached(path) as file:
        if not stat.S_ISREG((info := os.stat(file)).st_mode):
            raise failed(path, "it is not a plain file")
        return info.st_size, info.st_mtime_ns, _read(file, most)
    return None


def _in_thread(path: str, work: Callable[[str], T]) -> T:
    """For a pipe or a device, which may wait. The thread holds the path itself, as it can outlast the task."""
    target, context = located(path), copy_context()

    def run() -> T:
        with reached(target) as file:
            return work(file)

    return tasks.in_thread(lambda: context.run(run))


def _check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise failed(path, f"the file is larger than the limit of {MAX_FILE_BYTES // 10**9} GB")


def _read(path: str, at_most: int) -> bytes:
    with open(path, "rb") as file:
        return file.read(at_most)


@native("std.fs.stat")
def file_info(path: str) -> Value:
    with reporting(path), reached(path) as file:
        info = os.stat(file)
    return make("std.fs.FileInfo", info.st_size, stat.S_ISDIR(info.st_mode), info.st_mtime_ns // 1_000_000)


@native("std.fs.exists")
def exists(path: str) -> bool:
    return os.path.exists(located(path))


@native("std.fs.list")
def list_names(path: str) -> list[str]:
    with reporting(path), reached(path) as folder:
        return _sorted_text(path, os.listdir(folder))


@native("std.fs.glob")
def glob(path: str) -> list[str]:
    from kavach.natives.fs.glob import matches

    with reporting(path):
        return _sorted_text(path, matches(path))


def _sorted_text(path: str, names: list[str]) -> list[str]:
    """A name that is not text could not be opened again, and leaving it out would lose a file unnoticed."""
    for name in names:
        try:
            name.encode()
        except UnicodeEncodeError:
            shown = os.fsencode(name).decode(errors="replace")
            raise failed(path, f"the name `{shown}` is not UTF-8: rename that file") from None
    return sorted(names)


@native("std.fs.write_text")
def write_text(path: str, text: str) -> None:
    write_bytes(path, text.encode())


@native("std.fs.write_bytes")
def write_bytes(path: str, data: bytes) -> None:
    with reporting(path):
        old = _existing(path)
        if old and (path in _OWN_STREAMS or not stat.S_ISREG(old.st_mode)):
            _append(path, data)
        elif old and not os.access(located(path), os.W_OK):  # a rename would ignore the file's own permissions
            raise PermissionError
        elif path.endswith(os.sep):
            raise OSError(errno.EISDIR, "")
        else:
            with reached_entry(resolved(path)) as target:
                replace_file(target, data, _plain_file(target))


def _plain_file(entry: str) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        if stat.S_ISREG((status := os.lstat(entry)).st_mode):
            return status
    return None


def _existing(path: str) -> os.stat_result | None:
    try:
        return os.stat(located(path))
    except FileNotFoundError:
        if os.path.lexists(resolved(path)):  # it has just been made, or this fails again, as for `missing/../file`
            return os.stat(located(path))
        return None


def replace_file(target: str, data: bytes, old: os.stat_result | None) -> None:
    """Fills a new file beside the target, and renames it over the target once all of it is on the disk."""
    temporary = os.path.join(os.path.dirname(target), f".kavach-{os.urandom(8).hex()}.tmp")
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if old:
                with suppress(PermissionError):
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            os.fsync(descriptor)
        os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


@native("std.fs.append_text")
def append_text(path: str, text: str) -> None:
    with reporting(path):
        _append(path, text.encode())


def _append(path: str, data: bytes) -> None:
    def write(target: str, flags: int = 0) -> None:
        with open(target, "ab", opener=lambda name, usual: os.open(name, usual | flags, 0o666)) as file:
            file.write(data)

    old = _existing(path)
    if path in _OWN_STREAMS:
        current_machine().console.flush()
        with open(_OWN_STREAMS[path], "wb", closefd=False) as stream:
            stream.write(data)
    elif old and stat.S_ISFIFO(old.st_mode):  # it waits for a reader
        _in_thread(path, write)
    elif old:
        with reached(path) as target:
            write(target)
    else:
        with reached_entry(resolved(path) if os.path.islink(located(path)) else path) as target:
            write(target, os.O_NOFOLLOW)


@native("std.fs.remove")
def remove(path: str) -> None:
    with reporting(path), reached_entry(path) as target:
        if stat.S_ISDIR(os.lstat(target).st_mode):
            os.rmdir(target)
        else:
            os.unlink(target)


@native("std.fs.create_dir")
def create_dir(path: str) -> None:
    with reporting(path):
        make_folders(path and resolved(path))
