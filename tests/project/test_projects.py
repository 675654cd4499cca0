import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.project.env_file import parse_env
from kavach.project.manifest import parse_manifest
from kavach.project.problems import BadInput
from tests.ai.fake_server import FakeServer, says

MANIFEST = '[package]\nname = "shop"\n'
PROJECT = {"kavach.toml": MANIFEST, ".env": "SHOP_A=one\n", "src/main.kav": 'print(try env("SHOP_A"))\n'}


@pytest.mark.parametrize(
    ("cwd", "words"),
    [("shop", ()), ("shop/src/deep", ()), (".", ("shop",)), (".", ("shop/src/main.kav",)), ("shop/src", ("main.kav",))],
)
def test_a_project_is_found(cwd, words, kavach):
    kavach.write({f"shop/{name}": text for name, text in (PROJECT | {"src/deep/a.txt": ""}).items()})
    assert kavach("run", *words, cwd=cwd) == (0, "one\n", "")
    assert "SHOP_A" not in os.environ


def test_a_folder_inside_a_project_does_not_stand_for_the_project(kavach):
    kavach.write(PROJECT | {"scripts/a.kav": "print(x)"})
    assert kavach("run", "scripts")[:2] == (1, "")
    assert "--> scripts/a.kav:1" in kavach("check", "scripts").err


def test_files_as_windows_saves_them(kavach):
    kavach.write({name: "\ufeff" + text.replace("\n", "\r\n") for name, text in PROJECT.items()})
    assert kavach("run") == (0, "one\n", "")


@pytest.mark.parametrize("name", PROJECT)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named(name, encoding, kavach):
    kavach.write(PROJECT | {name: (PROJECT[name] + "é" * (encoding == "cp1252")).encode(encoding)})
    code, _, err = kavach("run")
    assert code == 1
    assert err.startswith(f"error: `{name}` is not UTF-8 text")
    assert "hint: save it as UTF-8" in err


def test_the_environment_wins_over_the_file(kavach, monkeypatch):
    monkeypatch.setenv("SHOP_A", "")
    kavach.write(PROJECT)
    assert kavach("run").out == "\n"


def test_values_are_taken_as_written():
    text = "# note\nexport A=a$HOME${HOME}\nB = \"b #${A}\" # note\nC='c\\n'\nD=\nE=1\nE=2"
    assert parse_env(".env", text) == {"A": "a$HOME${HOME}", "B": "b #${A}", "C": "c\\n", "D": "", "E": "2"}


@pytest.mark.parametrize("line", ["KEY: sk-secret", 'KEY="sk-secret', "sk-secret", "set KEY=sk-secret", "=sk-secret"])
def test_a_bad_line_is_named_and_not_shown(line, kavach):
    kavach.write(PROJECT | {".env": f"A=1\n\n\n{line}\nB=2\n"})
    for words in (["run"], ["test"], ["check", "--format", "json"]):
        code, out, err = kavach(*words)
        assert code == 1
        assert "line 4 of `.env` cannot be read" in out + err
        assert "secret" not in out + err


def test_a_virtual_environment_named_env_is_left_alone(kavach):
    kavach.write({"kavach.toml": MANIFEST, ".env/pyvenv.cfg": "", "src/main.kav": "print(1)"})
    assert kavach("run") == (0, "1\n", "")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[package\n", "not valid TOML: Expected ']'"),
        ("[package]\n", "needs a `name`"),
        ("[package]\nname = 1\n", "`name` of `[package]` in `kavach.toml` must be text"),
        (MANIFEST + 'nmae = "a"', "unknown key `nmae`; it may have `name`, `version`, `edition`"),
        ("[AI]", "unknown section `AI`; it may have `[package]`, `[ai]`, "),
        ("[AI]", "did you mean `ai`?"),
        ('model = "m"', "`model` belongs under `[ai]`"),
        ('[ai]\napi_key = "sk"', "keys go in the environment"),
        ('ai = "ollama"', "must be a section"),
        ('[ai]\nprovider = "acme"', "unknown `provider` `acme`"),
        ("[test]\ngenerated = true", "must be a whole number"),
        ('[log.otlp]\nurl = "a"', "`[log.otlp]` in `kavach.toml` has the unknown key `url`"),
        ("[cluster]", "`[cluster]` in `kavach.toml` needs a `[package]`"),
        ('[package]\nname = "a"\n[cluster]\ntemporal = "http://a:1"', "must be a host and a port"),
        ('[package]\nname = "a"\n[cluster]\npostgres_env = "postgresql://a"', "must name a variable"),
        ('[package]\nname = "a"\n[cluster]\nheartbeat = 0', "must be from 1 to 3600 seconds"),
        pytest.param("a = " + "[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_manifest(text, said, kavach):
    kavach.write(PROJECT | {"kavach.toml": text})
    code, out, err = kavach("run")
    assert (code, out) == (1, "")
    assert said in err


def test_the_ai_section_and_the_model_flag_reach_the_provider(kavach):
    with FakeServer(says("hi")) as server:
        manifest = f'[ai]\nprovider = "ollama"\nmodel = "small"\napi_url = "{server.url}"'
        source = 'print(try ask<String>("Hello?"))'
        kavach.write({"kavach.toml": manifest, ".env": f"OLLAMA_HOST={server.url}", "src/main.kav": source})
        assert kavach("run") == kavach("run", "--model", "ollama:large") == (0, "hi\n", "")
    assert [request.json["model"] for request in server.requests] == ["small", "large"]


def test_what_is_no_source_file(kavach):
    os.mkfifo(kavach.folder / "pipe.kav")
    kavach.write({"big.kav": b" " * 10_000_001, "folder/a.txt": "", "hello.kav": "use pipe"})
    for path, said in {
        "pipe.kav": "`pipe.kav` is a pipe",
        "hello.kav": "`pipe.kav` is a pipe",
        "big.kav": "larger than the limit of 10 MB",
        "folder": "`folder` is a folder with no `kavach.toml`",
        "absent.kav": "there is no file `absent.kav`",
        "": "there is no file ``",
        "hello": "did you mean `hello.kav`?",
        "a" * 300: "file name too long",
    }.items():
        code, _, err = kavach("run", path)
        assert (code, said in err) == (1, True), err


@pytest.mark.parametrize("name", ["prelude.kav", "std.ai.kav", "my script", "étape 1.kav", "a.test.kav"])
def test_an_entry_file_may_have_any_name(name, kavach):
    kavach.write({name: "print([1].len())"})
    assert kavach("run", name) == (0, "1\n", "")


def test_check_covers_modules_that_nothing_imports(kavach):
    kavach.write(
        PROJECT | {"src/orders.kav": "pub const N = 1", "src/billing/tax.kav": "use orders\nconst A = orders.M"}
    )
    code, _, err = kavach("check")
    assert (code, err.count("error:")) == (1, 1)
    assert "module `orders` has no `M`\n --> src/billing/tax.kav:2" in err


PIECES = [
    "[",
    "]",
    "ai",
    "log.otlp",
    "package",
    "name",
    "model",
    "=",
    '"',
    "'",
    "a",
    "1",
    "\n",
    " ",
    "#",
    "\\",
    "{",
    "}",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_is_read_or_refused_by_name(text):
    for parse in (parse_env, parse_manifest):
        try:
            parse("the.file", text)
        except BadInput as bad:
            assert "`the.file`" in bad.problem.message
