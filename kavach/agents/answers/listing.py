"""A request as JSON, the same for the command line, HTTP and Python."""

from kavach.agents.answers import approvals_of
from kavach.agents.answers.details import details_of
from kavach.agents.audit.entries import approval_fields
from kavach.agents.stores.rows import ApprovalRow
from kavach.data import json_text
from kavach.data.json_text import Tree
from kavach.syntax.hidden import printable_json_line


def request_tree(request: ApprovalRow) -> dict[str, Tree]:
    """Its numbers keep their digits, so it is for `json_text.write`."""
    details = details_of(request)
    tree = request.as_json() | {"method": request.name}
    tree |= {"arguments": details.get("arguments"), "doc": details.get("doc", ""), "event": details.get("event")}
    tree["needed"] = request.needed
    tree["answers"] = [approval_fields(each) for each in approvals_of(request, request.asked)]
    tree["approved_before"] = details.get("others", [])
    if review := details.get("review"):
        tree["review"] = {"type": review["type"], "value": details["arguments"]["value"]}
    return tree


def printable_json(tree: Tree) -> str:
    """Indented, with JSON's escapes for all that could hide text, turn it around, or act on a terminal."""
    lines = json_text.write(tree, indent=2).split("\n")
    return "\n".join(map(printable_json_line, lines))
