"""What a limit's total adds up, in the forms by which a store knows it again after an edit."""

from kavach.check import tree
from kavach.check.symbols import Agent, Function
from kavach.check.written import Counts, Tokens, tokens_of
from kavach.syntax import ast


def name_total(
    limit: tree.Limit, measured: ast.Expr, key: ast.Expr | None, methods: list[Function], agent: Agent
) -> str:
    """Fills in `limit.counts`, and gives the name under which a store with no record of its program has the total."""
    tokens: Tokens = [str(limit.measure)]
    if isinstance(measured, ast.Call):
        tokens += ["(", *tokens_of_rule(measured.args[0].value, limit.params, agent), ")"]
    if key:
        tokens += ["by", *tokens_of_rule(key, limit.params, agent)]
    by = f" by {key.span.text}" if key else ""
    key_type = str(limit.key.value.type) if limit.key else ""
    limit.counts = Counts(" ".join(f"{measured.span.text}{by}".split()), tokens, key_type)
    return f"{limit.target} {''.join(measured.span.text.split())} per {limit.window}{''.join(by.split())}"


def tokens_of_rule(node: ast.Expr, params: list[str], agent: Agent) -> Tokens:
    """`params` are the call's that the rule reads."""
    owners = {param.name: "agent" for param in agent.params} | dict.fromkeys(params, "call")
    read = {}
    for part in ast.walk(node):
        match part:
            case ast.Member(target=ast.Variable(name="event")) if "event" not in params:
                read[part.name.span.start] = ["event", part.name.text]
            case ast.Variable(name=name) if name in owners:
                read[part.span.start] = [owners[name], name]
    return tokens_of(node, read)
