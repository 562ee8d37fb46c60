"""What each operator of a query did, and what that cost."""

from dataclasses import dataclass
from typing import Any

from ssdtwin.common.native import enum_name, lib
from ssdtwin.common.units import NS_PER_S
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
    detail: str = ""
    estimated_rows: int | None = None
    passes: int | None = None
    peak_memory_bytes: int = 0
    memory_limit_bytes: int | None = None
    partitions: int | None = None
    output_buffer_bytes: int | None = None
    most_writes_outstanding: int = 0
    fetch: str | None = None
    reads_per_page: float | None = None
    runs: int = 1
    write_s: float = 0


def operator_result(operator: Operator, figures: Any, has_estimates: bool, limit_bytes: int | None) -> OperatorResult:
    io, node = figures.io, operator.node
    return OperatorResult(
        operator=operator.name,
        table=operator.table,
        level=operator.level,
        workers=operator.workers,
        rows=figures.rows,
        elapsed_s=figures.elapsed_ns / NS_PER_S,
        cpu_s=(figures.cpu_ns + io.dispatch_cpu_ns) / NS_PER_S,
        io_wait_s=figures.io_wait_ns / NS_PER_S,
        requests=io.requests,
        bytes_read=io.bytes_read,
        bytes_written=io.bytes_written,
        seeks=io.seeks,
        depth=io.in_flight_ns / max(figures.elapsed_ns, 1),
        read_ahead_bytes=figures.read_ahead_bytes or None,
        short_of_buffers=figures.short_of_buffers,
        pool_hits=figures.pool_hits,
        detail=node.detail if node else "",
        estimated_rows=round(node.estimated_rows * max(figures.runs, 1)) if node and has_estimates else None,
        passes=figures.passes or None,
        peak_memory_bytes=figures.peak_memory_bytes,
        memory_limit_bytes=limit_bytes,
        partitions=figures.partitions or None,
        output_buffer_bytes=figures.output_buffer_bytes or None,
        most_writes_outstanding=figures.most_writes_outstanding,
        reads_per_page=figures.reads_per_page or None,
        write_s=figures.writing_ns / NS_PER_S,
        runs=max(figures.runs, 1),
        fetch=None if figures.fetch == lib.FETCH_BY_MEMORY else enum_name("fetch_method", figures.fetch),
    )
