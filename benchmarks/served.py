"""Starts servers on loopback, and puts load on them."""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

_PATH = "/agents/Cashier/pay"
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
def started(words: Sequence[str | Path], log: Path, environment: dict[str, str]) -> Iterator[Server]:
    with (
        log.open("w") as out,
        subprocess.Popen(words, cwd=log.parent, env=environment, stdout=out, stderr=out) as child,
    ):
        try:
            give_up = time.monotonic() + 60
            while not (address := re.search(r"http://127.0.0.1:(\d+)\D", said := log.read_text())):
                if child.poll() is not None or time.monotonic() > give_up:
                    sys.exit(f"a server did not start:\n{said}")
                time.sleep(0.005)
            yield Server(child, int(address[1]), "".join(re.findall(r"kav_\S+", said)))
        finally:
            child.kill()


@contextmanager
def _kavach(python: Path, program: Path, environment: dict[str, str]) -> Iterator[Server]:
    for left in ("cashier", "talker", "agents"):
        shutil.rmtree(program.with_name(left), ignore_errors=True)
    words: list[str | Path] = [python.with_name("kavach"), "serve", program, "--port", "0"]
    with started(words, program.with_name("served.log"), environment) as server:
        yield server


@contextmanager
def side_by_side(
    python: Path, program: Path, bare: str, environment: dict[str, str]
) -> Iterator[tuple[Server, Server]]:
    """Serves the program, and the Starlette app in the file named `bare`."""
    with (
        _kavach(python, program, environment) as ours,
        started([python, Path(__file__).with_name(bare)], program.with_name("bare.log"), environment) as theirs,
    ):
        yield ours, theirs


def rates(wrk: str, python: Path, program: Path, environment: dict[str, str], rounds: int, seconds: int) -> list[float]:
    """Requests a second, of the program and of the bare route. They take turns, and every reply is checked."""

    def rate(server: Server) -> float:
        words = [wrk, "-t1", "-c64", f"-d{seconds}s", "--timeout", "30s", "-s", str(script)]
        said = subprocess.check_output([*words, f"http://127.0.0.1:{server.port}{_PATH}"], text=True, timeout=60)
        if "Wrong" in said or "errors" in said or not (found := re.search(r"Requests/sec: +([\d.]+)", said)):
            sys.exit(f"wrong result under load:\n{said}")
        return float(found[1])

    script = program.with_name("post.lua")
    with side_by_side(python, program, "bare_route.py", environment) as (ours, bare):
        script.write_text(_SCRIPT % ours.token)
        return [median(column) for column in zip(*[(rate(ours), rate(bare)) for _ in range(rounds)], strict=True)]
