"""Gives every bracket a partner, so that one missing bracket is one error, at the right place.

Counting alone blames the outermost `{` for any missing `}`. So the pairing is also tried by indent: while a kind of
bracket is short of closers, one ends where a line is indented no further than the line that opened it. That reading
is kept unless it finds more mistakes.
"""

from collections import Counter
from typing import NamedTuple

from kavach.syntax.layout import GOES_ON_AFTER, GOES_ON_BEFORE
from kavach.syntax.report import MAX_ERRORS, Report, Stopped
from kavach.syntax.tokens import CLOSER_OF, CLOSERS, END, Token

_OPENER_OF = {closer: opener for opener, closer in CLOSER_OF.items()}
_LEADS_ON = GOES_ON_AFTER | {"(", "[", "TEXT_HEAD", "TEXT_MIDDLE"}


class _Open(NamedTuple):
    token: Token
    indent: int


class _Problem(NamedTuple):
    token: Token
    message: str
    hint: str
    repaired_at: int


def balance(tokens: list[Token], report: Report) -> list[Token]:
    readings = [_Pairing(tokens, report, by_indent) for by_indent in (True, False)]
    best = min(readings, key=lambda reading: len(reading.problems))
    for token, message, hint, _ in best.problems:
        report.broken(token.start, token.end, message, hint)
    for problem in best.problems:
        report.damage(problem.repaired_at)
    if len(best.problems) > MAX_ERRORS:
        raise Stopped
    return best.tokens


class _Pairing:
    def __init__(self, tokens: list[Token], report: Report, by_indent: bool) -> None:
        self.source = report.source
        self.tokens: list[Token] = []
        self.problems: list[_Problem] = []
        self.open: list[_Open] = []
        self.indent = 0  # of the line on which the current statement or item began
        # By indent, the last line that a deeper one follows with no bracket: how many tokens lead up to its end,
        # and the brackets it is in.
        self.unopened: dict[int, tuple[int, list[_Open]]] = {}
        counts = Counter(token.kind for token in tokens)
        self.unclosed = {opener: counts[opener] - counts[closer] for opener, closer in CLOSER_OF.items()}
        line_break: Token | None = None
        for token in tokens:
            if len(self.problems) > MAX_ERRORS:
                return
            if token.kind == "NEWLINE":
                line_break = line_break or token
                continue
            if token.kind == END:
                self._end_all_above(0)
            elif line_break:
                column = self.source.position(token.start)[1] - 1
                if by_indent and not self._follow_indent(token, column):
                    continue
                goes_on = token.kind in GOES_ON_BEFORE or token.kind == "!"
                if column > self.indent and not goes_on and self.tokens and self.tokens[-1].kind not in _LEADS_ON:
                    self.unopened[self.indent] = len(self.tokens), self.open[-1:]
                self.indent = min(self.indent, column) if goes_on else column
                self.tokens.append(line_break)
                line_break = None
            elif by_indent and token.kind == "}" and self.unclosed["{"] < 0 and not self._opened_on_its_line(token):
                self._drop(token)
                continue
            self._add(token)

    def _follow_indent(self, first: Token, column: int) -> bool:
        """Ends the brackets that a line's indent leaves. False if its first token is one closer too many."""
        if first.kind == "}" and self.unclosed["{"] < 0 and self._open_late(column):
            return True
        while self.open:
            opener, indent = self.open[-1]
            closes = first.kind == CLOSER_OF[opener.kind]
            if closes and column > indent and self.unclosed[opener.kind] < 0:
                self._drop(first)
                return False
            if self.unclosed[opener.kind] <= 0 or column > indent or (closes and column == indent):
                break
            self._end_all_above(len(self.open) - 1)
        return True

    def _opened_on_its_line(self, closer: Token) -> bool:
        return bool(self.open) and self._line(self.open[-1].token.start) == self._line(closer.start)

    def _open_late(self, column: int) -> bool:
        """Adds the `{` of a `}` at this indent, if a line there starts a block without one."""
        count, inside = self.unopened.get(column, (0, []))
        if not count or inside != self.open[-1:] or (inside and inside[0].indent >= column):
            return False
        last = self.tokens[count - 1]
        opener = Token("{", "{", last.end, last.end)
        self.problems.append(_Problem(last, "a `{` is missing at the end of this line", "add it", last.start))
        self.tokens.insert(count, opener)
        self.open.append(_Open(opener, column))
        self.unclosed["{"] += 1
        self.unopened.clear()
        return True

    def _add(self, token: Token) -> None:
        if token.kind in CLOSERS:
            self._close(token)
            return
        if token.kind in CLOSER_OF:
            self.open.append(_Open(token, self.indent))
        self.tokens.append(token)

    def _close(self, token: Token) -> None:
        wanted = _OPENER_OF[token.kind]
        partner = next((i for i in reversed(range(len(self.open))) if self.open[i].token.kind == wanted), None)
        if partner is not None and (partner == len(self.open) - 1 or self.unclosed[wanted] >= 0):
            self._end_all_above(partner + 1)
        elif self.open and self.unclosed[self.open[-1].token.kind] > 0:
            opener = self.open[-1].token
            closer = CLOSER_OF[opener.kind]
            message = f"this `{token.kind}` does not match the `{opener.kind}` on line {self._line(opener.start)}"
            self.problems.append(_Problem(token, message, f"write `{closer}`", token.start))
            self.unclosed[opener.kind] -= 1
            self.unclosed[wanted] += 1
            token = Token(closer, closer, token.start, token.end)
        else:
            self._drop(token)
            return
        self.indent = self.open.pop().indent
        self.tokens.append(token)

    def _drop(self, closer: Token) -> None:
        opener = _OPENER_OF[closer.kind]
        hint = f"remove it, or add the `{opener}` that it should close"
        self.problems.append(_Problem(closer, f"this `{closer.kind}` closes nothing", hint, closer.start))
        self.unclosed[opener] += 1

    def _end_all_above(self, depth: int) -> None:
        while len(self.open) > depth:
            opener = self.open.pop().token
            closer, end = CLOSER_OF[opener.kind], self.tokens[-1].end
            hint = f"add `{closer}`, probably {'after' if closer == '}' else 'on'} line {self._line(end)}"
            self.problems.append(_Problem(opener, f"this `{opener.kind}` is never closed", hint, end))
            self.unclosed[opener.kind] -= 1
            self.tokens.append(Token(closer, closer, end, end))

    def _line(self, offset: int) -> int:
        return self.source.position(offset)[0]
