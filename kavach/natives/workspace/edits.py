"""Shows and edits a file's text for a model, which sees no byte order mark, and `\\n` ending each line.

An edit puts both back. The lines that it does not touch keep their own ends, and new ones get the file's usual end.
"""

import re
from difflib import get_close_matches
from typing import NamedTuple, NoReturn

from kavach.interp.errors import Failure
from kavach.interp.values import ErrorValue
from kavach.natives.registry import native
from kavach.natives.workspace.look_alikes import look_alike

BOM = "\ufeff"
NOTICES = (  # matches each that `excerpt` adds
    r"\[the file is empty\]|\[line \d+ is cut: it has \d+ characters\]"
    r"|\[lines \d+ to \d+ of \d+: go on with `first_line` \d+\]"
)
_LONGEST_EXCERPT = 45_000  # under a tool's usual `max_output_chars`, which would cut the middle out
_LONGEST_QUOTE = 200
_MOST_COMPARED_LINES = 5_000
_MOST_PLACES = 5


def reject(message: str) -> NoReturn:
    raise Failure(ErrorValue(message))


def plain(text: str) -> str:
    text = text.removeprefix(BOM)
    return text.replace("\r\n", "\n") if "\r" in text else text  # one character is far quicker to look for


def mark_of(text: str) -> str:
    return BOM if text.startswith(BOM) else ""


def usual_end(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def split_lines(text: str) -> list[str]:
    """With their ends. `str.splitlines` would also split at a form feed and the like."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def quoted(line: str) -> str:
    return repr(line[:_LONGEST_QUOTE]) + "…" * (len(line) > _LONGEST_QUOTE)


def places(text: str, part: str) -> list[int]:
    """The first few offsets at which `part` starts, overlapping ones too."""
    found: list[int] = []
    while len(found) < _MOST_PLACES and (at := text.find(part, found[-1] + 1 if found else 0)) >= 0:
        found.append(at)
    return found


def first_difference(lines: list[str], wanted: list[str]) -> str:
    """For `wanted` lines that are not in `lines`: where the likeliest place differs from them."""
    if hint := look_alike(lines, wanted):
        return hint
    bare = [line.strip()[:_LONGEST_QUOTE] for line in lines]
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    key = wanted[anchor].strip()[:_LONGEST_QUOTE]
    near = [key] if key in bare else get_close_matches(key, bare[:_MOST_COMPARED_LINES], 1)
    starts = [index - anchor for index, line in enumerate(bare) if line in near and index >= anchor][:_MOST_PLACES]
    differences = [
        [
            (start + index, line)
            for index, line in enumerate(wanted)
            if lines[start + index : start + index + 1] != [line]
        ]
        for start in starts
    ]
    if not differences or not (fewest := min(differences, key=len)):
        return ""
    at, line = fewest[0]
    actual = f"line {at + 1} is {quoted(lines[at])}" if at < len(lines) else "the file ends"
    return f" At the nearest place, {actual} where you have {quoted(line)}."


class Excerpt(NamedTuple):
    """A part of a file, as the model is shown it."""

    text: str
    lines: range  # the numbers of those that it holds whole
    total: int  # of the file's lines


def excerpt(text: str, first_line: int, count: int) -> Excerpt:
    if first_line < 1 or count < 1:
        reject("`first_line` and `lines` must be 1 or more")
    lines = split_lines(plain(text))
    if not lines:
        return Excerpt("[the file is empty]", range(0), 0)
    if first_line > len(lines):
        reject(f"`first_line` is {first_line}, but the file ends at line {len(lines)}")
    last, size = first_line, len(lines[first_line - 1])
    while last < min(len(lines), first_line + count - 1) and (size := size + len(lines[last])) <= _LONGEST_EXCERPT:
        last += 1
    shown, whole = "".join(lines[first_line - 1 : last]), range(first_line, last + 1)
    if len(shown) > _LONGEST_EXCERPT:
        shown = f"{shown[:_LONGEST_EXCERPT]}\n[line {first_line} is cut: it has {len(shown)} characters]\n"
        whole = range(0)
    if last < len(lines):
        shown += f"[lines {first_line} to {last} of {len(lines)}: go on with `first_line` {last + 1}]"
    return Excerpt(shown, whole, len(lines))


@native("std.workspace.rewritten")
def rewritten(before: str, content: str) -> str:
    if plain(before) == plain(content):
        return before
    body = plain(content).replace("\n", usual_end(before)) if "\n" in before else content.removeprefix(BOM)
    return mark_of(before or content) + body


@native("std.workspace.edited")
def edited(before: str | None, old_text: str, new_text: str) -> str:
    if before is None:
        reject("it does not exist. Check the path with `list_dir`, or make it with `write_file`")
    text, old, new = plain(before), plain(old_text), plain(new_text)
    if not old:
        reject("`old_text` is empty. To insert, give the line next to the place, and repeat it in `new_text`")
    found = places(text, old)
    if not found:
        hint = first_difference(text.split("\n"), old.removesuffix("\n").split("\n"))
        reject(f"`old_text` is not in it.{hint} Read the file, and copy the text exactly")
    if len(found) > 1:
        lines = ", ".join([str(text.count("\n", 0, at) + 1) for at in found])
        reject(f"`old_text` is in it more than once, as at lines {lines}. Add the lines around the one that you mean")
    start, end = _offset(before, text, found[0]), _offset(before, text, found[0] + len(old))
    return before[:start] + new.replace("\n", usual_end(before)) + before[end:]


def _offset(raw: str, text: str, at: int) -> int:
    """Where the offset `at` of the plain `text` is in `raw`."""
    above = split_lines(raw)[: text.count("\n", 0, at)]
    return len(mark_of(raw)) + at + sum([line.endswith("\r\n") for line in above])
