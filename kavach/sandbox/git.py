"""What the sandbox knows of git: which files make it run commands, and the settings that it needs inside."""

import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import sha1

from kavach.sandbox import system
from kavach.sandbox.paths import home, names_in, text_of, upwards
from kavach.sandbox.search import status_of

SETTINGS_FILES = ("config", "config.worktree")

_MOST_INCLUDES = 10
_LARGEST_INDEX = 64_000_000
_PERSONAL = re.compile(r"user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol)|safe\.directory|pull\.(rebase|ff)")
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf|eol|sparsecheckout)"
    r"|extensions\.(objectformat|refstorage|relativeworktrees)|user\.(name|email)|branch\..*\.(remote|merge)"
    r"|remote\..*\.(url|fetch|mirror|tagopt|promisor|partialclonefilter)|submodule\.(.*\.)?(url|active)"
    r"|remote\..*\.(pushurl|push|prune|gh-resolved)|remote\.pushdefault|user\.signingkey|(commit|tag)\.gpgsign"
    r"|branch\..*\.(rebase|pushremote|description|vscode-merge-base)|(color|advice|rerere)\..*|pull\.(rebase|ff)"
    r"|push\.(default|autosetupremote|followtags)|fetch\.prune|rebase\.auto(stash|squash)|lfs\.repositoryformatversion"
)

Setting = tuple[str, str]


def settings_in(file: str) -> tuple[Setting, ...] | None:
    """None if git cannot read them. Included files are not followed."""
    status = status_of(os.path.realpath(file))
    return _parsed(file, status.st_ino, status.st_ctime_ns, text_of(file)) if status and os.path.isfile(file) else None


@lru_cache(maxsize=1024)
def _parsed(file: str, *_version: object) -> tuple[Setting, ...] | None:
    if (git := system.program("git")) is None:
        return None
    command = [git, "config", "--file", file, "--no-includes", "--list", "--null"]
    try:
        done = subprocess.run(command, cwd="/", env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except subprocess.TimeoutExpired:
        return None
    items = [item.partition("\n") for item in os.fsdecode(done.stdout).split("\0")[:-1]]
    return None if done.returncode else tuple((key, value if has else "true") for key, has, value in items)


def _with_includes(file: str, depth: int = 0, *, conditional: bool) -> Iterator[Setting]:
    """An include's value becomes an absolute path."""
    for key, value in settings_in(file) or ():
        is_include = key == "include.path" or (conditional and re.fullmatch(r"includeif\..*\.path", key))
        if is_include and depth < _MOST_INCLUDES:
            included = os.path.join(os.path.dirname(file), os.path.expanduser(value))
            yield "include.path", included
            yield from _with_includes(included, depth + 1, conditional=conditional)
        else:
            yield key, value


def _user_folder() -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or f"{home()}/.config", "git")


def user_files() -> list[str]:
    return [f"{_user_folder()}/config", f"{home()}/.gitconfig"]


def user_settings(*, conditional: bool = False) -> list[Setting]:
    return [setting for file in user_files() for setting in _with_includes(file, conditional=conditional)]


def personal_settings() -> str:
    """The user's name and habits as a settings file. The rest of theirs may hold tokens, or name programs."""
    return as_text(setting for setting in user_settings() if _PERSONAL.fullmatch(setting[0]))


def is_harmless(key: str) -> bool:
    return bool(_HARMLESS.fullmatch(key))


def has_hooks(folder: str) -> bool:
    return os.path.islink(hooks := f"{folder}/hooks") or any(not name.endswith(".sample") for name in names_in(hooks))


def runs_nothing(folder: str) -> bool:
    """Whether a git folder has no hooks, and only harmless settings."""
    files = filter(os.path.lexists, [f"{folder}/{name}" for name in SETTINGS_FILES])
    found = [None if os.path.islink(file) else settings_in(file) for file in files]
    are_harmless = all(each is not None and all(is_harmless(key) for key, _ in each) for each in found)
    return are_harmless and not has_hooks(folder)


def as_text(settings: Iterable[Setting]) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        part, has_part, name = rest.rpartition(".")
        lines.append(f"[{section}{' ' + quoted(part) if has_part else ''}]\n\t{name} = {quoted(value)}\n")
    return "".join(lines)


def controls(folder: str, trees: Iterable[str], user: Iterable[Setting]) -> Iterator[str]:
    """The paths through which a git folder can make git run a command. `trees` are where its files are checked out."""
    yield from (f"{folder}/{name}" for name in (*SETTINGS_FILES, "commondir", "hooks"))
    common = common_folder(folder)
    yield from (f"{common}/config", f"{common}/hooks")
    files = [f"{common}/config", f"{folder}/config.worktree"]
    for key, value in [*user, *[setting for file in files for setting in _with_includes(file, conditional=True)]]:
        if key == "include.path":
            yield value
        elif key == "core.hookspath" and value:
            yield from (os.path.join(tree, os.path.expanduser(value)) for tree in trees)


def common_folder(folder: str) -> str:
    return os.path.realpath(os.path.join(folder, text_of(f"{folder}/commondir").rstrip("\r\n")))


def pointed_at(pointer: str) -> str:
    """The git folder for which a `.git` stands."""
    target = text_of(pointer).removeprefix("gitdir: ").rstrip("\r\n")
    return os.path.join(os.path.dirname(pointer), target) if target else pointer


def repository_of(tree: str) -> str | None:
    """The git folder of a linked worktree or a submodule.

    A command can write any `.git` file, so that is believed only if the repository names this tree in turn.
    """
    if not os.path.isfile(f"{tree}/.git"):
        return None
    folder = os.path.realpath(pointed_at(f"{tree}/.git"))
    if os.path.basename(os.path.dirname(folder)) == "worktrees":
        repository, named = os.path.dirname(os.path.dirname(folder)), os.path.dirname(text_of(f"{folder}/gitdir"))
    else:
        repository, named = folder, dict(settings_in(f"{folder}/config") or ()).get("core.worktree", "")
    is_mutual = named and os.path.realpath(os.path.join(folder, named)) == tree
    return repository if is_mutual and os.path.isdir(f"{repository}/objects") else None


def _indexes(path: str) -> Iterator[tuple[str, bytes, bytes]]:
    """For each repository around a path: its index file, the start of that, and the path's name there as a pattern."""
    for tree in upwards(os.path.dirname(path)):
        pointer = f"{tree}/.git"
        index = f"{pointed_at(pointer) if os.path.isfile(pointer) else pointer}/index"
        with suppress(OSError), open(index if os.path.isfile(index) else os.devnull, "rb") as file:
            yield index, file.read(_LARGEST_INDEX), re.escape(os.fsencode(os.path.relpath(path, tree)))


def may_track(path: str) -> bool:
    """Whether a repository may have this file, or files in this folder. Git would take a stand-in for a change."""
    end = b"/" if os.path.isdir(path) else b"\0"
    return any(
        len(entries) == _LARGEST_INDEX
        or entries[7:8] == b"\4"  # this version shortens paths
        or re.search(name + end + rb"(?<=[\0-\x0f]." + name + end + b")", entries, re.S)  # after two bytes of flags
        for _, entries, name in _indexes(path)
    )


def is_checked_in(file: str, shows: Callable[[str], bool]) -> bool:
    """Whether a repository in view has this very text, so that `git show` would give it.

    A command can write an index, but not the digest of a text that it does not know.
    """
    text = os.fsencode(text_of(file))
    digest = re.escape(sha1(b"blob %d\0%b" % (len(text), text), usedforsecurity=False).digest())
    return bool(text) and any(
        shows(os.path.realpath(index)) and re.search(digest + b".." + name + b"\0", entries, re.S)
        for index, entries, name in _indexes(file)
    )


def ignore_file(hidden: Iterable[str]) -> str:
    """The user's own patterns, and one for each hidden path, so that `git add -A` passes over those."""
    own = os.path.expanduser(dict(user_settings()).get("core.excludesfile", f"{_user_folder()}/ignore"))
    lines = [text_of(own)]
    for path in hidden:
        for tree in upwards(os.path.dirname(path)):
            if os.path.lexists(f"{tree}/.git"):
                lines.append("/" + re.sub(r"([\\*?\[ ])", r"\\\1", os.path.relpath(path, tree)).replace("\n", "?"))
    return "\n".join(lines) + "\n"
