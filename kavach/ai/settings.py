"""Which model an ask goes to: a `Model` with its defaults filled in, under `[ai]` and `--model`."""

from collections.abc import Mapping
from decimal import Decimal

from kavach.check import models
from kavach.interp.values import Record
from kavach.named_tuple import NamedTuple

DEFAULT_MODEL = "claude-haiku-5-5"
CUSTOM = "Custom:"  # and its name, is the `provider` of a model whose provider is written in Python

PROVIDERS = {
    "anthropic": "Anthropic",
    "openai": "OpenAi",
    "compatible": "OpenAiCompatible",
    "gemini": "Gemini",
    "ollama": "Ollama",
    "bedrock": "Bedrock",
    "azure": "Azure",
    "vertex": "Vertex",
}
"""The variant of `Provider` for each word that `--model`, `Model.of` and `[ai]` take."""

_KNOWN = ", ".join(PROVIDERS)
_SPELLINGS = PROVIDERS | {variant.lower(): variant for variant in PROVIDERS.values()}


class BadSetting(Exception):
    """A setting that is out of range, or that its provider cannot honour. The message names it."""


class Price(NamedTuple):
    """The fields of a `Price`, in dollars for a million tokens."""

    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None


class Settings(NamedTuple):
    """The fields of a `Model`, with each variant as its name and `timeout` in milliseconds."""

    name: str
    effort: str | None = None
    max_tokens: int = 4096
    thinking: bool | None = None
    instructions: str | None = None
    stop: tuple[str, ...] = ()
    timeout: int = 120_000
    retries: int = 4
    api_url: str | None = None
    api_key_env: str | None = None
    extra: str | None = None
    provider: str = "Anthropic"
    reasks: int = 2
    structured: bool | None = None
    price: Price | None = None
    headers: tuple[tuple[str, str], ...] = ()  # each name is in lower case


def parse_model(text: str) -> Settings:
    """Reads `PROVIDER:NAME`. The name may hold colons of its own."""
    word, _, name = text.partition(":")
    provider = _SPELLINGS.get(word.strip().lower())
    if provider is None or not name.strip():
        raise BadSetting(
            f"`{text}` is not a model: write PROVIDER:NAME, such as `ollama:qwen3`; the providers are {_KNOWN}"
        )
    return Settings(name.strip(), provider=provider)


def lineup(model: Record | None, override: str | None = None, defaults: Mapping[str, str] = {}) -> list[Settings]:
    """The model to ask, then its fallbacks in the order that they are tried."""
    if override is None:
        return [_from_defaults(defaults)] if model is None else _with_fallbacks(model)
    chosen = parse_model(override)
    if model is None:
        return [chosen]
    cleared = _from_record(model)._replace(api_url=None, api_key_env=None, extra=None, effort=None, thinking=None)
    return [cleared._replace(provider=chosen.provider, name=chosen.name, price=None, headers=())]


def header_fields(headers: Mapping[str, str], source: str) -> dict[str, str]:
    """The headers with their names in lower case. Raises `BadSetting` for one that must not be sent."""
    from kavach.net.http import NoResponse, checked_headers

    try:
        fields = {name.lower(): value for name, value in checked_headers(headers)}
    except NoResponse as error:
        raise BadSetting(f"in {source}, {error}") from None
    if "host" in fields:  # a shared front end would pass the key on to that host
        raise BadSetting(f"in {source}, the header `host` follows from the address, and cannot be set")
    return fields


def _with_fallbacks(model: Record) -> list[Settings]:
    if not model.get("fallbacks"):
        return [_from_record(model)]
    found, pending = [], [model]
    while pending:
        record = pending.pop()
        found.append(_from_record(record))
        pending += reversed(record.get("fallbacks"))
    return [_without_openais_key(each, found) for each in found]


def _without_openais_key(model: Settings, lineup: list[Settings]) -> Settings:
    """Both APIs look in `OPENAI_API_KEY`. Beside an `OpenAi` model that uses it, it goes to no other address."""
    if model.provider != "OpenAiCompatible" or model.api_key_env or not model.api_url:
        return model
    owners = [each.api_url for each in lineup if each.provider == "OpenAi" and not each.api_key_env]
    return model._replace(api_key_env="") if owners and model.api_url not in owners else model


def _from_record(model: Record) -> Settings:
    given = {name: value for name, value in zip(model.indexes, model, strict=True) if value is not None}
    del given["fallbacks"]
    for name in given.keys() & {"effort", "provider"}:
        given[name] = CUSTOM + given[name][0] if given[name] else given[name].variant.name
    if "timeout" in given:
        given["timeout"] = given["timeout"].get("ms")
    if "stop" in given:
        given["stop"] = tuple(given["stop"])
    if "price" in given:
        given["price"] = Price(*map(given["price"].get, Price._fields))
    if "headers" in given:
        given["headers"] = tuple(header_fields(given["headers"], "`headers`").items())
    for name, value in given.items():
        if wrong := models.problem(name, value):
            raise BadSetting(wrong)
    return Settings(**given)


def _from_defaults(defaults: Mapping[str, str]) -> Settings:
    word = defaults.get("provider", "anthropic")
    provider = _SPELLINGS.get(word.lower())
    if provider is None:
        raise BadSetting(f"`[ai]` has the unknown `provider` `{word}`: the providers are {_KNOWN}")
    name = defaults.get("model", DEFAULT_MODEL if provider == "Anthropic" else "")
    if not name.strip():
        raise BadSetting(f"`[ai]` needs a `model` for the provider `{word}`")
    if wrong := models.problem("api_url", defaults.get("api_url")):
        raise BadSetting(f"in `[ai]`, {wrong}")
    return Settings(name, api_url=defaults.get("api_url"), provider=provider)
