"""The parse tables. Lark builds them; using them needs only `marshal`, which spares every run Lark's import."""

import marshal
import os
from functools import lru_cache
from typing import Any, NamedTuple

GRAMMAR_FILE = os.path.join(os.path.dirname(__file__), "grammar.lark")
TABLES_FILE = os.path.join(os.path.dirname(__file__), "grammar.tables")  # only in a wheel: see `setup.py`
_MARSHAL_VERSION = 4  # which every Python that runs the wheel can read

# The symbol that a rule makes, how many it takes, its builder method ("" passes one symbol on), and where on the
# stack that method's arguments lie. An absent symbol is read from the bottom, which holds None.
Rule = tuple[str, int, str, tuple[int, ...]]


class Tables(NamedTuple):
    # For each state and token kind: the next state, or `~n` to reduce by rule n. For a rule's symbol: the next state.
    actions: list[dict[str, int]]
    rules: list[Rule]
    start: int
    accept: int


@lru_cache(maxsize=1)  # for a process that checks many programs
def load_tables(data: bytes) -> Tables:
    return Tables(*marshal.loads(data))


def build_tables() -> bytes:
    """Compiles the grammar. It takes about a second, so callers keep the result."""
    with open(GRAMMAR_FILE, encoding="utf-8") as file:
        return compile_grammar(file.read())


def compile_grammar(grammar: str) -> bytes:
    """Raises Lark's `GrammarError` on any conflict."""
    from lark import Lark
    from lark.common import ParserConf
    from lark.parsers.lalr_analysis import LALR_Analyzer, Shift

    lark = Lark(grammar, parser=None, lexer="basic", maybe_placeholders=True)
    analyzer = LALR_Analyzer(ParserConf(lark.rules, {}, ["start"]), strict=True)
    analyzer.compute_lalr()  # type: ignore[no-untyped-call]
    table: Any = analyzer.parse_table  # its states are numbers, whatever Lark declares

    # One string object for each symbol lets marshal write it once. A `#` keeps rules apart from words.
    symbols = {terminal.name: terminal.pattern.value for terminal in lark.terminals}
    symbols |= {rule.origin.name: f"#{rule.origin.name}" for rule in lark.rules}
    numbers = {rule: number for number, rule in enumerate(lark.rules)}
    actions = [
        {
            symbols.setdefault(name, str(name)): target if action is Shift else ~numbers[target]
            for name, (action, target) in table.states[state].items()
        }
        for state in range(len(table.states))
    ]
    rules = []
    for rule in lark.rules:
        size, keeps_all = len(rule.expansion), rule.options.keep_all_tokens
        is_kept = [keeps_all or not getattr(symbol, "filter_out", False) for symbol in rule.expansion]
        places = [at if kept else None for at, kept in enumerate(is_kept, -size)]
        for at, absent in enumerate(rule.options.empty_indices):
            if absent:
                places.insert(at, 0)
        method = rule.alias or ("" if rule.options.expand1 else rule.origin.name)
        rules.append((symbols[rule.origin.name], size, str(method), tuple(at for at in places if at is not None)))
    return marshal.dumps((actions, rules, table.start_states["start"], table.end_states["start"]), _MARSHAL_VERSION)
