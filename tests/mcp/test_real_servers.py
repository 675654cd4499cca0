"""Servers from the protocol's makers. KAVACH_TEST_MCP names the folder that `.ci/mcp-servers` filled."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest


def installed(path):
    found = Path(os.environ.get("KAVACH_TEST_MCP", os.devnull)) / path
    if not found.exists():
        pytest.skip(f"no {found.name}: run `.ci/mcp-servers FOLDER`, and set KAVACH_TEST_MCP to that folder")
    return str(found)


@contextmanager
def everything(transport):
    program = installed("node_modules/.bin/mcp-server-everything")
    if transport == "stdio":
        yield f'McpServer.stdio("all", "{program}", ["stdio"])'
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    mode, path = {"http": ("streamableHttp", "mcp"), "sse": ("sse", "sse")}[transport]
    command = ["node", "--require", Path(__file__).with_name("loopback.cjs"), program, mode]
    environment = {"PATH": os.environ["PATH"], "PORT": str(port)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        try:
            assert any(line == b"listening on 127.0.0.1\n" for line in child.stdout)
            yield f'McpServer.{transport}("all", "http://127.0.0.1:{port}/{path}")'
        finally:
            child.kill()


@pytest.mark.sandbox
def test_time(use):
    body = """names()
        show("convert_time", ["source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Kolkata"])
        show("get_current_time", ["timezone": "Nowhere"])"""
    names, *result, failure = use(f'McpServer.stdio("time", "{installed("bin/mcp-server-time")}")', body)
    assert sorted(names.split()) == ["time_convert_time", "time_get_current_time"]
    assert "T17:30:00" in json.loads("".join(result))["target"]["datetime"]
    assert failure.startswith('Failed(tool: "get_current_time"') and "Nowhere" in failure


@pytest.mark.sandbox
def test_git(use, kavach):
    server = f'McpServer.stdio("git", "{installed("bin/mcp-server-git")}")'
    subprocess.run(["git", "init", "--quiet", kavach.folder], check=True)
    names, *status = use(server, f'names(); show("git_status", ["repo_path": "{kavach.folder}"])')
    assert "git_git_status" in names.split() and "\tmain.kav" in status


@pytest.mark.parametrize("transport", [pytest.param("stdio", marks=pytest.mark.sandbox), "http", "sse"])
def test_everything(use, transport):
    body = """names()
        show("echo", ["message": "a\\u{2028}é"]); show("get-sum", ["a": 2, "b": 0.5]); show("get-sum", ["a": "x"])
        show("get-tiny-image", [:]); show("get-structured-content", ["location": "Chicago"])"""
    with everything(transport) as server:
        lines = use(server, body)
    assert {"all_echo", "all_get-sum"} <= set(lines[0].split())
    assert lines[1:4] == ["Echo: a", "é", "The sum of 2 and 0.5 is 2.5."]
    assert lines[4].startswith('Failed(tool: "get-sum"') and "[image/png, which is not text]" in lines
    assert "temperature" in json.loads(lines[-1]) and "temperature" not in lines[-2]
