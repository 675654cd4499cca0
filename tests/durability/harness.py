"""Kills `kavach run`, restarts it until its work is done, and holds the outside ledger against what agents promise.

    python -m tests.durability.harness --commits --strikes --moments 1000

A restart sends no job that has left a trace outside, so only the journal can finish those. The harness is the
operator too. It settles each call in doubt from the ledger. It
retries each event that was set aside, and expects what follows from that only when it has seen it in the store.
"""

import argparse
import json
import os
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from itertools import count
from random import Random

from kavach.agents.stores.rows import AFTER_DOUBT, AFTER_SUCCESS, MOST_STRIKES, ApprovalRow, Entry, Holder, MessageRow
from tests.ai.fake_server import FakeServer, anthropic_reply
from tests.durability.launcher import Launcher
from tests.durability.project import Project, until
from tests.durability.scenarios import SCENARIOS

IDEMPOTENT = ("mark",)
FOLLOWS = (AFTER_DOUBT, AFTER_SUCCESS)  # a call with other arguments, which waits even if it is idempotent
MOST_RUNS = 200
LEFT_IN_DOUBT = re.compile(r"warning: event Desk-\d+ has ended, and Billing\.charge\(.*\) may have happened.*")


class Broken(AssertionError):
    """A promise was not kept."""


def expect(holds, promise):
    if not holds:
        raise Broken(promise)


def effect_of(shown):
    """`pay a` for `Bank.pay(id: "a")`."""
    found = re.fullmatch(r'Bank\.(\w+)\(id: "(.*)"\)', shown)
    return found and " ".join(found.groups())


def job_of(row):
    return json.loads(row.arguments)["id"]


class Trial:
    """One scenario in a new folder, from its first run to its last."""

    def __init__(self, project, scenario):
        self.project = project
        self.scenario = scenario
        self.stops = 0
        self._approved = set()
        self._accepted = set()
        self._charges_aside = set()  # the jobs whose event in `Billing` has had its last strike
        self._first_seen = {}  # for each job, a pattern of how many messages the model saw, once a turn was given up
        project.install(scenario.program)

    def run(self, after=None, by=signal.SIGKILL, **options):
        """One process, which gets the signal `after` some seconds. Says whether it was stopped."""
        self._accepted |= {id[0] for _, id, _ in self.project.ledger()}
        jobs = [job for job in self.scenario.jobs.split() if self.scenario.resends or job not in self._accepted]
        run, started, heard = self.project.start(*jobs, **options), time.monotonic(), 0

        def attend():
            nonlocal after, heard
            if after is not None and time.monotonic() - started >= after:
                run.send(by)
                after = None
            elif len(run.announced) > heard:
                heard = len(run.announced)
                self._operate()
            return run.has_ended

        until(attend)
        code, out, err = result = run.end()
        stopped = code in (-by, 128 + by)
        self.stops += stopped
        said = [line for line in err.splitlines() if not line.startswith("waiting for") and "set aside" not in line]
        if self._charges_aside:
            said = [line for line in said if not LEFT_IN_DOUBT.fullmatch(line)]
        expect((stopped or code == 0) and not said, f"a run went wrong: {result}")
        expect(all("set aside" in line for line in out.splitlines() if "failed" in line), f"a send failed: {result}")
        if self.stops >= MOST_STRIKES:
            struck = [row for row in self.project.unended() if row.strikes >= MOST_STRIKES]
            self._charges_aside |= {job_of(row) for row in struck if row.handler == "charge"}
            self._accepted |= self._charges_aside  # a retry will pay, so sending the job again would pay twice
        return stopped

    def strike_out(self, events=1):
        """Kills each restart as soon as it has cost a strike, until so many events have had their last, or none can."""
        point = 1
        while (before := self._strikes()) and sum(strikes >= MOST_STRIKES for strikes in before) < events:
            if not self.run(kill_at=point):
                return
            point += 2 * (self._strikes() == before)

    def _strikes(self):
        return [row.strikes for row in self.project.unended()]

    def finish(self):
        for _ in range(MOST_RUNS):
            self.run()
            if not (unended := self.project.unended()) and self._accepted >= set(self.scenario.jobs.split()):
                return
            if not unended and self.scenario.resends:
                return
            self._operate()
            for row in unended:
                if row.state == "aside":
                    expect(self.stops >= 3, f"an event was set aside after {self.stops} crashes")
                    self._note_lost_turn(row, unended)
                    agent = "Desk" if row.handler == "job" else "Billing"
                    expect(self.project.command("events", "retry", f"{agent}-{row.id}").end().code == 0, "no retry")
        raise Broken(f"an event never ends: {unended}")

    def _note_lost_turn(self, aside, unended):
        """An event that is set aside in the first turn of a conversation leaves it empty for the other, too.

        If the other has yet to open it, the two race after the retry, and it may find either history.
        """
        opened = {entry.event: entry.outcome for entry in self.project.rows(Entry, name="store.open", state="ended")}
        has_added = self.project.rows(Entry, event=aside.id, name="store.add", state="ended")
        if aside.id in opened and json.loads(opened[aside.id])["ok"] == 0 and not has_added:
            racing = [job_of(row) for row in unended if row.id not in opened]
            self._first_seen = {job: "[37]" if job in racing else "3" for job in self.scenario.jobs.split()}

    def _operate(self):
        for request in self.project.waiting():
            effect = effect_of(request.call)
            is_safe = not effect or (effect.split()[0] in IDEMPOTENT and request.purpose not in FOLLOWS)
            expect(not is_safe, f"a person was asked for nothing: {request}")
            doubt = request.as_json().get("doubt")
            if doubt and not doubt["has_happened"] and (earlier := effect_of(doubt["call"])) in self.project.effects():
                self.project.answer(request, "happened", f"r-{earlier.split()[1]}")
                continue
            if request.role != "operator":
                expect(effect not in self.project.effects(), f"`{effect}` ran before it was approved")
                expect(effect not in self._approved, f"the approval of `{effect}` was lost")
                self._approved.add(effect)
            self.project.answer(request)

    def _due(self):
        """The scenario, with what must go otherwise because an event was set aside."""
        scenario = self.scenario
        if self._first_seen:
            marks = [rf"mark {job}-saw-{seen}-\d+" for job, seen in self._first_seen.items()]
            return scenario._replace(effects=[each for each in scenario.effects if "-saw-" not in each] + marks)
        failed = {entry["shown"] for entry in self.project.audit() if "set aside" in entry["result"]}
        unmarked = [f"mark {job}" for job in self._charges_aside if f'Billing.charge(id: "{job}")' in failed]
        if unmarked:  # a send to an event that is set aside fails, and its sender ends there
            calls = scenario.calls | {"Bank.mark": scenario.calls["Bank.mark"] - len(unmarked)}
            return scenario._replace(effects=[each for each in scenario.effects if each not in unmarked], calls=calls)
        return scenario

    def check(self):
        self._check_effects(due := self._due(), happened := Counter(self.project.effects()))
        self._check_audit(due, happened)
        expect(not self.project.rows(Entry) and not self.project.rows(ApprovalRow), "an ended event left its journal")
        expect(not self.project.rows(Holder), "an ended run kept its conversation's turn")
        expect(
            len(self.project.rows(MessageRow)) == self.scenario.said, "a conversation lost a message, or has one twice"
        )

    def _check_effects(self, scenario, happened):
        for effect, times in happened.items():
            if effect.split()[0] in IDEMPOTENT:
                keys = {key for method, id, key in self.project.ledger() if f"{method} {id}" == effect}
                expect(len(keys) == 1, f"`{effect}` was repeated with another key")
            else:
                expect(times == 1, f"`{effect}` was repeated")
        for pattern in scenario.effects:
            found = [effect for effect in happened if re.fullmatch(pattern, effect)]
            expect(found, f"`{pattern}` was lost")
            expect(len(found) == 1, f"a replay went another way: {found}")
        for method, limit in scenario.limited.items():
            through = sum(effect.split()[0] == method for effect in happened)
            expect(through == limit, f"{through} calls of `{method}` got through a limit of {limit}")
        expect(self._approved == set(scenario.needs_approval), f"people approved {self._approved}")

    def _check_audit(self, scenario, happened):
        calls = {}
        for entry in [entry for entry in self.project.audit() if "act" not in entry]:
            calls.setdefault(entry["request"], []).append(entry)
        for id, (*earlier, last) in calls.items():
            expect(all(entry["shown"] == last["shown"] for entry in earlier), f"{id} names two calls in the log")
            unended = [entry for entry in earlier if entry["result"].startswith(("cut off", "cancelled", "suspended"))]
            is_send = last["call"].startswith("Billing")  # which the end of a run cuts short too, while it waits
            expect(earlier == unended and (is_send or len(earlier) <= self.stops), f"{id} is in the log twice")
            expect(not last["result"].startswith("cut off"), f"the log lacks the end of {id}")
        known = Counter(entries[0]["call"] for entries in calls.values())
        for call, times in scenario.calls.items():
            expect(known[call] == times, f"the log has {known[call]} calls of `{call}`, not {times}")
        results = [(effect_of(e["shown"]), e["result"]) for entries in calls.values() for e in entries]
        started = Counter(effect for effect, result in results if effect and result != "not run")
        ended = Counter(effect for effect, result in results if effect and result.startswith('"r-'))
        expect(ended <= happened <= started, f"the log has {dict(started)}, and the ledger {dict(happened)}")


class Harness:
    def __init__(self, launcher, folder, model_url):
        self._launcher = launcher
        self._folder = folder
        self.env = {"ANTHROPIC_BASE_URL": model_url, "ANTHROPIC_API_KEY": "not-a-real-key"}

    @contextmanager
    def trial(self, scenario, seed=0):
        """After the block, the program is run to its end and checked."""
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            project = Project(self._launcher, folder)
            project.env = self.env
            try:
                yield (trial := Trial(project, scenario))
                trial.finish()
                trial.check()
            except AssertionError as broken:
                broken.add_note(f"scenario {scenario.name}, seed {seed}\nledger: {project.effects()}")
                broken.add_note("\n".join(" | ".join(map(str, entry.values())) for entry in project.audit()))
                raise

    def at_commits(self, scenario, step=1):
        """Kills it just before and just after each commit, or at every `step`th of those points. Gives their number."""
        for point in count(0, step):
            with self.trial(scenario, point) as trial:
                was_killed = trial.run(kill_at=point)
            if not was_killed:
                return point

    def at_strikes(self, scenario, events=1):
        """Kills it just after each commit, and goes on until events are set aside. Gives how often some were."""
        struck = 0
        for point in count(1, 2):
            with self.trial(scenario, point) as trial:
                was_killed = trial.run(kill_at=point)
                trial.strike_out(events)
                struck += sum(row.strikes >= MOST_STRIKES for row in trial.project.unended()) >= events
            if not was_killed:
                return struck

    def at_moments(self, scenario, moments, seed=0, by=signal.SIGKILL):
        """Stops it at least this many times, up to four in a trial, so that recoveries are cut short too."""
        with self.trial(scenario) as trial:
            trial.run(kill_at=0)  # which fills the cache
            started = time.monotonic()
            trial.run()
            length = time.monotonic() - started
        stops, seeds = 0, count(seed * 1_000_000)
        while stops < moments:
            random = Random(trial_seed := next(seeds))
            with self.trial(scenario, trial_seed) as trial:
                for number in range(random.randint(1, 4)):
                    started = time.monotonic()
                    stops += trial.run(after=random.uniform(0.2, 1) * length, by=by)
                    if number == 0 and not trial.stops:  # if the measured run was slow, every signal would be late
                        length = time.monotonic() - started
        return stops


def _next_calls(messages, numbers):
    """The prompt `pay a b, bonus c` makes the model call `pay` twice in one reply, and `bonus` in the next."""
    texts = [m["content"] if isinstance(m["content"], str) else m["content"][0].get("text") for m in messages]
    asked = max(at for at, text in enumerate(texts) if text and messages[at]["role"] == "user")
    for step in texts[asked].split(", ")[(len(messages) - asked) // 2 :]:
        name, *ids = step.split()
        return [{"type": "tool_use", "id": f"t{next(numbers)}", "name": name, "input": {"id": id}} for id in ids]
    return []


@contextmanager
def harness_in(launcher, folder):
    answers = count(1)

    async def counts(exchange):
        """No answer comes twice, so a replay that asked again would show."""
        request = exchange.json
        if not request.get("tools"):
            exchange.say(str(next(answers)))
        elif calls := _next_calls(request["messages"], answers):
            exchange.send(200, anthropic_reply("", "tool_use") | {"content": calls})
        else:
            exchange.say(f"saw-{len(request['messages'])}-{next(answers)}")

    with FakeServer(counts) as model:
        yield Harness(launcher, folder, model.url)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--commits", action="store_true", help="kill before and after every commit")
    parser.add_argument("--strikes", action="store_true", help="after every commit, kill until events are set aside")
    parser.add_argument("--moments", type=int, default=0, help="how many kills at random moments, in all")
    parser.add_argument("--signal", choices=["KILL", "TERM", "INT"], default="KILL", help="for the random moments")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=[scenario.name for scenario in SCENARIOS])
    options = parser.parse_args()
    chosen = [scenario for scenario in SCENARIOS if options.only in (None, scenario.name)]
    share, by = -(-options.moments // len(chosen)), signal.Signals[f"SIG{options.signal}"]
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("KAVACH_")]:
            del os.environ[name]
        os.environ["XDG_CACHE_HOME"] = folder
        with Launcher() as launcher, harness_in(launcher, folder) as harness:
            for scenario in chosen:
                commits = harness.at_commits(scenario) if options.commits else 0
                moments = harness.at_moments(scenario, share, options.seed, by) if share else 0
                print(f"{scenario.name}: held through {commits} kills at commits and {moments} at moments", flush=True)
                for events in range(1, 3) if options.strikes else ():
                    trials = harness.at_strikes(scenario, events)
                    print(f"{scenario.name}: held through {trials} trials that set {events} aside", flush=True)


if __name__ == "__main__":
    sys.exit(main())
