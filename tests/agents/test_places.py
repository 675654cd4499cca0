"""Rules judge where a path or an address leads, however it is spelled."""

import json

import pytest

from kavach.agents.gate.places import as_listed
from kavach.net.urls import as_sent
from tests.ai.fake_server import FakeServer, sends

FILES = """
use std.cli
use std.fs
fn is_private(file: String) -> Bool { ["private/", "other/"].any(folder => file.starts_with(folder)) }
agent Clerk(root: String) {
    can Fs
    RULE
    on write(file: String) -> String {
        fs.append_text(file, "x") catch e => {
            return if "{e}".contains("limit broken") or "{e}".contains("approv") { "no" } else { "{e}" }
        }
        "yes"
    }
}
const clerk = Clerk.start(root: cli.args()[0])
for file in cli.args().skip(1) { print(try clerk.write(file)) }
"""
IN_DATA = ["data/a.md", "./data/a.md", "data//a.md", "private/../data/a.md", "ROOT/data/a.md", "../shop/data/a.md"]
IN_PRIVATE = [
    "private/key",
    "./private/key",
    "data/../private/key",
    "ROOT/private/key",
    "../shop/private/key",
    "data/link",
    "data/door/key",
    "data/door/../private/key",
]


@pytest.fixture
def writes(kavach):
    """Whether an agent with this rule may write each of these paths."""
    root = kavach.folder / "shop"
    kavach.write({"shop/data/a.md": "", "shop/private/key": "", "elsewhere/b": ""})
    (root / "data/link").symlink_to("../private/key")
    (root / "data/door").symlink_to("../private")
    (root / "mounted").symlink_to("../elsewhere")

    def run(rule, paths):
        kavach.write({"main.kav": FILES.replace("RULE", rule.replace("ROOT", str(root)))})
        paths = [path.replace("ROOT", str(root)) for path in paths]
        result = kavach("run", "../main.kav", "--", root, *paths, cwd="shop")
        assert result.code == 0, result.err
        return [{"yes": True, "no": False}[line] for line in result.out.splitlines()]

    return run


@pytest.mark.parametrize(
    "condition",
    [
        'path.starts_with("data/")',
        'path.starts_with("./data/")',
        'path.starts_with("ROOT/data/")',
        'path.starts_with(root + "/data")',
        'path.contains("/data/")',
        'path.ends_with(".md")',
        'path == "data/a.md"',
        '["./data/a.md"].contains(path)',
        'Set.of("ROOT/data/a.md").contains(path)',
        'not path.starts_with("private/")',
        'not path.starts_with("ROOT/private/")',
        'not path.contains("/shop/private/")',
        'not path.contains("shop/private")',
        'not path.ends_with("/key")',
        'not path.upper().starts_with("PRIVATE/")',
        'path != "./private/key"',
        "not is_private(path)",
        'path.ends_with(".md") and not path.starts_with("private/")',
    ],
)
def test_every_spelling_of_a_path_gets_the_same_answer(writes, condition):
    expected = [True] * len(IN_DATA) + [False] * len(IN_PRIVATE)
    assert writes(f"limit Fs.write_text {{ {condition} }}", IN_DATA + IN_PRIVATE) == expected


def test_an_approval_is_needed_for_every_spelling(writes):
    rule = 'approve Fs.write when path.starts_with("private/") by "owner"'
    assert writes(rule, IN_DATA + IN_PRIVATE) == [True] * len(IN_DATA) + [False] * len(IN_PRIVATE)


@pytest.mark.parametrize(
    ("condition", "allowed", "refused"),
    [
        ('path.starts_with("mounted/")', ["mounted/b", "../elsewhere/b"], ["mounted/../b"]),
        ('not path.starts_with("mounted")', ["b"], ["mounted/b", "../elsewhere/b"]),
        ('not path.ends_with("link")', ["private/key"], ["data/link", "./data/link"]),
        ('not path.starts_with("/") and not path.contains("..")', ["b", "data/../b"], ["../b", "mounted/b"]),
        ('not path.starts_with("../")', ["b"], ["../b"]),
        ('not path.starts_with(".")', ["b"], [".b", "ROOT/.b"]),
        ('not path.contains("/")', ["b"], ["data/b"]),
        ('not path.contains("shop")', ["b"], ["shop.txt"]),
        ('not path.ends_with("/check.sh")', ["recheck.sh"], ["check.sh", "ROOT/check.sh"]),
        ("path == event.file", ["./b", "data/link", "ROOT/b"], []),
        ("count <= 1 per day by path", ["private/key"], ["./private/key", "data/link", "ROOT/private/key"]),
    ],
)
def test_a_rule_means_what_it_says(writes, condition, allowed, refused):
    expected = [True] * len(allowed) + [False] * len(refused)
    assert writes(f"limit Fs.write {{ {condition} }}", allowed + refused) == expected


def test_where_case_is_ignored_a_name_is_seen_as_its_folder_lists_it(kavach):
    kavach.write({"Private/key": ""})
    root = kavach.folder

    def exists(path):
        return path.lower() in [str(each).lower() for each in root.rglob("*")]

    assert as_listed(f"{root}/PRIVATE/Key", exists) == f"{root}/Private/key"
    assert as_listed(f"{root}/private/New", exists) == f"{root}/Private/New"
    assert as_listed(f"{root}/private/key", lambda _: False) == f"{root}/private/key"


WEB = """
use std.cli
use std.http
agent Reader {
    can Net
    limit Net.get { RULE }
    on read(address: String) -> String { "{http.get(address).status}" catch e => e.name() }
}
const reader = Reader.start()
for address in cli.args() { print(try reader.read(address)) }
"""


@pytest.fixture
def site():
    with FakeServer(sends(200)) as server:
        yield server


def statuses(kavach, site, condition, addresses):
    def placed(text):
        return text.replace("SITE", site.url).replace("PORT", str(site.port))

    return kavach.run(WEB.replace("RULE", placed(condition)), "--", *map(placed, addresses)).out.split()


@pytest.mark.parametrize(
    "address",
    [
        "SITE",
        "SITE?q=1#part",
        "SITE/a/../b/./c",
        "SITE/a/%2e%2E/b/.%2e/c",
        "SITE/a\\..\\b",
        "SITE/a b/é/%7e%2f?q='é' \"",
        "SITE//a//..",
        "HTTP://LocalHost:PORT/A",
        "http://ada:pass@127.0.0.1:PORT/a",
        "http://localhost\\@127.0.0.1:PORT/a",
        "http://0x7f.1:0PORT/a",
    ],
)
def test_rules_see_the_address_that_is_sent(kavach, site, address):
    seen = as_sent(address.replace("SITE", site.url).replace("PORT", str(site.port)))
    assert statuses(kavach, site, "url == event.address", [address]) == ["200"]
    (request,) = site.requests
    assert seen == f"http://{request.headers['host']}{request.path}"
    assert statuses(kavach, site, f"url.bytes() != {json.dumps(seen)}.bytes()", [address]) == ["Denied"]


def test_a_default_port_is_left_out():
    assert [as_sent("https://A.example:443"), as_sent("http://a.example:80/")] == [
        "https://a.example/",
        "http://a.example/",
    ]


@pytest.mark.parametrize(
    "condition",
    [
        'url.starts_with("SITE/public/")',
        'url.starts_with("HTTP://127.0.0.1:PORT/public/")',
        'not url.starts_with("SITE/private")',
        'not url.ends_with("/private")',
        'url != "SITE/private"',
    ],
)
def test_every_spelling_of_an_address_gets_the_same_answer(kavach, site, condition):
    public = ["SITE/public/a", "SITE/private/../public/a", "http://ada@127.0.0.1:PORT/public/a%2Fb"]
    ups = ["..", "%2e%2e", ".%2E", "..;"]
    private = [f"SITE/public/{up}/private" for up in ups] + ["SITE/public/..\\private", "SITE/public/..%2fprivate"]
    private += ["SITE/%70rivate", "SITE//private", "SITE/private#/public/", "http://0x7f.1:PORT/private"]
    assert statuses(kavach, site, condition, public + private) == ["200"] * len(public) + ["Denied"] * len(private)
    assert len(site.requests) == len(public)


@pytest.mark.parametrize(
    ("condition", "allowed", "refused"),
    [
        ('url == "SITE"', "SITE/", "SITE/a"),
        ('["SITE/é"].contains(url)', "SITE/%C3%A9", "SITE/e"),
        ('not url.contains("é")', "SITE/e", "SITE/%c3%a9"),
        ('not url.starts_with("SITE/.")', "SITE/a", "SITE/%2egit"),
        ('url.starts_with("http://localhost:PORT")', "http://LOCALHOST:PORT", "http://localhost:PORT@127.0.0.1:PORT/"),
    ],
)
def test_a_rule_may_spell_an_address_in_any_way(kavach, site, condition, allowed, refused):
    assert statuses(kavach, site, condition, [allowed, refused]) == ["200", "Denied"]


def test_the_web_tool_fetches_the_address_that_rules_see(kavach):
    program = """
    use std.http
    use std.workspace
    agent Reader {
        can Net
        limit Net.request { url.starts_with("https://example.com/public/") }
        on read(url: String) -> String { workspace.fetch_text(url) catch e => "{e}" }
    }
    test "dots" with Net = http.Fake(request => Response(status: 200, headers: [:], body: request.url.bytes())) {
        const reader = Reader.start()
        assert try reader.read("https://EXAMPLE.com:443/a/%2e%2e/public/b") == "https://example.com/public/b"
        assert try reader.read("https://example.com/public/%2e%2e/b").contains("limit broken")
    }
    """
    kavach.write({"main.kav": program})
    assert "1 passed, 0 failed" in kavach("test", "main.kav").out
