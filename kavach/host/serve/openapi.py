"""The OpenAPI 3.1 description of a server, made from its handlers and their doc comments."""

from collections.abc import Iterable
from typing import Any

from kavach import __version__
from kavach.data.schema import Schema, schema
from kavach.host.serve.offers import Offer
from kavach.host.serve.problems import PROBLEM_JSON

_TEXT = {"type": "string"}
_MEANINGS = {
    400: "The body is not JSON, or a header is malformed.",
    401: "The bearer token is missing or unknown.",
    403: "The token lacks the right, or the request has a foreign `Origin`.",
    404: "There is none with this id, or there is no longer.",
    409: "The key was sent with other arguments, or the request can no longer be answered.",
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
    answered = _reply("The answer is stored.", _record(id=_TEXT, answer={"enum": ["approved", "denied"]}))
    answer = _operation("answer", "Answers a request in the token's name.", answered, 400, 404, 409, 413, 422)
    health = _operation("health", "Says that the server takes events.", _reply("It does.", _record(status=_TEXT)))
    paths |= {
        "/events/{id}": {"get": _operation("event", "An event's state and result.", state, 404) | by_id},
        "/events/{id}/stream": {"get": _operation("stream", "Follows an event.", stream, 404) | by_id},
        "/approvals": {"get": _operation("approvals", "The requests that wait for the token's roles.", waiting)},
        "/approvals/{id}": {"post": answer | by_id | _body(_named("Answer"))},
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
        _header("Idempotency-Key", "A repeat within 30 days joins the first send, or gets its result.", maxLength=255),
        _header("Prefer", "`respond-async` asks for a 202."),
    ]
    about = {"description": offer.handler.doc, "tags": [offer.agent.config.name], "parameters": headers}
    return operation | about | _body(arguments)


def _shared_schemas() -> Schema:
    problem = _record(type=_TEXT, title=_TEXT, status={"type": "integer"}, detail=_TEXT)
    problem["properties"] |= {"path": _TEXT, "event": _TEXT, "error_type": _TEXT, "error": {}}
    event = _record(id=_TEXT, state={"enum": ["running", "waiting", "done", "failed", "stopped"]})
    event["properties"] |= {"result": {}, "problem": _named("Problem")}
    answer = _record(approved={"type": "boolean"})
    answer["properties"]["reason"] = {"type": ["string", "null"]}
    moment = _TEXT | {"format": "date-time"}
    request = _record(id=_TEXT, agent_name=_TEXT, call=_TEXT, by=_TEXT, why=_TEXT, asked=moment, until=moment)
    return {"Problem": problem, "Event": event, "Answer": answer, "Request": request}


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
