"""`kavach lsp`, through a real client. In a test's text, `‸` is the cursor."""

import asyncio
import signal
import sys
from pathlib import Path

import pytest
import pytest_lsp
from lsprotocol import types as lsp
from pygls.uris import to_fs_path

pytestmark = pytest.mark.asyncio(loop_scope="module")

SHAPES = """use std.time

/// Someone who pays.
type User {
    /// As on the card.
    name: String
    age: Int

    /// Says hello.
    fn greet(self) -> String { "Hi {self.name}" }
}

type Shape = Dot | Circle(radius: Float)

/// Twice as much.
fn double(n: Int) -> Int { n * 2 }

fn work(user: User, users: [User], maybe: User?, shape: Shape) {
    const count = users.len()
    BODY
    const later = 1
}
"""


@pytest_lsp.fixture(scope="module", config=pytest_lsp.ClientServerConfig([sys.executable, "-m", "kavach", "lsp"]))
async def client(lsp_client: pytest_lsp.LanguageClient):
    await lsp_client.initialize_session(lsp.InitializeParams(lsp.ClientCapabilities()))
    yield
    await lsp_client.shutdown_session()


class Editor:
    def __init__(self, client, folder):
        self.client, self.folder, self.versions = client, folder, {}

    def uri(self, name):
        return name if ":" in name else (self.folder / name).as_uri()

    def save(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def type(self, name, text):
        """Gives the document, and the cursor's position."""
        uri = self.uri(name)
        version = self.versions[uri] = self.versions.get(uri, 0) + 1
        self.client.diagnostics.pop(uri, None)
        lines, text = text.partition("‸")[0].split("\n"), text.replace("‸", "")
        if version == 1:
            item = lsp.TextDocumentItem(uri, "kavach", version, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        else:
            document = lsp.VersionedTextDocumentIdentifier(version=version, uri=uri)
            change = lsp.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))
        return lsp.TextDocumentIdentifier(uri), lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)

    def close(self, uri):
        del self.versions[uri]
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(uri)))

    async def diagnostics(self, name):
        """The next that the server sends for the file."""
        async with asyncio.timeout(60):
            while self.uri(name) not in self.client.diagnostics:
                await asyncio.sleep(0.005)
        return list(self.client.diagnostics.pop(self.uri(name)))

    async def hover(self, text, name="a.kav"):
        found = await self.client.text_document_hover_async(lsp.HoverParams(*self.type(name, text)))
        return found and found.contents.value

    async def definition(self, text, name="a.kav"):
        return await self.client.text_document_definition_async(lsp.DefinitionParams(*self.type(name, text)))

    async def complete(self, text, name="a.kav"):
        document, position = self.type(name, text)
        params = lsp.CompletionParams(text_document=document, position=position)
        return {item.label for item in await self.client.text_document_completion_async(params)}

    async def format(self, text):
        params = lsp.DocumentFormattingParams(self.type("a.kav", text)[0], lsp.FormattingOptions(4, True))
        return list(await self.client.text_document_formatting_async(params))


@pytest.fixture
def editor(client, tmp_path):
    editor = Editor(client, tmp_path)
    yield editor
    for uri in list(editor.versions):
        editor.close(uri)


def span(line, start, end):
    return lsp.Range(lsp.Position(line, start), lsp.Position(line, end))


@pytest.mark.parametrize("name", ["never saved é.kav", "untitled:Untitled-1"])
async def test_diagnostics_follow_the_buffer_in_utf16(editor, name):
    editor.type(name, '// a\u2028b\r\nconst total = 1\r\nprint("😀😀 {totl}")\r\n')
    (found,) = await editor.diagnostics(name)
    assert (found.message, found.range) == ("unknown name `totl`\nhint: did you mean `total`?", span(2, 13, 17))
    editor.type(name, "print(1\n")
    assert "never closed" in (await editor.diagnostics(name))[0].message
    editor.type(name, "print(1)\n")
    assert await editor.diagnostics(name) == []


async def test_an_unsaved_module_breaks_its_user_until_it_is_closed(editor):
    editor.save("kavach.toml", "")
    editor.save("src/main.kav", "use shop.tax\nfn main() { print(tax.rate()) }\n")
    editor.save("src/shop/tax.kav", "pub fn rate() -> Int { 1 }\n")
    editor.type("src/shop/tax.kav", "pub fn share() -> Int { 1 }\n")
    assert [d.message for d in await editor.diagnostics("src/main.kav")] == ["module `shop.tax` has no `rate`"]
    editor.close(editor.uri("src/shop/tax.kav"))
    assert await editor.diagnostics("src/main.kav") == []


async def test_a_module_that_cannot_be_read_is_reported(editor):
    (editor.folder / "old.kav").write_bytes(b"// caf\xe9\n")
    assert await editor.hover("use old\npri‸nt(1)\n") is None
    assert "is not UTF-8" in (await editor.diagnostics("old.kav"))[0].message


@pytest.mark.parametrize(
    ("body", "signature", "doc"),
    [
        ('print("😀😀😀😀😀😀😀 {c‸ount}")', "count: Int", ""),
        ("let na‸mes = users.map(.name)", "let names: [String]", ""),
        ("print(dou‸ble(1))", "fn double(n: Int) -> Int", "Twice as much."),
        ("print(user.na‸me)", "name: String", "As on the card."),
        ("print(maybe?.gre‸et())", "fn User.greet(self) -> String", "Says hello."),
        ("const other: Us‸er = user", "type User", "Someone who pays."),
        ('const other = User(na‸me: "a", age: 1)', "name: String", "As on the card."),
        ("match shape { Shape.Cir‸cle(r) => print(r), _ => {} }", "Shape.Circle(radius: Float)", ""),
        ("if user. {\n    print(cou‸nt)\n    }\n    let = (", "count: Int", ""),
    ],
)
async def test_hover(editor, body, signature, doc):
    assert await editor.hover(SHAPES.replace("BODY", body)) == f"```kavach\n{signature}\n```\n\n{doc}".rstrip()


async def test_hover_on_declarations_and_on_nothing(editor):
    assert "Twice as much." in await editor.hover(SHAPES.replace("fn double", "fn dou‸ble"))
    assert "As on the card." in await editor.hover(SHAPES.replace("name: S", "na‸me: S"))
    assert "n: [Int]" in await editor.hover("const ‸n = [1]\nprint(n)")
    assert await editor.hover(SHAPES.replace("n * 2", "n * ‸2")) is None


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ("print(users.map(u => cou‸nt))", span(18, 10, 15)),
        ("print(us‸er)", span(17, 8, 12)),
        ("print(user.a‸ge)", span(6, 4, 7)),
        ("print(Shape.D‸ot)", span(12, 13, 16)),
        ("print(double‸(1))", span(15, 3, 9)),
    ],
)
async def test_definition(editor, body, place):
    assert await editor.definition(SHAPES.replace("BODY", body)) == lsp.Location(editor.uri("a.kav"), place)


async def test_definition_in_another_module(editor):
    editor.type("tax.kav", "\npub fn rate() -> Int { 1 }\n")
    assert await editor.definition("use tax.{ra‸te}") == lsp.Location(editor.uri("tax.kav"), span(1, 7, 11))
    assert await editor.definition("use ta‸x") == lsp.Location(editor.uri("tax.kav"), span(0, 0, 0))


@pytest.mark.parametrize(("code", "name"), [("time.sle‸ep(1.ms)", "sleep"), ('print("a".tr‸im())', "trim")])
async def test_definition_in_the_library_which_opens_with_no_errors(editor, code, name):
    found = await editor.definition(f"use std.time\n{code}")
    lines, start = Path(to_fs_path(found.uri)).read_text().split("\n"), found.range.start
    line = lines[start.line]
    assert line[start.character : found.range.end.character] == name
    lines[start.line] = f"{line[: start.character]}‸{line[start.character :]}"
    assert f"{name}(" in await editor.hover("\n".join(lines), found.uri)
    assert await editor.diagnostics(found.uri) == []


@pytest.mark.parametrize(
    "body",
    [
        "user.‸",
        "print(user.na‸me)",
        "print(double(users[0].‸",
        "if maybe?.‸",
        "if double(user.‸ {\n    }",
        "for letter in user.n‸",
        'print("😀 {user.‸}")',
        'print("Dear {user.‸',
        'print("Dear {user.‸")',
        "const names = users.map(.‸)",
        "const names = users.filter(u => u.‸",
    ],
)
async def test_members_on_a_half_typed_line(editor, body):
    assert await editor.complete(SHAPES.replace("BODY", body)) == {"name", "age", "greet"}


@pytest.mark.parametrize(
    ("body", "offered", "not_offered"),
    [
        ("print(co‸", {"count", "user", "double", "print", "time", "User", "const"}, {"later", "n", "name"}),
        ("const s = Shape.‸", {"Dot", "Circle"}, {"all", "count"}),
        ("match shape {\n        Shape.‸\n    }", {"Dot", "Circle"}, {"count"}),
        ("time.‸", {"sleep", "Date"}, {"count"}),
        ("const day: time.‸", {"Date"}, {"count"}),
        ("count.‸", {"seconds", "abs"}, {"count"}),
        ("users.‸", {"map", "len"}, {"name"}),
    ],
)
async def test_completion(editor, body, offered, not_offered):
    found = await editor.complete(SHAPES.replace("BODY", body))
    assert offered <= found
    assert not not_offered & found


@pytest.mark.parametrize("body", ["// user.‸", 'print("user.‸")', "nobody.‸"])
async def test_nothing_is_offered(editor, body):
    assert await editor.complete(SHAPES.replace("BODY", body)) == set()


async def test_completion_of_modules_and_their_public_names(editor):
    editor.save("shop/tax.kav", "pub fn rate() -> Int { hidden() }\nfn hidden() -> Int { 1 }\n")
    assert await editor.complete("use ‸") == {"shop", "std"}
    assert await editor.complete("use shop.‸") == {"tax"}
    assert await editor.complete("use shop.tax.{‸") == {"rate"}
    assert {"time", "json"} <= await editor.complete("use std.‸")


async def test_completion_of_a_capability_in_an_agent(editor):
    assert await editor.complete("capability Bank { fn pay(n: Int) }\nagent Desk {\n    can Bank.‸\n}\n") == {"pay"}


async def test_histories_in_a_rule(editor):
    def rule(text):
        bank = "type E = Denied(reason: String)\ncapability Bank { fn pay(n: Int) -> Bool ! E }\n"
        return f"{bank}agent Desk {{\n    can Bank\n    limit Bank {{\n        {text}\n    }}\n}}\n"

    assert {"earlier", "tried"} <= await editor.complete(rule("not ‸"))
    assert "earlier" not in await editor.complete(rule("true") + "print(‸)")
    assert await editor.complete(rule("earlier(Bank.‸")) == {"pay"}
    assert await editor.complete(rule("earlier(Bank.pay).any(c => c.‸")) == {"n", "result"}
    assert await editor.complete(rule("tried(Bank.pay).any(.‸)")) == {"n"}
    shown = await editor.hover(rule("ear‸lier(Bank.pay).len() > 0"))
    assert "earlier(Bank.pay) -> [{ n: Int, result: Bool }]" in shown and "that succeeded" in shown
    assert "result: Bool" in await editor.hover(rule("earlier(Bank.pay).any(.res‸ult)"))
    assert (await editor.definition(rule("earlier(Bank.p‸ay).len() > 0"))).range.start.line == 1


async def test_formatting(editor):
    whole = lsp.Range(lsp.Position(0, 0), lsp.Position(0, 13))
    assert await editor.format('print( "😀" )') == [lsp.TextEdit(whole, 'print("😀")\n')]
    assert await editor.format("print(1)\n") == []
    assert await editor.format("print( 1") == []


async def test_a_signal_ends_a_server_that_waits_for_input():
    client = await pytest_lsp.ClientServerConfig([sys.executable, "-m", "kavach", "lsp"]).start()
    await client.initialize_session(lsp.InitializeParams(lsp.ClientCapabilities()))
    client._server.terminate()
    assert await asyncio.wait_for(client._server.wait(), 60) == -signal.SIGTERM
    await client.stop()


@pytest.mark.parametrize(
    "rest",
    [
        "agent A {\n on h(p: P) {\n p.‸",
        "agent A {\non h(p: P) {\n// }\nprint(p.‸",
        "type T {\n fn m(self, p: P) {\n p.‸",
        "type T {\n    fn m(self, p: P) {\n        p.‸\nfn other() {}\n",
    ],
)
async def test_completion_in_blocks_that_are_not_closed(editor, rest):
    assert "x" in await editor.complete("type P { x: Int }\n" + rest)


async def test_hover_shows_no_secret(editor):
    text = 'pub type C { pub secret k: String }\npub const D = C(k: "SEKRET1")\npub fn f(c: C = C(k: "SEKRET2")) {}'
    for name in ("D =", "f(", "c:"):
        assert "SEKRET" not in await editor.hover(text.replace(name, "‸" + name))


async def test_hover_shows_images_and_tags_as_text(editor):
    shown = await editor.hover("/// ![a](b.png) <img src=c> `<d>`\nfn ‸f() {}")
    assert shown.endswith(r"!\[a\](b.png) \<img src=c\> `<d>`")


async def test_a_byte_order_mark_counts_in_the_first_line(editor):
    editor.type("a.kav", "\ufeffprint(a)\nprint(b)")
    assert [found.range for found in await editor.diagnostics("a.kav")] == [span(0, 7, 8), span(1, 6, 7)]
    assert "n: Int" in await editor.hover("\ufefffn f(n‸: Int) {}")


BOOKS = """agent Books {
    /// By vendor.
    state paid: [String: Decimal]
    on pay(vendor: String) in turn by KEY {
        BODY
    }
}
"""


async def test_a_state_and_a_turn_are_known(editor):
    def books(body="", key="vendor"):
        return BOOKS.replace("BODY", body).replace("KEY", key)

    shown = "```kavach\nstate paid: [String: Decimal]\n```\n\nBy vendor."
    assert await editor.hover(books("pa‸id.remove(vendor)")) == shown
    assert await editor.hover(books().replace("state paid", "state pa‸id")) == shown
    assert "fn State.update(self, key: K, f: fn(V?) -> V)" in await editor.hover(books("paid.up‸date(vendor, _ => 1)"))
    assert (await editor.definition(books("pa‸id.remove(vendor)"))).range == span(2, 10, 14)
    assert (await editor.definition(books(key="ven‸dor"))).range == span(3, 11, 17)
    assert await editor.complete(books("paid.‸")) == {"get", "set", "remove", "update", "keys"}
    assert {"paid", "vendor"} <= await editor.complete(books("p‸"))
    assert "vendor" in await editor.complete(books(key="v‸"))
