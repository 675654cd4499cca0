"""An MCP server that misbehaves on request. As a program it serves stdio; `answer` also serves the HTTP tests."""

import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import time

PAGES = [["echo", "fail"], [], ["die", "hang"], ["env"]]


def note(file, text):
    with open(file, "a") as out:
        out.write(f"{text}\n")


def written(message):
    """As JSON, in which a text like `#1.50` stands for a number with those digits."""
    return re.sub(r'"#([-.\de]+)"', r"\1", json.dumps(message))


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def page(cursor, habit):
    number = int(cursor or 0)
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    tools = [{"name": name, "description": f"Does {name}.", "inputSchema": schema} for name in PAGES[number]]
    if number + 1 < len(PAGES):
        return {"tools": tools, "nextCursor": str(number + 1)}
    return {"tools": tools, "nextCursor": "1"} if habit == "circles" else {"tools": tools}


def call(name, arguments):
    match name:
        case "echo":
            return text(arguments.get("text", ""))
        case "fail":
            return text("no such order", isError=True)
        case "env":
            return text(json.dumps({**os.environ, "cwd": os.getcwd()}))
        case "data":
            return {"content": [], "structuredContent": arguments}
        case "cut":
            return text("half \ud83d")
        case "nonsense":
            return {"content": 7}
        case "die":
            sys.exit(f"out of cheese {os.environ.get('PASSWORD', '')}")
        case "hang":
            time.sleep(100)
        case "flood":
            while True:
                sys.stdout.write("x" * 1_000_000)


def answer(request, habit=""):
    params = request.get("params", {})
    match request["method"]:
        case "initialize":
            info = {"name": "rough", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        case "tools/list":
            result = page(params.get("cursor"), habit)
        case "tools/call":
            result = call(params["name"], params["arguments"])
        case _:
            result = None
    body = {"error": {"code": -32601, "message": "no such thing"}} if result is None else {"result": result}
    return {"jsonrpc": "2.0", "id": request["id"], **body}


def serve(habit):
    note("started", "once")
    fcntl.flock(lock := os.open("started", os.O_RDONLY), fcntl.LOCK_SH)  # until it and its child are gone
    subprocess.Popen(["sleep", "100"], pass_fds=[lock])
    if habit == "mute":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(100)
    if habit == "broken":
        sys.exit("cannot read settings.ini")
    for line in sys.stdin:
        request = json.loads(line, parse_float="#{}".format)
        note("requests", request["method"])
        if habit == "noisy":
            os.write(1, b'Starting up\n\xff\xfe\n\n{"level": "info"}\n')
            os.write(2, b"chatter\n" * 20_000)
        if "id" in request:
            print(written(answer(request, habit)), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
