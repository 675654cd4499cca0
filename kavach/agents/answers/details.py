"""What an approver is shown beside a call. A request keeps it as JSON, with secrets masked.

It has the call's `arguments`, its method's `doc`, the `event` with its own arguments, the `others` who have approved
the call for this role under another rule, and for a review the value's type. `outlines` has the arguments of the call
and of the event as `data/outlines.py` describes, and `file` what a file held before a write (`gate/old_file.py`).
"""

from collections.abc import Sequence

from kavach.agents.stores.rows import ApprovalRow
from kavach.data import json_text
from kavach.data.json_text import Tree
from kavach.named_tuple import NamedTuple

_NO_LIMIT = 2**62


class UnderReview(NamedTuple):
    """The value that a request asks a person to check."""

    value: Tree
    type: str  # as a program writes it
    known_as: Tree  # its qualified name, and those of its arguments


def details_of(request: ApprovalRow) -> dict[str, Tree]:
    """Empty for a call in doubt for which no call waits, and for a tool outside an agent."""
    found: dict[str, Tree] = json_text.parse(request.details or "{}", _NO_LIMIT)
    return found


def others_of(request: ApprovalRow) -> Sequence[str]:
    others: list[str] = details_of(request).get("others", [])
    return others


def review_of(request: ApprovalRow) -> UnderReview | None:
    details = details_of(request) if '"review"' in request.details else {}  # they may be megabytes
    return UnderReview(details["arguments"]["value"], **details["review"]) if "review" in details else None
