"""The asks of `in_turn.kav`, made from Python. It is run as `ask_twin.py HOW COUNT`, and prints the answers' sum."""

import asyncio
import json
import os
import sys
from pathlib import Path

from pydantic import BaseModel
from pyreqwest.client import ClientBuilder
from pyreqwest.request import RequestBuilder


class Doubled(BaseModel):
    value: int
    notes: list[str]


client = ClientBuilder().no_proxy().build()
URL, SCHEMA = f"{os.environ['KAVACH_AI_URL']}/v1/messages", json.dumps(Doubled.model_json_schema())


def request(n: int, stream: bool = False) -> RequestBuilder:
    messages = [{"role": "user", "content": f"Double #{n}#.\n\nAnswer with JSON that fits {SCHEMA}"}]
    body = {"model": "claude-haiku-5-5", "max_tokens": 4096, "messages": messages, "stream": stream}
    return client.post(URL).headers({"x-api-key": "unused", "anthropic-version": "2026-10-21"}).body_json(body)


async def plain(n: int) -> int:
    reply = await (await request(n).build().send()).json()
    return Doubled.model_validate_json(reply["content"][0]["text"]).value


async def streamed(n: int) -> int:
    pieces, rest = [], b""
    async with request(n, stream=True).streamed_read_buffer_limit(0).build_streamed() as response:
        while (chunk := await response.body_reader.read_chunk()) is not None:
            *lines, rest = (rest + bytes(chunk)).split(b"\n")
            events = [json.loads(line[6:]) for line in lines if line.startswith(b"data: ")]
            pieces += [event["delta"]["text"] for event in events if event["type"] == "content_block_delta"]
    return Doubled.model_validate_json("".join(pieces)).value


async def in_turn(how: str, count: int) -> int:
    return sum([await (plain if how == "plain" else streamed)(n) for n in range(count)])


def through_kavach(count: int) -> int:
    import kavach

    with kavach.load(Path(__file__).with_name("programs") / "in_turn.kav") as module:
        return sum(map(module.plain, range(count)))


how, count = sys.argv[1], int(sys.argv[2])
print(through_kavach(count) if how == "kavach" else asyncio.run(in_turn(how, count)))
