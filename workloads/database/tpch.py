"""The TPC-H tables, from tpchgen-cli."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ssdtwin.common.errors import SsdtwinError, check_choice, option_error
from ssdtwin.common.native import Progress
from ssdtwin.engine.storage.catalog import Column
from ssdtwin.engine.storage.loader import TableSource

MIN_SCALE, MAX_SCALE = 0.001, 10_000

# The widths of text are the specification's.
_COLUMNS = {
    "region": "r_regionkey:key r_name:25 r_comment:152",
    "nation": "n_nationkey:key n_name:25 n_regionkey:key n_comment:152",
    "supplier": "s_suppkey:key s_name:25 s_address:40 s_nationkey:key s_phone:15 s_acctbal:decimal s_comment:101",
    "customer": "c_custkey:key c_name:25 c_address:40 c_nationkey:key c_phone:15 c_acctbal:decimal c_mktsegment:10 "
    "c_comment:117",
    "part": "p_partkey:key p_name:55 p_mfgr:25 p_brand:10 p_type:25 p_size:integer p_container:10 "
    "p_retailprice:decimal p_comment:23",
    "partsupp": "ps_partkey:key ps_suppkey:key ps_availqty:integer ps_supplycost:decimal ps_comment:199",
    "orders": "o_orderkey:bigkey o_custkey:key o_orderstatus:1 o_totalprice:decimal o_orderdate:date "
    "o_orderpriority:15 o_clerk:15 o_shippriority:integer o_comment:79",
    "lineitem": "l_orderkey:bigkey l_partkey:key l_suppkey:key l_linenumber:integer l_quantity:decimal "
    "l_extendedprice:decimal l_discount:decimal l_tax:decimal l_returnflag:1 l_linestatus:1 l_shipdate:date "
    "l_commitdate:date l_receiptdate:date l_shipinstruct:25 l_shipmode:10 l_comment:44",
}
TABLES = list(_COLUMNS)
# The 32-byte ORDERS of "Revisiting Database Storage Optimizations on Flash", which is loaded only by name.
_NARROW_ORDERS = "orders32"
_COLUMNS[_NARROW_ORDERS] = (
    "o_orderdate:date o_orderkey:key o_custkey:key o_orderstatus:1 o_orderpriority:11 o_totalprice:cents "
    "o_shippriority:integer"
)

# Rough sizes at scale 1, for progress only.
_PARQUET_MB = {"customer": 14, "part": 7, "partsupp": 45, "orders": 63, "lineitem": 230}


def _column(entry: str) -> Column:
    name, kind = entry.split(":")
    if kind.isdecimal():
        return Column(name=name, type="text", width_bytes=int(kind))
    if kind in ("decimal", "cents"):
        return Column(name=name, type="decimal", width_bytes=8 if kind == "decimal" else 4, scale=2)
    return Column(name=name, type="date" if kind == "date" else "integer", width_bytes=8 if kind == "bigkey" else 4)


def tpch_names(scale: float | None, only: Sequence[str] | None) -> list[str]:
    if scale is None:
        if only is not None:
            raise option_error(
                "--only", "picks among the TPC-H tables; add --tpch SCALE, or leave this out", code="no-effect"
            )
        return []
    return list(dict.fromkeys(check_choice("--only", name, _COLUMNS) for name in only or TABLES))


def _generated_from(table: str) -> str:
    return "orders" if table == _NARROW_ORDERS else table


def _narrowed(orders: pa.RecordBatch) -> pa.RecordBatch:
    place = orders.schema.get_field_index("o_orderpriority")
    return orders.set_column(
        place, "o_orderpriority", pc.utf8_slice_codeunits(orders.column(place).cast(pa.string()), 0, 11)
    )


def _generator() -> str:
    folders = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    program = shutil.which("tpchgen-cli", path=folders)
    if program is None:
        raise SsdtwinError("tpchgen-cli, which makes the TPC-H data, is missing; run `pip install tpchgen-cli`")
    return program


class TpchData:
    """Generates all of the tables at the first request for one, since the generator takes seconds to start."""

    def __init__(self, tables: Sequence[str], scale: float, folder: Path, progress: Progress) -> None:
        self._tables = tables
        self._scale = scale
        self._folder = folder
        self._progress = progress
        self._generated_tables = list(dict.fromkeys(map(_generated_from, tables)))
        self._generated = False

    def sources(self) -> list[TableSource]:
        return [
            TableSource(table, [_column(entry) for entry in _COLUMNS[table].split()], partial(self._batches, table))
            for table in self._tables
        ]

    def close(self) -> None:
        """Also removes what a load that was killed has left."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _share_generated(self) -> float:
        written_bytes = 0
        for path in self._folder.glob("*"):
            with suppress(FileNotFoundError):
                written_bytes += path.stat().st_size
        return min(
            1, written_bytes / self._scale / sum(_PARQUET_MB.get(table, 1) * 1e6 for table in self._generated_tables)
        )

    def _generate(self) -> None:
        self._generated = True
        self.close()
        options = ["--scale-factor", str(self._scale), "--tables", ",".join(self._generated_tables), "--quiet"]
        command = [_generator(), "parquet", *options, "--output-dir", str(self._folder.absolute())]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as child:
            try:
                while child.returncode is None:
                    self._progress("Generating TPC-H", self._share_generated())
                    with suppress(subprocess.TimeoutExpired):
                        messages = child.communicate(timeout=0.1)[1]
            finally:
                child.kill()
        if child.returncode:
            raise SsdtwinError(f"tpchgen-cli failed with status {child.returncode}: {messages.strip()[:500]}")

    def _batches(self, table: str, stage: str) -> Iterator[pa.RecordBatch]:
        if not self._generated:
            self._generate()
        rows = 0
        with pyarrow.parquet.ParquetFile(self._folder / f"{_generated_from(table)}.parquet") as file:
            for batch in file.iter_batches():
                yield _narrowed(batch) if table == _NARROW_ORDERS else batch
                rows += batch.num_rows
                self._progress(stage, rows / file.metadata.num_rows)
