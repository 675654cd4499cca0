"""Applies a unified diff to the text of one file.

Models miscount, so a hunk's lengths are not read, and its line number only chooses between places. Its old lines must
match exactly: at that line, or else at one place alone.
"""

import os
import re
from itertools import pairwise
from typing import NamedTuple

from kavach.natives.registry import native
from kavach.natives.workspace.edits import (
    first_difference,
    mark_of,
    places,
    plain,
    quoted,
    reject,
    split_lines,
    usual_end,
)

_OLD_START = re.compile(r"@@ *-([0-9]{1,9})\b")
_NO_FILE = "/dev/null"
_ONE_FILE = "the patch is for more than one file. Call `patch_file` once for each"


class _Hunk(NamedTuple):
    number: int
    line: int | None
    body: list[str]  # each begins with a space, `-`, `+` or a backslash

    @property
    def old(self) -> list[str]:
        return [plain(line[1:]) for line in self.body if line[0] in " -"]

    def lacks_end(self, signs: str) -> bool:
        """Whether `\\ No newline at end of file` follows a line with one of these signs."""
        return any(line[0] in signs and following[0] == "\\" for line, following in pairwise(self.body))


@native("std.workspace.patched")
def patched(before: str | None, patch: str, path: str) -> str:
    header, hunks = _parse(plain(patch))
    _check_header(header, path, before)
    if before is None and any(hunk.old for hunk in hunks):
        reject("it does not exist. Check the path with `list_dir`, or make it with `write_file`")
    before = before or ""
    mark, end = mark_of(before), usual_end(before)
    raw = split_lines(before.removeprefix(mark))
    lines = [line.removesuffix("\n") for line in split_lines(plain(before))]
    ends_open = bool(raw) and not raw[-1].endswith("\n")
    if ends_open:
        raw[-1] += end

    result: list[str] = []
    at = 0
    for start, _, hunk in sorted([(_place(hunk, lines), bool(hunk.old), hunk) for hunk in hunks], key=lambda p: p[:2]):
        if start < at:
            reject(f"hunk {hunk.number} overlaps another. Join them into one")
        result += raw[at:start]
        at = start
        for line in hunk.body:
            if line[0] == "+":
                result.append((plain(line[1:]) if mark and not result else line[1:]) + end)
            elif line[0] == " ":
                result.append(raw[at])
            at += line[0] in " -"
        if at == len(raw) and hunk.lacks_end(" -+"):
            ends_open = hunk.lacks_end(" +")
    result += raw[at:]
    if ends_open and result:
        result[-1] = result[-1].removesuffix("\n").removesuffix("\r")
    return mark + "".join(result)


def _parse(patch: str) -> tuple[list[str], list[_Hunk]]:
    """The lines before the first hunk, and the hunks."""
    lines = patch.rstrip("\n").removesuffix("\n```").split("\n")
    header: list[str] = []
    hunks: list[_Hunk] = []
    for index, line in enumerate(lines):
        if line.startswith("@@"):
            start = _OLD_START.match(line)
            hunks.append(_Hunk(len(hunks) + 1, int(start[1]) if start else None, []))
        elif not hunks:
            header.append(line)
        elif line.startswith("diff ") or [each[:4] for each in lines[index : index + 3]] == ["--- ", "+++ ", "@@ -"]:
            reject(_ONE_FILE)
        elif line[:1] in " -+\\":
            hunks[-1].body.append(line or " ")  # editors and models drop the space of an empty line
        else:
            reject(f"line {index + 1} of the patch, {quoted(line)}, must begin with a space, `-` or `+`")
    if not hunks:
        reject("the patch has no hunk. Begin each with a line such as `@@ -1,3 +1,4 @@`")
    if stray := [line for line in header if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]:
        reject(f"{quoted(stray[0])} is in no hunk. Put a line such as `@@ -1,3 +1,4 @@` before it")
    if not any(line[0] in "+-" for hunk in hunks for line in hunk.body):
        reject("the patch changes nothing. Begin lines to remove with `-`, and lines to add with `+`")
    return header, hunks


def _check_header(header: list[str], path: str, before: str | None) -> None:
    old, new = [[line[4:].split("\t")[0].strip() for line in header if line[:4] == s] for s in ("--- ", "+++ ")]
    if len(new) > 1 or sum([line.startswith("diff ") for line in header]) > 1:
        reject(_ONE_FILE)
    if _NO_FILE in new or any(line.startswith(("rename ", "new mode ")) for line in header):
        reject("`patch_file` only changes text: it cannot remove or rename a file, or set its mode")
    if _NO_FILE in old and before:
        reject("the patch makes a new file, but this one exists. Read it, and patch what it holds")
    names = [os.path.basename(name) for name in old + new if name != _NO_FILE]
    is_escaped = any(name.endswith('"') for name in names)  # as Git writes a name that is not ASCII
    if new and not is_escaped and os.path.basename(path) not in names:
        reject(f"the patch is for {quoted(new[0])}. Make `path` and the `+++` line agree")


def _place(hunk: _Hunk, lines: list[str]) -> int:
    """The index of the hunk's first old line, or of the line before which it inserts."""
    old = hunk.old
    if not old:
        if lines and (hunk.line is None or hunk.line > len(lines)):
            reject(f"hunk {hunk.number} does not say where it goes. Add the unchanged lines around it")
        return min(hunk.line or 0, len(lines))
    if hunk.line and lines[hunk.line - 1 : hunk.line - 1 + len(old)] == old:
        return hunk.line - 1
    text = "\n".join(["", *lines, ""])
    starts = [text.count("\n", 0, at) for at in places(text, "\n".join(["", *old, ""]))]
    if not starts:
        hint = first_difference(lines, old)
        reject(f"hunk {hunk.number} does not fit.{hint} Read the file, and copy its lines exactly")
    if len(starts) > 1:
        numbers = ", ".join([str(start + 1) for start in starts])
        reject(f"hunk {hunk.number} fits at lines {numbers}. Give the right line number, or more unchanged lines")
    return starts[0]
