"""Does the jobs of `programs/bulk.kav` as a Python program would: with `re`, `csv` and pydantic, or numpy."""

import csv
import io
import re
import sys
import time
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, TypeAdapter


class Order(BaseModel):
    id: int
    vendor: str
    day: date
    amount: Decimal
    paid: bool


class Ticket(BaseModel):
    sender: str
    opened: datetime
    subject: str
    score: float
    hours: Annotated[int | None, BeforeValidator(lambda cell: cell or None)]


def timed(name: str, work: Callable[[], Any], shown: Callable[[Any], str]) -> Any:
    turns = int(sys.argv[3])
    began = time.process_time()
    for _ in range(turns):
        result = work()
    seconds = (time.process_time() - began) / turns
    print(f"{name}|{sha256(shown(result).encode()).hexdigest()}|{seconds}")
    return result


def patterns(text: str) -> None:
    """`re.ASCII` gives `\\w`, `\\d` and `\\s` the meaning that they have in RE2."""
    written = r"[\w.]+@[\w.]+", r"(\w+)@([\w.]+) paid (\d+)", r"\d+", r"\s*[,;]\s*", r"(?i)late|refund"
    address, parts, number, comma, late = [re.compile(each, re.ASCII) for each in written]
    lines, joined = text.splitlines(), "\n".join
    timed("`find_all` of addresses", lambda: address.findall(text), joined)
    timed("`find_all` of numbers", lambda: number.findall(text), joined)
    timed("`replace_all` with text", lambda: address.sub("[hidden]", text), str)
    timed("`replace_all` with groups", lambda: parts.sub(r"\3 from \1", text), str)
    timed("`split`", lambda: comma.split(text), joined)
    timed("`captures` of each line", lambda: [found[3] for line in lines if (found := parts.search(line))], joined)
    timed("`is_match` of each line", lambda: [line for line in lines if late.search(line)], joined)


def table(text: str, model: Any, shown_rows: Callable[[Any], str], shown_text: Callable[[str], str]) -> None:
    adapter = TypeAdapter(list[model])

    def encode() -> str:
        writer = csv.DictWriter(file := io.StringIO(), list(model.model_fields), lineterminator="\n")
        writer.writeheader()
        writer.writerows(adapter.dump_python(rows, mode="json"))
        return file.getvalue()

    rows = timed("`csv.decode`", lambda: adapter.validate_python(csv.DictReader(io.StringIO(text))), shown_rows)
    timed("`csv.encode`", encode, shown_text)


def orders(text: str) -> None:
    table(text, Order, lambda rows: str(sum(row.amount for row in rows)), str.lower)


def tickets(text: str) -> None:
    table(text, Ticket, lambda rows: "".join(row.subject for row in rows), str)


def vectors(text: str) -> None:
    """First from lists of floats, which is what a provider's client gives. Then from a matrix that is made already."""
    numpy = import_module("numpy")
    numbers = [float(line) for line in text.splitlines()]
    size = len(numbers) // 2
    lists = [numbers[start % size :][:size] for start in range(int(sys.argv[4]))]
    wanted, ready = numbers[size:], numpy.array(lists)

    def cosines(matrix: Any) -> Any:
        return (matrix @ wanted / (numpy.linalg.norm(matrix, axis=1) * numpy.linalg.norm(wanted))).tolist()

    def shown(scores: list[float]) -> str:
        return "\n".join(str(int(score * 1e6)) for score in scores)

    timed("`ai.similarity`", lambda: cosines(numpy.array(lists)), shown)
    timed("from a matrix", lambda: cosines(ready), shown)


if __name__ == "__main__":
    work = {each.__name__: each for each in (patterns, orders, tickets, vectors)}[sys.argv[1]]
    work(Path(sys.argv[2]).read_text(encoding="utf-8"))
