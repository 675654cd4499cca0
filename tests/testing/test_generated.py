import pytest

PAY = """
type Status = Open | Paid
type BillError = Overpaid(by: Decimal) | Closed
type Bill { id: Int, due: Decimal, status: Status = Status.Open, note?: String
    invariant due >= 0
}
fn pay(bill: Bill, amount: Decimal) -> Bill ! BillError
    require amount > 0
    ensure result.due == bill.due - amount
{
    if bill.status == Status.Paid { fail BillError.Closed }
    if amount > bill.due { fail BillError.Overpaid(by: amount - bill.due) }
    bill with { due: bill.due - amount }
}
"""
CAP = "fn cap(n: Int) -> Int\n    ensure result <= 100\n{\n    if n > 101 { 100 } else { n }\n}\n"


def run(kavach, source, count=None):
    manifest = "" if count is None else f"[test]\ngenerated = {count}"
    kavach.write({"kavach.toml": manifest, "src/main.kav": source})
    return kavach("test")


def suggested(result):
    return next(line.strip() for line in result.err.splitlines() if line.strip().startswith("example "))


def test_an_off_by_one_is_found_and_its_line_holds_once_mended(kavach):
    line = suggested(run(kavach, CAP))
    assert line == "example cap(101) <= 100"
    pasted = CAP.replace("\n{", f"\n    {line}\n{{")
    assert run(kavach, pasted, count=0)[:2] == (1, "0 passed, 1 failed\n")
    assert run(kavach, pasted.replace("n > 101", "n > 100")) == (0, "2 passed, 0 failed\n", "")
    assert not (kavach.folder / ".hypothesis").exists()


def test_an_off_by_one_in_a_length_is_found(kavach):
    source = 'fn short(s: String) -> String\n ensure result.len() <= 20\n{ if s.len() > 21 { "" } else { s } }'
    assert suggested(run(kavach, source)) == f'example short("{"a" * 21}").len() <= 20'


def test_a_list_is_shrunk(kavach):
    source = "fn size(xs: [Int]) -> Int\n ensure result == xs.len()\n{ if xs.len() > 2 { 2 } else { xs.len() } }"
    assert suggested(run(kavach, source)) == "example size([0, 0, 0]) == [0, 0, 0].len()"


@pytest.mark.parametrize(
    "source",
    [
        PAY.replace("due: bill.due - amount }", "due: bill.due }"),
        "fn f(a: [String: Int], b: Set<Char>, c: Int?, d: Duration, e: Bytes, g: (Float, Json)) -> Int\n"
        "    ensure result == a.len()\n{\n 1 }",
        "use std.time\nfn f(day: time.Date) -> Int\n    ensure result == day.day\n{\n 0 }",
        "fn first<T>(xs: [T]) -> [T]\n    ensure result.len() == 1\n{\n [xs[0]] }",
        "type P { n: Int\n fn up(self) -> Int\n    ensure result > self.n\n{\n self.n } }",
    ],
)
def test_the_line_can_be_pasted(kavach, source):
    line = suggested(run(kavach, source))
    result = run(kavach, source.replace("\n{\n", f"\n    {line}\n{{\n"), count=0)
    assert result.out == "0 passed, 1 failed\n"
    assert result.err.startswith("failed"), result.err


@pytest.mark.parametrize(
    "source",
    [
        PAY,
        "fn fourth(n: Int) -> Int\n ensure result >= 0\n{ n * n * n * n }",
        "fn fib(n: Int) -> Int\n ensure result >= n - 1\n{ if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }",
        "fn total(n: Int) -> Int\n ensure result >= 0\n{ (0..n * n).sum() }",
        'fn grow(n: Int) -> Int\n ensure result > 0\n{ let s = "a"\n for _ in 0..n { s = s + s }\n s.len() }',
        "fn up(n: Int) -> Int\n ensure result >= n\n{ let i = 0\n while i < n * n { i += 1 }\n i }",
    ],
)
def test_a_sound_function_passes_whatever_overflows_or_takes_long(kavach, source):
    assert run(kavach, source, count=20) == (0, "1 passed, 0 failed\n", "")


def test_a_function_with_effects_is_not_called(kavach):
    result = run(kavach, 'fn f(n: Int) -> Int\n ensure result > n\n{ print("called")\n n }\ntest "t" { assert true }')
    assert result == (0, "1 passed, 0 failed\n", "")


def test_a_require_that_nothing_meets_is_not_a_pass(kavach):
    result = run(kavach, "fn f(n: Int) -> Int\n require n != n\n ensure result > n\n{ n }", count=5)
    assert result.out == "0 passed, 0 failed\n"
    assert "`f` gets no generated test: no made-up values met its `require`" in result.err


@pytest.mark.parametrize("words", ["integer overflow in my own sum", "you have 3, and the limit is 2"])
def test_a_panic_in_the_words_of_an_overflow_still_fails(kavach, words):
    source = f'fn f(n: Int) -> Int\n ensure result == n\n{{ if n > 5 {{ panic("{words}") }} else {{ n }} }}'
    result = run(kavach, source)
    assert result.out == "0 passed, 1 failed\n" and words in result.err


def test_a_callees_ensure_of_the_same_words_is_not_the_functions_own(kavach):
    source = CAP + "fn outer(n: Int) -> Int\n    ensure result <= 100\n{ cap(n) - 50 }"
    assert "example outer(101) == outer(101)" in run(kavach, source).err
