"""Whatever follows `at` is refused with a reason, or can be run and explained."""

import random
import subprocess
import sys
from datetime import UTC, datetime

from cronsim import CronSim

from kavach.authoring.explain_handlers import in_words
from kavach.check.schedules import mistake_in

TERMS = ["*", "*", "*", "1", "2", "5", "0", "7", "12", "31", "1-5", "*/2", "2/3", "1,7", "1-5/2"]
ODD = [
    "L",
    "LW",
    "5L",
    "1#5",
    "mon",
    "FEB",
    "60",
    "5-1",
    "*/0",
    "L/2",
    "1,L",
    "1,5L",
    "1#2/2",
    "5L/2",
    "1,1#2/2",
    "?",
    "-",
    "٣",
]


def test_any_five_fields():
    rng, accepted = random.Random(0), 0
    for _ in range(600):
        text = " ".join(rng.choice(TERMS if rng.random() < 0.8 else ODD) for _ in range(5))
        if mistake_in(text) is None:
            accepted += 1
            assert next(CronSim(text, datetime(2029, 1, 1, tzinfo=UTC))), text
            assert in_words(text), text
    assert 50 < accepted < 550


def test_a_program_without_a_schedule_does_not_load_what_checks_one(tmp_path):
    (tmp_path / "main.kav").write_text("agent A { on go() {} }")
    script = "import sys; from kavach.cli.commands import execute; execute(['check', 'main.kav']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True).stdout.split()
    assert "kavach.check.rules" in loaded
    assert not {"cronsim", "zoneinfo", "tzdata", "kavach.check.states", "kavach.check.turns"} & {*loaded}
