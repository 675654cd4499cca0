"""A project in a folder of its own, seen from outside: its processes, its ledger of effects, its log and its store."""

import json
import os
import re
import signal
import time
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from kavach.agents import answers
from kavach.agents.stores.rows import Answer, ApprovalRow, EventRow, Remove, Source
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from tests.command import Kavach, Result

WORLD = (Path(__file__).parent / "world.kav").read_text()
AUDITED = "settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))"
PATIENCE = 60  # seconds, which only a hang uses up
LONGEST_PAUSE = 0.04


def desk(body, rules="can Bank, Clock, Console, Random", once=""):
    """A program that sends each of its arguments to a handler with this body, and prints what comes back."""
    return f"""
agent Desk {{
    {AUDITED}
    {rules}
    on job(id: String) -> String ! Error {once} {{
        {body}
    }}
}}

fn main() ! Error {{
    const desk = Desk.start(Bank: World())
    for id in cli.args() {{ print(desk.job(id) catch e => "failed: {{e}}") }}
}}
"""


def until(condition, pause=0.004):
    """The longer it has waited, the less often it looks, which leaves the cores to what it waits for."""
    began = time.monotonic()
    while not (found := condition()):
        waited = time.monotonic() - began
        assert waited < PATIENCE, "it never came to that"
        time.sleep(max(pause, min(waited / 10, LONGEST_PAUSE)))
    return found


class Run:
    def __init__(self, project, number, words, options):
        self._project = project
        self._out, self._err = (project.folder / f"{number}.{stream}" for stream in ("out", "err"))
        self._out.write_text("")  # a copied folder has those of earlier runs
        self._err.write_text("")
        self._code = None
        streams = {"out": self._out.name, "err": self._err.name}
        self._pid = project.launcher.start(
            folder=str(project.folder), words=words, env=project.env, **streams, **options
        )

    @property
    def has_ended(self):
        if self._code is None:
            self._code = self._project.launcher.poll(self._pid)
        return self._code is not None

    @property
    def output(self):
        return self._out.read_text()

    @property
    def errors(self):
        return self._err.read_text()

    @property
    def announced(self):
        """The ids of the requests that it has asked people to answer."""
        return re.findall(r"`kavach approve (\S+) --as", self.errors)

    def until(self, condition):
        until(lambda: condition() or self.has_ended)
        assert condition(), self.end()
        return self

    def request(self, number=1):
        """Waits until it has asked this many times, and gives that request."""
        self.until(lambda: len(self.announced) >= number)
        return next(request for request in self._project.waiting() if request.id == self.announced[number - 1])

    def send(self, number=signal.SIGKILL):
        if not self.has_ended:
            os.kill(self._pid, number)

    def stop(self, number=signal.SIGKILL):
        self.send(number)
        return self.end()

    def end(self):
        until(lambda: self.has_ended)
        return Result(self._code, self.output, self.errors)


class Project:
    def __init__(self, launcher, folder):
        self.launcher = launcher
        self.folder = Path(folder)
        self.env = {}
        self.store = self.folder / "agents" / "Desk" / FILE_NAME
        self._runs = count()

    def install(self, program):
        manifest = '[package]\nname = "desk"\nversion = "0.1.0"\n'
        Kavach(self.folder).write({"kavach.toml": manifest, "src/main.kav": WORLD + program})

    def command(self, *words, **options):
        return Run(self, next(self._runs), words, options)

    def do(self, *words):
        return self.command(*words).end()

    @contextmanager
    def live(self):
        """Inside, a send is run. Afterwards all that was started has been killed."""
        yield
        self.launcher.kill_all()

    def start(self, *args, **options):
        return self.command("run", "--", *args, **options)

    def run(self, *args, **options):
        return self.start(*args, **options).end()

    def set(self, name):
        (self.folder / name).touch()

    def unset(self, name):
        (self.folder / name).unlink()

    def cut_off(self, effect, *args, by=signal.SIGKILL, **options):
        """Runs the program, and stops it in the middle of an effect such as `pay a`."""
        self.set(hold := f"hold-{effect.split()[1]}")
        before = self.effects().count(effect)
        result = self.start(*args, **options).until(lambda: self.effects().count(effect) > before).stop(by)
        self.unset(hold)
        return result

    def ledger(self):
        """The method, id and call key of each effect."""
        path = self.folder / "ledger.txt"
        return [tuple(line.split()) for line in path.read_text().splitlines()] if path.exists() else []

    def effects(self):
        return [" ".join(line[:2]) for line in self.ledger()]

    def audit(self):
        logs = sorted(self.folder.glob("agents/*/audit.log"))
        return [json.loads(line) for log in logs for line in log.read_text().splitlines()]

    def rows(self, table, **equal):
        found = []
        for path in sorted(self.folder.glob(f"agents/*/{FILE_NAME}")):
            with closing(SqliteStore(str(path))) as store:
                found += store.find(table, **equal)
        return found

    def unended(self):
        return [row for row in self.rows(EventRow) if row.ended is None]

    def waiting(self):
        return self.rows(ApprovalRow, answer="")

    def answer(self, request, answer="approved", result=None):
        with closing(SqliteStore(str(self.folder / "agents" / request.agent / FILE_NAME))) as store:
            answers.give(store, request, Answer(request.id, answer, "olga", result=json.dumps({"ok": result})), 0)

    def lose_sources(self):
        """As in a store of a release that kept none."""
        self.change(*[Remove(Source, "version", source.version) for source in self.rows(Source)])

    def change(self, *changes):
        with closing(SqliteStore(str(self.store))) as store:
            store.commit(changes)
