"""What an approver is shown beside a call, and a request as JSON for every interface."""

from collections.abc import Sequence

from kavach.agents.stores.rows import ApprovalRow
from kavach.data import json_text
from kavach.data.json_text import Tree

_NO_LIMIT = 2**62


def details_of(request: ApprovalRow) -> dict[str, Tree]:
    """Empty for a call in doubt for which no call waits. `others` approved the call for this role before it."""
    found: dict[str, Tree] = json_text.parse(request.details or "{}", _NO_LIMIT)
    return found


def others_of(request: ApprovalRow) -> Sequence[str]:
    """Those who may not approve it, since they have approved the same call for the same role under another rule."""
    others: list[str] = details_of(request).get("others", [])
    return others
