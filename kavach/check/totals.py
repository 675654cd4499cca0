"""The name under which a store keeps a limit's total."""

from kavach.check import tree
from kavach.check.symbols import Agent, Function
from kavach.syntax import ast


def name_total(
    limit: tree.Limit, measured: ast.Expr, key: ast.Expr | None, methods: list[Function], agent: Agent
) -> str:
    by = f" by {key.span.text}" if key else ""
    return f"{limit.target} {''.join(measured.span.text.split())} per {limit.window}{''.join(by.split())}"
