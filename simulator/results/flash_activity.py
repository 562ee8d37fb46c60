"""Garbage collection over the time of a run, and how the erases are spread over the blocks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from ssdtwin.common.native import ffi, lib
from ssdtwin.common.units import NS_PER_S, divide_up
from ssdtwin.device_models.drive import Drive, Member
from ssdtwin.device_models.schemas.disk import DiskProfile
from ssdtwin.simulator.results.costs import EraseCounts

COLLECTION_COLUMNS = ["start_s", "end_s", "host_bytes", "programmed_bytes", "blocks_erased", "gc_share"]
ERASE_COLUMNS = ["least_erases", "most_erases", "blocks"]

_MOST_ERASE_BINS = 100
_TOTALS = ("host_bytes", "programmed_bytes", "blocks_erased", "gc_ns")


def members_with_dies(members: Sequence[Member]) -> dict[int, Member]:
    """The members that are not disks, by their numbers in the array."""
    return {number: each for number, each in enumerate(members) if not isinstance(each.settings, DiskProfile)}


def drive_time_ns(drive: Drive, elapsed_ns: int) -> int:
    """A query can go on after its drive's last event."""
    return max(elapsed_ns, int(lib.device_now_ns(drive.pointer)))


def _summed(totals: Sequence[Any]) -> list[int]:
    return [sum(getattr(each, name) for each in totals) for name in _TOTALS]


def collection_rows(drive: Drive, elapsed_ns: int, dies: int) -> Iterator[tuple[float, ...]]:
    """Rows of `COLLECTION_COLUMNS`; none if the flash was not written."""
    members = members_with_dies(drive.members).values()
    histories = [ffi.new("flash_history *") for _ in members]
    for member, history in zip(members, histories, strict=True):
        lib.flash_read_history(member.pointer, drive_time_ns(drive, elapsed_ns), history)
    if not any(latest := _summed([each.latest for each in histories])):
        return
    # Read at one time, the members of an array have the same steps.
    shift, end_ns = histories[0].shift, histories[0].latest_ns
    points = [
        (at << shift, _summed([each.samples[at] for each in histories]))
        for at in range(histories[0].count)
        if at << shift < end_ns
    ]
    for (from_ns, before), (to_ns, after) in pairwise([*points, (end_ns, latest)]):
        *counts, gc_ns = (later - earlier for earlier, later in zip(before, after, strict=True))
        yield from_ns / NS_PER_S, to_ns / NS_PER_S, *counts, gc_ns / dies / (to_ns - from_ns)


def erase_rows(drive: Drive, erases: EraseCounts | None) -> tuple[tuple[int, int, int], ...]:
    """Rows of `ERASE_COLUMNS`; none if no block was ever erased."""
    if not erases or not erases.most:
        return ()
    width = divide_up(erases.most - erases.least + 1, _MOST_ERASE_BINS)
    starts = range(erases.least, erases.most + 1, width)
    bins = ffi.new("uint64_t[]", len(starts))
    for member in drive.flash_members:
        lib.flash_count_erases(member.pointer, erases.least, width, bins)
    return tuple((start, start + width - 1, blocks) for start, blocks in zip(starts, bins, strict=True))
