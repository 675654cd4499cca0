"""What the fake model says, in Anthropic's wire format. Each answer follows from its request, so a mix-up shows."""

import json
import re
from typing import Any

Json = dict[str, Any]


def text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def answer(request: Json) -> Json:
    opening = text(request["messages"][0]["content"])
    if goal := re.search(r"Climb to (\d+)", opening):
        return climb(request["messages"], int(goal[1]))
    (order,) = re.findall(r"order (\d+)", opening)
    ticket = {"category": "Billing", "urgent": True, "summary": "Paid twice", "order_id": int(order)}
    takers = [tool["name"] for tool in request.get("tools", []) if "order_id" in str(tool["input_schema"])]
    if takers:
        return {"type": "tool_use", "id": "toolu_0", "name": takers[0], "input": ticket}
    return {"type": "text", "text": json.dumps(ticket)}


def climb(messages: list[Json], goal: int) -> Json:
    """Calls the tool until the history, which must be whole, has `goal` results."""
    parts = [part for message in messages if isinstance(message["content"], list) for part in message["content"]]
    results = [text(part["content"]) for part in parts if part["type"] == "tool_result"]
    height = len(results)
    if results != [str(n + 1) for n in range(height)]:
        return {"type": "text", "text": "the history is wrong"}
    if height == goal:
        return {"type": "text", "text": f"reached {goal}"}
    return {"type": "tool_use", "id": f"toolu_{height:06}", "name": "step_up", "input": {"n": height}}


def reply(body: bytes) -> tuple[str, str]:
    """The content type and the body."""
    request = json.loads(body)
    block = answer(request)
    calls = block["type"] == "tool_use"
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": 40, "output_tokens": 25}
    message = {"id": f"msg_{len(body)}", "type": "message", "role": "assistant", "model": request["model"]}
    if not request.get("stream"):
        return "application/json", json.dumps({**message, **ending, "usage": usage, "content": [block]})
    if calls:
        empty, delta = {**block, "input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty, delta = {**block, "text": ""}, {**block, "type": "text_delta"}
    events: dict[str, Json] = {
        "message_start": {"message": {**message, "usage": usage, "content": []}},
        "content_block_start": {"index": 0, "content_block": empty},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": ending, "usage": usage},
        "message_stop": {},
    }
    frames = [f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n" for kind, fields in events.items()]
    return "text/event-stream", "".join(frames)
