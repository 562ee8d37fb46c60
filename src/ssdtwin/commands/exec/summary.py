"""A program's run on a modelled drive, in words."""

import shlex
import signal

from ssdtwin import ExecResult
from ssdtwin.common.units import format_count, format_size, format_time
from ssdtwin.rendering.run_tables import (
    delay_rows,
    detail_tables,
    drive_rows,
    latency_words,
    microseconds,
    run_headline,
)
from ssdtwin.rendering.text import Summary, TextTable

_LIMITS = {
    "drive": "The drive was the limit",
    "program": "The program itself was the limit",
    "transport": "FUSE was the limit, and not the drive",
    "folder": "The folder's real disk was the limit, and not the drive",
}
_MOST_COMMAND_CHARACTERS = 200


def _ending(status: int | None) -> str:
    if not status:
        return "took"
    return f"failed with status {status} after" if status > 0 else f"was ended by {signal.Signals(-status).name} after"


def _time_rows(result: ExecResult) -> list[tuple[str, str]]:
    waiting_s = min(result.waiting_s, result.command_s - result.transport_s)
    parts_s = {
        "Waiting for the drive": waiting_s,
        "The program's own": result.command_s - result.transport_s - waiting_s,
        "Added by emulation": result.transport_s,
    }
    return [(name, f"{format_time(part_s)} ({part_s / result.command_s:.0%})") for name, part_s in parts_s.items()]


def _emulation_rows(result: ExecResult) -> list[tuple[str, str]]:
    if not result.kept_changes:
        durability = "made to a copy, and thrown away"
    else:
        durability = "synced to the real disk " + ("at each fsync" if result.synced else "after the run")
    quick = f"{microseconds(result.transport.quick_trip_us)} for a request that needs no drive"
    trip, *late = delay_rows(result, result.transport)
    return [("Changes", durability), trip, ("", quick), *late]


def summary(result: ExecResult) -> Summary:
    words, caveat = shlex.join(result.command), " (set by the emulation)" * result.elapsed_includes_transport
    rows = [
        ("Command", words[:_MOST_COMMAND_CHARACTERS] + "…" * (len(words) > _MOST_COMMAND_CHARACTERS)),
        ("Folder", f"{result.dir} ({format_size(result.used_bytes)} of the drive at the end)"),
        *((name, text + caveat * (name in ("Elapsed", "Throughput"))) for name, text in drive_rows(result)),
    ]
    return Summary(
        "Program",
        f"The command {_ending(result.command_status)} {format_time(result.command_s)}. {_LIMITS[result.limit]}. The "
        f"drive served {format_count(result.requests, 'request')} with {latency_words(result)}.",
        [
            TextTable("", (), rows),
            TextTable("The command's time", (), _time_rows(result)),
            *detail_tables(result),
            TextTable("Emulation", (), _emulation_rows(result)),
        ],
        result.notices,
        [("Command", format_time(result.command_s)), ("Limit", result.limit), *run_headline(result)],
    )
