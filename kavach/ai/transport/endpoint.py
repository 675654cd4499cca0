"""Finds a model's server address, API key and extra headers, in the model's settings and the environment."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import SplitResult, urlsplit

from kavach.ai import providers
from kavach.ai.providers.service import Service
from kavach.ai.providers.wire import bearer
from kavach.ai.settings import BadSetting, Settings, header_fields
from kavach.ai.transport.sign_in import Sign
from kavach.data.credentials import in_address, in_header
from kavach.data.quoting import forms_in
from kavach.data.secrets import spellings
from kavach.environment import cached_by_environment
from kavach.interp.errors import SECRET
from kavach.named_tuple import NamedTuple

_SHORT_KEY = 8
_SHORTEST_MASKED = 4
_OTHER_URL_VARIABLES = ("AWS_ENDPOINT_URL", "ANTHROPIC_VERTEX_BASE_URL")  # read beside a `Service`'s own
_API_PATH = re.compile(r"(?:/chat/completions|(?<=/v1)/(?:responses|messages|embeddings))$")  # ends a whole URL
_KEY_HEADERS = frozenset({"authorization", "x-api-key", "api-key", "x-goog-api-key"})
_ACCOUNT_HEADERS = {"OPENAI_API_KEY": {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}}
"""For the variable of a key: the headers that say which account it is used for, and the variable of each."""


class MissingKey(Exception):
    """The error for an API key that is not set. Its one argument is the variable's name."""


class Endpoint(NamedTuple):
    """A model server's address, and the credentials for it."""

    base: str  # with no slash at the end, nor the provider's usual version
    key: str | None  # for the adapter to put in its headers
    sign: Sign | None = None
    secrets: tuple[str, ...] = ()  # more to mask in a server's words, beside what `without_key` masks
    may_lack_key: bool = False  # it is on this machine, or may be a gateway that signs in by the extra headers
    replaced_version: str = ""  # the start of each path that the base has its own word for, or does without
    query: str = ""
    key_headers: Mapping[str, str] = {}  # carry a key that the adapter does not know how to send
    is_key_named: bool = False  # by the model's `api_key_env`
    extra_headers: Mapping[str, str] = {}
    certificates: bytes = b""  # to trust beside the system's, as PEM

    def url(self, path: str) -> str:
        query = self.query and ("&" if "?" in path else "?") + self.query
        return self.base + path.removeprefix(self.replaced_version) + query

    def headers(self, own: Mapping[str, str]) -> dict[str, str]:
        """All the headers of a request for which the adapter gave `own`."""
        headers = {**own, **self.key_headers}
        keyed = headers.keys() & _KEY_HEADERS
        if not self.is_key_named and self.extra_headers.keys() & {"authorization", *keyed}:
            headers = {name: value for name, value in headers.items() if name not in keyed}
        for name, value in self.extra_headers.items():
            is_list = name.endswith("-beta") and name in headers
            headers[name] = f"{value},{headers[name]}" if is_list else value
        return headers

    def knowing(self, *secrets: str) -> "Endpoint":
        """With these among its `secrets`. A short stand-in is left out, as it would be found inside other words."""
        spelled = [spelling for secret in secrets if len(secret) >= _SHORT_KEY for spelling in spellings(secret)]
        return self._replace(secrets=(*self.secrets, *spelled))

    @property
    def may_want_version(self) -> bool:
        """Whether the API's paths go without their version, though the base has none of its own."""
        return bool(self.replaced_version) and not re.search(r"/v\d", urlsplit(self.base).path)

    @property
    def has_credentials(self) -> bool:
        """Whether there is a key, or a header in its place, so that a cloud's sign-in is not wanted."""
        replacing = self.extra_headers.keys() & _KEY_HEADERS - {
            "x-api-key"
        }  # AWS's gateway takes that with a signature
        return bool(self.key or self.key_headers or self.is_key_named or replacing)


@cached_by_environment
def find(model: Settings, service: Service) -> Endpoint:
    parts = address_parts(model, service)
    has_usual = _gets_usual_variables(model, service)
    name, headers = _key_variable(model, service), dict(model.headers)
    key = variable(name)
    if not (key.isascii() and key.isprintable()):
        raise BadSetting(f"the key in {name} holds a line break or a character that is not ASCII")
    token = variable(service.token_variable) if has_usual and not key and model.api_key_env is None else ""
    if has_usual and (usual := _headers_in(service.headers_variable)):
        headers = header_fields(usual, service.headers_variable) | headers
    sources = _ACCOUNT_HEADERS.get(name, {}) if has_usual else {}
    account = {header: value for header, source in sources.items() if (value := variable(source))}
    may_sign_in = bool(headers and (given_address(model, service) or headers.keys() & _KEY_HEADERS))
    may_lack_key = is_loopback(parts) or (may_sign_in and not model.api_key_env)
    if not key and not token and service.needs_key and not may_lack_key:
        if not name:
            raise BadSetting(f"`{model.name}` needs an `api_key_env`: {service.key_variable} is another model's key")
        raise MissingKey(name)
    given, is_whole = _API_PATH.subn("", parts.path.rstrip("/"))
    path = given.removesuffix(service.version).removesuffix("/v1")
    return Endpoint(
        f"{parts.scheme}://{parts.netloc}{path}",
        key or None,
        may_lack_key=may_lack_key,
        replaced_version=service.version if service.own_version and (given or is_whole) and path == given else "",
        query=parts.query,
        key_headers=bearer(token),
        is_key_named=bool(model.api_key_env),
        extra_headers=account | headers,
    )


def _gets_usual_variables(model: Settings, service: Service) -> bool:
    """Whether the provider's variables for a token and for headers are meant for the model's address."""
    if not model.api_url:
        return True
    if model.api_key_env is not None or model.provider == "OpenAiCompatible":
        return False
    usual = given_address(model._replace(api_url=None), service)
    return usual is None or _split(*usual, service.bare_port)[:2] == address_parts(model, service)[:2]


def _headers_in(name: str) -> dict[str, str]:
    if not (text := variable(name)):
        return {}
    lines = [line.partition(":") for line in text.split("\n")]
    return {header.strip(): value.strip() for header, colon, value in lines if colon}


def header_secrets(model: Settings) -> list[tuple[str, list[str]]]:
    """Each extra header that the model may be given, with the secrets in its value."""
    provider = providers.find(model.provider)
    usual = _headers_in(provider.SERVICE.headers_variable) if provider else {}
    return [(name, in_header(name, value)) for name, value in [*usual.items(), *model.headers]]


def address_secrets(model: Settings) -> list[str]:
    """The credentials in the model's address, or in the variables that may give it one."""
    if model.api_url:
        return list(in_address(model.api_url))
    provider = providers.find(model.provider)
    names = (*provider.SERVICE.url_variables, *_OTHER_URL_VARIABLES) if provider else ()
    return [secret for name in names for secret in in_address(variable(name))]


def without_key(text: str, model: Settings) -> str:
    """Masks the model's key, and the secrets in its headers and address, in a server's words, however quoted."""
    secrets = [secret for _, found in header_secrets(model) for secret in found] + address_secrets(model)
    secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_MASKED]
    if provider := providers.find(model.provider):
        secrets += [variable(_key_variable(model, provider.SERVICE)), variable(provider.SERVICE.token_variable)]
    forms = {form: len(secret) for secret in secrets if secret for form in forms_in(text, spellings(secret))}
    # A stand-in key such as `x` would otherwise be found inside every other word.
    patterns = [
        rf"(?<![\w-]){re.escape(form)}(?![\w-])" if forms[form] < _SHORT_KEY else re.escape(form)
        for form in sorted(forms, key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), SECRET, text) if patterns else text


def variable(*names: str) -> str:
    """The value of the first of these environment variables that has one."""
    for name in names:
        if name and (value := os.environ.get(name, "").strip()):
            return value
    return ""


def _key_variable(model: Settings, service: Service) -> str:
    """Empty for a model that must be given no key."""
    if model.api_key_env is not None:
        return model.api_key_env
    first, second = service.key_variable, service.second_key_variable
    return second if second and not variable(first) and variable(second) else first


def given_address(model: Settings, service: Service) -> tuple[str, str] | None:
    """The address as given, and what to call the place that gave it."""
    if model.api_url:
        return model.api_url.strip(), "`api_url`"
    for name in service.url_variables:
        if address := variable(name):
            return address, name
    return None


def address_parts(model: Settings, service: Service) -> SplitResult:
    """Of the address as given, or else of the provider's own."""
    return _split(*(given_address(model, service) or (service.url, "the default address")), service.bare_port)


@lru_cache(maxsize=64)
def _split(address: str, source: str, bare_port: int | None) -> SplitResult:
    """The message leaves the address out, as it may hold a password."""
    bad = BadSetting(f"{source} must be a base address such as `https://example.com`, with its scheme")
    try:
        if "://" not in address and bare_port is not None:
            parts = urlsplit(f"http://127.0.0.1{address}" if address.startswith(":") else f"http://{address}")
            parts = parts if parts.port else parts._replace(netloc=f"{parts.netloc}:{bare_port}")
        else:
            parts = urlsplit(address)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise bad
    except ValueError:
        raise bad from None
    return parts


@lru_cache(maxsize=64)
def is_loopback(parts: SplitResult) -> bool:
    from ipaddress import ip_address

    try:
        return parts.hostname == "localhost" or ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False
