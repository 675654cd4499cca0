"""Looks sellers and models up in `genai-prices`, without the quarter of a second that importing it takes.

That time goes to pydantic and an HTTP client, which the package needs only to download newer lists, and to building
thousands of entries. So its own files run here as private modules, in which pydantic is only named, and each entry that
is found stays in the user's cache until one of those files changes. The package's code still works out every price.

The package itself answers in a process that has imported it, which may have given it another list, and whenever the
private modules fail, as they would if a later release used pydantic for more.
"""

from __future__ import annotations

import builtins
import os
import pickle
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from threading import RLock
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeVar

from kavach.cache import Cache, fingerprint
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Usage

T = TypeVar("T")
Modules = Callable[[str], ModuleType]
"""Gives a module of the package, by its last name."""

_PACKAGE = "genai_prices"
_KAVACH = os.path.dirname(os.path.dirname(__file__))
_SCHEMA_PARTS = ("ConfigDict", "Discriminator", "Field", "Tag", "TypeAdapter")
_loading = RLock()


class Listing(NamedTuple):
    """A model's entry in a seller's list, and the class in which its prices take a request's counts."""

    seller: str
    model: ModelInfo
    usage: type[Usage]


def listing(seller: str | None, name: str) -> Listing | None:
    """With no seller, the name chooses its maker's list."""
    return _answer(_find_listing, seller, name)


def seller_at(host: str) -> str | None:
    return _answer(_find_seller, host)


def _find_listing(modules: Modules, seller: str | None, name: str) -> Listing | None:
    try:
        found, model = modules("data_snapshot").get_snapshot().find_provider_model(name, None, seller, None)
    except LookupError:
        return None
    usage = modules("types").Usage
    with suppress(ValueError):  # a trial, so that no entry is kept which the private modules cannot price
        model.get_prices(datetime.now(UTC)).calc_price(usage(input_tokens=1, output_tokens=1))
    return Listing(found.id, model, usage)


def _find_seller(modules: Modules, host: str) -> str | None:
    sellers = modules("data_snapshot").get_snapshot().providers
    return next((each.id for each in sellers if re.match(each.api_pattern, f"https://{host}/")), None)


def _answer(find: Callable[..., T], *question: str | None) -> T:
    if _PACKAGE not in sys.modules:
        with suppress(Exception):
            return _cached(find, question)
    return find(lambda name: import_module(f"{_PACKAGE}.{name}"), *question)


def _cached(find: Callable[..., T], question: tuple[str | None, ...]) -> T:
    version = fingerprint(_folder())
    cache, key = Cache(), (find.__name__, version, fingerprint(_KAVACH), *question)
    if kept := cache.get(key):
        _private("types")  # where pickle finds the classes
        answer: T = pickle.loads(kept)
    else:
        answer = find(_private, *question)
        if fingerprint.__wrapped__(_folder()) == version:  # or else it was upgraded while this process ran
            cache.put(key, pickle.dumps(answer))
    return answer


def _folder() -> str:
    spec = find_spec(_PACKAGE)
    assert spec and spec.origin
    return os.path.dirname(spec.origin)


def _private(name: str) -> ModuleType:
    """Runs one of the package's files, once, under a name that no `import` elsewhere asks for."""
    full_name = f"_kavach_{_PACKAGE}_{name}"
    with _loading:
        if full_name not in sys.modules:
            spec = spec_from_file_location(full_name, os.path.join(_folder(), f"{name}.py"))
            assert spec and spec.loader
            sys.modules[full_name] = module = module_from_spec(spec)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[full_name]
                raise
        return sys.modules[full_name]


def _import(name: str, scope: Any = None, _: Any = None, names: Sequence[str] = (), level: int = 0) -> object:
    """What an `import` does in a private module."""
    if name == "pydantic":
        return SimpleNamespace(**dict.fromkeys(_SCHEMA_PARTS, lambda *_, **__: object()))
    if not level and name.partition(".")[0] != _PACKAGE:
        return __import__(name, scope, None, names)
    if last_name := name.removeprefix(_PACKAGE).removeprefix("."):
        return _private(last_name)
    return SimpleNamespace(**{each: _private(each) for each in names})
