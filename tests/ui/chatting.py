"""A served desk to chat with, which can be killed and started again at the same address."""

import asyncio
import os
import re
import threading
from contextlib import ExitStack, contextmanager

import httpx

from tests.ai.fake_server import FakeServer
from tests.ai.test_requests import END, HEAD, START, events, piece
from tests.desk import eventually
from tests.ui.site import client, started, token

PROGRAM = """
use std.agents
use std.assistant
use std.fs
use std.time

type PayError = Unknown | Declined(code: Int) | Denied(reason: String)
type Quote { item: String, price: Decimal }

capability Payments {
    fn refund(customer: String, amount: Int) -> String ! PayError
}

/// It loses its reply to a refund of 7, and declines one of 13.
type Bank: Payments {
    fn refund(self, customer: String, amount: Int) -> String ! PayError uses Fs.write {
        fs.append_text("bank.txt", "{customer} {amount}\\n") catch _ => { fail PayError.Unknown }
        if amount == 7 { fail PayError.Unknown }
        if amount == 13 {
            agents.nothing_happened()
            fail PayError.Declined(51)
        }
        "paid {amount} to {customer}"
    }
}

fn pay(customer: String, text: String) -> String ! Error {
    try Payments.refund(customer, Int(text) catch _ => { fail Error("I need an amount.") })
}

agent Desk {
    can Ai, Clock, Payments
    limit Payments.refund { amount <= 1_000 }
    approve Payments.refund when amount > 250 by "finance"
    approve Payments.refund when amount == 99 by "legal" within 1.ms

    /// Pays a customer back.
    on refund(customer: String, text: String) -> String ! Error { try pay(customer, text) }
    on talk(customer: String, text: String) -> String ! Error {
        const first = try Assistant().run<String>(text, conversation: customer)
        const receipt = try Payments.refund(customer, 300)
        try ask<String>("{first.output} {receipt}")
    }
    on both(text: String) -> String ! Error {
        const (dropped, first) = (spawn ask<String>("dropped|."), spawn ask<String>("one|two"))
        const _ = try Assistant().run<String>(text)
        dropped.cancel()
        const _ = try Payments.refund("both", 1)
        const _ = try first.wait()
        try Payments.refund("both", 300)
    }
    on claim(customer: String, text: String) -> String ! Error once by customer within 1.ms { try pay(customer, text) }
    on order(customer: String, text: String) -> String ! Error once by customer { try pay(customer, text) }
    on queue(customer: String, text: String) -> String ! Error in turn by customer { try pay(customer, text) }
    on retry(customer: String, text: String) -> String ! Error {
        pay(customer, text) catch _ => try pay(customer, text)
    }
    on twice(customer: String, text: String) -> String ! Error {
        const _ = try pay(customer, "1")
        try pay(customer, text)
    }
    on unlock(customer: String, secret key: String, secret pin: String) -> String ! Error {
        try pay(customer, "{reveal(key.len() + pin.len())}")
    }
    on quote(text: String, times: String = "1") -> [Quote] {
        (0..(Int(times) catch 1)).map(_ => Quote(item: text, price: 0.10000000000000000001))
    }
    on greet(name: String = "you", text: String = "") -> String { "Hello, {name}" }
    on crash(text: String) -> Int { 1 / (text.len() - 1) }
    on slip(customer: String, text: String) -> Int ! Error { 1 / ((try pay(customer, text)).len() * 0) }
    on nap(text: String) { time.sleep(1.hours) }
    on listen(text: String) -> String? { agents.wait_for<String>(text, within: 1.hours) }
    on count(number: Int) -> Int { number }
}

agent Kiosk {
    settings AgentSettings(journal: false, state: false)
    can Payments
    on refund(customer: String, text: String) -> String ! Error { try pay(customer, text) }
}

fn main() {
    agents.serve(Desk.start(Payments: Bank()))
    agents.serve(Kiosk.start(Payments: Bank()))
}
"""


class Model:
    """Streams what a prompt has before its `|`, and the rest once `go` is set. To `down` it answers 503."""

    def __init__(self):
        self.go = threading.Event()

    async def __call__(self, exchange):
        content = exchange.json["messages"][-1]["content"]
        prompt = content if isinstance(content, str) else content[0]["text"]
        if prompt == "down":
            return exchange.fail(503, "overloaded", {"retry-after": 0})
        first, _, rest = prompt.partition("|")
        exchange.writer.write(HEAD + START + events(*map(piece, first)))
        while rest and not self.go.is_set():
            await asyncio.sleep(0.01)
        exchange.writer.write(events(*map(piece, rest), *END))
        exchange.writer.close()


class Shop:
    def __init__(self, kavach, model):
        self.kavach, self.model, self.port = kavach, model, 0
        rights = {"shop": ["--send"], "rival": ["--send"], "pat": ["--role", "finance"]}
        rights |= {"olga": ["--role", "operator", "--watch"]}
        self.tokens = {name: token(kavach, name, *right) for name, right in rights.items()}
        self._running = ExitStack()

    def start(self):
        self.address = self._running.enter_context(started(self.kavach, "serve", "--port", str(self.port)))
        self.port = re.search(r":(\d+)/", self.address)[1]
        self.http = self._running.enter_context(httpx.Client(base_url=self.address.removesuffix("ui/"), timeout=60))

    def kill(self):
        self._running.close()

    def restart(self):
        self.kill()
        self.start()

    def page(self, who="shop"):
        return client(self.address, self.tokens[who])

    def post(self, who, path, **body):
        reply = self.http.post(path, json=body, headers={"Authorization": f"Bearer {self.tokens[who]}"})
        assert reply.status_code == 200, reply.text

    def requests(self, customer=None):
        listed = self.http.get("approvals", headers={"Authorization": f"Bearer {self.tokens['olga']}"}).json()
        return [request["id"] for request in listed if not customer or f'"{customer}"' in request["call"]]

    def answer(self, customer=None, approved=True, **more):
        self.post("pat", f"approvals/{eventually(lambda: self.requests(customer))[0]}", approved=approved, **more)

    def paid(self, customer):
        lines = (self.kavach.folder / "bank.txt").read_text().splitlines()
        return [int(line.split()[1]) for line in lines if line.split()[0] == customer]


@contextmanager
def shop_in(kavach):
    model = Model()
    with FakeServer(model) as server:
        manifest = f'[ai]\nprovider = "anthropic"\nmodel = "small"\napi_url = "{server.url}"\n'
        kavach.write({"kavach.toml": manifest, "src/main.kav": PROGRAM, "bank.txt": ""})
        kavach.write({".env": "ANTHROPIC_API_KEY=not-a-real-key\n"})
        shop = Shop(kavach, model)
        try:
            shop.start()
            yield shop
        finally:
            shop.kill()


class Message:
    """A message of the chat, as a browser keeps it. `page` is a client that is logged in."""

    def __init__(self, page, to, **arguments):
        self.page, (agent, handler) = page, to.split(".")
        self._sender = page.get("frame").json()["you"]["name"]
        ticket = self._ask([])["tickets"][agent]
        self.body = {"agent": agent, "handler": handler, "key": os.urandom(16).hex(), "ticket": ticket}
        self.body["arguments"] = arguments

    def _ask(self, messages):
        reply = self.page.post("chat/news", json={"sender": self._sender, "messages": messages})
        assert reply.status_code == 200, reply.text
        return reply.json()

    def post(self, **changes):
        return self.page.post("chat/send", json={"sender": self._sender} | self.body | changes)

    def send(self):
        assert (reply := self.post()).status_code == 200, reply.text
        return self

    def news(self, **changes):
        return self._ask([self.body | changes])["news"][0]

    def once(self, test):
        """Its news, as soon as that passes the test."""
        return eventually(lambda: test(news := self.news()) and news)

    def ending(self):
        return self.once(lambda news: "waits" not in news)

    def waits_for(self, *kinds):
        return self.once(lambda news: tuple(wait["kind"] for wait in news.get("waits", [])) == kinds)
