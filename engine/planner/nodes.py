"""The operators of a plan."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ssdtwin.engine.planner.scans import Scan
from ssdtwin.engine.sql.expressions import Expression, distinct


@dataclass(frozen=True, eq=False)
class Node:
    """`kind` names a `node_kind` of the C engine, and `name` is what users see if it differs.

    `columns` says which expression each output column holds, and `keys` are columns of the input, which a join
    matches with its `build_keys`. `fields` go to the C struct as they are.
    """

    kind: str
    columns: list[Expression]
    estimated_rows: float
    input: "Node | None" = None
    build: "Node | None" = None
    name: str = ""
    detail: str = ""
    keys: list[Expression] = field(default_factory=list)
    build_keys: list[Expression] = field(default_factory=list)
    descending: frozenset[Expression] = frozenset()
    aggregates: list[Expression] = field(default_factory=list)
    condition: Expression | None = None
    scan: Scan | None = None
    alias: str = ""
    may_be_in_order: bool = False
    fields: dict[str, int] = field(default_factory=dict)

    @property
    def workers(self) -> int:
        """The most that any scan under it has."""
        return max(node.scan.workers for node in self.walk() if node.scan)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in (self.input, self.build):
            if child:
                yield from child.walk()


def projected(columns: list[Expression], node: Node) -> Node:
    return node if columns == node.columns else Node("project", columns, node.estimated_rows, node)


def with_columns(columns: list[Expression], node: Node) -> Node:
    """A node that has at least these columns, in any order."""
    return node if set(columns) <= set(node.columns) else projected(distinct(columns), node)
