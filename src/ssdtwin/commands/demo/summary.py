"""The demo as a finding and tables."""

from ssdtwin import DemoResult, RunResult
from ssdtwin.common.units import format_rate, format_size, format_time
from ssdtwin.rendering.run_tables import microseconds
from ssdtwin.rendering.text import Summary, TextTable


def drive_label(device: str) -> str:
    return "local disk (measured)" if device == "physical" else f"{device} (modelled)"


def summary(result: DemoResult) -> Summary:
    def timings(run: RunResult) -> tuple[str, ...]:
        rate = format_rate(run.bytes_per_s or 0)
        return format_time(run.elapsed_s), rate, microseconds(run.latency_us.mean), microseconds(run.latency_us.p99)

    header = ("elapsed", "throughput", "mean latency", "p99 latency")
    fewest, most = min(result.replays), max(result.replays)
    slowdown = result.replays[fewest].elapsed_s / result.replays[most].elapsed_s
    read = format_size(result.replays[most].bytes_read)
    return Summary(
        "A join on three drives",
        f"The join reads {read} and gives the same rows on each drive. Its I/O takes {slowdown:.1f} times as "
        f"long on {fewest} channels as on {most}.",
        [
            TextTable(
                f"ORDERS joined with LINEITEM, TPC-H scale {result.scale:g}",
                ("drive", *header),
                [(drive_label(device), *timings(join)) for device, join in result.joins.items()],
            ),
            TextTable(
                f"Its block trace, replayed on {result.replays[most].device}",
                ("channels", *header),
                [(str(channels), *timings(run)) for channels, run in result.replays.items()],
            ),
        ],
        result.notices,
        [(f"The join on {drive_label(device)}", format_time(join.elapsed_s)) for device, join in result.joins.items()],
    )
