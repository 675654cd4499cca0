"""Makes a rule's tests of a path or an address ask where it leads, and not how it is spelled.

No one spelling serves both `path.starts_with("data/")` and `path.starts_with("/srv/data/")`. So in a rule that reads a
place, and in the program's functions that it calls, each test of a text becomes one of `stdlib/prelude/rules.kav`.
Those give the usual answer for any text but the place that is being judged.
"""

from kavach.check import tree
from kavach.check.siblings import place_of
from kavach.check.symbols import Function
from kavach.check.types import BOOL, STRING

_TESTS = {
    "String.starts_with": "place_starts_with",
    "String.ends_with": "place_ends_with",
    "String.contains": "place_contains",
    "List.contains": "place_is_among",
    "Set.contains": "place_is_among",
}


def rewrite_place_tests(program: tree.Program) -> None:
    """It is the last stage, so that no other meets a function that the program does not name."""
    pending: list[tree.Node] = []
    for rules in program.rules.values():
        for rule in filter(_reads_place, [*rules.limits, *rules.approvals]):
            pending += rule.bodies()
    seen: set[Function] = set()
    while pending:
        node = pending.pop()
        if isinstance(node, tree.Call | tree.FunctionValue) and not node.function.in_library:
            if node.function not in seen and node.function in program.bodies:
                seen.add(node.function)
                pending.append(program.bodies[node.function])
        else:
            _rewrite(node, program.library_functions)
        if not isinstance(node, tree.Assert | tree.Contract):  # their failures quote what was compared
            pending += tree.children(node)


def _reads_place(rule: tree.Rule) -> bool:
    return place_of(rule.target) in rule.params or any(place_of(h.target) in h.fields for h in rule.histories)


def _rewrite(node: tree.Node, library: dict[str, Function]) -> None:
    match node:
        case tree.Call(function=function, args=[_, text]) if function.qualified in _TESTS and text.type == STRING:
            node.function = library[_TESTS[function.qualified]]
            node.type_args = [node.args[0].type] if node.function.type_params else []
        case tree.Compare(operands=[left, right], ops=["==" | "!="]) if STRING in (left.type, right.type):
            is_same = tree.Call(node.span, BOOL, library["place_equals"], [], [left, right])
            node.operands = [is_same, tree.Value(node.span, BOOL, True)]
