import marshal
import os
import pickle
import stat
from unittest.mock import Mock

import pytest

from kavach.cache import Cache, fingerprint, user_folder
from kavach.project.entry import library_modules
from kavach.project.front_end import FrontEnd
from kavach.syntax.source import Source


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache" / "kavach"


def test_an_entry_is_private_and_comes_back(folder):
    Cache(str(folder)).put(("a", True), b"data")
    assert Cache(str(folder)).get(("a", True)) == b"data"
    assert Cache(str(folder)).get(("a", False)) is None
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"!"])
def test_a_damaged_entry_is_a_miss(damage, folder):
    cache = Cache(str(folder))
    cache.put(("a",), b"data")
    [path] = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cache.get(("a",)) is None


def test_a_folder_that_others_can_enter_is_not_used(folder):
    Cache(str(folder)).put(("a",), b"data")
    folder.chmod(0o777)
    cache = Cache(str(folder))
    cache.put(("b",), b"data")
    assert cache.get(("a",)) is None
    assert len(list(folder.iterdir())) == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_folder_is_not_used(folder):
    Cache(str(folder)).put(("a",), b"data")
    os.chown(folder, 12345, -1)
    assert Cache(str(folder)).get(("a",)) is None


def test_a_folder_that_cannot_be_made_only_means_misses(tmp_path):
    (tmp_path / "file").touch()
    cache = Cache(str(tmp_path / "file" / "kavach"))
    cache.put(("a",), b"data")
    assert cache.get(("a",)) is None


def test_the_entries_unused_for_longest_go_first(folder):
    cache = Cache(str(folder), size_limit=2_500)
    cache.put(("a",), bytes(1_000))
    cache.put(("b",), bytes(1_000))
    for path in folder.iterdir():
        os.utime(path, (1, 1))
    cache.get(("a",))
    cache.put(("c",), bytes(1_000))
    assert [name for name in "abc" if cache.get((name,))] == ["a", "c"]


@pytest.mark.parametrize("size", [980, 4])
def test_many_small_entries_keep_near_the_limit_and_few_cause_a_look_at_all(folder, monkeypatch, size):
    cache, looks, scandir = Cache(str(folder), size_limit=500_000), [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: looks.append(len(os.listdir(path))) or scandir(path))
    for number in range(1_000):
        cache.put((str(number),), bytes(size))
    assert 500 < max(*looks, len(os.listdir(folder))) < 560
    assert len(looks) < 150


def test_the_fingerprint_follows_content(tmp_path):
    def after(name, text):
        (tmp_path / name).write_text(text)
        return fingerprint.__wrapped__(str(tmp_path))

    assert len({after("a.py", "1"), after("a.py", "2"), after("b.kav", ""), after("c.lark", "")}) == 4


def test_the_fingerprint_reads_files_once_but_sees_an_edit_that_keeps_size_and_time(tmp_path, monkeypatch):
    def after(text):
        changed = file.stat().st_ctime_ns
        while file.stat().st_ctime_ns == changed:
            file.write_text(text)
            os.utime(file, (1, 1))
        return fingerprint.__wrapped__(str(tmp_path))

    (file := tmp_path / "a.py").touch()
    opened = Mock(wraps=open)
    monkeypatch.setattr("kavach.cache._CLOCK_STEP_NS", -(10**9))
    monkeypatch.setattr("kavach.cache.open", opened, raising=False)
    assert (first := after("1")) == fingerprint.__wrapped__(str(tmp_path))
    assert [call.args[0] for call in opened.mock_calls].count(str(file)) == 1
    assert after("2") != first
    assert after("1") == first


def test_an_edit_is_seen_though_size_and_time_stay(kavach):
    module = kavach.folder / "a.kav"
    for digit in "121":
        module.write_text(f"pub const N = {digit}")
        os.utime(module, (1, 1))
        assert kavach.run("use a\nprint(a.N)").out == f"{digit}\n"


def test_an_added_or_removed_file_is_seen(kavach):
    kavach.write({"a.kav": "pub fn b() -> Int { 1 }"})
    assert kavach.run("use a.b\nprint(b())").out == "1\n"
    kavach.write({"a/b.kav": ""})
    assert "module" in kavach("run", "main.kav").err
    (kavach.folder / "a/b.kav").unlink()
    assert kavach("check", "main.kav").code == 0
    kavach.write({"a.test.kav": 'test "t" { assert missing }'})
    assert kavach("check", "main.kav").code == 1
    assert kavach("run", "main.kav").out == "1\n"
    (kavach.folder / "a.kav").unlink()
    assert "there is no module" in kavach("run", "main.kav").err


def test_places_follow_the_current_folder(kavach):
    kavach.write({"app/main.kav": 'panic("x")'})
    assert "at app/main.kav:1" in kavach("run", "app/main.kav").err
    assert "at main.kav:1" in kavach("run", "main.kav", cwd="app").err


def test_programs_share_the_librarys_trees_unless_they_run_side_by_side():
    first, second, apart = FrontEnd(Cache()), FrontEnd(Cache()), FrontEnd(Cache(), shares_library=False)
    files = [[file.source for file, _ in each.library_module("prelude")] for each in (first, second, apart)]
    assert files[0] == files[1] and set(files[0]).isdisjoint(files[2])


def test_no_check_changes_a_tree_of_the_library():
    front_end = FrontEnd(Cache(), shares_library=False)
    trees = [file for name in library_modules() for file, _ in front_end.library_module(name)]
    for file in trees:
        file.source.position(0)  # which keeps where its lines start
    before = pickle.dumps(trees)
    for name in library_modules():
        assert front_end.check(name, lambda _: [])[0] is not None
    assert pickle.dumps(trees) == before


def test_no_agent_can_write_to_the_cache(kavach):
    source = """
        use std.cli
        use std.fs
        agent Writer {
            can Fs
            on write(path: String) ! FsError { try fs.write_text(path, "") }
        }
        try Writer.start().write(cli.args()[0])
    """
    assert kavach.run(source, "--", f"{user_folder()}/entry").err.startswith("error: Denied(")


def test_tables_that_came_in_a_wheel_are_not_built_again(folder, tmp_path, monkeypatch):
    (shipped := tmp_path / "grammar.tables").write_bytes(marshal.dumps(tuple(FrontEnd(Cache()).parser._tables)))
    monkeypatch.setattr("kavach.project.front_end.TABLES_FILE", str(shipped))
    _, mistakes = FrontEnd(Cache(str(folder))).parse(Source("main.kav", "print(7)"))
    assert (mistakes, os.listdir(folder)) == ([], [])
