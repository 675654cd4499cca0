import os
from unittest.mock import Mock
from zipfile import ZipFile

import pytest

from tests.workspace.driving import drive

TOOLS = 'tools: workspace.read_tools("work") + workspace.write_tools("work")'
everywhere = pytest.mark.parametrize("rules", [None, "can Ai, Fs"], ids=["alone", "in an agent"])


def write(path, content="new\n"):
    return "write_file", {"path": path, "content": content}


def read(path):
    return "read_file", {"path": path}


def contents(folder):
    files = [os.path.join(top, name) for top, _, names in os.walk(folder) for name in names]
    return {file: (folder / file).read_bytes() for file in files if os.path.isfile(file)}


@everywhere
def test_no_tool_leaves_the_root_or_touches_what_is_protected(kavach, rules):
    hidden = ["outer/a.txt", "work2/a.txt", "work/.env", "work/sub/.env.local", "work/.git/config", "work/sub/.GIT/a"]
    kavach.write(dict.fromkeys(hidden, "needle hidden\n") | {"work/sub/a.txt": "needle seen\n"})
    links = {"out": "../outer", "out.txt": "../outer/a.txt", "keys": ".env", "g": ".git", "gone": "../outer/new.txt"}
    for name, target in links.items():
        (kavach.folder / "work" / name).symlink_to(target)
    paths = ["../outer/a.txt", "../work2/a.txt", "sub/../../outer/a.txt", str(kavach.folder / "outer/a.txt")]
    paths += ["out/a.txt", "out.txt", "gone", "out/new/b.txt", "../nothing", "keys", ".env", "sub/.env.local"]
    paths += [".git/config", "g/config", "sub/.GIT/a", "new/.git/hooks/pre-commit"]
    before = [contents(kavach.folder / name) for name in ("outer", "work", "work2")]
    looks = [("list_dir", {}), ("list_dir", {"path": "sub"}), ("search", {"pattern": "needle"})]
    refused = [call for path in paths for call in (read(path), write(path))]
    refused += [("list_dir", {"path": "out"}), ("search", {"pattern": "needle", "path": ".env"})]
    told = drive(kavach, TOOLS, *looks, *refused, rules=rules)
    assert told[:3] == ["sub/", "a.txt", "sub/a.txt:1: needle seen"]
    assert [text for text in told[3:] if "is protected, or outside the workspace" not in text] == []
    assert [contents(kavach.folder / name) for name in ("outer", "work", "work2")] == before


@everywhere
def test_the_program_and_its_settings_cannot_be_written(kavach, rules):
    told = drive(kavach, 'tools: workspace.write_tools(".")', write("main.kav"), write("kavach.toml"), rules=rules)
    assert ["is protected" in text for text in told] == [True, True]
    assert not (kavach.folder / "kavach.toml").exists()


@everywhere
def test_a_program_that_calls_python_has_the_tools(kavach, rules):
    kavach.write({"work/a": "one\n"})
    calls = read("a"), write("a"), ("search", {"pattern": "new"}), write("math.py"), write(".env")
    told = drive(
        kavach, TOOLS, *calls, rules=rules, declarations='extern python "math.sqrt" fn sqrt(x: Float) -> Float'
    )
    assert told[:3] == ["one\n", "Changed `a`.", "a:1: new"] and "is protected" in told[4]
    assert told[3] == "Created `math.py`."


@pytest.mark.parametrize(
    ("root", "path", "helper", "is_written"),
    [
        ("work", "x.py", "import json\nwork = 1", True),
        (".", "x.py", "", False),
        (".", "optional/x.py", "", False),
        ("lib", "x.py", "import lib.util", False),
        ("work", "x.py", "from lib import util", False),
        ("work", "x.py", "import linked.x", False),
        ("work", "x.py", "import importlib", False),
        ("work", "x.py", "not Python at all", False),
        ("__pycache__", "helper.pyc", "", False),
        ("site", "x.pth", "", False),
    ],
)
def test_python_is_written_only_where_the_program_cannot_import_it(kavach, monkeypatch, root, path, helper, is_written):
    kavach.write({"helper.py": helper, "lib/util.py": "def f(): import work.x", f"{root}/a": ""})
    (kavach.folder / "linked").symlink_to("work")
    monkeypatch.syspath_prepend(kavach.folder / "site")
    tools, declared = f'tools: workspace.write_tools("{root}")', 'extern python "helper.f" fn f()'
    (told,) = drive(kavach, tools, write(path), declarations=declared)
    assert ((kavach.folder / root / path).exists(), "could import" in told) == (is_written, not is_written)


def test_a_path_that_names_a_folder_makes_no_file(kavach):
    kavach.write({"work/a": "one"})
    edit = "edit_file", {"path": "a/", "old_text": "one", "new_text": "two"}
    told = drive(kavach, TOOLS, write("d/"), write("d/."), write("d/e/.."), edit)
    assert ["path of a folder" in text for text in told] == [True] * 4
    assert [(path.name, path.read_text()) for path in (kavach.folder / "work").iterdir()] == [("a", "one")]


def test_a_file_keeps_its_line_ends_mark_mode_and_links(kavach):
    kavach.write({f"work/{name}": b"\xef\xbb\xbfone\r\ntwo\r\n" for name in "abc"})
    work = kavach.folder / "work"
    (work / "link").symlink_to("a")
    for name in "abc":
        (work / name).chmod(0o751)
    told = drive(
        kavach,
        TOOLS,
        read(str(work / "a")),
        ("search", {"pattern": "^one$", "glob": "b"}),
        write("link", "one\n2\n"),
        ("edit_file", {"path": "b", "old_text": "one\ntwo", "new_text": "one\n2"}),
        ("patch_file", {"path": "c", "patch": "@@ -1,2 +1,2 @@\n one\n-two\n+2\n"}),
        ("patch_file", {"path": "c", "patch": "@@\n-one\n+1\n@@\n-two\n+2\n"}),
        write("deep/er/d"),
    )
    assert told[:5] == ["one\ntwo\n", "b:1: one", "Changed `link`.", "Changed `b`.", "Changed `c`."]
    assert "`c` was not changed: hunk 2 does not fit" in told[5]
    for name in "abc":
        assert ((work / name).read_bytes(), (work / name).stat().st_mode & 0o777) == (
            b"\xef\xbb\xbfone\r\n2\r\n",
            0o751,
        )
    assert (work / "link").is_symlink()
    assert (work / "deep/er/d").read_text() == "new\n"


def test_a_file_keeps_the_encoding_that_its_mark_names(kavach):
    encodings = ["utf-16-le", "utf-16-be", "utf-32-le"]
    kavach.write({f"work/{name}": "\ufeffcafé\r\n".encode(name) for name in encodings})
    edits = [("edit_file", {"path": name, "old_text": "é", "new_text": "é\n😀"}) for name in encodings[1:]]
    told = drive(
        kavach, TOOLS, ("search", {"pattern": "é$"}), read("utf-16-le"), write("utf-16-le", "café\n😀\n"), *edits
    )
    assert told[:2] == ["utf-16-be:1: café\nutf-16-le:1: café\nutf-32-le:1: café", "café\n"]
    for name in encodings:
        assert (kavach.folder / "work" / name).read_bytes() == "\ufeffcafé\r\n😀\r\n".encode(name)


def test_a_mistake_is_explained(kavach):
    kavach.write({"work/old": b"caf\xe9", "work/big": b"x" * 5_000_001, "work/sub/many": "hit\n" * 300})
    kavach.write({"work/pdf": "%PDF-1.4\nx", "work/half": b"\xff\xfex"})
    for folder in ("xl", "word"):
        with ZipFile(kavach.folder / "work" / folder, "w") as archive:
            archive.writestr("[Content_Types].xml", "")
            archive.writestr(f"{folder}/main.xml", "")
    os.mkfifo(kavach.folder / "work/pipe")
    (kavach.folder / "work/loop").symlink_to("loop")
    cases = [
        (read("none"), "look with `list_dir`"),
        (read("sub"), "it is a folder"),
        (read("pipe"), "a pipe or a device"),
        (read("loop"), "in a circle"),
        (read("big"), "limit of 5 MB"),
        (read("a\0b"), "NUL"),
        (write("old"), "not UTF-8"),
        (read("half"), "not UTF-16"),
        (read("xl"), "it is a spreadsheet workbook"),
        (read("word"), "it is a Word file"),
        (write("pdf"), "it is a PDF"),
        (write("old/a"), "a file is where the path needs a folder"),
        (("list_dir", {"path": "old"}), "use `read_file`"),
        (("search", {"pattern": "f("}), "missing ): f(."),
        (("search", {"pattern": "hit", "glob": "{none,many}"}), "sub/many:200: hit"),
        (("search", {"pattern": "hit", "glob": "**/many"}), "sub/many:200: hit\n[the search stopped early"),
        (("search", {"pattern": "x"}), "[no line matches]\n[files too large to search: 1]"),
    ]
    told = drive(kavach, TOOLS, *[call for call, _ in cases])
    assert [(text, part) for text, (_, part) in zip(told, cases, strict=True) if part not in text] == []


def test_rules_judge_the_resolved_path_and_reach_into_a_search(kavach):
    kavach.write({"work/private/a": "needle\n", "work/b": "needle\n", "work/c.lock": "needle\n"})
    (kavach.folder / "work/alias").symlink_to("c.lock")
    rules = """
        can Ai, Fs("./work")
        limit Fs.read { not path.contains("/work/private/") }
        limit Fs.write_text { not path.ends_with(".lock") and not text.contains("bad") }
    """
    edit = "edit_file", {"path": "b", "old_text": "needle", "new_text": "bad"}
    patch = "patch_file", {"path": "b", "patch": "@@\n-needle\n+bad\n"}
    look = "search", {"pattern": "needle"}
    told = drive(kavach, TOOLS, look, read("alias"), write("alias"), edit, patch, rules=rules)
    assert told[0] == "b:1: needle\nc.lock:1: needle"
    assert ["limit broken" in text for text in told[2:]] == [True] * 3
    assert set(contents(kavach.folder / "work").values()) == {b"needle\n"}


WAITS = """
use std.agents
use std.ai
use std.assistant
use std.fs
use std.process
use std.time
use std.workspace

agent Worker {
    can Ai, Fs
    approve Fs.write_text by "owner"
    on go() -> String ! AiError { try ask<String>("Go.", tools: workspace.write_tools("work")) }
}

test "waits" with Ai = ai.Fake(request => match request.results.first() {
    none => ai.call("edit_file", ["path": "sub/a", "old_text": "old", "new_text": "new"])
    result => ai.text(result)
}) {
    const work = spawn Worker.start().go()
    time.sleep(1.seconds)
    const request = agents.waiting()[0]
    assert request.call.ends_with("/work/sub/a\\", text: \\"new\\")")
    assert try process.run("sh", ["-c", "MEANWHILE"]).status == 0
    try agents.answer(request.id, approved: true, by: "kim")
    try fs.write_text("told", try work.wait())
}
"""


@pytest.mark.parametrize(
    ("meanwhile", "told", "text"),
    [
        ("true", "Changed", "new"),
        ("printf mine > work/sub/a", "it has changed since", "mine"),
        ("mv work/sub outer && ln -s ../outer work/sub", "a link has just been put", "old"),
    ],
)
def test_an_approved_write_heeds_what_changed_while_it_waited(kavach, meanwhile, told, text):
    kavach.write({"work/sub/a": "old", "main.kav": WAITS.replace("MEANWHILE", meanwhile)})
    code, out, err = kavach("test", "main.kav")
    assert code == 0, out + err
    assert told in (kavach.folder / "told").read_text()
    assert (kavach.folder / "work/sub/a").read_text() == text


def test_a_search_opens_only_chosen_files_that_it_may_read_and_resolves_none_of_them(kavach, monkeypatch):
    names = [f"d{n % 3}/f{n}.{kind}" for n in range(20) for kind in ("py", "txt")]
    kavach.write({f"work/{name}": "hay\n" for name in [*names, ".env.py", "d0/.git/a.py"]})
    (kavach.folder / "work/link.py").symlink_to("d0/f0.py")
    os.mkfifo(kavach.folder / "work/pipe.py")
    monkeypatch.setattr(os, "open", opens := Mock(wraps=os.open))
    monkeypatch.setattr(os, "lstat", looks := Mock(wraps=os.lstat))
    assert drive(kavach, TOOLS, ("search", {"pattern": "needle", "glob": "*.py"})) == ["[no line matches]"]
    opened, looked_at = [{os.path.basename(call.args[0]) for call in each.call_args_list} for each in (opens, looks)]
    chosen = {f"f{n}.py" for n in range(20)}
    assert {name for name in opened if name.endswith((".py", ".txt"))} == chosen and not chosen & looked_at
