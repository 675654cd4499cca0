"""Gives source text its one layout.

The author's line breaks stay, and so does every piece of the text. Only the white space between pieces is written
anew, from their kinds and from where the lines break. A second pass finds the same pieces and breaks, and so changes
nothing. White space does sometimes carry meaning (`f<T>(x)`, `t.0`), so the result is parsed again, and is refused
unless its tree and its comments are the same.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise

from kavach.light_dataclass import light_dataclass
from kavach.syntax import ast
from kavach.syntax.diagnostic import Diagnostic, Note
from kavach.syntax.lexer import Lexed, lex
from kavach.syntax.parser import Parser
from kavach.syntax.pieces import Piece, cut
from kavach.syntax.report import Report
from kavach.syntax.source import Source, Span
from kavach.syntax.tokens import CLOSER_OF, CLOSERS

_INDENT = "    "
_CLAUSES = frozenset({"uses", "require", "ensure", "example", "once", "IN_TURN", "at", "with", "CASES"})
_NO_SPACE_AFTER = frozenset({"(", "[", ".", "?.", "SUBJECT", "..", "..=", "NEGATION", "OPEN_ANGLE"})
_NO_SPACE_BEFORE = frozenset({")", "]", ",", ":", "?", ".", "?.", "..", "..=", "OPEN_ANGLE", "CLOSE_ANGLE"})
_TAKES_BRACKETS = frozenset({"NAME", "NUMBER", "TEXT", "CHAR", "self", "fn", ")", "]", "}", "CLOSE_ANGLE"})
_KEPT_APART = frozenset({("NEGATION", "NEGATION"), ("..", "SUBJECT"), ("..=", "SUBJECT")})


class Unformattable(Exception):
    """The text has syntax errors, or its layout could not change without a change of meaning."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics[0].message)
        self.diagnostics = diagnostics


@light_dataclass
class _Line:
    pieces: list[Piece]
    after_blank: bool
    depth: int = 0


@light_dataclass
class _Bracket:
    """An open bracket. The file as a whole is one of depth -1."""

    depth: int  # of the line that it belongs to, where its partner goes too
    item_depth: int = 0  # of the line where the current item began
    in_clause: bool = False  # whether the current item has come to a line such as `require …`


def format_source(parser: Parser, source: Source) -> str:
    """The formatted text, with no BOM and with LF line ends. Raises `Unformattable`."""
    file, diagnostics = parser.parse(source)
    if errors := [each for each in diagnostics if each.level == "error"]:
        raise Unformattable(errors)
    lexed = lex(Report(source))
    lines = _lines(source.text, cut(file, lexed))
    _indent(lines)
    text = _written(source.text, lines)
    if text != source.text and not _means_the_same(parser, Source(source.path, text), file, lexed):
        hint = Note("look for a space that matters, as in `1 .0`; if there is none, this is a fault in Kavach")
        message = "formatting would change what this file means, so it is left as it is"
        raise Unformattable([Diagnostic(message, Span(source, 0, 0), hint=hint)])
    return text


def _lines(text: str, pieces: list[Piece]) -> list[_Line]:
    lines = [_Line(pieces[:1], False)] if pieces else []
    for before, piece in pairwise(pieces):
        breaks = text.count("\n", before.end, piece.start)
        if breaks:
            opens = next(
                (each.kind in CLOSER_OF for each in reversed(lines[-1].pieces) if each.kind != "COMMENT"), False
            )
            lines.append(_Line([], breaks > 1 and not opens and piece.kind not in CLOSERS))
        lines[-1].pieces.append(piece)
    return lines


def _indent(lines: list[_Line]) -> None:
    """However many brackets a line opens, what follows it goes one level deeper."""
    brackets = [_Bracket(-1)]
    depths: dict[int | None, int] = {}  # by a piece's start
    comments: list[_Line] = []  # lines that wait to be indented as the code below them
    for line in lines:
        code = [piece for piece in line.pieces if piece.kind != "COMMENT"]
        if not code:
            comments.append(line)
            continue
        depth = line.depth = _depth(code[0], brackets[-1], depths)
        for comment in comments:
            comment.depth = depth + (code[0].kind in CLOSERS)
        comments.clear()
        for piece in code:
            depths[piece.start] = depth
            if piece.begins:
                brackets[-1].item_depth, brackets[-1].in_clause = depth, False
            elif piece is code[0] and piece.kind in _CLAUSES:
                brackets[-1].in_clause = True
            if piece.kind in CLOSER_OF:
                brackets.append(_Bracket(depths.get(piece.head, depth)))
            elif piece.kind in CLOSERS:
                depth = brackets.pop().depth


def _depth(first: Piece, bracket: _Bracket, depths: dict[int | None, int]) -> int:
    if first.kind in CLOSERS:
        return bracket.depth
    if first.head in depths:
        return depths[first.head]
    if first.begins:
        return bracket.depth + 1
    return bracket.item_depth + 1 + (bracket.in_clause and first.kind not in _CLAUSES)


def _written(text: str, lines: list[_Line]) -> str:
    """Comments that end neighbouring lines of one depth start in one column."""
    rows = [(line, *_code_and_remark(text, line)) for line in lines]
    runs: list[list[tuple[_Line, str, str]]] = []
    for _, neighbours in groupby(rows, key=lambda row: (row[0].depth, bool(row[2]))):
        runs.append([])
        for row in neighbours:
            if row[0].after_blank or "\n" in row[1]:
                runs.append([])
            runs[-1].append(row)
    written = []
    for run in runs:
        width = max((_width(code) for _, code, _ in run), default=0)
        for line, code, remark in run:
            gap = " " * (width - _width(code) + 2) if remark else ""
            written.append("\n" * line.after_blank + code + gap + remark + "\n")
    return "".join(written)


def _width(code: str) -> int:
    return len(code.rpartition("\n")[2])


def _code_and_remark(text: str, line: _Line) -> tuple[str, str]:
    """The indented line, and apart from it the `//` comment that follows its code."""
    words = [text[piece.start : piece.end] for piece in line.pieces]
    if not words[-1].startswith("///"):  # a doc comment is Markdown, where spaces at the end count
        words[-1] = words[-1].rstrip(" \t")
    remark = words.pop() if len(words) > 1 and words[-1].startswith("//") else ""
    parts = [_INDENT * line.depth, words[0]]
    in_names = False  # of `use a.{b, c}`
    for (before, piece), word in zip(pairwise(line.pieces), words[1:], strict=False):
        in_names = in_names or (before.kind, piece.kind) == (".", "{")
        hugs = in_names and (before.kind == "{" or piece.kind == "}")
        parts += [" " * (not hugs and _is_spaced(before.kind, piece.kind)), word]
    return "".join(parts), remark


def _is_spaced(left: str, right: str) -> bool:
    if (left, right) in _KEPT_APART:
        return True
    if "COMMENT" in (left, right):
        return left not in ("(", "[") and right not in (")", "]", ",")
    if left in _NO_SPACE_AFTER or right in _NO_SPACE_BEFORE or (left, right) == ("{", "}"):
        return False
    return not (right in ("(", "[") and left in _TAKES_BRACKETS)


def _means_the_same(parser: Parser, formatted: Source, file: ast.File, lexed: Lexed) -> bool:
    again, diagnostics = parser.parse(formatted)
    return (
        all(each.level != "error" for each in diagnostics)
        and list(_shape(again)) == list(_shape(file))
        and _comments(lex(Report(formatted))) == _comments(lexed)
    )


def _comments(lexed: Lexed) -> list[str]:
    return [span.text.rstrip(" \t") for span in lexed.comments]


def _shape(file: ast.File) -> Iterator[object]:
    """All of the tree but its places, flat, since a tree may be deeper than Python's stack."""
    pending: list[object] = [file.declarations, file.statements]
    while pending:
        part = pending.pop()
        if isinstance(part, ast.Node):
            yield type(part)
            names: tuple[str, ...] = part.__match_args__
            pending += [getattr(part, name) for name in names if name != "span"]
        elif isinstance(part, list | tuple):
            yield len(part)
            pending += part
        else:
            yield part
