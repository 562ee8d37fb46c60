"""The command that makes databases."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.common.errors import InputError, option_error
from ssdtwin.rendering.terminal import check_report_is_apart, progress_display, show_and_report


def _pairs(option: str, texts: list[str] | None, example: str) -> list[tuple[str, str]]:
    pairs = [(name, value) for name, _, value in (text.rpartition("=") for text in texts or [])]
    if not all(name and value for name, value in pairs):
        raise option_error(option, f"write it like {example}")
    return pairs


def _synthetic(name: str | None, references: list[str] | None, **given: Any) -> "dict[str, ssdtwin.SyntheticTable]":
    try:
        given["references"] = [
            (table, float(share)) for table, share in _pairs("--references", references, "s=0.01")
        ] or None
    except ValueError:
        raise option_error("--references", "write a table and a share, like s=0.01") from None
    given = {key: value for key, value in given.items() if value is not None}
    if name is None and given:
        raise InputError(f"--{next(iter(given))}: describes a synthetic table; add --synthetic NAME, or leave this out")
    if name is not None and "rows" not in given:
        raise option_error("--synthetic", "say how large the table is, like --rows 1000000")
    return {} if name is None else {name: ssdtwin.SyntheticTable(**given)}


def load(
    db: options.Database,
    tpch: Annotated[
        float | None, Option(help="Load TPC-H at this scale; 1 takes about 1.3 GB.", metavar="SCALE")
    ] = None,
    only: Annotated[str | None, Option(help="Just these TPC-H tables.", metavar="NAME,NAME")] = None,
    table: Annotated[tuple[str, str] | None, Option(help="Load a CSV or Parquet file.", metavar="NAME FILE")] = None,
    types: Annotated[
        list[str] | None,
        Option(
            "--type",
            help="Give a column of the file a type: integer, decimal, double, date, date:FORMAT, text or skip. "
            "Repeatable.",
            metavar="COLUMN=TYPE",
        ),
    ] = None,
    delimiter: Annotated[
        str | None,
        Option(help="What separates a CSV file's fields, or `tab`. Default: found from it.", metavar="CHARACTER"),
    ] = None,
    header: Annotated[
        bool | None, Option(help="Whether a CSV file begins with names. Default: found from it.", show_default=False)
    ] = None,
    null: Annotated[list[str] | None, Option(help="A CSV field that means NULL. Repeatable.", metavar="TEXT")] = None,
    synthetic: Annotated[
        str | None, Option(help="Generate a table with the columns a1, a2 and so on.", metavar="NAME")
    ] = None,
    rows: Annotated[int | None, Option(help="How many rows the synthetic table has.", metavar="N")] = None,
    width: Annotated[int | None, Option(help="How wide its rows are. Default: 128.", metavar="BYTES")] = None,
    selectivity: Annotated[
        float | None, Option(help="The share of its rows with a1 = 0. Default: 0.01.", metavar="SHARE")
    ] = None,
    is_sorted: Annotated[bool, Option("--sorted", help="Order it by a1.")] = False,
    references: Annotated[
        list[str] | None,
        Option(
            help="The share of its rows whose a3 matches a2 of another. Repeat for a4 to a8.", metavar="TABLE=SHARE"
        ),
    ] = None,
    seed: Annotated[int | None, Option(help="Fixes its random values. Default: 0.", metavar="N")] = None,
    layout: Annotated[
        str, Option(help="Pages of rows, pages of minipages, or a file for each column.", metavar="nsm|pax|dsm")
    ] = "nsm",
    page_size: Annotated[str, Option(help="A power of two from 4KiB to 1MiB.", metavar="SIZE")] = "8KiB",
    tuple_header: Annotated[str, Option(help="Bytes added to each row; PostgreSQL has 23.", metavar="SIZE")] = "0",
    compress: Annotated[bool, Option("--compress", help="Give each column its smallest encoding.")] = False,
    encoding: Annotated[
        str | None, Option(help="Compress with this scheme alone.", metavar="bit-packing|dictionary|for-delta")
    ] = None,
    index: Annotated[
        list[str] | None, Option(help="Build an index, for `query --scan index`. Repeatable.", metavar="TABLE.COLUMN")
    ] = None,
    index_dir: Annotated[
        Path | None, Option(help="Keep those indexes here, as on another drive.", metavar="DIR")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Replace tables that the database already has.")] = False,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Add tables or indexes to a new or an existing database.

    A load makes all of its change or none. For example:

    \b
      ssdtwin load --db tpch --tpch 0.1 --layout pax --page-size 64k
      ssdtwin load --db mine --table sales sales.csv --type sold=date:%d/%m/%Y
      ssdtwin load --db paper --synthetic r --rows 1000000
    """
    for option in ("--table", "--synthetic"):
        # The parser would keep only the last.
        if sum(word.partition("=")[0] == option for word in sys.argv) > 1:
            raise option_error(option, "is given twice; run a load for each table")
    generated = _synthetic(
        synthetic, references, rows=rows, width=width, selectivity=selectivity, sorted=is_sorted or None, seed=seed
    )
    check_report_is_apart(report, [db, index_dir, table[1] if table else None])
    with progress_display() as progress:
        result = ssdtwin.load(
            db,
            tpch=tpch,
            only=None if only is None else [name.strip().lower() for name in only.split(",")],
            tables=dict([table]) if table else None,
            types=dict(_pairs("--type", types, "price=double")),
            delimiter=delimiter,
            header=header,
            null=null or (),
            synthetic=generated,
            layout=layout,
            page_size=page_size,
            tuple_header=tuple_header,
            compress=compress,
            encoding=encoding,
            indexes=index or (),
            index_dir=index_dir,
            replace=replace,
            progress=progress,
        )
    show_and_report(result, as_json, report)
