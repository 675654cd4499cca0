"""The result of many seeds: which failed, and counts of what their histories held."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tests.simulator import facts
from tests.simulator.judge import Breach
from tests.simulator.office import simulation as office
from tests.simulator.office.facts import Fired
from tests.simulator.simulation import Outcome, simulate

FAMILIES = {"desk": simulate, "office": office.simulate}

_MOST_SEEDS_SHOWN = 10  # for each promise
_COUNTED: dict[type, str] = {
    facts.Crashed: "process: crashes",
    facts.Paid: "bank: payments",
    facts.Sent: "clients: sends",
    facts.CutOff: "process: payments cut off by a stop",
    facts.Listed: "people: stopped events seen",
    facts.Dropped: "people: events dropped",
    facts.Retried: "people: events retried",
    facts.Expired: "people: requests that expired",
    facts.Paused: "operator: pauses",
    facts.Cancelled: "operator: events cancelled",
    facts.BackedUp: "operator: backups",
    facts.Deployed: "operator: deploys",
    Fired: "schedule: notes of due times",
}
_REFUSALS = ("limit broken", "not approved", "set aside", "was stopped")


class Survey:
    """What some seeds came to."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.failures: dict[int, list[Breach]] = {}

    def add(self, other: "Survey") -> None:
        self.counts += other.counts
        self.failures |= other.failures

    def __str__(self) -> str:
        lines = [f"{count:9,}  {what}" for what, count in sorted(self.counts.items())]
        for promise in sorted({breach.promise for breaches in self.failures.values() for breach in breaches}):
            found = sorted(
                {s: b.how for s, each in self.failures.items() for b in each if b.promise == promise}.items()
            )
            lines += ["", f"BROKEN in {len(found)}: {promise}"]
            lines += [f"  seed {seed}: {how}" for seed, how in found[:_MOST_SEEDS_SHOWN]]
        lines += ["", f"{len(self.failures):,} of {self.counts['histories']:,} seeds failed."]
        return "\n".join(
            lines + ["To see one: python -m tests.simulator SEED, with the same `--of`"] * bool(self.failures)
        )


def survey(seeds: Iterable[int], of: str = "desk") -> Survey:
    found = Survey()
    for outcome in map(FAMILIES[of], seeds):
        own = _of_the_desk(outcome) if isinstance(outcome, Outcome) else outcome.contents()
        found.counts.update(["histories", *own, *_contents(outcome.history)])
        if outcome.breaches:
            found.failures[outcome.seed] = outcome.breaches
    return found


def _of_the_desk(outcome: Outcome) -> Iterator[str]:
    edition = outcome.plan.edition
    yield f"histories: a {edition.kind} handler"
    yield from ["histories: with `once by`"] * edition.is_keyed
    yield from ["histories: with `idempotent`"] * edition.is_idempotent
    yield from ["histories: with two agents"] * edition.has_front
    yield from ["histories: that must need no operator"] * outcome.plan.is_safe


def _contents(history: facts.History) -> Iterator[str]:
    keys, claims = set(), set()
    for _, fact in history:
        if type(fact) in _COUNTED:
            yield _COUNTED[type(fact)]
        match fact:
            case facts.Stopped(cause):
                yield f"process: stopped by {cause}"
            case facts.Deployed(fates):
                yield from [f"operator: events foretold as `{fate}`" for fate in fates.values()]
            case facts.Restored(lost=lost):
                yield f"operator: restores {'with a store lost' if lost else 'of stores that had survived'}"
            case facts.Launched(rules):
                yield from ["process: starts with `2 of`"] * (rules.people > 1 and rules.threshold is not None)
                yield from ["process: starts with `held`"] * bool(rules.held)
            case facts.Remark(topic):
                yield f"other: {topic}"
            case facts.Attempted(key=key) if key:
                yield from ["bank: repeats with the same key"] * (key in keys)
                keys.add(key)
            case facts.Replied(how=how):
                yield f"bank: {how}"
            case facts.Sent(claim=claim):
                yield from ["clients: resends"] * (claim in claims)
                claims.add(claim)
            case facts.Told(text=text, is_success=is_success):
                yield from ["clients: given a receipt"] * (is_success and "receipt" in text)
                yield from [f"clients: told `{words}`" for words in _REFUSALS if words in text]
            case facts.Answered(request, choice, is_taken=True):
                doubt = request.doubt
                about = "an approval" if not doubt else "a further call" if doubt.has_happened else "a doubt"
                yield f"people: `{choice}` to {about}"
