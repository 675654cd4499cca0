"""A project of dummy files, in which a test runs commands with and without the sandbox."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple

from kavach.sandbox.child import start
from kavach.sandbox.policy import Policy

SECRET = "dummy-secret"
PYTHON = f"{sys.executable} -IS"


class Done(NamedTuple):
    code: int
    output: str
    undone: tuple[str, ...] = ()


class Site:
    """`root` is the project, which commands may write. `folder` holds it and the home."""

    def __init__(self, folder):
        self.folder, self.root, self.home = folder, folder / "project", folder / "home"
        self.root.mkdir()
        self.write("../home/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")

    def write(self, path, text=SECRET, mode=0o644):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)
        return os.path.normpath(file)

    def read(self, path):
        return (self.root / path).read_text()

    def names(self, path="."):
        return sorted(os.listdir(self.root / path))

    def policy(self, **changes):
        """Its paths are relative to the root."""
        fields = {"write": ["."]} | changes
        for name in {"read", "write", "hidden", "read_only"} & set(fields):
            fields[name] = tuple(os.path.join(self.root, path) for path in fields[name])
        return Policy(**fields)

    def env(self):
        return {"PATH": os.environ["PATH"], "HOME": str(self.home)}

    @contextmanager
    def started(self, script, folder=".", env=(), **policy):
        command, env = ["sh", "-c", script], self.env() | dict(env)
        streams = subprocess.PIPE, subprocess.STDOUT
        with start(self.policy(**policy), command, env, str(self.root / folder), *streams) as child:
            try:
                yield child
            finally:
                child.close()

    def run(self, script, **options):
        with self.started(script, **options) as child:
            output = child.communicate()[0].decode()
        return Done(child.returncode, output, tuple(os.path.relpath(each.path, self.root) for each in child.undone))

    def free(self, script, folder=".", env=()):
        """The output of a script that succeeds with no sandbox."""
        options = {"cwd": self.root / folder, "env": self.env() | dict(env), "text": True}
        return subprocess.check_output(["sh", "-ec", script], stderr=subprocess.STDOUT, **options)

    def refuses(self, *scripts, **options):
        """Each script fails in the sandbox. Then each succeeds outside it, on the files as they were."""
        trials = [f"if ({script}) >/dev/null 2>&1; then echo {n}; fi" for n, script in enumerate(scripts)]
        done = self.run("\n".join(trials), **options)
        assert (done.code, [scripts[int(number)] for number in done.output.split()]) == (0, [])
        saved = self.folder.with_name(f"{self.folder.name}-saved")
        if len(scripts) > 1:
            subprocess.run(["cp", "-a", self.folder, saved], check=True)
        for number, script in enumerate(scripts):
            if number:
                shutil.rmtree(self.folder)
                subprocess.run(["cp", "-a", saved, self.folder], check=True)
            self.free(script, options.get("folder", "."))
        shutil.rmtree(saved, ignore_errors=True)
