"""A query, as a finding and tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ssdtwin import OperatorResult, PartitionResult, QueryResult, SingleQuery
from ssdtwin.commands.query.plan_view import indented_label, plan_tables, suffixed_queries
from ssdtwin.common.units import format_count, format_size, format_time
from ssdtwin.rendering.range_text import with_range
from ssdtwin.rendering.run_tables import drive_rows, elapsed_text, mix
from ssdtwin.rendering.text import Summary, TextTable

if TYPE_CHECKING:
    import pyarrow as pa

PREVIEW_ROWS = 10


def _operator_row(each: OperatorResult, spills: bool) -> tuple[str, ...]:
    io = (
        format_time(each.io_wait_s),
        format_size(each.bytes_read),
        *([format_size(each.bytes_written)] if spills else []),
        f"{each.requests:,} × {format_size((each.bytes_read + each.bytes_written) // max(each.requests, 1))}",
        f"{each.seeks:,}",
        f"{each.depth:.1f}",
    )
    own = (f"{each.rows:,}", format_time(each.elapsed_s), format_time(each.cpu_s))
    return indented_label(each), *own, *(io if each.requests else ("",) * len(io))


def _texts(column: "pa.ChunkedArray") -> list[str]:
    """Python would show a 4-byte 0.1 as 0.10000000149, and has no nanoseconds in a time of day."""
    values = column.cast("string") if str(column.type) in ("float", "bool", "time64[ns]") else column
    return ["NULL" if value is None else str(value) for value in values.to_pylist()]


def _tables_of(query: SingleQuery, suffix: str, planned_for: str) -> Iterator[TextTable]:
    spills = query.bytes_written > 0
    header = ("", "rows", "elapsed", "CPU", "I/O wait", "read", *["written"] * spills, "requests", "seeks", "depth")
    yield TextTable(f"Operators{suffix}", header, [_operator_row(each, spills) for each in query.operators])
    yield from (table._replace(is_detail=True) for table in plan_tables(query, suffix, planned_for))
    shown = query.table.slice(0, PREVIEW_ROWS)
    columns = [_texts(column) for column in shown.columns]
    title = "Rows" if shown.num_rows == query.rows else f"The first {shown.num_rows} rows"
    yield TextTable(title + suffix, shown.column_names, list(zip(*columns, strict=True)))


def cpu_row(result: QueryResult | PartitionResult) -> tuple[str, str]:
    return "CPU time", format_time(result.cpu_s) + ("" if result.io_engine else " (modelled)")


def _metrics(result: QueryResult) -> Iterator[tuple[str, str]]:
    yield "Database", result.db
    yield from drive_rows(result)
    if drive := result.index_drive:
        yield "Index drive", f"{drive.device}, with {mix(drive)} of those"
    if result.planned_for != result.device:
        yield "Planned for", result.planned_for
    yield cpu_row(result)
    yield "Peak memory", format_size(result.peak_memory_bytes)
    if result.scheduler:
        yield "Host scheduler", result.scheduler
    if result.io_engine:
        yield "I/O engine", result.io_engine


def summary(result: QueryResult) -> Summary:
    tables, count = [TextTable("", (), list(_metrics(result)))], len(result.queries)
    if count > 1:
        rows = [
            (
                str(number),
                with_range(format_time, each.elapsed_s, result.range_of(f"queries.{number - 1}.elapsed_s")),
                format_time(each.cpu_s),
                format_size(each.bytes_read),
                f"{each.seeks:,}",
            )
            for number, each in enumerate(result.queries, 1)
        ]
        tables.append(TextTable("Queries", ("query", "elapsed", "CPU", "read", "seeks"), rows))
    for query, suffix in suffixed_queries(result):
        tables += _tables_of(query, suffix, result.planned_for)
    return Summary(
        "Query",
        f"The {'query' if count == 1 else f'{count} queries'} gave {format_count(result.rows, 'row')} in "
        f"{elapsed_text(result)}, and read {format_size(result.bytes_read)}."
        + (f" Spills wrote {format_size(result.bytes_written)}." if result.bytes_written else ""),
        tables,
        result.notices,
        [
            ("Elapsed", elapsed_text(result)),
            cpu_row(result),
            ("Rows", f"{result.rows:,}"),
            ("Read", format_size(result.bytes_read)),
            ("Spilled", format_size(result.bytes_written)),
            ("Peak memory", format_size(result.peak_memory_bytes)),
        ],
    )
