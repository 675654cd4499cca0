"""Installed programs run in the sandbox, and bring nothing else into view."""

import os
import shutil
import sys

import pytest

from tests.sandbox.sites import PYTHON, SECRET, Done

pytestmark = pytest.mark.sandbox

SCRIPT = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/{}"\n'


@pytest.fixture
def on_path(site, monkeypatch):
    def add(*folders):
        monkeypatch.setenv("PATH", ":".join([*[str(site.root / folder) for folder in folders], os.environ["PATH"]]))

    return add


@pytest.mark.parametrize(
    ("program", "script"),
    [
        ("python", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q -s test_it.py"),
        ("npm", "npm test --no-update-notifier"),
        ("gcc", "gcc main.c && ./a.out"),
    ],
)
def test_ordinary_work_runs_in_the_root(site, program, script):
    if not shutil.which(program):
        pytest.skip(f"`{program}` is not installed")
    site.write(".env"), site.write("test_it.py", "def test_it():\n    print('answer', 6 * 7)\n")
    site.write("package.json", '{"scripts": {"test": "node test.js"}}')
    site.write("test.js", "console.log('answer', 6 * 7)")
    site.write("main.c", '#include <stdio.h>\nint main() { printf("answer %d", 6 * 7); }')
    done = site.run(script)
    assert (done.code, "answer 42" in done.output, done.undone) == (0, True, ()), done.output


def test_installations_come_with_the_programs_on_the_path(site, on_path):
    for program, data, mark in [
        (".pyenv/shims/a", "../versions/data", ".git/HEAD"),
        (".nvm/versions/node/v1/bin/b", "../lib/data", "include/node/node.h"),
        ("conda/bin/c", "../share/data", "conda-meta/history"),
        (".cargo/bin/rustup", "../../.rustup/toolchains/data", "registry/x"),
        (".local/share/uv/tools/d/bin/d", "../lib/data", "pyvenv.cfg"),
        (".npm-global/lib/node_modules/e/e", "../other/data", "x"),
    ]:
        folder = os.path.dirname(site.write(f"../home/{program}", SCRIPT.format(data), 0o755))
        site.write(os.path.normpath(f"{folder}/{data}"), "ok "), site.write(f"{folder}/../{mark}", "")
    site.free("cd ~/.local; mkdir bin; ln -s ../share/uv/tools/d/bin/d ../../.npm-global/lib/node_modules/e/e bin")
    private = [".cargo/credentials.toml", ".local/share/keyrings/login", "notes", "other/lib/code", "other/.git/HEAD"]
    for path in (*private, "bin/tool", "other/bin/tool", "conda/.env"):
        site.write(f"../home/{path}")
    site.write("../home/.nvm/versions/node/v1/etc/npmrc", f"_authToken={SECRET}")
    bins = [".pyenv/shims", ".nvm/versions/node/v1/bin", "conda/bin", ".cargo/bin", ".local/bin", "bin", "other/bin"]
    on_path(*[f"../home/{folder}" for folder in (*bins, "", "other")])
    assert site.run("a; b; c; rustup; d; e") == Done(0, "ok " * 6)
    site.refuses(*[f"cat ~/{path}" for path in (*private, "conda/.env", ".nvm/versions/node/v1/etc/npmrc")])


def test_an_editable_install_shows_its_packages_and_not_its_project(site, on_path):
    site.free(f"{PYTHON} -m venv --without-pip ../venv")
    site.write("../library/package/__init__.py", "print('imported')")
    site.write("../library/package/.env"), site.write("../library/notes")
    site.write(f"../venv/lib/python3.{sys.version_info.minor}/site-packages/library.pth", str(site.folder / "library"))
    on_path("../venv/bin")
    assert site.run("python -c 'import package'") == Done(0, "imported\n")
    site.refuses("cat ../library/notes", "grep dummy ../library/package/.env")


def test_a_command_cannot_bring_files_into_view_through_a_folder_on_the_path(site, on_path):
    site.write("../outside/key"), site.write("../outside/odd", mode=0o755), site.write("../outside/code/__init__.py")
    on_path("venv/bin", "tools")
    script = """mkdir -p venv/bin venv/lib/python3/site-packages; out=$(dirname $PWD)/outside
        ln -s $out/key $out/odd venv/bin; ln -s $out venv/bin/all; ln -s $out venv/include; ln -s $out tools
        echo "home = $out/bin" > venv/pyvenv.cfg; echo $out > venv/lib/python3/site-packages/a.pth"""
    assert site.run(script) == Done(0, "")
    site.refuses("cat ../outside/key", "cat ../outside/odd", "cat ../outside/code/__init__.py")


def test_the_commands_own_path_shows_nothing(site):
    site.write("../outside/bin/file")
    assert SECRET not in site.run("cat ../outside/bin/file", env={"PATH": f"{site.folder}/outside/bin:/usr/bin"}).output
