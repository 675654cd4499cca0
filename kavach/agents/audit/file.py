"""The audit log's file, which an agent and operators' commands use at the same time.

Whoever adds to it or replaces it holds its `flock`, and only for a moment. Nothing is changed in place, so a reader
needs the lock only to learn where the last whole entry ends.
"""

import fcntl
import json
import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from kavach.agents.audit.entries import FORMATS, Fields, as_line
from kavach.agents.stores import Find
from kavach.agents.stores.rows import Declared, PendingAuditRow
from kavach.named_tuple import NamedTuple

FILE_NAME = "audit.log"  # in the agent's folder, unless its settings name another
_RECORD = "audit"  # names the `Declared` row
_OFFSET_BITS = 42
_FILE_TAGS = 2**20
_BLOCK = 2**18


class LogFile(NamedTuple):
    """Where an agent's log is, and how it is written."""

    path: str
    format: str

    def as_row(self, folder: str) -> Declared:
        """For the store in this folder. A log near it is found again after the project has been moved or copied."""
        path = os.path.join(os.path.realpath(os.path.dirname(self.path)), os.path.basename(self.path))
        folder = os.path.realpath(folder)
        shared = os.path.commonpath([path, folder])
        is_near = shared != os.sep and folder.count(os.sep) - shared.count(os.sep) <= 2
        return Declared(_RECORD, json.dumps([os.path.relpath(path, folder) if is_near else path, self.format]))


def recorded_log(find: Find, folder: str) -> LogFile | None:
    """The log that the agent in this folder had when it last started with one.

    An earlier release made no record of that. Then it is the log in the usual place, if there is one.
    """
    for row in find(Declared, name=_RECORD):
        path, format = json.loads(row.value)
        base = os.path.realpath(folder) if path.startswith(os.pardir) else folder
        return LogFile(os.path.normpath(os.path.join(base, path)), format)
    format = format_of(path := os.path.join(folder, FILE_NAME))
    return LogFile(path, format) if format else None


def is_plain(path: str) -> bool:
    """Whether it is a file, and the same one for each process, which `/dev/stdout` is not."""
    named = [os.path.abspath(path), *([os.readlink(path)] if os.path.islink(path) else [])]
    return os.path.isfile(path) and not any(name.startswith(("/dev/std", "/dev/fd/", "/proc/")) for name in named)


def format_of(path: str) -> str | None:
    """That of the file's first entry. None unless it begins as an audit log does."""
    from kavach.agents.audit.parsing import torn_fields

    with suppress(OSError, ValueError), open(_open_to_read(path), "rb") as file:
        if torn_fields(start := file.read(1024).decode(errors="replace"))["time"]:
            return "JsonLines" if start.startswith("{") else "Text"
    return None


def mark_of(status: os.stat_result) -> int:
    """The end of a file, as the `start` of a pending entry: an offset, and above it a tag that tells files apart."""
    return (status.st_ino % _FILE_TAGS + 1) << _OFFSET_BITS | status.st_size


def _offset(mark: int, status: os.stat_result) -> int:
    """Where to look from. A file that has been rotated or rewritten is searched whole. Earlier releases set no tag."""
    tag, offset = divmod(max(mark, 0), 1 << _OFFSET_BITS)
    return offset if tag in (0, mark_of(status) >> _OFFSET_BITS) and offset <= status.st_size else 0


def open_to_append(path: str) -> int:
    return os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)


def open_locked(path: str, opener: Callable[[str], int] = open_to_append) -> tuple[int, os.stat_result]:
    """The file that has this name once the lock is held. Closing it lets go."""
    while True:
        file = opener(path)
        try:
            with suppress(OSError):  # a device, or a file system without locks
                fcntl.flock(file, fcntl.LOCK_EX)
            status = os.fstat(file)
            with suppress(FileNotFoundError):
                if not stat.S_ISREG(status.st_mode) or os.path.samestat(status, os.stat(path)):
                    return file, status
        except BaseException:
            os.close(file)
            raise
        os.close(file)


def append(file: int, size: int, lines: bytes) -> None:
    """To a locked file of this size. A line that a crash has torn is ended first."""
    if size and os.pread(file, 1, size - 1) != b"\n":
        lines = b"\n" + lines
    while lines:
        lines = lines[os.write(file, lines) :]


def _open_to_read(path: str) -> int:
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise FileNotFoundError(path)
    return os.open(path, os.O_RDONLY)


@contextmanager
def snapshot(path: str) -> Iterator[tuple[BinaryIO, int]]:
    """The log, and how many bytes of it are complete. Those stay as they are, whatever is done to the log meanwhile.

    Raises `FileNotFoundError` unless it is a regular file.
    """
    descriptor, status = open_locked(path, _open_to_read)
    with open(descriptor, "rb") as file:
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_UN)
        yield file, status.st_size


def lines_in(file: int, start: int, end: int) -> Iterator[list[bytes]]:
    """The lines between two offsets, without their breaks, many at a time."""
    begun: list[bytes] = []
    while start < end and (block := os.pread(file, min(_BLOCK, end - start), start)):
        start += len(block)
        *lines, rest = block.split(b"\n")
        if lines:
            lines[0], begun = b"".join([*begun, lines[0]]), []
            yield lines
        begun.append(rest)
    if last := b"".join(begun):
        yield [last]


def not_in_file(rows: list[PendingAuditRow], file: int, size: int) -> list[PendingAuditRow]:
    """The entries that its first `size` bytes lack. The format may have been changed since one was written.

    So may its values, in the store or in the file alone, if it was written while the log was being rewritten.
    """
    from kavach.agents.audit.parsing import fields_of

    if not rows:
        return []
    entries, status = [json.loads(row.fields) for row in rows], os.fstat(file)
    times = {fields["time"].encode() for fields in entries}
    near: Counter[str] = Counter()  # the lines with one of those times
    for lines in lines_in(file, min(_offset(row.start, status) for row in rows), size):
        near.update([line.decode(errors="replace") for line in lines if line[10:34] in times or line[:24] in times])
    unmatched = []
    for row, fields in zip(rows, entries, strict=True):
        spellings = [as_line(fields, format) for format in FORMATS]
        if found := next(filter(near.get, spellings), None):
            near[found] -= 1
        else:
            unmatched.append((row, fields, spellings))
    others: dict[tuple[str, ...], list[str]] = {}
    for line in near.elements():
        if other := fields_of(line):
            others.setdefault(_identity(other), []).append(line)
    missing = []
    for row, fields, spellings in unmatched:
        same = others.get(_identity(fields), [])
        if whole := [line for line in same if not any(each.startswith(line) for each in spellings)]:  # so not torn
            same.remove(whole[0])
        else:
            missing.append(row)
    return missing


def _identity(fields: Fields) -> tuple[str, ...]:
    """What no rewrite changes."""
    return fields["time"], fields["request"], str(fields.get("act"))


def rewrite(
    path: str,
    change: Callable[[bytes], bytes],
    before_replacing: Callable[[int, int], bool],
) -> int:
    """Puts each line through `change`, and gives how many that changed. A crash leaves the old log or the new one.

    Most of the work is done beside the agent, which waits only while what it has added meanwhile is copied.
    `before_replacing` then gets the old file, which is locked and on disk, and its size. It says whether it has changed
    pending entries. The file is then replaced in any case, which tells the agent to read those again.
    """
    from kavach.agents.stores.sqlite_file import flush_to_disk

    path = os.path.realpath(path)
    draft_path = f"{path}.new"
    with open(open_locked(draft_path)[0], "ab") as draft:  # so there is one rewrite at a time

        def copy(file: int, start: int, end: int) -> int:
            changed = 0
            for lines in lines_in(file, start, end):
                new = list(map(change, lines))
                changed += sum(map(bytes.__ne__, lines, new))
                draft.write(b"\n".join([*filter(None, new), b""]))
            draft.flush()
            os.fsync(draft.fileno())
            return changed

        try:
            while True:
                draft.truncate(0)
                with snapshot(path) as (old, size):
                    changed = copy(old.fileno(), 0, size)
                    file, status = open_locked(path, _open_to_read)
                    with open(file, "rb"):
                        if not os.path.samestat(status, os.fstat(old.fileno())) or status.st_size < size:
                            continue  # it has been rotated
                        changed += copy(file, size, status.st_size)
                        flush_to_disk(path)
                        if before_replacing(file, status.st_size) or changed:
                            os.fchown(draft.fileno(), status.st_uid, status.st_gid)
                            os.fchmod(draft.fileno(), stat.S_IMODE(status.st_mode))
                            os.replace(draft_path, path)
                            flush_to_disk(os.path.dirname(path))
                        return changed
        finally:
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(draft.fileno()), os.stat(draft_path)):
                    os.remove(draft_path)
