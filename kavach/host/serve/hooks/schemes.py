"""What each sender's signed body means: a delivery with an id, or a handshake that only wants an answer.

Nothing here reads a header that is not signed. `Content-Type` is one: whoever passed a delivery on with another type
could have its id used up by a misreading. So the body's own first bytes say whether it is a form.
"""

from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import parse_qsl

from kavach.data.json_text import Tree
from kavach.host.serve.exchange import parsed
from kavach.host.serve.hooks import signatures
from kavach.host.serve.problems import Problem

_LONGEST_ID = 255
_MOST_FORM_FIELDS = 1_000


class Delivery(NamedTuple):
    """What a handler is to get. A repeat has the same `id`."""

    tree: Tree
    id: str


class Handshake(NamedTuple):
    """A sender's test of the address, which makes no event."""

    reply: str = ""


class Scheme(NamedTuple):
    """One kind of `Webhook`. `read` takes a body and the id that was signed with it, and raises `Problem`."""

    signing: signatures.Signing
    read: Callable[[bytes, str | None], Delivery | Handshake]
    wants_empty_200: bool = False  # in place of a 202
    has_timestamp: bool = True


def _delivery(tree: Tree, id: Tree, body: bytes) -> Delivery:
    """One with no id that can be a key is known by its bytes."""
    is_usable = isinstance(id, str) and 0 < len(id) <= _LONGEST_ID
    return Delivery(tree, id if is_usable else f"sha256:{sha256(body).hexdigest()}")


def _member(tree: Tree, name: str) -> Tree:
    return tree.get(name) if isinstance(tree, dict) else None


def _form(body: bytes) -> Tree:
    """The JSON in its field `payload`, if it has that. Otherwise its fields, as an object of texts."""
    try:
        fields = dict(parse_qsl(body.decode(), True, errors="strict", max_num_fields=_MOST_FORM_FIELDS))
    except ValueError:
        raise Problem(400, f"the body is no form of up to {_MOST_FORM_FIELDS:,} fields in UTF-8") from None
    return parsed(fields["payload"].encode()) if "payload" in fields else fields


def _standard(body: bytes, id: str | None) -> Delivery:
    return _delivery(parsed(body), id, body)


def _stripe(body: bytes, _: str | None) -> Delivery:
    tree = parsed(body)
    return _delivery(tree, _member(tree, "id"), body)


def _github(body: bytes, _: str | None) -> Delivery | Handshake:
    tree = _form(body) if body.startswith(b"payload=") else parsed(body)
    return Handshake() if _member(tree, "zen") and _member(tree, "hook_id") else _delivery(tree, None, body)


def _slack(body: bytes, _: str | None) -> Delivery | Handshake:
    tree = parsed(body) if body.lstrip().startswith(b"{") else _form(body)
    if _member(tree, "type") == "url_verification" and isinstance(challenge := tree.get("challenge"), str):
        return Handshake(challenge)
    if _member(tree, "ssl_check"):
        return Handshake()
    if isinstance(tree, dict):
        tree.pop("token", None)  # the app's older credential, which would be stored and shown with the event
    return _delivery(tree, _member(tree, "event_id"), body)


SCHEMES = {
    "standard": Scheme(signatures.STANDARD, _standard),
    "stripe": Scheme(signatures.STRIPE, _stripe),
    "github": Scheme(signatures.GITHUB, _github, has_timestamp=False),
    "slack": Scheme(signatures.SLACK, _slack, wants_empty_200=True),
}
