"""Every later version must open the tokens and timelines in `format_1` to `format_3`. Never write them again."""

import shutil
from contextlib import closing
from pathlib import Path

from kavach.agents.settings import Deployment
from kavach.data.folding import terms_of
from kavach.host.serve.tokens import Tokens
from kavach.observe.timelines.changes import Viewer
from kavach.observe.timelines.file import TimelineFile
from kavach.observe.timelines.search import Search

OLD = Path(__file__).parent / "format_1"
WITH_AUDIENCES = Path(__file__).parent / "format_2"
WITH_ARGUMENTS = Path(__file__).parent / "format_3"


def test_tokens_keep_their_rights(tmp_path):
    shutil.copytree(OLD, (deployment := Deployment(str(tmp_path))).server_folder)
    with closing(Tokens(deployment)) as tokens:
        assert tokens.find("kav_LFnpHqb6lBH_OdWe30z3ShqcTIazx5s8OJundUKboK0")[:3] == ("shop", (), True)
        assert tokens.find("kav_7X_ZCJiNz02Lb7w7qzpBr-6SD9DQJsxQGp2toWBDkIw")[:3] == ("ada", ("finance",), False)


def test_timelines_keep_their_steps(tmp_path):
    with closing(TimelineFile(shutil.copytree(OLD, tmp_path / "Desk"))) as file:
        assert [(event["shown"], event["state"]) for event in file.events(9)] == [('Desk.job(id: "a")', "done")]
        assert [(step["shown"], step["result"]) for step in file.steps(1)] == [('Bank.pay(id: "a")', '"r-a"')]


def test_a_token_that_watches_keeps_that_right_and_the_others_lack_it(tmp_path):
    shutil.copytree(WITH_AUDIENCES, (deployment := Deployment(str(tmp_path))).server_folder)
    with closing(Tokens(deployment)) as tokens:
        assert tokens.find("kav_AaJQHYfRZUYHTjHZN_RlogkA4zdtLqV-r5V9Xd5Gx4k")[:4] == ("shop", (), True, False)
        assert tokens.find("kav_xtrBHvE1Ucxivapak69WwY3mCO00QAn-XRBHZY227ds")[:4] == ("ada", ("finance",), False, False)
        assert tokens.find("kav_pmiqmuBesHOsKPN8tKjjZZc27zNUkwLed0X2hAL3WOs")[:4] == ("watcher", (), False, True)


def test_timelines_keep_who_sees_them(tmp_path):
    with closing(TimelineFile(shutil.copytree(WITH_AUDIENCES, tmp_path / "Desk"))) as file:
        assert [(event["name"], event["state"]) for event in file.events(9)] == [
            ("Desk-2", "running"),
            ("Desk-1", "done"),
        ]
        assert [{name: file.whole(id)[name] for name in ("token", "roles")} for id in (1, 2)] == [
            {"token": "shop", "roles": []},
            {"token": "shop", "roles": ["finance"]},
        ]
        assert [step["result"] for step in file.steps(1)] == ['"paid 5"']


def found_in(file, phrase):
    (search := Search(terms_of(phrase))).read(file, events := file.events(9))
    return [event["name"] for event in events if search.match(event)]


def test_timelines_of_earlier_formats_are_found_by_a_search(tmp_path):
    for folder, phrase in ((OLD, "r-a"), (WITH_AUDIENCES, "paid 5")):
        with closing(TimelineFile(shutil.copytree(folder, tmp_path / folder.name))) as file:
            assert (found_in(file, phrase), file.arguments(1)) == (["Desk-1"], None)


def test_timelines_keep_their_arguments_tries_spend_and_who_has_lost_some(tmp_path):
    with closing(TimelineFile(shutil.copytree(WITH_ARGUMENTS, tmp_path / "Desk"))) as file:
        assert (file.arguments(2)[0], found_in(file, 'said "fragile". 7')) == (("customer", "Émile", 0), ["Desk-2"])
        assert [[step["kind"] for step in file.steps(id)] for id in (2, 3)] == [
            ["try", "model", "call", "model"],
            ["model", "call", "wait"],
        ]
        assert [(each["minutes"], each["requests"], each["estimated"]) for each in file.spend()] == [(15, 6, 1)]
        assert [file.trimmed(Viewer(token)) for token in ("shop", "rival")] == [1798894449043, None]
