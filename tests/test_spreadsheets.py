"""In the CSV files that people open in a spreadsheet, text stays text and numbers stay numbers."""

import csv
import datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

import ssdtwin
from ssdtwin.common.text import spreadsheet_value

FORMULAS = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1+1", "\uff1d1+1", "=A1\n+2"]
NUMBERS = ["007", "1E5", "12345678901234567890", "1,234", "50%", "$5", "(5)", "65+", " 1 "]
DATES = ["1-2", "1/2", "1 1/2", "MARCH1", "SEPT2", "2-Sep", "Jan 5, 2024", "2024-01-31T10:00:00", "12:30", "5 PM"]
CHANGED = [*FORMULAS, *NUMBERS, *DATES, "TRUE", "#N/A", "'quoted"]
KEPT = ["plain", "a=b", "Zoë", "1-URGENT", "Brand#12", "25-989-741-2988", "4k", "May", "x\n=1", 'say "hi"', ""]


def lines_of(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


@pytest.fixture(scope="module")
def table():
    texts = [*CHANGED, "42", "-1", *KEPT, None]
    others = {"i": -7, "m": Decimal("-1.50"), "f": -0.25, "d": datetime.date(2024, 1, 31)}
    return pa.table({"t": texts} | {name: [value] * len(texts) for name, value in others.items()})


@pytest.fixture(scope="module")
def database(table, tmp_path_factory):
    ssdtwin.load(folder := tmp_path_factory.mktemp("db"), tables={"t": table})
    return folder


def test_rows_as_csv_mark_the_text_that_would_change_and_nothing_else(table, database, tmp_path):
    result = ssdtwin.query('SELECT t AS "=t", i, m, f, d FROM t', database, "null", rows=tmp_path / "rows.csv")
    header, *rows = lines_of(tmp_path / "rows.csv")
    assert header == ["'=t", "i", "m", "f", "d"]
    assert [row[0] for row in rows] == [*("'" + each for each in [*CHANGED, "42", "-1"]), *KEPT, ""]
    assert {tuple(row[1:]) for row in rows} == {("-7", "-1.50", "-0.25", "2024-01-31")}
    assert result.table[0] == table["t"]
    assert f"before {len(CHANGED) + 3} texts" in result.notices[-1]


@pytest.mark.parametrize("condition", ["i < 0", "i > 0"])
def test_rows_as_parquet_are_exact(table, database, tmp_path, condition):
    path = tmp_path / "rows.parquet"
    result = ssdtwin.query(f"SELECT * FROM t WHERE {condition}", database, "null", rows=path, keep_rows=1)
    read = duckdb.read_parquet(str(path))
    assert (read.columns, result.notices) == (table.column_names, ())
    assert read.fetchall() == [tuple(row.values()) for row in table.to_pylist() if condition == "i < 0"]


def test_parquet_needs_a_name_for_each_column(database, tmp_path):
    with pytest.raises(ssdtwin.InputError, match="two columns named i; rename one with AS"):
        ssdtwin.query("SELECT i, i FROM t", database, "null", rows=tmp_path / "rows.parquet")


def test_a_column_of_numbers_and_words_keeps_both():
    kept = [*KEPT, "512", "-1", "0.07", "true"]
    assert [spreadsheet_value(each) for each in [*CHANGED, *kept]] == [*("'" + each for each in CHANGED), *kept]


def test_marks_keep_a_students_number_and_words(tmp_path):
    ssdtwin.start_lab("ftl", tmp_path / "class", student="00471")
    ssdtwin.open_lab("ftl", tmp_path / "class").answer(victim=-1, why_trim="1/2")
    ssdtwin.mark_labs(tmp_path / "class", tmp_path / "marks.csv")
    row = dict(zip(*lines_of(tmp_path / "marks.csv"), strict=True))
    assert (row["student"], row["ftl.victim.answer"], row["ftl.why_trim"]) == ("'00471", "-1", "'1/2")
