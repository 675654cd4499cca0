"""Which requests of `std.http` may have `retries:`. The checker refuses what is written out, and a run the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kavach.check import tree

if TYPE_CHECKING:
    from kavach.check.symbols import Function
    from kavach.check.world import World

MOST_RETRIES = 10
KEY_HEADERS = ("idempotency-key", "x-idempotency-key")
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
TOO_MANY = f"`retries` must be from 0 to {MOST_RETRIES}"
NEEDS_KEY = (
    "this request has `retries` but no `Idempotency-Key` header, so a second try could repeat its effect",
    "if the server honours that header, give it a value that is not empty. Otherwise remove `retries`",
)


def needs_key(method: str) -> bool:
    """Whether HTTP lets a request with this method do more when it comes twice."""
    return method.upper() not in (*SAFE_METHODS, "PUT", "DELETE")


def check_retries(world: World, function: Function, args: list[tree.Expr]) -> None:
    """For a call of a function of `std.http`."""
    given = {param.name: arg for param, arg in zip(function.params, args, strict=False)}
    if not (isinstance(retries := given.get("retries"), tree.Value) and retries.value):
        return
    method = _text(given["method"]) if "method" in given else function.name.partition("_")[0]
    if not (isinstance(retries.value, int) and 0 < retries.value <= MOST_RETRIES):
        world.error(TOO_MANY, retries.span)
    elif method is not None and needs_key(method) and _lacks_key(given["headers"]):
        world.error(NEEDS_KEY[0], retries.span, NEEDS_KEY[1])


def _lacks_key(headers: tree.Expr) -> bool:
    if not isinstance(headers, tree.MakeMap):
        return isinstance(headers, tree.Default)
    return all(name is not None and name.lower() not in KEY_HEADERS for name in map(_text, headers.items[::2]))


def _text(node: tree.Expr) -> str | None:
    return node.value if isinstance(node, tree.Value) and isinstance(node.value, str) else None
