"""A search tells a model nothing of a file but what the rules on reading it allow, and know of."""

from tests.workspace.driving import drive

TOOLS = 'tools: workspace.read_tools(".") + workspace.write_tools(".")'


def search(pattern, path="."):
    return "search", {"pattern": pattern, "path": path, "glob": "*.csv"}


def test_a_file_with_no_match_is_in_the_history(kavach):
    kavach.write({"private/pay.csv": "90", "open/a.csv": "1"})
    rules = 'can Ai, Fs\nlimit Fs.write { not tried(Fs.read_text).any(c => c.path.starts_with("private/")) }'
    first, second = [("write_file", {"path": name, "content": "x"}) for name in "ab"]
    told = drive(kavach, TOOLS, search("1", "open"), first, search("80"), second, rules=rules)
    assert told[:3] == ["open/a.csv:1: 1", "Created `a`.", "[no line matches]"]
    assert "limit broken" in told[3] and not (kavach.folder / "b").exists()


def test_a_match_in_a_refused_file_does_not_show_by_ending_the_search(kavach, monkeypatch):
    monkeypatch.setattr("kavach.natives.workspace.search._MOST_FOUND_FILES", 2)
    kavach.write({"open/a.csv": "x", "private/pay.csv": "90", "rest/b.csv": "-"})
    rules = 'can Ai, Fs\nlimit Fs.read_text { not path.starts_with("private/") }'
    assert drive(kavach, TOOLS, search("x|90"), search("x|80"), rules=rules) == ["open/a.csv:1: x"] * 2


def test_a_search_that_reads_every_file_says_where_it_stops_and_a_total_does_not_bring_one(kavach, monkeypatch):
    monkeypatch.setattr("kavach.natives.workspace.search._MOST_WATCHED_FILES", 1)
    kavach.write({"a.csv": "-", "b.csv": "x"})
    (asked,) = drive(kavach, TOOLS, search("x"), rules='can Ai, Fs\napprove Fs.read when path == "c" by "owner"')
    assert asked.startswith("[no line matches]\n[the search stopped early")
    counted = drive(kavach, TOOLS, search("x"), rules="can Ai, Fs\nlimit Fs.read_text { count <= 1 per event }")
    assert counted == ["b.csv:1: x"]
