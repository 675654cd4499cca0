"""The chat, as a person uses it in Chromium."""

import json
import re
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.agents.test_examples import copy
from tests.ai.fake_server import FakeServer
from tests.ai.test_requests import END, HEAD, START, events, piece
from tests.command import Kavach
from tests.desk import eventually
from tests.ui.browser import log_in
from tests.ui.chatting import Shop, shop_in
from tests.ui.looks import look
from tests.ui.site import MARKUP

SEND, NEWS = "**/api/chat/send", "**/api/chat/news"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with shop_in(Kavach(tmp_path_factory.mktemp("shop"))) as shop:
        yield shop


def begin(page, shop, to, customer=None):
    log_in(page, shop.address, shop.tokens["shop"])
    choose(page, to, customer)


def choose(page, to, customer=None):
    page.get_by_label("Handler").select_option(to)
    if customer:
        page.get_by_label("customer").fill(customer)


def say(page, text):
    """Gives the reply."""
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")
    return replies(page).nth(replies(page).count() - 1)


def replies(page):
    return page.locator(".said:not(.mine)")


def results(page):
    return page.locator(".said .result")


def stored(page):
    return page.evaluate("JSON.stringify([localStorage, sessionStorage, location.href, history.state])")


def log_in_again(page, shop, who="shop"):
    page.get_by_label("Token").fill(shop.tokens[who])
    page.keyboard.press("Enter")
    expect(page.get_by_label("Handler")).to_be_visible()


def lose_the_reply(route):
    route.fetch()
    route.abort()


def test_a_reload_or_back_keeps_the_conversation_its_fields_and_a_half_typed_message(shop, page):
    def is_as_it_was():
        expect(results(page)).to_have_text(["paid 5 to ada"])
        expect(page.get_by_label("Handler")).to_have_value("Desk.queue")
        expect(page.get_by_label("customer")).to_have_value("ada")
        expect(page.get_by_label("Message")).to_have_value("6")

    begin(page, shop, "Desk.queue", "ada")
    say(page, "5")
    page.get_by_label("Message").fill("6")
    is_as_it_was()
    page.reload()
    is_as_it_was()
    page.get_by_role("link", name="Timeline of").click()
    expect(page).to_have_url(re.compile(r"#events/Desk-\d+$"))
    page.go_back()
    is_as_it_was()
    page.get_by_role("button", name="Send").click()
    expect(results(page)).to_have_text(["paid 5 to ada", "paid 6 to ada"])


def test_an_empty_field_is_asked_for_and_each_customer_has_their_own_conversation(shop, page):
    begin(page, shop, "Desk.refund", "  ")
    page.get_by_label("Message").fill("5")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Fill in customer first.")).to_be_visible()
    expect(page.get_by_label("customer")).to_be_focused()
    look(page, "chat-empty")
    page.keyboard.type("bo ")
    page.keyboard.press("Enter")
    expect(results(page)).to_have_text(["paid 5 to bo"])
    page.get_by_label("customer").fill("cy")
    say(page, "6")
    expect(results(page)).to_have_text(["paid 6 to cy"])
    page.get_by_label("customer").fill("bo")
    expect(results(page)).to_have_text(["paid 5 to bo"])
    expect(page.locator(".chat [role=status]")).to_be_empty()
    choose(page, "Desk.greet")
    expect(say(page, "Hi")).to_contain_text("Hello, you")


def test_another_person_sees_nothing_of_a_conversation_and_logging_out_removes_it(shop, page):
    begin(page, shop, "Desk.refund", "dee")
    expect(say(page, "5")).to_contain_text("paid 5")
    page.get_by_label("Message").fill("half")
    page.evaluate("localStorage.setItem(`kavach session ${location.pathname}`, 'of an earlier server')")
    log_in_again(page, shop, "rival")
    for label in ("customer", "Message"):
        expect(page.get_by_label(label)).to_have_value("")
    assert "paid 5" not in stored(page)
    page.get_by_label("customer").fill("dee")
    say(page, "6")
    expect(results(page)).to_have_text(["paid 6 to dee"])
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert "dee" not in page.evaluate("JSON.stringify([Object.values(localStorage), Object.values(sessionStorage)])")


@pytest.mark.parametrize(
    ("to", "loss"), [("Desk.refund", "request"), ("Desk.claim", "reply"), ("Kiosk.refund", "reply and reload")]
)
def test_after_a_dropped_connection_a_message_says_reconnecting_and_pays_once(shop, page, to, loss):
    def drop(route):
        page.route(NEWS, lambda route: route.abort())
        route.abort() if loss == "request" else lose_the_reply(route)

    begin(page, shop, to, customer := f"lost-{to}")
    page.route(SEND, drop, times=1)
    reply = say(page, "5")
    expect(reply).to_contain_text("It is not known yet whether this arrived.")
    expect(reply.locator(".pill")).to_have_text("Reconnecting…")
    if "reload" in loss:
        page.reload()
    page.unroute(NEWS)
    expect(results(page)).to_have_text([f"paid 5 to {customer}"])
    assert shop.paid(customer) == [5]


def test_a_message_that_did_not_arrive_long_ago_goes_out_only_when_asked(shop, page):
    begin(page, shop, "Desk.refund", "late")
    page.route(SEND, lambda route: route.abort())
    expect(reply := say(page, "5")).to_contain_text("Reconnecting…")
    page.clock.set_fixed_time(datetime.now() + timedelta(hours=1))
    expect(reply).to_contain_text("This message has not reached Kavach")
    page.unroute(SEND)
    page.get_by_role("button", name="Send now").click()
    expect(results(page)).to_have_text(["paid 5 to late"])


def test_a_restart_keeps_the_conversation_and_no_message_runs_twice_or_doubles_its_text(shop, page):
    shop.model.go.clear()
    begin(page, shop, "Desk.talk", "eve")
    expect(say(page, "One moment.").locator(".steps")).to_have_text("One moment.")
    choose(page, "Desk.talk", "flo")
    expect(say(page, "Hello|, Flo.").locator(".draft")).to_have_text("Hello")
    choose(page, "Kiosk.refund", "gus")
    page.route(SEND, lambda route: (route.fetch(), shop.kill(), route.abort()), times=1)
    expect(say(page, "5")).to_contain_text("It is not known yet whether this arrived.")
    expect(say(page, "6")).to_contain_text("It is not sent yet.")
    page.get_by_label("Message").fill("half")
    shop.start()
    log_in_again(page, shop)
    expect(page.get_by_label("Message")).to_have_value("half")
    expect(replies(page)).to_contain_text(["The server has restarted, and this agent keeps no journal.", "paid 6"])
    assert shop.paid("gus") in ([5, 6], [6])  # the kill may have come before its call

    choose(page, "Desk.talk", "flo")
    expect(page.locator(".draft")).to_have_text("Hello")
    shop.model.go.set()
    for customer, text in (("flo", "Hello, Flo."), ("eve", "One moment.")):
        choose(page, "Desk.talk", customer)
        expect(replies(page)).to_contain_text("It waits for a person in finance to approve.")
        expect(page.locator(".said :is(.steps, .draft)")).to_have_text([text, ""])
        shop.answer(customer)
        expect(results(page)).to_have_text(f"{text} paid 300 to {customer}")
        assert shop.paid(customer) == [300]


def test_ten_messages_that_wait_all_get_their_replies_in_every_tab(shop, page):
    begin(page, shop, "Desk.refund", "hal")
    other = page.context.new_page()
    other.goto(shop.address)
    choose(other, "Desk.refund", "hal")
    amounts = list(range(301, 311))
    for amount in amounts:
        say(page, str(amount))
    for tab in (page, other):
        expect(tab.locator(".said .pill")).to_have_text(["Waiting"] * 10)
    for id in reversed(shop.requests("hal")):
        shop.post("pat", f"approvals/{id}", approved=True)
    for tab in (page, other):
        expect(results(tab)).to_have_text([f"paid {amount} to hal" for amount in amounts])
    assert sorted(shop.paid("hal")) == amounts


def test_past_the_storage_limit_only_the_oldest_messages_that_have_ended_go(shop, page):
    def kept():
        messages = "Object.values(localStorage).filter((item) => item[0] === '{').map((item) => JSON.parse(item))"
        return page.evaluate(f"{messages}.sort((a, b) => a.at - b.at).map((message) => message.text)")

    def pad(text, size):
        """It makes the stored message large, with nothing more to draw."""
        script = """([text, size]) => {
          const [name, item] = Object.entries(localStorage).find(([, each]) => each.includes(`"text":"${text}",`));
          localStorage.setItem(name, JSON.stringify({ ...JSON.parse(item), padding: "x".repeat(size) }));
        }"""
        page.evaluate(script, [text, size])

    begin(page, shop, "Desk.refund", "lee")
    expect(say(page, "300")).to_contain_text("It waits for a person")
    for text in "12":
        expect(say(page, text)).to_contain_text(f"paid {text}")
    for text, size in (("300", 700_000), ("2", 400_000), ("1", 500_000)):
        pad(text, size)
    say(page, "4")
    expect(results(page).last).to_have_text("paid 4 to lee")
    assert kept() == ["300", "2", "4"]
    shop.answer("lee")
    expect(results(page)).to_have_text([f"paid {amount} to lee" for amount in (300, 2, 4)])


def test_errors_are_plain_sentences_with_their_details_folded_away(shop, page):
    def says(reply, sentence, detail):
        expect(reply.locator(".standing > p")).to_contain_text(sentence)
        expect(reply.get_by_text(detail).last).to_be_hidden()

    begin(page, shop, "Desk.talk", "ida")
    says(say(page, "down"), "The provider may be down or busy.", "overloaded")
    choose(page, "Desk.crash")
    says(say(page, "x"), "A bug in the agent's program stopped this. It may have done part", "by zero")
    choose(page, "Desk.refund", "ida")
    says(say(page, "2000"), "This would break one of the agent's limits.", "amount <= 1_000")
    expect(say(page, "soon").locator("blockquote")).to_have_text("I need an amount.")
    cancelled = say(page, "301")
    event = eventually(lambda: shop.requests("ida"))[0].rpartition("-")[0]
    shop.post("olga", f"operator/events/{event}/cancel")
    says(cancelled, "An operator cancelled this.", "by olga")
    denied = say(page, "302")
    shop.answer("ida", approved=False, reason="No receipt")
    says(denied, "A person in finance did not approve this.", "Denied(")
    expect(denied.locator("blockquote")).to_have_text("No receipt")
    expect(page.locator(".chat [role=status]")).to_contain_text("Denied A person in finance")
    denied.get_by_text("Details").click()
    expect(denied.get_by_text("amount > 250")).to_be_visible()
    look(page, "chat-errors")
    page.route("**/api/chat/send", lambda route: route.fulfill(status=413, body="<h1>Too large</h1>"), times=1)
    expect(say(page, "303")).to_contain_text("This is too large for the server's proxy.")
    expect(say(page, "later").locator("blockquote")).to_have_text("I need an amount.")


def test_a_secret_is_typed_hidden_and_is_kept_nowhere(shop, page):
    def type_secrets():
        for label, text in (("key", "open-sesame"), ("Message", "pin-4711-x")):
            expect(page.get_by_label(label)).to_have_attribute("type", "password")
            page.get_by_label(label).fill(text)

    begin(page, shop, "Desk.unlock", "jo")
    page.route(SEND, lambda route: route.abort())
    type_secrets()
    page.keyboard.press("Enter")
    expect(replies(page)).to_contain_text("Reconnecting…")
    assert not re.search("sesame|4711-x", stored(page) + page.content())
    page.reload()
    page.unroute(SEND)
    expect(replies(page)).to_contain_text("Type key and pin again to send it.")
    look(page, "chat-secret")
    type_secrets()
    page.get_by_role("button", name="Send now").click()
    expect(results(page)).to_have_text(["paid 21 to jo"])
    expect(page.get_by_label("Message")).to_have_value("")
    assert not re.search("sesame|4711-x", stored(page) + page.content())


def test_text_stays_text_in_its_own_direction_and_a_value_is_drawn_as_one(shop, page):
    shop.model.go.clear()
    begin(page, shop, "Desk.talk", "kai")
    family = "👨\u200d👩\u200d👧"
    draft = say(page, f"שלום, Kai!\n{family} {MARKUP}\u034f|.").locator(".draft")
    expect(draft).to_have_text(f"שלום, Kai!\n{family} {MARKUP}U+034F")
    expect(draft.locator(".lines")).to_have_css("unicode-bidi", "plaintext")
    assert page.locator("main img").count() == 0
    shop.model.go.set()
    choose(page, "Desk.quote")
    page.get_by_label("text").fill("tea")
    expect(say(page, "2").get_by_role("table")).to_contain_text("0.10000000000000000001")


async def support_model(exchange):
    """Hands off to billing, refunds order 2, and says what the tool said."""
    tools, last = [tool["name"] for tool in exchange.json["tools"]], json.dumps(exchange.json["messages"][-1])
    if "receipt-2" in last:
        said = [piece("Your desk is refunded: receipt-2."), *END]
    else:
        name, arguments = ("refund", '{"id": 2}') if "refund" in tools else ("transfer_to_billing", "{}")
        call = {"type": "tool_use", "id": f"call_{name}", "name": name, "input": {}}
        said = [
            piece("I am sorry. Let me refund that." if name == "refund" else "One moment."),
            {"type": "content_block_start", "index": 1, "content_block": call},
            {
                "type": "content_block_delta",
                "index": 1,
                "delta": {"type": "input_json_delta", "partial_json": arguments},
            },
            {"type": "content_block_stop", "index": 1},
            END[0] | {"delta": {"stop_reason": "tool_use"}},
            END[1],
        ]
    exchange.writer.write(HEAD + START + events(*said))
    exchange.writer.close()


def test_the_support_example_refunds_a_desk_once_finance_approves(kavach, page, monkeypatch):
    copy(kavach, "support")
    desk = Shop(kavach, None)
    with FakeServer(support_model) as model:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
        try:
            desk.start()
            begin(page, desk, "Support.message", "bo")
            assert model.requests == []
            reply = say(page, "My desk arrived broken.")
            expect(reply).to_contain_text("It waits for a person in finance to approve.")
            expect(reply.locator(".steps .lines")).to_have_text(["One moment.", "I am sorry. Let me refund that."])
            look(page, "chat-waiting")
            desk.answer()
            expect(results(page)).to_have_text("billing: Your desk is refunded: receipt-2.")
        finally:
            desk.kill()
