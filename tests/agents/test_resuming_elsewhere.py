"""An event resumes in the folder where it began, wherever the next process is started."""

import pytest

from tests.command import Kavach
from tests.desk import eventually, running, waiting

PROGRAM = """
use std.cli
use std.fs

agent Writer {
    can Fs("./data")
    approve Fs.write_text when text == "draft 1" by "editor"

    on save(id: Int) -> String ! Error once by id {
        try fs.write_text("data/{id}.txt", "draft {id}")
        try fs.read_text("data/owner.txt")
    }
}

fn main() ! Error {
    const writer = Writer.start()
    for id in cli.args() { print(try writer.save(try Int(id))) }
}
"""


def data(kavach):
    return {path.name: path.read_text() for path in (kavach.folder / "data").iterdir()}


@pytest.mark.parametrize("begins_in", ["project", "other"])
def test_an_approved_write_goes_where_its_approver_was_told_and_a_new_event_uses_the_new_folder(tmp_path, begins_in):
    project, first, second = [Kavach(tmp_path.resolve() / name) for name in ("project", begins_in, "second")]
    project.write({"kavach.toml": "", "src/main.kav": PROGRAM})
    first.write({"data/owner.txt": "first"})
    second.write({"data/owner.txt": "second", "data/1.txt": "someone else's"})
    with running(first, project.folder, "--", "1"):
        [request] = eventually(lambda: waiting(project))
    assert str(first.folder / "data/1.txt") in request["call"]
    assert project("approve", request["id"], "--as", "kim").code == 0
    assert second.process("run", project.folder, "--", "1", "2")[:2] == (0, "first\nsecond\n")
    assert data(first) == {"owner.txt": "first", "1.txt": "draft 1"}
    assert data(second) == {"owner.txt": "second", "1.txt": "someone else's", "2.txt": "draft 2"}
