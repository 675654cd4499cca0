"""Hides what a rule compares a secret with, as in `pin != "0000"`, since a refusal quotes the rule to a model."""

from kavach.check import tree
from kavach.check.written import on_one_line

_MASK = "<secret>"


def hide_secret_literals(program: tree.Program) -> None:
    """Call it once the nodes know whether they are secret."""
    for rule in [rule for rules in program.rules.values() for rule in [*rules.limits, *rules.approvals]]:
        tests = [node for body in rule.bodies() for node in tree.walk(body) if isinstance(node, tree.Expr)]
        literals = {literal.span for test in tests for literal in _met_by_a_secret(test)}
        for body in rule.bodies() if literals else ():
            span = body.value.span
            text = span.text
            for literal in sorted(
                [each for each in literals if span.start <= each.start < span.end], key=lambda each: -each.start
            ):
                text = text[: literal.start - span.start] + _MASK + text[literal.end - span.start :]
            written, hidden = on_one_line(span.text), on_one_line(text)
            rule.text = rule.text.replace(written, hidden)
            if isinstance(rule, tree.Approval):
                rule.written = rule.written.replace(written, hidden)


def _met_by_a_secret(node: tree.Expr) -> list[tree.Value]:
    """Texts that are tested against a secret, and numbers that must or must not equal one."""
    if isinstance(node, tree.Compare):
        sides, kinds = node.operands, (str, int) if {*node.ops} <= {"==", "!="} else (str,)
    elif isinstance(node, tree.Call):
        sides, kinds = node.args, (str, int) if node.function.name == "contains" else (str,)
    else:
        return []
    if not any(side.secret for side in sides):
        return []
    parts = [part for side in sides if not side.secret for part in tree.walk(side)]
    return [part for part in parts if isinstance(part, tree.Value) and type(part.value) in kinds and part.value]
