"""`mail.send` against aiosmtpd."""

import email
import json
import random
import re
import socket
import threading
from base64 import b64encode

import pytest

from kavach.natives.mail import writing
from kavach.natives.mail.files import file
from kavach.natives.mail.plain import on_one_line
from kavach.natives.mail.reading import read
from kavach.natives.mail.servers import server_at
from tests.ai.fake_server import FakeServer, says
from tests.desk import eventually, running, waiting
from tests.mail.servers import REMOTE, USER, Smtp, as_if_remote, message
from tests.serve.served import Project

PDF = b"%PDF-1.7\n" + bytes(range(256))
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(200))
SIMPLE = 'to: ["a@example.com", "b@example.com"], subject: "Paid", text: "120"'

AGENT = """
use std.agents
use std.mail

agent Desk(server: MailServer) {
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    can Smtp
    approve Smtp.send when to.any(each => not each.ends_with("@example.com")) by "finance"

    on note(id: Int, bcc: [String] = []) -> String ! Error once by id {
        const files = [mail.attachment("a.txt", "x".repeat(100_000).bytes())]
        try mail.send(server, to: ["a@example.com"], subject: "Paid", text: "It is 120", bcc: bcc, attachments: files)
    }
}

fn main() ! Error {
    const desk = Desk.start(MailServer(try env("SMTP_URL")))
    MAIN
}
"""


def send(kavach, url, arguments=SIMPLE, before="", sender=""):
    call = f'mail.send(MailServer("{url}", sender: "{sender}"), {arguments})'
    code, out, err = kavach.run(f'use std.fs\nuse std.mail\n{before}\nprint({call} catch e => "{{e}}")')
    assert code == 0, err
    assert "s3cr" not in out + err
    return out.strip()


def agent(kavach, monkeypatch, url, main='print(desk.note(1) catch e => "{e}")'):
    monkeypatch.setenv("SMTP_URL", url)
    kavach.write({"kavach.toml": "", "src/main.kav": AGENT.replace("MAIN", main)})


def stored(kavach):
    return b"".join([each.read_bytes() for each in (kavach.folder / "agents").rglob("*") if each.is_file()])


def test_an_answer_with_copies_and_files(kavach, smtp):
    kavach.write({"in.eml": message("Rechnung", Message_ID="<2@v.example>", References="<1@v.example>"), "7.pdf": PDF})
    before = 'const letter = try mail.parse(try fs.read_bytes("in.eml"))\nconst pdf = try fs.read_bytes("7.pdf")'
    arguments = """to: [letter.sender], subject: "Re: März", text: "Größe\\n.\\n..\\rFrom here",
        cc: ["c@Bücher.example"], bcc: ["hidden@example.com", letter.sender], in_reply_to: letter,
        attachments: [mail.attachment("../März.pdf", pdf)]"""
    id = send(kavach, smtp.url, arguments, before, "Büro, Nord <ap@example.com>")
    (envelope,), (sent,) = smtp.envelopes, smtp.messages
    assert envelope.mail_from == "ap@example.com"
    assert envelope.rcpt_tos == ["billing@vendor.example", "c@xn--bcher-kva.example", "hidden@example.com"]
    assert b"hidden" not in envelope.content and envelope.content.isascii()
    assert sent["From"].addresses[0].display_name == "Büro, Nord"
    assert (sent["Subject"], sent["Message-ID"], sent["Auto-Submitted"]) == ("Re: März", id, "auto-replied")
    assert (sent["In-Reply-To"], sent["References"]) == ("<2@v.example>", "<1@v.example> <2@v.example>")
    assert sent.get_body().get_content().splitlines() == ["Größe", ".", "..", "From here"]
    assert [(each.get_filename(), each.get_content()) for each in sent.iter_attachments()] == [("März.pdf", PDF)]


def test_two_agents_stop_after_one_answer(kavach, smtp):
    send(kavach, smtp.url)
    for _ in range(2):
        kavach.write({"in.eml": smtp.envelopes[-1].content})
        before = 'const letter = try mail.parse(try fs.read_bytes("in.eml"))'
        said = send(kavach, smtp.url, f"{SIMPLE}, in_reply_to: letter", before)
    assert said == "WouldLoop"
    assert [each["Auto-Submitted"] for each in smtp.messages] == ["auto-generated", "auto-replied"]


@pytest.mark.parametrize(
    "address",
    [
        "x@evil.example,a@example.com",
        "x@evil.example\r\nRCPT TO:<a@example.com",
        "a@example.com\n",
        "x@evil.example\u2028a@example.com",
        "x@evil.example\x85@example.com",
        "Team: x@evil.example; a@example.com",
        "Name <a@example.com>",
        "x@evil.example(@example.com",
        "x%evil.example@example.com",
        "evil.example!x@example.com",
        '"x@evil.example"@example.com',
        "x@evil.example@example.com",
        "@evil.example:a@example.com",
        "x\uff20evil.example@example.com",
        "=?utf-8?q?x=40evil.example?=@example.com",
        "a@example.com.",
        "a@[127.0.0.1]",
        "a@127.0.0.1",
        "|sh@example.com",
        "a",
        "",
    ],
)
def test_a_recipient_is_one_plain_address(address):
    with pytest.raises(writing.Invalid):
        writing.bare(address)


def test_no_text_adds_a_header_or_comes_out_changed():
    pieces = [
        "\r",
        "\n",
        "\r\n",
        "\u2028",
        "\x85",
        "\x0b",
        "\x1c",
        "\0",
        "Bcc: x@evil.example",
        "=?utf-8?q?=0D=0ABcc:_x?=",
    ]
    pieces += [",", '"', "\\", "<x@evil.example>", ".", " ", "ä", "w" * 400, "請" * 300, "--", "=", ";"]
    chance, expected = random.Random(17), None
    for _ in range(150):
        name, subject, text, file_name, kind, id = ["".join(chance.choices(pieces, k=4)) for _ in range(6)]
        sender, subject = writing.named(f"{name} <a@example.com>"), on_one_line(subject)
        files = [file(file_name, b"data", kind)]
        draft = writing.Draft(*sender, ["b@example.com"], [], subject, text, files, [id, f"<{id}>", "<1@x>"])
        data = writing.written(draft, "<2@x>")
        lines = data.split(b"\r\n")
        assert data.isascii() and max(map(len, lines)) < 999 and not re.search(rb"[\r\n\0]", b"".join(lines))
        judged = [each.keys() for each in email.message_from_bytes(data).walk()]
        assert judged == (expected := expected or judged)
        letter = read(data)
        assert (letter.sender, letter.to, letter.subject) == ("a@example.com", ["b@example.com"], subject)
        assert letter.text == re.sub("\r\n?", "\n", text).replace("\0", "").rstrip().lstrip("\n")
        assert [each.data for each in letter.attachments] == [b"data"]


def test_what_cannot_be_sent_says_why(kavach, smtp):
    assert "from 1 to 100 recipients" in send(kavach, smtp.url, 'to: [], subject: "", text: ""')
    assert "is not one bare address" in send(kavach, smtp.url, f'{SIMPLE}, bcc: ["a@x.example, b@x.example"]')
    assert "has no sender" in send(kavach, f"smtp://127.0.0.1:{smtp.port}")
    assert "must look like" in send(kavach, smtp.url.replace("smtp", "imap"))
    assert smtp.envelopes == []


@pytest.mark.parametrize(
    ("written", "password"),
    [
        ("p@ss/w#r?d:", "p@ss/w#r?d:"),
        ("p%40ss%25", "p@ss%"),
        ("50%off%21", "50%off%21"),
        ("%ff", "%ff"),
        ("1/2", "1/2"),
    ],
)
def test_a_password_may_be_escaped_or_not(written, password):
    server = server_at(f"imaps://a@example.com:{written}@Mail.example.com/Archive/In%40", "imap")
    assert server[:6] == ("imaps", "mail.example.com", 993, "a@example.com", password, "Archive/In@")
    assert server.quoted(f"no {password} or {b64encode(password.encode()).decode()}") == "no <secret> or <secret>"


def test_how_a_server_can_fail(kavach, smtp):
    smtp.refused = {"b@example.com": "550 no such person"}
    assert re.match(r"Refused\(code: 550, .* the recipient b@example.com: no such person", send(kavach, smtp.url))
    smtp.refused, smtp.reply = {}, "451 try later"
    assert send(kavach, smtp.url).startswith("Refused(code: 451")
    assert re.match(r"Refused\(code: 535, .*not with <secret>", send(kavach, smtp.url.replace("word", "wrong")))
    smtp.reply, smtp.hangs_up_at = "250 OK", "RCPT"
    assert send(kavach, smtp.url).startswith("Unreachable") and smtp.envelopes == []
    smtp.hangs_up_at = "DATA"
    assert send(kavach, smtp.url).startswith("Unknown") and len(smtp.envelopes) == 1
    smtp.hangs_up_at = "QUIT"
    assert send(kavach, smtp.url) == smtp.messages[1]["Message-ID"]
    smtp.hangs_up_at, smtp.reply = "", "what?"
    assert send(kavach, smtp.url).startswith("Unknown")


@pytest.mark.parametrize(("scheme", "login"), [("smtp", "PLAIN"), ("smtps", "LOGIN")])
def test_tls_is_verified(kavach, certificate, monkeypatch, scheme, login):
    with Smtp(certificate, at_once=scheme == "smtps", logins=[login], password="s3crät") as smtp:
        as_if_remote(monkeypatch)
        url = f"{scheme}://{USER}:s3crät@{REMOTE}:{smtp.port}"
        assert "certificate verify failed" in send(kavach, url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.file))
        assert "mismatch" in send(kavach, url.replace(REMOTE, "other.example.test"))
        assert send(kavach, url) == smtp.messages[0]["Message-ID"] and len(smtp.messages) == 1


def test_without_tls_nothing_leaves_this_machine(kavach, smtp, monkeypatch):
    as_if_remote(monkeypatch)
    assert "does not offer STARTTLS" in send(kavach, smtp.url.replace("127.0.0.1", REMOTE))
    assert smtp.envelopes == []


def test_a_send_that_is_cancelled_hangs_up(kavach):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = f'MailServer("smtp://{USER}@127.0.0.1:{silent.getsockname()[1]}")'
        work = f'const sending = spawn mail.send({server}, {SIMPLE})\nwhile not fs.exists("met") {{ time.sleep(5.ms) }}'
        heard = []

        def listen():
            with silent.accept()[0] as connection:
                kavach.write({"met": ""})
                heard.append(connection.recv(100))

        threading.Thread(target=listen, daemon=True).start()
        done = kavach.run(f"use std.fs\nuse std.mail\nuse std.time\n{work}\nsending.cancel()")
        assert done.code == 0, done.err
        assert eventually(lambda: heard) == [b""]


def test_a_lost_reply_waits_for_a_person_and_a_repeat_has_the_same_id(kavach, smtp, monkeypatch):
    smtp.hangs_up_at = "DATA"
    agent(kavach, monkeypatch, smtp.url)
    assert "Unknown" in kavach("run").out
    smtp.hangs_up_at, smtp.password = "", "an0ther/p@ss"
    agent(kavach, monkeypatch, smtp.url)
    with running(kavach) as child:
        (request,) = eventually(lambda: [each for each in waiting(kavach) if each["doubt"]])
        assert len(smtp.messages) == 1
        assert kavach("approve", request["id"], "--as", "olga").code == 0
        out, err = child.communicate(timeout=60)
    assert [each["Message-ID"] for each in smtp.messages] == [out.strip()] * 2
    agent(kavach, monkeypatch, smtp.url, "print(try desk.note(2))")
    assert kavach("run").out.strip() == smtp.messages[2]["Message-ID"] != out.strip()
    assert not re.search(b"s3cr|an0ther", stored(kavach) + err.encode())


def test_a_dry_run_sends_nothing(kavach, smtp, monkeypatch):
    agent(kavach, monkeypatch, smtp.url)
    code, out, err = kavach("run", "--dry-run", "--trace")
    assert (code, out, smtp.envelopes) == (0, "<dry-run@kavach.invalid>\n", [])
    assert "[dry run] Smtp.send(" in err and "s3cr" not in err


def test_an_approver_sees_the_message_and_a_server_waits_out_an_outage(kavach, monkeypatch):
    smtp = Smtp()
    monkeypatch.setenv("SMTP_URL", smtp.url)
    with Project(kavach, AGENT.replace("MAIN", "agents.serve(desk)")).serving() as desk:
        location = desk.send("note", id=1, bcc=["x@Other.example"]).headers["location"]
        (request,) = waiting(kavach)
        shown = 'to: ["a@example.com", "x@other.example"], subject: "Paid", text: "It is 120"'
        assert shown in request["call"] and len(json.dumps(request)) < 3_000
        assert desk.answer(request["id"]).is_success
        log = kavach.folder / "serve.log"
        eventually(lambda: "the mail server smtp://127.0.0.1" in log.read_text())
        with smtp:
            assert desk.end_of(location)["result"] == smtp.messages[0]["Message-ID"]
    assert len(smtp.messages) == 1 and b"s3cr" not in stored(kavach) + log.read_bytes()
    assert len(desk.audit()) < 5_000


def test_a_model_is_given_the_documents(kavach, monkeypatch):
    kavach.write({"in.eml": message("Invoice", files=[("7.pdf", PDF), ("7.xml", b"<a/>"), ("scan", PNG)])})
    with FakeServer(says("120")) as provider:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "key-of-the-test")
        code, out, err = kavach.run("""
            use std.fs
            use std.mail
            const letter = try mail.parse(try fs.read_bytes("in.eml"))
            print(try ask<String>("How much? {letter.text}", attachments: letter.documents()))
            print(letter.attachments.map(each => each.name))
            print(mail.parse("no mail".bytes()).subject catch e => e.name())""")
    assert (code, out) == (0, '120\n["7.pdf", "7.xml", "scan"]\nUnreadable\n'), err
    blocks = provider.requests[0].json["messages"][0]["content"]
    sent = [(each["source"]["media_type"], each["source"]["data"]) for each in blocks if "source" in each]
    assert sent == [("application/pdf", b64encode(PDF).decode()), ("image/png", b64encode(PNG).decode())]
