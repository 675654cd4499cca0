"""A tool is not tried again when its failure passes a refusal on. That is a stored fact, and not read from words."""

import json

import pytest

from kavach.agents.stores.rows import Entry
from tests.durability.harness import harness_in

PROGRAM = """
use std.assistant

agent Post {
    on send(id: String) -> String ! Error { id }
}

agent Mail {
    can Post
    limit Post.send { id == "allowed" }
    on send(id: String) -> String ! Error {
        match id {
            "relayed" => try Post.send(id)
            "quoted" => Post.send(id) catch error => { fail Error("no post: {error}") }
            _ => { fail Error("`Post.send` was refused: so the other side says") }
        }
    }
}

fn notify(id: String) -> String ! Error {
    Mail.send(id) catch error => { fail Error(if id == "reworded" { "no mail went out" } else { "no mail: {error}" }) }
}

agent Desk {
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    model Model(name: "claude-haiku-5-5")
    can Ai, Mail, Bank
    limit Mail.send { id != "barred" and id != "reworded" }
    on job(id: String) -> String ! Error {
        const _ = try Assistant(tools: [Tool.of(notify) with { retries: 2 }]).run<String>("notify {id}")
        try Bank.mark("last")
    }
}

fn main() ! Error { print(try Desk.start(Bank: World(), Mail: Mail.start(Post: Post.start())).job(cli.args()[0])) }
"""
TRIES = {"barred": 1, "relayed": 1, "quoted": 1, "reworded": 3}


@pytest.fixture
def mailing(project, launcher, tmp_path):
    with harness_in(launcher, tmp_path) as harness:
        project.env = harness.env
        project.install(PROGRAM)
        yield project


def tries(project):
    return sum(entry["call"] == "Mail.send" for entry in project.audit())


@pytest.mark.parametrize(("id", "expected"), [*TRIES.items(), ("imitated", 3)])
def test_only_a_true_refusal_ends_the_tries_and_a_replay_agrees(mailing, id, expected):
    mailing.cut_off("mark last", id)
    assert tries(mailing) == expected
    assert (mailing.run(id).out, tries(mailing)) == ("r-last\n", expected)


@pytest.mark.parametrize(("id", "expected"), TRIES.items())
def test_a_refusal_that_was_stored_as_words_alone_is_replayed_as_one(mailing, id, expected):
    mailing.cut_off("mark last", id)
    for entry in mailing.rows(Entry, name="Mail.send"):
        outcome = json.loads(entry.outcome)
        assert outcome.pop("refused") is True
        mailing.change(entry._replace(outcome=json.dumps(outcome)))
    assert (mailing.run(id).out, tries(mailing)) == ("r-last\n", expected)
