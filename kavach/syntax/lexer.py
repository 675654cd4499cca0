"""Text to tokens.

The lexer needs nothing from the parser, so a formatter or an editor can use it alone. It keeps every line break
(`layout` decides which ones count) and lists comments apart.

A stack of open brackets tells the `}` that ends an interpolation from any other. A `{` in text that was meant as
a plain brace derails all that follows, so when an interpolation cannot be finished the lexer goes back to the
opening quote and reads the text again with none. It gives up once it has gone back over twice the file's length.
"""

import re
from typing import NamedTuple

from kavach.light_dataclass import light_dataclass
from kavach.syntax.literals import check_escapes, dedent, number_digits, unescape
from kavach.syntax.report import MAX_NESTING, MAX_WORD_LENGTH, Report, Stopped, excerpt
from kavach.syntax.source import Span
from kavach.syntax.tokens import CLOSER_OF, END, RESERVED, Token

_NEXT = re.compile(
    r"""[ \t]*+(?:
      (?P<word>[A-Za-z_]\w*+(?!["]|[^\x00-\x7f]))
    | (?P<newline>\n\s*+)
    | (?P<open>[(\[{])
    | (?P<close>[)\]}])
    | (?P<comment>//[^\n]*+|\A\#![^\n]*+)
    | (?P<block_comment>/\*)
    | (?P<foreign>[=!]==|\+\+|--(?=[ \t]*+(?:[\n;)}]|//|\Z))|\|\||::|:=|<<|\.\.\.|\*\*=|\*/(?![/*]))
    | (?P<symbol>\.\.=?|\?[.?]|\*\*|[-=]>|[-+*/%=!<>]=?|[.,:?|])
    | (?P<quote>r?"(?:"")?)
    | (?P<number>[0-9]\w*+(?:\.[0-9]\w*+)?(?:(?<=[0-9][eE])[+-][0-9]\w*+)?)
    | (?P<char>'(?:[^'\\\n]|\\.){0,1000}+')
    | (?P<other>)
    )""",
    re.VERBOSE | re.ASCII,
)
# For each opening quote, what follows it up to an interpolation or the end.
_CONTENT = {
    '"': re.compile(r'(?:[^"\\{\n]++|\\u\{\w*+\}|\\.){0,1000}+'),
    '"""': re.compile(r'(?s)(?:[^"\\{]++|\\u\{\w*+\}|\\.|"(?!""(?!")))*+'),
    'r"': re.compile(r'[^"\n]*+'),
    'r"""': re.compile(r'(?:[^"]++|"(?!""(?!")))*+'),
}
_DIRECTION_CONTROL = re.compile("[\u202a-\u202e\u2066-\u2069]")
_PREFIXES = frozenset({"-", "!", "not", "try", "spawn", "return", "fail"})
_TYPE_FIELD = re.compile(r"type[ \t]*+\??[ \t]*+:")  # other services' JSON so often has one
_JOINERS = "\u200c\u200d"


class Lexed(NamedTuple):
    tokens: list[Token]  # the last is END
    comments: list[Span]
    docs: dict[int, list[Span]]  # the `///` lines before a token, by its start
    balanced: bool  # whether every bracket has its partner


@light_dataclass
class _OpenText:
    """Text whose closing quote is still to come."""

    quote: str
    start: int
    pieces: list[tuple[Token, str]]  # each with its content as written
    # How far the lexer had come at the opening quote.
    token_count: int
    comment_count: int
    error_count: int
    depth: int


def lex(report: Report) -> Lexed:
    """Reads `report.source`. Raises `Stopped` past a limit."""
    return _Lexer(report).run()


class _Lexer:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.text = report.source.text
        self.tokens: list[Token] = []
        self.comments: list[Span] = []
        self.docs: list[tuple[int, Span]] = []  # each with the number of tokens before it
        self.open: list[str] = []  # "TEXT_HEAD" stands for an interpolation
        self.texts: list[_OpenText] = []
        self.balanced = True
        self.prefixes = 0  # how many prefix operators in a row end the tokens
        self.abandoned = -1  # the start of the text in which a `{` is only a brace
        self.reread = 0

    def run(self) -> Lexed:
        readers = {name: getattr(self, f"_{name}") for name in _NEXT.groupindex}
        text, position = self.text, 0
        self._refuse_direction_controls()
        while position < len(text) or self.texts:
            found = _NEXT.match(text, position)
            assert found and found.lastgroup
            position = readers[found.lastgroup](*found.span(found.lastgroup))
        last = next((token.end for token in reversed(self.tokens) if token.kind != "NEWLINE"), 0)
        self.tokens.append(Token(END, "", last, last))
        return Lexed(self.tokens, self.comments, self._docs_by_token(), self.balanced and not self.open)

    def _refuse_direction_controls(self) -> None:
        for found in _DIRECTION_CONTROL.finditer(self.text):
            code = f"{ord(found[0]):04X}"
            self.report.broken(
                *found.span(),
                f"the invisible character U+{code} changes the direction of text, which can disguise code",
                f"remove it, or in text write `\\u{{{code}}}`",
            )

    def _docs_by_token(self) -> dict[int, list[Span]]:
        docs: dict[int, list[Span]] = {}
        index = 0
        for before, span in self.docs:
            index = max(index, before)
            while self.tokens[index].kind == "NEWLINE":
                index += 1
            docs.setdefault(self.tokens[index].start, []).append(span)
        return docs

    def _add(self, kind: str, value: str, start: int, end: int) -> int:
        if kind in _PREFIXES:
            self.prefixes += 1
            self._check_nesting(start, end)
        elif kind != "NEWLINE" or (self.prefixes and self.tokens[-1].kind == "return"):
            self.prefixes = 0
        self.tokens.append(Token(kind, value, start, end))
        return end

    def _check_nesting(self, start: int, end: int) -> None:
        if len(self.open) + self.prefixes > MAX_NESTING:
            message = f"this is nested more deeply than the limit of {MAX_NESTING} levels"
            self.report.stop(start, end, message, "give some of the inner parts names with `const`")

    def _follows_dot(self, start: int) -> bool:
        return bool(self.tokens) and self.tokens[-1].kind in (".", "?.") and self.tokens[-1].end == start

    # Each reader is named for a group of `_NEXT`, takes the place of its match, and says where to go on.

    def _word(self, start: int, end: int) -> int:
        word = self.text[start:end]
        if word in RESERVED and not self._follows_dot(start) and not _TYPE_FIELD.match(self.text, start):
            last = self.tokens[-1] if self.tokens else None
            if word in ("fn", "pub", "extern") and last and (last.kind, last.value) == ("NAME", "idempotent"):
                last.kind = "idempotent"
            return self._add(word, word, start, end)
        if end - start > MAX_WORD_LENGTH:
            self.report.broken(start, end, f"this name is longer than the limit of {MAX_WORD_LENGTH:,} characters")
        elif not word.isascii():
            from unicodedata import normalize

            word = normalize("NFC", word)
        return self._add("NAME", word, start, end)

    def _newline(self, start: int, end: int) -> int:
        if self.texts and self.open[-1] == "TEXT_HEAD" and self.texts[-1].quote == '"':
            return self._abandon_text(start)
        self._add("NEWLINE", "", start, start)
        return end

    def _open(self, start: int, end: int) -> int:
        bracket = self.text[start]
        self._add(bracket, bracket, start, end)
        self.open.append(bracket)
        self._check_nesting(start, end)
        return end

    def _close(self, start: int, end: int) -> int:
        bracket = self.text[start]
        opener = self.open.pop() if self.open else ""
        if opener == "TEXT_HEAD" and bracket == "}":
            return self._text_piece(self.texts[-1], start, end)
        if CLOSER_OF.get(opener) != bracket:
            if self.texts:
                return self._abandon_text(end)
            self.balanced = False
        return self._add(bracket, bracket, start, end)

    def _comment(self, start: int, end: int) -> int:
        span = Span(self.report.source, start, end)
        self.comments.append(span)
        if self.text.startswith("///", start) and not self.text.startswith("////", start) and not self.texts:
            self.docs.append((len(self.tokens), span))
        return end

    def _block_comment(self, start: int, end: int) -> int:
        depth = 1
        for mark in re.compile(r"/\*|\*/").finditer(self.text, end):
            depth += 1 if mark[0] == "/*" else -1
            if depth == 0:
                self.comments.append(Span(self.report.source, start, mark.end()))
                if self.text.find("\n", start, mark.end()) >= 0:
                    self._add("NEWLINE", "", start, start)
                return mark.end()
        if self.texts:
            return self._abandon_text(len(self.text))
        self.report.stop(start, end, "this comment is never closed", "comments nest, so each `/*` needs its own `*/`")

    def _symbol(self, start: int, end: int) -> int:
        symbol = self.text[start:end]
        return self._add(symbol, symbol, start, end)

    def _number(self, start: int, end: int) -> int:
        written = self.text[start:end]
        if self._follows_dot(start):  # `t.0.1` holds no fraction
            written = written[: len(written) - len(written.lstrip("0123456789"))]
        elif written[:2] in ("0x", "0X"):  # nor has `0x1e+1` an exponent
            written = written.partition("+")[0].partition("-")[0]
        digits = number_digits(written, start, self.report)
        return self._add("INVALID" if digits is None else "NUMBER", digits or "", start, start + len(written))

    def _char(self, start: int, end: int) -> int:
        written = self.text[start + 1 : end - 1]
        check_escapes(written, start + 1, self.report)
        value = unescape(written)
        if len(value) == 1:
            return self._add("CHAR", value, start, end)
        shown = excerpt(re.sub(r'\\.|(["{])', lambda found: "\\" + found[1] if found[1] else found[0], written))
        message = "single quotes hold exactly one character"
        self.report.repaired(start, end, message, f'text goes in double quotes: `"{shown}"`')
        return self._add("TEXT", value, start, end)

    def _quote(self, start: int, end: int) -> int:
        counts = len(self.tokens), len(self.comments), len(self.report.errors), len(self.open)
        self.texts.append(_OpenText(self.text[start:end], start, [], *counts))
        return self._text_piece(self.texts[-1], start, end)

    def _other(self, start: int, end: int) -> int:
        """The end of the file, a name that is not ASCII or that touches a quote, or a mistake."""
        text = self.text
        if start == len(text):
            return self._abandon_text(start) if self.texts else start
        if not text[start].isidentifier():
            return self._foreign(start, start + 1)
        while end < len(text) and (
            f"_{text[end]}".isidentifier() if text[end] not in _JOINERS else not text[end - 1].isascii()
        ):
            end += 1
        if text[start : end + 1] in ('f"', 'F"') and not self.texts:
            self.report.repaired(start, end, "text needs no `f` in front", "remove it: all text interpolates `{…}`")
            return end
        return self._word(start, end)

    def _foreign(self, start: int, end: int) -> int:
        from kavach.syntax.errors.symbols import read_foreign

        found = read_foreign(self.text, start, end, in_brackets=bool(self.open) and self.open[-1] != "{")
        if found.tokens is None and self.texts and not found.operator:
            return self._abandon_text(found.end)
        if found.tokens is None:
            self.report.broken(start, found.end, found.message, found.hint)
            return self._add("INVALID", "", start, found.end)
        self.report.repaired(start, found.end, found.message, found.hint)
        for kind, value in found.tokens:
            self._add(kind, value, start, found.end)
        return found.end

    # Text

    def _text_piece(self, text: _OpenText, start: int, content_start: int) -> int:
        """Reads from an opening quote, or from the end of an interpolation, to the next one or the closing quote."""
        if text.pieces and self.tokens[-1] is text.pieces[-1][0]:
            hint = "put a value inside, as in `{name}`, or for the braces themselves write `\\{}`"
            self.report.repaired(start - 1, content_start, "there is nothing between these braces", hint)
            self._add("INVALID", "", start, start)
        end = self._content_end(text, content_start)
        content = self.text[content_start:end]
        closing = text.quote.removeprefix("r")
        interpolates = self.text.startswith("{", end)
        if not interpolates and not self.text.startswith(closing, end):
            return self._unclosed_text(text, end)
        if "\\" in content and text.quote == closing:
            check_escapes(content, content_start, self.report)
        if interpolates:
            end = self._add("TEXT_MIDDLE" if text.pieces else "TEXT_HEAD", "", start, end + 1)
            text.pieces.append((self.tokens[-1], content))
            self.open.append("TEXT_HEAD")
            self._check_nesting(end - 1, end)
        else:
            end = self._add("TEXT_TAIL" if text.pieces else "TEXT", "", start, end + len(closing))
            text.pieces.append((self.tokens[-1], content))
            self._finish_text(self.texts.pop())
        return end

    def _content_end(self, text: _OpenText, position: int) -> int:
        while True:
            found = _CONTENT[text.quote].match(self.text, position)
            assert found
            if text.start != self.abandoned or not self.text.startswith("{", found.end()):
                return found.end()
            position = found.end() + 1

    @staticmethod
    def _finish_text(text: _OpenText) -> None:
        contents = [content for _, content in text.pieces]
        if text.quote.endswith('"""'):
            contents = dedent(contents)
        for (token, _), content in zip(text.pieces, contents, strict=True):
            token.value = content if text.quote.startswith("r") else unescape(content)

    def _unclosed_text(self, text: _OpenText, end: int) -> int:
        if len(self.texts) > 1:
            return self._abandon_text(end)
        message = "this text is never closed"
        if text.quote.endswith('"""'):
            self.report.stop(text.start, text.start + len(text.quote), message, 'end it with `"""`')
        self._rewind(text)
        self.report.broken(text.start, end, message, 'end it with `"`, or use `"""` for text that spans lines')
        return self._add("INVALID", "", text.start, end)

    def _abandon_text(self, reached: int) -> int:
        """Reports the interpolation that cannot be finished, and has its text read again without any."""
        text = self.texts[0]
        brace = text.pieces[-1][0].end - 1
        self._rewind(text)
        hint = "close it and any bracket in it, or for the brace itself write `\\{`"
        self.report.broken(brace, brace + 1, "this `{` starts an interpolation that is never closed", hint)
        self.abandoned = text.start
        self.reread += reached - text.start
        if self.reread > 2 * len(self.text):
            raise Stopped
        return text.start

    def _rewind(self, text: _OpenText) -> None:
        del self.tokens[text.token_count :], self.comments[text.comment_count :], self.open[text.depth :]
        self.texts.clear()
        self.report.retract(text.error_count)
