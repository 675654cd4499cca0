"""A program that embeds Kavach finds its process as it left it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kavach.project.pickling import pickled, recursion_limit
from tests.ai.fake_server import FakeServer, fails, says, sends

PROGRAM = """
use std.csv
use std.http
use std.mcp
use std.process
use std.workspace

type Note { text: String }
extern python "crm.word" fn word() -> String
fn depth(n: Int) -> Int { if n == 0 { 0 } else { depth(n - 1) + 1 } }

pub fn all(url: String, python: String, server: String) -> [String] ! Error uses Ai, Env, Foreign, Mcp, Net, Process {
    [
        (try http.get(url)).text(),
        "{try ask<Int>("How many?")}",
        "{(try csv.decode<Note>("text\\n" + "a".repeat(200_000)))[0].text.len()}",
        word(),
        try env("SHOP_WORD"),
        "{depth(5_000)}",
        (try process.run("echo", ["child"])).stdout,
        (try McpServer.stdio("shop", python, ["-IS", server, "plain"]).call("echo", ["text": "hi"])).text() ?? "",
    ]
}
"""
HOST = """
import asyncio, csv, decimal, gc, json, logging, os, random, signal, socket, sys, threading, warnings

# What these do to the process as they are imported is their own affair.
import lark, mcp.client.oauth, opentelemetry.exporter.otlp.proto.http.trace_exporter
import psycopg, rich.style, temporalio.client, trafilatura

def state():
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return {name: repr(value) for name, value in {
        "blocked modules": [name for name, module in sys.modules.items() if module is None],
        "imports": (sys.path, sys.meta_path, sys.path_hooks),
        "environment": (sorted(os.environ.items()), os.getcwd()),
        "limits": (sys.getrecursionlimit(), csv.field_size_limit(), socket.getdefaulttimeout(), gc.get_threshold()),
        "logging": [
            (each.name, each.handlers, each.filters, each.level)
            for each in loggers
            if isinstance(each, logging.Logger) and (each.handlers or each.filters or each.level)
        ],
        "warnings": warnings.filters,
        "signals": [signal.getsignal(number) for number in signal.Signals],
        "hooks": (sys.stdout, sys.stderr, sys.excepthook, threading.excepthook, sys.gettrace()),
        "random": random.getstate(),
        "decimal": decimal.getcontext(),
        "child watcher": getattr(asyncio.get_event_loop_policy(), "_watcher", None),
    }.items()}

def changed():
    return [name for name, value in state().items() if value != before[name]]

before = state()
import kavach
import kavach.agents.cluster.link, kavach.observe.telemetry.exporters
from kavach.natives.workspace.web import _article
imported = changed()
with kavach.load("shop") as shop, kavach.load("shop") as again:
    results = [*shop.all(*sys.argv[1:]), _article("<p>page</p>", "https://site.test/")]
    shop.close()
    assert again.all(*sys.argv[1:]) == results[:-1]
    while_open = changed()
import httpx
print(json.dumps([results, httpx.main.name, imported, while_open, changed()]))
"""


@pytest.mark.sandbox
def test_only_what_is_documented_changes_and_closing_puts_it_back(kavach):
    kavach.write(
        {
            "shop/kavach.toml": '[package]\nname = "shop"\n',
            "shop/.env": "SHOP_WORD=set",
            "shop/src/main.kav": PROGRAM,
            "shop/crm.py": "def word():\n    import sibling\n    return sibling.WORD",
            "shop/sibling.py": "WORD = 'python'",
        }
    )
    rough = Path(__file__).parents[1] / "mcp" / "rough_server.py"
    with FakeServer(sends(200, "got")) as site, FakeServer(fails(500), says("7")) as model:
        variables = os.environ | {"ANTHROPIC_BASE_URL": model.url, "XDG_CACHE_HOME": str(kavach.folder / "cache")}
        command = [sys.executable, "-c", HOST, site.url, sys.executable, rough]
        host = subprocess.run(command, cwd=kavach.folder, env=variables, capture_output=True, text=True, timeout=120)
    assert host.stderr == ""
    results, httpx_command, imported, while_open, closed = json.loads(host.stdout)
    assert results == ["got", "7", "200000", "python", "set", "5000", "child\n", "hi", "page"]
    assert (httpx_command, imported, while_open, closed) == ("main", [], ["imports", "environment", "limits"], [])


def test_the_recursion_limit_comes_back_however_its_users_overlap(loaded):
    before = sys.getrecursionlimit()
    with recursion_limit(90_000):
        module = loaded("pub fn depth(n: Int) -> Int { if n == 0 { 0 } else { depth(n - 1) + 1 } }")
        assert module.depth(9_000) == 9_000
    assert pickled([]) and module.depth(9_000) == 9_000
    module.close()
    assert sys.getrecursionlimit() == before


def test_a_recursion_limit_that_the_host_sets_meanwhile_stays():
    before = sys.getrecursionlimit()
    try:
        with recursion_limit(90_000):
            sys.setrecursionlimit(before + 1)
        assert sys.getrecursionlimit() == before + 1
    finally:
        sys.setrecursionlimit(before)


def test_the_command_keeps_the_logs_of_its_libraries_quiet(kavach):
    loud = "import logging, mcp, opentelemetry, temporalio\ndef log(name): logging.getLogger(name).error('loud')"
    source = """
        extern python "loud.log" fn log(name: String)
        for name in ["mcp.client", "client", "opentelemetry.sdk", "temporalio.worker", "mine"] { log(name) }
    """
    kavach.write({"loud.py": loud, "main.kav": source})
    assert kavach.process("run", "main.kav") == (0, "", "loud\n")
