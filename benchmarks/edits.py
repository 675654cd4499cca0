"""Edits a file through `kavach lsp`, and times each edit until its diagnostics arrive."""

import json
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_PART = """/// An order of kind N.
type OrderN {
    item: String
    prices: [Int]
}

fn total_N(order: OrderN, limit: Int) -> Int {
    let sum = 0
    for price in order.prices.filter(p => p > 0) {
        sum += if price > limit { limit } else { price }
    }
    sum
}

fn describe_N(item: String) -> String {
    const order = OrderN(item: item.trim(), prices: [1, 2, N])
    const total = total_N(order, limit: 100)
    if total > 10 { "{order.item}: {total}" } else { "little" }
}

"""


def program(lines: int, printed: str) -> str:
    parts = [_PART.replace("N", str(number)) for number in range(lines // _PART.count("\n"))]
    return "".join(parts) + f"fn main() {{ print({printed}) }}\n"


def seconds(kavach: Path, file: Path, lines: int, environment: Mapping[str, str], edits: int) -> list[float]:
    """Every other edit makes a mistake of its own, so diagnostics that are missing or stale show."""
    with subprocess.Popen([kavach, "lsp"], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def send(method: str, params: object, **more: int) -> None:
            assert server.stdin
            body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
            server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            server.stdin.flush()

        def receive() -> Any:
            assert server.stdout
            headers = dict(line.split(b": ") for line in iter(server.stdout.readline, b"\r\n"))
            return json.loads(server.stdout.read(int(headers[b"Content-Length"])))

        send("initialize", {"capabilities": {}}, id=1)
        receive()
        document = {"uri": file.as_uri(), "languageId": "kavach", "version": 0, "text": file.read_text()}
        send("textDocument/didOpen", {"textDocument": document})
        receive()
        times = []
        for number in range(1, 1 + edits):
            printed = f"missing_{number}" if number % 2 else str(number)
            changes, edited = [{"text": program(lines, printed)}], {"uri": file.as_uri(), "version": number}
            started = time.perf_counter()
            send("textDocument/didChange", {"textDocument": edited, "contentChanges": changes})
            found = [each["message"].split("\n")[0] for each in receive()["params"]["diagnostics"]]
            times.append(time.perf_counter() - started)
            if found != [f"unknown name `{printed}`"] * (number % 2):
                sys.exit(f"wrong diagnostics after edit {number}: {found}")
        send("shutdown", None, id=2)
        receive()
        send("exit", None)
    return times if server.returncode == 0 else sys.exit(f"`kavach lsp` ended with {server.returncode}")
