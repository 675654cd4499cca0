"""The `retries:` of `std.http`: which requests are sent again, and what is known of one after its last try.

All tries are inside one call. So an agent's rules judge and count it once, and its journal has one outcome.
"""

from collections.abc import Callable
from random import SystemRandom

from kavach.check.retries import KEY_HEADERS, MOST_RETRIES, NEEDS_KEY, SAFE_METHODS, TOO_MANY, needs_key
from kavach.interp.effects import may_have_happened
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks import tasks
from kavach.interp.values import Record
from kavach.net.http import NoResponse, Request, leaves_in_doubt
from kavach.net.waits import LONGEST_WAIT, backoff, wait_asked

_CHANCE = SystemRandom().random  # the `random` module's own sequence is the host's
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_STILL_AT_WORK = 409  # as a server answers a repeat of a key whose first request has not ended


class Retries:
    """The tries that are left to one request and its redirects."""

    def __init__(self, request: Request, most: int) -> None:
        if not 0 <= most <= MOST_RETRIES:
            raise Panic(TOO_MANY)
        has_key = any(name.lower() in KEY_HEADERS and value.strip() for name, value in request.headers.items())
        if needs_key(request.method) and not has_key:
            raise Panic(NEEDS_KEY[0], hint=NEEDS_KEY[1])
        self._most, self._made = most, 0
        self._has_key = has_key
        self._has_effect = request.method not in SAFE_METHODS
        self._is_unsure = False  # whether a try may have been carried out

    def run(self, send: Callable[[], Record], chance: Callable[[], float] = _CHANCE) -> Record:
        """The last try's `Response` or `HttpError`. Only a success tells what became of an earlier try."""
        while True:
            try:
                response = send()
            except Failure as failure:
                kind, cause = failure.cause.variant.name, failure.__context__
                is_lasting = kind not in ("Unreachable", "Unknown") or (isinstance(cause, NoResponse) and cause.lasting)
                if is_lasting or not self._wait(None, chance):
                    if self._is_unsure and kind == "Unreachable":
                        why = f"an earlier try may have been carried out, and at the last {failure.cause[0]}"
                        raise Failure(make("std.http.HttpError.Unknown", why)) from None
                    raise
                self._is_unsure |= kind == "Unknown"
                continue
            status = response.get("status")
            is_transient = status in _TRANSIENT or (status == _STILL_AT_WORK and self._is_unsure and self._has_key)
            now = current_machine().clock.now_ms() / 1000
            if not (is_transient and self._wait(wait_asked(response.get("headers"), now), chance)):
                if self._is_unsure and status >= 400 and self._has_effect:
                    may_have_happened()
                return response
            self._is_unsure |= leaves_in_doubt(status)

    def _wait(self, asked: float | None, chance: Callable[[], float]) -> bool:
        """False at once if there is to be no further try."""
        if self._made == self._most or (asked or 0) > LONGEST_WAIT:
            return False
        tasks.sleep(backoff(self._made, chance) if asked is None else asked)
        self._made += 1
        return True
