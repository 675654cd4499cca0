"""A known secret that a service sends back reaches no model, no client and no file."""

import json
from base64 import b64encode
from urllib.parse import quote

import pytest

from kavach.agents.journal import echoes
from kavach.agents.masking import Masks
from tests.ai.fake_server import FakeServer, anthropic_reply
from tests.serve.served import ASYNC, Project

KEY, CARD, MADE = "sk/live+Zq81marker", "4111111111111111", "made-Yw72marker"
PRELUDE = """
use std.agents
use std.assistant
use std.http
use std.time
type E = Denied(reason: String)
capability Shop { fn look() -> String ! E }
type Real: Shop { fn look(self) -> String ! E uses Net { echo("made-" + "Yw72mar" + "ker") catch "" } }
fn fetch(secret key: String) -> Response ! HttpError {
    try http.get("URL/echo", headers: ["authorization": "Bearer " + key, "x-city": "Rotterdam"])
}
fn echo(secret key: String) -> String ! HttpError { try fetch(key).text() }
const MODEL = Model(name: "claude-haiku-5-5", api_url: "URL", api_key_env: "MODEL_KEY")
"""
DESK = """
agent Desk(secret key: String) {
    model MODEL
    settings AgentSettings(folder: "desk", audit: Audit())
    can Ai, Net, Env, Shop
    approve Net.post when url.ends_with("/wait") by "finance"
    on work(id: Int, secret card: String) -> String ! Error once by id { BODY }
}
"""
START = 'Desk.start(key: try env("SHOP_KEY"), Shop: Real())'
SEND = f'fn main() ! Error {{ print(try {START}.work(1, try env("CARD"))) }}'


class World:
    """A service that echoes its key, a bank, and a model that repeats what its tool gave."""

    def __init__(self):
        self.prompts, self.posts = [], []
        self.quoted = str

    async def answer(self, exchange):
        if exchange.path == "/echo":
            exchange.send(401, f"bad {self.quoted(exchange.headers['authorization'])} in {exchange.headers['x-city']}")
        elif exchange.path == "/v1/messages":
            self.prompts.append(exchange.body.decode())
            last = exchange.json["messages"][-1]["content"][-1]
            use = {"type": "tool_use", "id": "c", "name": "look", "input": {}}
            if isinstance(last, dict) and last["type"] == "tool_result":
                exchange.say(json.dumps(last["content"]))
            else:
                exchange.send(200, anthropic_reply("", "tool_use") | {"content": [use]})
        else:
            self.posts.append(exchange.body.decode())
            exchange.send(200, "paid")

    def program(self, *parts, body=""):
        return "".join([PRELUDE, *parts]).replace("BODY", body).replace("URL", self.url)


@pytest.fixture
def world(monkeypatch):
    for name, value in {"SHOP_KEY": KEY, "CARD": CARD, "MODEL_KEY": "model-Xv63marker", "CITY": "Rotterdam"}.items():
        monkeypatch.setenv(name, value)
    world = World()
    with FakeServer(world.answer) as server:
        world.url = server.url
        yield world


def holds(data, secret):
    """As it is, or anywhere inside base64."""
    data, secret = data if isinstance(data, bytes) else data.encode(), secret.encode()
    return any(form in data for form in [secret, *[b64encode(secret[at:])[:-4] for at in range(3)]])


def files_with(kavach, *secrets):
    files = list((kavach.folder / "desk").iterdir())
    assert len(files) >= 3
    return [(path.name, secret) for path in files for secret in secrets if holds(path.read_bytes(), secret)]


TOOLS = {
    "text": "try echo(mine)",
    "bytes": "try fetch(mine)",
    "an error": 'if mine != "" { fail Error(try echo(mine)) }',
    "a long text": '"x".repeat(24_965) + (try echo(mine)) + "x".repeat(50_000)',
}


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("in_agent", [True, False])
def test_a_model_gets_no_echo_from_a_tool(kavach, world, tool, in_agent):
    ask = f'try ask<String>("Look.", model: MODEL, tools: [Tool.of(() => {{ {TOOLS[tool]} }}, name: "look")])'
    outside = f'fn main() ! Error {{\nconst mine = try env("SHOP_KEY")\nprint({ask}) }}'
    parts = (DESK, SEND) if in_agent else (outside,)
    code, out, err = kavach.run(world.program(*parts, body=f"const mine = key\n{ask}"))
    assert code == 0, err
    assert holds(out, "Bearer <sec")
    assert not any(holds(text, "sk/live") or holds(text, "Zq81marker") for text in [out, *world.prompts])


def test_ordinary_text_reaches_the_model(kavach, world):
    tool = 'Tool.of(() => "{try env("CITY")}: {try echo(mine)}", name: "look")'
    body = f'const mine = key\ntry ask<String>("Look.", tools: [{tool}])'
    assert "Rotterdam: bad Bearer <secret> in Rotterdam" in kavach.run(world.program(DESK, SEND, body=body)).out


@pytest.mark.parametrize("end", ["said", "if id == 1 { fail Error(said) }\nsaid"])
def test_no_file_holds_a_secret_once_its_event_has_ended(kavach, world, end):
    body = f"""
        const said = (try echo(key)) + (try echo(card)) + (try Shop.look())
        const clerk = Assistant(tools: [Tool.of(() => said, name: "look")])
        const _ = try clerk.run<String>("About {{said}}", conversation: "c")
        {end}
    """
    source = world.program(DESK, SEND, body=body)
    first = kavach.run(source)
    assert "Rotterdam" in first.out + first.err
    assert files_with(kavach, "Zq81marker", CARD, MADE) == []
    again = kavach.run(source)
    assert (again.out + again.err).count("<secret> in Rotterdam") == 3


def test_a_recording_holds_no_echo_from_a_tool(kavach, world):
    body = 'const mine = key\ntry ask<String>("Look.", tools: [Tool.of(() => try echo(mine), name: "look")])'
    code, _, err = kavach.run(world.program(DESK, SEND, body=body), "--record", "recorded.json")
    assert code == 0, err
    assert "Bearer <secret>" in (kavach.folder / "recorded.json").read_text()
    assert files_with(kavach, "Zq81marker") == []


def test_a_revealed_secret_and_an_issued_token_stay_in_a_stored_result(kavach, world):
    body = """
        const token = try http.get("URL/token").text() + "-token"
        const _ = try http.get("URL/use", headers: ["authorization": token, "x-key": key])
        "{reveal(key)} {token}"
    """
    source = world.program(DESK, SEND, body=body)
    assert [kavach.run(source).out for _ in range(2)] == [f"{KEY} paid-token\n"] * 2


QUOTERS = {
    "in part for a URL": lambda text: quote(text, safe="/ <:>"),
    "for JSON": lambda text: text.replace("+", "\\u002B").replace("-", "\\u002d"),
    "for HTML": lambda text: text.replace("+", "&#43;").replace("-", "&#x2d;"),
}


@pytest.mark.parametrize("quoter", QUOTERS)
def test_an_echo_is_masked_however_it_is_quoted(kavach, world, quoter):
    world.quoted = QUOTERS[quoter]
    body = """
        const said = "{try echo(key)}, {try Shop.look()}, {try fetch(key)}"
        const _ = try ask<String>("Look.", tools: [Tool.of(() => said, name: "look")])
        if id == 1 { fail Error(said) }
        said
    """
    err = kavach.run(world.program(DESK, SEND, body=body)).err
    for text in err, world.prompts[-1]:
        assert text.count("<secret> in Rotterdam") == 2
        assert f"<secret>{b' in Rotterdam'.hex()})" in text
    assert files_with(kavach, "marker", b"marker".hex()) == []


def test_a_journal_that_has_only_places_in_spellings_is_replayed():
    masks = Masks()
    masks.secrets.keep(KEY, "agent key 0")
    stored = {"ok": "<secret:1> <secret:0>", "echoes": [], "secrets": ["0 agent key 0", "1 agent key 0"]}
    assert json.loads(echoes.from_journal(json.dumps(stored), masks)) == {"ok": f"sk%2Flive%2BZq81marker {KEY}"}


@pytest.mark.parametrize(
    ("key", "quoted"),
    [(KEY, str), ("rotated-marker", str), (KEY, QUOTERS["for JSON"]), ("new/key+marker", QUOTERS["for HTML"])],
)
def test_a_replay_gets_echoes_whole_and_still_masks_them(kavach, world, monkeypatch, key, quoted):
    world.quoted = quoted
    body = """
        const said = (try echo(key)) + " <secret:0> " + (try Shop.look())
        const forged = try http.get("URL/echo", headers: ["authorization": "<secret:0>" + key, "x-city": ""]).text()
        const _ = try http.post("URL/note", said.bytes())
        const _ = try http.post("URL/wait", "".bytes())
        const _ = try http.post("URL/pay", (said + forged).bytes())
        try ask<String>("Look.", tools: [Tool.of(() => said, name: "look")])
    """
    leave = f"""fn main() ! Error {{
        const desk = {START}
        const work = spawn desk.work(1, "")
        while agents.waiting().is_empty() {{ time.sleep(1.ms) }}
        work.cancel()
    }}"""
    answer = f"""fn main() ! Error {{
        const desk = {START}
        try agents.answer(agents.waiting()[0].id, approved: true, by: "kim")
        print(try desk.work(1, ""))
    }}"""
    assert "waiting for finance" in kavach.run(world.program(DESK, leave, body=body)).err
    assert files_with(kavach, "Zq81marker") == []
    monkeypatch.setenv("SHOP_KEY", key)
    code, out, err = kavach.run(world.program(DESK, answer, body=body))
    assert code == 0, err
    said = f"bad Bearer {quoted(key)} in Rotterdam <secret:0> bad Bearer {quoted(MADE)} in Rotterdam"
    assert world.posts[1:] == ["", f"{said}bad <secret:0>{quoted(key)} in "]
    assert "marker" not in out + "".join(world.prompts)
    assert files_with(kavach, "marker") == []


def test_an_event_never_forgets_its_own_secrets(kavach, world):
    body = """
        for n in 0..300 { const _ = try http.get("URL/use", headers: ["authorization": "Bearer passing-{n}"]) }
        const _ = try http.get("URL/use?{reveal(card)}")
        ""
    """
    source = world.program(DESK, SEND.replace('try env("CARD")', '"41111111" + "11111111"'), body=body)
    assert kavach.run(source).code == 0
    assert files_with(kavach, CARD) == []


def test_a_client_gets_no_echo(kavach, world, in_cluster):
    body = """
        const said = "{try env("CITY")}: {try echo(card)}, {try Shop.look()}"
        if id == 3 { fail Error(said) }
        said
    """
    source = world.program(DESK, f"fn main() ! Error {{ agents.serve({START}) }}", body=body)
    project = Project(kavach, source, in_cluster)
    masked = "Rotterdam: bad Bearer <secret> in Rotterdam, bad Bearer <secret> in Rotterdam"
    with project.serving():
        assert masked in project.send("work", id=1, card=CARD).text
        streamed = project.send("work", ASYNC, id=2, card=CARD).headers["location"]
        assert project.end_of(streamed)["result"] == masked
        failed = project.send("work", id=3, card=CARD)
    with project.serving():
        assert project.get(streamed).json()["result"] == masked
        for text in failed.text, project.get(f"/events/{failed.json()['event']}").text:
            assert "Bearer <secret>" in text
            assert CARD not in text and MADE not in text
