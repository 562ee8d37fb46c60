"""The options of `load`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field, StrictBool

from ssdtwin.common.errors import option_error
from ssdtwin.common.options import AS_GIVEN, Flag, Number, Options, Size, Whole, WithProgress
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import Quantity
from ssdtwin.engine.storage.catalog import MAX_HEADER_BYTES, Compression, Layout
from ssdtwin.workloads.database.csv_types.readers import DateOrder, DecimalMark
from ssdtwin.workloads.database.synthetic import SyntheticTable
from ssdtwin.workloads.database.tpch import MAX_SCALE, MIN_SCALE


def pairs_of(option: str, example: str, texts: Sequence[str]) -> list[tuple[str, str]]:
    pairs = [(name, value) for name, _, value in (text.rpartition("=") for text in texts)]
    if not all(name and value for name, value in pairs):
        raise option_error(option, f"write it like {example}")
    return pairs


class StorageOptions(Options):
    """How tables are stored. A sweep of queries can vary these too."""

    layout: Annotated[Layout, Flag("Pages of rows, pages of minipages, or a file for each column.")] = "nsm"
    page_size: Annotated[Quantity, Flag("A power of two from 4KiB to 1MiB.", "SIZE")] = "8KiB"
    compress: Annotated[StrictBool, Flag("Give each column its smallest encoding.")] = False


class LoadOptions(StorageOptions, WithProgress):
    """Add tables and indexes to a new or an existing database: all of them, or none.

    `tables` maps names to CSV or Parquet files, pandas frames or Arrow tables, and `synthetic` to `SyntheticTable`s.
    """

    db: Annotated[PathLike, Flag("The database's folder.", "DIR")] = Field(kw_only=False)
    tpch: Annotated[
        int | float | None,
        Flag("Load TPC-H at this scale; 1 takes about 1.3 GB.", "SCALE"),
        Number(MIN_SCALE, MAX_SCALE),
    ] = None
    only: Annotated[
        Sequence[str] | None,
        Flag(
            "Just these TPC-H tables.",
            "NAME,NAME",
            parse=lambda text: [name.strip().lower() for name in text.split(",")],
        ),
    ] = None
    tables: Annotated[
        Mapping[str, Any] | None,
        Flag("Load a CSV or Parquet file.", "NAME FILE", names=("--table",), words=2, parse=lambda pair: dict([pair])),
    ] = None
    types: Annotated[
        Mapping[str, str] | None,
        Flag(
            "Give a column of the file a type: integer, decimal, double, float, boolean, date, time, timestamp, "
            "timestamptz, date:FORMAT, timestamp:FORMAT, uuid, text or skip.",
            "COLUMN=TYPE",
            names=("--type",),
            repeats=True,
            parse=lambda texts: dict(pairs_of("--type", "price=double", texts)),
        ),
    ] = None
    delimiter: Annotated[
        str | None, Flag("What separates a CSV file's fields, or `tab`. Default: found from it.", "CHARACTER")
    ] = None
    header: Annotated[bool | None, Flag("Whether a CSV file begins with names. Default: found from it.")] = None
    null: Annotated[str | Sequence[str], Flag("A CSV field that means NULL.", "TEXT", repeats=True)] = ()
    decimal_mark: Annotated[
        DecimalMark | None, Flag("For CSV columns like 1,234 that could have either. Default: found from the file.")
    ] = None
    date_order: Annotated[
        DateOrder | None, Flag("For CSV columns like 01/02/2024 that could have several. Default: found from the file.")
    ] = None
    century_start: Annotated[
        int | None,
        Flag("The first year that two digits in a CSV date can mean. Default: 1969, unless that is in doubt.", "YEAR"),
        Whole(1, 9900),
    ] = None
    synthetic: Annotated[Mapping[str, SyntheticTable] | None, AS_GIVEN] = None
    tuple_header: Annotated[
        Quantity, Flag("Bytes added to each row; PostgreSQL has 23.", "SIZE"), Size(0, MAX_HEADER_BYTES)
    ] = 0
    encoding: Annotated[Compression | None, Flag("Compress with this scheme alone.")] = None
    indexes: Annotated[
        str | Sequence[str],
        Flag("Build an index, which queries may then use.", "TABLE.COLUMN", names=("--index",), repeats=True),
    ] = ()
    index_dir: Annotated[PathLike | None, Flag("Keep those indexes here, as on another drive.", "DIR")] = None
    replace: Annotated[StrictBool, Flag("Replace tables that the database already has.")] = False
