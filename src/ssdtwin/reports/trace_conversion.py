"""A converted trace, as a finding and a table."""

from typing import TYPE_CHECKING

from ssdtwin.common.units import format_count
from ssdtwin.reports.run_tables import mix
from ssdtwin.reports.text import Summary, TextTable
from ssdtwin.reports.trace_tables import source_rows

if TYPE_CHECKING:
    from ssdtwin import ConvertedTrace


def summary(result: "ConvertedTrace") -> Summary:
    finding = f"Wrote {format_count(result.written.requests, 'request')} to {result.out} as {result.to}."
    table = TextTable("", (), [*source_rows(result), ("Written", mix(result.written))])
    return Summary("Converted trace", finding, [table], result.notices)
