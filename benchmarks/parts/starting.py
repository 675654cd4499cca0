"""How long a process takes to start."""

from collections.abc import Iterator
from statistics import median

from benchmarks.bench import Bench, Command, Row, compared


def start_up(bench: Bench) -> Iterator[Row]:
    def hello(number: int) -> Command:
        file = bench.folder / f"hello{number}.kav"
        file.write_text(f'fn main() {{\n    print("Hello, world {number}")\n}}\n')
        return Command(bench.kavach(file), f"Hello, world {number}")

    bare = Command([bench.python, "-c", "pass"], "")
    cold = bench.once(hello(0))
    samples = []
    for number in range(1, 1 + 3 * bench.rounds):
        new = hello(number)
        samples.append([bench.once(command) for command in (bare, new, new)])
    python, first, repeat = (median(column) for column in zip(*samples, strict=True))
    yield compared("hello world, once after installing", cold, python, "`python -c pass`")
    yield compared("hello world, first run of a new file", first, python, "`python -c pass`")
    yield compared("hello world, repeat run", repeat, python, "`python -c pass`")


PARTS = [start_up]
