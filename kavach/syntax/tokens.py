"""Tokens, and the words that are special."""

from kavach.light_dataclass import light_dataclass


@light_dataclass
class Token:
    """`kind` is the spelling of a symbol or a reserved word, or else a terminal that `grammar.lark` declares.

    `value` is what the token means: a name in NFC, a number in decimal digits, text with its escapes worked out.
    """

    kind: str
    value: str
    start: int
    end: int


END = "$END"

RESERVED = frozenset({
    "agent", "and", "as", "assert", "break", "capability", "catch", "const", "continue", "else", "ensure", "example",
    "extend", "extern", "fail", "false", "fn", "for", "if", "in", "interface", "invariant", "let", "match", "none",
    "not", "or", "pub", "require", "return", "secret", "self", "spawn", "test", "true", "try", "type", "use", "uses",
    "while", "with",
})  # fmt: skip

# These are names, except where the grammar allows the word and no name.
CONTEXTUAL = frozenset({
    "approve", "at", "by", "can", "context", "fails", "limit", "model", "of", "on", "once", "per", "settings", "state",
    "turn", "when", "within",
})  # fmt: skip

CLOSER_OF = {"(": ")", "[": "]", "{": "}", "TEXT_HEAD": "TEXT_TAIL"}
CLOSERS = frozenset(CLOSER_OF.values())
