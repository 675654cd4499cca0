"""A real `kavach serve` whose agent writes down each letter that it gets."""

from tests.desk import eventually
from tests.serve.served import Project

PROGRAM = """
use std.agents
use std.fs
use std.mail
use std.time

agent Desk {
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    can Fs
    approve Fs.write_text when text.starts_with("ask") by "finance"

    on letter(letter: Letter) ! Error {
        if letter.subject == "fail" { const _ = try fs.read_text("mended") }
        const size = letter.attachments.map(each => each.size).sum()
        try fs.append_text("got.txt", "{letter.subject}/{letter.text}/{size}\\n")
    }
}

fn main() ! Error { agents.serve(Desk.start(), mailboxes: ["letter": Mailbox(try env("IMAP_URL"))]) }
"""


class Desk(Project):
    def __init__(self, kavach, imap, settings="", once="", in_cluster=False):
        super().__init__(kavach, "", in_cluster)
        self._env = (kavach.folder / ".env").read_text() if in_cluster else ""
        self.use(imap.url, settings, once)
        kavach.write({"got.txt": ""})

    def use(self, url, settings="", once=""):
        source = PROGRAM.replace('"IMAP_URL")', f'"IMAP_URL"){settings}').replace(
            "Letter) ! Error", f"Letter) ! Error {once}"
        )
        self.kavach.write({".env": f"{self._env}IMAP_URL='{url}'\n", "src/main.kav": source})

    @property
    def log(self):
        return (self.kavach.folder / "serve.log").read_text()

    @property
    def got(self):
        return (self.kavach.folder / "got.txt").read_text().splitlines()

    @property
    def subjects(self):
        return sorted([line.partition("/")[0] for line in self.got])

    def says(self, words):
        eventually(lambda: words in self.log)

    def gets(self, subject):
        eventually(lambda: subject in self.subjects)

    def stop(self):
        self.child.terminate()
        assert self.child.wait(20) == 0

    def all_that_is_stored(self):
        files = [each for each in self.kavach.folder.rglob("*") if each.is_file() and each.name != ".env"]
        return b"".join([each.read_bytes() for each in files])
