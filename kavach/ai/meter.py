"""A model request as an agent sees it: its size, its price, and its outcome in a form that can be stored."""

from abc import ABC, abstractmethod
from decimal import Decimal
from functools import cached_property
from typing import Any

from kavach.ai.messages import (
    Attachment,
    Billing,
    Embeddings,
    EmbedRequest,
    Fault,
    Message,
    Reply,
    Request,
    Stop,
    Text,
    ToolCall,
    Usage,
    attachments_of,
    size_of,
    size_of_parts,
    size_of_texts,
)
from kavach.ai.prices import Tariff
from kavach.ai.settings import Settings
from kavach.ai.tiers import tier_asked, tier_named
from kavach.ai.tries import Tries
from kavach.interp.effects import Tokens

BYTES_A_TOKEN = 3  # on the low side, so that an estimate is on the high one
_FILE_TOKENS = 1600  # about what an image or a page takes
_PDF_BYTES_A_TOKEN = 30


def estimated_tokens(request: Request) -> int:
    return _bytes(request) // BYTES_A_TOKEN + 1


def _bytes(request: Request) -> int:
    files = sum([size_as_text(file) for file in attachments_of(request)])
    return size_of_texts([str(request.schema or "")]) + size_of(request) + files


def size_as_text(file: Attachment) -> int:
    """The bytes of a text that would take as many tokens."""
    return (_FILE_TOKENS + (0 if file.is_image else len(file.content) // _PDF_BYTES_A_TOKEN)) * BYTES_A_TOKEN


class ModelMeter(ABC):
    """What all kinds of request share. Each has a `Fault` for its outcome, or else a result of its own."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.tariff = Tariff.of(settings)
        self.tries = Tries()
        self._tier_asked = tier_asked(settings.extra)

    @property
    def model(self) -> str:
        return self.settings.name

    @property
    @abstractmethod
    def estimate(self) -> Tokens: ...

    @property
    def largest(self) -> Tokens:
        return self.estimate

    @property
    def wasted(self) -> list[Tokens]:
        return [self.at_stake(usage) for usage in self.tries.unanswered]

    def at_stake(self, known: Usage) -> Tokens:
        """What counts for a try that broke off, given what is known of its usage."""
        return Tokens(known.input or self.estimate.input, *known[1:4], self._tier_asked)

    def is_estimated(self, result: Any) -> bool:
        """Whether the provider left any of an answer's usage unreported."""
        return isinstance(result, Reply | Embeddings) and self.usage(result) != result.usage

    def used(self, outcome: Any) -> Tokens | None:
        return None if isinstance(outcome, Fault) else self.billed(outcome)

    def billed(self, result: Any) -> Tokens:
        """At the tier that the reply names, or else at the one that was asked for."""
        tier = tier_named(result.tier) if isinstance(result, Reply) and result.tier else self._tier_asked
        billing = result.billing if isinstance(result, (Reply, Embeddings)) else Billing()
        return Tokens._make([*self.usage(result)[:4], tier, *billing])

    def measure(self, in_dollars: bool, tokens: Tokens) -> Decimal | None:
        return self.tariff.price(tokens) if in_dollars else Decimal(tokens.input + tokens.output)

    @property
    def why_unpriced(self) -> str:
        return self.tariff.why_unpriced(self._tier_asked)

    def cost(self, result: Any) -> Decimal | None:
        """In dollars, or None when no price is known."""
        return self.tariff.price(self.billed(result))

    def answer(self, outcome: Any) -> tuple[bool, str]:
        if isinstance(outcome, Fault):
            return False, f"status {outcome.status}: {outcome.message}"
        return self._answer(outcome)

    def save(self, outcome: Any) -> Any:
        """With the tries that broke off, so that a budget counts the same in a replay."""
        broken = self.tries.unanswered
        return self._save_outcome(outcome) | ({"broken": list(map(_save_usage, broken))} if broken else {})

    def _save_outcome(self, outcome: Any) -> Any:
        if isinstance(outcome, Fault):
            flags = {"transient": outcome.transient, "overflow": outcome.overflow}
            return {"status": _number(outcome.status), "fault": outcome.message, **flags}
        billing = outcome.billing.stored() if isinstance(outcome, Reply | Embeddings) else {}
        return self._save(outcome) | ({"billing": billing} if billing else {})

    def load(self, tree: Any) -> Any:
        self.tries.replayed = [_load_usage(usage) or Usage() for usage in tree.get("broken", ())]
        if "fault" in tree:
            return Fault(int(str(tree["status"])), tree["fault"], tree["transient"], tree["overflow"])
        result = self._load(tree)
        return result._replace(billing=Billing.from_stored(tree["billing"])) if "billing" in tree else result

    @abstractmethod
    def usage(self, result: Any) -> Usage:
        """As reported, or else estimated."""

    @abstractmethod
    def _answer(self, result: Any) -> tuple[bool, str]: ...

    @abstractmethod
    def _save(self, result: Any) -> Any: ...

    @abstractmethod
    def _load(self, tree: Any) -> Any: ...


class RequestMeter(ModelMeter):
    def __init__(self, request: Request) -> None:
        super().__init__(request.model)
        self._request = request

    @cached_property
    def estimate(self) -> Tokens:
        return Tokens(estimated_tokens(self._request), 0, tier=self._tier_asked)

    @property
    def largest(self) -> Tokens:
        return Tokens(_bytes(self._request), self.settings.max_tokens, tier=self._tier_asked)

    def usage(self, result: Reply) -> Usage:
        usage = result.usage or Usage()  # a count of 0 is one that was not reported
        if not usage.input:
            usage = usage._replace(input=self.estimate.input)
        if not usage.output and (written := size_of_parts(result.message.parts)):
            usage = usage._replace(output=written // BYTES_A_TOKEN + 1)
        return usage

    def _answer(self, result: Reply) -> tuple[bool, str]:
        if result.stop not in (Stop.END, Stop.TOOL_USE):
            return False, f"the answer was not finished ({result.stop.name.lower().replace('_', ' ')})"
        if self._request.is_summary:
            return True, f"(a summary of {len(result.message.text)} characters)"
        calls = [f"{part.name}({part.arguments})" for part in result.message.parts if isinstance(part, ToolCall)]
        return True, " ".join(filter(None, [result.message.text, *calls]))

    def _save(self, result: Reply) -> Any:
        text = result.message.text
        tree = {"text": text, "stop": result.stop.name, "usage": _save_usage(result.usage), "detail": result.detail}
        if result.tier:
            tree["tier"] = result.tier
        if result.message.parts == (Text(text),):
            return tree
        from kavach.ai.stored import to_tree

        return tree | {"message": to_tree(result.message)}

    def _load(self, tree: Any) -> Reply:
        from kavach.ai.stored import from_tree

        message = from_tree(tree["message"]) if "message" in tree else Message("assistant", (Text(tree["text"]),))
        return Reply(message, Stop[tree["stop"]], _load_usage(tree["usage"]), tree["detail"], tree.get("tier", ""))


class EmbedMeter(ModelMeter):
    def __init__(self, request: EmbedRequest) -> None:
        super().__init__(request.model)
        self._bytes = size_of_texts(request.texts)

    @property
    def estimate(self) -> Tokens:
        return Tokens(self._bytes // BYTES_A_TOKEN + 1, 0, tier=self._tier_asked)

    @property
    def largest(self) -> Tokens:
        return Tokens(self._bytes, 0, tier=self._tier_asked)

    def usage(self, result: Embeddings) -> Usage:
        return result.usage if result.usage and result.usage.input else Usage(self.estimate.input)

    def _answer(self, result: Embeddings) -> tuple[bool, str]:
        return True, f"{len(result.vectors)} x {len(result.vectors[0])} numbers"

    def _save(self, result: Embeddings) -> Any:
        return {
            "vectors": [list(map(_number, vector)) for vector in result.vectors],
            "usage": _save_usage(result.usage),
        }

    def _load(self, tree: Any) -> Embeddings:
        return Embeddings([[float(str(n)) for n in vector] for vector in tree["vectors"]], _load_usage(tree["usage"]))


class CountMeter(ModelMeter):
    """Counting uses no tokens."""

    @property
    def estimate(self) -> Tokens:
        return Tokens(0, 0)

    def usage(self, result: int) -> Usage:
        return Usage()

    def _answer(self, result: int) -> tuple[bool, str]:
        return True, f"{result} tokens"

    def _save(self, result: int) -> Any:
        return {"tokens": _number(result)}

    def _load(self, tree: Any) -> int:
        return int(str(tree["tokens"]))


def _number(value: float) -> Any:
    from kavach.data.json_text import Number

    return Number(repr(value))


def _save_usage(usage: Usage | None) -> Any:
    return usage and list(map(_number, usage))


def _load_usage(tree: Any) -> Usage | None:
    return Usage(*[int(str(count)) for count in tree]) if tree else None
