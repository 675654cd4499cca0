"""Puts the parser's tables into a wheel, so that no first run has to build them. All else is in `pyproject.toml`."""

from pathlib import Path
from runpy import run_path

from setuptools import setup
from setuptools.command.build_py import build_py


class WithTables(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            tables = run_path("kavach/syntax/tables.py")
            Path(self.build_lib, tables["TABLES_FILE"]).write_bytes(tables["build_tables"]())


setup(cmdclass={"build_py": WithTables})
