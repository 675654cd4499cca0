import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.data import json_text
from kavach.data.json_text import DuplicateKey, JsonError, Number, Syntax, TooDeep, TooLarge, parse, write

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

numbers = st.builds(
    lambda *parts: Number("".join(map(str, parts))),
    st.integers(),
    st.sampled_from(["", ".0", ".50"]),
    st.sampled_from(["", "e5", "E-07", "e+999999999"]),
)
trees = st.recursive(
    st.none() | st.booleans() | numbers | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=4),
    max_leaves=12,
)
PIECES = [*'[]{},:"\\ \n0-1.eu', '"a"', '"a":', "true", "null", "NaN", "\\ud83d", "\\ude00", "\ud800", "\x00", "\u0661"]


def fault(text):
    with pytest.raises(JsonError) as caught:
        parse(text)
    return type(caught.value), *caught.value.args


def test_numbers_keep_their_digits():
    text = "[1.50,-0,1E+2,123456789012345678901234567890.10," + "9" * 5000 + "]"
    assert write(parse(text)) == text


@pytest.mark.parametrize(
    ("text", "line", "column", "message"),
    [
        ("", 1, 1, "expected a value"),
        ("\ufeff?", 1, 1, "expected a value"),
        ("[1,\r\n 2,\r\n]", 3, 1, "expected a value"),
        ("[1,\r ?]", 2, 2, "expected a value"),
        ("[NaN]", 1, 2, "expected a value"),
        ("-Infinity", 1, 1, "expected a value"),
        ("[1 2]", 1, 4, "expected `,` or `]`"),
        ('{"é": 1', 1, 8, "expected `,` or `}`"),
        ('{"a": 1,}', 1, 9, "expected a key in double quotes"),
        ('{"a" 1}', 1, 6, "expected `:`"),
        ("01", 1, 2, "expected the end of the text"),
        ('"abc', 1, 5, 'expected a closing `"`'),
        ('"a\tb"', 1, 3, "expected this control character to be written as `\\u0009`"),
        ('"C:\\Users"', 1, 4, "expected an escape"),
        ('"\\ud83d"', 1, 2, "expected a whole character"),
        ('{"\\ude00\\ud83d": 1}', 1, 3, "expected a whole character"),
        ('"a\ud800"', 1, 3, "expected a whole character"),
    ],
)
def test_a_syntax_error_names_its_place(text, line, column, message):
    kind, *place, said = fault(text)
    assert (kind, place) == (Syntax, [line, column])
    assert said.startswith(message)


def test_whole_pairs_and_escaped_backslashes_are_read():
    assert parse('\ufeff["\\ud83d\\udce6", "\\\\ud83d"]') == ["\U0001f4e6", "\\ud83d"]


def test_a_repeated_key_is_refused_however_it_is_spelled():
    assert fault('{"a": {"a": 1},\n "\\u0061": 2}') == (DuplicateKey, "a", 2, 2)


def test_depth_stops_at_128():
    assert json_text.depth(parse("[" * 128 + "]" * 128)) == 128
    assert fault("[" * 129 + "]" * 129) == (TooDeep, 128)
    assert fault('{"a":' * 200_000) == (TooDeep, 128)
    assert fault('["\\\\", "]]]",' * 129) == (TooDeep, 128)


def test_brackets_in_text_or_side_by_side_are_not_depth():
    assert parse('["\\"' + "[" * 500 + '"]') == ['"' + "[" * 500]
    assert parse("[" + "[]," * 500 + "[]]") == [[]] * 501


@pytest.mark.parametrize("text", ['"]]"', r'"\"]]"', r'"\\"', r'"\\\"]"', '""'])
def test_text_cannot_hide_depth(text):
    assert parse(f"[{text}," * 64 + "0" + "]" * 64, max_depth=64)
    with pytest.raises(TooDeep, match="64"):
        parse(f"[{text}," * 65 + "0" + "]" * 65, max_depth=64)


def test_a_deep_tree_is_written_whole_and_in_order():
    tree = []
    for level in range(150):
        tree = [{"before": [level], "inner": tree, "after": ["\0"]}, []]
    assert write(tree) == json.dumps(tree, separators=(",", ":"))
    assert json.loads(write(tree, indent=1)) == tree


def test_the_size_limit_counts_bytes():
    assert parse('"éé"', max_bytes=6) == "éé"
    with pytest.raises(TooLarge):
        parse('"ééé"', max_bytes=6)


def test_any_depth_can_be_written():
    tree = []
    for _ in range(50_000):
        tree = [tree]
    assert write(tree) == "[" * 50_001 + "]" * 50_001


def test_half_a_pair_is_never_written():
    assert write("a\udc80") == '"a\ufffd"'


@seeded
@given(trees, st.sampled_from([None, 2]))
def test_what_is_written_reads_back(tree, indent):
    assert parse(write(tree, indent)) == tree


def test_layout_is_the_usual_one():
    tree = {"a": [1, {"b": None, "c": []}, [True]], "d": {}, "e": "é\n"}
    assert write(tree, 2) == json.dumps(tree, indent=2, ensure_ascii=False)
    assert write(tree) == json.dumps(tree, separators=(",", ":"), ensure_ascii=False)


@settings(seeded, max_examples=300)
@given(trees, st.integers(0, 60), st.integers(0, 2), st.lists(st.sampled_from(PIECES), max_size=4))
def test_damaged_text_is_read_as_python_reads_it_or_refused_for_a_reason(tree, at, cut, pieces):
    text = write(tree)
    text = text[:at] + "".join(pieces) + text[at + cut :]

    def whole(pairs):
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    try:
        expected = json.loads(text, parse_int=Number, parse_float=Number, parse_constant=int, object_pairs_hook=whole)
        json.dumps(expected, default=str, ensure_ascii=False).encode()
    except ValueError:
        assert fault(text)[0] in (Syntax, DuplicateKey)
    else:
        assert parse(text) == expected
        assert fault(text + " ?")[-1] == "expected the end of the text"
