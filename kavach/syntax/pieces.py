"""Cuts a file that parses into the pieces that the formatter moves, and says what part each one plays.

A token's spelling does not settle its spacing: `<` compares or opens type arguments, `-` subtracts or negates, and
`by` is a keyword or a name. The tree knows, so each such question is put to the tree and answered in `kind`.
"""

from bisect import bisect_left

from kavach.light_dataclass import light_dataclass
from kavach.syntax import ast
from kavach.syntax.layout import arrange
from kavach.syntax.lexer import Lexed
from kavach.syntax.tokens import CLOSER_OF, CLOSERS, CONTEXTUAL, Token

_UNLESS_INFIX = {"<": "OPEN_ANGLE", ">": "CLOSE_ANGLE", "-": "NEGATION", "??": "?"}
_LINE_GOES_ON_BEFORE = frozenset(
    {"at", "by", "fails", "of", "once", "per", "when", "within", "context", "!", "CASES", "IN_TURN"}
)
_LINE_GOES_ON_AFTER = frozenset({"context", "within", "??"})
_MEMBERS = (ast.Arm, ast.Argument, ast.Field, ast.Function, ast.Rule)


@light_dataclass
class Piece:
    """A token, a comment, or a whole text literal with all that it interpolates."""

    # A token's kind, a contextual keyword, a value of `_UNLESS_INFIX`, "COMMENT", "SUBJECT" for a leading dot, or
    # "CASES" for the `for` of an `eval`.
    kind: str
    start: int
    end: int
    begins: bool = False  # whether a statement, a declaration, a member or an item of a list starts here
    head: int | None = None  # for the `{` of a body and for `else`, where the construct starts


def cut(file: ast.File, lexed: Lexed) -> list[Piece]:
    """In the order of the text. Only white space lies between them."""
    nodes = [node for top in (*file.declarations, *file.statements) for node in ast.walk(top)]
    tokens = arrange([Token(token.kind, token.value, token.start, token.end) for token in lexed.tokens])[:-1]
    pieces = _code(tokens, nodes)
    _mark_heads(pieces, nodes)
    _mark_beginnings(pieces, nodes)
    comments = [Piece("COMMENT", span.start, span.end) for span in lexed.comments]
    outermost: list[Piece] = []
    for piece in sorted(pieces + comments, key=lambda piece: piece.start):
        if not outermost or piece.start >= outermost[-1].end:  # else it is a comment in an interpolation
            outermost.append(piece)
    return outermost


def _code(tokens: list[Token], nodes: list[ast.Node]) -> list[Piece]:
    """`begins` says, so far, that a line break which counts comes before."""
    names = {node.span.start for node in nodes if isinstance(node, ast.Name | ast.Variable | ast.NamePattern)}
    subjects = {node.span.start for node in nodes if isinstance(node, ast.Subject)}
    left_ends = {node.left.span.end for node in nodes if isinstance(node, ast.Binary)}
    left_ends |= {each.span.end for node in nodes if isinstance(node, ast.Compare) for each in node.operands[:-1]}
    pieces: list[Piece] = []
    texts, begins = 0, True
    for token in tokens:
        kind, start = token.kind, token.start
        is_infix = bool(pieces) and pieces[-1].end in left_ends
        if texts:
            pieces[-1].end = token.end
        elif kind == "NEWLINE":
            begins = True
        elif kind == ">=" and not is_infix:  # `Set<Int>= …`
            pieces += [Piece("CLOSE_ANGLE", start, start + 1), Piece("=", start + 1, token.end)]
        else:
            if kind == "NAME" and token.value in CONTEXTUAL and start not in names:
                kind = token.value
            elif kind in (".", "?.") and start in subjects:
                kind = "SUBJECT"
            elif not is_infix:
                kind = _UNLESS_INFIX.get(kind, kind)
            kind = {"TYPE_ARGUMENTS": "OPEN_ANGLE", "TEXT_HEAD": "TEXT"}.get(kind, kind)
            pieces.append(Piece(kind, start, token.end, begins))
            begins = False
        texts += (token.kind == "TEXT_HEAD") - (token.kind == "TEXT_TAIL")
    return pieces


def _mark_heads(pieces: list[Piece], nodes: list[ast.Node]) -> None:
    starts = [piece.start for piece in pieces]
    braces: dict[int, Piece] = {}  # each `{`, by the end of its `}`
    opened = []
    for piece in pieces:
        if piece.kind == "{":
            opened.append(piece)
        elif piece.kind == "}":
            braces[piece.end] = opened.pop()
    for node in nodes:
        if isinstance(node, ast.Eval):
            before = range(bisect_left(starts, node.target.span.start), 0, -1)
            next(pieces[index] for index in before if pieces[index].kind == "for").kind = "CASES"
        body = node.then if isinstance(node, ast.If) else getattr(node, "body", None)
        if isinstance(node, ast.Match | ast.TypeDeclaration | ast.Agent | ast.Extend | ast.Interface | ast.Limit):
            body = node
        if body is None or isinstance(node, ast.Lambda | ast.Arm) or body.span.end not in braces:
            continue
        braces[body.span.end].head = node.span.start
        if isinstance(node, ast.If) and node.otherwise:
            pieces[bisect_left(starts, body.span.end)].head = node.span.start


def _mark_beginnings(pieces: list[Piece], nodes: list[ast.Node]) -> None:
    # In braces a comma parts members, but it also stands inside `uses A, B` and its like.
    members = {node.span.start for node in nodes if isinstance(node, _MEMBERS)}
    members |= {name.span.start for node in nodes if isinstance(node, ast.Import) for name, _ in node.names or ()}
    opened = ["{"]
    last = "{"
    for piece in pieces:
        kind = piece.kind
        if last in CLOSER_OF:
            piece.begins = True
        elif last == ",":
            piece.begins = opened[-1] != "{" or piece.start in members or kind == "invariant"
        elif kind in _LINE_GOES_ON_BEFORE or last in _LINE_GOES_ON_AFTER or piece.head is not None:
            piece.begins = False
        if kind in CLOSER_OF:
            opened.append(kind)
        elif kind in CLOSERS:
            opened.pop()
        last = kind
