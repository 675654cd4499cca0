"""The first process in a sandbox. It starts the command, and tells Kavach how that went, over a socket.

When it ends, Linux kills all else in the sandbox. It ends when the command does, or when Kavach's end of the socket
closes, as it does however Kavach dies. Bubblewrap's own first process would report a signal as an exit code, and would
die with the thread that started it.

Linux takes a mount away when its file is replaced or removed from outside. So this process also ends, and kills the
command first, when a protected path has lost its mount.

It runs as a script, and imports only modules written in C, so that it starts fast. A message is one datagram:

| From | Message | Means |
|---|---|---|
| here | `listening PORT`, with a socket | a listener on the sandbox's loopback. Port 0 is for the proxy |
| here | `starting`, with the table of mounts | the sandbox is set up. From now on the command may have run |
| here | `started`, or `failed ERRNO`, or `lost ERRNO` | the command runs, or its program or its folder is at fault |
| here | `ended CODE` | negative for a signal |
| here | `exposed INDEX` | the command was killed, as that one of the guarded paths lost its mount |
| Kavach | one byte | a signal for the command's process group |
"""

import _ctypes
import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix
import select
import sys

_PR_SET_DUMPABLE = 4
_ENOENT, _ENOTDIR = 2, 20
_F_NOTIFY, _EACH_NEW_OR_LOST_NAME = 1026, 0x80000000 | 4 | 8  # DN_MULTISHOT, DN_CREATE and DN_DELETE


class _Int(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "i"


class _Function(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL
    _restype_ = _Int


class _Library:
    _handle = _ctypes.dlopen(None)  # type: ignore[arg-type]


def _forbid_tracing() -> None:
    """The command runs as the same user, and could otherwise take this process over and keep it alive."""
    if _Function(("prctl", _Library))(_PR_SET_DUMPABLE, 0, 0, 0, 0):  # type: ignore[arg-type]
        sys.exit("the first process cannot be protected")


class _Guard:
    """Finds a protected path that has lost its mount. Each path comes with whether it is a hidden one."""

    def __init__(self, paths: list[tuple[bytes, bool]]) -> None:
        self._paths = [(path, _as_in_table(path), is_hidden) for path, is_hidden in paths]
        self.table = open("/proc/self/mounts", "rb", buffering=0)  # noqa: SIM115
        # Some editors rename the old file. Its mount goes along, and `poll` reports no change in the table. So the
        # folders send SIGIO. Unlike inotify, that has no limit for each user, and takes no time to close.
        _signal.signal(_signal.SIGIO, lambda *_: None)
        control = _Function(("fcntl", _Library))  # type: ignore[arg-type]
        for folder in {path.rpartition(b"/")[0] or b"/" for path, _ in paths}:
            try:
                control(posix.open(folder, posix.O_RDONLY | posix.O_DIRECTORY), _F_NOTIFY, _EACH_NEW_OR_LOST_NAME)
            except OSError:
                continue

    def exposed(self) -> int | None:
        """A hidden file that is gone has nothing to show until it is back. A read-only one could be made anew."""
        self.table.seek(0)
        mounted = {line.split(b" ")[1] for line in self.table.read().split(b"\n")[:-1]}
        for index, (path, listed, is_hidden) in enumerate(self._paths):
            if listed not in mounted and (not is_hidden or posix.access(path, posix.F_OK)):
                return index
        return None


def _as_in_table(path: bytes) -> bytes:
    for byte in b"\\ \t\n":
        path = path.replace(bytes([byte]), b"\\%03o" % byte)
    return path


def _hand_over(kavach: _socket.socket, message: bytes, descriptor: int) -> None:
    kavach.sendmsg([message], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor.to_bytes(4, sys.byteorder))])


def _listen(kavach: _socket.socket, address: str, port: int) -> int:
    listener = _socket.socket(_socket.AF_INET6 if ":" in address else _socket.AF_INET)
    listener.bind((address, port))
    listener.listen(128)
    _hand_over(kavach, b"listening %d" % port, listener.fileno())
    bound: int = listener.getsockname()[1]
    listener.close()
    return bound


def _become(programs: list[bytes], command: list[bytes], env: dict[bytes, bytes], folder: bytes) -> bytes:
    """Returns only if it cannot, with the message that says why."""
    posix.setsid()
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    try:
        posix.chdir(folder)
    except OSError as error:
        return b"lost %d" % (error.errno or 0)
    cause = _ENOENT
    for program in programs:
        try:
            posix.execve(program, command, env)
        except OSError as error:
            cause = error.errno or 0 if cause in (_ENOENT, _ENOTDIR) else cause
    return b"failed %d" % cause


def _watch(kavach: _socket.socket, child: int, woken: int, guard: _Guard) -> None:
    waiting = select.poll()
    waiting.register(guard.table, select.POLLPRI)
    for descriptor in (kavach.fileno(), woken):
        waiting.register(descriptor, select.POLLIN)
    while (index := guard.exposed()) is None:
        while (ended := posix.waitpid(-1, posix.WNOHANG))[0]:
            if ended[0] == child:
                kavach.send(b"ended %d" % posix.waitstatus_to_exitcode(ended[1]))
                return
        for descriptor, _ in waiting.poll():
            if descriptor == woken:
                posix.read(woken, 4096)
            elif descriptor == kavach.fileno():
                if not (number := kavach.recv(1)):
                    return
                posix.killpg(child, number[0])
    posix.kill(-1, _signal.SIGKILL)  # all else in the sandbox, and sooner than by ending
    kavach.send(b"exposed %d" % index)


def main(line: int, orders: int, stderr: int) -> None:
    if posix.getpid() != 1:
        sys.exit("it runs only as the first process of a sandbox")
    _forbid_tracing()
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)  # a first process gets only the signals that it handles
    kavach = _socket.socket(fileno=line)
    programs, command, env, folder, listeners, proxy_names, guarded = marshal.loads(posix.read(orders, 1 << 30))
    for address, port in listeners:
        bound = _listen(kavach, address, port)
        if port == 0:
            env.update(dict.fromkeys(proxy_names, b"http://127.0.0.1:%d" % bound))
    posix.dup2(stderr, 2)
    for name in posix.listdir("/proc/self/fd"):
        if int(name) > 2 and int(name) != line:
            posix.closerange(int(name), int(name) + 1)
    posix.set_inheritable(line, False)
    woken, wake = posix.pipe2(posix.O_CLOEXEC | posix.O_NONBLOCK)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    failure, fail = posix.pipe()
    _hand_over(kavach, b"starting", posix.open("/proc/self/mounts", posix.O_RDONLY))
    guard = _Guard(guarded)
    if (child := posix.fork()) == 0:
        try:
            posix.write(fail, _become(programs, command, env, folder))
        finally:
            posix._exit(127)
    posix.close(fail)
    why = posix.read(failure, 100)
    kavach.send(why or b"started")
    if not why:
        _watch(kavach, child, woken, guard)


if __name__ == "__main__":
    try:
        main(*map(int, sys.argv[1:]))
    except ConnectionError:  # Kavach is gone
        posix._exit(1)
    posix._exit(0)
