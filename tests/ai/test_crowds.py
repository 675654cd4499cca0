"""Many asks at once."""

import asyncio
import subprocess
import sys
import time

import pytest

from kavach.ai.messages import Fault, Reply, assistant
from kavach.ai.transport.throttle import WIDEST, WIDEST_HOSTED, Throttle
from tests.ai.fake_server import fails
from tests.ai.harness import run


def crowd(size, fields=""):
    return f"""
const model = Model(name: "m", {fields})
const answers = (0..{size}).parallel_map(n => ask<Int>("{{n}}", model: model) catch -1, max: {size})
print(answers.enumerate().count(pair => pair.0 == pair.1))
"""


class Echo:
    """Answers each prompt with its first word, slowly, and with 429 while `admits` says no."""

    def __init__(self, admits=lambda inside: True, seconds=0.005, wait_ms=5):
        self.admits, self.seconds, self.wait_ms = admits, seconds, wait_ms
        self.inside = self.peak = 0

    async def __call__(self, exchange):
        if not self.admits(self.inside):
            return exchange.fail(429, headers={"retry-after-ms": self.wait_ms})
        self.inside += 1
        self.peak = max(self.peak, self.inside)
        await asyncio.sleep(self.seconds)
        self.inside -= 1
        exchange.say(exchange.json["messages"][0]["content"].split()[0])


def test_a_thousand_asks_all_get_their_own_answers(serve):
    serve(echo := Echo(seconds=0.1))
    assert run(crowd(1000, "retries: 0")) == "1000"
    assert 1 < echo.peak <= WIDEST_HOSTED


def test_ones_own_server_gets_fewer_at_once(serve):
    peak = inside = 0

    async def refusing(exchange):
        nonlocal peak, inside
        inside += 1
        peak = max(peak, inside)
        await asyncio.sleep(0.3)
        inside -= 1
        exchange.fail(400)

    server = serve(refusing)
    assert run(crowd(400, f'provider: Provider.Ollama, api_url: "{server.url}", retries: 0')) == "0"
    assert 1 < peak <= WIDEST


@pytest.mark.skipif(sys.platform == "win32", reason="needs `ulimit`")
def test_also_with_few_open_files(serve, tmp_path):
    serve(Echo(seconds=0.05))
    (tmp_path / "crowd.kav").write_text(crowd(1000, "retries: 0"))
    command = ["sh", "-c", 'ulimit -n 256 && exec "$0" -m kavach run crowd.kav', sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("1000\n", "")


@pytest.mark.parametrize(("most", "size"), [(20, 1000), (1, 100)])
def test_also_when_the_server_takes_few_at_once(serve, most, size):
    server = serve(Echo(lambda inside: inside < most, seconds=0.002))
    assert run(crowd(size)) == str(size)
    assert len(server.requests) < size * 3


def test_also_when_the_server_limits_the_rate(serve):
    admitted = []

    def fifty_a_window(_):
        now = time.monotonic()
        if len(admitted) >= 50 and now - admitted[-50] < 0.1:
            return False
        admitted.append(now)
        return True

    serve(Echo(fifty_a_window, seconds=0, wait_ms=100))
    assert run(crowd(300)) == "300"


def test_a_server_that_takes_none_fails_them_all(serve):
    server = serve(fails(429))
    assert run(crowd(50, "retries: 1")) == "0"
    assert 100 <= len(server.requests) <= 150


def test_the_gate_narrows_widens_and_loses_no_place_to_a_cancellation():
    async def giving(outcome):
        await asyncio.sleep(0)
        return outcome

    async def scenario():
        throttle, reply = Throttle(), Reply(assistant("a"))
        await throttle.run(lambda: giving(Fault(429, "", transient=True)))
        assert throttle.width == 1
        stuck = [asyncio.create_task(throttle.run(asyncio.Event().wait)) for _ in range(3)]
        await asyncio.sleep(0)
        stuck[0].cancel()
        await asyncio.sleep(0)  # the second is let in, and has not run yet
        stuck[1].cancel()
        stuck[2].cancel()
        assert await asyncio.wait_for(throttle.run(lambda: giving(reply)), 10) == reply
        assert throttle.width == 2

    asyncio.run(scenario())
