"""What a form made from a type does with what is entered, without a browser."""

import json
import random
import re

import pytest

from kavach.agents.answers.corrections import ABSENT, KEEP, apply_correction, edited, new_misfits
from kavach.data import codec, json_text
from kavach.data.encoder import shown_as_json
from kavach.data.samples.edge_values import EdgeValues, Landmarks
from kavach.host.ui.forms.filling import Fault, Filling
from kavach.host.ui.forms.shapes import Start, shapes_of
from tests.data.conftest import declare  # noqa: F401

DECLARED = """
type Line { item: String, price: Decimal, secret code: String, invariant price > 0 }
type Span { from: Int, to: Int, note: String, invariant from <= to }
type Way = Cash | Card(digits: String, secret pin: String) | Later(days: Int, is_firm: Bool)
type Chain { name: String, next: Chain? }
"""
LEAVES = [
    "Int",
    "Float",
    "Decimal",
    "Bool",
    "String",
    "Char",
    "Bytes",
    "time.Date",
    "time.DateTime",
    "Duration",
    "Json",
]
OTHERS = ["Line", "[Line]", "[String: Line]", "[String: Span]", "Way", "Chain", "Set<Int>", "String?", "[Int?: Int]"]
TEXTS = ["", "a\r\nb\r\n", "a\rb\nc\r\n", "pay\u034f\ufe01 \u202eme", "שלום\nworld", " 1,200 ", "12:00:00.123456789"]


@pytest.fixture(scope="module")
def types(declare):  # noqa: F811
    return declare(DECLARED, LEAVES + OTHERS)


def filled(types, written, real, entries):
    """The JSON that the event would go on with, or the faults. `real` is JSON text, or None for an empty form."""

    def work():
        type = types[written]
        value = real and codec.restore(type, json_text.parse(real))
        shown = ABSENT if real is None else shown_as_json(value, lambda text: text.replace("hunter2", "<env KEY>"))
        filling = Filling(type, shown, {f"value{key}": text for key, text in entries.items()})
        if filling.faults:
            return filling.faults
        if misfits := real and new_misfits(type, shown, filling.edit):
            return [fault for misfit in misfits for fault in filling.faults_for(misfit)]
        if real is None:
            return json_text.write(edited(None, filling.edit))
        return json_text.write(codec.encode(apply_correction(type, value, json_text.write(filling.edit))))

    return types.run(work)


@pytest.mark.parametrize(
    ("written", "typed", "read"),
    [
        ("Decimal", "12.50", "12.50"),
        ("Decimal", " +007.10 ", "7.10"),
        ("Decimal", "\N{MINUS SIGN}.5", "-0.5"),
        ("Decimal", "١٢.٥", "12.5"),  # noqa: RUF001
        ("Decimal", "0.125", "0.125"),
        ("Decimal", "12345678901234567890.000000000000000001", "12345678901234567890.000000000000000001"),
        ("Int", "9007199254740993", "9007199254740993"),
        ("Float", "1e-7", "1e-7"),
        ("Duration", "1 h 30 min", '{"ms":5400000}'),
        ("Duration", "-2days 5ms", '{"ms":-172800005}'),
        ("time.DateTime", "2026-11-04T09:30", '"2026-11-04T09:30:00Z"'),
        ("Bytes", "paid", '"cGFpZA=="'),
        ("Json", '{"a": 1.10}', '{"a":1.10}'),
    ],
)
def test_a_field_is_read_as_it_was_typed(types, written, typed, read):
    assert filled(types, written, None, {"": typed}) == read


@pytest.mark.parametrize(
    ("written", "typed", "offers"),
    [
        ("Decimal", "1,200", ("1200", "1.200")),
        ("Decimal", "1.200", ("1200", "1.200")),
        ("Float", "1.200", ("1200", "1.200")),
        ("Decimal", "12,50", ("12.50",)),
        ("Decimal", "1.200,50", ("1200.50",)),
        ("Decimal", "-1,20,000.5", ("-120000.5",)),
        ("Decimal", "1 200", ("1200",)),
        ("Decimal", "12 50", ()),
        ("Decimal", "$12", ()),
        ("Decimal", "1e99999999999", ()),
        ("Decimal", ".", ()),
        ("Int", "1.200", ("1200",)),
        ("Int", "12,50", ()),
        ("Int", "9223372036854775808", ()),
        ("Float", "9007199254740993", ("9007199254740992.0",)),
        ("Float", "NaN", ()),
        ("Duration", "90", ()),
        ("Duration", "1.5 h", ()),
        ("Duration", "3 m", ()),
        ("time.Date", "2026-02-30", ()),
        ("Char", "ab", ()),
        ("Json", "{a}", ()),
    ],
)
def test_a_field_that_could_mean_something_else_is_refused_with_its_readings(types, written, typed, offers):
    [fault] = filled(types, written, None, {"": typed})
    assert (fault.at, fault.offers) == ("value", offers)


def test_a_point_before_three_digits_is_taken_once_that_very_number_is_confirmed(types):
    assert filled(types, "Decimal", "1", {"": "1.200", "/:meant": "1.200"}) == "1.200"
    assert filled(types, "Decimal", "1", {"": "1.300", "/:meant": "1.200"})[0].offers == ("1300", "1.300")


@pytest.mark.parametrize(
    ("was", "typed", "left"),
    [
        ("a\r\nb\r\n", "a\nB\nnew\n", "a\r\nB\r\nnew\r\n"),
        ("a\r\nb\nc\rd", "a\nB\nc\nd", "a\r\nB\nc\rd"),
        ("a\r\nb\nc\nd\re", "new\na\nb\nc\nd\ne", "new\na\r\nb\nc\nd\re"),
        ("a", "", ""),
    ],
)
def test_an_edited_text_keeps_the_ends_of_its_lines(types, was, typed, left):
    assert json.loads(filled(types, "String", json.dumps(was), {"": typed})) == left


def line(item, price, code):
    return f'{{"item":"{item}","price":{price},"code":"{code}"}}'


def test_items_keep_their_own_secrets_while_others_are_removed_changed_and_added(types):
    real = f"[{line('a', 1, 'one')},{line('a', 1, 'two')},{line('c', 3, 'three')}]"
    entries = {"/0/:removed": "yes", "/1/price": "2.50", "/2/code/:replaced": "yes", "/2/code": "new"}
    entries |= {"/+2/:added": "yes", "/+2/item": "d", "/+2/price": "4", "/+2/code/:empty": "yes"}
    left = f"[{line('a', '2.50', 'two')},{line('c', 3, 'new')},{line('d', 4, '')}]"
    assert filled(types, "[Line]", real, entries) == left


@pytest.mark.parametrize(
    "entries",
    [
        {"/code/:replaced": "yes"},
        {"/code": "x"},
        {"/item": "Bearer <env KEY>!"},
        {"/item/:replaced": "yes", "/item": "<secret>"},
    ],
)
def test_a_secret_is_neither_blanked_nor_swapped_for_its_mask(types, entries):
    [fault] = filled(types, "Line", line("Bearer hunter2", 1, "one"), entries)
    assert fault.at == "value/" + next(iter(entries)).split("/")[1]


def test_a_map_s_keys_can_change_but_not_clash_or_take_a_secret_along(types):
    span = '{"from":1,"to":2,"note":""}'
    real = f'{{"a":{span},"b":{span.replace("2", "3")}}}'
    swapped = f'{{"b":{span},"a":{span.replace("2", "3")}}}'
    assert filled(types, "[String: Span]", real, {"/0/0": "b", "/1/0": "a"}) == swapped
    assert filled(types, "[String: Span]", real, {"/0/0": "b"}) == [
        Fault("value/0/0", "Another item has this already.")
    ]
    assert "secret" in filled(types, "[String: Line]", f'{{"a":{line("a", 1, "one")}}}', {"/0/0": "b"})[0].message
    assert filled(types, "[Int?: Int]", '{"1":2,"3":4}', {"/0/0/:none": "yes"}) == "[[null,2],[3,4]]"
    assert filled(types, "Set<Int>", "[1,2]", {"/0": "2"})[0].at == "value/0"


def test_a_broken_invariant_is_said_at_the_touched_field_that_it_names(types):
    real = f"[{line('a', 1, 'one')},{line('b', 2, 'two')}]"
    faults = filled(types, "[Line]", real, {"/0/:removed": "yes", "/1/price": "0", "/1/item": "c"})
    assert faults == [Fault("value/1/price", "This breaks the rule `price > 0`.")]
    [fault] = filled(types, "[String: Span]", '{"a b.c":{"from":1,"to":2,"note":""}}', {"/0/1/from": "5"})
    assert fault.at == "value/0/1/from"


def test_a_variant_keeps_its_secret_and_another_starts_empty(types):
    card = '{"Card":{"digits":"1","pin":"1234"}}'
    assert filled(types, "Way", card, {"/Card/digits": "2"}) == card.replace('"1"', '"2"')
    assert filled(types, "Way", card, {"/:variant": "Cash"}) == '"Cash"'
    assert [f.at for f in filled(types, "Way", card, {"/:variant": "Later"})] == [
        "value/Later/days",
        "value/Later/is_firm",
    ]


@pytest.mark.parametrize("written", LEAVES + OTHERS)
def test_an_empty_form_gives_no_value(types, written):
    assert [type(each) for each in filled(types, written, None, {})][:1] == [Fault]


def test_a_value_of_an_edited_type_keeps_what_no_longer_matches(types):
    shown = json_text.parse('{"item": "a", "price": "one euro", "gone": 7}')
    start = Start(types["Line"], shown)
    assert (start.fits, start.value) == (False, ["a", {"closed": "misfit"}, {"closed": "absent"}])
    assert edited(shown, Filling(types["Line"], shown, {"value/item": "b"}).edit) == shown | {"item": "b"}
    assert Filling(types["Line"], shown, {"value/price": "1"}).faults[0].at == "value/price"


def made_up_types(rng, count):
    """Declarations, and the names of their types. Each may hold earlier ones, and itself."""
    names, lines = [], []

    def some(own, depth=0):
        if depth > 1 or rng.random() < 0.4:
            return rng.choice(LEAVES + names[-3:])
        inner = own if rng.random() < 0.2 else some(own, depth + 1)
        key = rng.choice(["String", "Int", "Decimal", "Bool", "time.Date", "Int?", "(Int, String)"])
        forms = [f"[{inner}]", f"[{key}: {inner}]", f"{inner.removesuffix('?')}?", f"([{inner}], Int)", f"Set<{key}>"]
        return rng.choice(forms)

    for name in [f"T{at}" for at in range(count)]:
        fields = [", ".join([f"f{at}: {some(name)}" for at in range(rng.randint(1, 4))]) for _ in range(2)]
        union = f"type {name} = {name}A | {name}B({fields[0]}) | {name}C({fields[1]})"
        lines.append(union if rng.random() < 0.3 else f"type {name} {{ {fields[0]} }}")
        names.append(name)
    return "\n".join(lines), names


def typed_in(shapes, shape, start, key, is_new):
    """The entries of someone who types all of a start, into an empty form or over itself."""
    kind, entries = shape["kind"], {}

    def parts(parts, starts, key):
        for part, each in zip(parts, starts, strict=True):
            entries.update(typed_in(shapes, shapes[part["shape"]], each, f"{key}/{part['name']}", is_new))

    if kind == "optional":
        inner = {} if start is None else typed_in(shapes, shapes[shape["of"]], start, key, is_new)
        return inner | {f"{key}/:none": "yes" if start is None else "no"}
    if kind in ("record", "tuple"):
        parts(shape["parts"], start, key)
    elif kind == "union":
        entries[f"{key}/:variant"] = name = start["variant"]
        parts(next(v for v in shape["variants"] if v["name"] == name)["parts"], start["parts"], f"{key}/{name}")
    elif kind in ("list", "map"):
        for at, each in enumerate(start):
            inner = f"{key}/{'+' * is_new}{at}"
            entries |= typed_in(shapes, shapes[shape["of"]], each, inner, is_new)
            entries |= {f"{inner}/:added": "yes"} if is_new else {}
    else:
        text = re.sub("\r\n?", "\n", start) if kind == "text" else start  # as a browser does
        entries |= {key: text, f"{key}/:meant": text, f"{key}/:base64": "yes"}
    return entries | ({f"{key}/:empty": "yes"} if is_new and start in ("", []) else {})


@pytest.mark.parametrize("seed", range(2))
def test_any_value_comes_back_from_its_form_untouched_retyped_or_typed_anew(declare, seed):  # noqa: F811
    rng = random.Random(seed)
    declarations, names = made_up_types(rng, 20)
    types = declare(declarations, names)

    def check():
        values = EdgeValues(rng.randint, Landmarks([0, 2**53 + 1, 40], TEXTS))
        for type in [types[name] for name in names] * 5:
            value, shapes = values.value(type), shapes_of(type)
            shown = codec.encode(value)
            start = Start(type, shown)
            assert start.fits
            assert Filling(type, shown, {}).edit == KEEP
            again = Filling(
                type, shown, typed_in(shapes, shapes[0], json.loads(json.dumps(start.value)), "value", False)
            )
            assert (again.faults, again.edit) == ([], KEEP)
            if "\\r" not in json_text.write(shown):
                anew = Filling(type, ABSENT, typed_in(shapes, shapes[0], start.value, "value", True))
                assert anew.faults == []
                assert codec.encode(apply_correction(type, None, json_text.write(anew.edit))) == shown

    types.run(check)
