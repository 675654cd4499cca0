"""An approver can read a call: all of it but its secrets."""

import pytest

from tests.ai.fake_server import FakeServer, sends

PROGRAM = """
use std.agents
use std.fs
use std.http
use std.process
use std.time
type E = Denied(reason: String)
capability Pay { fn to(iban: String) ! E }
type Bank: Pay { fn to(self, iban: String) ! E {} }
fn signed(secret key: String, iban: String) -> [String: String] {
    let headers = ["x-account": iban]
    headers["x-mac"] = key.upper()
    headers
}
fn untraced(secret headers: [String: String]) ! Error uses Net { const _ = try http.get("URL", headers: headers) }
agent Desk(secret key: String) {
    settings AgentSettings(folder: "desk", audit: Audit())
    can Pay, Net, Env, Fs, Process
    approve Pay.to by "boss"
    on work(iban: String) ! Error {
        BODY
        try Pay.to(iban)
    }
}
const work = spawn Desk.start(key: "kept-1234", Pay: Bank()).work("DE00EVE0001")
while agents.waiting().is_empty() { time.sleep(1.ms) }
print(agents.waiting()[0].call)
try agents.answer(agents.waiting()[0].id, approved: true, by: "kim")
try work.wait()
"""
PAID = 'Pay.to(iban: "DE00EVE0001")'
MIXED = 'headers: ["x-account": "DE00EVE0001", "x-mac": <secret>])'


@pytest.fixture
def shown(kavach):
    """Gives the request for the payment that follows `body`, and the audit log."""

    def run(body):
        with FakeServer(sends(200, "KEPT-1234")) as server:
            code, out, err = kavach.run(PROGRAM.replace("BODY", body).replace("URL", server.url))
        assert code == 0, err
        return out.strip(), (kavach.folder / "desk/audit.log").read_text()

    return run


@pytest.mark.parametrize(
    "body",
    [
        'const _ = try http.get("URL", headers: ["x-account": iban])',
        'const _ = try http.get("URL", headers: ["Idempotency-Key": iban, "x-author": iban])',
        'const _ = try process.run("true", env: ["ACCOUNT": iban], sandbox: Sandbox.off())',
    ],
)
def test_an_ordinary_value_does_not_become_a_secret(shown, body):
    assert shown(body)[0] == PAID


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('const _ = try http.get("URL", headers: ["x-account": iban, "x-mac": key.upper()])', MIXED),
        ('const _ = try http.get("URL", headers: signed(key, iban))', MIXED),
        ('const made = signed(key, iban)\nconst _ = try (spawn http.get("URL", headers: made)).wait()', MIXED),
        ('try untraced(["x-mac": key.upper()])', 'headers: ["x-mac": <secret>])'),
        ('const _ = try http.get("URL", headers: [iban.lower(): key.upper()])', '["de00eve0001": <secret>])'),
        ('const _ = try http.get("URL", headers: ["Cookie": "a=KEPT-1234; b=1"])', 'headers: ["Cookie": <secret>])'),
    ],
)
def test_only_credentials_and_secrets_are_masked_in_headers(shown, body, expected):
    request, log = shown(body)
    assert request == PAID
    assert expected in log
    assert 'body: "<secret>".bytes()' in log
    assert "KEPT" not in log


def test_text_from_env_is_shown_by_its_source_unless_it_is_a_secret(shown, monkeypatch):
    monkeypatch.setenv("PAYEE", "DE00EVE0001")
    monkeypatch.setenv("KEY", "kept-1234")
    request, log = shown('const _ = try env("PAYEE") + try env("KEY")')
    assert request == 'Pay.to(iban: "<env PAYEE>")'
    assert 'Env.env(name: "KEY") | allowed | "<secret>"' in log


def test_a_body_is_shown_as_text(shown):
    _, log = shown('const _ = try http.post("URL", "to={iban}&key={reveal(key)}".bytes())')
    assert 'body: "to=DE00EVE0001&key=<secret>".bytes())' in log


def test_a_path_is_shown_as_it_would_be_opened(kavach, shown):
    (kavach.folder / "far/away").mkdir(parents=True)
    (kavach.folder / "link").symlink_to("far/away")
    _, log = shown('for path in ["./a", "link/../b", reveal(key)] { try fs.write_text(path, "") }')
    for path in ("a", "far/b", "<secret>"):
        assert f'Fs.write_text(path: "{kavach.folder.resolve()}/{path}"' in log
