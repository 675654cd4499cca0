"""Where a model's requests go, and the key that goes with them. Both come from the model and the environment."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from kavach.ai import providers
from kavach.ai.providers.wire import Service
from kavach.ai.settings import BadSetting, Settings
from kavach.interp.errors import SECRET

_SHORT_KEY = 8


class MissingKey(Exception):
    """Its one argument is the variable that is not set."""


class Endpoint(NamedTuple):
    base: str  # with no `/v1` or slash at the end
    key: str | None
    sign: Callable[[str, dict[str, str], bytes], dict[str, str]] | None = None
    """Gives the headers to POST a body to a URL with. It is called for each try, in a thread, so it may block."""
    secrets: tuple[str, ...] = ()  # more to mask in a server's words, beside the key

    def url(self, path: str) -> str:
        return self.base + path


def find(model: Settings, service: Service) -> Endpoint:
    base, is_loopback = _base(*_address(model, service), service.bare_port)
    variable = model.api_key_env or service.key_variable
    key = _variable(variable)
    if not key and service.needs_key and not is_loopback:
        raise MissingKey(variable)
    if not (key.isascii() and key.isprintable()):
        raise BadSetting(f"the key in {variable} holds a line break or a character that is not ASCII")
    return Endpoint(base, key or None)


def without_key(text: str, model: Settings) -> str:
    """Masks the model's key in words that came from a server, as it is or as a URL or JSON would spell it."""
    provider = providers.find(model.provider)
    key = _variable(model.api_key_env or provider.SERVICE.key_variable) if provider else ""
    if not key:
        return text
    in_json = key.replace("\\", "\\\\").replace('"', '\\"')
    spellings = {key, quote(key, safe="", errors="replace"), in_json, in_json.replace("/", "\\/")}
    pattern = "|".join([re.escape(spelling) for spelling in sorted(spellings, key=len, reverse=True)])
    # A stand-in key such as `x` would otherwise be found inside every other word.
    return re.sub(rf"(?<![\w-])(?:{pattern})(?![\w-])" if len(key) < _SHORT_KEY else pattern, SECRET, text)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _address(model: Settings, service: Service) -> tuple[str, str]:
    """The address as given, and what to call the place that gave it."""
    if model.api_url:
        return model.api_url.strip(), "`api_url`"
    for variable in service.url_variables:
        if address := _variable(variable):
            return address, variable
    return service.url, "the default address"


@lru_cache(maxsize=64)
def _base(address: str, source: str, bare_port: int | None) -> tuple[str, bool]:
    """The base, and whether it is on this machine. The message leaves the address out, as it may hold a password."""
    bad = BadSetting(f"{source} must be a base address such as `https://example.com`, with no query")
    try:
        if "://" not in address and bare_port is not None:
            parts = urlsplit(f"http://127.0.0.1{address}" if address.startswith(":") else f"http://{address}")
            parts = parts if parts.port else parts._replace(netloc=f"{parts.netloc}:{bare_port}")
        else:
            parts = urlsplit(address)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.port == 0:
            raise bad
    except ValueError:
        raise bad from None
    base = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/v1')}"
    return base, _is_loopback(parts.hostname)


def _is_loopback(host: str) -> bool:
    from ipaddress import ip_address

    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
