"""A plain fan-out of a model's text in Starlette, under uvicorn: a queue for each client, and no journal or masking."""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator

import uvicorn
from pyreqwest.client import ClientBuilder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

model = ClientBuilder().no_proxy().build()


class Talk:
    def __init__(self, prompt: str) -> None:
        self.said = ['event: state\ndata: {"state":"running"}\n\n']
        self.queues: list[asyncio.Queue[str]] = []
        self.task = asyncio.create_task(self.ask(prompt))

    def tell(self, kind: str, data: object) -> None:
        self.said.append(frame := f"event: {kind}\ndata: {json.dumps(data, separators=(',', ':'))}\n\n")
        for queue in self.queues:
            queue.put_nowait(frame)

    async def ask(self, prompt: str) -> None:
        request = model.post(f"{os.environ['KAVACH_AI_URL']}/v1/messages").body_json({"prompt": prompt})
        rest = b""
        async with request.streamed_read_buffer_limit(0).build_streamed() as response:
            while (chunk := await response.body_reader.read_chunk()) is not None:
                *lines, rest = (rest + bytes(chunk)).split(b"\n")
                for line in lines:
                    if line.startswith(b"data: ") and (text := json.loads(line[6:]).get("delta", {}).get("text")):
                        self.tell("text", {"text": text})
        self.tell("end", {"state": "done"})

    async def follow(self) -> AsyncIterator[str]:
        """Each write takes all that has come since the last."""
        self.queues.append(queue := asyncio.Queue[str]())
        frames = self.said.copy()
        while not frames[-1].startswith("event: end"):
            yield "".join(frames)
            frames = [await queue.get()]
            frames += [queue.get_nowait() for _ in range(queue.qsize())]
        yield "".join(frames)


talks: list[Talk] = []


async def talk(request: Request) -> JSONResponse:
    talks.append(Talk((await request.json())["prompt"]))
    return JSONResponse({"id": len(talks) - 1}, 202)


async def stream(request: Request) -> StreamingResponse:
    return StreamingResponse(talks[request.path_params["id"]].follow(), media_type="text/event-stream")


listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
routes = [Route("/agents/Talker/talk", talk, methods=["POST"]), Route("/events/{id:int}/stream", stream)]
config = uvicorn.Config(
    Starlette(routes=routes), log_level="error", access_log=False, proxy_headers=False, server_header=False
)
uvicorn.Server(config).run([listener])
