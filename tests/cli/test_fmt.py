"""`kavach fmt` on files."""

import os

import pytest

from kavach.project.problems import BadInput
from kavach.project.rewriting import rewrite

UNTIDY, TIDY = "if a{\nprint( 1 )\n}\n", "if a {\n    print(1)\n}\n"


def test_a_project_is_checked_then_formatted(kavach):
    kavach.write({"kavach.toml": "", "src/main.kav": UNTIDY, "src/tidy.kav": TIDY})
    main, tidy = kavach.folder / "src/main.kav", kavach.folder / "src/tidy.kav"
    untouched = tidy.stat().st_ino
    code, out, err = kavach("fmt", "--check")
    assert (code, out, main.read_text()) == (1, "src/main.kav\n", UNTIDY)
    assert "1 file is not formatted" in err
    assert kavach("fmt") == (0, "src/main.kav\n", "")
    assert (main.read_text(), tidy.stat().st_ino) == (TIDY, untouched)
    assert kavach("fmt", "src/main.kav", "--check", "src") == (0, "", "")
    assert sorted(os.listdir(main.parent)) == ["main.kav", "tidy.kav"]


@pytest.mark.parametrize(("mark", "end"), [("\ufeff", "\n"), ("", "\r\n"), ("\ufeff", "\r\n")])
def test_a_file_keeps_its_form(kavach, mark, end):
    kavach.write({"a.kav": mark + UNTIDY.replace("\n", end)})
    file, link = kavach.folder / "a.kav", kavach.folder / "link.kav"
    file.chmod(0o751)
    link.symlink_to("a.kav")
    assert kavach("fmt", "link.kav").code == 0
    assert file.read_bytes().decode() == mark + TIDY.replace("\n", end)
    assert (file.stat().st_mode & 0o777, link.is_symlink()) == (0o751, True)
    assert kavach("fmt", "--check", ".") == (0, "", "")


def test_bad_files_are_reported_and_the_rest_formatted(kavach):
    bad = {"a.kav": b"print( 1 +)\n", "b.kav": UNTIDY.encode("utf-16")}
    kavach.write(bad | {"c.kav": UNTIDY})
    code, out, err = kavach("fmt", ".", "gone.kav")
    assert (code, out) == (1, "c.kav\n")
    assert "a.kav:1:" in err and "`b.kav` is not UTF-8" in err and "no file `gone.kav`" in err
    assert {name: (kavach.folder / name).read_bytes() for name in bad} == bad


@pytest.mark.parametrize(
    ("words", "code", "message"), [([".env"], 1, "not a `.kav` file"), (["."], 1, "no `.kav` file"), ([], 2, "name a")]
)
def test_nothing_to_format(kavach, words, code, message):
    kavach.write({".env": "KEY=abc\n"})
    result = kavach("fmt", *words)
    assert result.code == code and message in result.err
    assert (kavach.folder / ".env").read_text() == "KEY=abc\n"


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write any file")
def test_a_read_only_file_is_left_alone(kavach):
    kavach.write({"a.kav": UNTIDY})
    (kavach.folder / "a.kav").chmod(0o444)
    assert "cannot be written: permission denied" in kavach("fmt", "a.kav").err
    assert (kavach.folder / "a.kav").read_text() == UNTIDY


def test_an_edit_made_meanwhile_is_not_lost(tmp_path):
    file = tmp_path / "a.kav"
    file.write_text("print(2)")
    with pytest.raises(BadInput, match="changed after it was read"):
        rewrite(str(file), UNTIDY, TIDY)
    assert file.read_text() == "print(2)"
