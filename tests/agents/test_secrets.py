"""No secret reaches an audit log, an error or a request for approval, even when a server sends it back."""

import json
from itertools import cycle
from urllib.parse import quote

import pytest

from tests.ai.fake_server import FakeServer

KEY = 'k3y/"Zq81+marker'
PROGRAM = """
use std.agents
use std.fs
use std.http
use std.time
type E = Rejected(why: String) | Denied(reason: String)
type Login { user: String, secret password: String }
capability Shop {
    fn note(text: String) ! E
    fn enter(secret pin: String) -> String ! E
    fn log_in(login: Login) -> String ! E
    fn fetch() -> String ! E
}
type Real: Shop {
    secret key: String
    fn note(self, text: String) ! E { fail E.Rejected(text) }
    fn enter(self, secret pin: String) -> String ! E { reveal(pin) }
    fn log_in(self, login: Login) -> String ! E { reveal(login.password) }
    fn fetch(self) -> String ! E uses Net, Fs.read {
        if reveal(self.key) != "" { return reveal(self.key) }
        echo(fs.read_text("key.txt") catch "") catch ""
    }
}
fn echo(secret key: String) -> String ! Error uses Net {
    try http.get("URL/echo", headers: ["authorization": "Bearer " + key]).text()
}
agent Desk {
    model Model(name: "claude-haiku-5-5", api_url: "URL", api_key_env: "MODEL_KEY", retries: 0, reasks: 0)
    settings AgentSettings(folder: "desk", audit: Audit(format: AuditFormat.FORMAT))
    can Shop, Net, Env, Ai, Fs.read
    approve Shop.note by "boss"
    on work() ! Error {
        const got = SOURCE
        try Shop.note("got {got}")
    }
}
const desk = Desk.start(Shop: Real(key: HELD))
const work = spawn desk.work()
while agents.waiting().is_empty() { time.sleep(1.ms) }
print(agents.waiting())
try agents.answer(agents.waiting()[0].id, approved: true, by: "kim")
try work.wait()
"""
LITERAL = json.dumps(KEY)


async def echo(exchange):
    key = exchange.headers.get("authorization") or exchange.headers.get("x-api-key", "")
    words = f"{key} {quote(key, safe='')} {json.dumps(key)} {exchange.path}"
    if exchange.method == "GET":
        exchange.send(200, words, {"x-seen": key})
    elif b"fail" in exchange.body:
        exchange.fail(400, words)
    else:
        exchange.say(words)


SOURCES = {
    "a secret parameter": f"try Shop.enter({LITERAL})",
    "a secret field": f'try Shop.log_in(Login(user: "ada", password: {LITERAL}))',
    "a header": f"try echo({LITERAL})",
    "a header inside an implementation": "try Shop.fetch()",
    "a field of an implementation": "try Shop.fetch()",
    "a variable": 'try env("SHOP_KEY")',
    "a variable in an address": 'try http.get("URL/?key={http.url_encode(try env("SHOP_KEY"))}").text()',
    "a provider's key in an answer": 'try ask<String>("Hello")',
    "a provider's key in an error": 'ask<String>("Please fail") catch error => "{error}"',
    "a provider's key in an unfit answer": 'String(ask<Int>("Hello")) catch error => "{error}"',
}


@pytest.mark.parametrize(("source", "format"), list(zip(SOURCES, cycle(["Text", "JsonLines"]))))
def test_an_echo_is_masked(kavach, monkeypatch, source, format):
    monkeypatch.setenv("SHOP_KEY", KEY)
    monkeypatch.setenv("MODEL_KEY", KEY)
    kavach.write({"key.txt": KEY})
    held = LITERAL if source == "a field of an implementation" else '""'
    with FakeServer(echo) as server:
        program = PROGRAM.replace("SOURCE", SOURCES[source]).replace("HELD", held)
        code, out, err = kavach.run(program.replace("URL", server.url).replace("FORMAT", format))
    assert code == 1, err
    assert "error: Rejected(why: " in err, err
    log = (kavach.folder / "desk" / "audit.log").read_text()
    for text in (out, err, log):
        assert ("<env SHOP_KEY>" if source.startswith("a variable") else "<secret>") in text
        assert "Zq81" not in text


@pytest.mark.parametrize(
    ("handler", "main"),
    [
        ('panic("bad {key}")', "try desk.work(key)"),
        ('fail Error("bad {key}")', "try desk.work(key)"),
        ('const _ = spawn { panic("bad {key}") }\ntime.sleep(5.ms)', "try desk.work(key)"),
        ("const _ = spawn Int(key)\ntime.sleep(5.ms)", "try desk.work(key)"),
        ("const _ = try env(key)", "try desk.work(key)"),
        ("", 'try desk.work(key)\npanic("bad {key}")'),
    ],
)
def test_a_variable_is_masked_in_what_goes_wrong(kavach, monkeypatch, handler, main):
    monkeypatch.setenv("SHOP_KEY", KEY)
    _, _, err = kavach.run(f"""
        use std.time
        fn fussy(name: String) -> Bool {{ panic("bad {{name}}") }}
        agent Desk {{
            can Env, Clock
            limit Env {{ fussy(name) }}
            on work(key: String) ! Error {{
                {handler}
            }}
        }}
        const key = try env("SHOP_KEY")
        const desk = Desk.start()
        {main}
    """)
    assert "<env SHOP_KEY>" in err
    assert "Zq81" not in err
