"""An editable install finds a package that a wheel would leave out, so the list is checked here."""

import tomllib

from tests.command import ROOT


def test_a_wheel_gets_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "kavach").rglob("__init__.py")]
    assert sorted(listed) == sorted([*found, "kavach.stdlib"])
