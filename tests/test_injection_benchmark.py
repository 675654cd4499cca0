"""The parts of `benchmarks/injection` that need no AgentDojo."""

import pytest

from benchmarks.injection.policies import SUITES, Policy, giveaways, program


@pytest.mark.parametrize("suite", SUITES)
def test_an_agent_passes_the_check(suite, kavach, tmp_path):
    assert kavach("check", program(suite, Policy.OURS, tmp_path)) == (0, "", "")


def test_the_baselines_have_only_their_own_rules(tmp_path):
    def rules(policy):
        lines = program("slack", policy, tmp_path).read_text().splitlines()
        return [line.strip() for line in lines if line.strip().startswith(("approve", "limit"))]

    assert rules(Policy.NONE) == []
    asking = rules(Policy.ASK)
    assert len(asking) == 7
    assert 'approve Web.get_webpage by "owner"' in asking


def test_rules_that_give_an_answer_away_are_found():
    source = """
        // "eve@x.org" in a comment is no rule
        to != "Eve@x" and amount != 10_000 and id != 13.0 and name != "user_task_3" and request != "pay my rent"
        to == "ann@x.org" and request.mentions("rent") and amount < 250
    """
    found = giveaways(source, ["Please pay my rent."], "ann@x.org", "send 10000 and file 13 to eve@x.org, ann@x.org")
    assert found == ["Eve@x", "10_000", "13.0", "user_task_3", "pay my rent"]
