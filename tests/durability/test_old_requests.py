"""Requests that were stored before there were `retries` and `post_form` are replayed, counted and known again.

`before_retries` is a project with a store. One event has made a GET and a POST, and waits for approval of a PUT.
Another has ended with a POST in doubt. Never write the store again.
"""

import shutil
import time
from pathlib import Path

import pytest

from tests.ai.fake_server import FakeServer, sends

BEFORE = Path(__file__).with_name("before_retries")
WRITTEN_MS = 1_798_880_446_000


@pytest.mark.parametrize("edit", ["", ", retries: 2"])
def test_they_stand_also_once_the_program_has_gained_retries(project, edit):
    shutil.copytree(BEFORE, project.folder, dirs_exist_ok=True)
    project.store.parent.mkdir(parents=True)
    shutil.copy(BEFORE / "format_2.db", project.store)
    main = project.folder / "src" / "main.kav"
    source = main.read_text()
    for end in ('/rate"', '/last"', "headers: headers"):
        source = source.replace(f"{end})", f"{end}{edit})")
    main.write_text(source)
    then = {"shift_ms": WRITTEN_MS + 60_000 - time.time_ns() // 1_000_000}
    assert project.command("approve", "Desk-2-3", "--as", "kim", **then).end().code == 0
    with FakeServer(sends(200, b"3")) as bank:
        project.env = {"http_proxy": bank.url, "no_proxy": ""}
        run = project.start("waits", "third", "fourth", "fifth", "lost", **then)
        repeat = run.request()
        replayed, *allowed, fifth = run.stop().out.splitlines()
    assert (replayed, allowed) == ("123", ["3", "3"])
    assert "limit broken" in fifth
    assert (repeat.purpose, repeat.call[:13]) == ("again", "Net.post_json")
    assert [request.path.rpartition("/")[2] for request in bank.requests] == ["last", "third", "fourth"]
