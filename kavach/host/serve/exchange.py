"""What all routes read from a request, and how they reply."""

import re

from starlette.requests import Request
from starlette.responses import Response

from kavach.data import json_text
from kavach.data.json_text import Tree
from kavach.host.serve.problems import Problem
from kavach.host.serve.schemas import LONGEST_PAGE
from kavach.host.serve.tokens import Token, Tokens


def token_of(request: Request, tokens: Tokens) -> Token:
    token = tokens.for_header(request.headers.get("authorization", ""))
    if token is None:
        advice = "send `Authorization: Bearer TOKEN`, with a token from `kavach token new`"
        raise Problem(401, advice, {"WWW-Authenticate": "Bearer"})
    return token


def page_size(request: Request, usual: int) -> int:
    limit = request.query_params.get("limit", str(usual))
    if not (re.fullmatch("[1-9][0-9]{0,8}", limit) and int(limit) <= LONGEST_PAGE):
        raise Problem(400, f"`limit` is a whole number from 1 to {LONGEST_PAGE}")
    return int(limit)


def parsed(body: bytes) -> Tree:
    """An empty body is an empty object."""
    try:
        return json_text.parse(body.decode() or "{}")
    except UnicodeDecodeError:
        raise Problem(400, "the body is not UTF-8 text") from None
    except json_text.JsonError as error:
        raise Problem(400, f"the body is not JSON: {error}") from None


def as_json(tree: Tree, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json_text.write(tree), status, headers, "application/json")
