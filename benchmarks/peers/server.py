"""Serves the fake model on loopback for one run of one client, and notes what that client sends and spends."""

import asyncio
import re
import ssl
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.peers import provider


@dataclass
class Server:
    latency: float
    client: int = 0  # its process id, known before its first request is read
    first_body: bytes = b""
    cpu_at_request: list[float] = field(default_factory=list)

    async def connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, OSError):
                while True:
                    kind, body = await self.respond(reader)
                    head = f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n"
                    writer.write((head + body).encode("ascii"))
        finally:
            writer.close()

    async def respond(self, reader: asyncio.StreamReader) -> tuple[str, str]:
        length = re.search(rb"(?i)content-length: *(\d+)", await reader.readuntil(b"\r\n\r\n"))
        if length is None:  # lovia asks for the list of models
            return "application/json", '{"data": []}'
        body = await reader.readexactly(int(length[1]))
        self.first_body = self.first_body or body
        self.cpu_at_request.append(cpu_seconds(self.client))
        await asyncio.sleep(self.latency)
        return provider.reply(body)


def cpu_seconds(process: int) -> float:
    """Of all its threads. The clock's number is what `clock_getcpuclockid` gives on Linux."""
    return time.clock_gettime(~process << 3 | 2)


def certify(folder: Path) -> ssl.SSLContext:
    """Makes a certificate for 127.0.0.1, signed by an authority of its own.

    Clients trust `trusted.pem`, which also holds the system's roots, as loading those is part of a real first ask.
    """
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    for options in (
        "-subj /CN=benchmarks -keyout authority.key -out authority.pem -addext keyUsage=keyCertSign",
        "-subj /CN=127.0.0.1 -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    roots = Path(ssl.get_default_verify_paths().openssl_cafile), folder / "authority.pem"
    (folder / "trusted.pem").write_bytes(b"\n".join(file.read_bytes() for file in roots if file.is_file()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return context
