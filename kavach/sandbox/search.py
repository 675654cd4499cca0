"""Searches a tree for what must be protected in it.

A folder is listed again only when its change time has moved, which no process can set back. So a search of an
unchanged tree costs one `stat` for each folder, and nothing for its files.
"""

import os
import stat
import time
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from kavach.sandbox.policy import is_dotenv

_NOT_FILES = {"/dev", "/proc", "/sys"}
_MOST_REMEMBERED = 500_000
_MOST_PATH_BYTES = 3000  # bubblewrap puts more before a path, and the system takes 4,096


class Kind(Enum):
    DOTENV = auto()
    STORE = auto()  # an agent's folder, of whichever program
    CHANNEL = auto()  # a socket or a named pipe
    GIT_FOLDER = auto()
    GIT_POINTER = auto()  # `.git` as a file or a link
    PRIVATE = auto()  # not for every user to read
    CLOSED = auto()  # a folder that cannot be searched


Find = tuple[Kind, str]
Entries = list[os.DirEntry[str]]


class _Listing(NamedTuple):
    stamp: tuple[int, int]
    folders: list[str]
    finds: list[Find]


class Search:
    """A search for what `judge` finds among the entries of each folder."""

    def __init__(self, judge: Callable[[str, Entries], Iterable[Find]]) -> None:
        self._judge = judge
        self._listings: dict[str, _Listing] = {}

    def __call__(self, roots: Iterable[str], skipped: Container[str] = ()) -> list[Find]:
        if len(self._listings) > _MOST_REMEMBERED:
            self._listings.clear()
        finds: list[Find] = []
        folders = list(roots)
        while folders:
            folder = folders.pop()
            if folder in _NOT_FILES or folder in skipped:
                continue
            try:
                listing = self._listing(folder)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                finds.append((Kind.CLOSED, folder))
                continue
            folders += listing.folders
            finds += listing.finds
        return finds

    def nearest(self, root: str, most: int, skipped: Container[str] = ()) -> tuple[list[Find], bool]:
        """What is in `most` folders, level by level from `root`, and whether those were all."""
        finds: list[Find] = []
        folders = deque([root])
        while folders and most:
            if (folder := folders.popleft()) not in _NOT_FILES and folder not in skipped:
                most -= 1
                with suppress(OSError):
                    listing = self._listing(folder)
                    folders += listing.folders
                    finds += listing.finds
        return finds, not folders

    def _listing(self, folder: str) -> _Listing:
        status = os.lstat(folder)
        stamp = status.st_ino, status.st_ctime_ns
        if (known := self._listings.get(folder)) and known.stamp == stamp:
            return known
        if not stat.S_ISDIR(status.st_mode):
            raise NotADirectoryError
        if not _can_enter(folder, status):
            raise PermissionError
        # A second change within the same tick of the file system's clock would leave the time as it is.
        tick = 20_000_000 if status.st_ctime_ns % 10**9 else 2 * 10**9
        is_settled = time.time_ns() - status.st_ctime_ns > tick
        entries = list(os.scandir(folder))
        folders = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        listing = _Listing(stamp, folders, list(self._judge(folder, entries)))
        if is_settled:
            self._listings[folder] = listing
        return listing


def _can_enter(folder: str, status: os.stat_result) -> bool:
    """In the sandbox, root has no more right to another user's folder than anyone has."""
    if os.geteuid() == 0 and status.st_uid != 0:
        is_member = status.st_gid in (os.getegid(), *os.getgroups())
        if not status.st_mode & (stat.S_IXGRP if is_member else stat.S_IXOTH):
            return False
    return len(os.fsencode(folder)) < _MOST_PATH_BYTES and os.access(folder, os.R_OK | os.X_OK)


def _protected(folder: str, entries: Entries) -> Iterator[Find]:
    names = {entry.name.casefold() for entry in entries}
    if {"head", "objects", "refs"} <= names or {"head", "commondir"} <= names or folder.casefold().endswith("/.git"):
        yield Kind.GIT_FOLDER, folder
    elif {"store.db", "lock"} <= names:
        yield Kind.STORE, folder
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            continue
        if entry.name[0] == "." and is_dotenv(entry.name):
            yield Kind.DOTENV, entry.path
        elif entry.name[0] == "." and entry.name.casefold() == ".git":
            yield Kind.GIT_POINTER, entry.path
        elif not entry.is_file(follow_symlinks=False) and not entry.is_symlink():
            yield Kind.CHANNEL, entry.path


find_protected = Search(_protected)


def other_names(files: Iterable[str], roots: Iterable[str]) -> set[str]:
    """The hard links to `files` under `roots`. Only a file that has any costs a walk."""
    shared = {(each.st_dev, each.st_ino) for path in files if (each := status_of(path)) and _is_shared(each)}
    numbers, found = {number for _, number in shared}, set()

    def judge(_folder: str, entries: Entries) -> Iterator[Find]:
        return ((Kind.PRIVATE, entry.path) for entry in entries if entry.inode() in numbers)

    for _, path in Search(judge)(roots) if shared else ():
        if (status := status_of(path)) and (status.st_dev, status.st_ino) in shared:
            found.add(path)
    return found


def _is_shared(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) and status.st_nlink > 1


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None
