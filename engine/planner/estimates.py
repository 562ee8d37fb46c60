"""Estimates of how many rows pass each step of a query.

The order of joins and the division of memory need them. A database keeps statistics for this; here the engine reads a
sample of each table before the clock starts. The sample is some runs of neighbouring rows, evenly spaced, or all of a
small table. It gives the share of rows that pass the table's conditions, and the number of distinct values in each
column that is joined or grouped on.

Joins are then estimated as in System R: conditions are taken to be independent, and an equality matches one pair of
rows in N, where N is the larger of its two sides' numbers of distinct values.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ssdtwin.engine.planner.nodes import Node, projected
from ssdtwin.engine.planner.scans import full_scan
from ssdtwin.engine.sql.expressions import FLAG_CLEAR, FLAG_SET, Expression, choice, columns_of, logical
from ssdtwin.engine.storage.catalog import Table

Sampler = Callable[[Node], Mapping[Expression, bytes]]
"""Runs a small plan, untimed, and returns its columns."""

# Runs read fewer pages than single rows would, and more runs cover a sorted table better.
_RUNS, _ROWS_PER_RUN = 32, 128
# Wider values are taken to be all different.
_WIDEST_SAMPLED_BYTES = 64
# A guess, for each condition of a join that is not an equality.
_SHARE_PASSING_OTHER_CONDITIONS = 0.5
MOST_ESTIMATED_ROWS = 2**34


@dataclass(frozen=True)
class Estimates:
    """`passing` is the number of rows of each table that pass its own conditions."""

    tables: Mapping[str, Table]
    passing: dict[str, float] = field(default_factory=dict)
    values_of_column: dict[Expression, float] = field(default_factory=dict)

    def rows_of(self, alias: str) -> float:
        return self.passing.get(alias, self.tables[alias].rows)

    def values_of(self, expressions: Iterable[Expression]) -> float:
        """The distinct combinations of the columns that these read. One table gives no more than it has rows."""
        columns = [column for column in columns_of(expressions) if column.kind == "column"]
        return math.prod(
            max(1, min(table.rows, math.prod(self.values_of_column.get(each, table.rows) for each in own)))
            for alias, table in self.tables.items()
            if (own := [column for column in columns if column.alias == alias])
        )

    def share_matching(self, keys: list[tuple[Expression, Expression]], other_conditions: int) -> float:
        """A join's selectivity. Several keys between two tables are taken as one composite key of the smaller."""
        by_tables: dict[frozenset[str], list[float]] = {}
        for left, right in keys:
            values = max(self.values_of([left]), self.values_of([right]))
            by_tables.setdefault(frozenset(left.aliases() | right.aliases()), []).append(values)
        pairs_per_match = math.prod(
            max(*values, min(math.prod(values), *(self.tables[alias].rows for alias in aliases)))
            for aliases, values in by_tables.items()
        )
        return _SHARE_PASSING_OTHER_CONDITIONS**other_conditions / pairs_per_match


def _distinct_values(sample: bytes, width_bytes: int, table_rows: int) -> float:
    """The first-order jackknife of Haas and Stokes, "Estimating the Number of Classes in a Finite Population"."""
    counts = np.unique(np.frombuffer(sample, "<i8" if width_bytes == 8 else f"S{width_bytes}"), return_counts=True)[1]
    size, seen_once = len(sample) // width_bytes, int(np.count_nonzero(counts == 1))
    return size * len(counts) / (size - seen_once + seen_once * size / table_rows)


def _sample_plan(table: Table, columns: list[Expression]) -> Node:
    fields = columns_of(columns)
    is_small = table.rows <= _RUNS * _ROWS_PER_RUN
    scan = replace(
        full_scan("flashscan", table, fields),
        sample_rows=0 if is_small else _ROWS_PER_RUN,
        sample_stride_rows=table.rows // _RUNS,
    )
    return projected(columns, Node("scan", fields, table.rows, scan=scan))


def estimate(
    tables: Mapping[str, Table], table_conditions: Mapping[str, list[Expression]], keys: list[Expression], run: Sampler
) -> Estimates:
    """`keys` are what the query joins or groups on."""
    estimates = Estimates(tables)
    for alias, table in tables.items():
        conditions = table_conditions[alias]
        passes = [choice(logical("and", conditions), FLAG_SET, FLAG_CLEAR)] if conditions else []
        counted = [
            column
            for column in columns_of(keys)
            if (column.kind, column.alias) == ("column", alias) and column.type.width_bytes <= _WIDEST_SAMPLED_BYTES
        ]
        if not (table.rows and passes + counted):
            continue
        sample = run(_sample_plan(table, passes + counted))
        for flags in (sample[column] for column in passes):
            # If no row of a partial sample passes, others still may, so it counts as half a row.
            passed = flags.count(1) or (0 if len(flags) == table.rows else 0.5)
            estimates.passing[alias] = table.rows * passed / len(flags)
        for column in counted:
            estimates.values_of_column[column] = _distinct_values(sample[column], column.type.width_bytes, table.rows)
    return estimates
