"""How the commands show `idempotent extern python`, `once by … within`, and a rule on a sibling."""

PROGRAM = """use std.http

pub idempotent extern python "math.sqrt" fn root(x: Float) -> Float ! Error

pub agent Desk(keep: Duration) {
    settings AgentSettings(folder: "desk")
    can Foreign, Net
    approve Net.post by "finance" within 1.days
    on measure(id: Int) -> Float ! Error once by id within keep { try root(2.0) }
    on send(method: String) -> Int ! Error { try http.request(method, "https://example.com/").status }
}
"""


def test_explain(kavach):
    kavach.write({"desk.kav": PROGRAM})
    shown = kavach("check", "--explain", "desk.kav").out
    assert "on measure(id) once by id within keep\n" in shown
    assert "safe, as it is declared `idempotent`" in shown
    assert 'by "finance" within 1.days   (as for Net.post, if it is a POST)' in shown


def test_the_reference(kavach):
    kavach.write({"desk.kav": PROGRAM})
    shown = kavach("doc", "desk.kav").out
    assert "idempotent fn root" in shown
    assert "once by id within keep" in shown


def test_the_formatter(kavach):
    kavach.write({"desk.kav": PROGRAM.replace(" within ", "   within  ").replace("idempotent", "idempotent  ")})
    assert kavach("fmt", "desk.kav").code == 0
    assert (kavach.folder / "desk.kav").read_text() == PROGRAM
