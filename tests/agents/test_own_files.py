"""`std.fs` in a handler keeps away from what agents keep."""

import pytest

SOURCE = """
use std.cli
use std.fs

agent Vault { settings AgentSettings(folder: "vault", audit: Audit(file: "vault.log")) }

fn attempt(action: String, path: String) ! FsError {
    match action {
        "read" => { const _ = try fs.read_bytes(path) }
        "write" => try fs.append_text(path, "forged")
        _ => try fs.remove(path)
    }
}

agent Clerk {
    settings AgentSettings(audit: Audit())
    can Fs
    on touch(action: String, path: String) ! FsError { try attempt(action, path) }
    on find() -> [String] ! FsError { try fs.glob("**/*") }
}

fn main() ! Error {
    const _ = Vault.start()
    const clerk = Clerk.start()
    for path in cli.args() {
        for action in ["read", "write", "remove"] { clerk.touch(action, path) catch error => print(error) }
    }
    print(try clerk.find())
}
"""


@pytest.mark.parametrize(
    "path",
    [
        "agents/Clerk/store.db",
        "agents/Clerk/store.db-wal",
        "agents/Clerk/lock",
        "agents/Clerk/audit.log",
        "agents/Retired/store.db",
        "src/../vault/store.db",
        "vault.log",
        "link/store.db",
    ],
)
def test_a_handler_cannot_read_write_or_remove_it(path, kavach):
    kavach.write({"kavach.toml": "", "src/main.kav": SOURCE, "vault.log": "", "notes.txt": ""})
    (kavach.folder / "link").symlink_to("vault")
    code, out, err = kavach("run", "--", path, "notes.txt")
    assert (code, err) == (0, "")
    assert out.splitlines() == [f'Denied(path: "{path}")'] * 3 + ['["kavach.toml", "src", "src/main.kav"]']


def test_the_same_holds_from_another_folder_and_outside_a_project(kavach):
    kavach.write({"sub/main.kav": SOURCE})
    out = kavach("run", "sub/main.kav", "--", "sub/vault/store.db", "sub/vault.log", "sub/agents/Clerk/audit.log").out
    assert out.count("Denied(path: ") == 9
