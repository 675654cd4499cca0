"""Settles what a token's neighbours decide: whether a line break counts, and what a `<`, `return` or `in` is."""

from kavach.syntax.tokens import CLOSER_OF, CLOSERS, END, Token

GOES_ON_AFTER = frozenset({
    "**", "*", "/", "%", "+", "-", "..", "..=", "==", "!=", "<=", ">=", "and", "or", "catch", "|", "=>", ",", "{",
    "=", "+=", "-=", "*=", "/=", "%=", "->", "uses", "require", "ensure", "example", "invariant", "with", "else",
})  # fmt: skip
GOES_ON_BEFORE = frozenset({".", "?.", "|", "else", "}", END, "->", "uses", "require", "ensure", "example", "with"})
_ENDS_A_VALUE = CLOSERS | {"NEWLINE", ",", "TEXT_MIDDLE", END}
_IN_TURN_BY = [("in", "in"), ("NAME", "turn"), ("NAME", "by")]
_IN_A_TYPE = frozenset({"NAME", ".", ",", ":", "?", "??", "(", ")", "[", "]", "<", ">", "fn", "->", "!"})


def arrange(tokens: list[Token]) -> list[Token]:
    """The tokens that the grammar reads. Their brackets must be balanced."""
    kept: list[Token] = []
    lines_count = [True]  # for each open bracket
    line_break: Token | None = None
    last = "{"
    for token in tokens:
        kind = token.kind
        if kind == "NEWLINE":
            if line_break is None and lines_count[-1] and last not in GOES_ON_AFTER:
                line_break = token
            continue
        if last == "return" and (line_break or kind in _ENDS_A_VALUE):
            kept[-1].kind = "BARE_RETURN"
        if line_break and kind not in GOES_ON_BEFORE:
            kept.append(line_break)
        line_break = None
        if kind in CLOSER_OF:
            lines_count.append(kind == "{")
            if kind == "(" and last == ">" and kept[-1].end == token.start:
                _mark_type_arguments(kept)
        elif kind in CLOSERS:
            lines_count.pop()
        elif token.value == "by" and [(each.kind, each.value) for each in (*kept[-2:], token)] == _IN_TURN_BY:
            kept[-2].kind = "IN_TURN"
        kept.append(token)
        last = kind
    return kept


def _mark_type_arguments(tokens: list[Token]) -> None:
    """`tokens` end in the `>` of a `>(`. Finds the `<` that it closes, if only types lie between them.

    No type holds a `>(`, so the search ends at the one before, and all searches together are linear.
    """
    angles = brackets = 0
    for index in range(len(tokens) - 1, 0, -1):
        token, before = tokens[index], tokens[index - 1]
        if token.kind not in _IN_A_TYPE or (token.kind == "(" and before.kind == ">"):
            return
        angles += (token.kind == ">") - (token.kind == "<")
        brackets += (token.kind in CLOSERS) - (token.kind in CLOSER_OF)
        if brackets < 0:
            return
        if angles == 0:
            if brackets == 0 and before.kind == "NAME" and before.end == token.start:
                token.kind = "TYPE_ARGUMENTS"
            return
