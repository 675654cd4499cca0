"""A dry run applies an agent's rules, and neither reads nor writes what the agent keeps."""

import pytest

from tests.desk import FINANCE, project

RULES = f"limit Pay.send {{ count <= 2 per day }}\n{FINANCE}"
THREE = 'for amount in [4, 400, 5] { pay(desk, "ada", amount) }'


def files(kavach):
    return {path: path.is_file() and path.read_bytes() for path in kavach.folder.rglob("*")}


@pytest.mark.parametrize("settings", ["", "audit: Audit()", 'folder: "kept", audit: Audit(file: "desk.log")'])
def test_rules_act_and_nothing_is_left_behind(settings, kavach):
    project(kavach, THREE, RULES, settings)
    before = files(kavach)
    code, out, err = kavach("run", "--dry-run")
    assert (code, out.splitlines()[2]) == (0, 'Denied(reason: "limit broken: count <= 2 per day")')
    assert [line.partition(' -> "')[0] for line in err.splitlines()[1:]] == [
        '[dry run] Pay.send(to: "ada", amount: 4)',
        '[dry run] Pay.send(to: "ada", amount: 400) needs approval by finance (amount > 250): taken as given',
        '[dry run] Pay.send(to: "ada", amount: 400)',
        '[dry run] Pay.send(to: "ada", amount: 5) -> refused: limit broken: count <= 2 per day',
    ]
    assert files(kavach) == before


def test_real_totals_and_keys_are_neither_used_nor_changed(kavach):
    project(kavach, 'for amount in [4, 5] { pay(desk, "ada", amount) }', RULES, "audit: Audit()", once="once by amount")
    assert kavach("run").out == "paid 4\npaid 5\n"
    before = files(kavach)
    _, out, err = kavach("run", "--dry-run")
    assert (out.count("Sample"), err.count("[dry run] Pay.send")) == (2, 2)
    assert files(kavach) == before


def test_an_agent_that_suggests_asks_nobody(kavach):
    project(kavach, rules="", settings="mode: AgentMode.Suggest")
    assert "by operator (the agent only suggests): taken as given" in kavach("run", "--dry-run").err
