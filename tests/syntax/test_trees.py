"""Valid programs give the tree that they mean."""

from pathlib import Path

import pytest
from lark.exceptions import GrammarError

from kavach.syntax.declarations import DeclarationBuilder
from kavach.syntax.lexer import lex
from kavach.syntax.parser import GRAMMAR_FILE
from kavach.syntax.report import Report
from kavach.syntax.source import Source
from kavach.syntax.tables import compile_grammar, load_tables
from tests.syntax.trees import parse, shape, show, valid

GRAMMAR = Path(GRAMMAR_FILE).read_text(encoding="utf-8")


def test_the_grammar_has_no_conflicts_and_every_rule_a_builder():
    tables = load_tables(compile_grammar(GRAMMAR))
    assert [method for _, _, method, _ in tables.rules if method and not hasattr(DeclarationBuilder, method)] == []
    assert all((size, places) == (1, (-1,)) for _, size, method, places in tables.rules if not method)


@pytest.mark.parametrize("grammar", ['start: start "+" start | "x"', 'start: a | b\na: "x"\nb: "x"'])
def test_a_conflict_would_be_refused(grammar):
    with pytest.raises(GrammarError, match="Reduce"):
        compile_grammar(grammar)


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a + b * c - d", "((a + (b * c)) - d)"),
        ("-a ** b ** -c", "Unary(- (a ** (b ** Unary(- c))))"),
        ("not a == b", "Compare([Unary(not a) b] [==])"),
        ("0 <= i < n", "Compare([0 i n] [<= <])"),
        ("1..n + 1 == r", "Compare([(1 .. (n + 1)) r] [==])"),
        ("a or b and c ?? d ?? e", "((a or (b and c)) ?? (d ?? e))"),
        ("a ?? 0 + 1", "(a ?? (0 + 1))"),
        ("try f().g + 1", "(Try(Member(Call(f) g)) + 1)"),
        ('try f() context "a" catch 0', 'Catch(Context(Try(Call(f)) "a") 0)'),
        ("spawn f() within 5.seconds", "Within(Spawn(Call(f)) Member(5 seconds))"),
        ("a catch e => b catch c", "Catch(a e Catch(b c))"),
        ("a catch _ => { b }", "Catch(a _ Block([b]))"),
        ("a catch return", "Catch(a Return())"),
        ("a ?? return b + 1", "(a ?? Return((b + 1)))"),
        ("f(a ?? continue, b or fail c)", "Call(f [(a ?? Jump(continue)) (b or Fail(c))])"),
        ("x => y => x", "Lambda([[x]] Lambda([[y]] x))"),
        ("(a: Int, b) => return a", "Lambda([[a Int] [b]] Return(a))"),
        ("() => ()", "Lambda(TupleOf())"),
        ("(a)", "Group(a)"),
        ("t.0.1", "Member(Member(t 0) 1)"),
        ("1.5.round()", "Call(Member(1.5 round))"),
        ("a?.type.match", "Member(Member(a type optional) match)"),
        ("f(.age > 3 and .0)", "Call(f [(Compare([Member(Subject() age) 3] [>]) and Member(Subject() 0))])"),
        ("a with { b: 1, c: 2 }.b", "Member(With(a [b:1 c:2]) b)"),
        ("[[:], [a: b,], [a,], []][0]", "Index(ListOf([MapOf() MapOf([[a b]]) ListOf([a]) ListOf()]) 0)"),
        ("1 + if a { b } else { c } * 2", "(1 + (If(a Block([b]) Block([c])) * 2))"),
        ("if let a = b ?? return c { }", "If(a (b ?? Return(c)) Block())"),
        ("f<T>(x)", "Call(f [T] [x])"),
        ("a.f<Set<[b.C: D?]>, E>()", "Call(Member(a f) [Set<MapType(b.C OptionalType(D))> E])"),
        ("f<fn(A) -> B>()", "Call(f [FunctionType([A] B)])"),
        ("f(a < b, c > (d))", "Call(f [Compare([a b] [<]) Compare([c Group(d)] [>])])"),
        ("f(a<b, 1>(d))", "Call(f [Compare([a b] [<]) Compare([1 Group(d)] [>])])"),
        ("f(a<b)>(c)", "Compare([Call(f [Compare([a b] [<])]) Group(c)] [>])"),
        ("const a: Set<Set<T>>= b", "Let(a Set<Set<T>> b)"),
        ("let (a, _): T?? = b", "Let(mutable TuplePattern([a _]) OptionalType(OptionalType(T)) b)"),
        ("a.b[0] %= 2", "Assign(Index(Member(a b) 0) % 2)"),
        ("a: while let b = c { break a }", "While(a b c Block([Jump(break a)]))"),
        ("for case in try f(x) { }", "For(case Try(Call(f [x])) Block())"),
        ("assert a, b", "Assert(a b)"),
        ("match a { b if c => d = e, _ => return }", "Match(a [Arm(b c Block([Assign(d e)])) Arm(_ Return())])"),
        ("match a { A.B(c, d: _) | ok(e) => 1 }", "Match(a [Arm(EitherPattern([VariantPattern([A B] [[c] [d _]]) "
         "VariantPattern([ok] [[e]])]) 1)])"),
        ("match a { -1..=2 => 1\n-3 => 2 }",
         "Match(a [Arm(RangePattern(-1 2 inclusive) 1) Arm(LiteralPattern(-3) 2)])"),
        ("use a.{B,\n c as d,\n}", "Import([a] [[B] [c d]])"),
        ("extern fn f() -> fn() -> A ! B", "Function(f FunctionType(A B) extern)"),
        ("extern fn f() -> fn() -> A ! B ! C", "Function(f FunctionType(A B) C extern)"),
        ("extern fn f() -> (fn() -> A) ! C", "Function(f FunctionType(A) C extern)"),
        ('extern python "m.f" fn f()', "Function(f extern m.f)"),
        ("pub extern type Task<T>", "TypeDeclaration(Task [TypeParameter(T)] public extern)"),
        ("type A<T>= B | C", "TypeDeclaration(A [TypeParameter(T)] [Variant(B) Variant(C)])"),
        ("type A { pub secret b?: C }", "TypeDeclaration(A [Field(b C optional secret public)])"),
        ("extend List<T: Ordered> { extern fn f(inout self) }",
         "Extend([List] [TypeParameter(T [Ordered])] [Function(f inout self extern)])"),
        ("extend [K: V]: I { }", "Extend([Map] [TypeParameter(K) TypeParameter(V)] [I])"),
        ("fn f() example g() fails { }", "Function(f [Example(Call(g) fails)] Block())"),
        ("capability C { idempotent fn f() }", "Interface(capability C [Function(f idempotent)])"),
        ("agent A { limit B { c per day by d } }", "Agent(A [Limit([B] [Rule(c day d)])])"),
        ("agent A { approve B when c by d within e }", "Agent(A [Approve([B] c d e)])"),
        ("agent A { can B\ncan C(d, e) }", "Agent(A [Use([B]) Use([C] [d e])])"),
        ("agent A { on b() once by c { } }", "Agent(A [Function(b Block() c)])"),
        ('test "t" uses A with B = c, D = e { }', "Test(t [Use([A])] [[[B] c] [[D] e]] Block())"),
    ],
)  # fmt: skip
def test_tree(text, tree):
    assert shape(text) == tree


@pytest.mark.parametrize(
    ("spread", "compact"),
    [
        ("a +\n\n// why\nb", "a + b"),
        ("a ??\nb context\nc catch\nd", "a ?? b context c catch d"),
        ("a\n  .b\n  // why\n  ?.c", "a.b?.c"),
        ("if a\n{\n}\nelse\n{\n}", "if a { } else { }"),
        ("f(a\n+ b, [c\n<\nd])", "f(a + b, [c < d])"),
        ("const a =\nb =>\nc", "const a = b => c"),
        ("fn f()\n-> A\n! B\nuses C,\nD,\nrequire e\nexample g fails\n{\n}",
         "fn f() -> A ! B uses C, D require e example g fails { }"),
        ("type A =\n| B\n| C |\nD", "type A = B | C | D"),
        ("type A {\nb: C??\nd: E,\n}", "type A { b: C??, d: E }"),
        ("agent A {\non b()\nonce by c\n{ }\n}", "agent A { on b() once by c { } }"),
        ("agent A {\non b()\nat c in d\nin turn by e\n{ }\n}", "agent A { on b() in turn by e at c in d { } }"),
        ("agent A {\napprove B\nwhen c\nby d\nwithin e\n}", "agent A { approve B when c by d within e }"),
        ('test "t"\nuses A\nwith B = c,\nD = e\n{ }', 'test "t" uses A with B = c, D = e { }'),
        ("\ufeffa +\r\n/* x /* y */ */ b\r\n", "a + b"),
        ("#!/usr/bin/env kavach\na", "a"),
    ],
)  # fmt: skip
def test_a_line_goes_on(spread, compact):
    assert shape(spread) == shape(compact)


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a\n(b)\n[c]\n-d\n{ e }", "a; Group(b); ListOf([c]); Unary(- d); Block([e])"),
        ("f(() => { a\nb })", "Call(f [Lambda(Block([a b]))])"),
        ("return\na", "Return(); a"),
        ("a /* x\n*/ b", "a; b"),
        ("a\ncontext\nwithin = 1", "a; context; Assign(within 1)"),
    ],
)
def test_a_line_ends_a_statement(text, tree):
    assert shape(text) == tree


@pytest.mark.parametrize(
    "word",
    ["model", "settings", "can", "limit", "approve", "when", "by", "within", "per", "on", "once", "idempotent",
     "result", "fails", "context", "ok", "err", "eval", "inout", "python", "var", "r", "f", "state", "turn", "at"],
)  # fmt: skip
def test_a_special_word_is_a_name_elsewhere(word):
    program = """
        type T { W: Int\n fn W(W: Int) -> Int example W fails W { return W } }
        agent A { model W\n limit W { W per W by W\n W }\n approve W when W by W within W }
        agent B { state W: W\n on W(W: W) once by W in turn by W at W in W { W } }
        W: for W in W { break W }
        W = W(W: W => W.W context W)
    """
    assert shape(program.replace("W", word)) == shape(program).replace("W", word)


@pytest.mark.parametrize(
    ("text", "digits", "whole"),
    [("1_000", "1000", True), ("0xFf", "255", True), ("0b11", "3", True), ("007", "7", True), ("0", "0", True),
     ("0.50", "0.50", False), ("1e9", "1e9", False), ("2.5E-3", "2.5e-3", False), ("0e0", "0e0", False)],
)  # fmt: skip
def test_number(text, digits, whole):
    [number] = valid(text).statements
    assert (number.digits, number.whole) == (digits, whole)


def test_a_hex_digit_is_no_exponent():
    assert shape("0x1e+1") == "(30 + 1)"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (r'"\n\r\t\\\"\{\}\u{1F600}}"', '\n\r\t\\"{}😀}'),
        ('"a {f("b {c}")} // d"', 'a <Call(f ["b <c>"])> // d'),
        ('"{if a { "}" } else { b }}"', '<If(a Block(["}"]) Block([b]))>'),
        (r'r"\d{3}\"', "\\d{3}\\"),
        ('""', ""),
        ('""""""', ""),
        ('"""\n  """', ""),
        ('"""\n    a\n\n      b "c"\n  """', 'a\n\n  b "c"'),
        ('"""\n    a {b} c\n  {d}\n    """', "  a <b> c\n<d>"),
        ('"""\n  a\\n  b\n\n  """', "a\n  b\n"),
        ('"""\n  \\ta\n  """', "\ta"),
        ('"""a\n  b"""', "a\nb"),
        ('"""  a  """', "  a  "),
        ('"""say "a""""', 'say "a"'),
        ('"""\r\n\ta\r\n\t\tb\r\n"""', "a\n\tb"),
        ('"""\n  {a +\nb}\n  """', "<(a + b)>"),
        ('r"""\n  {"a": "\\n"}\n  """', '{"a": "\\n"}'),
    ],
)
def test_text(text, value):
    assert shape(text) == f'"{value}"'


def test_characters():
    assert [char.value for char in valid(r"""['a', '\'', '"', '\n', '\u{e9}', '{']""").statements[0].items] == [
        *"a'\"\né{"
    ]


def test_names_of_any_script_are_normalised():
    assert shape("cafe\u0301 + कीमत + 价格2") == "((caf\u00e9 + कीमत) + 价格2)"


def test_doc_comments():
    file = valid("""
        /// One.
        ///
        ///   Two.

        // Not this.
        //// Nor this.
        pub fn f(
            /// A parameter.
            secret a: Int,
        ) {
            /// Nothing.
        }
        type U =
            /// Before the bar.
            | A
            | /// After it.
              B(
                /// A field.
                c: Int)
        /// A constant.
        pub const d = 1
        /// Nothing.
    """)
    function, union = file.declarations
    assert (function.doc, function.params[0].doc) == ("One.\n\n  Two.", "A parameter.")
    assert [variant.doc for variant in union.variants] == ["Before the bar.", "After it."]
    assert (union.doc, union.variants[1].fields[0].doc, file.statements[0].doc) == ("", "A field.", "A constant.")


def test_spans_cover_what_was_written():
    [function] = valid("/// Doc.\npub fn f(a: [Int] = []) require (a) != [] {\n  -a[0].b \n}\n").declarations
    assert function.span.text.startswith("pub fn")
    assert function.span.text.endswith("}")
    spans = [function.params[0].span, function.requires[0].span, function.body.statements[0].span]
    assert [span.text for span in spans] == ["a: [Int] = []", "(a) != []", "-a[0].b"]


def test_the_lexer_alone_gives_the_comments():
    lexed = lex(Report(Source("test.kav", 'a // b\n/* c /* d */ */ "// e"\n/// f')))
    assert [span.text for span in lexed.comments] == ["// b", "/* c /* d */ */", "/// f"]


def test_what_surrounds_a_mistake_is_kept():
    file, _ = parse("fn f() {\n a\n b c\n d\n}\n+ 1\nfn g() { }")
    assert not file.complete
    assert [show(function) for function in file.declarations] == ["Function(f Block([a d]))", "Function(g Block())"]
