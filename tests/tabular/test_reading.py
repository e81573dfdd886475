import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from grammarevo import InputError
from grammarevo.tabular.reading import table as reading
from grammarevo.tabular.reading.table import find_column, read_table

CLEAN = "site,flow,y\nnorth,1.25,1200.5\nsouth,-2.5,3\nnorth,,4\nsouth,0.125,7\n"
SEMICOLONS = CLEAN.replace(",", ";")
COMMAS = SEMICOLONS.replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


def assert_clean(table):
    assert list(table) == ["site", "flow", "y"]
    assert table["site"].tolist() == ["north", "south", "north", "south"]
    np.testing.assert_array_equal(table["flow"], [1.25, -2.5, np.nan, 0.125])
    assert table["y"].tolist() == [1200.5, 3, 4, 7]


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "decimal commas": COMMAS,
    "thousands points": COMMAS.replace("1200", "1.200"),
    "thousands spaces": COMMAS.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "title": "Flows, as measured\n\n" + SEMICOLONS,
    "padded title": "Flows,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nsouth", "\n  \n,,\nsouth") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "aligned": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "row labels": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.split())),
    "minus sign": CLEAN.replace("-", "−"),
    "error cell": CLEAN.replace(",,", ",#DIV/0!,"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert_clean(read(text))


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    rows = [
        ["north", 1.25, 1200.5],
        ["south", -2.5, 3],
        [],
        ["north", None, 4],
        ["south", 0.125, 7],
    ]
    for row in [["Flows"], [], ["site", "flow", "y", "when"]]:
        book.active.append(row)
    for row in rows:
        book.active.append(row and [*row, datetime.date(2024, 1, 31)])
    book.create_sheet("other")
    book.save(tmp_path / "table.XLSX")
    table = read_table(tmp_path / "table.XLSX")
    assert (table.pop("when") == pd.Timestamp("2024-01-31")).all()
    assert_clean(table)
    assert table.index.tolist() == [4, 5, 7, 8]
    assert "2 sheets" in table.attrs["notes"][0]
    with pytest.raises(InputError, match=r"no column 'z'.*2 sheets"):
        read_table(tmp_path / "table.XLSX", kinds={"z": "number"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-2.5", "about 3"), r"Line 3, column 'flow': 'about 3' .*Correct"),
        (CLEAN.replace("-2.5", "inf"), "Line 3, column 'flow': 'inf'"),
        (CLEAN.replace("-2.5", "1_0"), "Line 3, column 'flow': '1_0'"),
        (CLEAN.replace("y\n", "y\n,m/s,kg\n"), "Line 2, column 'flow': 'm/s'"),
        (CLEAN.replace("south,0", "South,0"), "Line 5.*'South' is nearly the same as 'south'"),
        (CLEAN + "Total,1,2\n", "Line 6 sums up"),
        (CLEAN + ",-1.125,1214.5\n", "Line 6 sums up"),
        (CLEAN + "north,1\n", "Line 6.* 2 cell"),
        (CLEAN + "north,1,5,2\n", "Line 6.* 4 cell"),
        (CLEAN + '"north,1,2\n', "Line 6.*quotation"),
        (COMMAS.replace("0,125", "0.125"), "Line 5.*decimal comma"),
        ("a;b\n1.200;3\n4;5\n", "Line 2: '1.200'.*--decimal"),
        ('a,b\n1,3\n"4,500",5\n', "Line 3: '4,500'.*--decimal"),
        ("a,b\n5%,1\n7%,2\n", "Line 2, column 'a': '5%'"),
        ("a,b\n01/02/2024,1\n03/02/2024,2\n", "Line 2.*like 2024-01-31"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("1,2\n3,4\n", "Line 1 holds only numbers"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_files_that_cannot_be_opened(read):
    with pytest.raises(InputError, match="No such file"):
        read_table("absent.csv")
    with pytest.raises(InputError, match="not an xlsx"):
        read(CLEAN, "table.xlsx")


def test_options_settle_a_doubt(read):
    assert read("a;b\n1.200;3\n", decimal="comma")["a"].tolist() == [1200]
    assert read("a;b\n1.200;3\n", decimal="point")["a"].tolist() == [1.2]
    doors = "doors,y\n2,1\n4,2\nmore,3\n"
    assert read(doors, kinds={"Doors": "text"})["doors"].tolist() == ["2", "4", "more"]
    assert list(read(doors, kinds={"doors": "skip"})) == ["y"]


def test_a_column_keeps_its_kind_from_one_chunk_to_the_next(read, monkeypatch):
    monkeypatch.setattr(reading, "_CELLS_AT_ONCE", 1)
    text = "a,b\n" + "1,\n" * 1500 + "2,late\n" * 1500
    assert read(text)["b"].value_counts(dropna=False).tolist() == [1500, 1500]
    with pytest.raises(InputError, match="Line 3002, column 'a': 'oops'"):
        read(text + "oops,late\n")


def test_finding_a_column():
    assert find_column("price ", ["Price", "size"]) == "Price"
    assert find_column("t", ["T", "t"]) == "t"
    with pytest.raises(InputError, match="Did you mean 'size'"):
        find_column("sise", ["Price", "size"])


ODD_ROWS = [
    "",
    ",,",
    '"two\nlines",1,2',
    ' "spaced",1,2',
    '"a,b",1,2',
    "a,,2",
    "a,NaN,2",
    "a, 1 ,2",
]


@pytest.mark.parametrize("odd", ODD_ROWS)
def test_the_quick_reader_agrees_with_the_careful_one(read, monkeypatch, odd):
    monkeypatch.setattr(reading, "_CELLS_AT_ONCE", 1)
    rows = [f'"s{i % 3}",{i / 7},{i}e-30' for i in range(4500)]
    rows[1999] = rows[3300] = odd
    text = "\r\n".join(["site,a,b", *rows])
    quick = read(text)
    with pytest.raises(InputError, match=f"Line {quick.index[-1] + 1}, column 'a': 'inf'"):
        read(text + "\r\ns1,inf,1")
    monkeypatch.setattr(reading.TextFile, "regular_block", lambda *_: None)
    pd.testing.assert_frame_equal(quick, read(text), check_exact=True)


@pytest.mark.parametrize("word", ["none", "-", "."])
@pytest.mark.parametrize("later", ["flu", "2.5", "2024-01-31"])
def test_a_word_for_nothing_reads_the_same_in_any_row_order(read, monkeypatch, word, later):
    monkeypatch.setattr(reading, "_CELLS_AT_ONCE", 1)
    rows = [f"{i},{word if i < 2200 else later}" for i in range(2500)]
    first, last = (read("\n".join(["x,y", *order]))["y"] for order in (rows, rows[::-1]))
    assert first.count() == (2500 if later == "flu" else 300)
    assert list(map(str, first)) == list(map(str, last))[::-1]


@pytest.mark.parametrize(("decimal", "typed"), [("comma", 1234), ("point", 1.234)])
def test_the_decimal_mark_is_only_for_a_workbooks_text(tmp_path, decimal, typed):
    numbers = [1.234, 2.5, 1.5e-20, 7]
    columns = {"a": numbers, "b": [1.234, "1.234", "-", 7], "c": ["x", "y", "z", 1.5]}
    pd.DataFrame(columns).to_excel(tmp_path / "table.xlsx", index=False)
    table = read_table(tmp_path / "table.xlsx", decimal=decimal)
    assert table["a"].tolist() == numbers
    np.testing.assert_array_equal(table["b"], [1.234, typed, np.nan, 7])
    assert table["c"].tolist() == ["x", "y", "z", "1.5"]


@pytest.mark.parametrize(
    ("area", "other", "expected"),
    [
        (["1.100"] * 3, ["2,5", "3", "-"], 1100),
        (["1,100"] * 3, ["2.5", "3", "."], 1100),
        (["1.100", "1.5", "2"], ["2,5", "3,5", "4,5"], 1.1),
        (["1.100"] * 3, ["2,5", "see above", "unsure"], 1.1),
        (["1.100"] * 3, ["2,5", "1,2,3", "4,5"], 1.1),
        (["1"] * 3, ["1,100", "2,200", "3"], 1),
    ],
)
def test_a_skipped_column_of_numbers_settles_only_a_doubt(read, area, other, expected):
    text = "\n".join(map("\t".join, zip(["area", *area], ["other", *other])))
    assert read(text, kinds={"other": "skip"})["area"].iloc[0] == expected


def test_a_late_number_overrules_a_skipped_column(read):
    text = "area;list\n" + "1.100;1,2\n" * 1500 + "2.5;1,2\n"
    table = read(text, kinds={"list": "skip"})
    assert table["area"].iloc[[0, -1]].tolist() == [1.1, 2.5]
    assert not table.attrs["notes"]
    with pytest.raises(InputError, match=r"Line 1502.*decimal comma"):
        read(text + "2,5;1,2\n", kinds={"list": "skip"})
