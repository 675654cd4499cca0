"""The natives of the workspace's file tools, which read, write and list inside one folder.

A tool first resolves its path, in a call of its own, so that a replay meets the same path whatever the disk holds by
then. Rules and approvals judge that path. As a call may wait days for a person, each one checks as it runs that the
path still leads nowhere else, and a write checks that the file still holds what the edit was made from.
"""

import os
import stat

from kavach.interp.effects import Call, FileEdit, perform
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.values import Value
from kavach.natives.fs.formats import format_of
from kavach.natives.fs.functions import read_at_most, write_bytes
from kavach.natives.fs.paths import denied, failed, reporting, resolved
from kavach.natives.fs.reaching import judged_by, make_folders
from kavach.natives.registry import native
from kavach.natives.workspace.edits import BOM, excerpt, plain
from kavach.natives.workspace.root import HandlerGuards, Root, check_unmoved, entries, opening
from kavach.natives.workspace.seen import Seen

MAX_FILE_BYTES = 5_000_000
_MOST_NAMES = 1_000
_WIDE_ENCODINGS = {BOM.encode(name): name for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")}


@native("std.workspace.joined")
def joined(root: str, path: str) -> str:
    return os.path.join(root, path) or os.curdir


@native("std.workspace.resolve")
def resolve(path: str, root: str) -> str:
    with reporting(path):
        if not Root(root).admits(path):
            raise denied(path)
        real = resolved(path)
    if real != real.encode(errors="replace").decode():
        raise failed(path, "it leads to a name that is not UTF-8")
    return real


def _check_writable(path: str, root: str) -> None:
    check_unmoved(path)
    guards, call = current_machine().local(HandlerGuards), opening("Fs.write", root)
    if guards.is_importable(call, path):
        why = "the program that runs you calls Python, and could import a file from there"
        raise failed(path, f"Python code cannot be written in this place: {why}")
    if not guards.allow(call, path):
        raise denied(path)


@native("std.workspace.read_text")
def read_text(path: str) -> str:
    return _read(path)[0]


def _read(path: str) -> tuple[str, str]:
    with reporting(path):
        check_unmoved(path)
        info = os.stat(path)
        if stat.S_ISDIR(info.st_mode):
            raise failed(path, "it is a folder: give the path of a file in it")
        if not stat.S_ISREG(info.st_mode):
            raise failed(path, "it is a pipe or a device, not a file")
        with judged_by(path.__eq__):
            data = read_at_most(path, MAX_FILE_BYTES + 1)
    return decoded(path, data)


def decoded(path: str, data: bytes) -> tuple[str, str]:
    """A file's text, with its byte order mark, and its encoding. A write must put both back."""
    if len(data) > MAX_FILE_BYTES:
        raise failed(path, f"it is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    format = format_of(data)
    encoding = _WIDE_ENCODINGS.get(data[:4]) or _WIDE_ENCODINGS.get(data[:2], "utf-8")
    try:
        if not format and "\0" not in (text := data.decode(encoding)):
            return text, encoding
    except UnicodeDecodeError:
        pass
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
        check_unmoved(path)
        if os.path.isfile(path):
            raise failed(path, "it is a file: use `read_file`")
        top = Root(root)
        with entries(path) as inside:
            for entry in (entry for each, entry in inside if top.admits_entry(each, entry)):
                if len(names) == _MOST_NAMES:
                    return [*names, f"[only the first {_MOST_NAMES:,} names are shown: find others with `search`]"]
                names.append(entry.name + "/" * entry.is_dir())
    return names
