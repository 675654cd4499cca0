from xml.etree import ElementTree

TESTS = 'test "a <b>" { assert true }\ntest "bad" { assert false, "bell \\u{7} & more" }\n'


def test_the_report_holds_passes_failures_and_files_that_do_not_check(kavach):
    kavach.write({"a.kav": TESTS, "b.kav": "print(nothing)"})
    assert kavach("test", "a.kav", "b.kav", "--junit", "out/report.xml")[:2] == (1, "1 passed, 2 failed\n")
    root = ElementTree.parse(kavach.folder / "out/report.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    cases = [(c.get("name"), c.get("file"), c.get("line"), [each.tag for each in c]) for c in root.iter("testcase")]
    assert cases == [
        ("a <b>", "a.kav", "1", []),
        ("bad", "a.kav", "2", ["failure"]),
        ("check", "b.kav", "1", ["error"]),
    ]
    assert "bell \\u{7} & more" in root.find(".//failure").text


def test_the_report_never_replaces_a_program(kavach):
    kavach.write({"a.kav": TESTS, "b.kav": TESTS})
    assert "would overwrite `a.kav`" in kavach("test", "--junit", "a.kav", "b.kav").err
    assert (kavach.folder / "a.kav").read_text() == TESTS


def test_the_report_replaces_only_a_report(kavach):
    kavach.write({"a.kav": TESTS, "notes.txt": "mine"})
    assert "would overwrite `notes.txt`" in kavach("test", "--junit", "notes.txt", "a.kav").err
    assert (kavach.folder / "notes.txt").read_text() == "mine"
    for _ in range(2):
        assert "overwrite" not in kavach("test", "--junit", "r.xml", "a.kav").err


def test_a_report_that_cannot_be_written_fails_the_run(kavach):
    kavach.write({"a.kav": 'test "a" { assert true }'})
    code, _, err = kavach("test", "a.kav", "--junit", ".")
    assert code == 1 and "the report cannot be written" in err


def test_a_files_name_that_ends_like_a_line_number_is_kept_whole(kavach):
    kavach("test", "notes:12", "--junit", "r.xml")
    case = ElementTree.parse(kavach.folder / "r.xml").find(".//testcase")
    assert (case.get("file"), case.get("line")) == ("notes:12", None)
