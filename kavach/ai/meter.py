"""A model request as an agent sees it: its size, its price, and its outcome in a form that can be stored."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from kavach.ai.messages import Fault, Message, Reply, Request, Stop, Text, Usage
from kavach.interp.effects import Tokens

_BYTES_A_TOKEN = 3  # on the low side, so that an estimate is on the high one
_PRICE_LISTS = {"Anthropic": "anthropic", "OpenAi": "openai", "Gemini": "google", "Bedrock": "aws"}


class RequestMeter:
    def __init__(self, request: Request) -> None:
        self._request = request

    @property
    def model(self) -> str:
        return self._request.model.name

    @property
    def estimate(self) -> Tokens:
        return Tokens(self._bytes() // _BYTES_A_TOKEN + 1, 0)

    @property
    def largest(self) -> Tokens:
        return Tokens(self._bytes(), self._request.model.max_tokens)

    def _bytes(self) -> int:
        request = self._request
        texts = [request.model.instructions or "", str(request.schema or ""), *[m.text for m in request.messages]]
        return sum([_size(text) for text in texts])

    def used(self, outcome: Reply | Fault) -> Tokens | None:
        if not isinstance(outcome, Reply):
            return None
        used = Tokens(*(outcome.usage or Usage())[:4])  # a count of 0 is one that was not reported
        if not used.input:
            used = used._replace(input=self.estimate.input)
        if not used.output and (written := sum([_size(part.text) for part in outcome.message.parts])):
            used = used._replace(output=written // _BYTES_A_TOKEN + 1)
        return used

    def measure(self, in_dollars: bool, tokens: Tokens) -> Decimal | None:
        if not in_dollars:
            return Decimal(tokens.input + tokens.output)
        model = self._request.model
        return (
            Decimal(0) if model.provider == "Ollama" else _price(model.name, _PRICE_LISTS.get(model.provider), tokens)
        )

    def answer(self, outcome: Reply | Fault) -> tuple[bool, str]:
        if isinstance(outcome, Fault):
            return False, f"status {outcome.status}: {outcome.message}"
        if outcome.stop is not Stop.END:
            return False, f"the answer was not finished ({outcome.stop.name.lower().replace('_', ' ')})"
        return True, outcome.message.text

    def save(self, outcome: Reply | Fault) -> Any:
        from kavach.interp.json_text import Number

        if isinstance(outcome, Fault):
            flags = {"transient": outcome.transient, "overflow": outcome.overflow}
            return {"status": Number(str(outcome.status)), "fault": outcome.message, **flags}
        usage = outcome.usage and [Number(str(count)) for count in outcome.usage]
        return {"text": outcome.message.text, "stop": outcome.stop.name, "usage": usage, "detail": outcome.detail}

    def load(self, tree: Any) -> Reply | Fault:
        if "fault" in tree:
            return Fault(int(str(tree["status"])), tree["fault"], tree["transient"], tree["overflow"])
        usage = tree["usage"] and Usage(*[int(str(count)) for count in tree["usage"]])
        return Reply(Message("assistant", (Text(tree["text"]),)), Stop[tree["stop"]], usage, tree["detail"])


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _price(model: str, price_list: str | None, tokens: Tokens) -> Decimal | None:
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    try:
        return genai_prices.calc_price(usage, model, provider_id=price_list).total_price
    except (LookupError, ValueError):
        return None
