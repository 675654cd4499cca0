"""One event's timeline in a browser: what it did, why it is slow, and what it cost."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests import desk
from tests.agents.test_limits import CUT
from tests.ai.fake_server import FakeServer, fails, hangs, says
from tests.assistant.test_on_the_wire import replies
from tests.command import Kavach
from tests.serve.served import ASYNC, Project
from tests.ui.browser import log_in
from tests.ui.looks import look
from tests.ui.site import started

PROGRAM = """
use std.agents
use std.ai
use std.assistant

type PayError = Denied(reason: String)
capability Pay { fn send(amount: Int) -> String ! PayError }
type Bank: Pay { fn send(self, amount: Int) -> String ! PayError { "paid {amount}" } }

/// Adds two whole numbers.
fn add(a: Int, b: Int) -> Int { a + b }

/// Pays.
fn pay(amount: Int) -> String ! PayError uses Pay { try Pay.send(amount) }

const TWICE_MORE = Model(name: "claude-haiku-5-5", retries: 2, api_url: "URL", api_key_env: "ANTHROPIC_API_KEY")

agent Desk {
    can Ai, Pay
    limit Pay.send { amount < 1_000 }
    approve Pay.send when amount > 250 by "finance"

    on tell(text: String) -> String ! Error { try ask<String>(text) }
    on stream(text: String) -> String ! Error { try ai.stream<String>(text, model: TWICE_MORE).wait() }
    on count(text: String) -> [Int] { (0..10_000).map(n => n) }
    on help(text: String) -> String ! Error {
        const billing = Assistant(name: "billing", instructions: "Settle the bill.")
        const tools = [Tool.of(add), Tool.of(pay)]
        const front = Assistant(name: "front", instructions: "Be brief and kind.", tools: tools, handoffs: [billing])
        (try front.run<String>(text)).output
    }
}

fn main() { agents.serve(Desk.start(Pay: Bank())) }
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with FakeServer() as model:
        project = Project(kavach := Kavach(tmp_path_factory.mktemp("timeline")), PROGRAM.replace("URL", model.url))
        ai = f'[ai]\nprovider = "anthropic"\nmodel = "claude-haiku-5-5"\napi_url = "{model.url}"\n'
        kavach.write({"kavach.toml": ai, ".env": "ANTHROPIC_API_KEY=key-0123456789\n"})
        with project.serving():
            project.model = model
            yield project


def opened(shop, page, handler, text, *steps, who="watcher"):
    """Sends an event whose model takes these steps, and opens its timeline."""
    shop.model.steps = steps
    shop.model.requests.clear()
    id = shop.send(handler, ASYNC, text=text).headers["location"].rpartition("/")[2]
    log_in(page, f"{shop.url}/ui/#events/{id}", shop.tokens[who])
    return id


def rows(page):
    return page.locator(".step .name")


def row(page, text):
    return page.locator(".step").filter(has=page.locator(".name", has_text=text))


def figure(page, label):
    return page.locator(".stat", has_text=label).locator("b")


def use(id, name, **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def test_two_500s_and_a_success_show_as_three_tries_and_a_long_prompt_by_both_ends(shop, page):
    prompt = "It begins here. " + "filler " * 2_000 + "And it ends here."
    opened(shop, page, "tell", prompt, fails(500, "down for key-0123456789"), fails(500), says("Fine."))
    expect(rows(page)).to_have_text(["Ask claude-haiku-5-5", "Try 1status 500", "Try 2status 500", "Try 3"])
    expect(row(page, "Try 1")).to_contain_text("down for <secret>")
    expect(row(page, "Try 2")).to_contain_text(re.compile(r"after [\d.]+ m?s"))
    expect(figure(page, "Cost")).to_have_text(re.compile(r"about \$0\.0*[1-9]"))
    row(page, "Ask").locator("summary").click()
    ends = re.compile(r"It begins here\..*10,033 characters left out.*And it ends here\.", re.DOTALL)
    expect(row(page, "Ask").locator(".prompt")).to_contain_text(ends)
    expect(row(page, "Ask").locator(".result")).to_contain_text("Fine.")
    look(page, "timeline-tries")


def test_a_long_result_shows_both_ends_and_says_that_its_middle_is_left_out(shop, page):
    opened(shop, page, "count", "")
    expect(page.locator("body")).to_contain_text(re.compile(r"\[0, 1, .*The middle is left out.*, 9999\]", re.DOTALL))


def test_three_cut_streams_cost_an_estimate_and_not_nothing(shop, page):
    with shop.page("watcher") as http:
        before = http.get("spend?today=0&starts=0").json()["today"]
        opened(shop, page, "stream", "Tell me.", CUT)
        expect(rows(page)).to_have_text(["Ask claude-haiku-5-5failed", *[f"Try {n}failed" for n in (1, 2, 3)]])
        expect(figure(page, "Tokens")).to_have_text("about 1,230")
        expect(figure(page, "Cost")).to_have_text(re.compile(r"about \$0\.0*[1-9]"))
        expect(page.get_by_text("$0.00", exact=True)).to_have_count(0)
        after = http.get("spend?today=0&starts=0").json()["today"]
    assert [after[name] - before[name] for name in ("tokens", "estimated")] == [1_230, 3]
    assert after["cost"] > before["cost"]


def test_each_tool_call_shows_with_its_result_or_refusal_and_the_instructions_once(shop, page):
    calls = use("a", "add", a=1, b=2), use("b", "add", a="x"), use("c", "erase"), use("d", "pay", amount=5_000)
    last = replies(use("e", "pay", amount=400)), replies(use("f", "transfer_to_billing")), says("Settled.")
    id = opened(shop, page, "help", "Help me.", replies(*calls), *last)
    expect(row(page, "Wait for finance").get_by_role("link")).to_have_attribute("href", f"#inbox/{id}-4")
    row(page, "Tool add").first.locator("summary").click()
    expect(row(page, "Tool add").first.locator(".result")).to_have_text("Result3")
    row(page, "Tool erase").locator("summary").click()
    expect(row(page, "Tool erase")).to_contain_text("There is no tool `erase`")
    look(page, "timeline-tools")
    assert shop.answer(f"{id}-4").status_code == 200
    ask = "Ask claude-haiku-5-5"
    expect(rows(page)).to_have_text(
        [
            *("Instructions", ask, "Tool add", "Tool addnot run", "Tool erasenot run"),
            *("Tool payrefused", "Pay.sendrefused", ask, "Tool pay", "Pay.send", f"Wait for finance{id}-4"),
            *(ask, "Handoff to billing", "Instructions 2", ask),
        ]
    )
    expect(row(page, "Pay.send").first).to_contain_text("limit broken: amount < 1_000")
    expect(row(page, "Pay.send").last).to_contain_text("approved by ada")
    expect(page.get_by_text("Be brief and kind.")).to_have_count(1)
    expect(row(page, "Tool add").first.locator(".result")).to_be_visible()
    expect(page.locator(".timeline-value").last).to_have_text("ResultSettled.")
    with page.expect_response(lambda reply: "?seen=" in reply.url and "event" not in reply.json()) as idle:
        pass
    assert len(idle.value.body()) < 100


@contextmanager
def hanging(kavach):
    """A process whose model does not answer."""
    with FakeServer(hangs) as model:
        source = 'agent Desk {\ncan Ai\non tell() -> String ! Error { try ask<String>("Are you there?") }\n}'
        ai = f'[ai]\nprovider = "anthropic"\nmodel = "claude-haiku-5-5"\napi_url = "{model.url}"\n'
        main = f"{source}\nprint(try Desk.start().tell())"
        kavach.write({"kavach.toml": ai, ".env": "ANTHROPIC_API_KEY=key-0123456789\n", "src/main.kav": main})
        with desk.running(kavach) as child:
            yield child


def test_a_hanging_request_shows_in_flight_and_after_a_kill_as_cut_off(kavach, page):
    with hanging(kavach) as child, started(kavach, "ui") as address:
        page.goto(address)
        page.get_by_role("link", name="Timelines").click()
        page.get_by_role("link", name="Desk-1").click()
        expect(rows(page)).to_have_text(["Ask claude-haiku-5-5running"])
        expect(figure(page, "Steps")).to_have_text("1")
        expect(figure(page, "Cost")).to_have_text("unknown")
        row(page, "Ask").locator("summary").click()
        expect(row(page, "Ask").locator(".prompt")).to_contain_text("Are you there?")
        expect(page.locator(".took")).to_have_text(re.compile(r"\d s"))
        child.kill()
        expect(rows(page)).to_have_text(["Ask claude-haiku-5-5cut off"])
        expect(page.locator(".took")).to_have_text("")
        expect(figure(page, "Cost")).to_have_text("unknown")
        look(page, "timeline-cut-off")
