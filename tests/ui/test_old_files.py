"""Every later version must open the tokens and timelines in `format_1`. Never write them again."""

import shutil
from contextlib import closing
from pathlib import Path

from kavach.agents.settings import Deployment
from kavach.host.serve.tokens import Tokens
from kavach.observe.timelines.file import TimelineFile

OLD = Path(__file__).parent / "format_1"


def test_tokens_keep_their_rights(tmp_path):
    shutil.copytree(OLD, (deployment := Deployment(str(tmp_path))).server_folder)
    with closing(Tokens(deployment)) as tokens:
        assert tokens.find("kav_LFnpHqb6lBH_OdWe30z3ShqcTIazx5s8OJundUKboK0")[:3] == ("shop", (), True)
        assert tokens.find("kav_7X_ZCJiNz02Lb7w7qzpBr-6SD9DQJsxQGp2toWBDkIw")[:3] == ("ada", ("finance",), False)


def test_timelines_keep_their_steps(tmp_path):
    with closing(TimelineFile(shutil.copytree(OLD, tmp_path / "Desk"))) as file:
        assert [(event["shown"], event["state"]) for event in file.events(9)] == [('Desk.job(id: "a")', "done")]
        assert [(step["shown"], step["result"]) for step in file.steps(1)] == [('Bank.pay(id: "a")', '"r-a"')]
