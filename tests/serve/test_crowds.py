"""Many clients on one event's stream, of which some come late and one stops reading."""

import asyncio
import re
import socket
import threading
from contextlib import ExitStack

import pytest

from kavach.host.serve.streams import MOST_BEHIND, Reader
from tests.ai.fake_server import FakeServer
from tests.ai.test_requests import END, HEAD, START, events, piece
from tests.desk import eventually
from tests.serve.served import Project
from tests.ui.chatting import Message

PROGRAM = """
use std.agents

agent Desk {
    model Model(name: "claude-haiku-5-5")
    can Ai
    on talk(text: String) -> Int ! Error { (try ask<String>(text)).len() }
}

fn main() { agents.serve(Desk.start()) }
"""


class Client:
    """Reads only when it is told to."""

    def __init__(self, desk, location):
        self.socket = socket.socket()
        self.socket.settimeout(60)
        self.socket.connect(("127.0.0.1", int(desk.url.rpartition(":")[2])))
        head = f"GET {location}/stream HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {desk.tokens['shop']}"
        self.socket.sendall(f"{head}\r\n\r\n".encode())
        self.heard = bytearray()
        assert self.reads_up_to(b"event: state")

    def reads_up_to(self, mark):
        """False if the connection ends first."""
        start = 0
        while self.heard.find(mark, start) < 0:
            start = max(len(self.heard) - len(mark), 0)
            if not (more := self.socket.recv(1 << 20)):
                return False
            self.heard += more
        return True

    @property
    def text(self):
        return b"".join(re.findall(rb'"text":"([^"]*)"', self.heard)).decode()


@pytest.fixture
def talk(kavach, monkeypatch):
    """Sends a chat's message, whose model says each list in turn. Gives it, how to join, and how to go on."""

    def start(*parts, in_cluster=False):
        turns = threading.Semaphore(0)

        async def answer(exchange):
            exchange.writer.write(HEAD + START)
            for texts in parts:
                await asyncio.to_thread(turns.acquire, timeout=60)
                exchange.writer.write(events(*map(piece, texts)))
            exchange.writer.write(events(*END))
            exchange.writer.close()

        def join():
            client = Client(desk, location)
            stack.callback(client.socket.close)
            return client

        fake = stack.enter_context(FakeServer(answer))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
        desk = stack.enter_context(Project(kavach, PROGRAM, in_cluster).serving())
        message = Message(stack.enter_context(desk.page("shop")), "Desk.talk", text="Go.").send()
        location = f"/events/{message.news()['event']}"
        eventually(lambda: fake.requests)
        return message, join, turns.release

    with ExitStack() as stack:
        yield start


def test_each_client_hears_all_in_order_whenever_it_comes_and_whoever_leaves(talk, in_cluster):
    words = [f"{n};" for n in range(900)]
    message, join, go_on = talk(words[:300], words[300:600], words[600:], in_cluster=in_cluster)
    first, early = join(), [join() for _ in range(10)]
    go_on()
    assert first.reads_up_to(b"299;")
    first.socket.close()
    message.once(lambda news: news["draft"] == "".join(words[:300]))
    go_on()
    late = [join() for _ in range(10)]
    message.once(lambda news: news["draft"] == "".join(words[:600]))
    go_on()
    for client in early + late:
        assert client.reads_up_to(b'"state":"done"')
        assert client.text == "".join(words)
        assert re.findall(rb"event: (?!text)(\w+)", client.heard) == [b"state", b"call", b"end"]


def test_a_client_that_stops_reading_is_dropped_and_can_come_again(talk):
    megabytes = [["x" * 1_000_000 + f"{n};"] for n in range(14)]  # the system's buffers take some
    _, join, go_on = talk(*megabytes, ["over"])
    stalled, reading = join(), join()
    for n in range(len(megabytes)):
        go_on()
        assert reading.reads_up_to(b"x%d;" % n)
    assert not stalled.reads_up_to(b"x13;")
    again = join()
    go_on()
    for client in (reading, again):
        assert client.reads_up_to(b'"state":"done"')
        assert client.text == "".join([text for (text,) in megabytes]) + "over"


def test_a_client_is_dropped_only_if_it_takes_nothing_for_three_beats():
    async def beats_until_dropped(takes):
        dropped = []
        reader = Reader(lambda: dropped.append(True))
        reader.put([b"x" * 2 * MOST_BEHIND])  # a long past is no falling behind
        reader.put([b"x"])
        writes = reader.writes()
        for beat in range(1, 10):
            reader.beat()
            if dropped:
                return beat
            if takes:
                assert await anext(writes)
        return None

    assert asyncio.run(beats_until_dropped(takes=False)) == 3
    assert asyncio.run(beats_until_dropped(takes=True)) is None
