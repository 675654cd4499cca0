"""Each kind of store pairs signals and hands turns on as a naive model does, however changes are grouped in commits."""

from random import Random

from kavach.agents.stores.rows import Expire
from kavach.agents.stores.signals import KEPT_MS, BeginWait, PassOver, SendSignal, Signal, TakeSignal, Waiter, Withdraw
from kavach.agents.stores.turns import QUEUED, JoinLine, LeaveLine, Turn
from tests.durability.test_stores import new_store  # noqa: F401

KEYS, TYPES = ("a", "b"), ("int", "text")


class Model:
    """Lists in the order of arrival, and a search of them all after each change."""

    def __init__(self, random):
        self.random, self.now = random, 0
        self.signals, self.waiters, self.held, self.misfits, self.lines = [], [], {}, set(), {key: [] for key in KEYS}

    def step(self, number):
        random, key = self.random, self.random.choice(KEYS)
        self.now += random.choice([1, 1, 5, KEPT_MS // 3])
        paired = [waiter for waiter in self.waiters if waiter.id in self.held]
        match random.choice(["send", "send", "wait", "wait", "take", "pass", "withdraw", "join", "join", "leave"]):
            case "send":
                self.signals.append(change := SendSignal(number, key, number, self.now, "{}"))
            case "wait":
                until = self.now + random.choice([0, 8, 9 * KEPT_MS])
                self.waiters.append(change := BeginWait(str(number), key, 1, "", self.now, until, random.choice(TYPES)))
            case "take" if paired:
                self.waiters.remove(waiter := random.choice(paired))
                self.signals.remove(self.held.pop(waiter.id))
                change = TakeSignal(waiter.id, waiter.key)
            case "pass" if paired:
                waiter = random.choice(paired)
                self.misfits.add((self.held.pop(waiter.id), waiter.type))
                change = PassOver(waiter.id, waiter.key, waiter.type, "no")
            case "withdraw" if self.waiters:
                self.waiters.remove(waiter := random.choice(self.waiters))
                self.held.pop(waiter.id, None)
                change = Withdraw(waiter.id, waiter.key)
            case "leave" if line := self.lines[key]:
                change = LeaveLine(line.pop(random.choice([0, random.randrange(len(line))])))
            case _:
                self.lines[key].append(event := 1_000 - number)  # a later event may have a lower number
                change = JoinLine(event, key)
        self.pair()
        return change

    def pair(self):
        for signal in self.signals:
            for waiter in self.waiters:
                is_free = waiter.id not in self.held and signal not in self.held.values()
                is_in_time = waiter.since - KEPT_MS < signal.at <= waiter.until
                if is_free and is_in_time and signal.key == waiter.key and (signal, waiter.type) not in self.misfits:
                    self.held[waiter.id] = signal


def test_signals_and_turns_go_as_in_the_model(new_store):  # noqa: F811
    model, numbers = Model(Random(0)), iter(range(1, 1_000))
    with new_store() as store:
        for _ in range(60):
            store.commit([model.step(next(numbers)) for _ in range(model.random.randint(1, 5))])
            assert {w.id: w.signal for w in store.find(Waiter) if w.signal} == {w: s.id for w, s in model.held.items()}
            assert [signal.id for signal in store.find(Signal)] == [signal.id for signal in model.signals]
            holders = {turn.event for turn in store.find(Turn) if turn.state != QUEUED}
            assert holders == {line[0] for line in model.lines.values() if line}
        store.commit([Expire(model.now + 1)])
        assert {signal.id for signal in store.find(Signal)} == {signal.id for signal in model.held.values()}
