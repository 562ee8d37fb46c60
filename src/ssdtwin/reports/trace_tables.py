"""What a trace holds, as a finding and tables."""

from typing import TYPE_CHECKING

from ssdtwin.common.units import format_count, format_size, format_time
from ssdtwin.reports.run_tables import mix
from ssdtwin.reports.text import Summary, TextTable

if TYPE_CHECKING:
    from ssdtwin import TraceInfo


def summary(info: "TraceInfo") -> Summary:
    names = [device.name for device in info.devices]
    figures = [
        ("Trace", info.trace),
        ("Format", f"{info.format}, {format_count(info.files, 'file')}"),
        ("Requests", mix(info)),
        ("Devices", " ".join(names[:16]) + (f" and {len(names) - 16:,} more" if len(names) > 16 else "")),
        ("Highest offset", format_size(max(device.end_bytes for device in info.devices))),
    ]
    finding = f"The trace has {format_count(info.requests, 'request')} over {format_time(info.duration_s)}."
    return Summary("Trace", finding, [TextTable("", (), figures)], info.notices)
