"""Starts a command in a sandbox, and ends all of it."""

import errno
import marshal
import os
import re
import signal
import socket
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from typing import BinaryIO

from kavach.sandbox import placeholders, system
from kavach.sandbox.installations import own_python
from kavach.sandbox.mounts import Mounts, in_memory
from kavach.sandbox.policy import Policy, Unavailable, is_dotenv
from kavach.sandbox.survey import Survey, hidden_paths
from kavach.sandbox.undo import Undone, undo, watched
from kavach.sandbox.view import View

_INIT = os.path.join(os.path.dirname(__file__), "init.py")
_ISOLATION = (
    *("--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
)
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_FIRST_OPEN_PORT = 1024  # listening on a lower one takes a capability
_ATTEMPTS = 3
_ESCAPED = re.compile(rb"\\([0-7]{3})")


class Child(Popen[bytes]):
    """A confined command. Its `pid` is bubblewrap's, but its `returncode` and the signals sent to it are its own."""

    mount_table: BinaryIO
    first: Survey
    """The protected paths when it started."""
    exposed: list[str]
    """After `close`: those that were replaced from outside, which took their mounts away."""
    killed_for: str | None = None
    """Once it has ended: the protected path for which it was killed, as that was replaced or removed from outside."""
    discarded: list[str]
    """After `close`: the hidden files whose stand-ins it wrote."""

    def __init__(self, policy: Policy, view: View, launch: "_Launch", stdin: int, closing: ExitStack) -> None:
        self._policy, self._view, self._closing = policy, view, closing
        self._line, self._lock, self._ending = launch.line, threading.RLock(), threading.Lock()
        self._code: int | None = None
        self.undone: list[Undone] = []
        # Bubblewrap runs outside the sandbox, so it gets none of the command's variables.
        super().__init__(
            launch.words,
            env={},
            cwd="/",
            stdin=stdin,
            stdout=PIPE,
            stderr=launch.complaints,
            pass_fds=launch.descriptors,
            start_new_session=True,
        )

    @property
    def returncode(self) -> int | None:
        return self._code

    @returncode.setter
    def returncode(self, code: int | None) -> None:
        """`Popen` gives bubblewrap's. A command whose end was not reported was killed."""
        with self._ending:
            if code is not None and self._code is None:
                message = b""
                for _ in range(2):  # a signal that came too late to be read makes the first try fail
                    with suppress(OSError):
                        message = message or self._line.recv(100, socket.MSG_DONTWAIT)
                word, _, number = message.partition(b" ")
                if word == b"exposed":
                    self.killed_for = self.first.guarded()[int(number)]
                self._code = int(number) if word == b"ended" else -signal.SIGKILL

    def send_signal(self, sig: int) -> None:
        """Signals the command's process group."""
        with suppress(OSError):
            self._line.send(bytes([sig]), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def close(self) -> None:
        """Kills what still runs, waits until it is gone, and undoes what it was not allowed to do."""
        with self._lock:
            with suppress(OSError):
                self._line.shutdown(socket.SHUT_WR)
            self.wait()
            self._closing.close()

    def survey(self) -> Survey:
        """The protected paths as they are now, for `undo`."""
        return Survey(self._policy, self._view)

    def protects(self, now: Survey) -> bool:
        """False once a protected file was made or replaced from outside. Only a new sandbox protects that one."""
        with self._lock:
            if self.mount_table.closed:
                return True
            mounted = self._mounted()
        return now.lasting() <= mounted and not now.hidden & self.first.read_only

    def undo(self, before: Survey) -> list[Undone]:
        with self._lock:
            mounted = set() if self.mount_table.closed else self._mounted()
        return undo(before, lambda path: path in mounted or path not in before.read_only)

    def find_exposed(self) -> None:
        """Call it once the command has ended."""
        lost = self.first.lasting() - self._mounted()
        self.exposed += sorted(filter(os.path.lexists, lost))

    def _mounted(self) -> set[str]:
        self.mount_table.seek(0)
        places = [line.split(b" ")[1] for line in self.mount_table.read().splitlines()]
        return {os.fsdecode(_ESCAPED.sub(lambda code: bytes([int(code[1], 8)]), place)) for place in places}


def start(
    policy: Policy,
    command: Sequence[str],
    env: Mapping[str, str],
    folder: str,
    stdin: int = DEVNULL,
    stderr: int = PIPE,
) -> Child:
    """Raises what `Popen` would, or `Unavailable`. The caller must `close` the child, however it ends."""
    bubblewrap = _bubblewrap()
    if any("\0" in text for text in (*command, *env, *env.values(), folder)) or any("=" in name for name in env):
        raise ValueError("embedded null byte, or an illegal name of a variable")
    os.stat(folder)
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            return _start(bubblewrap, policy, command, env, folder, stdin, stderr)
        except _SetUpFailed as failure:  # as it does when a file that was to be hidden has just been removed
            if not attempts_left:
                raise Unavailable(_explained(bubblewrap, str(failure))) from None
    raise AssertionError


class _SetUpFailed(Exception):
    """Nothing ran."""


class _Launch:
    """Bubblewrap's command line and descriptors. The command and its variables go in a file, unseen by `ps`."""

    def __init__(self, bubblewrap: str, options: list[str], orders: object, stderr: int, setup: ExitStack) -> None:
        self.line, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.far_end = setup.enter_context(far_end)
        self.complaints = in_memory(b"", setup)
        arguments = in_memory(b"".join(os.fsencode(option) + b"\0" for option in options), setup)
        script = setup.enter_context(open(_INIT, "rb")).fileno()  # noqa: SIM115
        given = [far_end.fileno(), in_memory(marshal.dumps(orders), setup), stderr]  # type: ignore[arg-type]
        self.descriptors = [each for each in (arguments, script, *given) if each > 2]
        self.words = [bubblewrap, "--args", str(arguments), own_python(), "-ISB", f"/proc/self/fd/{script}"]
        self.words += map(str, given)


def _start(
    bubblewrap: str,
    policy: Policy,
    command: Sequence[str],
    env: Mapping[str, str],
    folder: str,
    stdin: int,
    stderr: int,
) -> Child:
    with ExitStack() as failing, ExitStack() as setup:
        closing = failing.enter_context(ExitStack())
        try:
            view = View(policy)
            _make_missing(policy, view, closing)
            undone: list[Undone] = []
            exposed: list[str] = []
            if policy.keeps_files:  # it runs for hours, in which the user makes files too
                survey = Survey(policy, view)
            else:
                survey = closing.enter_context(watched(policy, view, undone, lambda path: path not in exposed))
            mounts = Mounts(view, survey, os.path.realpath(folder), setup, closing)
            options = [*_ISOLATION, *["--unshare-net"] * (policy.network is not True), *mounts.arguments]
            if libraries := os.environ.get("LD_LIBRARY_PATH"):  # some builds of Python need it
                options += ["--setenv", "LD_LIBRARY_PATH", libraries]
            orders = _orders(policy, survey, command, _variables(policy, view, mounts, env), os.path.realpath(folder))
            errors, target = _error_stream(stderr, failing, setup)
            launch = _Launch(bubblewrap, options, orders, target, setup)
            closing.enter_context(launch.line)
            launch.descriptors += mounts.descriptors
            child = Child(policy, view, launch, stdin, closing)
        except OSError as error:
            raise _SetUpFailed(f"{error.filename or 'it'}: {(error.strerror or 'failed').lower()}") from None
        child.first, child.undone, child.exposed, child.discarded = survey, undone, exposed, mounts.discarded
        failing.enter_context(child)
        failing.callback(child.close)
        launch.far_end.close()
        listeners = _await_start(child, launch, command[0], folder, closing)
        if not policy.keeps_files:
            closing.callback(child.find_exposed)
        if callable(policy.network):
            from kavach.sandbox.proxy import Proxy

            closing.callback(Proxy(policy.network, listeners).close)
        child.stderr = errors
        failing.pop_all()
        return child


def _error_stream(stderr: int, failing: ExitStack, setup: ExitStack) -> tuple[BinaryIO | None, int]:
    """Our end, if it is a pipe, and the command's. Descriptor 2 is bubblewrap's own until the command starts."""
    if stderr == STDOUT:
        return None, 1
    if stderr == PIPE:
        reading, target = os.pipe()
        ours = failing.enter_context(open(reading, "rb"))  # noqa: SIM115
    else:
        ours, target = None, os.open(os.devnull, os.O_WRONLY) if stderr == DEVNULL else os.dup(stderr)
    setup.callback(os.close, target)
    return ours, target


def _make_missing(policy: Policy, view: View, closing: ExitStack) -> None:
    """What this user cannot make, the command cannot make either."""
    for path in (*hidden_paths(policy), *[f"{path}/" for path in policy.write if not policy.keeps_files]):
        if view.shows(real := os.path.realpath(path)):
            try:
                if path.endswith("/"):
                    placeholders.hold_folder(real, 0o700 if path in hidden_paths(policy) else 0o777, closing)
                elif not os.path.lexists(real) and not is_dotenv(os.path.basename(path)):
                    placeholders.make_file(real)
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR):
                    raise


def _forwarded(policy: Policy) -> list[tuple[str, int]]:
    """The addresses on this machine's loopback that the policy admits."""
    if not callable(admits := policy.network):
        return []
    names = {"127.0.0.1": ("127.0.0.1", "localhost"), "::1": ("::1",)}
    ports = sorted({80, 443, *policy.ports})
    return [(address, port) for port in ports for address in names if any(admits(n, port) for n in names[address])]


def _variables(policy: Policy, view: View, mounts: Mounts, given: Mapping[str, str]) -> dict[str, str]:
    env = dict(given)
    if not policy.keeps_files:
        for name in ("TMPDIR", "TMP", "TEMP", *[f"XDG_{kind}_HOME" for kind in ("CACHE", "DATA", "STATE")]):
            if name in env and not view.can_write(os.path.realpath(env[name])):
                del env[name]
        env.setdefault("TMPDIR", view.temporary_folder())
        if "HOME" not in env or not view.shows(os.path.realpath(env["HOME"])):
            env["HOME"] = view.home
    if callable(policy.network):
        needs_proxy = any(port < _FIRST_OPEN_PORT for _, port in _forwarded(policy))
        env |= dict.fromkeys(("no_proxy", "NO_PROXY"), "" if needs_proxy else ",".join(_LOOPBACK))
        env["NODE_USE_ENV_PROXY"] = "1"
    count = int(text) if (text := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
    for number, (key, value) in enumerate(mounts.git_settings.items(), count):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        env["GIT_CONFIG_COUNT"] = str(number + 1)
    return env


def _orders(policy: Policy, survey: Survey, command: Sequence[str], env: dict[str, str], folder: str) -> object:
    """What `init.main` unpacks."""
    name = command[0]
    programs = [name] if "/" in name else [os.path.join(each, name) for each in os.get_exec_path(env)]
    listeners = [each for each in _forwarded(policy) if each[1] >= _FIRST_OPEN_PORT]
    return (
        list(map(os.fsencode, programs)),
        list(map(os.fsencode, command)),
        {os.fsencode(name): os.fsencode(value) for name, value in env.items()},
        os.fsencode(folder),
        [*listeners, ("127.0.0.1", 0)] if callable(policy.network) else [],
        list(map(os.fsencode, _PROXIES)),
        [(os.fsencode(path), path in survey.hidden) for path in survey.guarded()],
    )


def _await_start(
    child: Child, launch: _Launch, program: str, folder: str, closing: ExitStack
) -> dict[socket.socket, int]:
    """Gives the listeners in the sandbox, each with the port that it stands for."""
    listeners: dict[socket.socket, int] = {}
    may_have_run = False
    while True:
        message, descriptors, _, _ = socket.recv_fds(launch.line, 100, 1)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        word, _, digits = message.partition(b" ")
        if word == b"started" or (may_have_run and not word):
            return listeners
        if word == b"starting":
            may_have_run = True
            child.mount_table = closing.enter_context(open(descriptors[0], "rb", buffering=0))  # noqa: SIM115
        elif word == b"listening":
            listeners[closing.enter_context(socket.socket(fileno=descriptors[0]))] = int(digits)
        elif word == b"failed" and int(digits) == errno.ENOENT and os.path.isabs(program) and os.path.isfile(program):
            raise PermissionError(errno.EACCES, "It or its interpreter is outside what the sandbox may read", program)
        elif word:
            raise OSError(int(digits), os.strerror(int(digits)), program if word == b"failed" else folder)
        else:
            child.wait()
            lines = os.pread(launch.complaints, 10_000, 0).decode(errors="replace").strip().splitlines()
            raise _SetUpFailed(lines[-1] if lines else "bubblewrap ended without a word")


def _bubblewrap() -> str:
    if sys.platform != "linux":
        raise Unavailable("the sandbox needs Linux: run the program there")
    if (path := system.program("bwrap")) is None:
        raise Unavailable("the sandbox needs `bwrap` in /usr/bin or /usr/local/bin: install the package `bubblewrap`")
    return path


def _explained(bubblewrap: str, complaint: str) -> str:
    """Finds the cause of a failure by trying less: first only the namespaces, then also the newer options."""

    def works(*options: str) -> bool:
        words = [bubblewrap, *options, "--proc", "/proc", "--dev", "/dev", bubblewrap, "--version"]
        with Popen(words, env={}, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, pass_fds=[root]) as trial:
            return trial.wait() == 0

    root = os.open("/", os.O_PATH)
    try:
        if not works("--unshare-user", "--unshare-pid", "--unshare-net", "--ro-bind", "/", "/"):
            return (
                f"the sandbox needs user namespaces, which this system refuses ({complaint}): on Ubuntu give `bwrap` "
                "an AppArmor profile that allows `userns`, and in a container allow them in its security options"
            )
        if not works(*_ISOLATION, "--ro-bind-fd", str(root), "/"):
            return f"the sandbox cannot use this `bwrap` ({complaint}): install bubblewrap 0.10 or later"
    except OSError:
        pass
    finally:
        os.close(root)
    return f"the sandbox could not be set up ({complaint})"
