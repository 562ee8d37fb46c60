"""Running plans in the C engine, and collecting what it measured."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ssdtwin.common.native import Job, call, enum_value, ffi, lib
from ssdtwin.common.units import KIB, MIB
from ssdtwin.engine.execution.memory import (
    UNLIMITED,
    Division,
    Limit,
    Needs,
    Rehearsal,
    Sizes,
    batch_rows_within,
    divide,
    scans_at_once,
)
from ssdtwin.engine.execution.native_plan import NativePlan
from ssdtwin.engine.execution.operator_results import OperatorResult, operator_result

MOST_IO_UNIT_BYTES = 64 * MIB
_LEAST_PAGE_BYTES = 4 * KIB


@dataclass(frozen=True)
class Spilling:
    """A request size of None is a page. An `allocation` that is named also bounds the scans' read-ahead."""

    folder: Path = Path()
    request_bytes: int | None = MOST_IO_UNIT_BYTES
    partitioner: str = "classic"
    # The least that gave all three drives of the N-Hash paper their full bandwidth.
    sub_buffer_bytes: int = 64 * KIB
    allocation: str | None = None


@dataclass(frozen=True)
class Controls:
    """An I/O unit of None is a page."""

    iodepth: int = 16
    transfer_unit_bytes: int = 4 * KIB
    io_unit_bytes: int | None = 128 * KIB
    read_ahead_bytes: int | None = None
    pool_bytes: int | None = None
    limit: Limit | None = None
    scans_wait: bool = False
    spilling: Spilling = Spilling()
    hash_overhead_bytes: int = 0


@dataclass(frozen=True)
class Order:
    """The rows to keep go to a file, for `read_rows`, so that showing them is not timed."""

    plan: NativePlan
    division: Division
    rows_descriptor: int = -1
    row_limit: int | None = None
    rows_to_keep: int | None = None
    has_estimates: bool = False
    activity_records: Any = None


@dataclass(frozen=True)
class Outcome:
    rows: int
    peak_memory_bytes: int
    elapsed_ns: int
    operators: tuple[OperatorResult, ...]


def _pool_bytes(plan: NativePlan, controls: Controls) -> int:
    """Of each size of frame."""
    frame_sizes = {max(native.table.page_bytes, controls.transfer_unit_bytes) for native in plan.tables.values()}
    return max(controls.pool_bytes // len(frame_sizes), 1) if controls.pool_bytes else 0


def _settings(order: Order, controls: Controls, folder: Any) -> dict[str, Any]:
    root, sizes, spilling, limit = order.plan.source, order.division.sizes, controls.spilling, controls.limit
    pool_bytes = _pool_bytes(order.plan, controls)
    return {
        "threads": root.workers,
        "batch_rows": sizes.batch_rows,
        "iodepth": controls.iodepth,
        "transfer_unit_bytes": controls.transfer_unit_bytes,
        "io_unit_bytes": controls.io_unit_bytes or 0,
        "read_ahead_bytes": controls.read_ahead_bytes or 0,
        "scans_wait": controls.scans_wait,
        "scan_buffer_bytes": pool_bytes // scans_at_once(root) if pool_bytes else sizes.scan_buffer_bytes,
        "pool_bytes": pool_bytes,
        "spill_folder": folder,
        "page_bytes": sizes.page_bytes,
        "spill_request_bytes": spilling.request_bytes or sizes.page_bytes,
        "sub_buffer_bytes": spilling.sub_buffer_bytes,
        "partitioner": enum_value("partitioner_method", spilling.partitioner),
        "allocation": enum_value("allocation_method", spilling.allocation or "haas"),
        "allocation_binds_scans": spilling.allocation is not None,
        "hash_overhead_bytes": controls.hash_overhead_bytes,
        "memory_limit_bytes": limit.size_bytes if limit and not limit.is_for_each_operator else UNLIMITED,
        "row_limit": UNLIMITED if order.row_limit is None else order.row_limit,
        "rows_to_keep": UNLIMITED if order.rows_to_keep is None else order.rows_to_keep,
        "rows_descriptor": order.rows_descriptor,
    }


def _run(orders: Sequence[Order], seam: Any, controls: Controls, job: Job, is_dry_run: bool) -> list[tuple[Any, Any]]:
    """The order of each plan as the engine left it, and the figures of its operators."""
    folder = ffi.new("char[]", os.fsencode(controls.spilling.folder))
    figures = [ffi.new("operator_stats[]", len(order.plan.operators)) for order in orders]
    native = ffi.new("query_order[]", len(orders))
    for place, order in enumerate(orders):
        for node, pointer in order.plan.nodes.items():
            pointer.working_bytes = 0 if is_dry_run else order.division.working_bytes.get(node, UNLIMITED)
            pointer.must_block = node in order.division.blocking
        settings = _settings(order, controls, folder) | {"is_dry_run": is_dry_run}
        own = figures[place]
        native[place] = {"root": order.plan.root, "settings": settings, "stats": own, "operator_count": len(own)}
        native[place].activity = order.activity_records or ffi.NULL
    call(lib.queries_run, seam, native, len(native), job.control)
    # An item of an array does not keep the array alive.
    return [(ffi.new("query_order *", done), own) for done, own in zip(native, figures, strict=True)]


def rehearse(plan: NativePlan, sizes: Sizes, controls: Controls, scratch_seam: Any) -> Rehearsal:
    """An allocation only lowers the scans' read-ahead, by an amount that is not yet known."""
    unbound = replace(controls, limit=None, spilling=replace(controls.spilling, allocation=None))
    order = Order(plan, Division(sizes, {}, {}), rows_to_keep=0)
    ((done, figures),) = _run([order], scratch_seam, unbound, Job(), is_dry_run=True)
    needs = {
        operator.node: Needs(own.peak_memory_bytes, own.least_bytes, own.wanted_bytes, own.keeping_bytes)
        for operator, own in zip(plan.operators, figures, strict=True)
        if operator.node
    }
    return Rehearsal(done.shared_memory_bytes, needs)


def without_a_limit(plan: NativePlan, controls: Controls) -> Division:
    """Spill files have the pages of the table with the smallest."""
    page_bytes = min(node.scan.rows.table.page_bytes for node in plan.nodes if node.scan)
    sizes = Sizes(batch_rows_within(plan.source, UNLIMITED), UNLIMITED, max(page_bytes, controls.transfer_unit_bytes))
    return Division(sizes, {}, {})


def divide_memory(plan: NativePlan, controls: Controls, limit: Limit, scratch_seam: Any) -> Division:
    usual = without_a_limit(plan, controls).sizes
    least = Sizes(batch_rows_within(plan.source, 0), 0, max(_LEAST_PAGE_BYTES, controls.transfer_unit_bytes))
    return divide(plan.source, limit, usual, least, lambda sizes: rehearse(plan, sizes, controls, scratch_seam))


def execute(orders: Sequence[Order], seam: Any, controls: Controls, job: Job) -> list[Outcome]:
    """Run the plans at the same time."""
    outcomes = []
    for order, (done, figures) in zip(orders, _run(orders, seam, controls, job, is_dry_run=False), strict=True):
        limits = order.division.limits_bytes
        operators = tuple(
            operator_result(operator, own, order.has_estimates, limits.get(operator.node) if operator.node else None)
            for operator, own in zip(order.plan.operators, figures, strict=True)
        )
        outcomes.append(Outcome(done.rows, done.peak_memory_bytes, done.ended_ns - done.started_ns, operators))
    return outcomes
