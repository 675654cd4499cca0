"""What signing in to a cloud gives: credentials that expire, and so are asked for at each try of a request."""

import math
import os
from collections.abc import Callable

from kavach.ai.messages import Fault
from kavach.named_tuple import NamedTuple


class Signed(NamedTuple):
    """A request's URL and headers, with credentials."""

    url: str
    headers: dict[str, str]
    secrets: tuple[str, ...] = ()  # the credentials, to be masked
    renew: "Sign | None" = None  # signs with other credentials than these, if the server rejects them


Sign = Callable[[str, dict[str, str], bytes], Signed]
"""Signs a POST of a body to a URL. It is called in a thread, so it may block. It may raise `SignInFailed`."""


class SignInFailed(Exception):
    """The error for credentials that could not be had."""

    def __init__(self, cloud: str, why: object, *, may_pass: bool, is_worth_resending: bool = True) -> None:
        """One that may pass goes to the fallbacks. One that the cloud has rejected does not, like a wrong key."""
        wait = None if is_worth_resending else math.inf
        self.fault = Fault(0, f"cannot sign in to {cloud}: {why}", transient=may_pass, wait=wait)


def variables_of(*prefixes: str) -> frozenset[tuple[str, str]]:
    """The key of a cached session, which keeps what it has read and so serves only while these stay as they are."""
    return frozenset([item for item in os.environ.items() if item[0].startswith(prefixes)])
