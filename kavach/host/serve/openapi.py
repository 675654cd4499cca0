"""The OpenAPI 3.1 description of a server, made from its handlers and their doc comments."""

from collections.abc import Iterable
from typing import Any

from kavach import __version__
from kavach.agents.answers.receipts import Hindrance
from kavach.data.schema import Schema, schema
from kavach.host.serve.offers import Offer
from kavach.host.serve.problems import PROBLEM_JSON

LONGEST_PAGE = 1_000  # of requests
_INT = {"type": "integer"}
_TEXT = {"type": "string"}
_TEXT_OR_NULL = {"type": ["string", "null"]}
_BOOL = {"type": "boolean"}
_MEANINGS = {
    400: "The body is not JSON, or a header or a parameter is malformed.",
    401: "The bearer token is missing or unknown.",
    403: "The token lacks the right, or the request has a foreign `Origin`.",
    404: "There is none with this id that the token may see, or there is no longer.",
    409: "The key came with other arguments or its result is no longer kept, or the answer cannot count.",
    413: "The body is too large.",
    421: "The server does not go by the name in `Host`.",
    422: "The body does not fit its type at `path`. Nothing ran.",
    424: "The handler ran and failed. `error` holds its typed error, if it has one.",
    500: "The handler panicked, or its event was stopped.",
    503: "The server is full or stopping, or its store cannot be written.",
}


def describe(offers: Iterable[Offer]) -> Schema:
    schemas = _shared_schemas()
    paths: Schema = {}
    for offer in offers:
        arguments = _hoisted(schema(offer.arguments), f"{offer.name}-arguments", schemas)
        result = _hoisted(schema(offer.handler.result), f"{offer.name}-result", schemas)
        paths[f"/agents/{offer.agent.config.name}/{offer.handler.name}"] = {"post": _send(offer, arguments, result)}
    by_id = {"parameters": [{"name": "id", "in": "path", "required": True, "schema": _TEXT}]}
    state = _reply("The event.", _named("Event"))
    stream = _reply("Server-sent events, of which the last is `end`.", {}, "text/event-stream")
    waiting = _reply("The oldest first.", {"type": "array", "items": _named("Request")})
    waiting["headers"] = {"Link": {"description": 'With `rel="next"`, the next page.', "schema": _TEXT}}
    listing = _operation("approvals", "The requests and calls in doubt that the token may see.", waiting, 400)
    listing["parameters"] = [
        {"name": "limit", "in": "query", "schema": _INT | {"minimum": 1, "maximum": LONGEST_PAGE}},
        {"name": "after", "in": "query", "description": "From the `Link` of the page before.", "schema": _TEXT},
    ]
    one = _operation("approval", "One request that waits.", _reply("The request.", _named("Request")), 404, 409)
    answered = _reply("The answer is stored.", _named("Receipt"))
    answer = _operation("answer", "Answers a request in the token's name.", answered, 400, 404, 409, 413, 422)
    health = _operation("health", "Says that the server takes events.", _reply("It does.", _record(status=_TEXT)))
    paths |= {
        "/events/{id}": {"get": _operation("event", "An event's state and result.", state, 404) | by_id},
        "/events/{id}/stream": {"get": _operation("stream", "Follows an event.", stream, 404) | by_id},
        "/approvals": {"get": listing},
        "/approvals/{id}": {"get": one | by_id, "post": answer | by_id | _body(_named("Answer"))},
        "/healthz": {"get": health | {"security": []}},
        "/metrics": {"get": _operation("metrics", "Counts for Prometheus.", _reply("As text.", _TEXT, "text/plain"))},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Kavach agents", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _send(offer: Offer, arguments: Schema, result: Schema) -> Schema:
    summary = offer.handler.doc.partition("\n")[0] or offer.handler.title
    operation = _operation(offer.name, summary, _reply("The result.", result), 400, 409, 413, 422, 424, 500)
    location = {"headers": {"Location": {"required": True, "schema": _TEXT}}}
    operation["responses"]["202"] = _reply("The event is on disk, and goes on.", _named("Event")) | location
    headers = [
        _header("Idempotency-Key", "A repeat by this token joins the first send, or gets its result.", maxLength=255),
        _header("Prefer", "`respond-async` asks for a 202."),
    ]
    about = {"description": offer.handler.doc, "tags": [offer.agent.config.name], "parameters": headers}
    return operation | about | _body(arguments)


def _shared_schemas() -> Schema:
    problem = _record(type=_TEXT, title=_TEXT, status={"type": "integer"}, detail=_TEXT)
    problem["properties"] |= {"path": _TEXT, "event": _TEXT, "error_type": _TEXT, "error": {}}
    event = _record(id=_TEXT, state={"enum": ["running", "waiting", "done", "failed", "stopped"]})
    event["properties"] |= {"result": {}, "problem": _named("Problem")}
    return {"Problem": problem, "Event": event, "Answer": _answer(), "Request": _request(), "Receipt": _receipt()}


def _receipt() -> Schema:
    return _record(
        id=_TEXT,
        answer={"enum": ["approved", "denied", "happened"]},
        approvals=_INT,
        needed=_INT,
        is_open=_BOOL | {"description": "Whether the request waits for more approvals."},
        held={"enum": [*map(str, Hindrance), None], "description": "Why its event does not act on the answer now."},
        note=_TEXT | {"description": "The same in words, for the person who answered."},
    )


def _answer() -> Schema:
    decision: Schema = _record(approved=_BOOL) | {"description": "Runs the call as it was asked, or refuses it."}
    decision["properties"]["value"] = {"description": "Corrects a review. Fields that are left out keep their values."}
    happened: Schema = _record(happened={"const": True}) | {"description": "Says that a call in doubt did happen."}
    happened["properties"]["result"] = {"description": "Of the method's type. One with no result needs none."}
    for each in (decision, happened):
        each["properties"]["reason"] = _TEXT_OR_NULL
        each["additionalProperties"] = False
    return {"oneOf": [decision, happened]}


def _request() -> Schema:
    moment = _TEXT | {"format": "date-time"}
    attempt = _record(began=moment, approved_by={"type": "array", "items": _TEXT})
    doubt = _record(
        id=_TEXT,
        call=_TEXT,
        call_key=_TEXT,
        attempts={"type": "array", "items": attempt},
        is_repeat=_BOOL | {"description": "Whether the call that waits is a repeat of the one in doubt."},
        is_waiting=_BOOL | {"description": "Whether a call waits for the answer."},
        has_happened=_BOOL | {"description": "Whether it is known to have happened, while another call waits."},
    )
    until = moment | _TEXT_OR_NULL | {"description": "Null if it never expires."}
    request = _record(id=_TEXT, agent_name=_TEXT, call=_TEXT, by=_TEXT, why=_TEXT, asked=moment, until=until)
    by_name = {"type": "object", "description": "By name, as JSON of their types, with secrets masked."}
    or_null = {"type": ["object", "null"]}
    answer = _record(by=_TEXT, role=_TEXT, at=moment, answer=_TEXT, reason=_TEXT)
    request["properties"] |= {
        "method": _TEXT,
        "arguments": by_name | or_null,
        "doc": _TEXT | {"description": "The method's doc comment."},
        "event": _record(id=_TEXT, handler=_TEXT, arguments=by_name) | or_null,
        "needed": _INT | {"description": "How many different people must approve."},
        "answers": {"type": "array", "items": answer},
        "approved_before": {"type": "array", "items": _TEXT, "description": "Under another rule, so they cannot here."},
    }
    request["required"] = list(request["properties"])
    request["properties"]["review"] = _record(type=_TEXT, value={}) | {"description": "A value that may be corrected."}
    request["properties"]["doubt"] = doubt | {"description": "The call that may have happened, if there is one."}
    return request


def _hoisted(root: Schema, prefix: str, schemas: Schema) -> Schema:
    """Moves the definitions of recursive types to the document's own, where a reference can find them."""

    def moved(node: Any) -> Any:
        if isinstance(node, list):
            return [moved(item) for item in node]
        if not isinstance(node, dict):
            return node
        found = {key: moved(item) for key, item in node.items()}
        return found | _named(f"{prefix}-{node['$ref'].rpartition('/')[2]}") if "$ref" in node else found

    whole: Schema = moved(root)
    schemas |= {f"{prefix}-{name}": each for name, each in whole.pop("$defs", {}).items()}
    return whole


def _operation(id: str, summary: str, success: Schema, *statuses: int) -> Schema:
    refusals = {str(n): _reply(_MEANINGS[n], _named("Problem"), PROBLEM_JSON) for n in (401, 403, 421, 503, *statuses)}
    return {"operationId": id, "summary": summary, "responses": {"200": success} | dict(sorted(refusals.items()))}


def _reply(description: str, shape: Schema, media: str = "application/json") -> Schema:
    return {"description": description, "content": {media: {"schema": shape}}}


def _body(shape: Schema) -> Schema:
    return {"requestBody": {"required": bool(shape.get("required", True)), "content": _reply("", shape)["content"]}}


def _header(name: str, description: str, **bounds: int) -> Schema:
    return {"name": name, "in": "header", "description": description, "schema": _TEXT | bounds}


def _record(**fields: Any) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields)}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
