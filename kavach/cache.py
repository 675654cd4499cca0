"""Results kept between runs, in the user's own cache folder.

Entries are unpickled, so whoever can write one can run code. The folder is therefore used only if it is the user's and
closed to everyone else. An entry starts with a digest of its key and content, so a damaged one is a miss. Nothing here
fails: without a usable folder, every lookup misses.
"""

import marshal
import os
import sys
import time
from _blake2 import blake2b  # what `hashlib` hands out, without the wait for OpenSSL
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from kavach import __version__

SIZE_LIMIT = 100_000_000

_DIGEST_SIZE = 20
_LEAST_SIZE = 1_000  # that an entry counts for, which bounds the number of files
_TRIMS_WHILE_FILLING = 50
_CLOCK_STEP_NS = 2_000_000_000  # of the coarsest file system
_SOURCE_SUFFIXES = (".py", ".lark", ".kav")


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=_DIGEST_SIZE).digest()


@cache
def fingerprint(folder: str) -> str:
    """Changes with the version of Kavach or of Python, and with any source file below `folder`.

    The files are read again only if one has a new size, inode or time. No program can set a file's `ctime` back.
    """
    began, files = time.time_ns(), sorted(_sources(folder))
    cache, key = Cache(), ("fingerprint", __version__, sys.version, folder, digest(marshal.dumps(files, 2)))
    if kept := cache.get(key):
        return kept.hex()
    state = blake2b(ascii(key[:-1]).encode(), digest_size=_DIGEST_SIZE)
    for path, *_ in files:
        with open(path, "rb", buffering=0) as file:
            state.update(os.fsencode(f"\0{path}\0") + file.read())
    if all(max(times) < began - _CLOCK_STEP_NS for _, _, _, *times in files):  # or an edit might leave them as they are
        cache.put(key, state.digest())
    return state.hexdigest()


def _sources(folder: str) -> Iterator[tuple[str, int, int, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if entry.name != "__pycache__":
                    yield from _sources(entry.path)
            elif entry.name.endswith(_SOURCE_SUFFIXES) and not entry.name.startswith("."):
                status = entry.stat()
                yield entry.path, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def user_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME", "")
    if os.path.isabs(base):
        return os.path.join(base, "kavach")
    if sys.platform == "linux":  # importing platformdirs would add a tenth to every start
        return os.path.expanduser("~/.cache/kavach")
    from platformdirs import user_cache_dir

    return user_cache_dir("kavach", appauthor=False)


class Cache:
    """A key is a tuple of texts and flags. Soon past `size_limit` bytes, the entries unused for longest go."""

    def __init__(self, folder: str | None = None, size_limit: int = SIZE_LIMIT) -> None:
        self.folder = folder or user_folder()
        self._size_limit = size_limit
        self._usable = _make_private(self.folder)

    def get(self, key: tuple[object, ...]) -> bytes | None:
        if not self._usable:
            return None
        name = _name(key)
        path = os.path.join(self.folder, name)
        try:
            with open(path, "rb") as file:
                seal, data = file.read(_DIGEST_SIZE), file.read()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        return data if seal == digest(name.encode() + data) else None

    def put(self, key: tuple[object, ...], data: bytes) -> None:
        if not self._usable or len(data) > self._size_limit // 2:
            return
        name = _name(key)
        seal = digest(name.encode() + data)
        draft = os.path.join(self.folder, f"{name}.{os.urandom(6).hex()}")
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(seal + data)
            os.replace(draft, os.path.join(self.folder, name))
            if self._is_time_to_trim(seal, max(len(data), _LEAST_SIZE)):
                self._trim()
        except OSError:
            with suppress(OSError):
                os.remove(draft)

    def _is_time_to_trim(self, seal: bytes, size: int) -> bool:
        """Trimming looks at every entry. So the seal draws a lot, which wins about once in a fiftieth of the limit."""
        return int.from_bytes(seal) % self._size_limit < size * _TRIMS_WHILE_FILLING

    def _trim(self) -> None:
        with os.scandir(self.folder) as entries:
            files = [(entry.stat(), entry.path) for entry in entries if entry.is_file()]
        room = self._size_limit
        for status, path in sorted(files, key=lambda file: file[0].st_mtime_ns, reverse=True):
            room -= max(status.st_size, _LEAST_SIZE)
            if room < 0:
                os.remove(path)


def _name(key: tuple[object, ...]) -> str:
    return digest(ascii(key).encode()).hex()


def _make_private(folder: str) -> bool:
    if not os.path.isabs(folder):  # there is no home folder
        return False
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        status = os.stat(folder)
    except OSError:
        return False
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o077)
