"""Estimates of how many rows pass each step, from a sample of each table. They stand in for a database's statistics."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ssdtwin.engine.planner.nodes import Node, projected
from ssdtwin.engine.planner.scans import Scan, table_scan
from ssdtwin.engine.sql.expressions import FLAG_CLEAR, FLAG_SET, Expression, choice, columns_of, logical
from ssdtwin.engine.storage.catalog import Table

Sampler = Callable[[Node], Mapping[Expression, bytes]]
"""Runs a small plan, untimed, and returns its columns."""

_RUNS, _ROWS_PER_RUN = 32, 128
# Wider values are taken to be all different.
_WIDEST_SAMPLED_BYTES = 64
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
        """How many different combinations they have. The columns of a table have no more than it has rows."""
        columns = [column for column in columns_of(expressions) if column.kind == "column"]
        return math.prod(
            max(1, min(table.rows, math.prod(self.values_of_column.get(each, table.rows) for each in own)))
            for alias, table in self.tables.items()
            if (own := [column for column in columns if column.alias == alias])
        )

    def share_matching(self, keys: list[tuple[Expression, Expression]], other_conditions: int) -> float:
        """Of all pairs of rows. Several keys between two tables are taken to be one key of the smaller."""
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
    scan = Scan(
        "flashscan",
        table_scan("flashscan", table, [], fields),
        workers=1,
        sample_rows=0 if is_small else _ROWS_PER_RUN,
        sample_stride_rows=table.rows // _RUNS,
    )
    return projected(columns, Node("scan", fields, table.rows, scan=scan))


def estimate(
    tables: Mapping[str, Table], own_conditions: Mapping[str, list[Expression]], keys: list[Expression], run: Sampler
) -> Estimates:
    """`keys` are what the query joins or groups on."""
    estimates = Estimates(tables)
    for alias, table in tables.items():
        conditions = own_conditions[alias]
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
            # Where none of a sample passes, half a row of it is a fair guess.
            passed = flags.count(1) or (0 if len(flags) == table.rows else 0.5)
            estimates.passing[alias] = table.rows * passed / len(flags)
        for column in counted:
            estimates.values_of_column[column] = _distinct_values(sample[column], column.type.width_bytes, table.rows)
    return estimates
