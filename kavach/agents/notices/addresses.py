"""Apprise addresses: how they are read from a variable, and how a message is sent to one.

An address is a secret, and Apprise gives the cause of a failure only to its log, where it may quote any part of the
address. So what it logs in our calls reaches no handler, and is shown only with each of those parts masked.
"""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.utils.parse import parse_urls

from kavach.agents.notices.messages import Message, as_markdown
from kavach.agents.stores import StoreError
from kavach.agents.wording import clipped, one_line

_READ_SECONDS = 20.0  # with Apprise's 4, a slow receiver would get each message again and again
_MOST_PARTIAL_SENDS = 3
_LONGEST_CAUSE = 200
_logged: ContextVar[list[str] | None] = ContextVar("logged", default=None)


class Address:
    """One place to which a role's notices go. One thread at a time may send to it."""

    def __init__(self, name: str, text: str, service: NotifyBase) -> None:
        self.name = name  # which shows no part of it
        self._takes_text = service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT
        longest = 0 if service.body_max_line_count else service.body_maxlen or sys.maxsize
        self.room: int = longest if self._takes_text else longest // 2  # for plain text, to which markup adds
        self._text = text
        self._apprise = Apprise([service], asset=service.asset)
        self._last: Message | None = None
        self._have_it: set[str] = set()  # the recipients that `_last` reached in earlier sends
        self._reached: set[str] = set()
        self._partial_sends = 0
        self._follow_recipients(service)

    def send(self, message: Message) -> tuple[bool, str]:
        """Whether it counts as sent, and what went wrong if anything did.

        An address may name several recipients. One that keeps failing is given up, so the others are left in peace.
        """
        self._have_it = self._have_it | self._reached if message == self._last else set()
        self._last, self._reached = message, set()
        kind = NotifyType.WARNING if message.is_urgent else NotifyType.INFO
        body = message.body if self._takes_text else as_markdown(message.body)
        format = NotifyFormat.TEXT if self._takes_text else NotifyFormat.MARKDOWN
        with _catching_logs() as said:
            is_sent = bool(self._apprise.notify(body, message.title, kind, format))
        self._partial_sends += bool(self._reached or self._have_it)
        cause = "" if is_sent else masked(said[0] if said else "it gave no reason", self._text)
        if is_sent or self._partial_sends >= _MOST_PARTIAL_SENDS:
            self._last, self._partial_sends = None, 0
            return True, cause
        return False, cause

    def _follow_recipients(self, service: Any) -> None:
        """Apprise itself remembers whom it has reached only for the length of one call."""
        is_delivered, mark_delivered = service.is_delivered, service.mark_delivered

        def mark(key: object, *args: Any, **named: Any) -> None:
            self._reached.add(repr(key))
            mark_delivered(key, *args, **named)

        service.mark_delivered = mark
        service.is_delivered = lambda key, *args, **named: (
            repr(key) in self._have_it or is_delivered(key, *args, **named)
        )


def addresses_in(variable: str, role: str) -> list[Address]:
    """Raises `StoreError` unless the variable is set, and each address in it can be used."""
    if not (text := os.environ.get(variable, "").strip()):
        raise StoreError(f"`[notify]` needs an address for `{role}` in the variable {variable}, or in `.env`")
    found: list[str] = parse_urls(text)  # type: ignore[no-untyped-call]
    if not re.match(r"[A-Za-z0-9]+://", text):
        raise StoreError(
            f"{variable}, which `[notify]` has for `{role}`, must begin as an address does, as in `slack://`"
        )
    names = [f"address {place} in {variable}" for place in range(1, len(found) + 1)]
    names = names if len(found) > 1 else [f"the address in {variable}"]
    return [Address(name, each, _service(each, name, role)) for name, each in zip(names, found, strict=True)]


def _service(text: str, name: str, role: str) -> NotifyBase:
    """Apprise only warns of a recipient or an option that it leaves out. Here that is an error too."""
    asset = AppriseAsset(
        app_id="Kavach",
        app_desc="Kavach",
        image_url_mask="",  # or messages would show pictures from Apprise's site
        image_url_logo="",
        async_mode=False,  # with the next, it sends in our thread. Its own would keep the process from ending
        service_timeout=0,
        http_redirects=False,  # a redirect turns a POST into a GET, which would count as sent
    )
    with _catching_logs() as said:
        try:
            service = Apprise.instantiate(text, asset, suppress_exceptions=False)
        except Exception as error:  # each service raises what it likes
            said.insert(0, str(error) or "it is not complete")
        else:
            if service is not None and not said:
                if service.socket_read_timeout == NotifyBase.socket_read_timeout:
                    service.socket_read_timeout = _READ_SECONDS
                return service
            if service is None:
                said.insert(0, _why_unread(text))
    raise StoreError(f"{name}, which `[notify]` has for `{role}`, cannot be used: {masked(said[0], text)}")


def _why_unread(text: str) -> str:
    """Apprise's own words show the first and last letters of each secret."""
    from apprise.manager_plugins import NotificationManager

    scheme = text.partition("://")[0].lower()
    services = NotificationManager()  # type: ignore[no-untyped-call]
    if scheme in ("http", "https"):
        return f"a plain webhook is written with `json{scheme[4:]}://` in place of `{scheme}://`"
    if scheme not in services:
        return f"Apprise has no service `{scheme}://`"
    if not services[scheme].enabled:
        return f"`{scheme}://` needs a Python package that is not installed"
    return f"it does not have the form that Apprise gives for `{scheme}://`"


def masked(words: str, address: str) -> str:
    """The words on one line, without any part of the address but its scheme and the names of its options."""
    rest = re.sub(r"(?<=[?&])[\w+:-]+=", "", address.partition("://")[2])
    parts = {part for text in (rest, unquote(rest)) for part in re.split(r"[\s/:@?&=,;#]+", text) if part}
    patterns = [
        re.escape(part) if len(part) > 3 else rf"(?<!\w){re.escape(part)}(?!\w)"
        for part in sorted(parts, key=len, reverse=True)
    ]
    hidden = re.sub("|".join(patterns), "***", words, flags=re.IGNORECASE) if patterns else words
    return clipped(one_line(hidden).rstrip("."), _LONGEST_CAUSE)


@contextmanager
def _catching_logs() -> Iterator[list[str]]:
    """Gives the warnings and errors that are logged inside."""
    for name in ("apprise", "urllib3.connection", "urllib3.connectionpool"):
        logging.getLogger(name).addFilter(_unless_ours)
    said: list[str] = []
    token = _logged.set(said)
    try:
        yield said
    finally:
        _logged.reset(token)


def _unless_ours(record: logging.LogRecord) -> bool:
    said = _logged.get()
    if said is not None and record.levelno in (logging.WARNING, logging.ERROR):
        said.append(record.getMessage())
    return said is None
