"""Queries and partitioning, as findings and tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ssdtwin.common.units import format_count, format_size, format_time
from ssdtwin.reports.plan_view import indented_label, plan_tables
from ssdtwin.reports.run_tables import drive_figures, mix
from ssdtwin.reports.text import Summary, TextTable

if TYPE_CHECKING:
    from ssdtwin import OperatorResult, PartitionResult, QueryResult, SingleQuery

PREVIEW_ROWS = 10


def _operator_row(each: "OperatorResult", spills: bool) -> tuple[str, ...]:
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


def _tables_of(query: "SingleQuery", suffix: str, explain: bool) -> Iterator[TextTable]:
    spills = query.bytes_written > 0
    header = ("", "rows", "elapsed", "CPU", "I/O wait", "read", *["written"] * spills, "requests", "seeks", "depth")
    yield TextTable(f"Operators{suffix}", header, [_operator_row(each, spills) for each in query.operators])
    if explain:
        yield from plan_tables(query, suffix)
    shown = query.table.slice(0, PREVIEW_ROWS)
    columns = [["NULL" if value is None else str(value) for value in column.to_pylist()] for column in shown.columns]
    title = "Rows" if shown.num_rows == query.rows else f"The first {shown.num_rows} rows"
    yield TextTable(title + suffix, shown.column_names, list(zip(*columns, strict=True)))


def _cpu_figure(result: "QueryResult | PartitionResult") -> tuple[str, str]:
    return "CPU time", format_time(result.cpu_s) + ("" if result.io_engine else " (modelled)")


def _figures(result: "QueryResult") -> Iterator[tuple[str, str]]:
    yield "Database", result.db
    yield from drive_figures(result)
    if drive := result.index_drive:
        yield "Index drive", f"{drive.device}, with {mix(drive)} of those"
    yield _cpu_figure(result)
    yield "Peak memory", format_size(result.peak_memory_bytes)
    if result.scheduler:
        yield "Host scheduler", result.scheduler
    if result.io_engine:
        yield "I/O engine", result.io_engine


def query_summary(result: "QueryResult", explain: bool = False) -> Summary:
    tables, count = [TextTable("", (), list(_figures(result)))], len(result.queries)
    if count > 1:
        rows = [
            (
                str(number),
                format_time(each.elapsed_s),
                format_time(each.cpu_s),
                format_size(each.bytes_read),
                f"{each.seeks:,}",
            )
            for number, each in enumerate(result.queries, 1)
        ]
        tables.append(TextTable("Queries", ("query", "elapsed", "CPU", "read", "seeks"), rows))
    for number, each in enumerate(result.queries, 1):
        tables += _tables_of(each, f" of query {number}" if count > 1 else "", explain)
    return Summary(
        "Query",
        f"The {'query' if count == 1 else f'{count} queries'} gave {format_count(result.rows, 'row')} in "
        f"{format_time(result.elapsed_s)}, and read {format_size(result.bytes_read)}."
        + (f" Spills wrote {format_size(result.bytes_written)}." if result.bytes_written else ""),
        tables,
        result.notices,
        [
            ("Elapsed", format_time(result.elapsed_s)),
            _cpu_figure(result),
            ("Rows", f"{result.rows:,}"),
            ("Read", format_size(result.bytes_read)),
            ("Spilled", format_size(result.bytes_written)),
            ("Peak memory", format_size(result.peak_memory_bytes)),
        ],
    )


def partition_summary(result: "PartitionResult") -> Summary:
    figures = [
        ("Reading", format_time(result.read_s)),
        ("Writing", format_time(result.write_s)),
        _cpu_figure(result),
        ("Input buffer", format_size(result.input_buffer_bytes)),
        ("Output buffers", f"{result.partitions:,} × {format_size(result.output_buffer_bytes)}"),
        ("Writes outstanding", f"at most {result.most_writes_outstanding:,}"),
        ("Rows in a partition", f"{min(result.partition_rows):,} to {max(result.partition_rows):,}"),
        ("Peak memory", format_size(result.peak_memory_bytes)),
    ]
    return Summary(
        "Partitioning",
        f"{'N-Hash' if result.method == 'n-hash' else 'Classic hashing'} split {format_count(result.rows, 'row')} of "
        f"{result.table} into {format_count(result.partitions, 'partition')} in {format_time(result.elapsed_s)}.",
        [
            TextTable("", (), [("Database", result.db), *figures]),
            TextTable("The drive", (), list(drive_figures(result))),
        ],
        result.notices,
        [("Elapsed", format_time(result.elapsed_s)), *figures[:3], figures[-1]],
    )
