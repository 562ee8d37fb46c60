"""What each operator of a query did, and what that cost."""

from dataclasses import dataclass
from typing import Any

from ssdtwin.common.native import enum_name, lib
from ssdtwin.common.units import NS_PER_S
from ssdtwin.engine.execution.memory import MemoryBudget
from ssdtwin.engine.execution.native_plan import Operator


@dataclass(frozen=True)
class OperatorResult:
    """`elapsed_s` includes the operator's inputs. Its other times are its own, summed over its workers.

    `depth` is the mean number of its requests at the drive, and `level` counts the operators above it.
    """

    operator: str
    table: str | None
    level: int
    workers: int | None
    rows: int
    elapsed_s: float
    cpu_s: float
    io_wait_s: float
    requests: int
    bytes_read: int
    bytes_written: int
    seeks: int
    depth: float
    read_ahead_bytes: int | None
    short_of_buffers: bool
    pool_hits: int
    detail: str
    estimated_rows: int | None
    passes: int | None
    peak_memory_bytes: int
    memory_limit_bytes: int | None
    partitions: int | None
    output_buffer_bytes: int | None
    most_writes_outstanding: int
    fetch: str | None
    reads_per_page: float | None
    runs: int
    write_s: float


def operator_result(operator: Operator, metrics: Any, has_estimates: bool, budget: MemoryBudget) -> OperatorResult:
    io, node = metrics.io, operator.node
    return OperatorResult(
        operator=operator.name,
        table=operator.table,
        level=operator.level,
        workers=operator.workers,
        rows=metrics.rows,
        elapsed_s=metrics.elapsed_ns / NS_PER_S,
        cpu_s=(metrics.cpu_ns + io.dispatch_cpu_ns) / NS_PER_S,
        io_wait_s=metrics.io_wait_ns / NS_PER_S,
        requests=io.requests,
        bytes_read=io.bytes_read,
        bytes_written=io.bytes_written,
        seeks=io.seeks,
        depth=io.in_flight_ns / max(metrics.elapsed_ns, 1),
        read_ahead_bytes=metrics.read_ahead_bytes or None,
        short_of_buffers=metrics.short_of_buffers,
        pool_hits=metrics.pool_hits,
        detail=node.detail if node else "",
        estimated_rows=round(node.estimated_rows * max(metrics.runs, 1)) if node and has_estimates else None,
        passes=metrics.passes or None,
        peak_memory_bytes=metrics.peak_memory_bytes,
        memory_limit_bytes=budget.limits_bytes.get(node) if node else None,
        partitions=metrics.partitions or None,
        output_buffer_bytes=metrics.output_buffer_bytes or None,
        most_writes_outstanding=metrics.most_writes_outstanding,
        reads_per_page=metrics.reads_per_page or None,
        write_s=metrics.writing_ns / NS_PER_S,
        runs=max(metrics.runs, 1),
        fetch=None if metrics.fetch == lib.FETCH_BY_MEMORY else enum_name("fetch_method", metrics.fetch),
    )
