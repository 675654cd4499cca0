"""A request's place among the open sockets."""

import asyncio

import pytest

from kavach.net import connections
from tests.ai.fake_server import FakeServer


@pytest.mark.parametrize("ending", ["answered", "dropped"])
def test_a_request_that_is_given_up_keeps_its_place_until_the_server_ends_it(ending, monkeypatch, caplog):
    monkeypatch.setattr(connections, "_MOST_SOCKETS", 4)
    held = []

    async def scenario(fake):
        http, loop, arrived = connections.Connections(), asyncio.get_running_loop(), asyncio.Semaphore(0)

        async def hold(exchange):
            held.append((asyncio.get_running_loop(), go_on := asyncio.Event()))
            loop.call_soon_threadsafe(arrived.release)
            await go_on.wait()
            exchange.send(200, "late") if ending == "answered" else exchange.writer.close()

        async def count(exchange):
            exchange.send(200, str(sum(go_on.is_set() for _, go_on in held)))

        def send():
            return asyncio.create_task(http.exchange("POST", fake.url, [], b"", timeout_ms=60_000, limit=100))

        fake.steps = *[hold] * 4, count
        given_up = [send() for _ in range(4)]
        for _ in given_up:
            await arrived.acquire()
        for task in given_up:
            task.cancel()
        await asyncio.wait(given_up)
        assert all(task.cancelled() for task in given_up)
        after = send()
        assert not (await asyncio.wait([after], timeout=0.05))[0]
        server_loop, go_on = held[0]
        server_loop.call_soon_threadsafe(go_on.set)
        return (await after).body

    with FakeServer() as fake:
        assert asyncio.run(asyncio.wait_for(scenario(fake), 60)) == b"1"
    assert not caplog.records
