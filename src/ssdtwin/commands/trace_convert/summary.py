"""A converted trace, as a finding and a table."""

from ssdtwin import ConvertedTrace
from ssdtwin.commands.trace_info.summary import source_rows
from ssdtwin.common.units import format_count
from ssdtwin.rendering.run_tables import mix
from ssdtwin.rendering.text import Summary, TextTable


def summary(result: ConvertedTrace) -> Summary:
    finding = f"Wrote {format_count(result.written.requests, 'request')} to {result.out} as {result.to}."
    table = TextTable("", (), [*source_rows(result), ("Written", mix(result.written))])
    return Summary("Converted trace", finding, [table], result.notices)
