"""Reads the rows that `programs/queries.kav` reads, as a Python program would: with `sqlite3` and pydantic."""

import sqlite3
import sys
import time
from datetime import date
from decimal import Decimal

from pydantic import BaseModel, TypeAdapter


class Order(BaseModel):
    id: int
    vendor: str
    day: date
    amount: Decimal
    paid: bool


def main(singly: int) -> None:
    database, validate = sqlite3.connect("orders.db"), TypeAdapter(list[Order]).validate_python

    def query(statement: str, *values: int) -> list[Order]:
        cursor = database.execute(statement, values)
        names = [column[0] for column in cursor.description]
        return validate(dict(zip(names, row, strict=True)) for row in cursor)

    began = time.perf_counter()
    orders = [] if singly else query("select * from orders")
    for id in range(singly):
        orders += query("select * from orders where id = ?", id)
    ms = (time.perf_counter() - began) * 1000
    print(len(orders), int(sum(order.amount for order in orders) * 100), ms)


if __name__ == "__main__":
    main(int(sys.argv[1]))
