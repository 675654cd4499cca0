"""Starts servers on loopback, and puts load on them."""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import NamedTuple

_PATH = "/agents/Cashier/pay"
_SENDERS = 10
_SCRIPT = """
wrk.method, wrk.body, wrk.headers["Authorization"] = "POST", '{"amount": 41}', "Bearer %s"
function response(status, headers, body)
  if status ~= 200 or body ~= "42" then print("Wrong: " .. status) wrk.thread:stop() end
end
"""


class Server(NamedTuple):
    process: subprocess.Popen[bytes]
    port: int
    token: str


@contextmanager
def _started(words: Sequence[str | Path], log: Path, environment: dict[str, str]) -> Iterator[Server]:
    with (
        log.open("w") as out,
        subprocess.Popen(words, cwd=log.parent, env=environment, stdout=out, stderr=out) as child,
    ):
        try:
            give_up = time.monotonic() + 60
            while not (address := re.search(r"http://127.0.0.1:(\d+)\D", said := log.read_text())):
                if child.poll() is not None or time.monotonic() > give_up:
                    sys.exit(f"a server did not start:\n{said}")
                time.sleep(0.05)
            yield Server(child, int(address[1]), "".join(re.findall(r"kav_\S+", said)))
        finally:
            child.kill()


@contextmanager
def _kavach(python: Path, program: Path, environment: dict[str, str]) -> Iterator[Server]:
    for left in ("cashier", "agents"):
        shutil.rmtree(program.with_name(left), ignore_errors=True)
    words: list[str | Path] = [python.with_name("kavach"), "serve", program, "--port", "0"]
    with _started(words, program.with_name("served.log"), environment) as server:
        yield server


def rates(wrk: str, python: Path, program: Path, environment: dict[str, str], rounds: int, seconds: int) -> list[float]:
    """Requests a second, of the program and of the bare route. They take turns, and every reply is checked."""

    def rate(server: Server) -> float:
        words = [wrk, "-t1", "-c64", f"-d{seconds}s", "--timeout", "30s", "-s", str(script)]
        said = subprocess.check_output([*words, f"http://127.0.0.1:{server.port}{_PATH}"], text=True, timeout=60)
        if "Wrong" in said or "errors" in said or not (found := re.search(r"Requests/sec: +([\d.]+)", said)):
            sys.exit(f"wrong result under load:\n{said}")
        return float(found[1])

    script, route = program.with_name("post.lua"), Path(__file__).with_name("bare_route.py")
    with (
        _kavach(python, program, environment) as ours,
        _started([python, route], program.with_name("bare.log"), environment) as bare,
    ):
        script.write_text(_SCRIPT % ours.token)
        return [median(column) for column in zip(*[(rate(ours), rate(bare)) for _ in range(rounds)], strict=True)]


def megabytes(python: Path, program: Path, environment: dict[str, str], events: int) -> list[int]:
    """A server's peak with no event waiting for approval, and with that many."""

    def send(server: Server, count: int) -> None:
        with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
            for _ in range(count):
                connection.request("POST", _PATH, b'{"amount": 500}', {"Authorization": f"Bearer {server.token}"})
                if b'"waiting"' not in (reply := connection.getresponse().read()) or time.monotonic() > give_up:
                    sys.exit(f"wrong or late result for an event that should wait: {reply!r}")

    def peak(count: int) -> int:
        with _kavach(python, program, environment) as server, ThreadPoolExecutor(_SENDERS) as pool:
            list(pool.map(send, [server] * _SENDERS, [count // _SENDERS] * _SENDERS))
            status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 // 1_000_000

    give_up = time.monotonic() + 300
    return [peak(0), peak(events)]
