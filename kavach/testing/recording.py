"""Records a run's model requests with their answers, and replays them from a recording.

A request is known by its content, so concurrent asks may come in any order. Among equal requests, a task gets the
answers that it got before. Secrets are masked before a request is stored or compared, so their values may differ.
"""

import json
import os
import re
from collections import defaultdict, deque
from difflib import unified_diff
from typing import Any
from zlib import crc32

from kavach.agents.masking import Masks, Sightings, declared_texts
from kavach.ai.ask import REJECTED
from kavach.ai.messages import Fault
from kavach.ai.spending import Spending
from kavach.check.tree import Test
from kavach.interp.effects import Call, Direct, Handler
from kavach.interp.errors import SECRET, NotRecorded
from kavach.interp.machine import current_machine
from kavach.interp.running import current
from kavach.interp.values import Value
from kavach.project.problems import BadInput
from kavach.testing import recording_file
from kavach.testing.recording_file import Asked, Exchange, Tree, identity, outcome_of, outcome_tree, request_tree

_LONGEST_DIFF = 60  # lines
_LONGEST_SLUG = 60


class _Secrets(Masks):
    """The run's, and those of the latest calls, whose results may carry them into a prompt."""

    def __init__(self) -> None:
        super().__init__(current_machine().local(Masks))
        self._seen = current_machine().local(Sightings)

    def note(self, call: Call) -> None:
        """A recording is shared and kept, so it leaves out the value of every header."""
        params = call.function.params if call.function is not None and not isinstance(call.detail, Asked) else []
        given = [(value, param.secret) for param, value in zip(params, call.arguments, strict=False)]
        if texts := self._seen.take_revealed() + declared_texts(given):
            self._make_room()
        for text in texts:
            self.add(text)

    def _mask_for(self, text: str) -> str:
        names = [name for name, value in self._seen.variables.items() if value == text]
        return f"<secret {min(names)}>" if names else SECRET

    def restore(self, tree: Any) -> Any:
        """Puts in what this run has read from each variable that the tree names."""
        if isinstance(tree, dict):
            return {key: self.restore(item) for key, item in tree.items()}
        if isinstance(tree, list):
            return list(map(self.restore, tree))
        if isinstance(tree, str):
            return re.sub("<secret ([^<>]+)>", lambda found: self._seen.variables.get(found[1], found[0]), tree)
        return tree


class Recorder:
    """The effect handler that records model requests. They go to the real provider, whatever `parent` would do."""

    def __init__(self, parent: Handler, path: str) -> None:
        self._parent = parent
        self.path = path
        self.exchanges: list[Exchange] = []
        self.is_whole = True  # whether every request could be sent
        self._fault: str | None = None  # the first, other than a refusal of the request itself

    def perform(self, call: Call) -> Value:
        secrets = current_machine().local(_Secrets)
        secrets.note(call)
        if not isinstance(call.detail, Asked):
            return self._parent.perform(call)
        exchange = Exchange(_task(), request_tree(call.detail, secrets.hide), {})
        self.exchanges.append(exchange)
        try:
            outcome = Direct().perform(call)
        except Exception:  # such as a missing key; being cancelled is no `Exception`
            self.is_whole = False
            raise
        exchange.outcome.update(outcome_tree(outcome, secrets.hide))
        if isinstance(outcome, Fault) and outcome.status not in REJECTED and not outcome.overflow:
            self._fault = self._fault or secrets.hide(outcome.message)
        return outcome

    def flaw(self) -> str | None:
        """Why this must not become the file, though the program may have caught the error and gone on."""
        if not self.is_whole:
            return "a request could not be sent"
        if self._fault is not None and os.path.exists(self.path):
            return f"a request failed ({self._fault}); remove the file to record that"
        return None


class Replayer:
    """The effect handler that answers model requests from a recording.

    It keeps its first panic, since a task or an agent may turn that into an error that the program catches.
    """

    def __init__(self, parent: Handler, path: str, advice: str) -> None:
        self._parent = parent
        self._path = path
        self._advice = advice
        self._unused = dict(enumerate(recording_file.load(path, advice)))
        self._queues: defaultdict[tuple[str, str | None], deque[int]] = defaultdict(deque)
        for number, exchange in self._unused.items():
            key = identity(exchange.request)
            self._queues[key, exchange.task].append(number)
            self._queues[key, None].append(number)
        self.stopped: NotRecorded | None = None

    def perform(self, call: Call) -> Value:
        secrets = current_machine().local(_Secrets)
        secrets.note(call)
        if not isinstance(call.detail, Asked):
            return self._parent.perform(call)
        exchange = self._take(request_tree(call.detail, secrets.hide))
        outcome = outcome_of(exchange._replace(outcome=secrets.restore(exchange.outcome)))
        while outcome is None:  # what gave it up before will do so again
            current().suspend()
        current_machine().local(Spending).add(call.meter, outcome)
        return outcome

    def unused(self) -> str | None:
        count = sum([bool(exchange.outcome) for exchange in self._unused.values()])
        if not count:
            return None
        return f"`{self._path}` has {count} exchange{'s' * (count != 1)} that no request used; {self._advice}"

    def _take(self, request: Tree) -> Exchange:
        key = identity(request)
        for queue in self._queues[key, _task()], self._queues[key, None]:
            while queue:
                if exchange := self._unused.pop(queue.popleft(), None):
                    return exchange
        is_first = self.stopped is None
        if self.stopped is None:
            notes, hint = self._difference(request), f"if the change is meant, {self._advice}"
            self.stopped = NotRecorded(f"`{self._path}` has no answer to this request", notes, hint)
        raise self.stopped if is_first else NotRecorded(self.stopped.message, self.stopped.notes, self.stopped.hint)

    def _difference(self, request: Tree) -> list[str]:
        """From the unused request that has the most lines in common with this one."""
        now = _shown(request)
        known = set(now)
        unused = [_shown(exchange.request) for exchange in self._unused.values()]
        before = min(unused, key=lambda lines: len(known.symmetric_difference(lines)), default=[])
        diff = list(unified_diff(before, now, "recorded", "now", n=2, lineterm=""))
        return diff[:_LONGEST_DIFF] + [f"... and {len(diff) - _LONGEST_DIFF} more lines"] * (len(diff) > _LONGEST_DIFF)


def _shown(request: Tree) -> list[str]:
    return [line.strip() for line in json.dumps(request, indent=0, ensure_ascii=False).split("\n")]


def _task() -> str:
    return ".".join(map(str, current().path)) or "main"


class RecordedTest:
    """Records or replays the model requests of one test that uses `ai.Recorded()`."""

    def __init__(self, parent: Handler, test: Test, tests: list[Test], record: bool) -> None:
        self.handler: Recorder | Replayer
        try:
            path = _path_for(test, tests)
            self.handler = Recorder(parent, path) if record else Replayer(parent, path, "run `kavach test --record`")
        except BadInput as bad:
            raise NotRecorded(bad.problem.message, hint=bad.problem.hint or "") from None

    def finish(self, reasons: list[str]) -> list[str]:
        """Why the test failed, given why its code did. Only a test that passed is saved."""
        handler = self.handler
        if isinstance(handler, Replayer):
            if handler.stopped is not None:
                return handler.stopped.details().split("\n")
            return reasons or list(filter(None, [handler.unused()]))
        if why := "the test failed" if reasons else handler.flaw():
            return [*reasons, f"`{handler.path}` was not written: {why}"]
        try:
            recording_file.save(handler.path, handler.exchanges)
        except BadInput as bad:
            return [bad.problem.message]
        return []


def _path_for(test: Test, tests: list[Test]) -> str:
    """Beside the test's file. The checksum tells apart names that differ only in case or punctuation."""
    source = test.span.source.path
    if any(other.name == test.name and other.span.source.path == source and other.span != test.span for other in tests):
        raise BadInput("a recorded test needs a name that no other test in its file has", source, test.span.line)
    folder, file = os.path.split(source)
    slug = "-".join(re.findall("[a-z0-9]+", test.name.lower()))[:_LONGEST_SLUG] or "test"
    owner = os.path.splitext(file)[0]
    return os.path.join(folder, "recordings", owner, f"{slug}-{crc32(test.name.encode()):08x}.json")


def check_destination(path: str) -> None:
    """Before any request is paid for."""
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        raise BadInput(f"`{path}` cannot be written: its folder is missing or read-only", path)
    if os.path.exists(path) and not (os.path.isfile(path) and os.path.getsize(path) == 0):
        if not os.path.isfile(path):
            raise BadInput(f"`{path}` is not a file", path)
        if not recording_file.is_begun(path):
            recording_file.load(path, "only a recording is replaced: remove this file, or name another")
