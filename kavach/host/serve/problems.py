"""Refusals and failures as RFC 9457 problem JSON."""

from collections.abc import Mapping
from http import HTTPStatus

from starlette.responses import Response

from kavach.data.json_text import Tree, write

PROBLEM_JSON = "application/problem+json"


class Problem(Exception):
    """`members` are added to the standard ones."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None, **members: Tree) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = dict(headers or {})
        self.tree = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
        self.tree |= members

    def response(self) -> Response:
        return Response(write(self.tree), self.status, self.headers, PROBLEM_JSON)
