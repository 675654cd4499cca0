"""Other people's clients, against a real server."""

import asyncio
import json
import subprocess
import sys

import httpx2
from mcp import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.command import COMMAND
from tests.serve.served import Project


async def use_tools(transport, project):
    async def call(name, **arguments):
        result = await client.call_tool(name, arguments)
        return result.is_error, result.content[0].text

    async with asyncio.timeout(60), Client(transport) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["Desk-pay"].description == "Pays a customer back."
        assert tools["Desk-pay"].input_schema["required"] == ["customer", "amount"]
        assert await call("Desk-pay", customer="mcp", amount=19.99) == (False, "paid 19.99")
        failed, text = await call("Desk-pay", customer="mcp", amount=13)
        assert failed and json.loads(text)["error"] == {"Declined": {"code": 51}}
        failed, text = await call("Desk-pay", customer=1, amount=1)
        assert failed and json.loads(text)["path"] == "customer"
        failed, text = await call("Desk-pay", customer="mcp", amount=0.1 + 0.2)
        assert failed and "at most 15 digits" in text
        waiting = json.loads((await call("Desk-pay", customer="mcp", amount=600))[1])
        assert waiting["state"] == "waiting"
        assert project.kavach("approve", f"{waiting['id']}-1", "--as", "ada").code == 0
        while await call("event_result", id=waiting["id"]) != (False, "paid 600"):
            await asyncio.sleep(0.1)
    assert project.paid().count("mcp") == 2


def test_mcp_over_http(desk):
    async def run():
        async with httpx2.AsyncClient(headers=desk.bearer("shop"), timeout=30) as http:
            await use_tools(streamable_http_client(f"{desk.url}/mcp", http_client=http), desk)

    asyncio.run(run())


def test_mcp_over_stdio(kavach):
    project, log = Project(kavach), kavach.folder / "log"
    words = [*COMMAND[1:], "serve", "--mcp-stdio"]
    cache = {"XDG_CACHE_HOME": str(kavach.folder / "cache")}
    with log.open("w") as errors:
        server = StdioServerParameters(command=COMMAND[0], args=words, cwd=kavach.folder, env=cache)
        asyncio.run(use_tools(stdio_client(server, errors), project))
    assert log.read_text().startswith("starting\n") and "Traceback" not in log.read_text()


def test_calls_in_flight_are_answered_when_standard_input_ends(kavach):
    project = Project(kavach)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "shop", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "Desk-later", "arguments": {"customer": "ada"}}},
    ]
    lines = "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages)
    with kavach.start("serve", "--mcp-stdio", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        out, _ = child.communicate(lines, timeout=60)
    assert json.loads(out.splitlines()[-1])["result"]["content"][0]["text"] == "paid 1"
    assert (child.returncode, project.paid()) == (0, ["ada"])


def test_schemathesis_finds_no_500_and_no_mismatch(desk):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance"
    checks += ",response_schema_conformance,negative_data_rejection,ignored_auth"
    left_out = "divide|twice|later|size|stream|operator"  # they panic, read files, wait or need another token
    words = ["run", f"{desk.url}/openapi.json", "-H", f"Authorization: Bearer {desk.tokens['shop']}", "--seed", "1"]
    words += ["--checks", checks, "--phases", "fuzzing", "--max-examples", "8", "--exclude-path-regex", left_out]
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", *words]
    done = subprocess.run(command, cwd=desk.kavach.folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "Tested: 10" in done.stdout, done.stdout + done.stderr
