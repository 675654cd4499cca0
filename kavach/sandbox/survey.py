"""Finds what must be protected among the folders that a command sees."""

import os
import socket
import stat

from kavach.sandbox import git, system
from kavach.sandbox.installations import own_python
from kavach.sandbox.paths import follow, held, home, is_in, names_in, upwards
from kavach.sandbox.policy import Policy, is_dotenv
from kavach.sandbox.search import Find, Kind, find_protected, other_names, status_of
from kavach.sandbox.view import View

MOST_FOLDERS = 10_000  # of each that is `also_searched`

# The repositories and worktrees that appeared during a command. Each stays as open as a new one, so that a later
# command can set it up or remove it, until it is given a hook or a setting that could name a command.
made_by_commands: set[Find] = set()


def kept_folder() -> str:
    """Where files go that a command was not allowed to make. No command sees it."""
    base = os.environ.get("XDG_STATE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else f"{home()}/.local/state", "kavach", "set-aside")


def hidden_paths(policy: Policy) -> tuple[str, ...]:
    return *policy.hidden, f"{kept_folder()}/"


class Survey:
    """The protected paths at one moment. All are real paths."""

    def __init__(self, policy: Policy, view: View) -> None:
        self.view = view
        self.hidden: set[str] = set()
        self.read_only: set[str] = set()
        self.missing: set[str] = set()
        """Those that the command could make."""
        self.links: dict[str, str] = {}
        """The links on the way to a protected or granted path that the command could replace."""
        self.settings: dict[str, tuple[git.Setting, ...]] = {}
        """What the files of settings held, in the repositories that the command can write."""
        self._others: set[str] = set()  # the read-only paths that another command may have made, and may remove
        for path in hidden_paths(policy):
            self._protect(path, self.hidden)
        self.named = set(self.hidden)
        self.finds = set(find_protected(view.searched, self.named))
        self.finds |= {(Kind.DOTENV, path) for path in view.searched if _is_dotenv_file(path)}
        self.partly_searched: list[str] = []
        if policy.keeps_files:
            self._search_around(policy.also_searched)
        self.finds -= {(kind, path) for kind, path in self.finds & made_by_commands if git.runs_nothing(path)}
        for kind, path in self.finds:
            if kind is Kind.DOTENV and is_variant(path) and git.is_checked_in(path, view.shows):
                self._protect(path, self.read_only)
            elif _must_hide(kind, path):
                self._protect(path, self.hidden)
        machinery = [own_python(), os.path.dirname(os.__file__), *filter(None, map(system.program, ("bwrap", "git")))]
        for path in (*policy.read_only, *machinery):
            self._protect(path, self.read_only)
        self._protect_repositories()
        for route in view.granted.values():
            self._keep_links(route.links)
        inside = [f"{at}/{name}" for folder in self.named for at, _, names in os.walk(folder) for name in names]
        self.hidden |= other_names([*self.hidden, *inside], view.searched)
        self.read_only |= other_names(self.read_only, filter(view.can_write, view.searched))
        self.hidden = _outermost(set(filter(view.shows, self.hidden)) | set(filter(view.shows, view.secrets)))
        self.hidden |= {folder for folder in view.folders if is_in(folder, self.named) and view.shows(folder)}
        self.read_only |= {folder for folder in view.folders if is_in(folder, self.read_only)}
        self.read_only = {path for path in self.read_only if view.can_write(path) and not is_in(path, self.hidden)}
        self.hidden, self.read_only = _outermost(self.hidden), _outermost(self.read_only)

    def distrust_since(self, earlier: "Survey") -> None:
        """Takes as new whatever the command of an `earlier` survey, which still runs, may have made by now."""
        self.finds = {find for find in self.finds if find in earlier.finds or not earlier.covers(find[1])}
        self.missing |= set(filter(self.view.can_write, earlier.missing))
        on_the_way = {folder for path in earlier.missing for folder in upwards(path)}
        self.links = {link: text for link, text in self.links.items() if link not in on_the_way}
        self._keep_links(earlier.links)
        self._others |= {path for path in self.read_only if earlier.covers(path) and not is_in(path, earlier.read_only)}
        self.settings |= {file: held for file, held in earlier.settings.items() if file in self.settings}

    def lasting(self) -> set[str]:
        """The protected paths but for sockets and pipes, which may be the command's own."""
        return (self.hidden | self.read_only) - {path for kind, path in self.finds if kind is Kind.CHANNEL}

    def guarded(self) -> list[str]:
        """The paths without whose mounts the command must not go on. What it does to the others is undone."""
        return sorted(self.lasting() - self.settings.keys() - self.missing - self._others)

    def covers(self, path: str) -> bool:
        """Whether the command can write there, and the search would find what it wrote."""
        return self.view.can_write(path) and is_in(path, self.view.searched) and not is_in(path, self.named)

    def _search_around(self, folders: tuple[str, ...]) -> None:
        """Finds the keys and stores in these folders, and the keys directly in each folder above a searched one."""
        searched = self.view.searched
        for folder in {above for each in searched for above in upwards(each)} - searched:
            self.finds |= {find for find in find_protected.nearest(folder, 1)[0] if find[0] is Kind.DOTENV}
        for folder in sorted(set(map(os.path.realpath, folders))):
            if not is_in(folder, searched):
                finds, is_whole = find_protected.nearest(folder, MOST_FOLDERS, searched | self.named)
                self.finds |= {find for find in finds if find[0] in (Kind.DOTENV, Kind.STORE)}
                self.partly_searched += [folder] * (not is_whole)

    def _protect(self, path: str, existing: set[str]) -> None:
        real, links = follow(path)
        self._keep_links(links)
        if real in links:
            return
        if os.path.lexists(real):
            existing.add(real)
        elif self.view.can_write(real):
            self.missing.add(real)

    def _keep_links(self, links: dict[str, str]) -> None:
        self.links |= {link: text for link, text in links.items() if self.view.can_write(link)}

    def _protect_repositories(self) -> None:
        trees: dict[str, list[str]] = {}
        for kind, path in self.finds:
            if kind is Kind.GIT_FOLDER:
                trees.setdefault(path, []).append(os.path.dirname(path) if path.endswith("/.git") else path)
            elif kind is Kind.GIT_POINTER:
                route = follow(git.pointed_at(path))
                self._keep_links(route.links)
                trees.setdefault(route.real, []).append(os.path.dirname(path))
                if not os.path.isdir(path):
                    self._protect(path, self.read_only)
        user = git.user_settings(conditional=True)
        paths = [*git.user_files(), *[value for key, value in user if key == "include.path"]]
        for folder, places in trees.items():
            if any(map(self.view.can_write, [folder, *places])):
                paths += git.controls(folder, places, user)
                files = filter(self.view.can_write, [f"{folder}/{name}" for name in git.SETTINGS_FILES])
                self.settings |= {file: held for file in files if (held := git.settings_in(file)) is not None}
        for path in paths:
            self._protect(path, self.read_only)
            for name in names_in(path):  # a hook is often a link to a script among the project's files
                if os.path.islink(f"{path}/{name}") or not name.endswith(".sample"):
                    self._protect(f"{path}/{name}", self.read_only)


def _must_hide(kind: Kind, path: str) -> bool:
    if kind is Kind.DOTENV:
        return not os.path.isdir(path)  # a link to a virtual environment
    return kind in (Kind.CLOSED, Kind.STORE) or (kind is Kind.CHANNEL and _may_lead_out(path))


def is_variant(dotenv: str) -> bool:
    """Whether it is one like `.env.test`, which projects check in and test suites write."""
    return os.path.basename(dotenv).casefold() != ".env"


def _is_dotenv_file(path: str) -> bool:
    return is_dotenv(os.path.basename(path)) and os.path.isfile(path)


def _may_lead_out(path: str) -> bool:
    """False for a socket that nothing listens on, which a command must be able to remove and make again."""
    if (status := status_of(path)) is None or not stat.S_ISSOCK(status.st_mode):
        return status is not None
    # Connecting a datagram socket sends nothing, and the listener does not learn of it.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        try:
            with held(path) as descriptor:
                probe.connect(f"/proc/self/fd/{descriptor}")
        except OSError as error:
            return not isinstance(error, ConnectionRefusedError)
    return True


def _outermost(paths: set[str]) -> set[str]:
    return {path for path in paths if path == "/" or not is_in(os.path.dirname(path), paths)}
