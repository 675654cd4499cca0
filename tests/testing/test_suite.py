"""`kavach test`."""

import pytest


@pytest.fixture
def suite(kavach):
    def run(files, *words):
        kavach.write(files)
        return kavach("test", *(words or ["."]))

    return run


def page(*blocks):
    return "# Title\n\n" + "".join(f"```{mark}\n{text}\n```\n" for mark, text in blocks)


def commented(markdown, rest):
    return "".join(f"/// {line}\n" for line in markdown.splitlines()) + rest


def test_a_failure_shows_the_place_and_both_values(suite):
    source = "fn double(n: Int) -> Int\n    example double(2) == 4\n    example double(3) == 7\n{ n * 2 }"
    assert suite({"a.kav": source}) == (
        1,
        "1 passed, 1 failed\n",
        "failed: double: double(3) == 7 (a.kav:3)\n"
        "  assertion failed: double(3) == 7\n"
        "    at a.kav:3\n"
        "    left:  6\n"
        "    right: 7\n",
    )


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ('fail Error("no luck")', "error: no luck"),
        ("print([1][5])", "panic: index 5 is out of range"),
        ("cli.exit(0)", "`cli.exit(0)`"),
        ('print(ask<Int>("How many?") catch 0)', "with Ai = ai.Script("),
        ('const _ = (spawn ask<Int>("How many?")).wait() catch 0', "nothing fakes this ask"),
        ('const _ = http.get("x://shop").status catch 0', "nothing fakes this HTTP request"),
    ],
)
def test_ways_to_fail_leave_the_next_test_alone(body, said, suite):
    code, out, err = suite({"a.kav": f'use std.cli\nuse std.http\ntest "a" {{ {body} }}\ntest "b" {{ }}'})
    assert (code, out) == (1, "1 passed, 1 failed\n")
    assert said in err.partition("failed: a (a.kav:3)")[2]


def test_an_unused_step_fails(suite):
    code, _, err = suite({"a.kav": 'use std.ai\ntest "a" with Ai = ai.Script([ai.reply(1)]) { }'})
    assert code == 1
    assert "1 step that no request used" in err


def test_each_test_starts_afresh_from_the_seed(suite):
    body = "{\nprint((time.monotonic_ms(), random.float()))\ntime.sleep(2.days)\n}"
    files = {"a.kav": f'use std.random\nuse std.time\ntest "a" {body}\ntest "b" {body}'}
    first, second, _ = suite(files).out.splitlines()
    assert first == second
    assert first.startswith("(0, ")
    assert suite(files).out.startswith(first)
    assert not suite(files, ".", "--seed", "7").out.startswith(first)


def test_filter_and_no_tests(suite):
    files = {"a.kav": 'test "Refund" { }\ntest "other" { assert false }', "empty.kav": ""}
    assert suite(files, "a.kav", "--filter", "refund", "empty.kav") == (0, "1 passed, 0 failed\n", "")
    assert suite(files, ".", "--filter", "a.kav:2").out == "0 passed, 1 failed\n"
    for words in (["empty.kav"], ["a.kav", "--filter", "nothing"]):
        code, _, err = suite(files, *words)
        assert (code, err.startswith("error: no tests found")) == (1, True)


def test_a_project_runs_each_test_once(kavach):
    kavach.write(
        {
            "kavach.toml": "",
            "src/main.kav": 'use orders\nfn hidden() -> Int { orders.N }\nfn main() { print("not run") }',
            "src/main.test.kav": 'test "private names" { assert hidden() == 1 }',
            "src/orders.kav": 'pub const N = 1\ntest "shared" { }',
            "src/report.kav": 'use orders\ntest "second program" { assert orders.N == 1 }',
            "src/billing/tax.kav": "use orders\nfn rate() -> Int { orders.N }",
            "src/billing/tax.test.kav": 'test "resolves from src" { assert rate() == 1 }',
            "src/tool/main.kav": 'use near\nprint(near.N)\ntest "a program resolves from its folder" { }',
            "src/tool/near.kav": "pub const N = 2",
            ".hidden/broken.kav": "{",
            "README.md": page(("kavach", "print(1)")),
        }
    )
    assert kavach("test") == kavach("test", cwd="src/billing") == (0, "5 passed, 0 failed\n", "")
    assert kavach("test", ".", "src/orders.kav").out == "6 passed, 0 failed\n"
    assert kavach("test", "src/billing/tax.test.kav").code == 0


def test_a_broken_or_missing_file_fails_and_the_others_run(suite):
    code, out, err = suite({"a.kav": "print(x)", "b.kav": 'test "b" { }'}, "a.kav", "absent.kav", "absent.md", "b.kav")
    assert (code, out, err.count("error: ")) == (1, "1 passed, 3 failed\n", 3)


def test_a_markdown_block_runs_only_with_an_output_block(suite):
    text = page(("kavach", 'panic("only checked")'), ("python", "x"), ("kavach", "print(1)"), ("output", "1"))
    assert suite({"a.md": text}) == (0, "2 passed, 0 failed\n", "")


@pytest.mark.parametrize(
    ("blocks", "said"),
    [
        ([("kavach", "print(1)\nprint(3)"), ("output", "1\n2")], "(- expected, + printed)\n    1\n  - 2\n  + 3\n"),
        ([("kavach", "fn f() { }"), ("output", "1")], "  - 1\n"),
        ([("kavach", 'print(1)\npanic("x")'), ("output", "1")], "at a.md:5"),
        ([("kavach", "\nprint(x)")], "--> a.md:5:7"),
        ([("kavach", 'test "inner" { assert 1 == 2 }')], "failed: inner (a.md:4)"),
        ([("kavach eror", "print(x)")], "not `kavach eror`"),
        ([("kavach error", "print(1)")], "it passes the check"),
        ([("kavach error", "print(x)"), ("output", "`x`\nother words")], "expected: other words"),
        ([("kavach error", "print(x)\nprint(y)"), ("output", "`x`")], "not expected: "),
        ([("kavach", "print(1)\n// file: ../a.txt"), ("output", "1")], "below the block's own folder"),
    ],
)
def test_a_markdown_block_that_fails(blocks, said, suite):
    code, out, err = suite({"a.md": page(*blocks)})
    assert (code, out) == (1, "0 passed, 1 failed\n")
    assert said in err


def test_a_block_marked_error(suite):
    text = page(("kavach error", "const total = 1\nprint(totl)"), ("output", "`totl`\nhint: did you mean `total`?"))
    assert suite({"a.md": text}) == (0, "1 passed, 0 failed\n", "")


def test_a_block_in_a_list_has_its_real_column_and_prose_may_lead_to_the_output(suite):
    assert "--> a.md:3:10" in suite({"a.md": "1. Step\r\n   ```kavach\r\n   print(x)\r\n   ```\r\n"}).err
    assert suite({"a.md": "~~~kavach\nprint(1)\n~~~\nIt prints:\n```output\n2\n```"}).code == 1


def test_a_block_of_several_files(suite, kavach):
    code = 'use a.b\nuse std.fs\nprint(b.N + try fs.read_text("d/n.txt").len())\n// file: a/b.kav\npub const N = 1'
    text = page(("kavach", f"{code}\n// file: d/n.txt\nab"), ("output", "4"))
    assert suite({"a.md": text}) == (0, "1 passed, 0 failed\n", "")
    assert [path.name for path in kavach.folder.iterdir()] == ["a.md"]
    assert "--> a.md:8:15" in suite({"a.md": text.replace("N = 1", "N = x")}).err


def test_a_block_in_a_comment_sees_its_module_and_is_run(suite):
    blocks = page(
        ("kavach", "print(twice(2))"),
        ("output", "4"),
        ("kavach", "const N = 3\nfn main() { assert twice(N) == 6 }"),
        ("kavach", "assert twice(1) == 3"),
    )
    code, out, err = suite({"a.kav": commented(blocks, "fn twice(n: Int) -> Int { n * 2 }\nfn main() { }")})
    assert (code, out) == (1, "2 passed, 1 failed\n")
    assert "at a.kav:14\n" in err


def test_a_test_in_a_comments_block_may_be_named_as_the_block_is(suite):
    blocks = page(("kavach", 'test "code block" { }\nprint(4)'), ("output", "4"))
    assert suite({"a.kav": commented(blocks, "fn f() { }")})[:2] == (0, "2 passed, 0 failed\n")


def test_a_mistake_in_a_comments_block_has_its_real_place(suite):
    assert "--> a.kav:4:11" in suite({"a.kav": commented(page(("kavach", "print(x)")), "fn f() { }")}).err


def test_slashes_inside_text_are_no_comment(suite):
    source = 'const A = """\n' + commented(page(("kavach", "print(x)")), '"""\ntest "a" { assert A != "" }')
    assert suite({"a.kav": source}) == (0, "1 passed, 0 failed\n", "")
