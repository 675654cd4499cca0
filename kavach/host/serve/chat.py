"""How the page's chat reaches handlers."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing

from kavach.data import json_text
from kavach.host.serve.service import Service


class Chat:
    def __init__(self, service: Service) -> None:
        self._service = service

    def agents(self) -> Collection[str]:
        return self._service.context.served.keys()

    async def stream(
        self, token: str, agent: str, handler: str, arguments: dict[str, str]
    ) -> AsyncGenerator[tuple[str, str], None]:
        """Yields `event` with its id; any of `text`, `restart`, `tool` and `waiting`; and last `result` or `error`."""
        offer = self._service.offers.get((agent, handler))
        if offer is None:
            yield "error", "no such handler is served"
            return
        is_named = False
        async with aclosing(self._service.send_and_follow(token, offer, arguments)) as feed:
            async for kind, data in feed:
                if kind in ("state", "end") and not is_named:
                    is_named = True
                    yield "event", data["id"]
                match kind, data:
                    case "text" | "restart", _:
                        yield kind, data.get("text", "")
                    case "tool_started", {"name": name}:
                        yield "tool", name
                    case "call", {"call": name, "verdict": verdict} if name != "Ai.ask":
                        yield "tool", f"{name}: {verdict}"
                    case "state", {"state": "waiting"}:
                        yield "waiting", ""
                    case "end", {"result": result}:
                        yield "result", result if isinstance(result, str) else json_text.write(result)
                    case ("end", {"problem": {"detail": detail}}) | ("refused", {"detail": detail}):
                        yield "error", detail
