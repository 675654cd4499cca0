"""The evaluator, the checker and the language server."""

from collections.abc import Iterator
from statistics import geometric_mean, median

from benchmarks import edits, twins
from benchmarks.bench import HERE, Bench, Command, Row, compared

TWINS = {
    "loops": (2_000_000, 1000),
    "calls": (30, 10),
    "records": (400_000, 1000),
    "text": (800_000, 1000),
    "maps": (1_500_000, 1000),
}


def evaluator(bench: Bench) -> Iterator[Row]:
    """Each side's time at size 0 is taken off, which leaves the work without the start-up."""
    ratios = []
    for name, sizes in TWINS.items():
        size = bench.size(*sizes)
        commands = []
        for n in (size, 0):
            result = getattr(twins, name)(n)
            commands += [
                Command(bench.program(name, n), result),
                Command([bench.python, HERE / "twins.py", name, str(n)], result),
            ]
        kavach, python, kavach_idle, python_idle = bench.times(*commands)
        ratios.append((kavach - kavach_idle, python - python_idle))
        yield compared(f"{name} ({size:,})", *ratios[-1], "CPython")
    if min(map(min, ratios)) > 0:
        yield "geometric mean of those", "", "", f"{geometric_mean([ours / theirs for ours, theirs in ratios]):.1f}"


def pushes(bench: Bench) -> Iterator[Row]:
    """The program fills a new list several times, since the smaller one takes less time than start-up varies by."""
    many, few = bench.size(200_000, tiny=2000), bench.size(200_000, tiny=2000) // 10
    repeats = 5 * bench.rounds
    idle, long, short = bench.times(
        *[
            Command(bench.kavach(HERE / "programs" / "pushes.kav", size, repeats), repeats * size)
            for size in (0, many, few)
        ]
    )
    yield compared(f"{many:,} pushes", (long - idle) / repeats, (short - idle) / repeats, f"{few:,} pushes")


def editing(bench: Bench) -> Iterator[Row]:
    """Each `kavach check` gets a text that it has not seen, as each edit is."""
    lines, kavach, file = bench.size(1000, tiny=50), bench.python.with_name("kavach"), bench.folder / "edited.kav"
    checks = []
    for number in range(1 + bench.rounds):
        file.write_text(edits.program(lines, str(number)))
        checks.append(bench.once(Command([kavach, "check", file], "")))
    seconds = median(edits.seconds(kavach, file, lines, bench.environment, 3 * bench.rounds))
    yield compared(f"from an edit to its diagnostics, {lines:,} lines", seconds, median(checks[1:]), "`kavach check`")


def checking(bench: Bench) -> Iterator[Row]:
    """Each check gets a text that it has not seen. The second row takes off the time for a file of one line."""

    def seconds(lines: int, number: int) -> float:
        file = bench.folder / "checked.kav"
        file.write_text(edits.program(lines, str(number)))
        return bench.once(Command([bench.python.with_name("kavach"), "check", file], ""))

    many, few = bench.size(10_000, tiny=500), bench.size(10_000, tiny=500) // 10
    samples = [[seconds(lines, number) for lines in (0, many, few)] for number in range(1 + bench.rounds)]
    idle, long, short = (median(column) for column in zip(*samples[1:], strict=True))
    yield compared(f"`kavach check`, {many:,} lines", long, short, f"{few:,} lines")
    yield compared("the same without start-up", long - idle, short - idle, f"{few:,} lines")


PARTS = [evaluator, pushes, editing, checking]
