"""The formatter gives one layout, and loses nothing."""

import random
import re
from itertools import pairwise

import pytest

from kavach.syntax import ast
from kavach.syntax.formatter import Unformattable, format_source
from kavach.syntax.lexer import lex
from kavach.syntax.report import Report
from kavach.syntax.source import Source
from tests.command import ROOT
from tests.syntax.trees import parse, parser

FOLDERS = ["benchmarks", "examples", "stdlib", "tests"]

LAID_OUT = """\
#!/usr/bin/env kavach
use orders.{Order, total as sum}

type Shape =
    /// Nothing to see.
    | Dot
    | Box(sides: [String: Set<Int>?] = [:], nick?: String)

type Pair<T: Display + Ordered> {
    left: T,
    right: T,
    invariant left < right
    fn show(self) -> String
        uses Console,
            Net
    {
        "{ self.left }  and {/* as is */self.right}"
    }
}

agent Desk {
    can Ai,
        Net
    limit Ai { count <= 3 per day by (customer) }
    approve Net
        when (amount > 250)
        by "finance"
    on claim(id: Int,
        note: String) -> String
        ! Error
        once by id {
        const by = within(1)[0] ?? -1  // names
        by - -1                        // a sign
    }

    /// By vendor.
    state state: [(String, Int): Decimal]
    on at(turn: Int) at (at) in "UTC" in turn by (turn) { at(turn) }
    on sum()
        at "0 9 * * *" in ZONE
        in turn by a +
            b
    {}
}

eval "sorts"
    with Net = web()
    for (a, b) in cases()
{
    assert eval(a) == b
}

fn run(f: fn(Int) -> Int?? ! Error)
    require a and
        b
{
    const names = people
        // adults
        .filter(.age >= 18)
        .map(person => {
            person.name
        })
    if a and
        b {
        print(ask<[Int]>("a" +
            "b"), x < y, 0..n, (-1).abs(), not (a))
    }
    else {}
    show([
        1,
        "a" +
            "b", /* why */
        // the end
    ])
    match x {
        -1 | 0..=9 => a with { b: 1 },
        _ =>
            t.0.1
    }
}
"""


def formatted(text):
    return format_source(parser(), Source("test.kav", text))


def lexed(text):
    return lex(Report(Source("test.kav", text)))


def parses(text):
    return all(each.level != "error" for each in parse(text)[1])


def shape(part):
    if isinstance(part, ast.Node):
        return type(part), [shape(getattr(part, name)) for name in part.__match_args__ if name != "span"]
    return [shape(each) for each in part] if isinstance(part, list | tuple) else part


def meaning(text):
    file, _ = parse(text)
    return shape([file.declarations, file.statements]), [span.text.rstrip() for span in lexed(text).comments]


def assert_kept(text):
    result = formatted(text)
    assert "".join(result.split()) == "".join(text.split())
    if result != text:
        assert meaning(result) == meaning(text)
        assert formatted(result) == result
    return result


def scrambled(text, rng):
    """Other white space around each line, and wherever there is some between two tokens outside text."""
    parts, texts = [], 0
    tokens = [token for token in lexed(text).tokens[:-1] if token.kind != "NEWLINE"]
    for token, following in pairwise(tokens):
        texts += (token.kind == "TEXT_HEAD") - (token.kind == "TEXT_TAIL")
        gap = text[token.end : following.start]
        if not texts and "/*" not in gap:
            space = rng.choice([" ", "   ", "\t"])
            if not gap.strip(" ") and {token.kind, following.kind} & {",", ":", "+", "*", "==", "=>", ")", "]"}:
                space = gap = rng.choice(["", space])
            gap = re.sub(r"(?m)^ +|(?<=\n)(?=.|\Z)", space, gap).replace("\n\n", "\n \n\n")
        parts += [text[token.start : token.end], gap]
    return text[: tokens[0].start] + "".join(parts) + text[tokens[-1].start :]


def expression(rng, depth):
    if depth == 0:
        return rng.choice(["a", "by", "model", "1", "2.5", "'c'", '"x  { a+1 }"', 'r"\\d"', "t.0", "none", "[:]"])
    forms = [
        "@ + @", "@ -\n@", "(@ < @)", "(@ > (@))", "-(@)", "(not @)", "(@ ?? @)", "f(@, by: @)", "f<Set<Int>, T?>(@)",
        "[\n@, // one\n\n@,\n]", "[@: @]", "a[@]", "(@)\n.map(.b)\n?.c", "(x => {\n@\n})", "(if @ { @ } else {\n@\n})",
        "(match @ {\n-1 | 2..3 => @,\n_ => @\n})", "(a with { b: @ })", "(try f(@) context\n@)", "(@ /* so */ * @)",
        "(@..@)", "(f() catch e => @)", "(spawn { @ } within @)", 'f("""\n   a\n    {a}\n   """, @)',
    ]  # fmt: skip
    return re.sub("@", lambda _: expression(rng, rng.randrange(depth)), rng.choice(forms))


def program(rng):
    forms = [
        "const v: [Int?] = @", "v += @ // more", "// alone\n\nprint(@)", "for i in (@) {\nassert @, @\n}",
        "/// Doc.\npub fn f<T>(a: T = @) -> T ! E\nrequire @\n{\nreturn @\n}", "type R { a: Int = @,\nb?: T }",
        'test "t"\nwith Ai = @\n{\n/* a\n  b */\n}', "agent A {\nmodel M(@)\non go() once by a { @ }\n}",
        "agent A {\nstate s: [T: [U]]\non go() at (@) in (@) in turn by (@)\n{ @ }\n}",
        "agent A {\non go()\nin turn by (@)\nonce by (@)\nat (@) { @ }\nstate at: [T: U]\n}",
    ]  # fmt: skip
    text = "".join(rng.choice(forms) + rng.choice(["\n", "\n\n"]) for _ in range(3))
    return re.sub("@", lambda _: expression(rng, 3), text)


def test_the_layout():
    assert formatted(LAID_OUT) == LAID_OUT
    assert formatted(re.sub(r"(?m)^ +", "", LAID_OUT)) == LAID_OUT
    assert formatted(scrambled(LAID_OUT, random.Random(0))) == LAID_OUT


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        (" \n\n", ""),
        ("\n\n  // only  ", "// only\n"),
        ("f ( a,b ) [ 0 ]", "f(a, b)[0]\n"),
        ("let s:Set<Int>=x", "let s: Set<Int> = x\n"),
        ("f(a<b,c> (d))", "f(a < b, c > (d))\n"),
        ("f(- -a,0 .. .n)", "f(- -a, 0.. .n)\n"),
        ("if a{\n\n\tb\n\n\n\tc\n\n}", "if a {\n    b\n\n    c\n}\n"),
        ("/// A break.  \nfn f( ){ }", "/// A break.  \nfn f() {}\n"),
        ('  f( """\n\t a  \n\n\n  """ )', 'f("""\n\t a  \n\n\n  """)\n'),
        ("x=" + "1+" * 1500 + "1", "x = " + "1 + " * 1500 + "1\n"),
    ],
    ids=lambda text: text[:20],
)
def test_a_case(text, expected):
    assert formatted(text) == expected


@pytest.mark.parametrize(("text", "message"), [("let a = 1;", "has no `;`"), ("f(1 .0)", "would change")])
def test_a_refusal(text, message):
    with pytest.raises(Unformattable, match=message):
        formatted(text)


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_project_keeps_its_meaning(folder):
    texts = [path.read_text("utf-8") for path in (ROOT / folder).rglob("*.kav")]
    chunks = [chunk for text in texts for chunk in re.split(r"(?m)^// (?:---|file: ).*\n", text)]
    assert chunks
    for chunk in chunks:
        try:
            assert_kept(chunk)
        except Unformattable:
            assert folder == "tests" and not parses(chunk), chunk


def test_spacing_does_not_decide_the_result():
    for seed in range(150):
        rng = random.Random(seed)
        text = program(rng)
        assert assert_kept(scrambled(text, rng)) == formatted(text), seed
