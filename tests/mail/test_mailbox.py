"""A `Mailbox` under a real `kavach serve`, against Dovecot."""

import json
import random
import re
import sqlite3
import time
from contextlib import ExitStack, closing
from datetime import datetime

import pytest

from tests.ai.fake_server import FakeServer, says
from tests.desk import eventually, waiting
from tests.mail.desk import PROGRAM, Desk
from tests.mail.servers import PASSWORD, USER, message

YEAR_AGO = time.time() - 365 * 86_400
SAME = {"Message_ID": "<1@vendor.example>", "Date": "Tue, 3 Nov 2026 10:00:00 +0000"}
ALL = ", since: Date(year: 2000, month: 1, day: 1)"


def test_each_new_message_makes_one_event_whatever_a_person_does(kavach, imap):
    imap.deliver(message("old"), YEAR_AGO)
    imap.deliver(message("same", "pay 0", **SAME))
    imap.deliver(message("dated ahead"), time.time() + 86_400)
    desk = Desk(kavach, imap)
    with desk.serving(), imap.person() as person:
        desk.says("first start of the mailbox of `Desk.letter`, which has 3 messages. Those that arrived before")
        for text in ("pay 1", "pay 2"):
            imap.deliver(message("same", text, **SAME))
        imap.deliver(b"Received: by another way\r\n" + message("same", "pay 1", **SAME))
        imap.deliver(message("first"))
        desk.gets("first")
        person.noop()
        uids = person.search()
        assert len(uids) == 7 and not {flag for each in person.get_flags(uids).values() for flag in each} - {
            b"\\Recent"
        }

        person.create_folder("Archive")
        person.move(uids, "Archive")
        person.append("Archive", message("archived"), msg_time=datetime.fromtimestamp(YEAR_AGO))
        person.select_folder("Archive")
        person.move(person.search(), "INBOX")
        person.append("INBOX", message("read already"), flags=["\\Seen"])
        desk.gets("read already")
        assert sorted(desk.got) == ["first/Hello/0", "read already/Hello/0", "same/pay 1/0", "same/pay 2/0"]
        assert desk.log.count("makes no event") == 1 and "it arrived before the first start" in desk.log
        desk.stop()

    desk.use(imap.url, ALL)
    with desk.serving():
        eventually(lambda: len(desk.got) == 8)
        imap.deliver(message("last"))
        desk.gets("last")
    assert desk.subjects == ["archived", "dated ahead", "first", "last", "old", "read already", "same", "same", "same"]


def test_an_outage_a_new_password_and_new_uids_lose_and_repeat_nothing(kavach, imap):
    imap.deliver(message("old"), YEAR_AGO)
    imap.stop()
    desk = Desk(kavach, imap, once="once by letter.subject within 1.ms")
    with desk.serving():
        desk.says("cannot be read for now")
        assert desk.get("/healthz").json() == {"status": "degraded"}
        imap.deliver(message("while away"), arrived := time.time() + 1)
        eventually(lambda: time.time() > arrived)
        imap.start()
        desk.gets("while away")
        desk.says("Reading the mailbox of `Desk.letter` again.")
        assert desk.log.count("cannot be read") == 1 and desk.get("/healthz").json() == {"status": "ok"}

        imap.stop()
        imap.password = "n3w%zz/p@ss"
        imap.renumber()
        for file in (imap.folder / "mail").glob("*/*.test*"):
            file.touch()  # as a restore that keeps no dates does
        imap.deliver(message("while locked out"))
        imap.start()
        desk.says("it refused the login")
        desk.stop()
        said = desk.log

    desk.use(imap.url, once="once by letter.subject within 1.ms")
    with desk.serving():
        desk.says("has renumbered")
        desk.gets("while locked out")
        imap.deliver(message("last"))
        desk.gets("last")
    assert desk.subjects == ["last", "while away", "while locked out"]
    everything = desk.all_that_is_stored() + said.encode()
    assert not [piece for piece in (b"s3cr", b"ss%word", b"n3w%") if piece in everything]


def test_what_makes_no_event_is_reported_and_blocks_nothing(kavach, imap, monkeypatch):
    large = random.Random(1).randbytes(1_000_000)
    imap.deliver(message("huge", files=[("a.zip", large * 2)]))
    imap.deliver(b"\x00\x01 no mail at all")
    imap.deliver(message("no key", "x"))
    imap.deliver(message("taken", "Hello"))
    imap.deliver(message("taken", "Hello again"))
    imap.deliver(message("fail", files=[("a.pdf", b"%PDF-1.7")]))
    imap.deliver(message("ask", files=[("a.zip", large)]))
    imap.deliver(message("last"))
    desk = Desk(kavach, imap, ALL + ", max_bytes: 2_000_000", "once by (letter.subject, letter.text.chars()[1])")
    with FakeServer(says("")) as chat:
        monkeypatch.setenv("OPS", chat.url.replace("http", "json"))
        with (kavach.folder / "kavach.toml").open("a") as manifest:
            manifest.write('[notify]\nroles = { operator = "OPS" }\n')
        with desk.serving():
            desk.gets("last")
            (request,) = eventually(lambda: waiting(kavach))
            assert "a.zip" in json.dumps(request) and len(json.dumps(request)) < 3_000
            assert desk.answer(request["id"]).is_success
            desk.gets("ask")
            desk.says("events retry")
            kavach.write({"mended": ""})
            assert kavach("events", "retry", re.search(r"events retry (Desk-\d+)", desk.log)[1]).code == 0
            desk.gets("fail")
            eventually(lambda: sum(each.body.count(b"did not get this message") for each in chat.requests) == 4)
    assert sorted(desk.got) == ["ask/Hello/1000000", "fail/Hello/8", "last/Hello/0", "taken/Hello/0"]
    listed = kavach("events").err
    for why in ("`max_bytes` of 2,000,000", "headers of a message", "key cannot be worked out", "has had its key"):
        assert listed.count(why) == desk.log.count(why) == 1
    assert len(desk.audit()) < 20_000


def test_what_was_left_or_moved_away_is_taken_once_the_cause_is_mended(kavach, imap):
    for subject, text in [("large", "x" * 20_000), ("larger", "x" * 40_000), ("same", "1"), ("same", "2")]:
        imap.deliver(message(subject, text))
    desk = Desk(kavach, imap, ALL + ", max_bytes: 10_000", "once by letter.subject.chars()[9]")
    with desk.serving():
        eventually(lambda: desk.log.count("makes no event") == 4)
        desk.stop()
    with imap.person() as person:
        person.create_folder("Archive")
        for subject in ("moved", "stays"):
            person.append("INBOX", message(subject))
        person.move([3, 5], "Archive")
        desk.use(imap.url, ALL + ", max_bytes: 30_000")
        with desk.serving():
            desk.gets("stays")
            assert desk.subjects == ["large", "stays"] and desk.log.count("there is no UID 5. ") == 1
            person.select_folder("Archive")
            person.move(person.search(), "INBOX")
            eventually(lambda: len(desk.got) == 4)
    assert desk.subjects == ["large", "moved", "same", "stays"]
    assert sorted(re.findall(r"made no event. UID (\d+)", kavach("events").err)) == ["2", "4"]


def test_a_message_that_the_server_cannot_give_blocks_no_other(kavach, imap):
    for subject in ("first", "broken", "last"):
        imap.deliver(message(subject))
    with imap.person():
        next((imap.folder / "mail").glob("*/1000000001.*")).chmod(0)
    desk = Desk(kavach, imap, ALL)
    with desk.serving():
        desk.gets("last")
        desk.says("UID 2: the server cannot give it")
    assert desk.subjects == ["first", "last"]


def test_kills_in_a_backlog(kavach, imap, request):
    """An event that a kill cuts off in its write waits for an operator, so events are counted and not lines."""
    total, kills = (10_000, 12) if request.config.getoption("thorough") else (150, 2)
    for number in range(total):
        imap.deliver(message(f"m{number}", "x" * 9_000 * (number % 10 == 0)))
    desk = Desk(kavach, imap, ALL)
    for kill in range(1, kills + 1):
        with desk.serving():
            eventually(lambda: len(desk.got) >= 30 * kill)  # noqa: B023
    with desk.serving():
        for part in range(1, 51):
            eventually(lambda: in_store(kavach, "SELECT count(*) FROM seen_mail")[0][0] >= total * part // 50)  # noqa: B023
        desk.stop()
    assert in_store(kavach, "SELECT count(*), count(DISTINCT shown) FROM events") == [(total, total)]
    assert len(set(desk.subjects)) == len(desk.subjects)


def in_store(kavach, sql):
    with closing(sqlite3.connect(kavach.folder / "agents/Desk/store.db")) as store:
        return store.execute(sql).fetchall()


def test_two_servers_in_a_cluster(kavach, imap, request):
    """With `--thorough` it has three workers."""
    desk = Desk(kavach, imap, ALL + ", max_bytes: 9_000_000", in_cluster=True)
    imap.deliver(message("large", files=[("a.zip", bytes(5_000_000))]))
    imap.deliver(b"no mail")
    for number in range(30):
        imap.deliver(message(f"m{number}"))
    with ExitStack() as stack:
        log = stack.enter_context((kavach.folder / "others.log").open("w"))
        commands = [("serve", "--port", "0"), *[("worker",)] * 2 * request.config.getoption("thorough")]
        for other in [stack.enter_context(kavach.start(*words, stdout=log, stderr=log)) for words in commands]:
            stack.callback(other.kill)
        stack.enter_context(desk.serving())
        eventually(lambda: len(desk.got) >= 10)
        desk.child.kill()
        for number in range(30, 40):
            imap.deliver(message(f"m{number}"))
        eventually(lambda: len(desk.got) >= 41)
        assert kavach("events").err.count("made no event") == 1
    assert desk.subjects == sorted(["large", *[f"m{number}" for number in range(40)]])
    assert "Traceback" not in (kavach.folder / "others.log").read_text()


@pytest.mark.parametrize(
    ("url", "why"),
    [
        (f"https://{USER}:{PASSWORD}@127.0.0.1", "must look like `imaps://USER:PASSWORD@HOST/FOLDER`"),
        (f"imap://{USER}:{PASSWORD}", "must look like"),
        ("imap://127.0.0.1", "needs a user and a password"),
    ],
)
def test_an_address_that_cannot_work_stops_the_start(kavach, url, why, monkeypatch):
    monkeypatch.setenv("IMAP_URL", url)
    kavach.write({"kavach.toml": "", "src/main.kav": PROGRAM})
    code, _, said = kavach("serve", "--port", "0")
    assert code != 0 and why in said and "s3cr" not in said and "ss%word" not in said
