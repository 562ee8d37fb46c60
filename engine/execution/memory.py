"""Dividing a memory limit among the operators of a plan.

A rehearsal of the plan in the engine says what each operator holds before it has any rows, and the least and the most
working memory that it can use. Batches and the scans' buffers shrink until they take at most half of what is spare. The
rest goes to the operators that hold rows at the same time, in equal shares, except that none gets more than it wants
while another wants more.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from ssdtwin.common.errors import InputError
from ssdtwin.common.native import lib
from ssdtwin.common.units import KIB, divide_up
from ssdtwin.engine.planner.nodes import Node

UNLIMITED = 2**64 - 1

# Wide rows get shorter batches, so that all of a worker's stay within this.
_BATCHES_BYTES = 2**22
_LEAST_BATCHES_BYTES = 2**16
_LEAST_BATCH_ROWS, _MOST_BATCH_ROWS = 16, 1024
# What an operator wants rests on an estimate, which may be a little low, or very low.
_WANTED_MARGIN = 1.25
_SHARED_EQUALLY = 0.4
# With fewer, an operator has so few partitions or runs that it needs several more passes.
_LEAST_PAGES = 32
_BLOCKING = ("sort", "group", "aggregate")


@dataclass(frozen=True)
class Sizes:
    batch_rows: int
    scan_buffer_bytes: int
    page_bytes: int


@dataclass(frozen=True)
class Needs:
    fixed_bytes: int
    least_bytes: int
    wanted_bytes: int
    keeping_bytes: int


@dataclass(frozen=True)
class Rehearsal:
    """`blocking` are the fetches that will give no row until their input has ended."""

    shared_bytes: int
    needs: Mapping[Node, Needs]
    blocking: frozenset[Node] = frozenset()


@dataclass(frozen=True)
class Limit:
    size_bytes: int
    is_for_each_operator: bool = False

    @property
    def usual_share_bytes(self) -> int:
        """About what one operator gets, for choices that are made before the limit can be divided."""
        return self.size_bytes if self.is_for_each_operator else self.size_bytes // 2

    @property
    def option(self) -> str:
        return "--operator-memory" if self.is_for_each_operator else "--memory"


@dataclass(frozen=True)
class Division:
    """`limits_bytes` has each operator's working memory with what else it holds."""

    sizes: Sizes
    working_bytes: Mapping[Node, int]
    limits_bytes: Mapping[Node, int]
    blocking: frozenset[Node] = frozenset()


def scans_at_once(node: Node) -> int:
    """Nested loops scan their inner side in the middle of their outer one."""
    below = [scans_at_once(child) for child in (node.input, node.build) if child]
    return (sum(below) if node.kind == "bnl-join" else max(below)) if below else 1


def _row_bytes(root: Node) -> int:
    fields = (
        column for node in root.walk() for column in [*node.columns, *(node.scan.rows.fields if node.scan else ())]
    )
    return sum(column.type.width_bytes for column in fields)


def batch_rows_within(root: Node, memory_bytes: int) -> int:
    row_bytes = _row_bytes(root)
    least = min(_LEAST_BATCH_ROWS, _LEAST_BATCHES_BYTES // row_bytes)
    return min(max(min(_BATCHES_BYTES, memory_bytes // root.workers) // row_bytes, least, 1), _MOST_BATCH_ROWS)


def _peaks(node: Node, rehearsal: Rehearsal, extra: Mapping[Node, int]) -> tuple[int, int]:
    """The most that is held in and below a node before it gives its first row, and from then on."""
    needs = rehearsal.needs[node]
    # Only a join takes any working memory before its first row.
    held = needs.fixed_bytes + (needs.least_bytes if node.build else 0)
    own = needs.fixed_bytes + needs.least_bytes + extra.get(node, 0) - held
    if not node.input:
        return held, held
    before, during = _peaks(node.input, rehearsal, extra)
    if not node.build:
        if node.kind in _BLOCKING or node in rehearsal.blocking:
            return held + max(before, own + during), held + own
        return held + before, held + own + during
    build_before, build_during = _peaks(node.build, rehearsal, extra)
    if node.kind == "bnl-join":
        return held + build_before, held + own + build_during + max(before, during)
    building = max(build_before, own + build_during, own + before)
    if node.kind == "sort-merge-join":
        return held + max(building, own + during), held + own
    return held + building, held + own + during


def needed_bytes(root: Node, rehearsal: Rehearsal, limit: Limit, extra: Mapping[Node, int]) -> int:
    """The limit that holds the plan, if operators have this much beyond their least."""
    if limit.is_for_each_operator:
        return max(own.fixed_bytes + own.least_bytes + extra.get(node, 0) for node, own in rehearsal.needs.items())
    return rehearsal.shared_bytes + max(_peaks(root, rehearsal, extra))


def _largest(fits: Callable[[int], bool], most: int) -> int:
    value = 0
    for bit in reversed(range(9, most.bit_length())):
        value += 1 << bit if fits(value + (1 << bit)) else 0
    return value


def _wanted_bytes(node: Node, needs: Needs, floor_bytes: float) -> int:
    """The floor guards against a low estimate, except where even a whole table would need less."""
    source = node.build if node.kind in ("hash-join", "bnl-join") else None
    if source and source.scan and source.kind == "scan":
        floor_bytes = min(floor_bytes, needs.wanted_bytes * source.scan.rows.table.rows / max(source.estimated_rows, 1))
    return int(max(needs.wanted_bytes * _WANTED_MARGIN, floor_bytes))


def _shares(root: Node, rehearsal: Rehearsal, limit: Limit) -> dict[Node, int]:
    holders = {node: own for node, own in rehearsal.needs.items() if own.least_bytes}
    if limit.is_for_each_operator:
        return {node: limit.size_bytes - own.fixed_bytes - own.least_bytes for node, own in holders.items()}

    def level_of(shares: Callable[[int], dict[Node, int]]) -> dict[Node, int]:
        return shares(
            _largest(
                lambda level: needed_bytes(root, rehearsal, limit, shares(level)) <= limit.size_bytes, limit.size_bytes
            )
        )

    floor_bytes = limit.size_bytes * _SHARED_EQUALLY / max(len(holders), 1)
    wants = {node: max(_wanted_bytes(node, own, floor_bytes) - own.least_bytes, 0) for node, own in holders.items()}
    first = level_of(lambda level: {node: min(level, wanted) for node, wanted in wants.items()})
    return level_of(lambda level: {node: share + level for node, share in first.items()})


def _blocking_fetches(root: Node, rehearsal: Rehearsal, limit: Limit) -> frozenset[Node]:
    """Those that will sort or partition. Once that is certain, what is above and below them can share memory."""
    shares, blocking = _shares(root, rehearsal, limit), set()
    for node, own in rehearsal.needs.items():
        if node.kind == "fetch" and not limit.is_for_each_operator:
            method, keeps = node.fields["fetch"], own.keeping_bytes <= own.least_bytes + shares[node]
            streams = method == lib.FETCH_TUPLE or (method == lib.FETCH_BY_MEMORY and keeps)
            if method == lib.FETCH_HASH or not (streams or node.may_be_in_order):
                blocking.add(node)
    return frozenset(blocking)


def too_small(limit: Limit, least_bytes: int, others: str) -> InputError:
    return InputError(
        f"{limit.option}: {limit.size_bytes:,} bytes are too few, and the least that would do is "
        f"{divide_up(least_bytes, KIB)}KiB; raise {limit.option}, or lower {others}"
    )


def _halvings(start: int, end: int) -> Iterator[int]:
    while start > end:
        yield start
        start //= 2


def divide(root: Node, limit: Limit, usual: Sizes, least: Sizes, rehearse: Callable[[Sizes], Rehearsal]) -> Division:
    """`usual` are the sizes for a query with no limit, and `least` the smallest that may be chosen."""
    sizes, rehearsal = least, rehearse(least)
    least_bytes = needed_bytes(root, rehearsal, limit, {})
    if least_bytes > limit.size_bytes:
        raise too_small(limit, least_bytes, "--threads, --buffer-pool or the tables' page size")
    holds_rows = any(own.least_bytes for own in rehearsal.needs.values())

    def first_affordable(candidates: Iterator[Sizes]) -> tuple[Sizes, Rehearsal]:
        spare_bytes = limit.size_bytes - needed_bytes(root, rehearsal, limit, {})
        for candidate in candidates:
            trial = rehearse(candidate)
            if needed_bytes(root, trial, limit, {}) <= limit.size_bytes - (spare_bytes // 2 if holds_rows else 0):
                return candidate, trial
        return sizes, rehearsal

    most_page_bytes = limit.usual_share_bytes // _LEAST_PAGES
    pages = (size for size in _halvings(usual.page_bytes, least.page_bytes) if size <= most_page_bytes)
    sizes, rehearsal = first_affordable(replace(least, page_bytes=page_bytes) for page_bytes in pages)
    scan_share = 2 if limit.is_for_each_operator else 4 * scans_at_once(root)
    sizes, rehearsal = first_affordable(
        Sizes(batch_rows_within(root, basis // 8), max(basis // scan_share, least.scan_buffer_bytes), sizes.page_bytes)
        for basis in _halvings(limit.size_bytes, 8 * KIB)
    )
    rehearsal = replace(rehearsal, blocking=_blocking_fetches(root, rehearsal, limit))
    working = {
        node: rehearsal.needs[node].least_bytes + share for node, share in _shares(root, rehearsal, limit).items()
    }
    limits = {node: own.fixed_bytes + working.get(node, 0) for node, own in rehearsal.needs.items()}
    return Division(sizes, working, limits, rehearsal.blocking)
