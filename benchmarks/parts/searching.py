"""The workspace's `search` tool beside ripgrep."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import median
from string import ascii_lowercase

from benchmarks.bench import HERE, Bench, Row, compared

_MOST_LINES = 200  # that the tool shows
_PATTERNS = {
    "a rare literal": "refund_ledger",
    "a common word": "return",
    "a regex": r"def \w+_ledger\(\w*\)",
    "any case": "(?i)REFUND_LEDGER",
}


def _write_tree(top: Path, count: int) -> None:
    """Ten files to a folder, four levels deep. They have 6 kB on average, and a fifth of them end in `.py`."""
    random = Random(1)
    words = ["".join(random.choices(ascii_lowercase, k=random.randint(2, 9))) for _ in range(2000)]
    forms = ["def {}_{}({}):\n", "    return {}.{}({})\n", *["    {} = {}[{}]\n", "    # {} {} {}\n"] * 4]
    lines = [random.choice(forms).format(*random.choices(words, k=3)) for _ in range(20_000)]
    for n in range(count):
        file = top.joinpath(*f"{n // 10:04}", f"file{n}.{('py', 'js', 'md', 'txt', 'go')[n % 5]}")
        file.parent.mkdir(parents=True, exist_ok=True)
        text = "".join(random.choices(lines, k=min(int(random.lognormvariate(5, 1)), 10_000)))
        file.write_text(text + "def refund_ledger(order):\n" * (n % 701 == 0))


def _ripgrep(rg: str, top: Path, pattern: str, glob: str, most: int | None) -> tuple[list[str], float]:
    """Its lines as the tool words them, and its time. It is stopped after the `most` lines, as by `head`."""
    words = [rg, "--no-config", "--no-ignore", "--hidden", "-n", *["-g", glob] * bool(glob), "-e", pattern]
    began = time.perf_counter()
    with subprocess.Popen(words, cwd=top, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        lines = [line for _, line in zip(range(most or sys.maxsize), process.stdout, strict=False)]
    seconds = time.perf_counter() - began
    return ["{}:{}: {}".format(*line.removesuffix("\n").split(":", 2)) for line in lines], seconds


def searches(bench: Bench) -> Iterator[Row]:
    if not (rg := shutil.which("rg")):
        yield "workspace `search`", "skipped: `rg` is not installed", "", ""
        return
    jobs = [(name, pattern, glob) for glob in ("", "*.py") for name, pattern in _PATTERNS.items()]
    listed = ", ".join(f'Search(pattern: r"{pattern}", glob: "{glob}")' for _, pattern, glob in jobs)
    source = (HERE / "programs" / "searches.kav").read_text().replace("[Search] = []", f"[Search] = [{listed}]")
    (program := bench.folder / "searches.kav").write_text(source)
    for count in (20,) if bench.is_tiny else (70, 7000):
        _write_tree(top := bench.folder / "tree", count)
        expected = [set(_ripgrep(rg, top, pattern, glob, None)[0]) for _, pattern, glob in jobs]
        ours, theirs = [], []
        for _ in range(min(bench.rounds, 3)):
            words: list[str | Path] = [bench.python.with_name("kavach"), "test", program]
            subprocess.run(words, cwd=bench.folder, env=bench.environment, check=True, stdout=subprocess.DEVNULL)
            timed = json.loads((bench.folder / "timed.json").read_text())
            for each, lines in zip(timed, expected, strict=True):
                found = {line for line in each["answer"].splitlines() if not line.startswith("[")}
                if not found <= lines or len(found) != min(len(lines), _MOST_LINES):
                    sys.exit(f"wrong result from a search: {each['answer'][:500]}")
            ours.append([each["seconds"] for each in timed])
            theirs.append([_ripgrep(rg, top, pattern, glob, _MOST_LINES)[1] for _, pattern, glob in jobs])
        for at, (name, _, glob) in enumerate(jobs):
            what = f"`search` of {count:,} files for {name}{f', in `{glob}`' * bool(glob)}"
            yield compared(what, median(each[at] for each in ours), median(each[at] for each in theirs), "ripgrep")
        shutil.rmtree(top)


PARTS = [searches]
