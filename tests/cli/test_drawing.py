from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.cli.drawing import draw
from kavach.syntax.diagnostic import Diagnostic, Note
from kavach.syntax.source import Source, Span


def span(text, marked, first_line=1):
    start = text.index(marked)
    return Span(Source("src/main.kav", text, first_line), start, start + len(marked))


def excerpt(text, marked):
    return draw(Diagnostic("wrong", span(text, marked))).splitlines()[2:]


def test_the_layout():
    call = span("    try fetch(code)\n", "fetch(code)", 12)
    diagnostic = Diagnostic("`quote` needs `Net`", call, (Note("`quote` calls `fetch`", call),), Note("add `Net`"))
    assert draw(diagnostic) == (
        "error: `quote` needs `Net`\n"
        "  --> src/main.kav:12:9\n"
        "12 |     try fetch(code)\n"
        "   |         ^^^^^^^^^^^\n"
        "note: `quote` calls `fetch` (src/main.kav:12:9)\n"
        "hint: add `Net`\n"
    )


def test_marks_line_up_under_wide_characters_accents_and_tabs():
    assert excerpt("\t名前e\u0301 + 値段", "値段") == ["1 |     名前e\u0301 + 値段", "  |             ^^^^"]


def test_control_characters_are_spelled_out():
    assert excerpt("a\x1b[2J\u202e b", "b") == ["1 | a\\u{1B}[2J\\u{202E} b", "  | " + " " * 19 + "^"]


def test_a_long_line_is_cut_around_the_place():
    line, marks = excerpt("a" * 50_000 + "HERE" + "z" * 50_000, "HERE")
    assert len(line) < 150
    assert (line[4], line[-1]) == ("…", "…")
    assert marks.index("^^^^") == line.index("HERE")


def test_a_span_of_many_lines_shows_its_first():
    assert excerpt("f(a,\n  b)", "a,\n  b") == ["1 | f(a,", "  |   ^^"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(), st.text(), st.integers(0, 30), st.integers(0, 30))
def test_any_text_draws_as_four_lines_with_no_escape(message, text, start, length):
    source = Source("a.kav", text)
    start = min(start, len(source.text))
    drawn = draw(Diagnostic(message, Span(source, start, min(start + length, len(source.text)))))
    assert len(drawn.splitlines()) == 4
    assert "\x1b" not in drawn
    assert drawn.endswith("^\n")
