"""Source text to tree.

`lexer` makes tokens, `layout` drops the line breaks that do not count, and `automaton` runs the tables of
`grammar.lark` over the rest, calling `expressions` and `declarations` to build the nodes. The modules that explain and
repair mistakes (`errors`, `brackets`, `recovery`) load only for a file that has one.
"""

from kavach.syntax import ast
from kavach.syntax.automaton import Automaton
from kavach.syntax.declarations import DeclarationBuilder
from kavach.syntax.diagnostic import Diagnostic
from kavach.syntax.layout import arrange
from kavach.syntax.lexer import lex
from kavach.syntax.report import Report, Stopped
from kavach.syntax.source import Source
from kavach.syntax.tables import GRAMMAR_FILE, build_tables, load_tables

__all__ = ["GRAMMAR_FILE", "Parser", "build_tables"]


class Parser:
    """Parses any number of files with the bytes that `build_tables` gave."""

    def __init__(self, tables: bytes) -> None:
        self._tables = load_tables(tables)

    def parse(self, source: Source) -> tuple[ast.File, list[Diagnostic]]:
        """The tree, and every mistake in the order of the text. No text makes it raise."""
        report = Report(source)
        try:
            file = self._read(report)
        except Stopped:
            file = ast.File(source, [], [])
        file.complete = report.complete
        return file, report.in_order()

    def _read(self, report: Report) -> ast.File:
        tokens, _, docs, balanced = lex(report)
        if not balanced:
            from kavach.syntax.brackets import balance

            tokens = balance(tokens, report)
        builder = DeclarationBuilder(report, docs)
        tokens = arrange(tokens)
        lexical_errors = len(report.errors)
        automaton = Automaton(self._tables, builder, tokens, report)
        if not automaton.run():
            from kavach.syntax.recovery import recover

            report.retract(lexical_errors)
            automaton = Automaton(self._tables, builder, tokens, report)
            while not automaton.run(careful=True):
                recover(automaton)
        return builder.file(automaton.values[-1])
