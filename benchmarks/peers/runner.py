"""Runs one client once, in an empty folder and with none of the caller's variables, and checks what it did."""

import asyncio
import os
import shutil
import signal
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from ssl import SSLContext
from typing import NamedTuple

from benchmarks.peers.environments import CLIENTS, KAVACH, slug
from benchmarks.peers.server import Server, certify

LAUNCHER = Path(__file__).parents[1] / "launcher.py"
PATIENCE = 300  # seconds
NO_TELEMETRY = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "BAML_LOG": "off",
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
}


class WrongResult(Exception):
    pass


class Job(NamedTuple):
    work: str  # a program in `clients` for Kavach, and a function in `clients/work.py` for a peer
    sizes: tuple[int, ...]
    last_line: str
    requests: int
    latency: float = 0
    tls: bool = False
    earlier_runs: int = 0  # in the same folder, so that the run that counts finds a store there


class Run(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    lines: list[str]
    server: Server


class Runner:
    def __init__(self, envs: Path, scratch: Path) -> None:
        self.envs = envs
        self.scratch = scratch

    @cached_property
    def tls(self) -> SSLContext:
        return certify(self.scratch)

    def run(self, name: str, job: Job) -> Run:
        """The folder has the same path each time, as Kavach's cache knows a program by its path."""
        folder = self.scratch / "run"
        folder.mkdir()
        try:
            for _ in range(job.earlier_runs):
                asyncio.run(self.served(name, job, folder))
            return asyncio.run(self.served(name, job, folder))
        finally:
            shutil.rmtree(folder)

    def command(self, name: str, job: Job, folder: Path) -> list[str | Path]:
        programs, sizes = self.envs / slug(name) / "bin", map(str, job.sizes)
        if name == KAVACH:
            return [programs / "kavach", "run", shutil.copy2(CLIENTS / f"{job.work}.kav", folder), "--", *sizes]
        client = f"{'durable' if job.work == 'durable' else 'with'}_{slug(name)}.py"
        return [programs / "python", CLIENTS / client, job.work, *sizes]

    def variables(self, url: str, tls: bool) -> dict[str, str]:
        home = str(self.scratch)
        trust = dict.fromkeys(("SSL_CERT_FILE", "LOVIA_HTTP_CA_BUNDLE"), f"{home}/trusted.pem") if tls else {}
        provider = {"KAVACH_AI_URL": url, "ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "unused"}
        return {"PATH": os.defpath, "HOME": home, "LANG": "C.UTF-8", **NO_TELEMETRY, **provider, **trust}

    async def served(self, name: str, job: Job, folder: Path) -> Run:
        server, tls = Server(job.latency), self.tls if job.tls else None
        async with await asyncio.start_server(server.connected, "127.0.0.1", 0, backlog=4096, ssl=tls) as listener:
            url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
            launcher = await asyncio.create_subprocess_exec(
                *(sys.executable, "-IS", LAUNCHER, *self.command(name, job, folder)),
                cwd=folder,
                env=self.variables(url, job.tls),
                stdout=asyncio.subprocess.PIPE,
            )
            assert launcher.stdout
            server.client = int(await launcher.stdout.readline())
            try:
                report, _ = await asyncio.wait_for(launcher.communicate(), PATIENCE)
            except TimeoutError:
                with suppress(ProcessLookupError):
                    os.kill(server.client, signal.SIGKILL)
                report, _ = await launcher.communicate()
        code, seconds, cpu, kilobytes = map(float, report.split())
        if name == "BAML" and code in (-signal.SIGABRT, -signal.SIGSEGV):
            code = 0  # its threads can crash a Python that is shutting down, so only its output decides
        lines, requests = (folder / "out").read_text().splitlines(), len(server.cpu_at_request)
        if (code, lines[-1:], requests) != (0, [job.last_line], job.requests):
            said = "\n".join([*lines, (folder / "err").read_text()])[-2000:]
            raise WrongResult(f"{name} failed {job} with exit code {code:.0f}, after {requests} requests:\n{said}")
        return Run(seconds, cpu, kilobytes / 1024, lines, server)
