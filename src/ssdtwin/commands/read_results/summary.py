"""The points that were read from fio's results, as a finding and a table."""

from pathlib import Path

from ssdtwin import Measurements
from ssdtwin.commands.measure.summary import highest_points
from ssdtwin.common.units import format_count
from ssdtwin.rendering.run_tables import format_iops, microseconds
from ssdtwin.rendering.text import Summary, TextTable


def summary(result: Measurements) -> Summary:
    rows = [
        (
            str(point.load),
            format_iops(point.iops),
            microseconds(point.mean_us) if point.mean_us else "–",
            ", ".join(point.flags),
            Path(point.file).name,
        )
        for point in result.points
    ]
    files = format_count(len({point.file for point in result.points}), "file")
    flagged = sum(bool(point.flags) for point in result.points)
    finding = f"Read {format_count(len(rows), 'point')} from {files}, and flagged {flagged or 'none'} as unreliable."
    rates = [(point.iops, point.bytes_per_s) for point in result.points if not point.flags]
    tables = [TextTable("Points", ("load", "rate", "mean latency", "flags", "file"), rows)]
    return Summary(
        "Measurements", finding, tables, result.notices, [("Points", f"{len(rows):,}"), *highest_points(rates)]
    )
