"""One connection to Dovecot, or to a server that says nothing."""

import socket
from contextlib import closing

import pytest

from kavach.natives.mail import identity
from kavach.natives.mail.imap import Listed, Session, Trouble
from kavach.natives.mail.servers import server_at
from tests.mail.servers import REMOTE, Dovecot, as_if_remote, message


def opened(url, **settings):
    session = Session(server_at(url, "imap"), lambda work: work(), **settings)
    try:
        session.open()
    except Trouble:
        session.close()
        raise
    return closing(session)


def test_tls_is_verified(certificate, monkeypatch):
    with Dovecot(certificate) as imap:
        as_if_remote(monkeypatch)
        upgraded = imap.url.replace("127.0.0.1", REMOTE)
        at_once = upgraded.replace("imap:", "imaps:").replace(str(imap.port), str(imap.tls_port))
        for url in (upgraded, at_once):
            with pytest.raises(Trouble, match="certificate verify failed"):
                opened(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.file))
        for url in (upgraded, at_once):
            with pytest.raises(Trouble, match="mismatch"):
                opened(url.replace(REMOTE, "other.example.test"))
            with opened(url) as session:
                assert session.folder().messages == 0


def test_without_tls_no_password_leaves_this_machine(imap, monkeypatch):
    as_if_remote(monkeypatch)
    with pytest.raises(Trouble, match="does not offer STARTTLS"):
        opened(imap.url.replace("127.0.0.1", REMOTE))


def test_a_silent_server_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Trouble, match="timed out"):
        opened(f"imap://a:b@127.0.0.1:{silent.getsockname()[1]}", quiet_seconds=0.05)


def test_a_folder_by_its_name(imap):
    with imap.person() as person:
        person.create_folder("Rechnungen März")
        person.append("Rechnungen März", message("one"))
    with opened(f"{imap.url}/Rechnungen März") as session:
        assert session.folder().messages == 1
    with opened(f"{imap.url}/Other") as session, pytest.raises(Trouble, match="doesn't exist"):
        session.folder()


def test_a_message_that_is_deleted_meanwhile_is_passed_over(imap):
    sent = [message(str(number), "line\n" * 5_000) for number in range(3)]
    for each in sent:
        imap.deliver(each)
    with opened(imap.url) as session, imap.person() as person:
        uids, _ = session.uids(session.folder(), 0)
        listed = session.listed(uids)
        person.delete_messages(uids[0])
        person.expunge()
        assert session.content(listed[0], 100_000) is None
        person.delete_messages(uids[1])
        person.expunge()
        assert session.listed(uids) == listed[2:]
        assert (session.content(listed[2], 100_000), session.content(listed[2], 9_000)) == (sent[2], sent[2][:9_001])


def test_what_makes_two_messages_the_same():
    one = b"Message-ID: <1@x>\r\nSubject: a\r\n b\r\n\r\nPay 1\r\n"
    assert identity.of_whole(b"Received: x\n\ty\n" + one.replace(b"\r", b"")) == identity.of_whole(one)
    others = [one, one.replace(b"Pay 1", b"Pay 2"), one.replace(b" b", b" c"), b"Reply-To: x@evil.example\r\n" + one]
    others += [b"Date: x\nPay 1", b"Date: x\nPay 2", b"Received: 1\n\nDoor open", b"Received: 2\n\nDoor open"]
    assert len(set(map(identity.of_whole, others))) == len(others)


def test_the_hashes_that_stores_keep_never_change():
    assert identity.of_whole(b"Date: x\n\nPay") == "4556805d0b5e35c237151fdedb69dde65147231f"
    assert identity.of_start(Listed(1, 0, 3, b"Pay")) == "7c6a0b35636245fa258059b2a9a3bc0f4d7ff845"
