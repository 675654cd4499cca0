"""Large values are written in columns, and only as far as they are shown. That changes no text and no hash."""

import random
from contextlib import suppress
from decimal import Decimal
from urllib.parse import quote

from kavach.agents.digests import Digests
from kavach.agents.journal import outcomes
from kavach.agents.masking import Masks, Shown
from kavach.agents.wording import clipped, one_line
from kavach.check.types import ERROR, STRING, Definition, Field, Kind, Variant
from kavach.data import json_text
from kavach.interp.machine import Machine
from kavach.interp.printing import ends_plainly, show_code, show_plainly
from kavach.interp.values import Char, ErrorValue, KeySet, Record
from kavach.natives.registry import StandardLibrary
from kavach.observe.timelines.texts import Texts
from tests.interp.harness import checked

KEY = "sk-Zq7Xw9/Kp2+Vv8"
PIECES = ["a", "word ", "\n", '"', "\\", "{", "\0", "\x85", "é", "\u2028", "😀", "%", "\\u{41}", "Bytes("]
NUMBERS = ["0", "-0.00", "1.50", "-120", "1E+3", "0.00070", "12E-30", "1234567890123456789012345678901234.50"]


def record_class(name, *fields, secret=()):
    """Its fields are of a type that can hold any value."""
    owner = Definition(Kind.RECORD, name, "shop")
    owner.variants.append(Variant(owner, name, [Field(each, ERROR, None, secret=each in secret) for each in fields]))
    return type(name, (Record,), {"variant": owner.variants[0], "indexes": {f: n for n, f in enumerate(fields)}})


Line, Empty = record_class("Line", "name", "more"), record_class("Empty")
Login = record_class("Login", "user", "password", secret=["password"])
PARAMS = [Field("value", STRING, None)]


def maker(chance, text, depth=0):
    """Gives a function that makes values of one random type."""
    leaves = [
        text,
        lambda: text().encode() + chance.choice([b"", b"\xff"]),
        lambda: Decimal(chance.choice(NUMBERS)),
        lambda: chance.choice([None, True, -7, 1e300, Char("'"), range(3), Empty()]),
    ]
    if depth > 2:
        return chance.choice([text, *leaves])
    first, second = maker(chance, text, depth + 1), maker(chance, text, depth + 1)

    def some():
        return range(chance.choice([0, 1, 3] if depth else [2, 17, 40]))

    lists = [
        lambda: [first() for _ in some()],
        lambda: {f"{text()}{n}": first() for n in some()},
        lambda: KeySet.fromkeys([f"{text()}{n}" for n in some()]),
    ]
    others = [
        lambda: Line([first(), second()]),
        lambda: Login([first(), "hunter2-of-its-own"]),
        lambda: (first(), second()),
        lambda: chance.choice([first, second, lambda: None])(),
        lambda: ErrorValue(first(), (text(),)),
    ]
    return chance.choice([*lists, *others, *leaves] if depth else [lists[0], *lists, others[0], text])


def values(seed, count, pieces=PIECES):
    chance = random.Random(seed)
    for _ in range(count):
        yield maker(chance, lambda: "".join(chance.choices(pieces, k=chance.randrange(6))))()


def test_a_long_list_is_written_as_its_items_are():
    for value in values(1, 200):
        assert show_plainly(value) == show_code(value) or "Bytes(" in show_code(value)
        if type(value) is list:
            assert show_plainly(value) == f"[{', '.join(map(show_plainly, value))}]"


def test_hashes_are_those_that_earlier_releases_stored():
    digests = Digests("Shelf.put", PARAMS * 150, list(values(2, 150)), lambda text: text.replace("word", "<secret>"))
    assert (digests.exact, digests.masked, digests.same, digests.public) == (
        "6ea4ef70dfbff50b3333a833c8c22aac",
        "9253b3d9e59eaf519daf26df1ed5a815",
        "b95975ed77669e4e3c64c1aa8bfb7ad3",
        "31d9fd6a31e5959bdca139dcbf5ff696",
    )


def test_a_secret_in_ordinary_text_is_masked_wherever_the_text_is_cut():
    chance, masks = random.Random(3), Masks(Masks())
    masks.parent.add_key(None, KEY)
    pieces = ["a", "word ", "\n", "é", KEY, quote(KEY, safe=""), KEY.replace("/", "&#47;"), show_code(KEY.encode())]
    for value in values(4, 150, pieces):
        given = f"value: {show_plainly(value, masks.hide)}"
        shown = Shown("put", PARAMS, [value], masks)
        for most in [
            chance.randrange(8, 60),
            chance.randrange(8, 2_000),
            10_001,
            len(given) + 2,
        ]:
            assert shown.text(most) == one_line(f"put({clipped(given, most)})")
            assert shown.result(value, most) == clipped(one_line(given.removeprefix("value: ")), most)
        assert not any(piece in shown.text() + shown.result(value) for piece in ("sk-", "Zq7", "Vv8", "hunter2"))


def test_both_ends_of_a_result_are_those_of_all_its_masked_text():
    chance, masks = random.Random(7), Masks(Masks())
    masks.parent.add_key(None, KEY)
    shown, cut = Shown("get", [], [], masks), 0
    for value in values(8, 200, ["a", "word " * 9, "\n", "é", KEY, quote(KEY, safe=""), show_code(KEY.encode())]):
        whole = shown.result(value)
        for most in [chance.randrange(8, 60), chance.randrange(8, 2_000), len(whole)]:
            start, end = shown.ends_of_result(value, most)
            if end:
                assert (start[:most], end[-most:]) == (whole[:most], whole[-most:]) and len(whole) > most
                cut += 1
            else:
                assert start == whole
    assert cut > 100


def test_a_timeline_keeps_both_ends_of_a_long_result_and_gives_no_count_that_it_has_not_made():
    masks, numbers = Masks(Masks()), list(range(10_000))
    texts, shown, whole = Texts(masks), Shown("get", [], [], masks), show_code(numbers)
    assert texts.of_result(shown, numbers[:3]) == "[0, 1, 2]"
    assert texts.of_result(shown, numbers) == (whole[:2_000], None, whole[-2_000:])


def test_a_secret_may_straddle_the_place_where_a_long_argument_is_cut():
    masks = Masks(Masks())
    masks.parent.add_key(None, KEY)
    for before in range(9_965, 10_005):
        for text in [f"{'.' * before}{form} and more" for form in (KEY, quote(KEY, safe=""))]:
            shown = Shown("put", PARAMS * 3, [text, [text], text.encode()], masks)
            assert "sk" not in shown.text(10_000) + shown.result(text, 10_000) + str(shown.tree(10_000))
            for value in (text, f"{text[before:]}{'.' * before}"):
                ends = "".join(shown.ends_of_result([value, value.encode()], 10_000))
                assert "sk" not in ends and "Vv8" not in ends


def test_a_timeline_keeps_the_start_of_an_arguments_masked_json():
    chance, masks = random.Random(5), Masks(Masks())
    masks.parent.add_key(None, KEY)
    for value in values(6, 150, ["a", "word ", "\n", KEY]):
        shown, most = Shown("put", PARAMS, [value], masks), chance.randrange(8, 500)
        if isinstance(whole := shown.tree()["value"], list | dict):
            start, text = json_text.write(shown.tree(most)["value"]), json_text.write(whole)
            assert start[:most] == text[:most] and (start == text or len(start) > most) and "Zq7" not in start


def test_an_argument_that_is_passed_on_is_written_once_unless_it_is_secret_there():
    masks, known, value = Masks(Masks()), {}, [Line(["a", None]), 1]
    params = [PARAMS[0], Field("key", STRING, None, secret=True)]
    sent, call = Shown("take", PARAMS, [value], masks), Shown("put", params, [value, value], masks)
    (first, _), (second, read) = sent.in_full(known), call.in_full(known)
    assert first["value"] is second["value"] and (second["key"], read["key"]) == ("<secret>", ["secret"])


def test_one_secret_among_many_records_is_learned_and_masked_in_the_others():
    lines = [Line([f"item {n}", None]) for n in range(1_000)]
    lines[0], lines[700] = Line(["it is opensesame", None]), Line(["", [Login(["kim", "opensesame"])]])
    assert Shown("put", PARAMS, [lines], Masks()).text(40) == 'put(value: [Line(name: "it is <secret>", m…])'


def test_only_the_items_that_are_shown_are_masked():
    seen = []
    show_plainly([Line([str(n), None]) for n in range(10_000)], lambda text: seen.append(text) or text, most=100)
    assert len(seen) < 10
    ends_plainly([Line([str(n), None]) for n in range(10_000)], lambda text: seen.append(text) or text, 100)
    assert len(seen) < 30


def test_a_value_may_be_deeper_than_columns_go():
    value = []
    for _ in range(3_000):
        value = [value, *[None] * 16]
    assert show_plainly(value) == show_code(value)
    assert Digests("put", PARAMS, [value], str).same == "d7befd8d7a5e969d3e7df01fe721b8f0"


def test_only_a_value_that_is_too_deep_to_be_read_back_is_not_stored():
    def stored(depth):
        value = "[" * 3_000
        for _ in range(depth):
            value = [value]
        with suppress(outcomes.Unreadable):
            return outcomes.save_fields(PARAMS, [value])

    depths = [1, outcomes.MOST_DEPTH - 1, outcomes.MOST_DEPTH]
    found = Machine(checked(""), StandardLibrary()).run(lambda: [stored(depth) is not None for depth in depths])
    assert found == [True, True, False]


def test_short_arguments_are_written_once_and_still_hide_a_key_that_is_learned_later():
    masks = Masks(run := Masks())
    before, after = (Shown("Shop.buy", PARAMS, [Line([KEY, 1])], masks) for _ in range(2))
    assert before.digests.masked == before.digests.exact == after.digests.exact
    assert KEY in before.text()
    run.add_key(None, KEY)
    assert after.text() == 'Shop.buy(value: Line(name: "<secret>", more: 1))'
    assert after.digests.masked != after.digests.exact
