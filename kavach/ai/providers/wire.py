"""What the providers' modules share."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from kavach.ai.messages import Billing, Delta, Fault, Message, Reply, Request, Stop, ToolCall, Usage
from kavach.ai.settings import BadSetting, Settings
from kavach.ai.tiers import tier_named
from kavach.ai.transport.framing import Event
from kavach.named_tuple import NamedTuple

TIER_HEADER = "x-gemini-service-tier"

_ARGUMENTS = re.compile(r"(?i)arg(?:ument)?s|param(?:eter)?s|input")  # in the names that APIs have for them
_WORD = re.compile(r"[!-~]{1,200}")
_ZERO = Decimal(0)
_TICKS_A_DOLLAR = 10**10


class WireRequest(NamedTuple):
    path: str
    headers: dict[str, str]
    body: dict[str, Any]


class StreamDecoder(ABC):
    """Reads the events of one try. Pieces are kept in lists and joined once, so that time stays linear."""

    @abstractmethod
    def feed(self, event: Event) -> list[Delta]:
        """Raises `BadStream` for an event that this API would not send."""

    @property
    @abstractmethod
    def outcome(self) -> Reply | Fault | None:
        """Read once, when the bytes end. None means that the reply may be cut short, as by a dropped connection."""

    @property
    def usage(self) -> Usage | None:
        """So far, where the API reports it before the last event."""
        return None

    def end(self) -> None:
        """The response has ended as HTTP says that it should. Some streams are taken only then."""
        return


def turns_of(
    request: Request, convert: Callable[[Message], list[dict[str, Any]]], variant: Hashable = None
) -> list[Any]:
    """The messages as the API takes them. `variant` stands for all else that `convert` depends on."""
    earlier = [request.prefix.transcript.encoded(convert, variant)] if request.prefix else []
    return [*earlier, *[turn for message in request.fresh for turn in convert(message)]]


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """For an API that takes an object. Arguments that are none were answered with an error, and go back empty."""
    import json

    try:
        arguments = json.loads(call.arguments)
        json.dumps(arguments, allow_nan=False)
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def arguments_in(usual: str, *holders: dict[str, Any]) -> str:
    """A call's arguments as text. A gateway may leave the `usual` member empty, and use another API's name."""
    import json

    given = holders[0].get(usual)
    if is_blank(given):
        others = [value for holder in holders for name, value in holder.items() if _ARGUMENTS.search(name)]
        given = next((value for value in others if not is_blank(value) and not _is_schema(value)), given)
    if isinstance(given, str):
        return given
    return "" if given is None else json.dumps(given or {}, ensure_ascii=False)


def is_blank(arguments: Any) -> bool:
    return arguments.strip() in ("", "{}", "null") if isinstance(arguments, str) else not arguments


def _is_schema(value: Any) -> bool:
    """Some servers repeat the tool's own `parameters` in a call."""
    return isinstance(value, dict) and value.get("type") == "object" and "properties" in value


def with_arguments_lost(reply: Reply) -> Reply:
    """A reply in which a call came without its arguments, and would run on the tool's defaults."""
    return reply._replace(stop=Stop.BAD_CALL, detail="the arguments of a call did not arrive")


def fitted_id(id: str, longest: int) -> str:
    """A call's id as an API takes it. Another provider's may be too long, or hold other characters."""
    if len(id) <= longest and re.fullmatch(r"[\w.:-]+", id, re.ASCII):
        return id
    return f"call_{digest(id)[:24]}"


def digest(id: str) -> str:
    from hashlib import sha256

    return sha256(id.encode(errors="replace")).hexdigest()


def is_json(text: str) -> bool:
    import json

    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def bearer(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def path_segment(name: str) -> str:
    return quote(name, safe="", errors="replace")


def with_extra(body: dict[str, Any], model: Settings, *reserved: str) -> dict[str, Any]:
    """`reserved` names the fields that Kavach sets in some requests, if not in this one."""
    if model.extra is None:
        return body
    import json

    try:
        extra = json.loads(model.extra)
        json.dumps(extra, allow_nan=False)
    except (ValueError, RecursionError):
        raise BadSetting("`extra` holds a number that is too large, or is nested too deeply") from None
    for name in reserved:
        if name in extra:
            raise BadSetting(f"`extra` cannot replace `{name}`, which Kavach sets")
    return merged(body, extra)


def merged(body: dict[str, Any], extra: dict[str, Any], path: str = "") -> dict[str, Any]:
    """`body` with the fields of `extra` added, at any depth."""
    for name, value in extra.items():
        if name not in body:
            body[name] = value
        elif isinstance(value, dict) and isinstance(body[name], dict):
            body[name] = merged(dict(body[name]), value, f"{path}{name}.")
        else:
            raise BadSetting(f"`extra` cannot replace `{path}{name}`, which Kavach sets")
    return body


def tier(*names: Any) -> str:
    """The first of a reply's words for how it was served that changes the price. Empty only if it has no such words."""
    tiers = [tier_named(name) for name in names if isinstance(name, str) and name]
    return next(filter(None, tiers), "standard" if tiers else "")


def with_total(usage: Usage, total: int) -> Usage:
    """Tokens that only the total shows are reasoning, which is billed as output."""
    hidden = total - usage.input - usage.output
    if hidden <= 0:
        return usage
    if not usage.input:
        return usage._replace(input=hidden)
    return usage._replace(output=usage.output + hidden, reasoning=max(usage.reasoning, hidden if usage.output else 0))


def objects(items: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them."""
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def count(fields: Any, name: str) -> int:
    """A count of tokens from a reply. One that is missing or makes no sense is 0."""
    value = fields.get(name) if isinstance(fields, dict) else None
    if value is None or (type(value) is int and value >= 0):
        return value or 0
    return math.ceil(_amount(value))


def _amount(value: Any) -> Decimal:
    """A number that may be written as text. One that makes no sense is 0."""
    if value is None:
        return _ZERO
    is_number = type(value) in (int, float, str) and re.fullmatch(r"\d{1,15}(\.\d{1,30})?([eE]-?\d\d?)?", str(value))
    return Decimal(str(value) if is_number else 0)


def add_counts(counts: dict[str, Any], later: Any, depth: int = 2) -> None:
    """Takes in a later event's usage. Counts are totals so far, and one that is null or 0 is not known."""
    for name, value in later.items() if isinstance(later, dict) else ():
        if depth and isinstance(value, dict) and isinstance(counts.get(name), dict):
            add_counts(counts[name], value, depth - 1)
        elif value and value != "0":
            counts[name] = value


def billing(model: Any, usage: Any = None) -> Billing:
    """From a reply's name for its model, and its usage, to which a gateway may add what it charged."""
    counts = usage if isinstance(usage, dict) else {}
    match counts:
        case {"cost": {"total_cost": total}}:  # Perplexity
            cost = _amount(total)
        case {"is_byok": True, "cost_details": {"upstream_inference_cost": upstream}} if _amount(upstream):
            cost = _amount(counts.get("cost")) + _amount(upstream)  # OpenRouter's fee, and the bill for one's own key
        case {"is_byok": True}:
            cost = Decimal(0)
        case {"cost": _} | {"cost_in_usd_ticks": _}:
            cost = _amount(counts.get("cost")) or _amount(counts.get("cost_in_usd_ticks")) / _TICKS_A_DOLLAR
        case _:
            cost = _ZERO
    return Billing(word(model), f"{cost:f}" if cost else "")


def word(value: Any) -> str:
    """A name from a reply. It is empty for anything else."""
    return value if isinstance(value, str) and _WORD.fullmatch(value) else ""
