"""A small agent that pays into a file, and ways to run it while a test plays the person."""

import json
import os
import pty
import select
import time
from contextlib import contextmanager
from string import Template

PATIENCE = 30  # seconds; only a test that fails waits so long

_PROGRAM = Template("""
$uses
use std.fs
use std.time

type PayError = Unknown | Denied(reason: String)

capability Pay {
    fn send(to: String, amount: Int) -> String ! PayError
}

type Bank: Pay {
    fn send(self, to: String, amount: Int) -> String ! PayError uses Fs, Clock {
        fs.append_text("paid.txt", "{amount}\\n") catch _ => { fail PayError.Unknown }
        while fs.exists("stall") { time.sleep(10.ms) }
        "paid {amount}"
    }
}

agent Desk {
    settings AgentSettings($settings)
    can Pay
    $rules
    on pay(to: String, amount: Int) -> String ! Error $once { $body }
}

fn pay(desk: Desk, to: String, amount: Int) { print(desk.pay(to, amount) catch error => "{error}") }

fn main() ! Error {
    const desk = Desk.start(Pay: Bank())
    $main
}
""")
FINANCE = 'approve Pay.send when amount > 250 by "finance"'
BOTH = 'const _ = [400, 500].parallel_map(amount => pay(desk, "ada", amount))'


def program(main='pay(desk, "ada", 400)', rules=FINANCE, settings="", body="try Pay.send(to, amount)", once=""):
    uses = "use std.agents" if "agents." in main else ""
    return _PROGRAM.substitute(main=main, rules=rules, settings=settings, body=body, once=once, uses=uses)


def project(kavach, *args, manifest="", **parts):
    kavach.write({"kavach.toml": manifest, "src/main.kav": program(*args, **parts)})


def paid(kavach):
    path = kavach.folder / "paid.txt"
    return [int(line) for line in path.read_text().split()] if path.exists() else []


def waiting(kavach, *file):
    code, out, _ = kavach("approvals", "--format", "json", *file)
    assert code == 0
    return json.loads(out)


def eventually(look):
    give_up = time.monotonic() + PATIENCE
    while not (seen := look()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return seen


@contextmanager
def running(kavach, *words, **popen):
    """A real `kavach run`, which is killed on the way out if it is still alive."""
    with kavach.start("run", *words, **popen) as child:
        try:
            yield child
        finally:
            child.kill()


def output(child):
    out, err = child.communicate(timeout=PATIENCE)
    assert child.returncode == 0, err
    return out


class Person:
    """Sits at the other end of a pseudo-terminal."""

    def __init__(self, descriptor, child):
        self.child = child
        self.screen = ""
        self._descriptor = descriptor
        self._read_to = 0

    def sees(self, text):
        """Waits for this text, and gives all that is new up to its end."""
        while (at := self.screen.find(text, self._read_to)) < 0:
            assert select.select([self._descriptor], [], [], PATIENCE)[0], self.screen
            self.screen += os.read(self._descriptor, 1 << 16).decode()
        start, self._read_to = self._read_to, at + len(text)
        return self.screen[start : self._read_to]

    def types(self, text):
        os.write(self._descriptor, text.encode())


@contextmanager
def at_terminal(kavach, *words, typed_ahead=""):
    ours, theirs = pty.openpty()
    os.write(ours, typed_ahead.encode())
    try:
        with running(kavach, *words, stdin=theirs, stderr=theirs, env=os.environ | {"LOGNAME": "pat"}) as child:
            yield Person(ours, child)
    finally:
        os.close(ours)
        os.close(theirs)
