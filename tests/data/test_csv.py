import csv as python_csv
import io
import re
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.data import codec
from kavach.data.json_text import Number
from kavach.data.scalars import iso
from kavach.interp.equality import equal
from kavach.interp.errors import Failure
from kavach.interp.printing import show, show_code
from kavach.natives.csv import functions as csv
from kavach.natives.csv import totals

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

DECLARATIONS = """
type Status = Open | InProgress | Total
type User { user_id: Int, name: String, note?: String }
type Order { name: String, amount: Decimal = 0, note?: String }
type Sparse { name?: String, amount: Int }
type Name { name: String }
type Notes { a?: String, b?: String }
type Filled { id: Int, n: Int = 5, word: String = "w", limit: Int? = 9 }
type Wide {
    text: String, maybe?: String, letter: Char, whole: Int, real: Float, exact?: Decimal, truth: Bool,
    day?: Date, moment: DateTime, span: Duration, status: Status
}
"""
CELLS = ["String", "Int", "Int?", "Float", "Decimal", "Bool", "Date", "DateTime", "Duration", "Status"]
CLEAN = '[User(user_id: 1, name: "Ada, L", note: "x"), User(user_id: 2, name: "Bo", note: none)]'


@pytest.fixture(scope="module")
def types(declare):
    cells = "".join(f"type Cell{index} {{ cell: {cell} }}\n" for index, cell in enumerate(CELLS))
    return declare(
        DECLARATIONS + cells,
        ["User", "Order", "Sparse", "Name", "Notes", "Filled", "Wide", *[f"Cell{i}" for i in range(10)]],
    )


def decode(types, written, text, native=csv.decode):
    try:
        return show(types.run(lambda: native((types[written],), text)))
    except Failure as failure:
        return show(failure.value)


def column(types, cell_type, cells, separator=";"):
    """Each cell's value, or its message."""
    text = f"n{separator}cell\n" + "".join(f"1{separator}{cell}\n" for cell in cells)
    outcomes = types.run(lambda: csv.decode_each((types[f"Cell{CELLS.index(cell_type)}"],), text))
    return [
        inner[-1] if outcome.variant.name == "Err" else iso(inner[0]) if "Date" in cell_type else show_code(inner[0])
        for outcome in outcomes
        for inner in outcome
    ]


@pytest.mark.parametrize(
    "text",
    [
        'user_id,name,note\n1,"Ada, L",x\n2,Bo,\n',
        '\ufeffUser ID,NAME,Note:\r\n1,"Ada, L",x\r\n2,Bo,',
        "userId;name;note\r1;Ada, L;x\r2;Bo;\r",
        "note\tname\tuser-id\nx\tAda, L\t1\n\tBo\t2\n",
        "| user_id | name   | note |\n| 1       | Ada, L | x    |\n| 2       | Bo     |      |\n",
        "|user_id|name|note|\n|---:|:---|---|\n|1|Ada, L|x|\n|2|Bo||\n",
        '```csv\nuser_id,name,note\n1,"Ada, L",x\n2,Bo,\n```\n',
        "sep=^\nuser_id^name^note\n1^Ada, L^x\n2^Bo^\n",
        'Users of "2024\nName,Report\n,,\nuser_id,name,note\n1,"Ada, L",x\n2,Bo,\n',
        '\n,user_id,,name,note,\n,1,,"Ada, L",x,\n   \n,,,,,\n,2,,Bo,,\n,,,,,\n',
        'user_id,name,note\n1,"Ada, L",x\n\ufeffuser_id,Name,note\n2,Bo,\n',
        '"user_id","name","note"\n"1"," Ada, L ","x"\n"","",""\n"2","Bo",""\n',
        'user_id, name, note\n 1 , "Ada, L", x\u00a0\n2,\tBo , \n',
        '"User\nID",name,other,note\n1,"Ada, L","a\nb",x\n2,Bo,c\n',
        'user_id,name,note\n1,"Ada, L",x,\n2,Bo,,\n',
    ],
)
def test_a_table_as_people_save_it(types, text):
    assert decode(types, "User", text) == CLEAN


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("user_id,name,note\n1,Ada, L,x\n", 'BadRow(row: 2, message: "the row has 4 cells and the header has 3; put'),
        ("user_id,name,note\n1,Ada, L,\n2,Bo,\n", 'BadRow(row: 2, message: "the row has 4 cells'),
        ("user_id,name,\n1,Ada, L\n", 'BadRow(row: 2, message: "the row has 3 cells and the header has 2'),
        ("user_id,name\n1,Ada\n2\n", 'BadRow(row: 3, message: "the row has 1 cell and the header has 2, so `name`'),
        ('user_id,name\n1,"a\nb"\n2,"Bo\n3,Cy\n', 'BadRow(row: 3, message: "a quote in this row is not closed'),
        ('user_id,name\n1,"Ada\n2,"Bo"\n', 'BadRow(row: 2, message: "a quote in this row is not closed'),
        ("user_id,name\n1,Ada\nname,user_id\nBo,2\n", 'BadRow(row: 3, message: "this is a header with the columns'),
        ("1,Ada,x\nuser_id,name,note\n2,Bo,y\n", 'BadRow(row: 1, message: "this looks like data'),
        ("name,user_id\nAda,1\nTotal,1\n", 'BadRow(row: 3, message: "`Total` looks like a row of totals'),
        ("name,user_id\nTotal,0\n", 'BadRow(row: 2, message: "`Total` looks like a row of totals'),
        ("user_id,name,weight\n,,kg\n1,Ada,60\n", 'BadRow(row: 2, message: "every required cell is empty'),
        ("1;Ada\n2;Bo\n", 'MissingColumn(name: "user_id", found: ["1", "Ada"])'),
        ("user_id,name,Note (short)\n1,Ada,x\n", 'MissingColumn(name: "note"'),
        ("name,note\nAda,x\nBo,y\nuser_id,name,note\n3,Cy,z\n", 'MissingColumn(name: "user_id"'),
        (
            "Title\n\nuser_id,name\n\n,Ada\n",
            'BadCell(row: 5, column: "user_id", value: "", message: "the cell is empty',
        ),
    ],
)
def test_a_table_that_could_be_misread_is_refused(types, text, start):
    assert decode(types, "User", text).startswith(start)


def test_a_title_that_names_the_one_field_is_not_the_header(types):
    assert decode(types, "Name", "Name\n\nid;name\n1;Ada\n") == '[Name(name: "Ada")]'
    assert decode(types, "Name", "name\nAda\nname\n") == '[Name(name: "Ada"), Name(name: "name")]'


@pytest.mark.parametrize(
    "preamble",
    [
        "Name:,Max,Date:,1 March\n,,,",
        "Name:,Max,Amount:,3,Note:,paid",
        "Name:,Max\nIBAN:,DE12\n\nPayments",
        "Name,Max\n\n",
    ],
)
def test_a_preamble_that_names_fields_is_not_the_header(types, preamble):
    text = f"{preamble}\nName,Amount,Note,City\na,1,x,P\n"
    assert decode(types, "Order", text) == '[Order(name: "a", amount: 1, note: "x")]'


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("Order", "Name,Max,\nIBAN,DE12,\n,,\nName,Amount,Note\na,1,x"),
        ("Order", "name,city\na,P\nname,amount\nb,2"),
        ("Name", "Name,Max\n\nName,City\na,P"),
    ],
)
def test_two_lines_that_could_be_the_header_are_refused(types, written, text):
    assert "the header could be this row or row 1" in decode(types, written, text)


def test_a_row_whose_values_name_fields_is_data(types):
    rows = decode(types, "Order", "name,of,to\na,amount,note\nname,x,y\nb,amount,note")
    assert re.findall('name: "(.*?)"', rows) == ["a", "name", "b"]


def test_a_stray_quote_within_one_line_loses_no_other_row(types):
    outcomes = decode(types, "User", 'user_id,name\n1,"Big" Al\n2,5" Bo\n', csv.decode_each)
    assert outcomes.startswith('[Err(error: BadRow(row: 2, message: "a cell goes on after its closing quote')
    assert outcomes.endswith('Ok(value: User(user_id: 2, name: "5\\" Bo", note: none))]')


def test_empty_cells_and_missing_columns(types):
    assert decode(types, "Filled", "id,n,word,limit\n1,,,\n") == '[Filled(id: 1, n: 5, word: "w", limit: none)]'
    assert decode(types, "Filled", "id\n1\n") == '[Filled(id: 1, n: 5, word: "w", limit: 9)]'


def test_a_huge_cell(types):
    assert column(types, "String", ["x" * 500_000]) == [f'"{"x" * 500_000}"']
    assert len(decode(types, "User", "user_id,name\n" + "9" * 500_000 + ",a\n")) < 300


@pytest.mark.parametrize(
    ("cell_type", "cells", "values"),
    [
        ("String", ["007", '="007"', "'+44 20", "'tis", "N/A"], ['"007"', '"007"', '"+44 20"', '"\'tis"', '"N/A"']),
        ("Int", ["12.0", "007", "+3", "1 234", "\uff11\uff12", "1e3"], ["12", "7", "3", "1234", "12", "1000"]),
        ("Int", ["1.234", "1.234.567"], ["1234", "1234567"]),
        ("Int?", ["", "NULL", "n/a"], ["none"] * 3),
        ("Decimal", ["1.234", "8.40", "1,234"], ["1.234", "8.40", "1234"]),
        ("Decimal", ["1.234", "8,40", "1,234"], ["1234", "8.40", "1.234"]),
        ("Decimal", ["1.234", "0.125"], ["1.234", "0.125"]),
        ("Decimal", ["12,34,567.50", "1'234.5", ".5"], ["1234567.50", "1234.5", "0.5"]),
        ("Decimal", ["(8.40)", "8.40-", "\u22128.40", "-$8.40", "($8.40)"], ["-8.40"] * 5),
        ("Decimal", ["1\u00a0234,50 €"], ["1234.50"]),
        ("Decimal", [" $(5.00)", "$  (5.00)", " $-   ", "$ -", " $   5.00 "], ["-5.00", "-5.00", "0", "0", "5.00"]),
        ("Decimal", ["(5,00) €", "-  5,00 €", "€ 5,00-", " -   € "], ["-5.00", "-5.00", "-5.00", "0"]),
        ("Float", ["1.23E+15"], ["1230000000000000.0"]),
        ("Bool", ["TRUE", "Yes", "n", "0"], ["true", "true", "false", "false"]),
        ("Status", ["open", "IN PROGRESS"], ["Open", "InProgress"]),
        ("Duration", ["1:30:00", "90 min", "5400 seconds"], ["Duration(ms: 5400000)"] * 3),
        ("Date", ["01/02/2024", "31/01/2024"], ["2024-02-01", "2024-01-31"]),
        ("Date", ["01/02/2024", "1/31/2024"], ["2024-01-02", "2024-01-31"]),
        ("Date", ["2024/2/1", "1-Feb-2024", "Thursday, February 1st, 2024", "2024-02-01 00:00:00"], ["2024-02-01"] * 4),
        ("Date", ["01.03.2026", "2.3.26", "3. 3. 2026", "03/15/2026"], [f"2026-03-{d:02}" for d in (1, 2, 3, 15)]),
        ("Date", ["01.02.2024", "01.31.2024"], ["2024-01-02", "2024-01-31"]),
        ("Date", ["01.03.26", "02.03.26"], ["2026-03-01", "2026-03-02"]),
        ("Date", ["15-Mar-26", "Mar 15, 26", "3/15/26"], ["2026-03-15"] * 3),
        ("Date", ["15/03/26", "01/02/26", "1/2/99"], ["2026-03-15", "2026-02-01", "1999-02-01"]),
        ("Duration", ["-1:00:00.25", "-PT01H00M00.25S"], ["Duration(ms: -3600250)"] * 2),
        ("DateTime", ["1/31/2024 12:05 AM", "2024-01-31T05:35:00+05:30"], ["2024-01-31T00:05:00Z"] * 2),
    ],
)
def test_cells_as_people_write_them(types, cell_type, cells, values):
    assert column(types, cell_type, cells) == values


@pytest.mark.parametrize(
    ("cell_type", "cells", "message"),
    [
        ("Decimal", ["1.234", "5"], "this could be 1234 or 1.234; write `1234` or `1.2340`"),
        ("Decimal", ["1,234", "1.5", "2,5"], "this could be 1234 or 1.234"),
        ("Int", ["1.000"], "this could be 1000 or 1.000"),
        ("Decimal", ["$5", "€5"], "the column mixes $ and €"),
        *[("Decimal", [cell], "expected a number,") for cell in ["5%", "5 kg", "NaN", "1,23,4", "-(5)", "5²", "1 2"]],
        *[(kind, ["1.23E+15"], "a spreadsheet has shortened") for kind in ["Int", "Decimal", "String"]],
        *[("Decimal", [cell], "expected a number,") for cell in ["-", "$", "-$(5)", "$(5", "$5€", "1$2", "$--"]],
        ("Date", ["26.03.15", "26.03.16", "26.03.17"], "the year could be first"),
        ("Int", ["1e999999999"], "expected a whole number"),
        ("Int?", ["#N/A"], "expected a number"),
        ("Duration", ["90"], "expected a length of time"),
        ("Date", ["01/02/2024", "2024-01-31"], "the day could be first or second"),
        ("Date", ["01/02/2024", "31/01/2024", "01/31/2024"], "the day could be first or second"),
        ("Date", ["1/2/26"], "the day could be first or second; write `2026-02-01` or `2026-01-02`, or pass `date_o"),
        ("Date", ["01.02.2024", "31.01.2024", "01.31.2024"], "the day could be first or second"),
        *[("Date", c, "the year could be first") for c in (["24-01-15"], ["26/03/15", "25/12/01"], ["99/01/31"])],
        ("Date", ["15-Mar-35"], "the year could be 1935 or 2035"),
        ("Date", ["45322"], "this looks like a spreadsheet's count of days"),
        *[("Date", [cell], "expected a date that exists") for cell in ["31/01/202", "2023-02-29", "2024-31-01"]],
        ("Date", ["2024-01-31 09:00"], "a `Date` has no time of day"),
    ],
)
def test_a_cell_in_doubt_says_why(types, cell_type, cells, message):
    assert column(types, cell_type, cells)[0].startswith(message)


@pytest.mark.parametrize(
    ("last", "is_total"),
    [
        *[
            (f"{label};;9;99,00", True)
            for label in [
                *["Total", "Total due", "TOTAL AMOUNT (EUR):", "Grand Total", "Sub-total", "Total for March", "Summe"],
                *["Gesamtbetrag", "Total général", "Totale", "Totaal", "I alt", "Razem", "Genel Toplam", "Итого:"],
                *["合 计", "合計 (税込)", "합계", "Amount due", "कुल योग", "المجموع", "Acme Total", '"Total due"'],
            ]
        ],
        ("Total;EUR;9;99,00", True),
        ("2026-03-31;Total;9;99,00", True),
        (";;Total;99,00", True),
        ("Total Acme;EUR;4;1.035,50", True),
        ("Total;;9;99,00\nPrinted on Monday", True),
        ("本月合计;EUR;4;1.035,50", True),
        ("Monatssumme;;4;99,00", True),
        ("Summer Co;;4;99,00", False),
        ("TotalEnergies;fuel;4;99,00", False),
        ("TotalEnergies;;4;1.035,50", False),
        ("Total Wine & More;wine;3;99,00", False),
        ("Total waste of ink;2;4;99,00", False),
        ("Total cereal 500g;2;4;99,00", False),
        ("Ink Co;fuel;4;Soma", False),
        ("Suma;fuel;some;unpaid", False),
        ("Ink Co;total failure of the printer;4;99,00", False),
        ("Ink Co;sum;4;99,00", False),
        ('"Total";fuel;4;99,00', False),
    ],
)
def test_a_last_row_of_totals_is_never_data(types, last, is_total):
    text = f"name;note;user_id;amount\nPaper;sum;1;1.010,00\nLamps;light;2;25,50\n{last}\n"
    assert ("looks like a row of totals" in decode(types, "User", text, csv.decode_each)) == is_total


@pytest.mark.parametrize(
    ("rows", "refused"),
    [
        ("a,10.33 / b,20.33 / Total,30.67 / Records,2", [4, 5]),
        ("a,10.33 / b,20.33 / Total,30.67 / c,2", [4]),
        ("a,10.33 / b,20.33 / East Total,30.67 / c,2", [4]),
        ("a,10 / b,20 / Total incl. VAT,36 / Paid,36", [4, 5]),
        ("a,10 / b,20 / Total,36 / Paid,36", [4, 5]),
        ("a,10 / Zwischensumme,12 / b,20", [3]),
        ("Grand Total,30 / a,10 / b,20", [2]),
        ("Total,30 / a,10 / b,20 / Records,2", [2]),
        ("East Total,30 / a,10 / b,20 / West Total,3 / c,1 / d,2", [2, 5]),
        ("a,10 / b,20 / ,30", [4]),
        ('a,1000 / b,20 / ,"1,020.00" / Printed on Monday', [4, 5]),
        *[(f"a,10 / b,20 / {label},30", [4]) for label in ["Σ", "T O T A L", "G R A N D  T O T A L:", "S U M M E"]],
        *[(f"a,10 / b,20 / {name},30", []) for name in ["TotalEnergies", "\u03c3", "A B C"]],
        *[(f"{name},30 / a,10 / b,20", []) for name in ["TotalEnergies", "Total Wine"]],
        ("Shell,100 / Total,101 / BP,101", []),
        ("Total,20 / BP,20", []),
        ("a,10 / b,20 / Total Wine,31 / Paid,5", []),
        ("a,10 / b,20 / ,31", []),
        ("a,10 / ,10", []),
    ],
)
def test_totals_anywhere_in_a_table(types, rows, refused):
    outcomes = decode(types, "Order", "name,amount\n" + rows.replace(" / ", "\n"), csv.decode_each)
    assert list(map(int, re.findall(r"BadRow\(row: (\d+)", outcomes))) == refused


def test_a_sum_with_no_label_is_told_from_a_record_with_no_note(types):
    assert "has no label" in decode(types, "Order", "amount,name\n10,a\n20,b\n30,")
    assert "BadRow" not in decode(types, "Order", "name,note,amount\n1,x,10\n2,y,20\n3,,30")


def test_a_comma_between_cells_makes_the_point_the_decimal_mark(types):
    assert column(types, "Decimal", ["1.234"], ",") == ["1.234"]
    assert column(types, "Int", ['"1,234"'], ",") == ["1234"]
    assert column(types, "Int", ["1.000", "2.000", "350"], ",")[0].startswith("this could be 1000 or 1.000")
    assert column(types, "Decimal", ['"1,234"'], ",")[0].startswith("this could be")
    assert column(types, "Decimal", ["1.234", '"8,40"'], ",") == ["1234", "8.40"]


TRICKY = [
    *"=+-@'\",;|\t\r\n \x00\ufeff\u00a0ab1.",
    "name",
    "text",
    "Total",
    " due",
    "1.23E+15",
    '="7"',
    "sep=;",
    ":---",
]
texts = st.lists(st.sampled_from(TRICKY), max_size=4).map("".join) | st.text(max_size=4)
wholes = st.integers(-(2**63), 2**63 - 1).map(lambda n: Number(str(n)))
moments = st.datetimes(datetime(1, 1, 1))
ROWS = {
    "Name": {"name": texts},
    "Notes": {"a": st.none() | texts, "b": st.none() | texts},
    "Sparse": {
        "name": st.sampled_from([None, None, "a", "Total", "Grand Total", "East Total", "Paid"]),
        "amount": st.sampled_from("123").map(Number),
    },
    "Cell2": {"cell": st.none() | wholes},
    "Wide": {
        "text": texts,
        "maybe": st.none() | texts,
        "letter": st.sampled_from("a-=' \n,\""),
        "whole": wholes,
        "real": (st.floats(allow_nan=False, allow_infinity=False) | st.just(1.234)).map(lambda x: Number(repr(x))),
        "exact": st.none() | st.sampled_from(["1.234", "-5.30", "1e30", "1.000"]).map(Number),
        "truth": st.booleans(),
        "day": st.none() | st.dates().map(str),
        "moment": moments.map(datetime.isoformat),
        "span": st.fixed_dictionaries({"ms": wholes}),
        "status": st.sampled_from(["Open", "Total"]),
    },
}


@pytest.mark.parametrize("written", ROWS)
@settings(seeded, max_examples=60)
@given(data=st.data())
def test_what_is_written_reads_back_and_holds_no_formula(types, written, data):
    trees = data.draw(st.lists(st.fixed_dictionaries(ROWS[written]), max_size=3))

    def work():
        rows = [codec.decode(types[written], tree) for tree in trees]
        text = csv.encode((types[written],), rows)
        again = csv.decode((types[written],), text)
        assert equal(again, rows)
        assert show(again) == show(rows)
        return text

    for row in python_csv.reader(io.StringIO(types.run(work), newline="")):
        for cell in row:
            if cell.lstrip().startswith(("=", "+", "-", "@")):
                assert float(cell) <= 0


@seeded
@given(
    st.sampled_from(["", "user_id,name\n", "cell\n", "a;b\n"]),
    st.lists(st.sampled_from([*TRICKY, "\n", "\n", ",", "cell", "user_id", "1/2/2024", "e9", "$", "("]), max_size=12),
)
def test_any_text_gives_rows_or_a_csv_error(types, header, pieces):
    for written in ["User", "Notes", "Cell1", "Cell4", "Cell7"]:
        result = decode(types, written, header + "".join(pieces), csv.decode_each)
        assert result.startswith(("[", "Empty", "MissingColumn", "RepeatedColumn", "BadRow"))


def test_a_long_table_has_the_same_labels_of_totals_as_its_cells_one_by_one(monkeypatch):
    words = [*sorted(totals._TOTALS), "amount due", "i alt", "合 计", "Σ", "à payer", "Endsumme", "summer", "Ada"]
    wide = {code: code + 0xFEE0 for code in range(ord("a"), ord("z") + 1)}
    spellings = [str, str.upper, " ".join, "Net {}:".format, lambda word: word.translate(wide)]
    cells = [spell(word) for word in words for spell in spellings]
    monkeypatch.setattr(totals, "_FEW_CELLS", 0)
    monkeypatch.setattr(totals, "_BATCH_SIZES", (3, 1))
    assert totals._labels(cells) == set(filter(totals._may_label_total, cells)) > {"t o t a l", "AMOUNT DUE", "Σ"}


def test_a_total_in_a_long_table_is_refused_and_a_row_that_looks_like_one_reads_back(types):
    rows = "".join(f"Vendor {n},1\n" for n in range(2100))
    assert "`Subtotal` looks like a row of totals" in decode(
        types, "Order", f"name,amount\n{rows}Subtotal,2100\n{rows}"
    )
    records = types.run(lambda: csv.decode((types["Order"],), f'name,amount\n{rows}"Subtotal",2100\n{rows}'))
    assert equal(types.run(lambda: csv.decode((types["Order"],), csv.encode((types["Order"],), records))), records)
