"""The natives of the `shell` tool: which commands need no approval, and how one is run.

A command is matched against a prefix only if all of it fits a small grammar of plain words, in which the shell can
find no second command. Whatever the grammar does not know is left to a person.
"""

import os
import re
import selectors
import shlex
from contextlib import ExitStack
from subprocess import STDOUT, Popen
from time import monotonic

from kavach.data import codec
from kavach.interp.effects import may_have_happened
from kavach.interp.errors import Failure
from kavach.interp.machine import make
from kavach.interp.tasks import tasks
from kavach.interp.values import ErrorValue, Record
from kavach.natives import children
from kavach.natives.child_policy import for_shell
from kavach.natives.children import MAX_OUTPUT_BYTES, PLAIN_VARIABLES, CannotStart, exit_status, start, with_notes
from kavach.natives.registry import native
from kavach.sandbox.policy import Policy

_PLAIN_COMMAND = re.compile(r"""(?:[\w \t@%+=:,./^~*?\[\]-]|'[^'\0\n]*'|"[^"$`\\\0\n]*")*+""")
# What programs say when they meet the sandbox, and hardly ever else. Other failures get no note, which would mislead.
_MET_THE_SANDBOX = re.compile(
    "read-only file system|resource busy|network is unreachable|failure in name resolution|could not resolve"
    r"|eai_again|tunnel.* 403|\.env\b.*permission denied",
    re.IGNORECASE,
)
_NOT_INTERACTIVE = {"GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1", "PAGER": "cat", "TERM": "dumb"}
_KEPT_BYTES = 20_000  # of the start of the output, and of its end
_POLL_SECONDS = 0.05


@native("std.workspace.starts_with_words")
def starts_with_words(command: str, prefix: str) -> bool:
    first = _words(prefix)
    return bool(first) and _words(command)[: len(first)] == first


def _words(command: str) -> list[str]:
    command = command.strip(" \t\n")
    return shlex.split(command) if _PLAIN_COMMAND.fullmatch(command) else []


@native("std.workspace.ask_operator")
def ask_operator(call: Record) -> None:
    from kavach.ai.assistant.running import Running

    running = Running.around()
    assert running is not None  # nothing but a run can call a tool
    arguments, why = codec.encode(call.get("arguments")), "the command is not in `allow`"
    if (refusal := running.run.ask_person("operator", call.get("name"), arguments, why, [call])) is not None:
        raise Failure(ErrorValue(f"the command did not run: {refusal}"))


@native("std.workspace.run")
def run(
    program: str, args: list[str], env: dict[str, str], folder: str, timeout: Record, sandbox: Record | None
) -> Record:
    command, given, folder = [program, *args], _NOT_INTERACTIVE | env, folder or os.curdir
    with ExitStack() as killing:
        try:
            policy = for_shell(sandbox, folder)
            child = start(killing, command, PLAIN_VARIABLES.__contains__, given, policy, folder=folder, stderr=STDOUT)
        except CannotStart as error:
            message = str(error) if error.path is None else f"{error.path}: {error}"
            raise Failure(make("std.process.ProcessError.Failed", program, message)) from None
        output, why_killed = tasks.in_thread(lambda: _collect(child, timeout.get("ms") / 1000))
    if why := children.why_killed(child):
        output, why_killed = "", f"{why}. Its output is not shown: see how far it got before you run it again"
    if why_killed or child.wait() < 0:
        may_have_happened()
    status = exit_status(child)
    notes = [_about(policy)] if policy and status and _MET_THE_SANDBOX.search(output) else []
    return make("std.process.Output", status, with_notes(child, output, notes), why_killed)


def _about(policy: Policy) -> str:
    """For the model, so that it does not keep trying."""
    folders = ", ".join([*dict.fromkeys(map(os.path.normpath, policy.write)), "$TMPDIR"])
    never = "`.env`, Git's hooks and settings, or the program that runs you"
    hosts = "any host" if policy.network is True else "only some hosts" if policy.network else "no network"
    return f"a command can write only in {folders}, and never {never}. It reaches {hosts}"


def _collect(child: Popen[bytes], seconds: float) -> tuple[str, str]:
    """The output, and why the child must be killed if it must. What it left in the background is not waited for."""
    assert child.stdout
    deadline, kept, size, why_killed = monotonic() + seconds, bytearray(), 0, ""
    with child.stdout, selectors.PollSelector() as pipe:
        pipe.register(child.stdout, selectors.EVENT_READ)
        while not why_killed:
            has_ended = child.poll() is not None
            if pipe.select(0 if has_ended else _POLL_SECONDS if pipe.get_map() else _POLL_SECONDS / 10):
                chunk = os.read(child.stdout.fileno(), 1 << 16)
                if not chunk:
                    pipe.unregister(child.stdout)
                size += len(chunk)
                kept += chunk
                del kept[_KEPT_BYTES:-_KEPT_BYTES]
            elif has_ended:
                break
            if size > MAX_OUTPUT_BYTES:
                why_killed = f"killed after {MAX_OUTPUT_BYTES // 10**6} MB of output: ask for less"
            elif monotonic() > deadline:
                why_killed = f"killed after {seconds:g} seconds: run a smaller job, and nothing that waits or serves"
    if size > len(kept):
        kept[_KEPT_BYTES:_KEPT_BYTES] = f"\n[{size - len(kept):,} bytes left out]\n".encode()
    return kept.decode(errors="replace"), why_killed
