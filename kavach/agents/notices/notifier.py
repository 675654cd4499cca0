"""Sends one agent's notices, from threads of its own, so that no event waits for a receiver.

One thread tends the outbox, and each send has another, so an address that hangs holds up no other. A notice leaves the
store only after it was sent. So a crash in between repeats it, and none loses it.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from math import inf
from time import monotonic, sleep
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from kavach.agents.config import AgentConfig
from kavach.agents.notices.folder import FolderConnection
from kavach.agents.notices.messages import Message, message_of
from kavach.agents.notices.outbox import Connection, Outbox
from kavach.agents.notices.pace import Pace
from kavach.agents.stores import StoreError
from kavach.agents.stores.sqlite import FILE_NAME
from kavach.agents.wording import one_line
from kavach.interp.console import Console
from kavach.interp.errors import Exit
from kavach.interp.tasks.tasks import in_thread

if TYPE_CHECKING:
    from kavach.agents.notices.addresses import Address

T = TypeVar("T")

_LOOK_SECONDS = 0.5
_TIDY_SECONDS = 60
_LONGEST_SEND_SECONDS = 120  # a receiver that trickles trips no timeout of a socket
_CLOSING_SECONDS = 8
_REST = 50  # times as long as a look for trouble took, until the next


class _Send(NamedTuple):
    """A message on its way."""

    outcome: Future[tuple[bool, str]]
    batch: int
    began: float


class _Route:
    """One address of one role, and how it is doing."""

    def __init__(self, role: str, place: int, address: Address) -> None:
        self.role, self.place, self.address = role, place, address
        self.pace = Pace()
        self.send: _Send | None = None
        self.told: int | None = None  # the batch that it has had, while that is still in the store
        self.is_down = self.has_had_last_try = False


class Notifier:
    """The sender of an agent's notices. In a cluster each worker has one, and one at a time has the turn."""

    def __init__(self, config: AgentConfig, addresses: Mapping[str, Sequence[Address]], console: Console) -> None:
        assert config.deployment.notify is not None
        self._agent, self._folder, self._page = config.name, config.settings.folder, config.deployment.notify.page
        self._console = console
        self._roles = {role: len(found) for role, found in addresses.items()}
        self._routes = [_Route(role, *each) for role, found in addresses.items() for each in enumerate(found)]
        self._thread: threading.Thread | None = None
        self._woken = threading.Event()
        self._ends = inf  # once it is closing
        self._look_at = self._tidy_at = 0.0
        self._keeps_requests = True

    def start_in_folder(self, now: int, is_durable: bool) -> None:
        """Unless the agent `is_durable`, its requests end with this process."""
        self._keeps_requests = is_durable
        self.start(FolderConnection(os.path.abspath(os.path.join(self._folder, FILE_NAME)), now))

    def start(self, store: Connection) -> None:
        self._thread = threading.Thread(target=self._work, args=[store], name="kavach notices", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Gives what is due one try, for a few seconds at most. What is left stays in the store."""
        if thread := self._thread:
            self._ends = monotonic() + _CLOSING_SECONDS
            self._woken.set()
            in_thread(lambda: thread.join(_CLOSING_SECONDS + 1))

    def _work(self, store: Connection) -> None:
        outbox, has_warned = None, False
        while True:
            self._woken.clear()
            is_closing = self._ends < inf
            try:
                outbox = outbox or self._take_turn(store)
                if outbox:
                    self._tend(store, outbox, is_closing)
                has_warned = False
            except StoreError as error:
                store.close()
                if not has_warned:
                    self._say(f"warning: agent `{self._agent}` sends no notices for now: {error}")
                outbox, has_warned = None, True
            sending = [route for route in self._routes if route.send]
            if is_closing and not (outbox and sending and monotonic() < self._ends):
                break
            self._woken.wait(_LOOK_SECONDS)
        for route in sending:
            self._failed(route, "it has not answered yet")
        store.close()

    def _take_turn(self, store: Connection) -> Outbox | None:
        if not store.take_turn():
            return None
        outbox = Outbox(store, self._agent, self._roles)
        self._finish(outbox.adopt())
        for route in self._routes:
            route.pace.arrived(monotonic())  # whatever an earlier process has left
        self._tidy_at = monotonic() + _TIDY_SECONDS  # an event that stops again at each start is told of once
        return outbox

    def _tend(self, store: Connection, outbox: Outbox, is_closing: bool) -> None:
        outbox.has_requests = self._keeps_requests or not is_closing
        for route in self._routes:
            self._hear(outbox, route)
        self._collect(store, outbox, is_closing)
        for route in [route for route in self._routes if route.send is None and route.told is None]:
            if route.pace.has_news and not route.has_had_last_try if is_closing else route.pace.is_due(monotonic()):
                route.has_had_last_try = is_closing
                self._begin(outbox, route)
        if is_closing or monotonic() >= self._tidy_at:
            self._finish(outbox.remove_settled())
            self._tidy_at = monotonic() + _TIDY_SECONDS

    def _collect(self, store: Connection, outbox: Outbox, is_closing: bool) -> None:
        began = monotonic()
        arrivals = set(self._each(outbox.collect_trouble())) if is_closing or began >= self._look_at else None
        if arrivals is not None:
            self._look_at = 0 if arrivals else began + _REST * (monotonic() - began)
        for role, until in [*(arrivals or ()), *self._each(outbox.collect_requests())]:
            for route in [route for route in self._routes if route.role == role]:
                route.pace.arrived(monotonic(), (until - store.now()) / 1000)

    def _each(self, pages: Iterator[list[T]]) -> Iterator[T]:
        """A process that is closing keeps half of its time for sending."""
        for page in pages:
            yield from page
            if monotonic() > self._ends - _CLOSING_SECONDS / 2:
                return
            _give_way()

    def _finish(self, pages: Iterator[None]) -> None:
        for _ in pages:
            if monotonic() > self._ends:
                return
            _give_way()

    def _begin(self, outbox: Outbox, route: _Route) -> None:
        news = outbox.news(route.role, route.place)
        route.pace.taken()
        if not news.groups:
            self._finish(outbox.remove_settled(route.role, route.place))
            return
        message = message_of(news.groups, self._agent, route.role, self._page, news.is_paused, route.address.room)
        route.send = _Send(Future(), news.batch, monotonic())
        threading.Thread(target=self._send, args=[route.address, message, route.send.outcome], daemon=True).start()

    def _send(self, address: Address, message: Message, outcome: Future[tuple[bool, str]]) -> None:
        try:
            outcome.set_result(address.send(message))
        except Exception as error:  # whose words may quote the address
            outcome.set_result((False, f"Apprise raised {type(error).__name__}"))
        self._woken.set()

    def _hear(self, outbox: Outbox, route: _Route) -> None:
        """Takes in how a send went."""
        if (send := route.send) and (send.outcome.done() or monotonic() - send.began > _LONGEST_SEND_SECONDS):
            is_sent, cause = send.outcome.result() if send.outcome.done() else (False, "it does not answer")
            route.send = None
            if is_sent:
                route.told = send.batch
                self._sent(route, cause)
            else:
                self._failed(route, cause)
                self._finish(outbox.remove_settled(route.role, route.place))
        if route.told is not None:
            self._finish(outbox.remove_told(route.role, route.place, route.told))
            route.told = None

    def _sent(self, route: _Route, cause: str) -> None:
        route.pace.sent(monotonic())
        if cause:
            self._say(f"warning: a notice for {route.role} has reached only some at {route.address.name}: {cause}")
        elif route.is_down:
            self._say(f"Notices for {route.role} reach {route.address.name} again.")
        route.is_down = False

    def _failed(self, route: _Route, cause: str) -> None:
        route.pace.failed(monotonic())
        if not route.is_down:
            kept = "It is kept, and tried again while the agent runs"
            self._say(f"warning: a notice for {route.role} has not reached {route.address.name}: {cause}. {kept}")
        route.is_down, route.has_had_last_try = True, self._ends < inf

    def _say(self, words: str) -> None:
        with suppress(Exit):  # standard output is lost, which the program finds out for itself
            self._console.write_error(one_line(words) + "\n")


def _give_way() -> None:
    """Between two pages, so that the agent's own commits get the store."""
    sleep(0.02)
