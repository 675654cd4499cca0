import json

import pytest

from kavach import __version__
from kavach.cli import without_traceback


def test_version(kavach):
    assert kavach("--version") == (0, f"kavach {__version__}\n", "")


@pytest.mark.parametrize("command", [(), *zip(["run", "check", "test", "approvals", "approve", "deny", "events"])])
def test_help_shows_an_example(command, kavach):
    code, out, _ = kavach(*command, "--help")
    assert code == 0
    assert " ".join(["examples:\n  kavach", *command]) in out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "COMMAND"),
        ("fly", "invalid choice"),
        ("run", "there is no `kavach.toml`"),
        ("test", "there is no `kavach.toml`"),
        ("run a.kav extra", "go after `--`"),
        ("run a.kav --dry", "unrecognized arguments: --dry"),
        ("run a.kav --model qwen3", "PROVIDER:NAME"),
        ("check a.kav --format xml", "invalid choice"),
        ("test a.kav --seed x", "--seed"),
        ("test a.kav --colour", "unrecognized arguments: --colour"),
    ],
)
def test_a_wrong_command_line(words, said, kavach):
    code, out, err = kavach(*words.split())
    assert (code, out) == (2, "")
    assert err.startswith("usage: kavach")
    assert said in err


def test_words_after_the_dashes_are_the_programs(kavach):
    result = kavach.run("use std.cli\nprint(cli.args())", "--", "--dry-run", "--", "a b")
    assert result == (0, '["--dry-run", "--", "a b"]\n', "")


def test_a_warning_does_not_stop_a_run_and_comes_again_from_the_cache(kavach):
    first, second = [kavach.run("fn main() {\n    const a = 1\n    print(2)\n}") for _ in range(2)]
    assert first == second
    assert first[:2] == (0, "2\n")
    assert first.err.startswith("warning: `a` is never used\n --> main.kav:2:11\n")


def test_a_library_error_gets_its_hint_with_context_too(kavach):
    code, _, err = kavach.run('const _ = try env("NO_SUCH_VARIABLE") context "starting"')
    assert code == 1
    assert err.startswith('error: starting: Missing(name: "NO_SUCH_VARIABLE")\nhint: set NO_SUCH_VARIABLE in ')


def test_a_programs_own_error_prints_by_its_display_and_cannot_steer_the_terminal(kavach):
    source = r"""
        /// Hint: not shown
        type Oops: Display { fn display(self) -> String { "bad \u{1B}[2J" } }
        fn main() ! Oops { fail Oops() }
    """
    assert kavach.run(source) == (1, "", "error: bad \\u{1B}[2J\n")


def test_only_run_needs_a_main(kavach):
    code, _, err = kavach.run("pub fn f() { }")
    assert code == 1
    assert "has nothing to run" in err
    assert kavach("check", "main.kav") == (0, "", "")


def test_check_as_json(kavach):
    kavach.write({"good.kav": "print(1)"})
    kavach.write({"a.kav": "const total = 1\nprint(total + totl)\n"})
    code, out, err = kavach("check", "a.kav", "--format", "json")
    [found] = json.loads(out)
    assert (code, err) == (1, "")
    assert "`totl`" in found.pop("message")
    assert found.pop("hint")["message"] == "did you mean `total`?"
    place = {"file": "a.kav", "line": 2, "column": 15, "end_line": 2, "end_column": 19}
    assert found == {"level": "error", "notes": [], **place}
    assert kavach("check", "good.kav", "--format", "json") == (0, "[]\n", "")
    [missing] = json.loads(kavach("check", "b.kav", "--format", "json").out)
    assert (missing["message"], missing["file"], missing["line"]) == ("there is no file `b.kav`", "b.kav", None)


def test_syntax_errors_in_every_module_are_reported_together(kavach):
    kavach.write({"a.kav": "pub fn f( {", "b.kav": "pub fn g() { 1 2 }"})
    code, _, err = kavach.run("use a\nuse b\na.f()")
    assert code == 1
    assert "--> a.kav:1" in err
    assert "--> b.kav:1" in err
    assert "main.kav" not in err


def test_a_flood_of_findings_is_cut_and_errors_win(kavach):
    code, _, err = kavach.run("".join(f"print(name{n})\n" for n in range(130)))
    assert (code, err.count("error: ")) == (1, 100)
    assert err.endswith("... and 30 more\n")


def test_a_deep_tree_is_checked_and_run_twice(kavach):
    source = f"print({' + '.join(['1'] * 1900)})"
    assert kavach.run(source) == kavach.run(source) == (0, "1900\n", "")


def test_a_fault_of_ours_is_no_traceback_and_quotes_nothing(capsys):
    assert without_traceback(lambda: {}["sk-a-key"]) == 70
    err = capsys.readouterr().err
    assert err.startswith("internal error: KeyError at test_commands.py:")
    assert "sk-a-key" not in err


def test_only_a_const_gets_the_hint_for_an_impure_const(kavach):
    home = 'env("HOME") catch ""'
    kavach.write({"a.kav": f"fn f(constant: String = {home}) {{ }}", "b.kav": f"pub const HOME = {home}"})
    default, constant = kavach("check", "a.kav").err, kavach("check", "b.kav").err
    assert "must be pure" in default and "hint:" not in default
    assert "hint: work it out in `main`" in constant
