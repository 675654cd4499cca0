"""Letters and webhook deliveries through an erasure, a restore and a rename, on a real server."""

import json
import shutil

import pytest

from kavach.agents.stores.rows import Key
from tests.desk import eventually
from tests.durability.project import Project
from tests.mail.conftest import imap
from tests.mail.desk import Desk
from tests.mail.servers import message
from tests.serve import senders

__all__ = ["imap"]

ADA = "ada@example.com"
PROGRAM = """
use std.agents
use std.fs
use std.mail

agent Desk {
    settings AgentSettings(audit: Audit())
    can Fs.write
    on letter(letter: Letter) ! Error {
        try fs.append_text("got.txt", "{letter.subject}\\n")
        if letter.subject == "failing" { fail Error("cannot serve {letter.sender}") }
    }
    on order(body: Json) ! Error { try fs.append_text("got.txt", "order\\n") }
    on hint() { agents.signal("news", 1) }
}

fn main() ! Error {
    const webhooks = ["order": Webhook.standard(try env("HOOK_SECRET"))]
    agents.serve(Desk.start(), webhooks: webhooks, mailboxes: ["letter": Mailbox(try env("IMAP_URL"))])
}
"""


class Office(Desk):
    def install(self, imap, source=PROGRAM):
        self.kavach.write({".env": f"IMAP_URL='{imap.url}'\nHOOK_SECRET={senders.SECRET}\n", "src/main.kav": source})

    def order(self, id):
        body = json.dumps({"buyer": {"sender": ADA}})
        return self.http.post("/hooks/Desk/order", content=body, headers=senders.standard(body, id=id))

    def done(self, *words):
        code, out, err = self.kavach(*words)
        assert code == 0, out + err
        return out

    def waiting(self):
        return json.loads(self.done("approvals", "--format", "json"))


@pytest.fixture
def office(kavach, imap):
    (office := Office(kavach, imap)).install(imap)
    return office


def test_an_erased_letter_or_delivery_leaves_nothing_and_does_not_run_again(office, imap):
    with office.serving(), imap.person() as person:
        office.says("first start")
        for subject in ("plain", "failing"):
            imap.deliver(message(subject, "my street is Elm Street", sender=f"Ada <{ADA}>"))
        imap.deliver(message("other", f"ask {ADA}"))
        assert office.order("1").status_code == 202
        eventually(lambda: len(Project(None, office.kavach.folder).rows(Key)) == 4)  # so all have ended
        assert "erased 3 events" in office.done("erase", f"sender={ADA}")
        kept = b"".join([each.read_bytes() for each in (office.kavach.folder / "agents").rglob("*") if each.is_file()])
        assert ADA.encode() not in kept and b"Elm Street" not in kept
        assert office.order("1").json()["is_new"] is False
        person.noop()
        person.copy(person.search(), "INBOX")
        imap.deliver(message("last"))
        office.gets("last")
    assert office.subjects == ["failing", "last", "order", "other", "plain"]


def test_after_a_store_is_lost_the_mail_since_its_backup_comes_again_and_waits_for_an_operator(office, imap):
    with office.serving():
        office.says("first start")
        office.done("store", "backup", "b.backup")
        imap.deliver(message("since"))
        office.gets("since")
        office.stop()
    shutil.rmtree(office.kavach.folder / "agents/Desk")
    office.done("store", "restore", "b.backup")
    office.done("resume", "Desk")
    with office.serving():
        (asked,) = eventually(office.waiting)
    assert "since" in asked["call"] and "may have happened after the backup" in asked["why"]
    assert office.subjects == ["since"]


@pytest.mark.skipif("not config.getoption('thorough')", reason="it starts three servers: add `--thorough`")
def test_a_renamed_agent_leaves_no_signal_and_no_place_in_a_mailbox_behind(office, imap):
    with office.serving():
        office.says("first start")
        assert office.http.post("/agents/Desk/hint", json={}, headers=office.bearer("shop")).status_code == 200
        office.stop()
    imap.deliver(message("meanwhile"))
    office.install(imap, PROGRAM.replace("Desk", "Till"))
    assert "has signals and a mailbox of agent `Desk`" in office.kavach("serve", "--port", "0").err
    office.done("store", "rename", "Desk", "Till")
    with office.serving():
        office.gets("meanwhile")
