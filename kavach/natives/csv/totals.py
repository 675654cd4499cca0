"""Finds the rows of a table that hold its totals, which would double a sum if they were read as data.

A label alone settles it only if it can be nothing else, like `Grand Total`, or like `Total` in the last row. `Total
Wine` may be a firm, so there the figures decide. Such a row is refused, never dropped, so a mistake here loses no data.
"""

import re
from collections import defaultdict
from collections.abc import Container
from decimal import Decimal
from unicodedata import normalize

from kavach.natives.csv.numbers import figure
from kavach.natives.csv.rows import Exact, Row

_LONGEST_LABEL = 60
_LONGEST_FOOTER = 20  # rows
_FEW_CELLS = 2_000  # take less time to read one by one than RE2 takes to load
_BATCH_SIZES = (512, 8)
_LONGEST_LINK = 4  # letters of a word such as `for`, `des` or `this`
_SIGMA = re.compile(r"\bΣ(?![\w.])")  # in small letters it means something else
_SPACED_OUT = re.compile(r"(?<=\b\w) (?=\w\b)")
_WORD = re.compile(r"[^\s\d!-/:-@\[-`{-~\u00a1-\u00bf\u2000-\u20cf\u3000-\u303f]+")
# What says "total" in several words, or as a part of one.
_STEMS = re.compile(
    r"amount due|balance due|i alt\b|a pagar|à payer|zu zahlen|к оплате|gesamt|summen?\b"
    r"|[合总小共總総] *[计計]|[总總総] *[额額]|[합총소] *계|총액"  # these may be spaced out to fill a cell
)
_TOTALS = frozenset(
    """
    total totals subtotal subtotals grandtotal sum endbetrag rechnungsbetrag totaux somme totales suma totale totali
    subtotale somma totais soma totaal eindtotaal subtotaal totaalbedrag totalt summa totalsumma totalsum ialt yhteensä
    razem ogółem łącznie celkem součet spolu összesen végösszeg ukupno skupaj toplam jumlah tổng σύνολο συνολο ∑
    итого итог всего сумма разом всього усього підсумок общо
    المجموع مجموع الإجمالي إجمالي الاجمالي סה סהכ कुल योग รวม รวมทั้งสิ้น ยอดรวม 計
    """.split()  # noqa: SIM905
)
_QUALIFIERS = frozenset(
    """
    grand sub overall net gross final amount due payable paid owed owing balance invoice order cost costs price value
    sales expenses income all items to pay incl excl including excluding tax vat usd eur gbp chf inr jpy cny cad aud
    ins end zwischen ergebnis preis kosten betrag netto brutto inkl mwst sous général ht ttc montant gran general
    importe generale complessivo importo geral valor genel ara celkový общий общая γενικό cộng כ
    総 金额 金額 元 円 税込 税抜 총 금액
    """.split()  # noqa: SIM905
)
_LABEL_WORDS = _TOTALS | _QUALIFIERS
_ALSO_NAMES = frozenset("total totale sum suma summa soma somma somme jumlah tổng योग".split())  # noqa: SIM905
_FOOTER_WORDS = _QUALIFIERS | frozenset(
    """
    records record rows row lines entries count number of average avg mean median minimum maximum payment
    payments received outstanding remaining change discount generated printed exported created by on at page
    anzahl durchschnitt mittelwert bezahlt offen saldo nombre moyenne payé solde tva promedio pagado iva
    """.split()  # noqa: SIM905
)


def _lowered(text: str) -> str:
    return normalize("NFKC", _SIGMA.sub("∑", text) if "Σ" in text else text).lower()


def _words(cell: str) -> list[str]:
    if len(cell) > _LONGEST_LABEL or not cell.strip("0123456789.-"):
        return []
    text = _lowered(cell)
    if text.count(" ") > 1:
        text = _SPACED_OUT.sub("", text)
    return _WORD.findall(_STEMS.sub(" total ", text))


def _may_label_total(cell: str) -> bool:
    """Whether it has a word for a total in it, and is no longer than a label."""
    return not _TOTALS.isdisjoint(_words(cell))


def _labels(cells: list[str]) -> set[str]:
    """Those that may label a total. Of many cells, whole batches are passed over that lack the letters for it."""
    if len(cells) > _FEW_CELLS:
        from kavach.natives.patterns import compiled

        stems = re.sub(r" \*?|\\b", "", _STEMS.pattern)
        search = compiled("|".join([stems, *sorted(_TOTALS)]), False).search

        def has_letters(batch: list[str]) -> bool:
            data = _lowered("\n".join(batch)).encode().replace(b" ", b"")
            return search(data, 0, len(data))[0][0] >= 0

        for size in _BATCH_SIZES:
            batches = (cells[at : at + size] for at in range(0, len(cells), size))
            cells = [cell for batch in filter(has_letters, batches) for cell in batch]
    return set(filter(_may_label_total, set(cells)))


def _is_only_label(cell: str) -> bool:
    """Whether it also has no word that a label would not have."""
    return _may_label_total(cell) and _LABEL_WORDS.issuperset(_words(cell))


def mark_totals(rows: list[Row], text_columns: Container[int]) -> None:
    """Gives a fault to each row of totals, and to the footer under the last. `text_columns` are read as text."""
    if not rows:
        return
    end = _end_of_records(rows)
    filled = (at for at in reversed(range(len(rows))) if sum(map(bool, rows[at].cells)) > 1)
    ends = {end, len(rows) - 1, next(filled, end)}
    firsts = [cells[0] or next(filter(None, cells), "") if cells else "" for _, cells, _ in rows]
    labels = _labels(firsts)
    labelled = [at for at, first in enumerate(firsts) if first in labels] if labels else []
    last = rows[end]
    is_unlabelled = end > 1 and _lacks_label(last, rows[:end], text_columns)
    _mark_by_rows_above(rows, sorted({*labelled, *ends}), ends, last if is_unlabelled else None)
    if labelled[:1] == [0]:
        _mark_by_rows_below(rows, [at for at in labelled if at < end], end)
    for at in range(end + 1, len(rows)) if rows[end] is not last else ():
        if not rows[at].fault:
            rows[at] = rows[at]._replace(fault="this looks like a footer under a row of totals; remove it")


def _end_of_records(rows: list[Row]) -> int:
    """The last row, but for remarks of one cell and a footer such as `Records,2`."""
    for at in range(len(rows) - 1, max(len(rows) - _LONGEST_FOOTER, 0) - 1, -1):
        cells = list(filter(None, rows[at].cells))
        words = _words(cells[0]) if cells else []
        is_remark = len(cells) == 1 < len(rows[0].cells) and not _is_figure(cells[0])
        if not (is_remark or (words and len(cells) > 1 and _FOOTER_WORDS.issuperset(words))):
            return at
    return len(rows) - 1


def _mark_by_rows_above(rows: list[Row], doubtful: list[int], ends: set[int], unlabelled: Row | None) -> None:
    sums = _Sums(rows)
    for at in doubtful:
        row = rows[at]
        for column, cell in enumerate(row.cells):
            if not _may_label_total(cell) or _is_quoted_as_data(row, cell):
                continue
            if at in ends and _is_last_total(row, column, rows[:at]):
                _refuse(rows, at, cell, "remove it, or move it up if not" if _may_be_name(cell) else "remove it")
            elif _is_plain_total(row, cell) or sums.is_sum(at, _is_only_label(cell)):
                _refuse(rows, at, cell)
            if rows[at] is not row or _is_only_label(cell):
                sums.start_after(at)
                break
        if row is unlabelled and sums.is_sum(at, is_sure=False):
            fault = "this row has no label, and holds the sum of those above; remove it, or fill in its empty cells"
            rows[at] = row._replace(fault=fault)


def _mark_by_rows_below(rows: list[Row], labelled: list[int], end: int) -> None:
    """For a table that starts with a label, where each total may stand over its rows."""
    sums = _Sums(rows[end::-1])
    for at in reversed(labelled):
        row = rows[at]
        label = next(filter(None, row.cells))
        may_be_total = _words(label)[-1] in _LABEL_WORDS or _is_phrase(label)  # `East Total`, but not `Total Wine`
        if may_be_total and not _is_quoted_as_data(row, label):
            if sums.is_sum(end - at, _is_only_label(label)) and end - at > 1:
                _refuse(rows, at, label)
            if rows[at].fault:
                sums.start_after(end - at)


def _refuse(rows: list[Row], at: int, label: str, advice: str = "remove it") -> None:
    rows[at] = rows[at]._replace(fault=f"`{label}` looks like a row of totals; {advice}")


def quote_as_data(columns: list[list[str]], worded: list[int]) -> None:
    """For cells that are about to be written. Quotes enough of them that no row will be taken for one of totals.

    Only the `worded` columns can hold a label.
    """
    labels = {label for place in worded for label in _labels(columns[place])}
    tail = [Row(0, list(cells)) for cells in zip(*[column[-_LONGEST_FOOTER:] for column in columns], strict=True)]
    end = _end_of_records(tail)
    last = tail[end].cells if tail else []
    if not labels and (all(last) or not all(map(_is_figure, filter(None, last)))):
        return
    table = list(map(list, zip(*columns, strict=True)))
    last, labelled = table[end - len(tail)], [cells for cells in table if not labels.isdisjoint(cells)]
    for cells in labelled:
        cells[:] = [Exact(cell) if cell in labels and _is_only_label(cell) else cell for cell in cells]
    mark_totals(rows := [Row(number, cells) for number, cells in enumerate(table)], range(len(last)))
    for cells in [*labelled, last] if any(row.fault for row in rows) else ():
        cells[:] = [Exact(cell) if cell else cell for cell in cells]
    columns[:] = [[cells[place] for cells in table] for place in range(len(columns))]


def _is_figure(cell: str) -> bool:
    return figure(cell) != (None, None)


def _may_be_name(label: str) -> bool:
    """`Total` and `Total Wine` may be firms. `Total:`, `Subtotal` and `Grand Total` are not."""
    return label.lower().rstrip("0123456789% ") in _ALSO_NAMES or not _is_only_label(label)


def _is_plain_total(row: Row, label: str) -> bool:
    """Whether it has nothing but figures and a label that is no name, which settles it anywhere in the table."""
    others = [cell for cell in row.cells if cell and cell is not label]
    return bool(others) and not _may_be_name(label) and all(map(_is_figure, others))


def _lacks_label(row: Row, above: list[Row], text_columns: Container[int]) -> bool:
    """Whether it has only figures, and no name or id where the rows above have one. Quotes make it data, unless
    a number needs them for its comma."""
    filled = list(filter(None, row.cells))
    quoted = [place for place, cell in enumerate(row.cells) if type(cell) is Exact]
    if not all(map(_is_figure, filled)) or any(p in text_columns or "," not in row.cells[p] for p in quoted):
        return False
    first = next((place for place, cell in enumerate(above[0].cells) if cell), 0)
    if not row.cell(first):
        return True
    # The figures come first, or else this is a record with a running number and no note.
    own, previous = figure(row.cell(first))[0], figure(above[-1].cell(first))[0]
    gaps = [place for place, cell in enumerate(above[-1].cells) if cell and not row.cell(place)]
    has_text_gap = any(not _is_figure(above[-1].cell(p)) and all(each.cell(p) for each in above) for p in gaps)
    return has_text_gap and (len(filled) == 1 or own is None or previous is None or own > previous + 1)


def _is_quoted_as_data(row: Row, label: str) -> bool:
    """Some programs quote every cell with a space in it, so those quotes alone mean nothing."""
    return type(label) is Exact and (label.isalpha() or all(type(cell) is Exact for cell in row.cells if cell))


def _is_last_total(row: Row, column: int, above: list[Row]) -> bool:
    """Whether the label and the look of the last row make it one of totals, whatever its figures are."""
    label = row.cells[column]
    others = [cell for place, cell in enumerate(row.cells) if cell and place != column]
    only_figures = all(map(_is_figure, others))
    if _is_only_label(label):
        # A name such as `Soma` is a record's own if the row has other words, and no figure for it to label.
        if _may_be_name(label) and not only_figures and not any(map(_is_figure, row.cells[column + 1 :])):
            return False
        # In a full row, it may be one of the column's values, as where a loss is `Partial` or `Total`.
        if not any(row.cells[:column]) or not any(each.cell(column) == label for each in above):
            return True
    elif others and only_figures and _is_phrase(label):
        return True
    # A record is as full as the others. A row of totals leaves out what has no sum.
    gaps = [place for place, cell in enumerate(row.cells) if not cell and all(each.cell(place) for each in above)]
    return bool(above and gaps) and only_figures


def _is_phrase(label: str) -> bool:
    """`Total hours` and `Total for March` go on in small letters, unlike a name. `Total waste of money` is a remark."""
    first, _, rest = label.partition(" ")
    words = _words(rest)
    if not (_is_only_label(first) and rest[:1].islower() and words):
        return False
    return len(words) == 1 or len(words[0]) <= _LONGEST_LINK or not _FOOTER_WORDS.isdisjoint(words[:1] + words[-1:])


class _Sums:
    """The sum of each column, from the top and from the last row of totals, with either decimal mark.

    It moves down the table only as far as it is asked to, and reads each row once.
    """

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        self._next = self._counted = 0
        self._whole: dict[tuple[int, int], Decimal] = defaultdict(Decimal)
        self._part: dict[tuple[int, int], Decimal] = defaultdict(Decimal)

    def is_sum(self, at: int, is_sure: bool) -> bool:
        """Whether a figure of this row is the sum of those above it. A label that may be a name needs more than a
        figure that matches by chance, as 3 does under the ids 1 and 2, or a quantity of 1 under another."""
        for row in self._rows[self._next : at]:
            for key, number in _figures(row).items():
                self._whole[key] += number
                self._part[key] += number
        self._counted += at - self._next
        self._next = at
        own = _figures(self._rows[at])
        share = 20 if is_sure else 1000
        fitting = {
            key[0]
            for key, number in own.items()
            if _is_near(number, self._whole[key], at, share) or _is_near(number, self._part[key], self._counted, share)
        }
        if is_sure or self._counted > 2:
            return bool(fitting)
        return max([column for column, _ in own], default=None) in fitting

    def start_after(self, at: int) -> None:
        self._next, self._counted = at + 1, 0
        self._part.clear()


def _is_near(number: Decimal, total: Decimal, count: int, share: int) -> bool:
    """Each of `count` figures may be rounded by half of the last digit, but together by no more than one `share`."""
    last_digit = Decimal(1).scaleb(min(int(number.as_tuple().exponent), 0))
    return abs(number - total) <= min(count // 2 * last_digit, abs(number) / share)


def _figures(row: Row) -> dict[tuple[int, int], Decimal]:
    """Its numbers but for zero, by their column and their decimal mark."""
    return {(c, mark): number for c, cell in enumerate(row.cells) for mark, number in enumerate(figure(cell)) if number}
