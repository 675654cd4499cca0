"""Turns a view and a survey into bubblewrap's arguments.

A mount protects a file, but not its name: `mv .git x` would take `.git/config` along and leave the name free. Linux
refuses to rename or remove a folder on which anything is mounted, anywhere in the sandbox. So the folders above a
protected path get a mount in a second, covered copy of the tree. A mount in the tree itself would do too, but files
could then not be renamed from one of those folders to another.
"""

import os
import stat
import tempfile
from contextlib import ExitStack

from kavach.sandbox import git
from kavach.sandbox.paths import held, is_in, upwards
from kavach.sandbox.policy import is_dotenv
from kavach.sandbox.search import Kind
from kavach.sandbox.survey import Survey, is_variant
from kavach.sandbox.view import OWN, Access, View

_PINS = "/dev/.pins"
_IGNORED = "/dev/.gitignore"
_NO_KEYS = b"# The sandbox hides what this file holds.\n"


class Mounts:
    """`descriptors` are those that the `arguments` name. They and the stand-in files last until `setup` closes."""

    def __init__(self, view: View, survey: Survey, folder: str, setup: ExitStack, closing: ExitStack) -> None:
        self.arguments: list[str] = []
        self.descriptors: list[int] = []
        self.git_settings: dict[str, str] = {}
        self.discarded: list[str] = []
        """Once `closing` has closed: the files whose stand-ins were written."""
        self._view, self._setup, self._closing, self._stand_ins = view, setup, closing, ""
        self._sealed: list[str] = []
        for path, access in sorted(view.folders.items()):
            self._add_folder(path, access)
        for link, text in view.links.items():
            if not (
                view.shows(link) or view.mount_of(link) in OWN or any(is_in(path, {link}) for path in view.folders)
            ):
                self.arguments += ["--symlink", text, link]
        if not view.shows(folder):
            self.arguments += ["--dir", folder]
        self._pin(survey)
        for path in sorted(survey.read_only):
            self._bind("--ro-bind-fd", path, path)
        for path in sorted(survey.hidden):
            is_kavachs = path in survey.named or (Kind.STORE, path) in survey.finds
            if is_kavachs and os.path.isdir(path) and not git.may_track(path):
                self._hide_folder(path, "0555")  # pytest and the like stop at a folder that they cannot enter
            elif is_dotenv(os.path.basename(path)) and os.path.isfile(path) and not git.may_track(path):
                self._hide_keys(path)
            else:
                self._hide(path)
        self._set_up_git(survey)
        for path in self._sealed:
            self.arguments += ["--remount-ro", path]

    def _add_folder(self, path: str, access: Access) -> None:
        if path == "/dev":
            self.arguments += ["--dev", path]
        elif path == "/proc":  # root needs no capability to change the kernel's settings through a writable one
            self.arguments += ["--proc", path, "--remount-ro", path]
        elif access in (Access.SCRATCH, Access.BLANK):
            self.arguments += ["--tmpfs", path] * (path != "/")
            self._sealed += [path] * (access is Access.BLANK)
        elif os.path.exists(path):
            self._bind("--bind-fd" if access is Access.WRITE else "--ro-bind-fd", path, path)

    def _bind(self, option: str, source: str, path: str) -> None:
        self.descriptors.append(self._setup.enter_context(held(source)))
        self.arguments += [option, str(self.descriptors[-1]), path]

    def _pin(self, survey: Survey) -> None:
        view = self._view
        granted = [route.real for route in view.granted.values()]
        below = [*granted, *map(os.path.dirname, [*survey.hidden, *survey.read_only, *survey.links])]
        pins: dict[str, set[str]] = {}
        for path in {above for each in below for above in upwards(each)} - set(view.folders):
            if view.can_write(path) and os.path.lexists(path) and not is_in(path, survey.hidden):
                pins.setdefault(view.mount_of(path), set()).add(path)
        for number, (root, paths) in enumerate(pins.items()):
            self._bind("--ro-bind-fd", root, f"{_PINS}/{number}")
            for path in sorted(paths, reverse=True):  # each before the folder that holds it
                cover = ["--tmpfs"] if os.path.isdir(path) else ["--ro-bind", "/dev/null"]
                self.arguments += [*cover, f"{_PINS}/{number}/{os.path.relpath(path, root)}"]
        if pins:
            self._hide_folder(_PINS)

    def _hide(self, path: str) -> None:
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            self._hide_folder(path)
        elif stat.S_ISREG(status.st_mode) and path not in self._view.secrets:
            self._bind("--ro-bind-fd", self._stand_in(status), path)
        else:
            self.arguments += ["--ro-bind", "/dev/null", path]  # no device can be opened through such a mount

    def _hide_keys(self, path: str) -> None:
        """Programs that load such a file stop if they cannot read it, so they get one that sets nothing."""
        file = self._closing.enter_context(open(stand_in := self._new_name(), "xb", buffering=0))  # noqa: SIM115
        file.write(_NO_KEYS)
        os.utime(stand_in, ns=(0, 0))
        self._bind("--bind-fd" if is_variant(path) and self._view.can_write(path) else "--ro-bind-fd", stand_in, path)
        self._closing.callback(lambda: self.discarded.extend([path] * bool(os.fstat(file.fileno()).st_mtime_ns)))

    def _new_name(self) -> str:
        if not self._stand_ins:
            folder = self._setup.enter_context(tempfile.TemporaryDirectory(prefix="kavach-"))
            self._stand_ins = os.path.realpath(folder)
        return f"{self._stand_ins}/{len(self.descriptors)}"

    def _hide_folder(self, path: str, mode: str = "0000") -> None:
        self.arguments += ["--perms", mode, "--tmpfs", path, "--remount-ro", path]

    def _stand_in(self, status: os.stat_result) -> str:
        """An unreadable file of the same size and time, which git therefore takes to be unchanged."""
        self.git_settings |= {"core.checkStat": "minimal", "core.trustctime": "false"}
        path = self._new_name()
        with open(path, "xb") as file:
            file.truncate(status.st_size)
            os.utime(file.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
            os.fchmod(file.fileno(), status.st_mode & stat.S_IXUSR)
        return path

    def _set_up_git(self, survey: Survey) -> None:
        view = self._view
        if view.access(view.home) is Access.SCRATCH and f"{view.home}/.gitconfig" not in view.folders:
            self._write(f"{view.home}/.gitconfig", git.personal_settings())
        if (ignored := git.ignore_file(survey.hidden - view.secrets)).strip():
            self._write(_IGNORED, ignored)
            self.git_settings["core.excludesFile"] = _IGNORED

    def _write(self, path: str, text: str) -> None:
        self.descriptors.append(in_memory(os.fsencode(text), self._setup))
        self.arguments += ["--file", str(self.descriptors[-1]), path]


def in_memory(data: bytes, until: ExitStack) -> int:
    """The descriptor of a file that has no name."""
    file = until.enter_context(open(os.memfd_create("kavach"), "w+b"))  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file.fileno()
