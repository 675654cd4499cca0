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
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from kavach.sandbox import git
from kavach.sandbox.paths import follow, held, link_text, upwards
from kavach.sandbox.policy import Policy
from kavach.sandbox.search import Find, Kind, find_protected, status_of
from kavach.sandbox.survey import Survey, kept_folder, made_by_commands
from kavach.sandbox.view import View

IsLocked = Callable[[str], bool]  # whether the command's mount on a path has lasted

_one_at_a_time = threading.Lock()
_running: list[Survey] = []


class Undone(NamedTuple):
    """A change that was taken back. `kept_at` is where the command's file is now, if it left one."""

    path: str
    kept_at: str | None = None
    failure: str | None = None
    is_cut: bool = False

    def __str__(self) -> str:
        start = f"`{self.path}` was written while a command ran, and no command may write it"
        if self.failure:
            return f"{start}, but that could not be undone: {self.failure}"
        if self.is_cut:
            return f"{start}, so new settings that could name a program were taken out. All are in `{self.kept_at}`"
        return f"{start}, so it was moved to `{self.kept_at}`" if self.kept_at else f"{start}, so it was put back"


@contextmanager
def watched(policy: Policy, view: View, undone: list[Undone], is_locked: IsLocked) -> Iterator[Survey]:
    """Surveys before a command starts. Once it is gone, undoes its changes and adds them to `undone`."""
    with _one_at_a_time:
        survey = Survey(policy, view)
        for other in _running:
            survey.distrust_since(other)
        _running.append(survey)
    try:
        yield survey
    finally:
        with _one_at_a_time:
            _running.remove(survey)
            undone += _Undoing(survey, is_locked).run()


def undo(before: Survey, is_locked: IsLocked) -> list[Undone]:
    with _one_at_a_time:
        return _Undoing(before, is_locked).run()


class _Undoing:
    def __init__(self, before: Survey, is_locked: IsLocked) -> None:
        self._before, self._is_locked = before, is_locked
        self._undone: list[Undone] = []

    def run(self) -> list[Undone]:
        before, view = self._before, self._before.view
        for path in [*before.links, *before.missing]:
            for folder in reversed(list(upwards(os.path.dirname(path)))):
                if view.can_write(folder) and not os.access(folder, os.X_OK):
                    _open_up(folder)
        for link, text in before.links.items():
            if link_text(link) != text:
                self._set_aside(link, link_to=text)
        for path in [*before.missing, *[route.real for route in view.granted.values()]]:
            for link in follow(path).links:
                if view.can_write(link) and link not in before.links:
                    self._set_aside(link)
                    break
        for path in before.missing:
            self._set_aside(path)
        for file, settings in before.settings.items():
            if not self._is_locked(file):  # git replaces the file whenever the user changes a setting
                self._cut_down(file, settings)
        finds = self._finds()
        for kind, path in sorted(finds - before.finds, key=lambda find: find[1]):
            if kind is Kind.GIT_FOLDER or (kind is Kind.GIT_POINTER and not os.path.isdir(path)):
                made_by_commands.add((kind, path))
            if kind is Kind.GIT_FOLDER:
                self._disarm(path)
                if (Kind.GIT_FOLDER, git.common_folder(path)) not in finds:
                    self._set_aside(f"{path}/commondir")
            elif kind is Kind.CLOSED and _is_ours(path):
                self._set_aside(path)
        return self._undone

    def _finds(self) -> set[Find]:
        """A folder that the command closed is opened, since it could hold anything."""
        before = self._before
        finds = set(find_protected(filter(before.covers, {*before.view.searched, *before.view.folders}), before.named))
        while closed := [path for kind, path in finds - before.finds if kind is Kind.CLOSED and _open_up(path)]:
            finds -= {(Kind.CLOSED, path) for path in closed}
            finds |= set(find_protected(closed, before.named))
        return finds

    def _disarm(self, folder: str) -> None:
        """A new repository stays, without its hooks and without the settings that could name a command."""
        hooks = f"{folder}/hooks"
        _open_up(hooks)
        if git.has_hooks(folder):
            self._set_aside(hooks)
        for name in git.SETTINGS_FILES:
            self._cut_down(f"{folder}/{name}")

    def _cut_down(self, file: str, trusted: tuple[git.Setting, ...] = ()) -> None:
        """Leaves the harmless settings, and those that were there before."""

        def may_stay(key: str, value: str) -> bool:
            if key == "core.worktree":
                return self._before.covers(os.path.realpath(os.path.join(os.path.dirname(file), value)))
            return git.is_harmless(key)

        if os.path.islink(file) or (settings := git.settings_in(file)) is None:
            self._set_aside(file, text=git.as_text(trusted))
        elif len(kept := [each for each in settings if each in trusted or may_stay(*each)]) < len(settings):
            self._set_aside(file, text=git.as_text(kept))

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
            self._undone.append(Undone(path, kept_at, is_cut=text is not None))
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
    name = f"{os.path.basename(path)[:40]}.set-aside-{os.urandom(4).hex()}"  # a `.env` stays hidden
    renamed = f"{os.path.dirname(entry)}/{name}"
    os.rename(entry, renamed)
    try:
        os.makedirs(kept_folder(), mode=0o700, exist_ok=True)
        kept_at = tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-"), dir=kept_folder()) + path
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
