import gc
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.ai.answers.decoding import Answers
from kavach.data import codec
from kavach.data.bulk import in_bulk
from kavach.data.json_text import Number, parse, write
from kavach.data.samples.samples import sample
from kavach.data.schema import schema
from kavach.data.trees import as_bytes
from kavach.interp.equality import equal
from kavach.interp.printing import show_code

DECLARATIONS = """
type Grade = A | InProgress
type Twins = Ab | AB
/// What to do.
type Action =
    /// Nothing more.
    Close |
    /// Pay back.
    Refund(amount: Decimal) |
    Wait(days: Int = 1)
type Line {
    quantity: Int
    invariant quantity > 0
}
type Order { name: String, order_id?: Int, lines: [Line] = [] }
type Filter { text?: String }
type Tree<T> { value: T, below: [Tree<T>] = [] }
"""
TYPES = [
    *["Int", "Float", "Decimal", "Bool", "String", "Char", "Bytes", "Date", "DateTime", "Duration", "Json"],
    *["Grade", "Twins", "Action", "Order", "Filter", "Tree<Int>", "(Tree<Int>, Tree<String>)", "[Int]", "Set<Line>"],
    *["[Int: Bool]", "[Decimal: Int]", "[Grade: Int]", "[Date: Int]", "[Action: Int]", "[String?: Int]", "[Bool: Int]"],
    *["[String: [Int]]", "Outcome<Int, String>", "[Float]"],
]
WHOLE = "a whole number that fits `Int`"


@pytest.fixture(scope="module")
def types(declare):
    return declare(DECLARATIONS, TYPES)


def read(types, written, text, lenient=False):
    decoder = Answers if lenient else codec.Decoder
    return types.run(lambda: show_code(decoder().decode(types[written], parse(text))))


def mismatch(types, written, text, lenient=False):
    with pytest.raises(codec.Mismatch) as caught:
        read(types, written, text, lenient)
    return caught.value


@pytest.mark.parametrize(
    ("written", "text", "shown"),
    [
        ("Int", "-9223372036854775808", "-9223372036854775808"),
        ("Float", "7", "7.0"),
        ("Decimal", "123456789012345678901234567890.10", "123456789012345678901234567890.10"),
        ("Decimal", "1.5e3", "1500"),
        ("Bytes", '"aGk="', "Bytes(6869)"),
        ("Action", '{"Wait": {}}', "Wait(days: 1)"),
        ("[Action: Int]", "{}", "[:]"),
        ("[String?: Int]", "[[null, 1]]", "[none: 1]"),
        ("Tree<Int>", '{"value": 1, "below": [{"value": 2}]}', "Tree(value: 1, below: [Tree(value: 2, below: [])])"),
        (
            "DateTime",
            '"2026-01-01T01:30:00.500999+05:30"',
            "DateTime(year: 2025, month: 12, day: 31, hour: 20, minute: 0, second: 0, millisecond: 500)",
        ),
    ],
)
def test_strict_reading(types, written, text, shown):
    assert read(types, written, text) == shown


@pytest.mark.parametrize(
    ("written", "text", "path", "expected"),
    [
        ("Int", "true", "", "a number"),
        ("Int", "9223372036854775808", "", WHOLE),
        ("Int", "1e999999999", "", WHOLE),
        ("Decimal", "1e999999999", "", "a number of at most 100,000 digits"),
        ("Decimal", "1e-100001", "", "a number of at most 100,000 digits"),
        ("Decimal", "1e" + "9" * 40, "", "a number of at most 100,000 digits"),
        ("Float", "1e999", "", "a number that fits `Float`"),
        ("Float", '"NaN"', "", "a number"),
        ("Char", '"ab"', "", "text of one character"),
        ("Bytes", '"a!Gk="', "", "base64 text"),
        ("Date", '"2026-02-30"', "", "a date such as `2026-11-04`"),
        ("Date", '"01/02/2026"', "", "a date such as `2026-11-04`"),
        ("DateTime", '"0001-01-01T00:00:00+01:00"', "", "a date and time such as `2026-11-04T09:30:00Z`"),
        ("Grade", '"A-"', "", "one of `A` or `InProgress`"),
        ("Twins", '"ab"', "", "one of `Ab` or `AB`"),
        ("Action", '{"Refund": {"amount": null}}', "Refund.amount", "a number"),
        ("Order", '{"name": "a", "order_id": "311 or 312"}', "order_id", "a number"),
        ("Order", '{"name": "a", "lines": null}', "lines", "a list"),
        ("[Int]", "3", "", "a list"),
        ("[Int: Bool]", '{"x": true}', "x", "a key that is a number"),
        ("[Decimal: Int]", '{"1.0": 1, "1.00": 2}', "", "keys that all differ"),
        ("[String: [Int]]", '{"a.b": [1, 2.5]}', '["a.b"][1]', WHOLE),
    ],
)
@pytest.mark.parametrize("lenient", [False, True])
def test_what_no_reading_accepts(types, written, text, path, expected, lenient):
    found = mismatch(types, written, text, lenient)
    assert (found.path, found.expected) == (path, expected)


@pytest.mark.parametrize(
    ("written", "text", "shown"),
    [
        ("Int", '" 7 "', "7"),
        ("Int", "7.0", "7"),
        ("Int", '"9007199254740995"', "9007199254740995"),
        ("Decimal", '"8.40"', "8.40"),
        ("Bool", '"False"', "false"),
        ("String", "1.50", '"1.50"'),
        ("Grade", '"in_progress"', "InProgress"),
        ("Grade", '"Grade.A"', "A"),
        ("Action", '{"refund": {"amount": "5"}}', "Refund(amount: 5)"),
        ("Action", '{"Close": {}}', "Close"),
        ("Action", '"Wait"', "Wait(days: 1)"),
        ("Date", '"2026-11-04T00:00:00Z"', "Date(year: 2026, month: 11, day: 4)"),
        ("Order", '{"Name": "a", "orderId": 3}', 'Order(name: "a", order_id: 3, lines: [])'),
    ],
)
def test_packaging_is_taken_off_answers_only(types, written, text, shown):
    assert read(types, written, text, lenient=True) == shown
    mismatch(types, written, text)


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("Int", "2.5"),
        ("Int", "7." + "0" * 40 + "1"),
        ("Int", '"1,234"'),
        ("Int", '"5.000"'),
        ("Decimal", '"$8.40"'),
        ("Bool", "1"),
        ("String", "null"),
        ("Action", '"Refund"'),
        ("Action", '{"Close": {"reason": "spam"}}'),
        ("Action", '{"Close": {}, "Wait": {}}'),
        ("Date", '"2026-11-04T09:00:00Z"'),
        ("DateTime", '"2026-11-04T09:00:00.0005Z"'),
        ("Order", '{"name": "a", "orderId": 1, "Order ID": 2}'),
        ("Filter", '{"value": {"text": "lost"}}'),
    ],
)
def test_answers_are_never_rounded_dropped_or_guessed(types, written, text):
    assert mismatch(types, written, text, lenient=True).found


def test_an_answer_gets_a_few_mismatches_at_once(types):
    text = '{"order_id": "soon", "lines": [{"quantity": 0}, {"quantity": 2.5}, [], [], []]}'
    assert str(mismatch(types, "Order", text, lenient=True)).splitlines() == [
        "expected a field `name`",
        'order_id: expected a number, found "soon"',
        "lines[0]: expected a value where `quantity > 0`",
        f"lines[1].quantity: expected {WHOLE}, found 2.5",
        "lines[2]: expected an object, found a list",
    ]


def test_strict_reading_never_quotes_the_data(types):
    assert str(mismatch(types, "Int", '"hunter2"')) == "expected a number"


@pytest.mark.parametrize("written", TYPES)
def test_values_read_back_equal(types, written):
    def work():
        for seed in range(10):
            value = sample(types[written], Random(seed))
            again = codec.decode(types[written], parse(write(codec.encode(value))))
            assert equal(again, value)
            assert show_code(again) == show_code(value)
            assert equal(codec.decode(types[written], parse(codec.stringify(value), number=as_bytes)), value)

    types.run(work)


@pytest.mark.parametrize("written", TYPES)
def test_the_text_of_a_value_is_that_of_its_tree(types, written):
    def work():
        for seed in range(6):
            tree = codec.encode(value := sample(types[written], Random(seed)))
            assert codec.stringify(value, seed % 3) == write(tree, seed % 3)
            assert codec.stringify(codec.to_json(tree)) == write(tree)

    types.run(work)


@pytest.mark.parametrize("number", [Number, as_bytes])
@pytest.mark.parametrize("item", ["Int", "Float"])
@pytest.mark.parametrize(
    "odd", ["-0", "7.0", "1e308,1e308", "1e400", str(2**63), str(-(2**63)), pytest.param("9" * 5000, id="long"), "true"]
)
def test_a_long_list_of_numbers_is_judged_as_a_short_one(types, number, item, odd):
    def outcome(text):
        try:
            return repr(types.run(lambda: codec.decode(types[f"[{item}]"], parse(text, number=number)))[:2])
        except codec.Mismatch as mismatch:
            return str(mismatch)

    assert outcome(f"[1,{odd}{',2' * 20}]") == outcome(f"[1,{odd}]")


def test_digits_are_no_base64(types):
    with pytest.raises(codec.Mismatch, match="base64"):
        types.run(lambda: codec.decode(types["Bytes"], parse("1234", number=as_bytes)))


def test_trees_that_share_parts_share_their_values(types):
    def work():
        made, shared = {}, {"a": [True]}
        trees = [[shared], [shared, "b"], [shared, "bc"]]
        first, second, third = [codec.to_json(tree, made) for tree in trees]
        assert first[0][0] is second[0][0] is third[0][0]
        assert [codec.encode(each) for each in (first, second, third)] == trees
        assert len(made) == 2

    types.run(work)


@pytest.mark.parametrize("was_on", [True, False])
def test_the_collector_is_paused_for_a_long_text_and_left_as_it_was(was_on):
    (gc.enable if was_on else gc.disable)()
    try:
        assert (in_bulk("short", gc.isenabled), in_bulk("long" * 20_000, gc.isenabled)) == (was_on, False)
        with pytest.raises(ZeroDivisionError):
            in_bulk("long" * 20_000, lambda: 1 / 0)
        assert gc.isenabled() == was_on
    finally:
        gc.enable()


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.floats())
def test_every_float_is_restored_exactly(types, number):
    again = types.run(lambda: codec.restore(types["Float"], parse(write(codec.encode(number)))))
    assert repr(again) == repr(number)


WORDS = st.sampled_from(["", "1", "1e99999", "Close", "Wait", "name", "lines", "value", "below", "2026-01-01", "é"])
TREES = st.recursive(
    st.none() | st.booleans() | WORDS | st.sampled_from(["0", "-1.5", "1e400"]).map(Number),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=5,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(TREES, st.booleans())
def test_any_tree_is_a_mismatch_or_a_value_that_reads_back(types, tree, lenient):
    def work():
        for written in TYPES:
            try:
                value = (Answers if lenient else codec.Decoder)().decode(types[written], tree)
            except codec.Mismatch:
                continue
            assert equal(codec.decode(types[written], codec.encode(value)), value)

    types.run(work)


def test_schema_of_a_union(types):
    found = schema(types["Action"])
    plain, refund, wait = found["anyOf"]
    assert found["description"] == "What to do."
    assert plain == {"type": "string", "enum": ["Close"], "description": "Close: Nothing more."}
    assert refund == {
        "type": "object",
        "properties": {
            "Refund": {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
        },
        "required": ["Refund"],
        "additionalProperties": False,
        "description": "Pay back.",
    }
    assert wait["properties"]["Wait"]["required"] == []


def test_only_recursive_types_are_defined_apart(types):
    assert "$defs" not in schema(types["Order"])
    tree = schema(types["Tree<Int>"])
    assert tree["properties"]["below"]["items"] == {"$ref": "#/$defs/Tree_Int"}
    assert tree["$defs"]["Tree_Int"]["properties"] == tree["properties"]
    assert list(schema(types["(Tree<Int>, Tree<String>)"])["$defs"]) == ["Tree_Int", "Tree_String"]
