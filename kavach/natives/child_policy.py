"""Decides what a child process may do. `kavach/sandbox/` then has the operating system hold it to that.

A child gets what its agent `can`, as far as each `uses` around the call allows, and what the call's `Sandbox` grants
outright. No rule sees what a child does, so the first part leaves out whatever a rule would have to judge.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kavach.agents.context import AgentContext
from kavach.check.hosts import BadPattern, HostPattern, admits, parse_pattern
from kavach.check.symbols import Grant
from kavach.interp.confinements import Confinement, confinements
from kavach.interp.running import current_machine, located
from kavach.interp.values import Record
from kavach.natives.children import CannotStart
from kavach.natives.fs.importable import importable
from kavach.natives.fs.paths import is_within, of_process
from kavach.sandbox.policy import Policy, is_dotenv

ANY_HOST = "*"
_OUTSIDE_AN_AGENT = (Grant("Fs"),)  # what a tool's `process.run` gets in place of a `can`

Hosts = tuple[HostPattern, ...]


class Sandbox(NamedTuple):
    """A `Sandbox` as the program wrote it, but that its paths are absolute."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    is_off: bool = False

    @classmethod
    def of(cls, record: Record) -> "Sandbox":
        """Call it in the task that makes the call."""
        read, write, hosts, is_off = record
        return cls(tuple(map(_as_granted, read)), tuple(map(_as_granted, write)), tuple(hosts), is_off)


class Allowed(NamedTuple):
    """What a child gets through its agent. It reaches a host that every list of `hosts` admits, if there is `hosts`."""

    read: Sequence[str] = ()
    write: Sequence[str] = ()
    hosts: Sequence[Hosts] | None = None


def for_process(written: Record | None) -> Policy | None:
    """For `process.run`. None is no sandbox, as in `main` and in an implementation, which are trusted."""
    sandbox, around = Sandbox.of(written) if written else None, confinements()
    if sandbox is not None and sandbox.is_off:
        return None
    if agent := _agent_of(around):
        return _policy(allowed(agent.grants, _closed(agent), around), sandbox or Sandbox())
    if sandbox is not None:
        return _policy(Allowed(), sandbox)
    return _policy(allowed(_OUTSIDE_AN_AGENT, {}, around), Sandbox()) if _works_for_a_model() else None


def for_shell(written: Record | None, root: str) -> Policy | None:
    """Its root is given as if the agent's `can` named it, so a `uses` narrows that too, and a rule closes it."""
    sandbox, around, root = Sandbox.of(written) if written else Sandbox(), confinements(), _absolute(root)
    if sandbox.is_off:
        return None
    agent = _agent_of(around)
    closed = _closed(agent) if agent else {}
    given = allowed(agent.grants, closed, around) if agent else Allowed()
    if "Fs.read" not in closed:
        read, write = _narrowed([root], [root] * ("Fs.write" not in closed), around)
        given = given._replace(read=[*given.read, *read], write=[*given.write, *write])
    elif not _common([root], sandbox.read + sandbox.write):
        raise CannotStart(
            f"`{closed['Fs.read']}` cannot judge what a command reads, so the shell is not given its root. "
            "To grant it outright, name it in `sandbox: Sandbox(read: […])`"
        )
    return _policy(given, sandbox)


def for_server(sandbox: Sandbox | None, folder: str | None, args: Iterable[str]) -> Policy | None:
    """For an MCP server. It does not depend on who asks, since `main`, handlers and models share one process."""
    if sandbox is not None:
        return None if sandbox.is_off else _policy(Allowed(), sandbox)
    searched = of_process(current_machine().local(AgentContext).deployment.root), _absolute(folder or "")
    words = [word for arg in args for word in (arg, arg.partition("=")[2]) if word and "\0" not in word]
    named = filter(os.path.isdir, [os.path.join(searched[1], os.path.expanduser(word)) for word in words])
    return _within_limits(Policy(write=searched, network=True, keeps_files=True, also_searched=tuple(named)))


def allowed(can: Sequence[Grant], closed: Mapping[str, str], around: Iterable[Confinement] = ()) -> Allowed:
    """`closed` has the capabilities that rules judge."""
    here, uses = [_absolute(os.curdir)], [each for each in around if not each.agent]
    read = _folders(can, "Fs.read", here)
    write = _folders(can, "Fs.write", _common(here, read))  # what can be written can be read, so it must be named
    read, write = _narrowed(read, write, uses)
    hosts = None
    if "Net" not in closed and any(grant.name == "Net" for grant in can):
        hosts = [named for each in [Confinement(tuple(can)), *uses] if (named := each.hosts) is not None]
    if "Fs.read" in closed:
        return Allowed(hosts=hosts)
    return Allowed(read, [] if "Fs.write" in closed else write, hosts)


def _narrowed(read: list[str], write: list[str], around: Iterable[Confinement]) -> tuple[list[str], list[str]]:
    """What each `uses` leaves of the folders to read and to write."""
    for files in filter(None, [each.files for each in around if not each.agent]):
        read = _common(read, _folders(files, "Fs.read", [os.sep]))
        write = _common(write, _folders(files, "Fs.write", [os.sep]))
    return read, write


def _agent_of(around: Iterable[Confinement]) -> Confinement | None:
    return next((each for each in around if each.agent), None)


def _closed(agent: Confinement) -> Mapping[str, str]:
    rules = current_machine().program.rules
    return next(each.closed_to_children for declared, each in rules.items() if declared.name == agent.agent)


def _works_for_a_model() -> bool:
    """Whether the running task is a tool, a hook or a plugin of an assistant's run, or was spawned by one."""
    if "std.assistant.Tool" not in current_machine().program.library_types:
        return False
    from kavach.ai.assistant.running import Running

    return Running.around() is not None


def _absolute(path: str) -> str:
    """Links stay, as the sandbox must keep them from being swapped."""
    names = of_process(located(path or os.curdir)).split(os.sep)
    return os.sep + os.sep.join([name for name in names if name not in ("", os.curdir)])


def _as_granted(path: str) -> str:
    """A path that cannot be one is left as it is, to be refused when the child starts."""
    if not path or "\0" in path or (path := os.path.expanduser(path)).startswith("~"):
        return path
    return _absolute(path).rstrip(os.sep) + os.sep * path.endswith(os.sep) or os.sep


def _folders(grants: Iterable[Grant], capability: str, if_unnamed: Sequence[str]) -> list[str]:
    roots = [grant.root for grant in grants if grant.covers(capability)]
    return [folder for root in roots for folder in (if_unnamed if root is None else [_absolute(root)])]


def _common(some: Iterable[str], others: Sequence[str]) -> list[str]:
    """The paths that lie within both, once links are resolved."""
    found = []
    for one, other in [(one, other) for one in some for other in others]:
        if _lies_in(one, other):
            found.append(one)
        elif _lies_in(other, one):
            found.append(other)
    return found


def _lies_in(path: str, folder: str) -> bool:
    return is_within(os.path.realpath(path), os.path.realpath(folder))


def _policy(given: Allowed, sandbox: Sandbox) -> Policy:
    granted = _patterns([host for host in sandbox.hosts if host != ANY_HOST])
    for path in sandbox.read + sandbox.write:
        if not path or "\0" in path:
            raise CannotStart("a path in its `Sandbox` is empty, or holds a NUL character")
        if path.startswith("~"):
            raise CannotStart(f"its `Sandbox` names {path}, and that user has no home folder")
    for path in sandbox.read:
        if not os.path.exists(path) and path not in sandbox.write:
            raise CannotStart(f"its `Sandbox` grants reading {path}, and there is no such file or folder")
    for path in sandbox.write:
        _make_folder(path)
    write = (*given.write, *sandbox.write)
    read = (*filter(os.path.exists, given.read), *sandbox.read)
    for path in read + write:
        _refuse_link_out(path, write)
    policy = _within_limits(Policy(read, write))
    lists = given.hosts
    if ANY_HOST in sandbox.hosts or lists == []:
        return policy._replace(network=True)
    if not granted and lists is None:
        return policy

    def is_admitted(host: str, port: int) -> bool:
        return admits(granted, host, port) or (lists is not None and all(admits(each, host, port) for each in lists))

    ports = {pattern.port for each in [granted, *(lists or ())] for pattern in each if pattern.port}
    return policy._replace(network=is_admitted, ports=tuple(sorted(ports)))


def _refuse_link_out(path: str, writable: Sequence[str]) -> None:
    """An earlier child may have put a link in the place of a granted folder, to have this one granted its target."""
    step = path.rstrip(os.sep)
    while (above := os.path.dirname(step)) != step:
        for folder in writable if os.path.islink(step) else ():
            if _lies_in(above, folder) and not _lies_in(path, folder):
                raise CannotStart(
                    f"{step} is a link out of {os.path.normpath(folder)}, where a child process may have made it. "
                    "To grant what it leads to, name that"
                )
        step = above


def _patterns(hosts: Iterable[str]) -> Hosts:
    try:
        return tuple(map(parse_pattern, hosts))
    except BadPattern as bad:
        raise CannotStart(f"in its `Sandbox`, {bad.message}") from None


def _make_folder(path: str) -> None:
    """One that is off limits is not made, or a folder would take the place of `kavach.toml`."""
    if os.path.exists(path):
        return
    limits = current_machine().local(AgentContext).off_limits()
    if is_dotenv(os.path.basename(path)) or any(_lies_in(path, each) for paths in limits for each in paths):
        raise CannotStart(f"its `Sandbox` grants writing {path}, which no child process may write")
    if os.path.splitext(path)[1]:
        advice = "make the file first, or grant its folder. To have a folder made, end its name with `/`"
        raise CannotStart(f"its `Sandbox` grants writing {path}, which is not there: {advice}")
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        why = (error.strerror or "it is refused").lower()
        raise CannotStart(f"its `Sandbox` grants writing {path}, which cannot be made: {why}") from None


def _within_limits(policy: Policy) -> Policy:
    """Adds what no child may touch, whatever has been granted."""
    context = current_machine().local(AgentContext)
    limits = context.off_limits()
    hidden = [os.path.join(folder, "") for folder in limits.secret_folders]
    for file in limits.secret_files:
        is_to_come = not context.deployment.temporary or is_dotenv(os.path.basename(file))
        if (is_to_come or os.path.isfile(file)) and not any(_lies_in(file, each) for each in limits.secret_folders):
            hidden.append(file)
    policy = policy._replace(hidden=tuple(hidden), read_only=limits.code_files + limits.code_folders)
    modules = current_machine().program.python_names
    return _without_python(policy, of_process(context.deployment.root), modules) if modules else policy


def _without_python(policy: Policy, project: str, modules: Iterable[str]) -> Policy:
    """As `NoPython` in `fs/guards.py`. A mount cannot tell Python from other files, so whole folders are read-only."""
    write = tuple([path for path in policy.write if os.path.realpath(path) != os.path.realpath(project)])
    if policy.keeps_files or any(_lies_in(project, path) for path in write):
        return policy._replace(read_only=(*policy.read_only, project))
    imported = [path for path in importable(project, modules) if _common([path], write)]
    return policy._replace(read=policy.read + policy.write, write=write, read_only=(*policy.read_only, *imported))
