"""Handing over a query's rows, in memory and as a CSV file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.csv

from ssdtwin.common.errors import InputError
from ssdtwin.common.native import Progress
from ssdtwin.common.output import PathLike, atomic_output
from ssdtwin.common.text import spreadsheet_text
from ssdtwin.engine.sql import Select

_COUNT = re.compile(r"\d[\d_,]*(e\d+|[km])?", re.IGNORECASE)


def check_rows_file(rows: PathLike | None, queries: int) -> None:
    """`load` and `host` have a --rows that is a count."""
    if isinstance(rows, int) or (isinstance(rows, str) and _COUNT.fullmatch(rows)):
        raise InputError(
            f"--rows {rows}: names a CSV file for the result, and is not a count; put LIMIT in the SQL for fewer "
            f"rows, or write ./{rows} for a file of that name"
        )
    if rows is not None and queries > 1:
        raise InputError("--rows: holds the result of one query; run that one alone")


def rows_file_notices(rows: PathLike | None, selects: Sequence[Select]) -> Iterator[str]:
    if rows is not None and any(spreadsheet_text(each.name) != each.name for each in selects[0].outputs):
        yield "--rows has a ' before each column's name that a spreadsheet would run as a formula"


def deliver(
    tables: Iterator[pa.Table], total_rows: int, keep_rows: int | None, path: PathLike | None, progress: Progress | None
) -> pa.Table:
    """Write all rows to the CSV file, if there is one, and return those to keep."""
    kept: list[pa.Table] = []
    room, written_rows = keep_rows, 0
    with ExitStack() as stack:
        writer = None
        for table in tables:
            if path is not None:
                named = table.rename_columns([spreadsheet_text(name) for name in table.column_names])
                writer = writer or stack.enter_context(
                    pyarrow.csv.CSVWriter(stack.enter_context(atomic_output(path)), named.schema)
                )
                writer.write_table(named)
                written_rows += table.num_rows
                if progress:
                    progress("Writing the rows", written_rows / max(total_rows, 1))
            if room != 0 or not kept:
                kept.append(table.slice(0, room))
                room = None if room is None else room - kept[-1].num_rows
    return pa.concat_tables(kept)
