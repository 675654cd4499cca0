"""The library's examples, the manual and the example projects all hold."""

import re
import shutil
import tomllib

import pytest

from tests.command import ROOT

EXAMPLES = sorted(path.parent.name for path in ROOT.glob("examples/*/kavach.toml"))


def test_the_library_examples(kavach):
    code, _, err = kavach("test", "--std")
    assert (code, err) == (0, "")


def test_the_code_in_the_manual(kavach):
    code, _, err = kavach("test", ROOT / "spec", ROOT / "docs", ROOT / "README.md")
    assert code == 0, err
    assert "warning:" not in err


def test_the_files_that_the_architecture_names_exist():
    paths = re.findall(r"`([\w./]+(?:/|\.py|\.sql|\.lark))`", (ROOT / "docs/architecture.md").read_text())
    assert len(paths) > 50
    assert [path for path in paths if not (ROOT / "kavach" / path).exists() and not (ROOT / path).exists()] == []


def test_the_wheel_has_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "kavach").rglob("*.py")}
    assert found - set(listed) == set()


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_passes_its_tests_and_a_dry_run(name, kavach):
    shutil.copytree(ROOT / "examples" / name, kavach.folder / name, ignore=shutil.ignore_patterns(".env", "agents"))
    assert kavach("check", name) == (0, "", "")
    code, _, err = kavach("test", cwd=name)
    assert (code, err) == (0, "")
    if (sample := kavach.folder / name / "env.example").exists():
        shutil.copy(sample, sample.with_name(".env"))
    code, _, err = kavach("run", "--dry-run", cwd=name)
    assert code == 0, err
    assert ("[dry run] " in err) == (name not in ("served", "payables"))  # whose `main` sends nothing


def test_the_sample_manifest_works(kavach):
    kavach.write({"kavach.toml": (ROOT / "kavach.toml.example").read_bytes(), "src/main.kav": "print(1)"})
    assert kavach("run") == (0, "1\n", "")
