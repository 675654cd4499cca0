"""A refund desk with a scripted model, and the page over it."""

import re
from contextlib import contextmanager

import httpx
import pytest

from tests.ai.fake_server import FakeServer

MARKUP = '<img src="x" onerror="document.title=1"><b>Sorry</b>'

_DESK = """
use std.agents

type PayError = Denied(reason: String)

capability Payments {
    fn refund(customer: String, amount: Decimal) -> String ! PayError
}

type Bank: Payments {
    fn refund(self, customer: String, amount: Decimal) -> String ! PayError { "receipt for {amount}" }
}

const DAILY = 2_000

agent Desk {
    can Ai, Payments.refund

    limit Payments.refund {
        sum(amount) <= DAILY per day
        count <= 3 per week by customer
    }
    limit Ai { tokens <= 200_000 per day }
    approve Payments.refund when amount > 250 by "finance" within 2.days

    on claim(customer: String, note: String) -> String ! Error {
        const amount = try ask<Decimal>("How many euros does this note ask for? {note}")
        const receipt = try Payments.refund(customer, amount)
        try ask<String>("Write to {customer} about {receipt}.")
    }
}

fn main() ! Error {
    const desk = Desk.start(Payments: Bank())
    MAIN
}
"""
CLAIM = 'print(try desk.claim("ada", "Please return my 400 euros."))'
SERVE = "agents.serve(desk)"


@contextmanager
def desk(kavach, *steps, main=CLAIM):
    with FakeServer(*steps) as model:
        manifest = f'[ai]\nprovider = "ollama"\nmodel = "small"\napi_url = "{model.url}"\n'
        source = _DESK.replace("MAIN", main)
        source = source if "agents." in main else source.replace("use std.agents", "")
        kavach.write({"kavach.toml": manifest, "src/main.kav": source})
        yield model


@contextmanager
def started(kavach, *words):
    """Gives the page's address, as `kavach ui` or `kavach serve` prints it."""
    with kavach.start(*words) as child:
        try:
            said = ""
            for line in child.stdout if words[0] == "ui" else child.stderr:
                said += line
                if found := re.search(r"http://\S+/(#login=\S+|ui/)", line):
                    yield found[0]
                    return
            pytest.fail(said + child.stderr.read())
        finally:
            child.kill()


def token(kavach, *words):
    code, out, err = kavach("token", "new", *words)
    assert code == 0, err
    return out.strip()


@contextmanager
def client(address, secret=None):
    """Logged in with the secret, or else with the code in the address."""
    base, _, code = address.partition("#login=")
    with httpx.Client(base_url=f"{base}api/", trust_env=False, timeout=30) as http:
        http.headers["x-kavach-session"] = http.post("login", json={"secret": secret or code}).json()["key"]
        yield http


def give_answer(http, request, headers=None, **body):
    """Answers a request that the page has listed or shown."""
    return http.post(f"requests/{request['id']}/answer", json={"asked": request["asked"]} | body, headers=headers)
