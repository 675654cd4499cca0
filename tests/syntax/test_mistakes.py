"""Repairs, limits and hostile input. The wording of each error is in tests/programs/syntax."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.syntax.tokens import CONTEXTUAL, RESERVED
from tests.syntax.trees import children, file_shape, parse, shape, valid

TOUR = Path(__file__).with_name("tour.kav").read_text(encoding="utf-8")
PIECES = re.findall(r"\w+|\s+|.", TOUR)
WORDS = [
    *sorted(RESERVED | CONTEXTUAL),
    *re.findall(r"\S+", r'''( ) [ ] { } " """ r" ' \ , . ?. .. : :: ; = == => -> ! ? ?? < > >= | || && + ++ - * /* */
    // /// # @ ` $ a B 1 2.5 0x _ var def elif await mut case inout enum eval idempotent'''),
    *[" ", "\n", "\n    ", "\u00a0", "\u202e", "é"],
]  # fmt: skip
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.mark.parametrize(
    ("written", "meant", "count"),
    [
        ("var a = 1; let mut b = 2;", "let a = 1\nlet b = 2", 4),
        ("a && !b || c === d", "a and not b or c == d", 4),
        ("if a = b { } elif c { }", "if a == b { } else if c { }", 2),
        ("async def f(): Int { throw await new E::F(a=1) }", "fn f() -> Int { fail E.F(a: 1) }", 8),
        ("import a\nexport class B { }", "use a\npub type B { }", 3),
        ("a++\nb--\nc # why", "a += 1\nb -= 1\nc", 3),
        ("f('ab', f\"{c}\",\u00a0d)", 'f("ab", "{c}", d)', 3),
        ("match a { case 1: b\n 2 -> c }", "match a { 1 => b, 2 => c }", 3),
        ("export async function f() { }", "pub fn f() { }", 3),
    ],
)
def test_a_habit_is_repaired_and_leaves_the_tree_whole(written, meant, count):
    file, diagnostics = parse(written)
    assert (file_shape(file), len(diagnostics), file.complete) == (shape(meant), count, True)


def test_any_one_missing_bracket_is_one_error():
    code = re.sub(r'"""[^"]*"""|"[^"]*"', '""', TOUR)
    noisy = {}
    for bracket in re.finditer(r"[(){}\[\]]", code):
        file, diagnostics = parse(code[: bracket.start()] + " " + code[bracket.end() :])
        assert not file.complete
        if len(diagnostics) != 1:
            noisy[bracket.start()] = [(str(diagnostic.span), diagnostic.message) for diagnostic in diagnostics]
    assert noisy == {}


NESTED = {
    "brackets": lambda n: "(" * n + "a" + ")" * n,
    "blocks": lambda n: "if a { " * n + "}" * n,
    "interpolation": lambda n: '"{' * n + "a" + '}"' * n,
    "prefixes": lambda n: "not " * n + "a",
    "types": lambda n: "const a: " + "[" * n + "A" + "]" * n + " = b",
}
CHAINED = {
    "sum": lambda n: "a" + " + a" * n,
    "power": lambda n: "a" + " ** a" * n,
    "calls": lambda n: "a" + "()" * n,
    "members": lambda n: "a" + ".b" * n,
    "lambdas": lambda n: "a => " * n + "a",
    "else if": lambda n: "if a { } else " * n + "{ }",
    "optionals": lambda n: "const a: A" + "?" * n + " = b",
    "type arguments": lambda n: "const a: " + "A<" * n + "A" + ">" * n + " = b",
    "function types": lambda n: "const a: " + "fn() -> " * n + "A = b",
}


@pytest.mark.parametrize("kind", NESTED)
def test_the_limit_on_nesting(kind):
    valid(NESTED[kind](256))
    file, [diagnostic] = parse(NESTED[kind](257))
    assert "limit of 256 levels" in diagnostic.message
    assert not file.complete


@pytest.mark.parametrize("kind", CHAINED)
def test_the_limit_on_chains(kind):
    valid(CHAINED[kind](1_990))
    file, [diagnostic] = parse(CHAINED[kind](2_010))
    assert "limit of 2,000 levels" in diagnostic.message
    assert not file.complete


def test_length_is_not_depth():
    assert len(valid("[" + "1, " * 3_000 + "]").statements[0].items) == 3_000
    assert len(valid("return\n" * 3_000).statements) == 3_000
    assert len(valid("match a { 1" + " | 1" * 3_000 + " => b }").statements[0].arms[0].pattern.options) == 3_001


@pytest.mark.parametrize("text", ["9" * 1_001, "0x" + "f" * 5_000, "a" * 1_001, "é" * 1_001])
def test_the_limit_on_numbers_and_names(text):
    valid(text[:1_000])
    _, [diagnostic] = parse(text)
    assert "limit of 1,000 characters" in diagnostic.message


def test_the_limit_on_errors():
    file, diagnostics = parse("a;\n" * 500)
    assert len(diagnostics) == 101
    assert "more than 100 syntax errors" in diagnostics[-1].message
    assert not file.complete


@pytest.mark.parametrize("text", ["a\u202eb", '"\u2066"', "// \u202d", 'r"\u2069"'])
def test_direction_controls_are_refused_everywhere(text):
    _, [diagnostic] = parse(text)
    assert "changes the direction of text" in diagnostic.message
    assert shape(r'"\u{202E}"') == '"\u202e"'


@pytest.mark.parametrize(("text", "named"), [("a =\u00a01", "U+00A0 no-break space"), ("a\u200b = 1", "U+200B")])
def test_a_character_that_cannot_be_seen_is_named(text, named):
    file, [diagnostic] = parse(text)
    assert named in diagnostic.message
    assert file_shape(file) == "Assign(a 1)"


def holds_up(text):
    file, diagnostics = parse(text)
    assert file.complete or any(diagnostic.level == "error" for diagnostic in diagnostics)
    for diagnostic in diagnostics:
        assert 0 <= diagnostic.span.start <= diagnostic.span.end <= len(file.source.text)
        words = f"{diagnostic.message} {diagnostic.hint.message if diagnostic.hint else ''}"
        assert words.isprintable()
        assert not re.search(r"NAME|NUMBER|TEXT|NEWLINE|INVALID|TYPE_ARG|BARE_|\$END|``|something else", words) or (
            re.search("[A-Z]{4}|`", text)
        )
    waiting = file.declarations + file.statements if not diagnostics else []
    while waiting:
        node = waiting.pop()
        for child in children(node):
            assert node.span.start <= child.span.start < child.span.end <= node.span.end
            waiting.append(child)


def test_the_tour_is_valid():
    valid(TOUR)
    holds_up(TOUR)


@seeded
@given(st.text())
def test_any_text(text):
    holds_up(text)


@seeded
@given(st.lists(st.sampled_from(WORDS), max_size=30), st.sampled_from(["", " "]))
def test_any_words(words, gap):
    holds_up(gap.join(words))


@seeded
@given(st.lists(st.tuples(st.integers(0, len(PIECES)), st.integers(0, 2), st.sampled_from(["", *WORDS])), max_size=4))
def test_any_edit_of_a_valid_program(edits):
    pieces = list(PIECES)
    for place, removed, added in edits:
        pieces[place : place + removed] = [added]
    holds_up("".join(pieces))
