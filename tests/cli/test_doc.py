"""`kavach doc`, apart from its stubs."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kavach.authoring.reference import as_html, as_markdown
from kavach.authoring.reference.outline import Item, Page, Part
from tests.command import ROOT

SHOP = """\
/// A line of an order.
pub type Line {
    /// Single pieces.
    pub count: Int = 1
    pub secret key: String = "hunter2"
    hidden: Int = 0
    invariant count > 0
}
extend Line {
    pub fn twice(self) -> Int { self.count * 2 }
    fn hidden_too(self) -> Int { 1 }
}
/// Halves.
pub fn half(n: Int = 2) -> Int
    require n >= 0
    ensure result <= n
    example half(4) == 2
{ n / 2 }
type Hidden { n: Int }
extend Hidden { pub fn hidden_also(self) -> Int { 1 } }
pub const MOST = 3
pub capability Mail { idempotent fn send(to: String) }
pub agent Desk {
    can Mail
    limit Mail.send {
        count <= 3 per day
    }
    on go(id: Int) at "0 9 * * *" in "UTC" once by id in turn by id { Mail.send("a") }
    state sent: [Int: Bool]
}
"""

SHOWN = """\
module shop

// shop.kav:2
type Line
    invariant count > 0
    A line of an order.
    - count: Int = 1
        Single pieces.
    - secret key: String = <secret>

    // shop.kav:10
    fn twice(self) -> Int

// shop.kav:14
fn half(n: Int = 2) -> Int
    require n >= 0
    ensure result <= n
    example half(4) == 2
    Halves.

// shop.kav:21
const MOST = 3

// shop.kav:22
capability Mail

    // shop.kav:22
    idempotent fn send(to: String)

// shop.kav:23
agent Desk
    can Mail
    state sent: [Int: Bool]
    limit Mail.send {
        count <= 3 per day
    }

    // shop.kav:28
    on go(id: Int)
        once by id
        in turn by id
        at "0 9 * * *" in "UTC"
"""


def test_only_what_is_public_is_shown(kavach):
    kavach.write({"shop.kav": SHOP})
    assert kavach("doc", "shop.kav") == kavach("doc", "shop") == (0, SHOWN, "")


def test_the_library_by_module_and_by_name(kavach):
    out = kavach("doc", "std.ai").out
    assert "- fallbacks: [Model] = []" in out and "// stdlib/ai/ai.kav:" in out and "    example " in out
    assert kavach("doc", "ai").out == out
    assert kavach("doc", "std.ai.Model.of").out.count("// stdlib") == 1
    assert "fn split(self" in kavach("doc", "String.split").out


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["std.jsn"], 1, "did you mean `std.json`?"),
        (["std.ai.Modle"], 1, "did you mean `Model`?"),
        ([""], 1, "there is no module"),
        (["gone.kav"], 1, "there is no file"),
        (["bad.kav"], 1, "bad.kav:1"),
        (["std.cli", "--out", "bad.kav"], 1, "`--out` needs a folder"),
        (["std.cli", "--out", "bad.kav/pages"], 1, "cannot "),
        (["std.cli", "--std"], 2, "whole library"),
        (["std.cli", "--format", "html"], 2, "--out DIR"),
        (["--std", "--stubs"], 2, "neither"),
    ],
)
def test_a_mistake_is_named(kavach, words, code, said):
    kavach.write({"bad.kav": "pub fn ("})
    result = kavach("doc", *words)
    assert (result.code, result.out) == (code, "") and said in result.err


def test_pages_replace_only_their_own_kind(kavach):
    kavach.write({"kavach.toml": '[package]\nname = "a"', "src/index.kav": SHOP, "src/a/b.kav": "", "mine/a.b.md": "x"})
    for _ in range(2):
        written = kavach("doc", "--out", "out").out.replace("out/", "").split()
        assert written == ["README.md", "a.b.md", "index-module.md", "index.html", "a.b.html", "index-module.html"]
    assert "src/index.kav:14" in (kavach.folder / "out/index-module.html").read_text()
    assert "left alone" in kavach("doc", "--out", "mine").err
    assert [path.read_text() for path in (kavach.folder / "mine").iterdir()] == ["x"]


def test_a_comment_cannot_steer_the_terminal(kavach):
    kavach.write({"a.kav": "/// \x1b[2J\npub const A = 1"})
    _, out, err = kavach("doc", "a.kav")
    assert "\x1b" not in out + err and "\\u{1B}" in out + err


PIECES = ["<img src=x>", "[a](b)", "![a](b)", "`", "``", "```", "~~~", "\\", "\n", "\n\n", " ", "    ", "- ", "# ", "a"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_a_comment_stays_text(doc):
    page = Page("m", [Item("f", f"fn f() {doc}", doc, "m.kav:1", [Part(f"a = {doc}", doc)])])
    for drawn in (as_html.page(page), MarkdownIt().render(as_markdown.page(page))):
        assert "<img" not in drawn and 'href="b"' not in drawn and drawn.count("<h1") == 1
        assert "Source: m.kav:1" in html.unescape(re.sub("</?code>", "", drawn))


def test_the_library_reference_is_up_to_date(kavach):
    assert kavach("doc", "--std", "--out", "library", "--format", "markdown").code == 0
    fresh, kept = (
        {p.name: p.read_bytes() for p in (top / "library").iterdir()} for top in (kavach.folder, ROOT / "docs")
    )
    stale = sorted(name for name in fresh | kept if fresh.get(name) != kept.get(name))
    assert not stale, "renew it: rm -r docs/library && kavach doc --std --out docs/library --format markdown"


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ('pub const D = C(k: "SEKRET", n: 7)', "C(k: <secret>, n: 7)"),
        ('pub fn f(c: C = C(k: "SEKRET")) {}', "c: C = C(k: <secret>)"),
        ('pub type T { pub c: [C] = [C(k: "SEKRET" + C(k: "SEKRET").k)] }', "[C(k: <secret>)]"),
        ('pub const D = keys.open("host", "SEKRET")', 'keys.open("host", <secret>)'),
        ('pub const D = Other(k: "SEKRET") with { k: "SEKRET" }', "Other(k: <secret>) with { k: <secret> }"),
    ],
)
def test_a_literal_given_to_a_secret_is_masked(kavach, code, shown):
    keys = "pub type C { pub secret k: String, pub n: Int = 1 }\npub fn open(host: String, secret key: String) {}"
    kavach.write({"keys.kav": keys, "a.kav": f"use keys\nuse keys.{{C, C as Other}}\n{code}"})
    for word in ("a", "a.kav", "."):
        out = kavach("doc", word).out
        assert shown in out and "SEKRET" not in out


def test_a_comment_keeps_its_lists_and_the_language_of_its_fences(kavach):
    doc = "Steps:\n\n3. one\n4. two\n\n```json\n{}\n```\n\n```kavach\nf()\n```"
    kavach.write({"a.kav": "".join(f"/// {line}\n" for line in doc.split("\n")) + "pub const A = 1"})
    kavach("doc", "a.kav", "--out", "out")
    assert doc.replace("kavach", "kav") in (kavach.folder / "out/a.md").read_text()
    assert '<ol start="3"><li><p>one</p></li><li><p>two</p></li></ol>' in (kavach.folder / "out/a.html").read_text()
