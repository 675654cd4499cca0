"""Runs shell commands as the children of a real program, and gives how each ended."""

import json

from tests.workspace.driving import literal

MANIFEST = '[package]\nname = "desk"\n'
PROGRAM = """
use std.json
use std.process

DECLARATIONS

fn sh(command: String) -> (Int, String) USES {
    const output = process.run("sh", ["-c", command]SANDBOX) catch error => { return (-1, "{error}") }
    (output.status, output.stdout + output.stderr)
}

agent Desk {
    RULES
    on go(commands: [String]) -> [(Int, String)] ! Error { try (spawn commands.map(sh)).wait() }
}

fn send(commands: [String]) -> [(Int, String)] ! Error SENDER { try Desk.start().go(commands) }

fn main() ! Error { print(json.stringify(START)) }
"""


def write_program(kavach, commands, rules="can Process", *, sandbox="", uses="", sender="", declarations=""):
    """With no `rules`, it is `main` that runs the commands."""
    listed = f"[{', '.join(map(literal, commands))}]"
    parts = {
        "DECLARATIONS": declarations,
        "USES": uses and f"uses Process, {uses}",
        "SANDBOX": sandbox and f", sandbox: {sandbox}",
        "RULES": rules or "can Process",
        "SENDER": sender and f"uses Process, {sender}",
        "START": f"try send({listed})" if rules else f"{listed}.map(sh)",
    }
    source = PROGRAM
    for name, text in parts.items():
        source = source.replace(name, text)
    kavach.write({"kavach.toml": MANIFEST, "src/main.kav": source})


def outcomes(kavach, commands, *rules, **parts):
    """The status and the output of each. The status is -1 for one that did not run."""
    write_program(kavach, commands, *rules, **parts)
    code, out, err = kavach("run")
    assert code == 0, err
    return [tuple(each) for each in json.loads(out)]


def probed(kavach, probes, *rules, **parts):
    """Runs the commands, which are given by name, in one child. Gives the names of those that succeeded."""
    script = "".join(f"if ({command}) >/dev/null 2>&1; then echo {name}; fi\n" for name, command in probes.items())
    ((status, output),) = outcomes(kavach, [script], *rules, **parts)
    assert status == 0, output
    return {line for line in output.splitlines() if not line.startswith("[sandbox: ")}
