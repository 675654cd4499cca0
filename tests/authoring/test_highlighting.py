"""The Pygments lexer and the TextMate grammar agree with the language."""

import json
import re
import tomllib
from importlib.metadata import EntryPoint

import pytest
from pygments.token import Comment, Error, Keyword, Name, Operator, String

from kavach.authoring.highlighting import CONTEXTUAL_KEYWORD, HISTORY, KavachLexer
from kavach.syntax.tokens import CONTEXTUAL, RESERVED
from tests.command import ROOT

EXTENSION = ROOT / "editors/vscode"
WORD_RULES = json.loads((EXTENSION / "kavach.tmLanguage.json").read_text())["repository"]["words"]["patterns"]


def tokens(text):
    return list(KavachLexer().get_tokens(text))


def scope(text):
    return next((rule.get("name", "") for rule in WORD_RULES if re.match(rule["match"], text)), "")


def test_no_example_has_an_error_token():
    paths = [*ROOT.glob("examples/**/*.kav"), *ROOT.glob("stdlib/**/*.kav"), ROOT / "tests/syntax/tour.kav"]
    assert len(paths) > 20
    for path in paths:
        found = tokens(path.read_text("utf-8") + "\nwhile")
        assert [text for kind, text in found if kind in Error] == [], path
        assert found[-2] == (Keyword, "while"), path  # no text or comment is left open


def test_both_know_every_reserved_word():
    for word in RESERVED:
        kind, text = tokens(word)[0]
        assert text == word and (kind in Keyword or kind in Operator.Word)
        assert re.match(r"keyword|storage|(constant|variable)\.language", scope(word)), word
        assert (tokens(f"{word}_x")[0][0], scope(f"{word}_x")) == (Name, "")


def test_both_know_a_contextual_word_by_what_follows():
    assert CONTEXTUAL_KEYWORD in [rule["match"] for rule in WORD_RULES]
    for word in CONTEXTUAL | {"eval", "idempotent"}:
        assert tokens(f'{word} "a"')[0] == (Keyword, word)
        assert tokens(f"{word} = 1")[0] == tokens(f"{word} in all")[0] == (Name, word)


def test_both_know_a_history_from_a_function_of_that_name():
    assert HISTORY in [rule["match"] for rule in WORD_RULES]
    assert [tokens(text)[0][0] for text in ("earlier(Net)", "tried(shop.Bank)", "earlier(a)")] == [
        Keyword,
        Keyword,
        Name,
    ]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("a.if", Name),
        ("0..if", Keyword),
        ('"{f({ 1 }, "}") + if}"', Keyword),
        ('"\\{if"', String),
        ('r"{if}"', String),
        ('"""\n"if" {1}""""', String),
        ("/* /* */ if */", Comment.Multiline),
    ],
)
def test_what_surrounds_a_word_decides(text, kind):
    assert [found for found, piece in tokens(text) if "if" in piece] == [kind]


def test_the_entry_point_names_the_lexer():
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["pygments.lexers"]
    assert EntryPoint("kavach", points["kavach"], "pygments.lexers").load() is KavachLexer


def test_the_extension_has_the_files_that_it_names():
    package = json.loads((EXTENSION / "package.json").read_text())
    (language,), (grammar,) = package["contributes"]["languages"], package["contributes"]["grammars"]
    assert (EXTENSION / package["main"]).is_file()
    assert json.loads((EXTENSION / language["configuration"]).read_text())["comments"]["lineComment"] == "//"
    assert json.loads((EXTENSION / grammar["path"]).read_text())["scopeName"] == grammar["scopeName"]
