"""What the server makes of the chat's messages, with no browser."""

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from kavach.host.serve.replies import added_since, mark_of, reply_of, steps_after
from tests.command import Kavach
from tests.desk import eventually
from tests.ui.chatting import Message, shop_in


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with shop_in(Kavach(tmp_path_factory.mktemp("shop"))) as shop:
        yield shop


@pytest.fixture
def sender(shop):
    with shop.page() as page:
        yield page


@pytest.mark.parametrize("to", ["Desk.refund", "Desk.claim", "Desk.order", "Kiosk.refund"])
@pytest.mark.parametrize(("amount", "state"), [(5, "done"), (13, "failed")])
def test_a_message_that_comes_again_runs_nothing(shop, sender, to, amount, state):
    message = Message(sender, to, customer=(customer := f"{to}{amount}"), text=str(amount))
    assert message.news() == {"state": "absent"}
    first = message.send().ending()
    assert (first["state"], first["isEarlier"]) == (state, False)
    assert message.send().ending() == first == message.news(event=first["event"], arguments={})
    assert shop.paid(customer) == [amount]


def test_a_new_message_follows_the_once_by_of_its_handler(shop, sender):
    def send(handler, customer, text):
        return Message(sender, f"Desk.{handler}", customer=customer, text=text).send().ending()

    first, second = send("order", "kim", "5"), send("order", "kim", "5")
    assert (second["event"], second["isEarlier"], shop.paid("kim")) == (first["event"], True, [5])
    assert Message(sender, "Desk.order", customer="kim", text="6").post().status_code == 409
    assert [send("order", "lu", "13")["state"] for _ in range(2)] == ["failed", "failed"]
    assert shop.paid("lu") == [13, 13]


def test_a_message_whose_key_has_passed_to_another_is_not_known(shop, sender):
    first = Message(sender, "Desk.claim", customer="max", text="5").send()
    first.ending()
    Message(sender, "Desk.claim", customer="max", text="6").send().ending()
    assert first.send().news() == {"state": "unknown"}
    assert shop.paid("max") == [5, 6]


def test_only_its_sender_learns_of_a_message(shop, sender):
    message = Message(sender, "Desk.quote", text="tea").send()
    event, ticket = message.ending()["event"], message.body["ticket"]
    with shop.page("rival") as rival, shop.page("olga") as olga:
        other = Message(rival, "Desk.quote", text="tea")
        assert [other.news(**message.body), other.news(event=event)] == [{"state": "absent"}, {"state": "gone"}]
        assert other.post(sender="shop").status_code == 403
        statuses = [page.get(f"chat/results/{event}?ticket={ticket}").status_code for page in (sender, rival, olga)]
        assert statuses == [200, 404, 403]
        assert olga.post("chat/send", json=message.body | {"sender": "olga"}).status_code == 403


@pytest.mark.parametrize(
    ("wrong", "status"),
    [
        ({"arguments": {"customer": "", "text": "5"}}, 422),
        ({"arguments": {"customer": " \n", "text": "5"}}, 422),
        ({"arguments": {"text": "5"}}, 422),
        ({"arguments": {"customer": 1, "text": "5"}}, 422),
        ({"arguments": []}, 422),
        ({"key": ""}, 422),
        ({"key": "", "event": "Desk-x"}, 422),
        ({"ticket": "a.b"}, 422),
        ({"mark": 1}, 422),
        ({"handler": "count"}, 404),
        ({"agent": "Nobody"}, 404),
    ],
)
def test_a_wrong_message_is_refused(shop, sender, wrong, status):
    assert Message(sender, "Desk.refund", customer="wrong", text="5").post(**wrong).status_code == status
    assert shop.paid("wrong") == []


@pytest.mark.parametrize(
    ("handler", "text", "kind", "effects"),
    [
        ("refund", "2000", "limit", 0),
        ("twice", "2000", "limit", 1),
        ("refund", "99", "expired", 0),
        ("refund", "13", "error", 0),
        ("refund", "soon", "said", 0),
        ("talk", "down", "provider", 0),
        ("slip", "5", "panic", 1),
    ],
)
def test_a_failure_says_what_kind_it_is_and_what_was_done(sender, handler, text, kind, effects):
    trouble = Message(sender, f"Desk.{handler}", customer=kind, text=text).send().ending()["trouble"]
    assert (trouble["kind"], trouble["effects"]) == (kind, effects)
    assert trouble["inDoubt"] == trouble["mayGoOn"] == (kind == "panic")


def test_a_wait_says_what_it_is_for(shop, sender):
    Message(sender, "Desk.nap", text="z").send().waits_for("timer")
    Message(sender, "Desk.listen", text="z").send().waits_for("signal")
    Message(sender, "Desk.retry", customer="ned", text="7").send().waits_for("doubt")
    first, second = (Message(sender, "Desk.queue", customer="oz", text=text).send() for text in ("300", "5"))
    assert first.waits_for("person")["waits"] == [{"kind": "person", "role": "finance"}]
    second.waits_for("turn")
    shop.post("olga", "operator/agents/Desk/pause", reason="not for senders")
    try:
        assert "not for senders" not in str(first.waits_for("person", "pause"))
        shop.answer("oz")
        first.waits_for("pause")
    finally:
        shop.post("olga", "operator/agents/Desk/resume")
    assert second.ending()["result"] == {"text": "paid 5 to oz"}


def test_a_large_result_comes_in_parts(sender):
    message = Message(sender, "Desk.quote", text="tea", times="20000").send()
    news = message.ending()
    assert len(str(news)) < 100_000
    whole = sender.get(f"chat/results/{news['event']}?ticket={message.body['ticket']}&at=&download").json()
    assert whole["text"].count("0.10000000000000000001") == 20_000


def test_a_reply_of_many_pieces_keeps_its_start_and_only_its_news_is_sent(shop, sender):
    text = "start " + "a" * 10_500
    message = Message(sender, "Desk.talk", customer="long", text=f"{text}|.").send()
    mark = message.once(lambda news: news["draft"] == text)["mark"]
    assert [message.news(mark=mark)[name] for name in ("draft", "isAdded")] == ["", True]
    shop.model.go.set()
    (step,) = message.waits_for("person")["steps"]
    assert (step["text"], message.news(step=step["id"])["steps"]) == (f"{text}.", [])


def test_replies_that_come_at_once_do_not_mix(shop, sender):
    shop.model.go.clear()
    message = Message(sender, "Desk.both", text="other").send()
    eventually(lambda: shop.paid("both"))
    shop.model.go.set()
    texts = [step["text"] for step in message.waits_for("person")["steps"]]
    assert sorted(text for text in texts if not "dropped".startswith(text)) == ["onetwo", "other"]


_PIECES = st.one_of(st.text("aé😀", min_size=1, max_size=3), st.sampled_from(["restart", "call"]))


@seed(18)
@given(st.lists(st.tuples(_PIECES, st.booleans()), max_size=30))
def test_a_client_that_misses_any_replies_still_gets_each_text_once(history):
    pieces, steps, draft = [], [], ""
    for number, (said, is_heard) in enumerate([*history, (".", True)]):
        call = {"id": str(number), "call": "Ai.ask", "verdict": "allowed"}
        pieces.append({"restart": ("restart", {}), "call": ("call", call)}.get(said, ("text", {"text": said})))
        if is_heard:
            reply = reply_of(pieces)
            steps += steps_after(reply.steps, steps[-1].id if steps else "")
            added = added_since(reply.draft, mark_of(draft))
            draft = reply.draft if added is None else draft + added
    assert (steps, draft) == reply_of(pieces)[:2]
