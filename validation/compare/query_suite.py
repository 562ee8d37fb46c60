"""The built-in scans and joins for a TPC-H database."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError
from ssdtwin.common.units import KIB, divide_up, format_size
from ssdtwin.engine.storage.catalog import Catalog, Table
from ssdtwin.validation.compare.query_list import NamedQuery
from ssdtwin.workloads.query.tpch_queries import TPCH_QUERIES

_TABLES = {"l": "lineitem", "o": "orders", "c": "customer", "p": "part"}
_COLUMN = re.compile(r"\b([locp])_[a-z]+\b")
_LEAST_MEMORY_BYTES, _LEAST_MEMORY_PAGES = 512 * KIB, 16

_WIDE_SCAN = "SELECT max(l_comment), max(l_shipinstruct), sum(l_quantity) FROM lineitem"
_ORDERS_SCAN = "SELECT max(o_comment), sum(o_totalprice) FROM orders"
_RARE_ROWS = "SELECT max(l_comment), sum(l_extendedprice) FROM lineitem WHERE l_partkey < 20"
_CUSTOMER_JOIN = "SELECT max(c_comment), max(o_comment) FROM customer JOIN orders ON c_custkey = o_custkey"
_ORDERS_JOIN = "SELECT max(o_comment), sum(l_quantity) FROM orders JOIN lineitem ON o_orderkey = l_orderkey"

_Planned = tuple[str, str, dict[str, Any]]


def _scans(catalog: Catalog) -> Iterator[_Planned]:
    for table, sql, unit, depth in (
        ("orders", _ORDERS_SCAN, "4KiB", 1),
        ("orders", _ORDERS_SCAN, "16KiB", 4),
        ("lineitem", _WIDE_SCAN, "16KiB", 32),
        ("lineitem", _WIDE_SCAN, "64KiB", 4),
        ("lineitem", _WIDE_SCAN, "128KiB", 1),
        ("lineitem", _WIDE_SCAN, "128KiB", 16),
        ("lineitem", _WIDE_SCAN, "1MiB", 2),
    ):
        yield f"scan {table}, {unit} × {depth}", sql, {"scan": "plain", "io_unit": unit, "iodepth": depth}
    yield "parascan, 2 threads", _WIDE_SCAN, {"scan": "parascan", "threads": 2}
    if "lineitem" in catalog.tables and catalog.tables["lineitem"].layout == "pax":
        yield "flashscan, Q6", TPCH_QUERIES[6], {"scan": "flashscan"}
        yield "flashscan-opt, few rows", _RARE_ROWS, {"scan": "flashscan-opt", "iodepth": 4}


def _spilling_memory_bytes(build: Table) -> int:
    """A quarter of the join's build side, which is mostly its comments."""
    row_bytes = sum(column.width_bytes for column in build.columns if column.name.endswith("_comment"))
    wanted_bytes = max(build.rows * row_bytes // 4, _LEAST_MEMORY_BYTES, _LEAST_MEMORY_PAGES * build.page_bytes)
    return divide_up(wanted_bytes, 64 * KIB) * 64 * KIB


def _joins(catalog: Catalog) -> Iterator[_Planned]:
    yield "hybrid join in memory", _CUSTOMER_JOIN, {"join": "hybrid"}
    yield "flashjoin in memory", _CUSTOMER_JOIN, {"join": "flashjoin"}
    yield "hybrid join in memory, Q14", TPCH_QUERIES[14], {"join": "hybrid", "iodepth": 4}
    if "orders" in catalog.tables:
        memory_bytes = _spilling_memory_bytes(catalog.tables["orders"])
        for join in ("hybrid", "grace", "sort-merge", "bnl"):
            options = {"join": join, "operator_memory": memory_bytes}
            yield f"{join} join in {format_size(memory_bytes)}", _ORDERS_JOIN, options


def _has_columns(catalog: Catalog, sql: str) -> bool:
    present = {(name, column.name) for name, table in catalog.tables.items() for column in table.columns}
    return all((_TABLES[match[1]], match[0]) in present for match in _COLUMN.finditer(sql))


def tpch_suite(catalog: Catalog, database: Path) -> list[NamedQuery]:
    """Those that the database's tables allow."""
    planned = [*_scans(catalog), *_joins(catalog)]
    queries = [NamedQuery(None, name, sql, options) for name, sql, options in planned if _has_columns(catalog, sql)]
    if not queries:
        raise InputError(
            f"{database}: has no TPC-H tables for the built-in queries; name a .sql file or a TOML list of your own"
        )
    return queries
