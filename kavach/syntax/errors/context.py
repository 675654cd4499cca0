"""The context of a syntax error: the parser's state at a token that does not fit, and the mistake found there."""

import re
from typing import NamedTuple

from kavach.syntax.automaton import Automaton
from kavach.syntax.tokens import CLOSER_OF, CLOSERS, Token

_FIRST_WORD = re.compile(r"(?:(?:pub|public|export|extern|idempotent|async)[ \t]++)*+(\w*+)")


class Mistake(NamedTuple):
    """A syntax error's message and hint, and how the parser may repair it."""

    message: str
    hint: str | None = None
    place: Token | None = None  # when it is not the token that did not fit
    meant: list[str] | None = None  # the tokens to read instead of that place, if that is clear
    spoils_block: bool = False  # whether the rest of the enclosing `{ }` is the same mistake


class Scene:
    """The parser's state at a token that does not fit, as questions that the rules for errors can ask.

    An item is the statement, declaration, field or arm being read in the innermost `{ }`, or at the top level.
    """

    def __init__(self, automaton: Automaton) -> None:
        self.automaton = automaton
        self.accepts = automaton.accepts
        self.text = automaton.report.source.text
        self.token = automaton.pending[-1]
        self.previous = automaton.previous
        values = automaton.values

        self.open: list[int] = []  # where the item's open brackets are on the stack, innermost first
        closed, index = 0, len(values) - 1
        while index > 0:
            kind = self.kind_at(index)
            if kind in CLOSERS:
                closed += 1
            elif kind in CLOSER_OF and closed:
                closed -= 1
            elif kind == "{":
                break
            elif kind in CLOSER_OF:
                self.open.append(index)
            index -= 1
        self.brace = index  # 0 at the top level
        # The stack's height when the item began: the list of those before it lies on the brace.
        self.item_height = min(index + 2, len(values))
        self.item_start = automaton.starts[self.item_height] if self.item_height < len(values) else self.token.start

    def kind_at(self, index: int) -> str:
        value = self.automaton.values[index]
        return value.kind if isinstance(value, Token) else ""

    def ahead(self, count: int) -> Token:
        pending = self.automaton.pending
        return pending[max(len(pending) - 1 - count, 0)]

    def item_has(self, *kinds: str) -> bool:
        """Whether the item has such a token whose rule is still unfinished."""
        return any(self.kind_at(i) in kinds for i in range(self.item_height, len(self.automaton.values)))

    def item_may_be(self, *kinds: str) -> bool:
        """Whether an item that starts with these tokens could stand here."""
        return self.accepts(*kinds, height=self.item_height)

    @property
    def first_word(self) -> Token:
        """The item's first word after any modifiers. It is empty if the item starts with none."""
        found = _FIRST_WORD.match(self.text, self.item_start)
        assert found
        return Token("NAME", found[1], *found.span(1))

    @property
    def word_before(self) -> str:
        """The name just read, if nothing has been made of it yet."""
        return self.previous.value if self.kind_at(-1) == "NAME" else ""

    @property
    def bracket(self) -> str:
        """The kind of the item's innermost open bracket."""
        return self.kind_at(self.open[0]) if self.open else ""

    @property
    def starts_item(self) -> bool:
        return self.item_start == self.token.start

    @property
    def wants_value(self) -> bool:
        return self.accepts("self", ".")

    @property
    def wants_type(self) -> bool:
        return self.accepts("[", "fn")

    @property
    def wants_pattern(self) -> bool:
        return self.accepts("none") and not self.wants_value

    @property
    def after_value(self) -> bool:
        return self.accepts("+", "NUMBER")
