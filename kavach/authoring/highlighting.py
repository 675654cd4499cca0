"""Syntax highlighting, as a Pygments lexer. Pygments finds it by its entry point; Kavach never imports it."""

from typing import Any

from pygments.lexer import RegexLexer, bygroups, include, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Whitespace

from kavach.syntax.tokens import RESERVED

_CONSTANTS = frozenset({"true", "false", "none"})
_OPERATORS = frozenset({"and", "or", "not"})
_NAME = r"[^\W\d](?:\w|[^\x00-\x7f\s])*"
_ESCAPE = r"\\u\{\w*\}|\\[\s\S]"
# These words are also names. Each counts as a keyword before what could not follow a name. The TextMate grammar
# has the same pattern.
CONTEXTUAL_KEYWORD = (
    r"\b(?:(?:approve|at|by|can|context|eval|fails|idempotent|inout|limit|model|of|on|once|per|python|settings"
    r"|state|turn|when|within)"
    r'(?=[ \t]+(?!(?:and|as|catch|else|if|in|or|with)\b)[\w"])|(?<=\) )fails$|(?<=once |turn )by(?= \())'
)
HISTORY = r"\b(?:earlier|tried)(?=\((?:\w+\.)?[A-Z])"  # before a capability's name. That grammar has this too


def _text(closing: str, plain: str) -> list[Any]:
    return [
        (closing, String, "#pop"),
        (_ESCAPE, String.Escape),
        (r"\{", String.Interpol, "interpolation"),
        (plain, String),
    ]


class KavachLexer(RegexLexer):
    """Splits Kavach source into the tokens that Pygments colours."""

    name = "Kavach"
    aliases = ("kavach", "kav")
    filenames = ("*.kav",)
    mimetypes = ("text/x-kavach",)

    tokens = {  # noqa: RUF012 (Pygments declares it)
        "root": [(r"\A#!.*", Comment.Hashbang), (r"[{}]", Punctuation), include("code")],
        "code": [
            (r"\s+", Whitespace),
            (r"///(?!/).*", String.Doc),
            (r"//.*", Comment.Single),
            (r"/\*", Comment.Multiline, "comment"),
            (r'r"""[\s\S]*?"""(?!")|r"[^"\n]*"', String),
            (r'"""', String, "long_text"),
            (r'"', String, "text"),
            (r"'(?:[^'\\\n]|\\.)*'", String.Char),
            (r"0[xXbBoO]\w+|\d[\d_]*(?:\.\d[\d_]*)?(?:[eE][+-]?\d[\d_]*)?", Number),
            (r"\.\.=?", Operator),
            (rf"(\??\.)({_NAME}|\d+)", bygroups(Punctuation, Name)),  # type: ignore[no-untyped-call]
            (rf"(fn)([ \t]+)({_NAME})", bygroups(Keyword, Whitespace, Name.Function)),  # type: ignore[no-untyped-call]
            (words(sorted(_CONSTANTS), suffix=r"\b"), Keyword.Constant),
            (words(sorted(_OPERATORS), suffix=r"\b"), Operator.Word),
            (words(sorted(RESERVED - _CONSTANTS - _OPERATORS), suffix=r"\b"), Keyword),
            (CONTEXTUAL_KEYWORD, Keyword),
            (HISTORY, Keyword),
            (rf"(?=[A-Z][A-Z\d_]+\b){_NAME}", Name.Constant),
            (rf"(?=[A-Z]){_NAME}", Name.Class),
            (_NAME, Name),
            (r"[-=]>|\?\?|\*\*|[-+*/%=!<>]=?|[?|]", Operator),
            (r"[()\[\].,:]", Punctuation),
        ],
        "comment": [
            (r"/\*", Comment.Multiline, "#push"),
            (r"\*/", Comment.Multiline, "#pop"),
            (r"[^*/]+|[*/]", Comment.Multiline),
        ],
        "text": _text(r'"', r'[^"\\{\n]+'),
        "long_text": _text(r'"""(?!")', r'[^"\\{]+|"'),
        "interpolation": [(r"\}", String.Interpol, "#pop"), (r"\{", Punctuation, "braces"), include("code")],
        "braces": [(r"\}", Punctuation, "#pop"), (r"\{", Punctuation, "#push"), include("code")],
    }
