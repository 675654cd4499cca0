"""The natives of the workspace's `search`: a walk that finds files, and the lines of a file that match.

The walk follows no link, and holds each folder while it reads the files in it. So it knows where each path leads with
no look at the disk, and the guards judge a file by its name alone, before it is opened.
"""

import os
import re
import stat
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from fnmatch import translate
from itertools import islice
from threading import Event
from typing import TYPE_CHECKING

from kavach.check.siblings import binds
from kavach.interp.confinements import confinements
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks import tasks
from kavach.interp.values import Record
from kavach.natives.fs.paths import failed, reporting
from kavach.natives.fs.reaching import judged_by, reached_entry
from kavach.natives.registry import native
from kavach.natives.workspace.edits import plain, reject
from kavach.natives.workspace.files import MAX_FILE_BYTES, decoded
from kavach.natives.workspace.root import Root, check_unmoved, entries

if TYPE_CHECKING:
    from kavach.natives.patterns import Pattern

_MOST_FOUND_FILES = 50
_MOST_SEARCHED_FILES = 100_000
_MOST_WATCHED_FILES = 1_000  # each is a call, and is kept in the journal
_MOST_CHOICES = 1_000  # that the braces of a glob multiply out to
_LONGEST_MATCH = 300
_NOT_SEARCHED = frozenset({".mypy_cache", ".ruff_cache", ".tox", ".venv", "__pycache__", "node_modules", "venv"})


@native("std.workspace.search")
def search(path: str, pattern: str, glob: str, root: str) -> Record:
    """The files that the tool then reads, each in a call that rules judge: as a rule, those with a matching line.

    The model must learn nothing of a file but by that call. So if a condition may refuse it, no match ends the walk.
    And if a history or a person is to know of it, every text file is given, whether it matches or not.
    """
    from kavach.natives.patterns import BadPattern, compiled

    try:
        compiled(pattern, True)  # alone first, so that an error quotes only what was given
        regex = _by_lines(pattern)
    except BadPattern as error:
        advice = "Put `\\` before a bracket or other sign that stands for itself"
        raise failed(path, f"`pattern` is no regular expression in RE2's syntax: {error}. {advice}") from None
    top, over = Root(root), Event()
    may_refuse, is_watched = _rules_on_reads()
    most = _MOST_WATCHED_FILES if is_watched else _MOST_SEARCHED_FILES if may_refuse else _MOST_FOUND_FILES

    def walk() -> tuple[list[tuple[str, str]], bool, int]:
        found: list[tuple[str, str]] = []
        too_large = 0
        with closing(_files(top, path, _chooser(glob, top.path))) as files:
            for searched, (file, held) in enumerate(files):
                if over.is_set() or searched == _MOST_SEARCHED_FILES or len(found) == most:
                    return found, True, too_large
                if held is None:
                    continue
                try:
                    if (data := _read(held)) is None:
                        too_large += 1
                        continue
                    text, _ = decoded(file, data)
                except (OSError, Failure):
                    continue
                if is_watched or next(_matches(text, regex), None):
                    found.append((file, os.path.relpath(file, top.path)))
        return found, False, too_large

    with reporting(path):
        check_unmoved(path)
        os.stat(path)
        try:
            found, is_cut, too_large = tasks.in_thread(walk)
        finally:
            over.set()
    return make("std.workspace.Found", [make("std.workspace.FoundFile", *file) for file in found], is_cut, too_large)


def _rules_on_reads() -> tuple[bool, bool]:
    """Of the running agent: whether a limit is on `Fs.read_text`, and whether a history or an approval is."""
    agents = {each.agent for each in confinements()}
    found = [rules for agent, rules in current_machine().program.rules.items() if agent.name in agents]
    limits = [limit.target for rules in found for limit in rules.limits if limit.measure is None or limit.params]
    watched = [history.target for rules in found for history in rules.histories]
    for approval in [approval for rules in found for approval in rules.approvals]:
        if approval.condition or approval.params or not binds(approval.target, "Fs.read", "Fs.search"):
            watched.append(approval.target)  # or else the search itself was approved

    def bind_a_read(targets: list[str]) -> bool:
        return any(binds(target, "Fs.read", "Fs.read_text") for target in targets)

    return bind_a_read(limits), bind_a_read(watched)


def _files(root: Root, top: str, is_chosen: Callable[[str], object]) -> Generator[tuple[str, str | None], None, None]:
    """Each file's path, and a spelling to open it by until the next is asked for. None for one that is not to be read.

    It follows no links: what one leads to inside the root is met under its own name.
    """
    if not os.path.isdir(top):
        with judged_by(top.__eq__), reached_entry(top) as held:
            yield top, held if os.path.isfile(held) and is_chosen(top) else None
        return
    pending = [top]
    while pending:
        folders = []
        with suppress(OSError), entries(pending.pop()) as inside:
            for path, entry in inside:
                if entry.is_file(follow_symlinks=False):
                    yield path, entry.path if is_chosen(path) and root.admits_entry(path, entry) else None
                elif entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_SEARCHED:
                    folders.append((path, entry))
            pending += [path for path, entry in reversed(folders) if root.admits_entry(path, entry)]


def _read(held: str) -> bytes | None:
    """None for a file that is too large. It fails if a link or a pipe has taken the file's place."""
    descriptor = os.open(held, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        info = os.fstat(descriptor)
        if not stat.S_ISREG(info.st_mode):
            raise PermissionError
        if info.st_size > MAX_FILE_BYTES:
            return None
        data = os.read(descriptor, info.st_size + 1)
        while len(data) != info.st_size and len(data) <= MAX_FILE_BYTES and (more := os.read(descriptor, 2**20)):
            data += more
        return data
    finally:
        os.close(descriptor)


def _chooser(glob: str, root: str) -> Callable[[str], object]:
    """A test of a path in `root`. The glob is matched against its end, and `*` may cross folders."""
    globs = list(islice(_choices(glob), _MOST_CHOICES + 1))
    if len(globs) > _MOST_CHOICES:
        reject("`glob` has too many choices")
    ends = [each.removeprefix("./").replace("**/", "*") if each else "*" for each in globs]
    wanted = re.compile("|".join([translate(f"*/{end}") for end in ends]))
    start = len(root.removesuffix(os.sep))
    return lambda path: wanted.match(path, start)


def _choices(glob: str) -> Iterator[str]:
    """`*.py` and `*.txt`, for `*.{py,txt}`."""
    braces = re.search(r"\{([^{}]*,[^{}]*)\}", glob)
    if braces is None:
        yield glob
        return
    if glob.count(",") > 16:
        reject("`glob` has too many choices")
    for choice in braces[1].split(","):
        yield from _choices(glob[: braces.start()] + choice + glob[braces.end() :])


def _by_lines(pattern: str) -> "Pattern":
    from kavach.natives.patterns import compiled

    return compiled(f"(?m){pattern}", False)


def _matches(text: str, regex: "Pattern") -> Iterator[str]:
    data = plain(text).encode()
    if not data or regex.search(data, 0, len(data))[0][0] < 0:
        return
    for number, line in enumerate(data.removesuffix(b"\n").split(b"\n"), 1):
        if (at := regex.search(line, 0, len(line))[0][0]) >= 0:
            start = max(0, at - _LONGEST_MATCH // 2) if len(line) > _LONGEST_MATCH else 0
            shown = line[start : start + _LONGEST_MATCH].decode(errors="ignore")
            yield f"{number}: {'…' * (start > 0)}{shown}{'…' * (len(line) > start + _LONGEST_MATCH)}"


@native("std.workspace.matching_lines")
def matching_lines(text: str, pattern: str, most: int) -> list[str]:
    return list(islice(_matches(text, _by_lines(pattern)), most))
