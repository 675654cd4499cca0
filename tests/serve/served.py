"""A real `kavach serve` on loopback, with a token for each right. In a cluster, a worker runs beside it."""

import json
import re
from contextlib import ExitStack, contextmanager

import httpx

from tests.cluster import servers
from tests.cluster.project import manifest_table
from tests.desk import eventually
from tests.durability.launcher import shared_launcher
from tests.ui.site import client

PROGRAM = """
use std.agents
use std.fs
use std.time

type PayError = Declined(code: Int) | Denied(reason: String)
type Part { name: String, parts: [Part] = [], weight: Decimal? }

capability Payments {
    fn refund(customer: String, amount: Decimal) -> String ! PayError
    fn slowly(customer: String) -> String ! PayError
}

type Bank: Payments {
    file: String

    fn refund(self, customer: String, amount: Decimal) -> String ! PayError uses Fs.write {
        if amount == 13 { fail PayError.Declined(51) }
        fs.append_text(self.file, "{customer}\\n") catch error => { fail PayError.Denied("{error}") }
        "paid {amount}"
    }

    fn slowly(self, customer: String) -> String ! PayError uses Fs.read, Fs.write, Clock {
        fs.append_text(self.file, "begun\\n") catch error => { fail PayError.Denied("{error}") }
        while fs.exists("hold") { time.sleep(10.ms) }
        try self.refund(customer, 1)
    }
}

agent Desk {
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    can Payments, Clock, Fs.read
    approve Payments.refund when amount > 250 by "finance"

    /// Pays a customer back.
    on pay(customer: String, amount: Decimal) -> String ! Error { try Payments.refund(customer, amount) }
    on claim(id: Int, customer: String) -> String ! Error once by id { try Payments.refund(customer, 5) }
    on echo(part: Part) -> Part { part }
    on later(customer: String) -> String ! Error {
        time.sleep(150.ms)
        try Payments.refund(customer, 1)
    }
    on twice(customer: String) -> String ! Error {
        const _ = try Payments.slowly(customer)
        try Payments.refund("after", 2)
    }
    on size(path: String) -> Int ! Error { (try fs.read_bytes(path)).len() }
    on divide(by: Int) -> Int { 1 / by }
    on refuse(words: String) ! Error { fail Error(words) }
}

fn main() {
    print("starting")
    agents.serve(Desk.start(Payments: Bank(file: "bank.txt")))
}
"""


class Project:
    def __init__(self, kavach, source=PROGRAM, in_cluster=False, cold=False):
        """A `cold` one starts a new Python, as users do. The others are forked from one that has loaded Kavach."""
        self._cold = cold
        self.kavach = kavach
        self.in_cluster = in_cluster
        self.worker = None
        manifest = '[package]\nname = "desk"\n'
        if in_cluster:
            manifest += manifest_table(servers.shared_temporal())
            kavach.write({".env": f"DATABASE_URL={servers.shared_postgres().new_database()}\n"})
        kavach.write({"kavach.toml": manifest, "src/main.kav": source, "bank.txt": ""})
        rights = {"shop": ["--send"], "ada": ["--role", "finance"], "lee": ["--role", "legal"]}
        rights |= {"rival": ["--send"], "olga": ["--role", "operator"], "watcher": ["--watch"]}
        self.tokens = {name: kavach("token", "new", name, *right).out.strip() for name, right in rights.items()}

    def paid(self):
        return (self.kavach.folder / "bank.txt").read_text().splitlines()

    def audit(self):
        log = self.kavach.folder / "agents/Desk/audit.log"
        return self.kavach("audit").out if self.in_cluster else log.read_text()

    @contextmanager
    def serving(self, *flags):
        with ExitStack() as stack:
            self.child, said = stack.enter_context(self._running("/ui/", "serve", "--port", "0", *flags))
            self.url = re.search(r"http://127.0.0.1:\d+", said)[0]
            if self.in_cluster:
                self.worker, _ = stack.enter_context(self._running("Taking events", "worker"))
                stack.callback(self.worker.wait, 60)
                stack.callback(self.worker.terminate)  # or events would wait a heartbeat for its version of the program
            self.http = stack.enter_context(httpx.Client(base_url=self.url, timeout=60))
            yield self

    @contextmanager
    def _running(self, ready, *words):
        """Gives the process and what it has said, once that holds `ready`."""
        log = self.kavach.folder / f"{words[0]}.log"
        with self._start(words, log) as child:
            try:
                eventually(lambda: ready in log.read_text() or child.poll() is not None)
                assert child.poll() is None, log.read_text()
                yield child, log.read_text()
            finally:
                child.kill()
        assert "Traceback" not in log.read_text()

    def _start(self, words, log):
        with log.open("w") as out:
            if self._cold:
                return self.kavach.start(*words, stdout=out, stderr=out)
        return shared_launcher().server(self.kavach.folder, words, log)

    def bearer(self, who):
        return {"Authorization": f"Bearer {self.tokens[who]}"}

    def page(self, who):
        return client(f"{self.url}/ui/", self.tokens[who])

    def get(self, path, who="shop"):
        return self.http.get(path, headers=self.bearer(who))

    def send(self, handler, headers=(), **arguments):
        return self.http.post(f"/agents/Desk/{handler}", json=arguments, headers=self.bearer("shop") | dict(headers))

    def answer(self, id, who="ada", **body):
        return self.http.post(f"/approvals/{id}", json=body or {"approved": True}, headers=self.bearer(who))

    def end_of(self, location):
        return list(self.stream(location))[-1][1]

    def stream(self, location):
        with self.http.stream("GET", f"{location}/stream", headers=self.bearer("shop")) as reply:
            assert reply.headers["content-type"].startswith("text/event-stream")
            for line in reply.iter_lines():
                if line.startswith("event: "):
                    kind = line.removeprefix("event: ")
                elif line.startswith("data: "):
                    yield kind, json.loads(line.removeprefix("data: "))


ASYNC = {"Prefer": "respond-async"}
