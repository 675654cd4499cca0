"""Takes back what a command did that no mount can prevent: making a protected path, or replacing a link to one.

Nothing tells a command's file from one that the user made at the same time. So none is deleted: it is moved to the
kept folder, and the move is reported.
"""

import os
import shutil
import stat
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from kavach.sandbox import git
from kavach.sandbox.paths import follow, held, is_in, link_text, names_in, upwards
from kavach.sandbox.search import Find, Kind, find_protected, status_of
from kavach.sandbox.survey import Survey, kept_folder
from kavach.sandbox.view import View

_one_at_a_time = threading.Lock()


class Undone(NamedTuple):
    """A change that was taken back. `kept_at` is where the command's file is now, if it left one."""

    path: str
    kept_at: str | None = None
    failure: str | None = None

    def __str__(self) -> str:
        start = f"the sandbox does not let a command write `{self.path}`"
        if self.failure:
            return f"{start}, but could not undo that: {self.failure}"
        return f"{start}, so what it wrote was moved to `{self.kept_at}`" if self.kept_at else f"{start}, so it is back"


def undo(before: Survey, view: View) -> list[Undone]:
    with _one_at_a_time:
        return _Undoing(before, view).run()


class _Undoing:
    def __init__(self, before: Survey, view: View) -> None:
        self._before, self._view = before, view
        self._undone: list[Undone] = []
        # Another command's file that was there at the survey, and was set aside since, is no longer the user's.
        self._batches = [f"{kept_folder()}/{name}" for name in names_in(kept_folder()) if name >= str(before.time)]

    def run(self) -> list[Undone]:
        before, view = self._before, self._view
        for path in [*before.links, *before.missing]:
            for folder in reversed(list(upwards(os.path.dirname(path)))):
                if view.can_write(folder) and not os.access(folder, os.X_OK):
                    _open_up(folder)
        for link, text in before.links.items():
            if self._was_set_aside(link):
                self._set_aside(link)
            elif link_text(link) != text:
                self._set_aside(link, link_to=text)
        for path in [*before.missing, *[route.real for route in view.granted.values()]]:
            for link in follow(path).links:
                if view.can_write(link) and link not in before.links:
                    self._set_aside(link)
                    break
        for path in [*before.missing, *filter(self._was_set_aside, before.read_only)]:
            if not self._is_sound_again(path):
                self._set_aside(path)
        for kind, path in sorted(self._finds(), key=lambda find: find[1]):
            is_new = (kind, path) not in before.finds
            if kind is Kind.DOTENV and not os.path.isdir(path) and (is_new or self._was_set_aside(path)):
                self._set_aside(path)
            elif kind is Kind.GIT_FOLDER and is_new:
                self._disarm(path)
            elif kind is Kind.CLOSED and is_new:
                self._set_aside(path)
        return self._undone

    def _finds(self) -> list[Find]:
        """A folder that the command closed is opened, since it could hold anything."""
        roots = [root for root in {*self._view.searched, *self._view.folders} if self._is_searched(root)]
        finds = set(find_protected(roots, self._before.named))
        while closed := [path for kind, path in finds - self._before.finds if kind is Kind.CLOSED and _open_up(path)]:
            finds -= {(Kind.CLOSED, path) for path in closed}
            finds |= set(find_protected(closed, self._before.named))
        return [(kind, path) for kind, path in finds if kind is not Kind.CLOSED or _is_ours(path)]

    def _is_searched(self, root: str) -> bool:
        return self._view.can_write(root) and is_in(root, self._view.searched)

    def _was_set_aside(self, path: str) -> bool:
        return any(os.path.lexists(batch + path) and not os.path.isdir(batch + path) for batch in self._batches)

    def _is_sound_again(self, path: str) -> bool:
        """Settings that `_disarm` wrote in place of another command's."""
        return os.path.basename(path) == "config" and self._was_set_aside(path) and self._harmless(path) is None

    def _disarm(self, folder: str) -> None:
        """A new repository stays, without its hooks and without the settings that could name a command."""
        hooks = f"{folder}/hooks"
        _open_up(hooks)
        if os.path.islink(hooks) or any(not name.endswith(".sample") for name in names_in(hooks)):
            self._set_aside(hooks)
        for file in [f"{folder}/{name}" for name in git.SETTINGS_FILES]:
            if os.path.lexists(file) and (text := self._harmless(file)) is not None:
                self._set_aside(file, text=text)
        if not self._is_searched(common := git.common_folder(folder)) or not os.path.isdir(f"{common}/objects"):
            self._set_aside(f"{folder}/commondir")

    def _harmless(self, file: str) -> str | None:
        """The text of the settings that may stay, or None if all may."""
        if os.path.islink(file) or (settings := git.settings_in(file)) is None:
            return ""

        def may_stay(key: str, value: str) -> bool:
            if key == "core.worktree":
                return self._is_searched(os.path.realpath(os.path.join(os.path.dirname(file), value)))
            return git.is_harmless(key)

        kept = [setting for setting in settings if may_stay(*setting)]
        return None if len(kept) == len(settings) else git.as_text(kept)

    def _set_aside(self, path: str, *, link_to: str | None = None, text: str | None = None) -> None:
        """Moves away what is at `path`, and puts a link or a text there if one is given."""
        if not os.path.lexists(path) and link_to is None:
            return
        try:
            with _entry(path) as entry:
                kept_at = _move_away(entry, path) if os.path.lexists(entry) else None
                if link_to is not None:
                    os.symlink(link_to, entry)
                elif text is not None:
                    with open(entry, "xb") as file:
                        file.write(os.fsencode(text))
            self._undone.append(Undone(path, kept_at))
        except OSError as error:
            self._undone.append(Undone(path, failure=(error.strerror or str(error)).lower()))


@contextmanager
def _entry(path: str) -> Iterator[str]:
    """A spelling of `path` that another command cannot lead elsewhere, in a folder that can be written."""
    _open_up(os.path.dirname(path))
    with held(os.path.dirname(path)) as parent:
        yield f"/proc/self/fd/{parent}/{os.path.basename(path)}"


def _move_away(entry: str, path: str) -> str:
    """It is renamed first, which needs no room. If it cannot be moved on from there, it keeps that name."""
    name = f"set-aside-{os.urandom(4).hex()}"
    renamed = f"{os.path.dirname(entry)}/{name}"
    os.rename(entry, renamed)
    try:
        os.makedirs(kept_folder(), mode=0o700, exist_ok=True)
        kept_at = tempfile.mkdtemp(prefix=f"{time.time_ns()}-", dir=kept_folder()) + path
        os.makedirs(os.path.dirname(kept_at))
        shutil.move(renamed, kept_at)
    except (OSError, RecursionError):
        return f"{os.path.dirname(path)}/{name}"
    return kept_at


def _is_ours(path: str) -> bool:
    return (status := status_of(path)) is not None and status.st_uid == os.geteuid()


def _open_up(folder: str) -> bool:
    """Gives a folder's owner back the rights that a command took away. False if there were none to give."""
    with suppress(OSError), held(folder) as descriptor:
        mode = os.fstat(descriptor).st_mode
        if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(f"/proc/self/fd/{descriptor}", stat.S_IMODE(mode) | stat.S_IRWXU)
            return True
    return False
