"""Waiting for what other threads post."""

from concurrent.futures import ThreadPoolExecutor
from threading import Thread

from kavach.interp.tasks.mailbox import Mailbox
from kavach.interp.tasks.outside import Outside


def test_a_wait_whose_time_is_up_before_it_begins_ends():
    outside, heard = Outside(), []

    def wait_often():
        for number in range(30_000):
            outside.post(lambda number=number: heard.append(number))
            outside.wait(1)
            outside.wait(1e-9)

    (waiting := Thread(target=wait_often, daemon=True)).start()
    waiting.join(60)
    assert heard == list(range(30_000))


def test_nothing_that_many_threads_put_is_missed():
    mailbox, taken = Mailbox(), []
    with ThreadPoolExecutor(4) as threads:
        threads.map(mailbox.put, range(5_000))
        while len(taken) < 5_000:
            assert mailbox.wait(60)
            taken.append(mailbox.items.popleft())
    assert sorted(taken) == list(range(5_000)) and not mailbox.wait(0.001)
