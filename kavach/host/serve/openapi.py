"""The OpenAPI 3.1 description of a server, made from its handlers and their doc comments."""

from collections.abc import Iterable
from typing import Any

from kavach import __version__
from kavach.agents.answers.receipts import Hindrance
from kavach.agents.triggers import Trigger
from kavach.data.schema import Schema, schema
from kavach.host.serve import operator_schemas as shapes
from kavach.host.serve.offers import Offer
from kavach.host.serve.problems import PROBLEM_JSON
from kavach.host.serve.schemas import BOOL, INT, LONGEST_PAGE, TEXT, TEXT_OR_NULL, record

_PAGING = [
    {"name": "limit", "in": "query", "schema": INT | {"minimum": 1, "maximum": LONGEST_PAGE}},
    {"name": "after", "in": "query", "description": "From the `Link` of the page before.", "schema": TEXT},
]
_NEXT_PAGE = {"Link": {"description": 'With `rel="next"`, the next page.', "schema": TEXT}}
_FOR_OPERATORS = {
    409: "The action is refused as things stand, and `detail` says why.",
    424: "The erasure ran, and the value is still somewhere. `erased` says where.",
}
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
_FOR_WEBHOOKS = {status: _MEANINGS[status] for status in (413, 422, 503)} | {
    400: "The body is signed, but is not JSON.",
    401: "The signature or its timestamp does not fit.",
    408: "The body came too slowly.",
    409: "The handler's `once by` key came with other arguments, or its result is no longer kept.",
}


def describe(offers: Iterable[Offer], webhooks: Iterable[Trigger] = ()) -> Schema:
    schemas = _shared_schemas()
    paths: Schema = {}
    for offer in offers:
        arguments = _hoisted(schema(offer.arguments), f"{offer.name}-arguments", schemas)
        result = _hoisted(schema(offer.handler.result), f"{offer.name}-result", schemas)
        paths[f"/agents/{offer.agent.config.name}/{offer.handler.name}"] = {"post": _send(offer, arguments, result)}
    for webhook in webhooks:
        paths["/hooks/{}/{}".format(*webhook.names)] = {"post": _delivery(webhook, schemas)}
    by_id = {"parameters": [{"name": "id", "in": "path", "required": True, "schema": TEXT}]}
    state = _reply("The event.", _named("Event"))
    stream = _reply("Server-sent events, of which the last is `end`.", {}, "text/event-stream")
    waiting = _reply("The oldest first.", {"type": "array", "items": _named("Request")})
    waiting["headers"] = _NEXT_PAGE
    listing = _operation("approvals", "The requests and calls in doubt that the token may see.", waiting, 400)
    listing["parameters"] = _PAGING
    one = _operation("approval", "One request that waits.", _reply("The request.", _named("Request")), 404, 409)
    answered = _reply("The answer is stored.", _named("Receipt"))
    answer = _operation("answer", "Answers a request in the token's name.", answered, 400, 404, 409, 413, 422)
    health = _operation("health", "Says that the server takes events.", _reply("It does.", record(status=TEXT)))
    paths |= {
        "/events/{id}": {"get": _operation("event", "An event's state and result.", state, 404) | by_id},
        "/events/{id}/stream": {"get": _operation("stream", "Follows an event.", stream, 404) | by_id},
        "/approvals": {"get": listing},
        "/approvals/{id}": {"get": one | by_id, "post": answer | by_id | _body(_named("Answer"))},
        "/healthz": {"get": health | {"security": []}},
        "/metrics": {"get": _operation("metrics", "Counts for Prometheus.", _reply("As text.", TEXT, "text/plain"))},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Kavach agents", "version": __version__},
        "security": [{"token": []}],
        "paths": paths | _operator_paths(),
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _send(offer: Offer, arguments: Schema, result: Schema) -> Schema:
    summary = offer.handler.doc.partition("\n")[0] or offer.handler.title
    operation = _operation(offer.name, summary, _reply("The result.", result), 400, 409, 413, 422, 424, 500)
    location = {"headers": {"Location": {"required": True, "schema": TEXT}}}
    operation["responses"]["202"] = _reply("The event is on disk, and goes on.", _named("Event")) | location
    headers = [
        _header("Idempotency-Key", "A repeat by this token joins the first send, or gets its result.", maxLength=255),
        _header("Prefer", "`respond-async` asks for a 202."),
    ]
    about = {"description": offer.handler.doc, "tags": [offer.agent.config.name], "parameters": headers}
    return operation | about | _body(arguments)


def _delivery(webhook: Trigger, schemas: Schema) -> Schema:
    from kavach.host.serve.hooks.schemes import SCHEMES

    name, handler, scheme = "-".join(webhook.names), webhook.handler, SCHEMES[webhook.settings.get("scheme")]
    replies = {str(n): _reply(words, _named("Problem"), PROBLEM_JSON) for n, words in _FOR_WEBHOOKS.items()}
    if scheme.wants_empty_200:
        replies["200"] = {"description": "The event is on disk, or this answers a handshake."}
    else:
        replies["200"] = {"description": "It was a handshake, which makes no event."}
        replies["202"] = _reply("The event is on disk.", record(id=TEXT_OR_NULL, is_new=BOOL))
    signature = _header(scheme.signing.header, "The signature of the raw body.") | {"required": True}
    return _body(_hoisted(schema(handler.params[1].type), f"{name}-body", schemas)) | {
        "operationId": name,
        "summary": handler.doc.partition("\n")[0] or handler.title,
        "description": handler.doc,
        "tags": [webhook.agent.config.name],
        "security": [],
        "parameters": [signature],
        "responses": dict(sorted(replies.items())),
    }


def _operator_paths() -> Schema:
    def operation(id: str, summary: str, success: Schema, *statuses: int, watches: bool = True) -> Schema:
        made = _operation(f"operator_{id}", summary, success, 400, 409, *statuses)
        for status in _FOR_OPERATORS.keys() & {409, *statuses}:
            made["responses"][str(status)]["description"] = _FOR_OPERATORS[status]
        needs = "It needs a token with the role `operator`" + " that also watches" * watches + "."
        return made | {"description": needs, "tags": ["operator"]}

    def get(id: str, summary: str, shape: Schema, *statuses: int, watches: bool = True) -> Schema:
        return operation(id, summary, _reply("As it is now.", shape), *statuses, watches=watches)

    def post(id: str, summary: str, body: Schema, shape: Schema, *statuses: int, watches: bool = True) -> Schema:
        return operation(id, summary, _reply("The outcome.", shape), 413, 422, *statuses, watches=watches) | _body(body)

    agent, id = [{"parameters": [{"name": n, "in": "path", "required": True, "schema": TEXT}]} for n in ("agent", "id")]
    status = get("status", "Whether an agent is paused.", shapes.STATUS, 404, watches=False)
    events = get("events", "An agent's unfinished events, the oldest first.", shapes.UNFINISHED, 404)
    events["responses"]["200"]["headers"] = _NEXT_PAGE
    pause = post("pause", "Lets no call of an agent start.", shapes.REASON, shapes.PAUSED, 404, watches=False)
    resume = post("resume", "Lets a paused agent go on.", shapes.NOTHING, shapes.RESUMED, 404, watches=False)
    cancel = post("cancel", "Ends an unfinished event.", shapes.REASON, shapes.CANCELLED, 404, watches=False)
    limits = get("limits", "Each limit's totals against its bound.", shapes.LIMITS)
    by_key = post("limits_by_key", "The totals for one value of a `by`.", shapes.KEY, shapes.LIMITS)
    erase = post("erase", "Removes the ended events that have an argument.", shapes.SUBJECT, shapes.ERASED, 424)
    backup = post("backup", "Copies the stores into a file on the server.", shapes.NOTHING, shapes.BACKED_UP)
    check = get("deploy_check", "What a deploy of the source on the server's disk would do.", shapes.OUTLOOK)
    lines = {"description": "An entry a line.", "content": {media: {} for media in shapes.AUDIT_FORMATS.values()}}
    filters = {"agent": TEXT, "since": TEXT, "event": TEXT, "format": {"enum": list(shapes.AUDIT_FORMATS)}}
    audit = operation("audit", "The audit log, the oldest first.", lines, 404)
    audit["parameters"] = [{"name": name, "in": "query", "schema": shape} for name, shape in filters.items()]
    return {
        "/operator/agents/{agent}": {"get": status | agent},
        "/operator/agents/{agent}/events": {"get": events | {"parameters": agent["parameters"] + _PAGING}},
        "/operator/agents/{agent}/pause": {"post": pause | agent},
        "/operator/agents/{agent}/resume": {"post": resume | agent},
        "/operator/events/{id}/cancel": {"post": cancel | id},
        "/operator/limits": {"get": limits, "post": by_key},
        "/operator/audit": {"get": audit},
        "/operator/erase": {"post": erase},
        "/operator/backups": {"post": backup},
        "/operator/deploy-check": {"get": check},
    }


def _shared_schemas() -> Schema:
    problem = record(type=TEXT, title=TEXT, status={"type": "integer"}, detail=TEXT)
    problem["properties"] |= {"path": TEXT, "event": TEXT, "error_type": TEXT, "error": {}, "erased": shapes.ERASED}
    event = record(id=TEXT, state={"enum": ["running", "waiting", "done", "failed", "stopped"]})
    event["properties"] |= {"result": {}, "problem": _named("Problem")}
    return {"Problem": problem, "Event": event, "Answer": _answer(), "Request": _request(), "Receipt": _receipt()}


def _receipt() -> Schema:
    return record(
        id=TEXT,
        answer={"enum": ["approved", "denied", "happened"]},
        approvals=INT,
        needed=INT,
        is_open=BOOL | {"description": "Whether the request waits for more approvals."},
        held={"enum": [*map(str, Hindrance), None], "description": "Why its event does not act on the answer now."},
        note=TEXT | {"description": "The same in words, for the person who answered."},
    )


def _answer() -> Schema:
    decision: Schema = record(approved=BOOL) | {"description": "Runs the call as it was asked, or refuses it."}
    decision["properties"]["value"] = {"description": "Corrects a review. Fields that are left out keep their values."}
    happened: Schema = record(happened={"const": True}) | {"description": "Says that a call in doubt did happen."}
    happened["properties"]["result"] = {"description": "Of the method's type. One with no result needs none."}
    for each in (decision, happened):
        each["properties"]["reason"] = TEXT_OR_NULL
        each["additionalProperties"] = False
    return {"oneOf": [decision, happened]}


def _request() -> Schema:
    moment = TEXT | {"format": "date-time"}
    attempt = record(began=moment, approved_by={"type": "array", "items": TEXT})
    doubt = record(
        id=TEXT,
        call=TEXT,
        call_key=TEXT,
        attempts={"type": "array", "items": attempt},
        is_repeat=BOOL | {"description": "Whether the call that waits is a repeat of the one in doubt."},
        is_waiting=BOOL | {"description": "Whether a call waits for the answer."},
        has_happened=BOOL | {"description": "Whether it is known to have happened, while another call waits."},
    )
    until = moment | TEXT_OR_NULL | {"description": "Null if it never expires."}
    request = record(id=TEXT, agent_name=TEXT, call=TEXT, by=TEXT, why=TEXT, asked=moment, until=until)
    by_name = {"type": "object", "description": "By name, as JSON of their types, with secrets masked."}
    or_null = {"type": ["object", "null"]}
    answer = record(by=TEXT, role=TEXT, at=moment, answer=TEXT, reason=TEXT)
    request["properties"] |= {
        "method": TEXT,
        "arguments": by_name | or_null,
        "doc": TEXT | {"description": "The method's doc comment."},
        "event": record(id=TEXT, handler=TEXT, arguments=by_name) | or_null,
        "needed": INT | {"description": "How many different people must approve."},
        "answers": {"type": "array", "items": answer},
        "approved_before": {"type": "array", "items": TEXT, "description": "Under another rule, so they cannot here."},
    }
    request["required"] = list(request["properties"])
    request["properties"]["review"] = record(type=TEXT, value={}) | {"description": "A value that may be corrected."}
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
    return {"name": name, "in": "header", "description": description, "schema": TEXT | bounds}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
