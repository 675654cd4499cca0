"""Five of the programs in `programs/`, as one would write them in Python. Each gives what its twin prints."""

import sys
from dataclasses import dataclass


def loops(size: int) -> int:
    total = 0
    for i in range(size):
        if i % 3 == 0:
            total += i * 2
        else:
            total -= 1
    n = 0
    while n < size:
        total = (total + n * n) % 1000003
        n += 1
    return total


def calls(n: int) -> int:
    if n < 2:
        return n
    return calls(n - 1) + calls(n - 2)


@dataclass(slots=True)
class Point:
    x: int
    y: int

    def moved(self, by: int) -> "Point":
        return Point(self.x + by, self.y - 1)


def records(size: int) -> int:
    points = []
    for i in range(size):
        point = Point(i, i % 7).moved(2)
        point.y += 3
        points.append(point)
    return sum([p.x + p.y for p in points if p.y > 4])


def text(size: int) -> int:
    lines = ""
    for i in range(size):
        lines += f"item {i % 100} of {size}\n"
    total = 0
    for line in lines.split("\n"):
        if "7" in line:
            total += len(line.upper().replace("ITEM", "#"))
    return total


def maps(size: int) -> int:
    counts: dict[int, int] = {}
    for i in range(size):
        key = i * 7919 % 50021
        counts[key] = counts.get(key, 0) + 1
    total = 0
    for key, count in counts.items():
        total += key * count
    return total


if __name__ == "__main__":
    print(globals()[sys.argv[1]](int(sys.argv[2])))
