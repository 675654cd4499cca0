"""The least that a served handler can cost: a Starlette route that reads JSON and answers, under uvicorn."""

import socket

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route


async def pay(request: Request) -> JSONResponse:
    return JSONResponse((await request.json())["amount"] + 1)


listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
app = Starlette(routes=[Route("/agents/Cashier/pay", pay, methods=["POST"])])
config = uvicorn.Config(app, log_level="error", access_log=False, proxy_headers=False, server_header=False)
uvicorn.Server(config).run([listener])
