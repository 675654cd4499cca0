"""How each sender signs a webhook. All use HMAC-SHA-256, over the raw body and perhaps a prefix from the headers."""

import hmac
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

TOLERANCE_SECONDS = 300
_SECONDS = re.compile("[1-9][0-9]{0,11}")

Headers = Mapping[str, str]
"""With names in lower case, and values read as Latin-1."""


class Claim(NamedTuple):
    """What a request's headers say. None of it is true until a signature fits."""

    signatures: Sequence[str]
    prefix: str = ""  # that is signed before the body
    timestamp: str | None = None  # None in a scheme that has none
    id: str | None = None  # of the delivery, if the prefix holds one


class Forged(Exception):
    """A request is not known to be its sender's. The message is for the operator, and holds nothing of the request."""


class Signing(NamedTuple):
    """One sender's way to sign."""

    header: str  # that holds the signatures
    claim: Callable[[Headers], Claim]
    spell: Callable[[bytes], str]  # a signature, as the header has it
    key: Callable[[str], bytes] = str.encode  # from a secret. Raises `ValueError`

    def verify(self, keys: Sequence[bytes], headers: Headers, body: bytes, now: float) -> Claim:
        """Raises `Forged`. It signs the body whatever the headers hold, so that all refusals take as long."""
        claim = self.claim(headers)
        signed = claim.prefix.encode("latin-1") + body
        right = [self.spell(hmac.digest(key, signed, "sha256")).encode() for key in keys]
        fits = [hmac.compare_digest(given.encode("latin-1"), each) for given in claim.signatures for each in right]
        if not any(claim.signatures):
            raise Forged(f"it has no signature in `{self.header}`")
        if not any(fits):
            raise Forged("its signature does not fit. The secret may be wrong, or a proxy may have changed the body")
        if claim.id == "" or (claim.timestamp is not None and not _SECONDS.fullmatch(claim.timestamp)):
            raise Forged("its id or its timestamp is missing or malformed")
        if claim.timestamp and abs(age := now - int(claim.timestamp)) > TOLERANCE_SECONDS:
            when = f"{abs(age):,.0f} seconds {'old' if age > 0 else 'ahead'}"
            raise Forged(f"its timestamp is {when}. It may be a replay, or a clock may be wrong")
        return claim


def _standard(headers: Headers) -> Claim:
    brand = "webhook" if "webhook-signature" in headers else "svix"
    id, timestamp, signatures = [headers.get(f"{brand}-{name}", "") for name in ("id", "timestamp", "signature")]
    return Claim(signatures.split(" "), f"{id}.{timestamp}.", timestamp, id)


def _standard_key(secret: str) -> bytes:
    text = secret.removeprefix("whsec_")
    return b64decode(text + "=" * (-len(text) % 4), validate=True)


def _stripe(headers: Headers) -> Claim:
    items = [item.partition("=") for item in headers.get("stripe-signature", "").split(",")]
    timestamp = next((value for name, _, value in items if name == "t"), "")
    return Claim([value for name, _, value in items if name == "v1"], f"{timestamp}.", timestamp)


def _github(headers: Headers) -> Claim:
    return Claim([headers.get("x-hub-signature-256", "")])


def _slack(headers: Headers) -> Claim:
    timestamp = headers.get("x-slack-request-timestamp", "")
    return Claim([headers.get("x-slack-signature", "")], f"v0:{timestamp}:", timestamp)


STANDARD = Signing("webhook-signature", _standard, lambda mac: f"v1,{b64encode(mac).decode()}", _standard_key)
STRIPE = Signing("Stripe-Signature", _stripe, bytes.hex)
GITHUB = Signing("X-Hub-Signature-256", _github, lambda mac: f"sha256={mac.hex()}")
SLACK = Signing("X-Slack-Signature", _slack, lambda mac: f"v0={mac.hex()}")
