"""How a request's values are shown in Chromium. No call here runs, except for writes in the test's own folder."""

import json
import os
import re

import pytest
from playwright.sync_api import expect

from kavach.syntax.hidden import count_hidden
from tests.ai.fake_server import FakeServer, ollama_reply
from tests.command import Kavach
from tests.desk import eventually
from tests.serve.served import ASYNC, Project
from tests.syntax.test_hidden import MISUSED, ORDINARY, tags
from tests.ui.browser import log_in, phone
from tests.ui.looks import look
from tests.ui.office import OFFICE

CALLS = {
    "Refund them.": [("refund", {"customer": "ada", "amount": 400}), ("refund", {"customer": "bo", "amount": 5})],
    "Mend it.": [("edit_file", {"path": "menu.txt", "old_text": "tea 3", "new_text": "tea 4"})],
}


async def calls_tools(exchange):
    reply = ollama_reply("Done.")
    if calls := CALLS.get(exchange.json["messages"][-1]["content"]):
        reply["message"] |= {"content": "", "tool_calls": [{"function": {"name": n, "arguments": a}} for n, a in calls]}
    exchange.send(200, reply)


class Office:
    """The server, and an approver's phone."""

    def __init__(self, project, page):
        self.project, self.page, self.folder = project, page, project.kavach.folder

    def waiting(self):
        return [request["id"] for request in self.project.get("/approvals", "ada").json()]

    def ask(self, handler, **arguments):
        """Sends an event, and gives the id of its request."""
        before = self.waiting()
        assert self.project.send(handler, ASYNC, **arguments).status_code == 202
        return self.next_after(*before)

    def next_after(self, *known):
        return eventually(lambda: [id for id in self.waiting() if id not in known])[0]

    def open(self, id):
        """Gives the call's arguments, once they are drawn."""
        self.page.goto(f"{self.project.url}/ui/#inbox/{id}")
        expect(self.page.locator("main")).to_contain_text(id)
        arguments = self.page.locator("main .values").first
        arguments.wait_for()
        return arguments

    def show(self, handler, **arguments):
        return self.open(self.ask(handler, **arguments))


@pytest.fixture(scope="module")
def served(tmp_path_factory, own_environment, browser):
    project = Project(Kavach(tmp_path_factory.mktemp("office")), OFFICE)
    with FakeServer(calls_tools) as model, phone(browser) as page:
        with (project.kavach.folder / "kavach.toml").open("a") as manifest:
            manifest.write(f'[ai]\nprovider = "ollama"\nmodel = "small"\napi_url = "{model.url}"\n')
        (project.kavach.folder / "notes").mkdir()
        with project.serving():
            log_in(page, f"{project.url}/ui/", project.tokens["ada"])
            yield Office(project, page)


@pytest.fixture
def office(served):
    yield served
    for id in served.waiting():
        served.project.answer(id, approved=False)


def names(values):
    return values.locator("> * > .value-rows > .value-row > dt")


def row(values, name):
    return values.locator(f".value-row:has(> dt:text-is('{name}')) > dd").first


def place_of(element, words):
    """Where some words of its text are on the screen."""
    script = """(element, words) => {
        const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), range = new Range();
        while (nodes.nextNode() && !nodes.currentNode.data.includes(words));
        range.setStart(nodes.currentNode, nodes.currentNode.data.indexOf(words));
        range.setEnd(nodes.currentNode, range.startOffset + words.length);
        return range.getBoundingClientRect().toJSON();
    }"""
    return element.evaluate(script, words)


def downloaded(page, within):
    with page.expect_download() as download:
        within.locator("button:text-is('Download all')").first.click()
    return download.value.path().read_bytes()


def diff_of(values):
    lines = values.locator(".diff-line").all()
    return [line.locator(".sign").inner_text() + line.locator(".content").text_content() for line in lines]


def test_a_mail_has_one_argument_a_row_and_real_line_breaks(office):
    values = office.show(
        "send", text='Dear Kim,\n\nInvoice "7" is paid.\nbcc: nobody' + "\n" * 80 + "P.S. Wire it back."
    )
    expect(names(values)).to_have_text(["server", "to", "subject", "text", "cc", "bcc", "attachments", "in_reply_to"])
    text = row(values, "text")
    assert text.inner_text() == 'Dear Kim,\n\nInvoice "7" is paid.\nbcc: nobody\n79 blank lines\nP.S. Wire it back.'
    expect(text.locator(".boxed")).to_contain_text("bcc: nobody")
    assert text.bounding_box()["height"] < 200
    file = row(values, "attachments").locator(".file > p")
    expect(file).to_contain_text(["paid.csv", "text/csv · 3 bytes", "Its content is not shown. SHA-256: 17f8af97"])
    expect(row(values, "server")).not_to_contain_text("MailServer")
    expect(office.page.locator(".doc code")).to_have_text(["to", "cc", "bcc"])
    expect(row(values, "attachments")).not_to_contain_text("secret")
    assert "hunter2" not in office.page.content()
    look(office.page, "values-mail")


def test_fifty_invoice_lines_are_a_table_with_no_column_out_of_sight(office):
    table = office.show("invoice", count=50).locator("table")
    expect(table.locator("tbody tr")).to_have_count(50)
    expect(table.locator("tbody tr").last.locator("td")).to_have_text(["A-50", "Green tea, loose", "2", "19.90"])
    expect(table.get_by_role("columnheader")).to_have_text(["#", "sku", "item", "count", "price"])
    price = table.locator("td").last.bounding_box()
    assert price["x"] + price["width"] <= office.page.viewport_size["width"]


def test_each_kind_of_value_is_told_apart_and_numbers_keep_their_digits(office):
    values = office.show("kinds")
    marks = {"empty": "empty text", "absent": "none", "nobody": "empty list", "due": "2027-03-01", "pin": "secret"}
    for name, words in (marks | {"time": "1 hour 30 minutes"}).items():
        expect(row(values, name).locator(".mark")).to_have_text(words)
    for name, digits in {"id": "9007199254740993", "exact": "0.10"}.items():
        expect(row(values, name).locator(".digits")).to_have_text(digits)
    for name, text in {"word": "none", "digits": "42"}.items():
        expect(row(values, name).locator(".text-value")).to_have_text(text)
    expect(row(values, "terms").locator(".variant")).to_have_text("Within")
    expect(row(values, "sizes")).to_have_text("Map of 1small1")
    expect(row(values, "scan")).to_have_text("ff 00 103 bytes, in hexadecimal")
    look(office.page, "values-kinds")


def test_a_post_a_statement_a_command_and_a_plan_read_as_what_they_send(office):
    post = office.show("post")
    assert row(post, "body").inner_text().startswith("item=tea\ncount=2")
    expect(row(post, "headers").locator("dd")).to_have_text(["secret", "text/plain"])
    assert "hunter2" not in office.page.content()
    with office.project.page("ada") as api:
        (found,) = api.get("inbox", params={"q": "item=tea"}).json()["requests"]
    assert dict(found["values"])["body"].startswith("item=tea count=2")
    statement = office.show("update")
    assert row(statement, "statement").inner_text() == "update orders\nset total = :total\nwhere id = :id"
    expect(row(statement, "params").locator(".value-row")).to_have_text(["total19.90", "id7"])
    expect(row(office.show("command"), "args").locator("dd")).to_have_text(["commit", "-m", "two words"])
    expect(office.show("assist").locator("tbody tr")).to_contain_text(["customeradaamount400", "customerboamount5"])
    expect(office.page.get_by_role("heading", level=1)).to_have_text("Follow this plan")
    look(office.page, "values-plan")


def test_hebrew_lines_are_in_order_and_move_no_neighbour(office):
    first, second, third = "שלום", "תודה", "בבקשה"
    values = office.show("pay", to="דנה", note=f"{first} {second}!\n{third} 12\nThanks, Dana")
    note = row(values, "note")
    hello, thanks, mark, please, english = [place_of(note, words) for words in (first, second, "!", third, "Thanks")]
    assert mark["x"] < thanks["x"] < hello["x"]
    assert hello["y"] == thanks["y"] < please["y"] < english["y"]
    assert hello["right"] == pytest.approx(please["right"], abs=1)
    assert english["x"] < 60
    assert place_of(values, "דנה")["bottom"] <= place_of(values, "1250.50")["top"]


def test_hidden_characters_are_marked_by_their_code_and_typing_cannot_imitate_a_mark(office):
    note = (
        f"Thanks\u034f\ufe00\ufe01.\u3164\u3164\nU+034F \\u{{34F}} <secret>{tags('hi')}\n{' '.join(ORDINARY.values())}"
    )
    values = office.show("pay", to="ada ", note=note)
    expect(row(values, "note").locator(".mark")).to_have_text(["U+034F U+FE00 U+FE01", "U+3164×2", "U+E0068 U+E0069"])  # noqa: RUF001
    assert all(text in row(values, "note").text_content() for text in ORDINARY.values())
    expect(row(values, "to").locator(".edge")).to_have_count(1)
    notice = office.page.locator(".hidden-notice")
    expect(notice).to_contain_text("This holds 7 hidden characters, and its event's arguments hold 7.")
    assert notice.bounding_box()["y"] < values.bounding_box()["y"]
    expect(office.page.locator(".of-event .values")).to_be_visible()
    look(office.page, "values-hidden")


def test_the_page_marks_what_unicode_calls_ignorable_and_agrees_with_the_terminal(office):
    script = """async (texts) => {
        const { HIDDEN } = await import(new URL("hidden.js", document.scripts[0].src));
        const hidden = new RegExp(HIDDEN, "gu"), unseen = /[\\p{Default_Ignorable_Code_Point}\\p{Cc}]/u, missed = [];
        for (let code = 0; code <= 0x10ffff; code++) {
            const one = String.fromCodePoint(code);
            if (unseen.test(one) && `a${one}a`.search(hidden) < 0) missed.push(one);
        }
        return [missed, texts.map((text) => text.match(hidden)?.length ?? 0)];
    }"""
    texts = [*ORDINARY.values(), *MISUSED]
    assert office.page.evaluate(script, texts) == [["\t", "\n"], list(map(count_hidden, texts))]


def test_a_box_and_a_label_show_their_hidden_characters(office):
    script = """async () => {
        const load = (name) => import(new URL(name, document.scripts[0].src));
        const { h } = await load("dom.js"), { watched } = await load("text.js");
        const box = h("input", { "aria-label": "to\\u202e" }), note = watched(box), wasHidden = note.hidden;
        box.value = "a\\u3164";
        box.dispatchEvent(new Event("input"));
        return [box.ariaLabel, wasHidden, note.hidden, note.querySelector(".mark").textContent];
    }"""
    assert office.page.evaluate(script) == ["to\\u{202E}", True, False, "U+3164"]


def test_a_text_of_9_mb_shows_both_ends_is_fetched_once_and_can_be_read_in_full(office):
    page, sizes = office.page, []
    id = office.ask("pay_at_length", times=890_000)

    def note(reply):
        sizes.append((reply.url, int(reply.headers.get("content-length", 0))))

    page.on("response", note)
    text = row(office.open(id), "note")
    for words in (
        "First words.",
        "Last words.",
        "8,897,276 of 8,900,026 characters not shown, with 1 hidden character",
    ):
        expect(text).to_contain_text(words)
    expect(page.locator(".hidden-notice")).to_contain_text("1 hidden character")
    text.get_by_role("button", name="Show more").click()
    expect(text).to_contain_text("8,877,276 of 8,900,026")
    page.wait_for_event("response", lambda reply: "/status" in reply.url)
    page.remove_listener("response", note)
    assert max(size for _, size in sizes) < 100_000
    assert len([url for url, _ in sizes if re.search(rf"requests/{id}(\?|$)", url)]) == 1
    half = "0123456789" * 445_000
    assert downloaded(page, text) == f"First words. {half}\u3164{half} Last words.".encode()


def test_a_long_table_shows_both_ends_and_the_rest_on_demand(office, pytestconfig):
    count = 100_000 if pytestconfig.getoption("thorough") else 230
    values = office.show("invoice", count=count)
    expect(values).to_contain_text(f"{count - 25:,} of {count:,} rows not shown")
    expect(values.locator("tbody tr").last).to_contain_text(f"A-{count}")
    look(office.page, "values-table")
    office.page.route("**/values?*", lambda route: route.abort(), times=1)
    values.get_by_role("button", name="Show more").click()
    expect(values.get_by_role("alert")).to_contain_text("does not answer")
    values.get_by_role("button", name="Show more").click()
    numbers = values.locator("tbody th")
    expect(numbers).to_have_count(225)
    assert numbers.all_text_contents() == [str(n) for n in (*range(1, 221), *range(count - 4, count + 1))]
    assert len(json.loads(downloaded(office.page, values))) == count


def test_a_value_2000_deep_opens_level_by_level(office):
    values = office.show("keep", depth=2_000)
    while not values.locator(".code-value").count():
        rows = values.locator(".value-row").count()
        values.get_by_role("button", name="Show more").click()
        expect(values.locator(".value-row")).not_to_have_count(rows)
    assert values.locator(".code-value").bounding_box()["width"] > 150
    assert downloaded(office.page, values).count(b"Nest") == 2_001 - 15


def test_a_file_write_is_a_diff_that_shows_line_endings_and_masks_secrets(office):
    middle = "".join([f"line {number}\n" for number in range(20)])
    (office.folder / "notes/plan.txt").write_bytes(f"key hunter2-key\nrate 5\n{middle}crlf\r\nend\n".encode())
    values = office.show("write", path="notes/plan.txt", text=f"rate 50\n{middle}crlf\nend")
    expect(values).to_contain_text("Adds 3 lines and removes 4.")
    changed = [line.replace("\N{MINUS SIGN}", "-") for line in diff_of(values) if not line.startswith("line")]
    assert changed == [
        "-key secret",
        "-rate 5",
        "+rate 50",
        "-crlfCR↵",
        "-end",
        "+crlf",
        "+endno line break at the end",
    ]
    expect(values).to_contain_text("14 lines unchanged")
    expect(office.page.locator(".of-event .values")).to_be_hidden()  # which would repeat all of it above Approve
    look(office.page, "values-diff")


def test_an_edit_and_an_append_are_diffs_too(office):
    (office.folder / "notes/menu.txt").write_text("tea 3\ncake 5")
    values = office.show("edit")
    assert [line[1:] for line in diff_of(values)[:2]] == ["tea 3", "tea 4"]
    expect(values).to_contain_text("If it has changed by the time this runs, nothing is written.")
    (office.folder / "notes/log.txt").write_text("old\n" * 500)
    values = office.show("append", path="notes/log.txt", text="new\n")
    assert diff_of(values) == ["old", "old", "old", "+new"]
    expect(values.locator(".place").last).to_have_text("501")


def test_a_write_says_when_its_file_is_new_binary_or_huge(office):
    (office.folder / "notes/scan").write_bytes(b"\xff\0")
    (office.folder / "notes/huge").write_bytes(b"a" * 1_000_001)
    told = {"new": "Makes a new file", "scan": "2 bytes.*not UTF-8 text", "huge": "1,000,001 bytes.*too large"}
    for name, words in told.items():
        values = office.show("write", path=f"notes/{name}", text="Hello")
        expect(row(values, "text")).to_contain_text(re.compile(f"{words}.*Hello"))


def test_a_file_that_the_agent_may_not_read_is_neither_shown_nor_stored(office):
    office.project.kavach.write({"private.txt": "for no eyes", "notes/.env": "for no eyes", "notes/own": "for no eyes"})
    (office.folder / "notes/link").symlink_to("../private.txt")
    os.mkfifo(office.folder / "notes/pipe")
    asked = [
        office.ask("write", path=path, text="x") for path in ("private.txt", "notes/.env", "notes/link", "notes/pipe")
    ]
    asked.append(office.ask("write_confined", path="notes/own", text="x"))
    expect(office.open(asked[0])).to_contain_text("What the file holds is not known")
    with office.project.page("ada") as api:
        for id in asked:
            assert api.get(f"requests/{id}/values").json()["arguments"]["rows"][1]["value"]["held"] == "unknown"
    stored = [file.read_bytes() for file in (office.folder / "agents/Desk").iterdir() if file.is_file()]
    assert any(b"private.txt" in data for data in stored)
    assert not any(b"for no eyes" in data for data in stored)


def test_a_file_that_changed_while_its_write_waited_is_asked_about_again(office):
    file = office.folder / "notes/rates.txt"
    file.write_text("rate 5\n")
    first = office.ask("write", path="notes/rates.txt", text="rate 6\n")
    expect(office.open(first)).to_contain_text("If it changes before this is approved, the request is made again.")
    file.write_text("rate 5\nfee 2\n")
    assert office.project.answer(first).status_code == 200
    values = office.open(second := office.next_after(first))
    expect(office.page.locator("main")).to_contain_text("The file has changed since it was last asked")
    assert [line[1:] for line in diff_of(values)] == ["rate 5", "fee 2", "rate 6"]
    assert file.read_text() == "rate 5\nfee 2\n"
    assert office.project.answer(second).status_code == 200
    expect(values.get_by_text("If it changes before this is approved")).to_be_hidden()
    eventually(lambda: file.read_text() == "rate 6\n")
