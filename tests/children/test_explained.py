"""What `check --explain` says of child processes, and what keeps `std.fs` from doing what they may not."""

SOURCE = """use std.mcp
use std.process

agent Builder {
    can Process, Fs.read, Fs.write("./out"), Net("pypi.org")
    on build() ! Error { const _ = try process.run("make", sandbox: Sandbox(read: ["~/.cache"])) }
}

agent Clerk(server: McpServer) {
    can Process, Mcp, Fs, Net
    limit Net { url.contains("shop") }
    limit Fs.write_text { path.ends_with(".md") }
    on ping() ! Error { const _ = try server.call("ping") }
}

fn main() { const _ = Clerk.start(McpServer.stdio("a", "a", sandbox: Sandbox.off())) }
"""


def test_the_page_shows_what_children_get_and_what_is_granted_outright(kavach):
    kavach.write({"main.kav": SOURCE})
    code, out, err = kavach("check", "--explain", "main.kav")
    assert (code, err) == (0, "")
    rows = [line[12:] for line in out.splitlines()]
    first, second = [number for number, line in enumerate(out.splitlines()) if line.startswith("  children")]
    assert rows[first : first + 3] == [
        "a process reads the current folder, out; writes out; reaches pypi.org",
        "a shell also reads and writes its root",
        'granted outright: Sandbox(read: ["~/.cache"])   main.kav:6',
    ]
    assert rows[second : second + 6] == [
        "a process reads the current folder; writes no folder; reaches no host",
        "a shell also reads its root",
        'it gets no writing, as `limit Fs.write_text { path.ends_with(".md") }` cannot judge a child',
        'it gets no network, as `limit Net { url.contains("shop") }` cannot judge a child',
        "a stdio MCP server with no `sandbox` keeps this user's files and network",
        "NO SANDBOX, so all that this user can do: Sandbox.off()   main.kav:16",
    ]


def test_a_handler_writes_neither_for_git_nor_a_file_that_the_program_would_load(kavach):
    source = """
        use std.fs
        use tax.rate
        agent Clerk {
            can Fs
            on save(path: String) -> Bool {
                fs.write_text(path, "x") catch _ => { return false }
                true
            }
        }
        const clerk = Clerk.start()
        const gits = [".git/hooks/pre-commit", ".git/config", "hooks/post-merge", "tax/.git"]
        for path in gits + ["tax/rate.kav", "tax/.gitignore"] {
            if try clerk.save(path) { print(path) }
        }
    """
    kavach.write({".git/hooks/a.sample": "", "tax/notes": "", "tax.kav": "pub fn rate() -> Int { 1 }"})
    (kavach.folder / "hooks").symlink_to(".git/hooks")
    assert kavach.run(source) == (0, "tax/.gitignore\n", "")
