"""Checks on the counts and positions that natives are given, which refuse a wild one before memory is spent."""

from kavach.interp.errors import OverLimit, Panic

MAX_LENGTH = 100_000_000


def not_negative(number: int, what: str) -> int:
    if number < 0:
        raise Panic(f"{what} cannot be negative, and it is {number}")
    return number


def check_length(length: int, what: str, unit: str) -> None:
    if length > MAX_LENGTH:
        raise OverLimit(f"the {what} would have {length:,} {unit}, and the limit is {MAX_LENGTH:,}")
