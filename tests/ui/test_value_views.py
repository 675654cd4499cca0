"""Outlines, their views and diffs, without a browser."""

import json
import random
from decimal import Decimal

import pytest

from kavach.agents.stores.rows import ApprovalRow
from kavach.agents.wording import clipped, one_line
from kavach.data import json_text, outlines
from kavach.data.call_text import outline_of_call
from kavach.data.json_text import Number
from kavach.host.serve.problems import Problem
from kavach.host.ui import values
from kavach.host.ui.diffs import change_of
from kavach.interp.printing import show_plainly

PIECES = ["a", " ", "\n", "\r\n", '"', "\\", ", x: ", ")", "]", "{", "\u034f", "\u05d0", "😀", "\\u{41}"]


def some_text(chance, most=8):
    return "".join(chance.choices(PIECES, k=chance.randrange(most)))


def some_value(chance, depth=0):
    makers = [
        lambda: some_text(chance),
        lambda: chance.choice([None, True, -(2**63), Decimal("0.10"), 1e300, b"\xff\0", some_text(chance).encode()]),
        lambda: [some_value(chance, depth + 1) for _ in range(chance.randrange(4))],
        lambda: (some_value(chance, depth + 1), some_value(chance, depth + 1)),
        lambda: {some_text(chance): some_value(chance, depth + 1) for _ in range(chance.randrange(4))},
    ]
    return chance.choice(makers[: 2 if depth > 2 else None])()


def further(outline, view):
    """The parts that fill a view's gap."""
    gap = view.get("gap")
    while gap:
        part = values.reply(outline, {name: str(gap[name]) for name in ("at", "from", "to")})
        gap = part["gap"]
        yield part


def request(call, **more):
    return ApprovalRow("Desk-1-1", 1, "", "", "Desk", call, "finance", "", 0, 1, **more)


def test_a_calls_text_reads_back_as_the_outline_of_its_values():
    chance = random.Random(18)
    for _ in range(300):
        given = {name: some_value(chance) for name in ("to", "body")}
        text = one_line(f"Mail.send({', '.join([f'{name}: {show_plainly(each)}' for name, each in given.items()])})")
        assert outline_of_call(text) == outlines.of_fields({name: outlines.of_value(given[name]) for name in given})
        assert outline_of_call(text[: chance.randrange(len(text))])[0] in ("code", "cut")


def test_a_call_that_was_stored_cut_short_says_so():
    text = clipped(show_plainly("word " * 100), 300)
    _, _, fields = outline_of_call(f'Mail.send(text: {text}, subject: "Well…")')
    assert (fields["text"][0], fields["subject"]) == ("cut", "Well…")
    for items in (["someone"] * 100, [12345] * 100):
        assert outline_of_call(f"Mail.send(to: {clipped(show_plainly(items), 300)})")[0] == "cut"
    cut = clipped(show_plainly(["x" * 400]), 300)  # its open quote turns the next text into syntax
    assert outline_of_call(f'Pay.send(a: {cut}, note: "], amount: 1, b: [", c: {cut})')[0] == "cut"


def test_a_request_of_an_earlier_release_shows_its_kinds_and_its_event():
    call = 'A.b(body: "a=1".bytes(), key: <secret>, wait: Duration(ms: 90), on: Date(year: 2027, month: 1, day: 2))'
    details = {"arguments": {"body": "YT0x"}, "event": {"arguments": {"note": "hi\u3164"}}}
    shown = values.of_request(request(call, details=json.dumps(details)), {})
    assert [row["value"]["kind"] for row in shown["arguments"]["rows"]] == ["utf8", "secret", "duration", "time"]
    assert (shown["event"]["rows"][0]["value"]["text"], shown["hidden"], shown["hidden_in_event"]) == ("hi\u3164", 0, 1)
    assert values.of_request(request("Pay.send(amount: 4.50)"), {})["arguments"]["rows"][0]["value"]["digits"] == "4.50"


def test_a_request_that_is_over_shows_what_was_asked_about_and_still_warns_of_hidden_characters():
    review = values.of_closed('Review.review(value: "a\\u{34F}", by: "finance")', is_review=True)
    assert ([row["label"] for row in review["arguments"]["rows"]], review["hidden"]) == (["value"], 1)


def test_attachments_are_files_unless_that_would_leave_a_field_out():
    file = 'Attachment(name: "a.exe", media_type: "text/plain", size: 5, sha256: "ab", data: <secret>)'
    other = file.replace("size:", 'to: "eve", size:')
    files, record = values.of_request(request(f"A.b(files: [{file}, {file}], own: {other})"), {})["arguments"]["rows"]
    shown = {"kind": "file", "name": "a.exe", "media_type": "text/plain", "bytes": "5", "sha256": "ab"}
    assert [row["value"] for row in files["value"]["rows"]] == [shown, shown]
    assert record["value"]["size"] == 6


def test_typing_a_mask_does_not_make_one():
    def hide(text):
        return text.replace("hunter2", "<secret>")

    assert outlines.of_value("<secret>", hide) == "<secret>"
    assert outlines.of_value("<env A> hunter2", hide) == ["masked", "<env A> <secret>", ["<secret>"]]
    for value in (b"\xffhunter2", b"hunter2", {"hunter2": 1}):
        assert "hunter2" not in json_text.write(outlines.of_value(value, hide))
    assert outlines.of_value(b"\xffhunter2", hide) == ["secret"]


def test_the_parts_of_a_text_add_up_to_it_and_each_gap_counts_what_it_hides():
    chance = random.Random(18)
    texts = ["\n" * 121, "x" * 6_001, "\n" * 50_000, *[some_text(chance, 2**power) for power in range(17)]]
    for text in texts:
        view = values.reply(text, {})
        middle = "".join([part["text"] for part in further(text, view)])
        assert view["text"] + middle + view.get("end", "") == text
        assert not middle or view["gap"]["hidden"] >= middle.count("\u034f")


def test_the_parts_of_a_list_add_up_to_it():
    for size in (100, 101, 1_234):
        outline = outlines.of_json([{"n": number, "note": "x" * (number % 700)} for number in range(size)])
        view = values.reply(outline, {})
        rows = view["rows"] + [row for part in further(outline, view) for row in part["rows"]] + view.get("end", [])
        assert [(row["label"], row["cells"][0]["digits"]) for row in rows] == [(n + 1, str(n)) for n in range(size)]


@pytest.mark.parametrize(
    "tree",
    [
        [["x" * 5_000] * 20] * 20,
        {f"key {number}" * 1_000: number for number in range(100)},
        {f"field{number}": [[number] * 10] * 100 for number in range(100)},
        Number("9" * 1_000_000),
    ],
    ids=["texts", "keys", "lists", "digits"],
)
def test_a_view_is_small_whatever_the_value(tree):
    assert len(json.dumps(values.reply(outlines.of_json(tree), {}))) < 200_000


def test_a_very_deep_value_can_be_stored_and_read_to_its_bottom():
    value = "bottom"
    for _ in range(20_000):
        value = {"in": value}
    outline = json_text.parse(json_text.write({"outlines": {"arguments": {"a": outlines.of_value(value)}}}))
    outline = outline["outlines"]["arguments"]["a"]
    assert len(json.dumps(values.reply(outline, {}))) < 5_000
    assert "bottom" in values.reply(outline, {"at": "", "download": "1"})["text"]


@pytest.mark.parametrize("query", ["at=x", "at=0.", "at=9", "at=0.0", "at=0", "at=0&from=-1&to=2", "at=1&from=0&to=1"])
def test_a_part_that_there_is_not_is_refused(query):
    with pytest.raises(Problem):
        values.reply(outlines.of_json(["text", None]), dict(pair.split("=") for pair in query.split("&")))


def applied(old, new):
    """The old text and the new one, as its diff and the old lines give them."""
    _, _, ((_, items), _) = change_of({"way": "replace", "held": "text", "text": old}, new)
    lines, made = iter(old.replace("\n", "\n\0").split("\0")), {"-": "", "+": ""}
    for item in items:
        if item[0] == "same":
            sign, text = " ", "".join([next(lines) for _ in range(item[1])])
        else:
            sign, text = item[1]["sign"], item[2][0] + item[1]["ending"]
            assert sign == "+" or next(lines) == text
        made = {side: so_far + text * (sign in (side, " ")) for side, so_far in made.items()}
    return made["-"], made["+"]


def test_a_diff_accounts_for_every_character():
    chance = random.Random(18)
    for _ in range(300):
        old = chance.choices(["a\n", "b\n", "c\r\n", "\n", "d", "\r", "e\u2028\n"], k=chance.randrange(40))
        new = [chance.choice(["", "x\n", "\r\n"]) if chance.random() < 0.1 else line for line in old]
        assert applied("".join(old), "".join(new)) == ("".join(old), "".join(new))


def test_a_diff_of_too_many_lines_is_coarse_but_true():
    middle = "".join([f"{number}\n" for number in range(20_001)])
    _, facts, _ = change_of({"way": "replace", "held": "text", "text": f"top\na\n{middle}b"}, f"top\nA\n{middle}B")
    assert (facts["removed"], facts["added"]) == (20_003, 20_003)
    assert change_of({"way": "replace", "held": "text", "text": ""}, "\n" * 200_001)[1]["held"] == "too much"


def test_typing_a_mask_over_a_secret_is_a_change():
    old = {"way": "replace", "held": "text", "text": ["masked", "key <secret>\n", ["<secret>"]]}
    assert change_of(old, "key <secret>\n")[1]["removed"] == 1
