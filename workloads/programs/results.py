"""What a program did on a modelled drive, and what limited it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S, format_count, format_size, format_time
from ssdtwin.simulator.emulator.folder.transport import FuseTransport
from ssdtwin.simulator.emulator.results import LiveResult
from ssdtwin.simulator.results.explanation import Bottleneck

Limit = Literal["drive", "program", "transport", "folder"]

_NOTABLE_SHARE = 0.1
_REMEDY = "for the drive's own figures, add --record-trace FILE and then run `ssdtwin replay FILE --think`"


@dataclass(frozen=True, kw_only=True)
class ExecResult(LiveResult):
    """The metrics of a run are on the drive's clock, from the command's start until its last data is written.

    `command_s` is how long the command took on the machine's clock, and `transport_s` how much of that the emulation
    added. For `waiting_s`, some request of the command awaited the drive. `limit` says what set the pace: the `drive`,
    the `program` itself, FUSE as the `transport`, or the real disk under the `folder`. If it is one of the last two,
    the command's own figures are not the drive's, and `bottleneck` says so. With `elapsed_includes_transport`, nor are
    `elapsed_s` and the rates here.
    """

    dir: str
    command: tuple[str, ...]
    command_s: float
    transport_s: float
    waiting_s: float
    limit: Limit
    elapsed_includes_transport: bool
    synced: bool
    kept_changes: bool
    used_bytes: int
    unsynced_bytes: int
    transport: FuseTransport

    @property
    def failure(self) -> str | None:
        """Why it cannot be compared with other runs."""
        if self.command_status:
            return f"the command ended with status {self.command_status}"
        return f"the emulation set the pace; {_REMEDY}" if self.elapsed_includes_transport else None


def _takes_turns(status: Any) -> bool:
    return bool(status.writes_in_turn > _NOTABLE_SHARE * status.timing.replies_timed)


def pace_fields(status: Any, command_s: float) -> dict[str, Any]:
    """From C's `folder_status`."""
    added_s, waiting_s = (status.held_ns + status.crowded_ns) / NS_PER_S, status.waiting_ns / NS_PER_S
    limit: Limit = "drive" if waiting_s > command_s / 2 else "program"
    if added_s > _NOTABLE_SHARE * command_s or _takes_turns(status):
        limit = "folder" if status.timing.backing_wait_sum_ns / NS_PER_S > added_s / 2 else "transport"
    return {
        "command_s": command_s,
        "transport_s": min(added_s, command_s),
        "waiting_s": waiting_s,
        "limit": limit,
        "elapsed_includes_transport": status.crowded_ns > _NOTABLE_SHARE * command_s * NS_PER_S or _takes_turns(status),
    }


def emulations_bottleneck(limit: Limit) -> Bottleneck | None:
    reasons = {"transport": "FUSE, and not the drive", "folder": "the folder's real disk, and not the drive"}
    return Bottleneck(limit, reasons[limit]) if limit in reasons else None


def _limit_notices(status: Any, pace: dict[str, Any], syncs: bool) -> Iterator[Notice]:
    added = f"about {format_time(pace['transport_s'])} of the command's {format_time(pace['command_s'])}"
    if pace["limit"] == "folder":
        remedy = "give --no-keep-changes or --no-sync" if syncs and status.syncs else "keep the folder on a faster disk"
        yield Notice(
            "folder-was-limit",
            f"the folder's real disk was slower than the drive, and added {added}, so the command's own figures are "
            f"not the drive's; {remedy}",
            "--sync",
        )
    elif _takes_turns(status):
        yield Notice(
            "transport-was-limit",
            "FUSE lets only one blocking direct write into a file at a time, so threads took turns and no rate here is "
            "the drive's; give each thread a file of its own, or use asynchronous I/O",
        )
    elif pace["limit"] == "transport":
        yield Notice(
            "transport-was-limit",
            f"FUSE was the limit: it added {added}, so the command's own figures are not the drive's; {_REMEDY}",
        )


def program_notices(status: Any, pace: dict[str, Any], syncs: bool, elapsed_ns: int) -> Iterator[Notice]:
    yield from _limit_notices(status, pace, syncs)
    if status.refused_writes:
        yield Notice("drive-full", f"the drive was full, so {format_count(status.refused_writes, 'write')} got ENOSPC")
    if status.refused_opens:
        counted = format_count(status.refused_opens, "request")
        yield Notice(
            "too-many-files", f"{counted} got EMFILE, since the mount holds each file open; raise `ulimit -Hn`"
        )
    if status.failed_requests:
        counted = format_count(status.failed_requests, "request")
        yield Notice("backing-failed", f"{counted} failed in the folder: {os.strerror(status.backing_errno)}", "--dir")
    if status.unsynced_bytes and (after_ns := elapsed_ns - status.command_ns) > _NOTABLE_SHARE * elapsed_ns:
        yield Notice(
            "written-afterwards",
            f"the command left {format_size(status.unsynced_bytes)} without an fsync, and writing it took "
            f"{format_time(after_ns / NS_PER_S)} more, which the elapsed time includes",
        )
    if not status.timing.replies_timed and not status.unsynced_bytes and status.timing.model.requests <= 2:
        yield Notice("folder-unused", "the command read and wrote no data in the folder; check its paths", "--dir")
