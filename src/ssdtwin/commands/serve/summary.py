"""A served drive in words: its opening line, its status, and its result."""

from ssdtwin import Emulator, ServeResult, ServeStatus
from ssdtwin.common.units import format_count, format_rate, format_size, format_time
from ssdtwin.rendering.run_tables import (
    delay_rows,
    detail_tables,
    drive_rows,
    format_iops,
    latency_words,
    microseconds,
    run_headline,
)
from ssdtwin.rendering.text import Summary, TextTable
from ssdtwin.simulator.emulator.results import LATE_SHARE_WORTH_A_NOTICE, LEAST_REPLIES_TO_JUDGE

LATE_WARNING = "replies are running late, so clients see a slower drive than the model; the result will advise a remedy"


def opening_line(emulator: Emulator) -> str:
    slowed = f", slowed {emulator.slowdown:g} times" * (emulator.slowdown != 1)
    return (
        f"Serving {format_size(emulator.size_bytes)} at {emulator.uri}{slowed}, with replies "
        f"{microseconds(emulator.transport.round_trip_us)} early for the round trip."
    )


def is_late(status: ServeStatus) -> bool:
    return status.replies >= LEAST_REPLIES_TO_JUDGE and (status.late_share or 0) > 2 * LATE_SHARE_WORTH_A_NOTICE


def status_line(status: ServeStatus) -> str:
    if status.mean_latency_us is None:
        return f"Waiting: {format_count(status.clients, 'client')}, {format_count(status.requests, 'request')} done"
    parts = [format_iops(status.iops), f"latency {microseconds(status.mean_latency_us)}", f"depth {status.depth:.1f}"]
    parts.append("WA –" if status.write_amplification is None else f"WA {status.write_amplification:.2f}")
    if status.late_share is not None:
        parts.append(f"late {status.late_share:.0%}")
    return ", ".join([*parts, format_rate(status.bytes_per_s)])


def _serving_rows(result: ServeResult) -> list[tuple[str, str]]:
    transport = result.transport
    rows = [("Connections", f"{result.connections:,}")]
    if result.slowdown != 1:
        rows.append(("Slowdown", f"{result.slowdown:g}; the metrics above are in the drive's time"))
    trip, *late = delay_rows(result, transport)
    rows += [trip, ("Socket's ceiling", f"about {round(transport.ceiling_iops, -3):,.0f} IOPS"), *late]
    return rows + [("Saved in", path) for path in filter(None, [result.saved_state])]


def summary(result: ServeResult) -> Summary:
    serving = TextTable("Emulation", (), _serving_rows(result))
    if not result.requests:
        drive = TextTable("", (), [("Drive", result.device)])
        return Summary("Emulator", "The drive served no requests.", [drive, serving], result.notices)
    rows = list(drive_rows(result))
    if result.idle_s > result.elapsed_s / 100 and result.active_iops:
        rows.append(("Idle", f"{format_time(result.idle_s)}; without that, {format_iops(result.active_iops)}"))
    late = microseconds(result.lateness_us.mean)
    of_latency = "" if result.late_share is None else f", {result.late_share:.1%} of the latency"
    return Summary(
        "Emulator",
        f"The drive served {format_count(result.requests, 'request')} with {latency_words(result)}. Replies left "
        f"{late} late on average{of_latency}.",
        [TextTable("", (), rows), *detail_tables(result), serving],
        result.notices,
        [*run_headline(result), ("Mean lateness", late)],
    )
