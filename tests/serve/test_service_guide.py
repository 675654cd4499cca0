"""The commands of docs/service.md, in its order. A few lines here stand in for `systemctl`."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from tests.command import ROOT
from tests.desk import eventually

GUIDE = (ROOT / "docs/service.md").read_text()


def blocks(language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", GUIDE)


UNIT = dict(re.findall(r"(?m)^(\w+)=(.*)", blocks("ini")[0]))
IMAGE = dict(re.findall(r"(?m)^(\w+) (.*)", blocks("dockerfile")[0]))


class Shop:
    def __init__(self, kavach):
        kavach.write({"kavach.toml": '[package]\nname = "shop"\n', "src/main.kav": blocks("kavach")[0]})
        (kavach.folder / "backups").mkdir()
        self.kavach, self.url = kavach, ""

    def here(self, text):
        return text.replace("http://127.0.0.1:8000", self.url).replace("/var/backups/shop", "backups")

    def shell(self, line):
        script = f'kavach() {{ {shlex.quote(sys.executable)} -m kavach "$@"; }}; {self.here(line)}'
        done = subprocess.run(["sh", "-c", script], cwd=self.kavach.folder, capture_output=True, text=True)
        assert done.returncode == 0, (line, done.stderr)
        return done.stdout

    @contextmanager
    def serving(self, words):
        words = [{"8000": "0", "0.0.0.0": "127.0.0.1"}.get(word, word) for word in words[1:]]
        variables = dict(line.split("=", 1) for line in (self.kavach.folder / "shop.env").read_text().splitlines())
        log = self.kavach.folder / "serve.log"
        with log.open("w") as out, self.kavach.start(*words, stderr=out, env=os.environ | variables) as child:
            try:
                eventually(lambda: "/ui/" in log.read_text() or child.poll() is not None)
                self.url = re.search(r"http://127.0.0.1:\d+", log.read_text())[0]
                yield
                child.send_signal(signal.Signals[UNIT["KillSignal"]])
                assert child.wait(int(UNIT["TimeoutStopSec"])) == 0
                assert "kav_" not in log.read_text()
            finally:
                child.kill()

    def greet(self):
        token = (self.kavach.folder / "web.token").read_text().split()[0]
        headers = {"Authorization": f"Bearer {token}", "Host": "shop.example.com"}
        return httpx.post(f"{self.url}/agents/Desk/greet", json={"name": "Ada"}, headers=headers).json()


@pytest.mark.skipif(not shutil.which("curl"), reason="it needs curl")
def test_the_commands_of_the_guide_work(kavach):
    shop, said = Shop(kavach), ""
    with ExitStack() as service:
        for command in [each for block in blocks("sh") for line in block.splitlines() for each in line.split(" && ")]:
            match command.split():
                case ["systemctl", action, *_]:
                    service.close()
                    if action != "stop":
                        service.enter_context(shop.serving(shlex.split(UNIT["ExecStart"])))
                case ["kavach" | "curl" | "tail", *_]:
                    said += shop.shell(command)
        assert shop.greet() == "Hello, Ada"
    assert '{"status":"ok"}' in said.replace(" ", "") and "kavach_approvals_waiting" in said
    acts = [json.loads(line)["call"] for line in kavach("audit").out.splitlines()]
    assert {"operator.pause", "operator.resume"} < set(acts) and any("restore" in act for act in acts)

    with shop.serving(json.loads(IMAGE["CMD"])):
        _, flag, code = json.loads(IMAGE["HEALTHCHECK"].partition("CMD ")[2])
        assert subprocess.run([sys.executable, flag, shop.here(code)]).returncode == 0
        assert shop.greet() == "Hello, Ada"
