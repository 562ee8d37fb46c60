"""From an order of joins to operators, with early or late materialization.

With early materialization, a scan gives every column that anything above it needs, and the joins carry them all. With
late materialization, a scan gives only the next join's keys and a row number, and each other column is fetched by that
number just before its first use. The joins then hold and spill much less, at the price of random reads. That is section
4.3 of Tsirogiannis and others, "Query Processing Techniques for Solid State Drives".

One recursion plans both. It asks each subtree for the columns that are needed `now`, and for a way to get those that
are needed `later`: the column itself if it is present anyway, or else its table's row number. Early materialization
asks for everything now.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from ssdtwin.common.native import enum_value
from ssdtwin.engine.planner.estimates import Estimates
from ssdtwin.engine.planner.join_order import JoinTree
from ssdtwin.engine.planner.nodes import Node, with_columns
from ssdtwin.engine.planner.scans import ScanPlanner, full_scan
from ssdtwin.engine.sql.expression_text import all_of, text_of
from ssdtwin.engine.sql.expressions import ROW_NUMBER, Expression, columns_of, distinct, logical

FetchMethod = Literal["tuple", "sort", "hash"]

# A key and two row numbers, with their share of a hash table.
_TYPICAL_KERNEL_ENTRY_BYTES = 16


@dataclass(frozen=True)
class Algorithm:
    """`method` is a `hash_join_method`, and `fetch` a `fetch_method` if it materializes late."""

    operator: str
    kind: str = "hash-join"
    method: str = "hybrid"
    fetch: str | None = None
    uses_parascan: bool = False
    threads: int | None = None
    is_serial: bool = False
    is_parallel: bool = False


ALGORITHMS = {
    "bnl": Algorithm("bnl-join", kind="bnl-join"),
    "sort-merge": Algorithm("sort-merge-join", kind="sort-merge-join"),
    "grace": Algorithm("grace-join", method="grace"),
    "hybrid": Algorithm("hash-join"),
    "flashjoin": Algorithm("join-kernel", fetch="by-memory"),
    "parahashjoin": Algorithm("parahash-join", method="grace", fetch="sort", uses_parascan=True, is_parallel=True),
    "trad-hash": Algorithm("trad-hash-join", method="grace", uses_parascan=True, threads=1, is_serial=True),
    "new-hash": Algorithm("new-hash-join", method="grace", uses_parascan=True, is_serial=True),
}


def _row_number(alias: str) -> Expression:
    return replace(ROW_NUMBER, alias=alias)


def _carried(present: list[Expression], wanted: list[Expression]) -> list[Expression]:
    """Each wanted column, or else the row number by which to fetch it."""
    return distinct(column if column in present else _row_number(column.alias) for column in wanted)


def _of(tree: JoinTree, columns: list[Expression]) -> list[Expression]:
    return [column for column in columns if column.alias in tree.aliases]


@dataclass(frozen=True)
class JoinPlanner:
    """`memory_bytes` is about what an operator will have, if there is a limit."""

    algorithm: Algorithm
    scans: ScanPlanner
    estimates: Estimates
    table_conditions: Mapping[str, list[Expression]]
    memory_bytes: int | None

    def _scan(self, tree: JoinTree, now: list[Expression], later: list[Expression]) -> Node:
        (alias,), columns = tree.aliases, _carried(now, now + later)
        conditions = self.table_conditions[alias]
        scan = self.scans.plan(self.estimates.tables[alias], conditions, columns)
        return Node("scan", columns, tree.rows, scan=scan, alias=alias, detail=all_of(conditions))

    def _leading_alias(self, node: Node) -> str | None:
        """The table to fetch first: the one whose order the rows probably still have, or ParaHashJoin's outer one."""
        while node.input and not self._sorts(node):
            spills = (
                node.build
                and self.memory_bytes
                and node.build.estimated_rows * _TYPICAL_KERNEL_ENTRY_BYTES > self.memory_bytes
            )
            if spills and not self.algorithm.is_parallel:
                return None
            node = node.input
        return node.alias if node.workers == 1 or self.algorithm.is_parallel else None

    def _sorts(self, node: Node) -> bool:
        """Whether the node is a fetch that will probably reorder its rows."""
        if node.kind != "fetch" or not node.scan or self.algorithm.fetch == "tuple":
            return False
        table = node.scan.rows.table
        table_bytes = table.rows * sum(column.bits for column in table.columns) // 8
        return self.algorithm.fetch != "by-memory" or table_bytes > (self.memory_bytes or table_bytes)

    def _fetched(self, node: Node, now: list[Expression], later: list[Expression]) -> Node:
        """Adds a fetch for each table whose columns are needed now and are not yet present."""
        missing: dict[str, list[Expression]] = {}
        for column in now:
            if column not in node.columns:
                missing.setdefault(column.alias, []).append(column)
        leader = self._leading_alias(node) if missing else None
        # The narrowest first, so that least is carried through the later sorts.
        widths = {alias: sum(each.column.width_bytes for each in own if each.column) for alias, own in missing.items()}
        for alias in sorted(missing, key=lambda alias: (alias != leader, widths[alias])):
            columns, table = missing[alias], self.estimates.tables[alias]
            node = Node(
                "fetch",
                _carried(node.columns + columns, now + later),
                node.estimated_rows,
                node,
                detail=", ".join(dict.fromkeys(map(text_of, columns))),
                keys=[_row_number(alias)],
                scan=full_scan("flashscan", table, columns, node.workers),
                alias=alias,
                may_be_in_order=alias == leader and node.workers == 1,
                fields={"fetch": enum_value("fetch_method", self.algorithm.fetch or "")},
            )
        return node

    def _side(self, tree: JoinTree, keys: list[Expression], wanted: list[Expression]) -> Node:
        needed, rest = columns_of(keys), _of(tree, wanted)
        node = self.plan(tree, needed, rest) if self.algorithm.fetch else self.plan(tree, distinct(needed + rest), [])
        return with_columns(keys + _carried(node.columns, rest), node)

    def _join(self, tree: JoinTree, sides: tuple[JoinTree, JoinTree], wanted: list[Expression]) -> Node:
        probe_keys, build_keys = (list(keys) for keys in zip(*tree.keys, strict=True))
        probe, build = self._side(sides[0], probe_keys, wanted), self._side(sides[1], build_keys, wanted)
        algorithm = self.algorithm
        return Node(
            algorithm.kind,
            _carried(probe.columns + build.columns, wanted),
            tree.matched_rows,
            probe,
            build,
            name=algorithm.operator,
            detail=" AND ".join(f"{text_of(left)} = {text_of(right)}" for left, right in tree.keys),
            keys=probe_keys,
            build_keys=build_keys,
            fields={
                "join": enum_value("hash_join_method", algorithm.method),
                "is_serial": algorithm.is_serial,
                "workers": max(probe.workers, build.workers) if algorithm.is_parallel else 1,
            },
        )

    def plan(self, tree: JoinTree, now: list[Expression], later: list[Expression]) -> Node:
        """Gives the columns that are needed now, and a way to get those that are needed later."""
        if not tree.sides:
            return self._scan(tree, now, later)
        tested = columns_of(tree.other_conditions)
        node = self._join(tree, tree.sides, distinct(now + later + tested))
        if tested:
            node = self._fetched(node, tested, now + later)
            node = Node(
                "filter",
                _carried(node.columns, now + later),
                tree.rows,
                node,
                detail=all_of(tree.other_conditions),
                condition=logical("and", tree.other_conditions),
            )
        return self._fetched(node, now, later)
