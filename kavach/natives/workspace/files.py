"""The natives of the workspace's file tools, which read, write, list and search inside one folder.

A tool first resolves its path, in a call of its own, so that a replay meets the same path whatever the disk holds by
then. Rules and approvals judge that path. As a call may wait days for a person, each one checks as it runs that the
path still leads nowhere else, and a write checks that the file still holds what the edit was made from.
"""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from threading import Event
from typing import Any

from kavach.agents.context import AgentContext
from kavach.check.siblings import binds
from kavach.check.symbols import Grant
from kavach.interp.confinements import confinements
from kavach.interp.effects import Call, FileEdit, perform
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks import tasks
from kavach.interp.values import Record, Value
from kavach.natives.fs.formats import format_of
from kavach.natives.fs.functions import read_at_most, write_bytes
from kavach.natives.fs.guards import NoPython, Protected
from kavach.natives.fs.paths import denied, failed, is_within, reporting, resolved
from kavach.natives.fs.reaching import judged_by, make_folders
from kavach.natives.registry import native
from kavach.natives.workspace.edits import BOM, excerpt, plain, reject
from kavach.natives.workspace.seen import Seen

MAX_FILE_BYTES = 5_000_000
_MOST_NAMES = 1_000
_MOST_FOUND_FILES = 50
_MOST_SEARCHED_FILES = 100_000
_MOST_WATCHED_FILES = 1_000  # each is a call, and is kept in the journal
_LONGEST_MATCH = 300
_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")  # the first's mark starts with the third's
_NOT_SEARCHED = frozenset({".mypy_cache", ".ruff_cache", ".tox", ".venv", "__pycache__", "node_modules", "venv"})


class _Handlers:
    """What `std.fs` refuses in a handler. The tools refuse it everywhere, since a model chooses their paths."""

    def __init__(self) -> None:
        guard_files = current_machine().local(AgentContext).guard_files
        self._guards = guard_files((Grant("Fs"),))(self) if guard_files else Protected(self, [], [])

    def allows(self, call: Call) -> bool:
        """Whether it would pass all the guards, however many the program has."""
        try:
            return bool(self._guards.perform(call))
        except Failure:
            return False

    def is_importable(self, call: Call) -> bool:
        return isinstance(self._guards, NoPython) and not self._guards.allows(call, call.arguments[0])

    def perform(self, call: Call) -> Value:
        """As the handler below the guards, which runs nothing."""
        return True


def _opening(capability: str, path: str, root: str) -> Call:
    return Call(capability, "open", arguments=[path], run=lambda: None, detail=FileEdit(root))


class _Root:
    def __init__(self, root: str) -> None:
        with reporting(root):
            self.path = resolved(root)
            self._git = resolved(os.path.join(root, ".git"))
        if not os.path.isdir(self.path):
            raise failed(root, f"the workspace's root, {root}, is not a folder")
        self._allows = current_machine().local(_Handlers).allows

    def admits(self, path: str) -> bool:
        real = resolved(path)
        names = f"{path}{os.sep}{real}".casefold().split(os.sep)
        in_git = ".git" in names or is_within(real, self._git)
        return is_within(real, self.path) and not in_git and self._allows(_opening("Fs.read", path, self.path))

    def entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        """Those that a tool could be given, by name."""
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            try:
                entry.name.encode()
                if self.admits(entry.path):
                    yield entry
            except (OSError, UnicodeEncodeError):
                continue


@native("std.workspace.joined")
def joined(root: str, path: str) -> str:
    return os.path.join(root, path) or os.curdir


@native("std.workspace.resolve")
def resolve(path: str, root: str) -> str:
    with reporting(path):
        if not _Root(root).admits(path):
            raise denied(path)
        real = resolved(path)
    if real != real.encode(errors="replace").decode():
        raise failed(path, "it leads to a name that is not UTF-8")
    return real


def _check_unmoved(path: str) -> None:
    if resolved(path) != path:
        raise failed(path, "a link has just been put on its way, so nothing was done")


def _check_writable(path: str, root: str) -> None:
    _check_unmoved(path)
    handlers, call = current_machine().local(_Handlers), _opening("Fs.write", path, root)
    if handlers.is_importable(call):
        why = "the program that runs you calls Python, and could import a file from there"
        raise failed(path, f"Python code cannot be written in this place: {why}")
    if not handlers.allows(call):
        raise denied(path)


@native("std.workspace.read_text")
def read_text(path: str) -> str:
    return _read(path)[0]


def _read(path: str) -> tuple[str, str]:
    """The text, with its byte order mark, and its encoding. A write must put both back."""
    with reporting(path):
        _check_unmoved(path)
        info = os.stat(path)
        if stat.S_ISDIR(info.st_mode):
            raise failed(path, "it is a folder: give the path of a file in it")
        if not stat.S_ISREG(info.st_mode):
            raise failed(path, "it is a pipe or a device, not a file")
        with judged_by(path.__eq__):
            data = read_at_most(path, MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise failed(path, f"it is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    format = format_of(data)
    encoding = next((name for name in _WIDE_ENCODINGS if data.startswith(BOM.encode(name))), "utf-8")
    with suppress(UnicodeDecodeError):
        if not format and "\0" not in (text := data.decode(encoding)):
            return text, encoding
    what = format.name if format else f"not {encoding.upper()} text"
    raise failed(path, f"it is {what}, so these tools can neither read nor change it")


@native("std.workspace.page")
def page(path: str, text: str, first_line: int, count: int) -> str:
    shown = excerpt(text, first_line, count)
    Seen().note_read(path, text, shown)
    return shown.text


@native("std.workspace.read_to_change", composite=True)
def read_to_change(path: str, given: str, root: str, written: str, replaces: bool) -> Value:
    """Its call is that of `read_text`, and fails if the change may not be made.

    So the verdict is in the journal, and a replay follows it. It also comes before any request for approval.
    `given` is the path before it was resolved.
    """
    seen = Seen()

    def check(text: str) -> None:
        loses_text = replaces and plain(text) != plain(written)
        if why := (loses_text and seen.why_not_replace(path, text)) or seen.why_not_write(written, text):
            raise failed(path, f"nothing was written: {why}")

    def read() -> str:
        if os.path.basename(given) in ("", os.curdir, os.pardir):
            raise failed(path, "that is the path of a folder: give the path of a file. Its folders are made with it")
        with reporting(path):
            _check_writable(path, root)
        try:
            text = read_text(path)
        except Failure:
            check("")  # for a file that is about to be made
            raise
        check(text)
        return text

    function = current_machine().program.library_functions["std.workspace.read_text"]
    return perform(Call("Fs.read", "read_text", function, [path], function.result, function.error, read))


@native("std.workspace.write_text", composite=True)
def write_text(path: str, root: str, text: str, before: str | None) -> None:
    """Its call is that of `fs.write_text`, so that requests and the audit log do not also carry `before`."""

    def write() -> None:
        with reporting(path):
            _check_writable(path, root)
            held, encoding = _read(path) if os.path.lexists(path) else (None, "utf-8")
            if held not in (before, text):
                raise failed(path, "it has changed since this edit was made, so nothing was written. Read it again")
            if len(data := text.encode(encoding)) > MAX_FILE_BYTES or "\0" in text:
                raise failed(path, f"the text must be at most {MAX_FILE_BYTES // 10**6} MB, with no NUL character")
            with judged_by(os.path.dirname(path).__eq__):
                make_folders(os.path.dirname(path))
        with judged_by(path.__eq__):
            write_bytes(path, data)

    function = current_machine().program.library_functions["std.fs.write_text"]
    call = Call("Fs.write", "write_text", function, [path, text], function.result, function.error, write)
    call.detail = FileEdit(root, before)
    perform(call)
    Seen().note_change(path, before, text)


@native("std.workspace.list")
def list_names(path: str, root: str) -> list[str]:
    names: list[str] = []
    with reporting(path):
        _check_unmoved(path)
        if os.path.isfile(path):
            raise failed(path, "it is a file: use `read_file`")
        for entry in _Root(root).entries(path):
            if len(names) == _MOST_NAMES:
                return [*names, f"[only the first {_MOST_NAMES:,} names are shown: find others with `search`]"]
            names.append(entry.name + "/" * entry.is_dir())
    return names


@native("std.workspace.search")
def search(path: str, pattern: str, glob: str, root: str) -> Record:
    """The files that the tool then reads, each in a call that rules judge: as a rule, those with a matching line.

    The model must learn nothing of a file but by that call. So if a condition may refuse it, no match ends the walk.
    And if a history or a person is to know of it, every text file is given, whether it matches or not.
    """
    try:
        regex = _compiled(pattern)
    except ValueError as error:
        advice = "Put `\\` before a bracket or other sign that stands for itself"
        raise failed(path, f"`pattern` is no regular expression in RE2's syntax: {error}. {advice}") from None
    top, over = _Root(root), Event()
    may_refuse, is_watched = _rules_on_reads()
    most = _MOST_WATCHED_FILES if is_watched else _MOST_SEARCHED_FILES if may_refuse else _MOST_FOUND_FILES

    def walk() -> tuple[list[tuple[str, str]], bool, int]:
        found: list[tuple[str, str]] = []
        too_large = 0
        for searched, file in enumerate(_files(top, path) if os.path.isdir(path) else [path]):
            if over.is_set() or searched == _MOST_SEARCHED_FILES or len(found) == most:
                return found, True, too_large
            name = os.path.relpath(file, top.path)
            if not os.path.isfile(file) or not _is_chosen(name, glob):
                continue
            try:
                if os.path.getsize(file) > MAX_FILE_BYTES:
                    too_large += 1
                    continue
                text = read_text(file)
                if is_watched or next(_matches(text, regex), None):
                    found.append((file, name))
            except (OSError, Failure):
                continue
        return found, False, too_large

    with reporting(path):
        _check_unmoved(path)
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


def _files(root: _Root, top: str) -> Iterator[str]:
    """Follows no links: what one leads to inside the root is met under its own name."""
    pending = [top]
    while pending:
        try:
            entries = [entry for entry in root.entries(pending.pop()) if not entry.is_symlink()]
        except OSError:
            continue
        yield from [entry.path for entry in entries if not entry.is_dir()]
        pending += [entry.path for entry in reversed(entries) if entry.is_dir() and entry.name not in _NOT_SEARCHED]


def _is_chosen(name: str, glob: str) -> bool:
    """The glob is matched against the end of the path, and its `*` may cross folders."""
    if choices := re.search(r"\{([^{}]*,[^{}]*)\}", glob):
        if glob.count(",") > 16:
            reject("`glob` has too many choices")
        before, after = glob[: choices.start()], glob[choices.end() :]
        return any(_is_chosen(name, before + choice + after) for choice in choices[1].split(","))
    return not glob or fnmatchcase(f"/{name}", "*/" + glob.removeprefix("./").replace("**/", "*"))


def _compiled(pattern: str) -> Any:
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern.encode(), options)  # alone first, so that an error quotes only what was given
        return re2.compile(b"(?m)" + pattern.encode(), options)
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None


def _matches(text: str, regex: Any) -> Iterator[str]:
    data = plain(text).encode()
    if not data or not regex.search(data):
        return
    for number, line in enumerate(data.removesuffix(b"\n").split(b"\n"), 1):
        if match := regex.search(line):
            start = max(0, match.start() - _LONGEST_MATCH // 2) if len(line) > _LONGEST_MATCH else 0
            shown = line[start : start + _LONGEST_MATCH].decode(errors="ignore")
            yield f"{number}: {'…' * (start > 0)}{shown}{'…' * (len(line) > start + _LONGEST_MATCH)}"


@native("std.workspace.matching_lines")
def matching_lines(text: str, pattern: str, most: int) -> list[str]:
    return [line for _, line in zip(range(most), _matches(text, _compiled(pattern)), strict=False)]
