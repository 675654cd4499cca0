"""`Net("host")` on real connections. Every request goes to a loopback server of the test, or to its proxy."""

import io
import json
import random
from urllib.parse import urlsplit

import pytest

from kavach.agents.events import roster, tending
from kavach.interp.console import Console
from kavach.interp.machine import Machine, RunOptions
from kavach.natives.registry import StandardLibrary
from kavach.net.public_web import PublicOnly
from tests.ai.fake_server import FakeServer, says, sends
from tests.ai.harness import checked
from tests.workspace.test_web import PUBLIC, Wired

CALLS = """
use std.agents
use std.cli
use std.http
use std.time
fn get(url: String) -> String { "{http.get(url).status}" catch e => "{e}" }
fn pay(url: String) -> String { "{http.post_json(url, 100).status}" catch e => "{e}" }
"""
OUTSIDE = """
fn job(url: String) -> String uses Net("HOST") { BODY }
for url in cli.args() { print(job(url)) }
"""
HANDLER = """
agent Desk {
    settings AgentSettings(folder: "desk", audit: Audit(format: AuditFormat.JsonLines), mode: AgentMode.MODE)
    can Net("HOST")
    RULES
    on job(url: String) -> String { BODY }
}
const desk = Desk.start()
for url in cli.args() { print(try desk.job(url)) }
for request in agents.waiting() { print("waits: {request.why}") }
"""
NOT_AMONG = "is not among the hosts that"


def run(kavach, program, server, *words, body="get(url)", rules="", mode="Enforce"):
    for mark, text in {"HOST": f"127.0.0.1:{server.port}", "BODY": body, "RULES": rules, "MODE": mode}.items():
        program = program.replace(mark, text)
    result = kavach.run(CALLS + program, *words)
    assert result.code == 0, result.err
    return result.out.splitlines()


def verdicts(kavach):
    lines = (kavach.folder / "desk" / "audit.log").read_text().splitlines()
    return [json.loads(line)["verdict"].partition(f" {NOT_AMONG}")[0] for line in lines]


def moved(status, to):
    return sends(status, headers={"location": to})


@pytest.mark.parametrize("program", [OUTSIDE, HANDLER], ids=["outside", "handler"])
def test_each_redirect_is_judged_before_it_is_sent(kavach, program):
    with FakeServer(sends(200)) as other:
        away = f"http://ann:hunter2@127.0.0.1:{other.port}/hunter2"
        with FakeServer(moved(302, "/b"), sends(204), moved(302, "/b"), moved(303, away)) as server:
            near, far = run(kavach, program, server, "--", server.url, server.url)
            paid, *doubts = run(kavach, program, server, "--", server.url, body="pay(url)")
    assert (near, len(server.requests), other.connections) == ("204", 5, 0)
    assert far.startswith(f'Denied(reason: "127.0.0.1:{other.port} {NOT_AMONG}')
    assert paid.startswith('Unknown(message: "after a redirect, the next request was refused: 127.0.0.1')
    assert "hunter2" not in far + paid
    assert doubts == ["waits: it may have happened"] * (program is HANDLER)


@pytest.mark.parametrize("mode", ["Enforce", "Observe", "Suggest"])
def test_a_refused_request_is_audited_and_asks_nobody(kavach, mode):
    with FakeServer(sends(200)) as server, FakeServer(sends(200)) as other:
        rules, body = 'approve Net by "boss"', "pay(url) + pay(url)"
        (told,) = run(kavach, HANDLER, server, "--", other.url, body=body, rules=rules, mode=mode)
    assert (told.count("Denied"), other.connections) == (2, 0)
    assert verdicts(kavach) == [f"refused: 127.0.0.1:{other.port}"] * 2


def test_a_request_that_a_uses_refuses_in_a_handler_is_audited_and_not_counted(kavach):
    program = HANDLER + 'fn narrow(url: String) -> String uses Net("pay.example") { get(url) }'
    with FakeServer(sends(200)) as server:
        rules, body = "limit Net { count <= 1 per event }", "narrow(url) + get(url)"
        (told,) = run(kavach, program, server, "--", server.url, body=body, rules=rules)
    assert told.endswith('`uses` allows: pay.example")200')
    assert verdicts(kavach) == [f"refused: 127.0.0.1:{server.port}", "allowed"]


@pytest.mark.parametrize("program", [OUTSIDE, HANDLER], ids=["outside", "handler"])
def test_a_dry_run_refuses_what_a_real_one_would(kavach, program):
    with FakeServer(sends(500)) as server, FakeServer(sends(500)) as other:
        near, far = run(kavach, program, server, "--dry-run", "--", server.url, other.url)
    assert (near, NOT_AMONG in far, server.connections) == ("200", True, 0)


def test_a_senders_hosts_still_bind_an_event_that_was_parked(kavach, monkeypatch):
    program = """
    agent Desk {
        settings AgentSettings(folder: "desk")
        can Net
        approve Net.post by "boss"
        on job(near: String, far: String) -> String { pay(near) + " " + get(far) }
    }
    fn send(desk: Desk) -> String ! Error uses Env, Net("HOST") { try desk.job(cli.args()[0], cli.args()[1]) }
    const desk = Desk.start()
    const job = spawn try send(desk)
    while not fs.exists("parked") { time.sleep_ms(5) }
    try agents.answer(agents.waiting()[0].id, true, by: "kim")
    print(try job.wait())
    """
    park = roster.Roster.park

    def park_and_tell(self, chosen):
        park(self, chosen)
        if chosen:
            (kavach.folder / "parked").touch()

    monkeypatch.setattr(tending, "_REST_MS", 0)
    monkeypatch.setattr(roster.Roster, "park", park_and_tell)
    with FakeServer(sends(200)) as server, FakeServer(sends(200)) as other:
        (told,) = run(kavach, "use std.fs\n" + program, server, "--", server.url, other.url)
    assert told.startswith("200 Denied") and other.connections == 0


def test_a_request_that_waits_is_refused_once_its_host_is_taken_from_the_list(kavach):
    leaving = HANDLER.replace(
        "for url in cli.args() { print(try desk.job(url)) }",
        "for url in cli.args() { const job = spawn try desk.job(url)\n"
        "while agents.waiting().is_empty() { time.sleep_ms(5) }\n job.cancel() }",
    )
    with FakeServer(sends(200)) as server, FakeServer(sends(200)) as other:
        how = {"body": "pay(url)", "rules": 'approve Net by "boss"'}
        assert len(run(kavach, leaving, server, "--", server.url, **how)) == 1
        assert run(kavach, leaving, other, **how) == []
    assert server.connections == 0
    assert verdicts(kavach) == [f"refused: 127.0.0.1:{server.port}"]


def test_the_web_tool_and_its_redirects_are_confined():
    program = checked("""
        use std.workspace
        fn read(url: String) -> String uses Net("site.test") { workspace.fetch_text(url) catch error => "{error}" }
        for url in ["http://SITE.test./", "http://inner.test/"] { print(read(url)) }
    """)
    with FakeServer(moved(302, "http://inner.test/")) as server:
        out, wired = io.StringIO(), Wired(server.port, [PUBLIC])
        machine = Machine(program, StandardLibrary(), RunOptions(), Console(out, out))
        network = machine.local(PublicOnly)
        network.resolve, network.connect = wired.resolve, wired.connect
        machine.run(lambda: machine.evaluate(program.main), None)
    assert out.getvalue().count(f"inner.test {NOT_AMONG} `uses` allows: site.test\n") == 2
    assert len(server.requests) == 1


def test_the_model_in_the_manifest_is_not_confined(kavach):
    program = """
    fn greet() -> String ! Error uses Ai, Net("pay.example") { try ask<String>("Hi") }
    print(try greet())
    """
    with FakeServer(says("Hello")) as server:
        manifest = f'[ai]\nprovider = "ollama"\nmodel = "chat"\napi_url = "{server.url}"'
        kavach.write({"kavach.toml": manifest, "src/main.kav": program})
        assert kavach("run")[:2] == (0, "Hello\n")


def odd_addresses(seed, count, port):
    """Each has a good host and a bad one, spelled and joined in ways that parsers read differently."""
    rng = random.Random(seed)
    good = [
        "pay.test",
        "a.shop.test",
        "faß.test",
        "xn--fa-hia.test",
        "bücher.test",
        f"127.0.0.1:{port}",
        f"[::1]:{port}",
    ]
    good += [f"{host}:{port}" for host in ("127.1", "0x7f.0.0.01", "2130706433", "[0:0::0001]")]
    bad = [
        "evil.test",
        "shop.test",
        "myshop.test",
        "fass.test",
        "bucher.test",
        "pay.test:81",
        f"[::ffff:127.0.0.1]:{port}",
    ]
    joints = [
        "@",
        ":x@",
        "\\",
        "\\@",
        "/",
        "/@",
        "#",
        "#@",
        "?",
        "?@",
        ".",
        "%2e",
        "%40",
        "%2f",
        "。",
        "\uff0f",
        "\t",
        ";",
        "",
    ]
    spellings = [str.upper, lambda c: f"%{ord(c) % 256:02x}", lambda c: chr(ord(c) + 0xFEE0), lambda c: c + "\xad"]

    def spelled(host):
        odds = rng.choice([0, 0, 0.1])
        return "".join(rng.choice(spellings)(c) if rng.random() < odds else c for c in host) + rng.choice(["", "", "."])

    for _ in range(count):
        hosts = rng.sample([spelled(rng.choice(good)), spelled(rng.choice(bad))], rng.choice([1, 2, 2]))
        start = rng.choice(["http://"] * 6 + ["https://"] * 2 + ["HTTP://", "http:", "http:/", "http:///", "http:\\\\"])
        yield start + rng.choice(joints).join(hosts) + rng.choice(["", "/", ":80/", ":0443", ":/"])


def test_the_host_that_is_judged_is_the_one_that_the_client_asks_for(kavach, monkeypatch):
    """The client tells a proxy where it would connect, so no name is looked up."""
    program = """
    use std.fs
    use std.json
    fn job(url: String) -> String uses Net("pay.test", "*.shop.test", "faß.test", "xn--bcher-kva.test", "HOST", IPV6) {
        get(url)
    }
    for url in try json.decode<[String]>(try fs.read_text("urls.json")) { print(job(url).starts_with("Denied")) }
    """
    with FakeServer(sends(403)) as proxy:
        monkeypatch.setenv("all_proxy", proxy.url)
        urls = list(odd_addresses(16, 1500, proxy.port))
        kavach.write({"urls.json": json.dumps(urls)})
        denied = run(kavach, program.replace("IPV6", f'"[::1]:{proxy.port}"'), proxy)
    assert len(proxy.requests) == denied.count("false") > 150 and denied.count("true") > 150

    def place(request):
        parts = urlsplit(f"https://{request.path}" if request.method == "CONNECT" else request.path)
        assert urlsplit(f"//{request.headers['host']}").hostname == parts.hostname
        host = parts.hostname.removesuffix(".")
        return "*" if host.endswith(".shop.test") else host, "usual" if parts.port in (None, 80, 443) else parts.port

    named = {(host, "usual") for host in ("pay.test", "*", "xn--fa-hia.test", "xn--bcher-kva.test")}
    assert set(map(place, proxy.requests)) == named | {("127.0.0.1", proxy.port), ("::1", proxy.port)}
