"""A generated load as a finding and tables."""

from typing import TYPE_CHECKING

from ssdtwin.reports.run_tables import drive_figures, format_iops, latency_tables, latency_words, run_headline
from ssdtwin.reports.subjects import generated_words
from ssdtwin.reports.text import Summary, TextTable

if TYPE_CHECKING:
    from ssdtwin import SyntheticResult


def summary(result: "SyntheticResult") -> Summary:
    described = generated_words(vars(result.load))
    described += f", {result.ioengine}" if result.ioengine else ""
    speed = (
        "took no time" if result.iops is None else f"reached {format_iops(result.iops)} with {latency_words(result)}"
    )
    return Summary(
        "Synthetic load",
        f"The drive {speed}.",
        [TextTable("", (), [("Load", described), *drive_figures(result)]), *latency_tables(result)],
        result.notices,
        run_headline(result),
    )
