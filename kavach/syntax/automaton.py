"""Runs the LALR tables over tokens, building each node as its rule ends."""

from collections.abc import Callable
from typing import Any

from kavach.syntax.ast import Node
from kavach.syntax.report import MAX_TREE_DEPTH, Report
from kavach.syntax.source import Span
from kavach.syntax.tables import Rule, Tables
from kavach.syntax.tokens import CONTEXTUAL, END, Token

_MAY_START_A_LINE = CONTEXTUAL | {"{", "!", "for", "in"}
_TOO_DEEP = f"this chain of operators, calls or `else if` is deeper than the limit of {MAX_TREE_DEPTH:,} levels"
_TWO_AFTER_A_TYPE = frozenset({">=", "??"})  # `Set<Int>= …`, `Int??`


class Automaton:
    """The four stacks move together: a state, its symbol's value, where that starts, and how deep its tree is."""

    def __init__(self, tables: Tables, builder: object, tokens: list[Token], report: Report) -> None:
        self.tables = tables
        self.report = report
        self.methods: dict[str, Callable[..., Any]] = {
            method: getattr(builder, method) for _, _, method, _ in tables.rules if method
        }
        self.pending = tokens[::-1]  # the next token is the last, so a repair is cheap
        self.previous = Token("NEWLINE", "", 0, 0)
        self.states = [tables.start]
        self.values: list[Any] = [None]
        self.starts = [0]
        self.depths = [0]

    def run(self, careful: bool = False) -> bool:
        """Reads to the end and gives True, or to a token that does not fit, which stays next.

        LALR tables may end some rules before they notice such a token, which loses what explains the mistake.
        A careful run is slower, and stops before any of that.
        """
        actions, rules, _, accept = self.tables
        pending, states = self.pending, self.states
        while True:
            token = pending[-1]
            kind = token.kind
            if kind == "NAME":
                if token.value in CONTEXTUAL and self._is_keyword(token.value):
                    kind = token.value
                elif token.value == "eval" and pending[-2].kind == "TEXT" and self.accepts("eval"):
                    kind = "eval"
            elif kind == "NEWLINE":
                if pending[-2].value in _MAY_START_A_LINE and self._line_goes_on(pending[-2]):
                    pending.pop()
                    continue
            elif kind in _TWO_AFTER_A_TYPE and kind not in actions[states[-1]] and self.accepts(*kind):
                pending[-1:] = [Token(kind[i], kind[i], token.start + i, token.start + i + 1) for i in (1, 0)]
                continue
            if careful and not self.accepts(kind):
                return False

            action = actions[states[-1]].get(kind)
            while action is not None and action < 0:
                rule = rules[~action]
                if rule[2]:
                    state = self._reduce(rule)
                    if state == accept:
                        return True
                else:  # the commonest case: one symbol is passed on
                    state = states[-1] = actions[states[-2]][rule[0]]
                action = actions[state].get(kind)
            if action is None:
                return False
            states.append(action)
            self.values.append(token)
            self.starts.append(token.start)
            self.depths.append(0)
            self.previous = pending.pop()

    def _reduce(self, rule: Rule) -> int:
        """Replaces a rule's symbols with what its builder method makes of them. Gives the new state."""
        symbol, size, method, places = rule
        states, values, starts, depths = self.states, self.values, self.starts, self.depths
        children = []
        for at in places:  # a comprehension is a call in CPython 3.11, which would slow the parser
            children.append(values[at])
        if size:
            start, depth = starts[-size], max(depths[-size:])
            del states[-size:], values[-size:], starts[-size:], depths[-size:]
        else:
            start, depth = self.pending[-1].start, 0
        value = self.methods[method](Span(self.report.source, start, self.previous.end), *children)
        if isinstance(value, Node) and value is not children[0]:
            depth += 1
            if depth > MAX_TREE_DEPTH:
                hint = "split it into steps with `const`, or use a list, a map or a `match`"
                self.report.stop(start, start + 1, _TOO_DEEP, hint)
        state = self.tables.actions[states[-1]][symbol]
        states.append(state)
        values.append(value)
        starts.append(start)
        depths.append(depth)
        return state

    def settle(self) -> None:
        """Ends the rules that end here whatever comes next."""
        actions, rules, _, _ = self.tables
        while True:
            choices = {action for symbol, action in actions[self.states[-1]].items() if symbol[0] != "#"}
            if len(choices) > 1 or max(choices) >= 0:
                return
            rule = rules[~choices.pop()]
            if rule[2]:
                self._reduce(rule)
            else:
                self.states[-1] = actions[self.states[-2]][rule[0]]

    def accepts(self, *kinds: str, height: int | None = None) -> bool:
        """Whether tokens of these kinds could come next, after the lowest `height` states. Changes nothing."""
        actions, rules, _, accept = self.tables
        states = self.states
        height = len(states) if height is None else height
        added: list[int] = []  # what would lie on top of `states[:height]`
        for kind in kinds:
            while True:
                action = actions[added[-1] if added else states[height - 1]].get(kind)
                if action is None:
                    return False
                if action >= 0:
                    added.append(action)
                    break
                symbol, size, _, _ = rules[~action]
                height -= max(size - len(added), 0)
                del added[max(len(added) - size, 0) :]
                added.append(actions[added[-1] if added else states[height - 1]][symbol])
                if added[-1] == accept:
                    return kind == END
        return True

    def cut(self, height: int) -> None:
        del self.states[height:], self.values[height:], self.starts[height:], self.depths[height:]

    def _is_keyword(self, word: str) -> bool:
        return self.accepts(word) and not self.accepts("NAME")

    def _line_goes_on(self, first: Token) -> bool:
        """Whether the line that starts with `first` goes on with a signature, an `approve` or an `eval`."""
        if first.kind == "NAME":
            if first.value == "once" and self.pending[-3].value == "by":
                return self.accepts("once")
            return self.accepts(first.value) and not self.accepts("NEWLINE", "NAME")
        if first.kind == "for":
            return self.accepts("for") and not self.accepts("NEWLINE")
        return first.kind in ("{", "!", "IN_TURN") and self.accepts(first.kind)
