"""The form of compiled code: closures that take a frame and give a value.

A frame is a list with a slot for each variable, and one more at the end for the value of a `return`.

`return`, `break` and `continue` give a `Signal` in place of a value. Branches pass it up without looking, and a
block, a `let` or a loop tests for it only if something inside can give one. A signal becomes an exception only to get
out of an operand, as in `f(x ?? return 0)`, and is turned back by the nearest node around that.
"""

from collections.abc import Callable

from kavach.interp.values import Value

Frame = list[Value]
Code = Callable[[Frame], Value]


class Signal:
    """A marker that code gives in place of a value: `RETURN`, or the `break` or the `continue` of one loop."""

    __slots__ = ()


RETURN = Signal()


class Unwind(Exception):
    """The exception that carries a `Signal` out of an operand."""

    def __init__(self, signal: Signal) -> None:
        self.signal = signal


def throwing(code: Code) -> Code:
    def run(f: Frame) -> Value:
        value = code(f)
        if type(value) is Signal:
            raise Unwind(value)
        return value

    return run


def catching(code: Code) -> Code:
    def run(f: Frame) -> Value:
        try:
            return code(f)
        except Unwind as unwind:
            return unwind.signal

    return run


def constant(value: Value) -> Code:
    return lambda f: value


def several(codes: list[Code]) -> Callable[[Frame], list[Value]]:
    """Gives a new list of the values, worked out from left to right."""
    match codes:
        case []:
            return lambda f: []
        case [a]:
            return lambda f: [a(f)]
        case [a, b]:
            return lambda f: [a(f), b(f)]
        case [a, b, c]:
            return lambda f: [a(f), b(f), c(f)]
    return lambda f: [code(f) for code in codes]
