import pytest

from tests.workspace.driving import drive

SHOWN = """
use std.ai
use std.assistant

agent Keeper {
    can Ai
    on hear(scope: String, text: String) -> String ! Error {
        try Assistant(plugins: [plugins.todo(), plugins.memory(scope: scope)]).run<String>(text).output
    }
}

test "shown" with Ai = ai.Fake(request => {
    const words = request.prompt.split(" ")
    match if request.results.is_empty() { words[0] } else { "" } {
        "plan" => ai.call("write_todos", ["todos": [["task": "a\\nb", "status": "Done"]]])
        "remember" => ai.call("remember", ["name": words[1], "text": words[2]])
        "forget" => ai.call("forget", ["name": words[1]])
        _ => ai.text("{request.results} {request.instructions} {request.prompt}")
    }
}) {
    const keeper = Keeper.start()
    assert try keeper.hear("ada", "plan").contains("- [Done] a b")
    assert not try keeper.hear("ada", "hello").contains("[Done]")

    assert try keeper.hear("ada", "remember x/drink tea").contains("- x/drink: tea")
    assert try keeper.hear("ada", "hello").contains("- x/drink: tea")
    for other in ["bob", "", "ada/x"] { assert not try keeper.hear(other, "hello").contains("drink") }
    assert try keeper.hear("bob", "forget x/drink").contains("no note is named")
    assert not try keeper.hear("ada", "forget x/drink").contains("tea")
    assert not try keeper.hear("ada", "hello").contains("drink")
}
"""
SKILLS = """
use std.ai
use std.assistant

test "listed" with Ai = ai.Fake(request => ai.text(request.instructions)) {
    print(try Assistant(plugins: [plugins.skills("skills")]).run<String>("Go.").output)
}
"""
FILES = {
    "skills/a/SKILL.md": "\ufeff---\r\nname: refunds\r\ndescription: >\r\n  Judges\r\n  claims.\r\n---\r\nSee.\r\n",
    "skills/a/limits.md": "500 at most",
    "skills/tone/SKILL.md": "---\ndescription: no\n---\nBe kind.\n---\nAlways.",
    "skills/README.md": "not a skill",
}


def test_todos_last_a_run_and_notes_last_in_their_scope(kavach):
    kavach.write({"main.kav": SHOWN})
    code, out, err = kavach("test", "main.kav")
    assert code == 0, out + err


def test_memory_is_bounded(kavach):
    notes = [("remember", {"name": f"n{number}", "text": "x"}) for number in [*range(101), 0]]
    told = drive(kavach, "plugins: [plugins.memory()]", *notes, ("remember", {"name": "n0", "text": "x" * 2_001}))
    assert told[99] == told[101] == "Remembered."
    assert "100 notes already" in told[100] and "shorten it to 2000" in told[102]


def test_skills_are_listed_without_their_instructions(kavach):
    kavach.write(FILES | {"main.kav": SKILLS})
    code, out, err = kavach("test", "main.kav")
    assert code == 0, out + err
    assert "- refunds: Judges claims.\n- tone: no\n" in out and "kind" not in out


def test_a_skill_is_loaded_on_demand_from_its_own_folder(kavach):
    kavach.write(FILES)
    loads = [{"name": "tone"}, {"name": "refunds", "file": "limits.md"}, {"name": "tone", "file": "../a/limits.md"}]
    told = drive(kavach, 'plugins: [plugins.skills("skills")]', *[("load_skill", a) for a in [*loads, {"name": "a"}]])
    assert told[:2] == ["Be kind.\n---\nAlways.", "500 at most"]
    assert "has no file" in told[2] and '["refunds", "tone"]' in told[3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Be kind.", "skills/z/SKILL.md: it must begin with"),
        ("---\nname: z\n---\n", "needs a `description`"),
        ("---\ndescription: a: b\n---\n", "is not YAML"),
        ("---\nname: tone\ndescription: d\n---\n", "both named `tone`"),
    ],
)
def test_a_broken_skill_is_named(kavach, text, message):
    kavach.write(FILES | {"skills/z/SKILL.md": text, "main.kav": SKILLS})
    code, out, err = kavach("test", "main.kav")
    assert code == 1 and message in out + err
