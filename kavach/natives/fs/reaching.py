"""Opens a path so that the file which was judged is the one that is used.

A guard judges a path before it is opened, and a child process can swap a link into it in between. So the path is first
held by a descriptor, and the guards are asked again about where Linux says that is. All else is done through the
descriptor. With no guard, and on systems that have no sandbox, the path is used as it is.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar

from kavach.interp.running import located

_DESCRIPTORS = "/proc/self/fd"
_CAN_HOLD = sys.platform == "linux" and os.path.isdir(_DESCRIPTORS)
_judges: ContextVar[tuple[Callable[[str], bool], ...]] = ContextVar("judges", default=())


@contextmanager
def judged_by(allows: Callable[[str], bool]) -> Iterator[None]:
    """Within it, `allows` is asked where a path turned out to lead, unless that is plainly the path itself."""
    token = _judges.set((*_judges.get(), allows) if _CAN_HOLD else ())
    try:
        yield
    finally:
        _judges.reset(token)


@contextmanager
def reached(path: str, rest: str = "") -> Iterator[str]:
    """A spelling of an existing path that cannot be led elsewhere. It is judged with `rest` after it."""
    path = located(path)
    if not _judges.get():
        yield path
        return
    with _held(path) as held:
        # A pipe has a name but no path, and a file that has just been removed is marked so.
        real = os.path.join(f"/proc/{os.getpid()}/fd", os.readlink(held).removesuffix(" (deleted)"))
        is_as_judged = not rest and real == os.path.abspath(path) and os.pardir not in path.split(os.sep)
        if not (is_as_judged or all(allows(os.path.join(real, rest) if rest else real) for allows in _judges.get())):
            raise PermissionError
        yield held


@contextmanager
def reached_entry(path: str) -> Iterator[str]:
    """As `reached`, for a name in a folder. It may be missing or a link, which the caller must not follow."""
    stem = path.rstrip(os.sep)
    folder, name = os.path.split(stem)
    if name in ("", os.curdir, os.pardir):  # nothing can be made or removed by such a name
        yield located(path)
        return
    with reached(folder or os.curdir, name) as held:
        yield os.path.join(held, name) + path[len(stem) :]


def make_folders(path: str) -> None:
    """As `os.makedirs`, where the folder may exist already."""
    if not (path and _judges.get()):
        os.makedirs(located(path), exist_ok=True)
        return
    top, names = os.path.abspath(located(path)), list[str]()
    while not os.path.isdir(top):
        top, name = os.path.split(top)
        names.insert(0, name)
    with ExitStack() as stack:
        folder = stack.enter_context(reached(top, os.sep.join(names)))
        for name in names:
            with suppress(FileExistsError):
                os.mkdir(f"{folder}/{name}")
            folder = stack.enter_context(_held(f"{folder}/{name}", os.O_DIRECTORY | os.O_NOFOLLOW))


@contextmanager
def _held(path: str, flags: int = 0) -> Iterator[str]:
    descriptor = os.open(path, os.O_PATH | flags)
    try:
        yield f"{_DESCRIPTORS}/{descriptor}"
    finally:
        os.close(descriptor)
