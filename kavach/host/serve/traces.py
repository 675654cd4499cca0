"""Carries a request's W3C trace headers to the tasks that work for it. Only telemetry reads them."""

from contextvars import ContextVar

from starlette.types import ASGIApp, Receive, Scope, Send

INCOMING: ContextVar[dict[str, str] | None] = ContextVar("incoming trace", default=None)
_HEADERS = (b"traceparent", b"tracestate")


def continuing_traces(app: ASGIApp) -> ASGIApp:
    async def continuing(scope: Scope, receive: Receive, send: Send) -> None:
        headers = scope.get("headers", ())
        before = INCOMING.set({name.decode(): value.decode("latin-1") for name, value in headers if name in _HEADERS})
        try:
            await app(scope, receive, send)
        finally:
            INCOMING.reset(before)

    return continuing
