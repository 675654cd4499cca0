"""Traces that begin in a client of `kavach serve`, or in the Python code that loads a program."""

import subprocess
import sys

from tests.serve.served import Project

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
HEADERS = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "shop=1"}


def test_a_server_continues_the_trace_of_each_request_alone(kavach, collector):
    with Project(kavach).serving() as desk:
        for headers in HEADERS, {}, {"traceparent": "00-nonsense"}, {"traceparent": f"00-{TRACE}-{PARENT}-00"}:
            assert desk.send("pay", headers, customer="ada", amount=5).status_code == 200
        params = {"name": "Desk-pay", "arguments": {"customer": "bo", "amount": 6}}
        headers = desk.bearer("shop") | HEADERS | {"Accept": "application/json, text/event-stream"}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        assert "paid 6" in desk.http.post("/mcp", json=call, headers=headers).text
        desk.child.terminate()
        desk.child.wait(30)
    events = collector.named("invoke_agent Desk")
    assert [(span.trace == TRACE, span.parent) for span in events] == [
        (True, PARENT),
        (False, ""),
        (False, ""),
        (True, PARENT),
    ]
    assert events[0].raw.trace_state == "shop=1"
    assert [span.parent for span in collector.named("Payments.refund")] == [span.id for span in events]


def test_a_loaded_program_nests_in_its_caller_and_sends_all_at_exit(kavach, collector):
    script = """
import asyncio
import kavach
from opentelemetry.sdk.trace import TracerProvider

module = kavach.load("main.kav")
with TracerProvider().get_tracer("shop").start_as_current_span("checkout") as span:
    print(f"{span.get_span_context().span_id:016x}")
    module.look()
    asyncio.run(module.aio.look())
module.look()
"""
    kavach.write({"main.kav": 'use std.fs\npub fn look() -> Bool uses Fs { fs.exists("a") }'})
    done = subprocess.run([sys.executable, "-c", script], cwd=kavach.folder, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert [span.parent for span in collector.named("Fs.exists")] == [done.stdout.strip()] * 2 + [""]
