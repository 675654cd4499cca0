from kavach.ai.answers.describe import describe
from tests.ai.harness import TYPES, Types


def described(name, declarations=TYPES):
    return Types([name], declarations).apply(name, describe)


def test_a_type_with_no_notes_takes_one_line():
    assert described("Ticket") == (
        '{"category": "Billing"|"Bug"|"Question"|"Other", "urgent": bool, "summary": string, "order_id": int|null}'
    )
    assert described("[Action]") == '[{"Refund": {"amount": number}}|{"Escalate": {"team": string}}|"Close", ...]'
    assert described("Date?") == '"YYYY-MM-DD"|null'


def test_doc_comments_defaults_and_invariants_are_told():
    source = """
/// A parcel.
type Parcel {
    /// In grams,
    /// with the box.
    weight: Int
    speed: Speed = Speed.Slow
    invariant weight > 0
}
type Speed =
    /// By ship.
    Slow | Fast
"""
    assert described("Parcel", source).splitlines() == [
        "// A parcel.",
        "{",
        '"weight": int, // In grams, with the box.',
        '"speed": Speed // (default "Slow")',
        "// must hold: weight > 0",
        "}",
        "Speed = one of:",
        '"Slow" // By ship.',
        '"Fast"',
    ]


def test_a_type_that_holds_itself_is_named():
    assert described("Node") == 'Node\nNode = {"label": string, "children": [Node, ...]}'


def test_each_use_of_a_generic_type_has_its_own_arguments():
    source = "type Box<T> { item: T }\ntype Pair { a: Box<Int>, b: Box<Bool> }"
    assert described("Pair", source) == '{"a": {"item": int}, "b": {"item": bool}}'


def test_a_type_used_twice_is_written_once():
    source = "type T0 { n: Int }\n" + "\n".join(f"type T{n + 1} {{ a: T{n}, b: T{n} }}" for n in range(30))
    assert len(described("T30", source).splitlines()) == 31
