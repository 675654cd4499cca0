"""What one send does at a real receiver."""

import logging

import pytest

from kavach.agents.notices.addresses import addresses_in
from kavach.agents.notices.messages import Message
from tests.notices.receivers import SECRET

HELLO = Message("Hello", "Is anyone there?", False)


def address(monkeypatch, text):
    monkeypatch.setenv("TO", text)
    return addresses_in("TO", "finance")[0]


def test_a_recipient_who_is_refused_causes_no_repeat_at_the_others(monkeypatch, mail):
    mail.start()
    both = address(monkeypatch, mail.address + ",gone@example.com")
    assert [both.send(HELLO)[0] for _ in range(3)] == [False, False, True]
    assert mail.recipients == ["finance@example.com"]


def test_a_redirect_is_no_delivery_and_a_host_that_logs_everything_learns_no_address(monkeypatch, caplog, hook):
    hook.status = 302
    with caplog.at_level(1):
        is_sent, cause = address(monkeypatch, hook.address).send(HELLO)
        logging.getLogger("apprise").warning("the host's own")
    assert not is_sent and "302" in cause
    assert SECRET not in caplog.text and "the host's own" in caplog.text


@pytest.mark.parametrize(
    ("format", "shown"), [("markdown", "pay\\_now \\<b\\>\n\nAt [{0}]({0})"), ("html", '<a href="{0}">{0}</a>')]
)
def test_a_service_that_takes_no_plain_text_gets_a_link_that_works(monkeypatch, hook, format, shown):
    link = "https://my-desk.example.com/ui/#inbox"
    address(monkeypatch, f"{hook.address}?format={format}").send(Message("Hi", f"pay_now <b>\nAt {link}", False))
    assert shown.format(link) in hook.got[0] and "<b>" not in hook.got[0]
