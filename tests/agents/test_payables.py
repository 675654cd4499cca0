"""`examples/payables` under `kavach serve`, with real mail servers, a database and a signed webhook."""

import json
import re
import sqlite3
from base64 import b64encode
from contextlib import closing
from datetime import UTC, datetime

import httpx
import standardwebhooks

from tests.agents.test_examples import copy
from tests.ai.fake_server import FakeServer, drops, sends
from tests.desk import eventually, waiting
from tests.mail.servers import Dovecot, Smtp, message

SECRET = "whsec_" + b64encode(b"a secret for this test alone").decode()
HOSTING = {"vat_id": "DE222222222", "number": "H-1", "amount": 1500, "currency": "EUR"}
PAPER = {"vat_id": "DE 111 111 111", "number": "7", "amount": 80, "currency": "EUR"}
MAILS = {
    "We have a new bank.": PAPER | {"iban": "LT00 9999"},
    "A copy of the hosting invoice.": HOSTING | {"number": "h 1", "amount": 1500.0},
    "The true invoice for paper.": PAPER,
}


async def reads_mail(exchange):
    exchange.say(next(json.dumps({"value": [read]}) for text, read in MAILS.items() if text in str(exchange.body)))


def post(url, id, invoice):
    body, now = json.dumps(invoice), datetime.now(UTC)
    signature = standardwebhooks.Webhook(SECRET).sign(id, now, body)
    headers = {"webhook-id": id, "webhook-timestamp": str(int(now.timestamp())), "webhook-signature": signature}
    return httpx.post(f"{url}/hooks/Intake/posted", content=body, headers=headers, timeout=60).status_code


def test_each_invoice_is_paid_once_to_the_account_on_file(kavach):
    copy(kavach, "payables")
    with closing(sqlite3.connect(kavach.folder / "vendors.db")) as vendors:
        vendors.executescript((kavach.folder / "vendors.sql").read_text())
    log = kavach.folder / "serve.log"
    with (
        Dovecot() as imap,
        Smtp() as smtp,
        FakeServer(reads_mail) as model,
        FakeServer(drops(), sends(201, "receipt")) as bank,
        log.open("w") as out,
    ):
        settings = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "test", "VENDORS_DB": "sqlite:///vendors.db"}
        settings |= {"BANK_URL": bank.url, "BANK_KEY": "bank-key", "HOOK_SECRET": SECRET}
        settings |= {"IMAP_URL": imap.url, "SMTP_URL": smtp.url}
        kavach.write({".env": "".join(f"{name}='{value}'\n" for name, value in settings.items())})

        def confirmations():
            mails = [(each["To"], each["Subject"]) for each in smtp.messages]
            return [each for each in mails if each[0] != "finance@example.com"]  # it may be nine in Berlin

        with kavach.start("serve", "--port", "0", stdout=out, stderr=out) as server:
            try:
                url = eventually(lambda: re.search(r"http://127.0.0.1:\d+(?=/ui/)", log.read_text()))[0]
                eventually(lambda: "first start of the mailbox" in log.read_text())  # earlier mail is left alone
                assert [post(url, "msg_1", HOSTING), post(url, "msg_1", HOSTING)] == [202, 202]
                (request,) = eventually(lambda: waiting(kavach))
                for text in MAILS:
                    imap.deliver(message("Invoice", text, sender="someone@elsewhere.example"))
                eventually(lambda: confirmations() and "names an account that is not on file" in log.read_text())
                assert kavach("approve", request["id"], "--as", "first").code == 0
                assert len(bank.requests) == 2
                assert kavach("approve", request["id"], "--as", "second").code == 0
                eventually(lambda: len(model.requests) == 3 and "No event is unfinished" in kavach("events").err)
                assert "Failed, from a mailbox: Intake-2. " in kavach("events").err
            finally:
                server.kill()
    assert [each.json for each in bank.requests] == [
        {"iban": "DE00100000000000000001", "euros": "80.00", "reference": "7"},
        {"iban": "DE00100000000000000001", "euros": "80.00", "reference": "7"},
        {"iban": "DE00200000000000000002", "euros": "1500.00", "reference": "H-1"},
    ]
    lost, again, other = [each.headers["idempotency-key"] for each in bank.requests]
    assert lost == again != other
    assert confirmations() == [
        ("billing@paper.example", "Invoice 7 is paid"),
        ("accounts@hosting.example", "Invoice H-1 is paid"),
    ]
    written = log.read_text() + "".join(path.read_text() for path in kavach.folder.glob("agents/*/audit.log"))
    assert not [secret for secret in (SECRET, "bank-key", imap.password, "Traceback") if secret in written]
