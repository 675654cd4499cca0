"""What the model of one run has seen of files, so that `write_file` replaces nothing else.

A page counts only while a result in the model's view holds all of it. That rules out a result that was shortened,
masked or compacted, and one that the model has yet to get. All of this follows from the outcomes of calls, so a replay
builds it up again.
"""

import re
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple
from weakref import WeakKeyDictionary

from kavach.ai.assistant.history import results_of
from kavach.ai.assistant.loop import Run
from kavach.ai.assistant.running import Running
from kavach.interp.machine import current_machine
from kavach.natives.workspace.edits import NOTICES, Excerpt, plain, quoted

_NOTICE = re.compile(rf"{NOTICES}|\[\d+ characters left out\]")  # the last is for `max_output_chars`
_OR_EDIT = "To change a part, use `edit_file`"


class _Page(NamedTuple):
    excerpt: Excerpt
    step: int  # of the run, at which it was read


@dataclass(slots=True)
class _Version:
    """One text of a file. The model knows all of it when the pages cover `lines`, so 0 stands for its own work."""

    digest: bytes
    lines: int = 0
    pages: list[_Page] = field(default_factory=list)
    changed_at: int | None = None  # the step at which the model's own change made it


class _Versions(WeakKeyDictionary[Run, dict[str, _Version]]):
    """For each run, the last version that it met of each file, by the resolved path."""


def _digest(text: str) -> bytes:
    return sha256(text.encode(errors="surrogatepass")).digest()


class Seen:
    """For the run that the running task works for. Outside a run, nothing has been seen."""

    def __init__(self) -> None:
        running = Running.around()
        self._versions = current_machine().local(_Versions).setdefault(running.run, {}) if running else {}
        self._step = running.run.steps if running else 0
        self._view = running.run.recall.view.messages if running else []

    def note_read(self, path: str, text: str, excerpt: Excerpt) -> None:
        version, digest = self._versions.get(path), _digest(text)
        if version is None or version.digest != digest:
            version = self._versions[path] = _Version(digest, excerpt.total)
        version.pages.append(_Page(excerpt, self._step))

    def note_change(self, path: str, before: str | None, after: str) -> None:
        """A file that the model knew whole stays known through its own changes."""
        if not self._why_unknown(path, before or ""):
            self._versions[path] = _Version(_digest(after), changed_at=self._step)

    def why_not_replace(self, path: str, text: str) -> str:
        """Empty if the model knew all of `text`, which the file now holds, when it wrote its reply."""
        if (version := self._versions.get(path)) and version.changed_at == self._step:
            return (
                "an earlier call of this same reply changed it, and this text would undo that. "
                f"If you still mean to replace it, call again with all that it should hold. {_OR_EDIT}"
            )
        return self._why_unknown(path, text)

    def _why_unknown(self, path: str, text: str) -> str:
        """Empty if the model has seen or made all of `text`, or if there is nothing to lose."""
        if not plain(text):
            return ""
        if (version := self._versions.get(path)) is None:
            return f"it exists, and you have not read it in this run. Read it with `read_file` first. {_OR_EDIT}"
        if version.digest != _digest(text):
            return f"it has changed since you read or wrote it. Read it again. {_OR_EDIT}"
        line = 1  # the first that is not known
        for excerpt, step in sorted(version.pages, key=lambda page: page.excerpt.lines.start):
            if line in excerpt.lines and step < self._step and self._is_in_view(excerpt.text):
                line = excerpt.lines.stop
        if line > version.lines:
            return ""
        return (
            f"you have not seen all of it, from line {line} of {version.lines} on. Read on with that `first_line`, "
            f"in fewer `lines` if a result was cut, and write once you have the results. {_OR_EDIT}"
        )

    def why_not_write(self, written: str, text: str) -> str:
        """Empty unless `written` repeats a tool's notice as if it were a part of the file, which holds `text`."""
        for notice in dict.fromkeys(_NOTICE.findall(written)):
            if self._is_in_view(notice) and notice not in text:
                return f"{quoted(notice)} is a notice from a tool, and no file's text. Write what it stands for"
        return ""

    def _is_in_view(self, text: str) -> bool:
        return any(text in result.text for message in reversed(self._view) for result in results_of(message))
