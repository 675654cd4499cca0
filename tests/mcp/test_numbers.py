"""Numbers keep their digits on the way to a server and back."""

import asyncio

import httpx2
import pytest

from kavach.natives.mcp.http import _Readable
from tests.mcp.web_server import at

DATA = '{"due":[12345678901234567.89,10.50,1e3,0.1,12345678901234567890123]}'
SOURCE = """use std.json
use std.mcp
print(try {}.call("data", try json.parse("\\{}")))"""


@pytest.mark.parametrize("transport", [pytest.param("stdio", marks=pytest.mark.sandbox), "http", "sse"])
def test_in_arguments_and_in_data(kavach, web, rough, transport):
    web.canned["data"] = {"structuredContent": {"due": [f"#{digits}" for digits in DATA[8:-2].split(",")]}}
    server = rough() if transport == "stdio" else at(web, "", transport)
    assert kavach.run(SOURCE.format(server, DATA.replace('"', '\\"'))) == (0, f"{DATA}\n", "")
    assert transport == "stdio" or DATA in web.bodies[-1]


def test_text_that_repeats_the_data_wins_unless_it_has_lost_digits(use, web):
    exact, rounded = "12345678901234567.89", "1.2345678901234568e16"
    rows = [(exact, exact), (exact, rounded), ("10.50", "10.5"), (rounded, exact)]
    web.canned = {f"t{n}": {"content": text, "structuredContent": f"#{data}"} for n, (text, data) in enumerate(rows)}
    lines = use(at(web), "; ".join(f'show("{tool}", [:])' for tool in web.canned))
    assert lines == [exact, exact, "10.50", rounded, exact]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 2, 1_000])
def test_in_an_event_of_several_lines_however_it_is_cut(end, size):
    sent = ('id: 1\ndata: {"result":\ndata: {"structuredContent": 1.50}}\n\n' * 2).replace("\n", end).encode()

    async def chunks():
        for start in range(0, len(sent), size):
            yield sent[start : start + size]

    async def read():
        response = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=chunks())
        return b"".join([chunk async for chunk in _Readable(response)])

    assert asyncio.run(read()) == b'id: 1\ndata:{"result":{"structuredContent":"1.50"}}\n\n' * 2
