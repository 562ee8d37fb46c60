"""Warnings about what a modelled run's figures do not show."""

from collections.abc import Iterator
from dataclasses import replace

from ssdtwin.common.counts import Counts
from ssdtwin.common.units import format_size
from ssdtwin.device_models.drive import Drive, host_cpu_of
from ssdtwin.device_models.schemas.flash import FlashProfile
from ssdtwin.simulator.assumptions import Demand, Shape, leaning_notices
from ssdtwin.simulator.costs import erase_counts, summed_counters

HOST_LEFT_OUT = "a query takes its CPU costs from --host, so the drive's host.cpu_per_io and the like were left out"
_WORTH_A_NOTICE = 0.05
# After this many erases of each block, a drive has aged itself.
_AGEING_ERASES = 3
_SETTLING_COLLECTIONS = 3


def _write_notices(drive: Drive, counters: dict[str, int], written_bytes: int) -> Iterator[str]:
    profile = drive.profile
    cached_bytes = written_bytes - counters["host_bytes_settled"]
    if cached_bytes > _WORTH_A_NOTICE * written_bytes:
        yield (
            f"{cached_bytes / written_bytes:.0%} of the data written ({format_size(cached_bytes)}) was still in the "
            "write cache at the end, so a longer run may be slower"
        )
    if counters["padding_bytes"] > _WORTH_A_NOTICE * counters["bytes_programmed"]:
        yield (
            f"{counters['padding_bytes'] / counters['bytes_programmed']:.0%} of the flash programmed was padding, "
            "because writes or flushes could not wait for a full page; write amplification includes it"
        )
    if counters["slc_pages_programmed"] > _WORTH_A_NOTICE * counters["pages_programmed"]:
        yield (
            f"{counters['slc_pages_programmed'] / counters['pages_programmed']:.0%} of the pages were programmed in "
            "the SLC cache; sustained writing is slower, and amplifies more"
        )
    flash = [each for each in profile.drives if isinstance(each, FlashProfile)]
    if (
        counters["pages_programmed"]
        and not counters["slc_pages_programmed"]
        and any(each.slc_cache.size_bytes for each in flash)
    ):
        yield "the SLC cache was not used, because the drive had no erased blocks to spare for it"
    states = {each["state"] for each in profile.saved.drives} if profile.saved else {each.state for each in flash}
    erases = erase_counts(drive.members)
    if erases and (young := sorted(states - {"steady"})) and erases.mean < _AGEING_ERASES:
        yield f"the drive started {young[0]}, so writes may be faster than on a used one (try --state steady)"
    logs = [each for each in flash if each.ftl.mapping == "page"]
    blocks_per_round = sum(
        each.geometry.channels
        * each.geometry.packages
        * each.geometry.dies
        * (each.geometry.planes if each.flash.multi_plane else 1)
        for each in logs
    )
    if states == {"steady"} and counters["blocks_erased"] < _SETTLING_COLLECTIONS * blocks_per_round:
        yield (
            f"each die collected under {_SETTLING_COLLECTIONS} blocks, which may be too few for rates, write "
            "amplification and lifetime to settle; a longer run shows whether they have"
        )


def _demand(counts: Counts, counters: dict[str, int], outstanding: float, shape: Shape | None) -> Demand:
    totals = {"read": (counts.reads, counts.bytes_read), "write": (counts.writes, counts.bytes_written)}
    cached_bytes = counts.bytes_written - counters.get("host_bytes_settled", 0)
    uses = {
        "firmware.flush": counts.flushes,
        "firmware.discard": counts.discards,
        "ftl.overprovisioning": counters.get("blocks_erased"),
        "cache.size": cached_bytes > _WORTH_A_NOTICE * counts.bytes_written,
    }
    sizes_bytes = {op: size_bytes / count for op, (count, size_bytes) in totals.items() if count}
    return Demand(sizes_bytes, outstanding, shape, tuple(key for key, used in uses.items() if used))


def _limiting_keys(bottleneck: str | None, counts: Counts) -> tuple[str, ...]:
    if bottleneck == "firmware":
        return ("firmware.read_iops",) * bool(counts.reads) + ("firmware.write_iops",) * bool(counts.writes)
    return {"link": ("host.bandwidth",), "channel": ("channel.bandwidth",)}.get(bottleneck or "", ())


def drive_notices(
    drive: Drive, counts: Counts, outstanding: float, shape: Shape | None, bottleneck: str | None
) -> Iterator[str]:
    """`outstanding` is the mean number of requests."""
    yield from drive.profile.notices
    if not drive.has_host_cpu and host_cpu_of(drive.profile):
        yield HOST_LEFT_OUT
    counters = summed_counters(drive.members)
    demand = _demand(counts, counters, outstanding, shape)
    if drive.profile.overrides:
        # A change can run into a limit that the measurements never showed.
        demand = replace(demand, uses=(*demand.uses, *_limiting_keys(bottleneck, counts)))
    yield from leaning_notices(drive.profile, demand)
    if counts.bytes_read and counters.get("unwritten_bytes_read"):
        unwritten_bytes = counters["unwritten_bytes_read"]
        yield (
            f"{format_size(unwritten_bytes)} ({unwritten_bytes / counts.bytes_read:.1%} of the bytes read) was never "
            "written or had been discarded, so reading it touched no flash"
        )
    if counts.bytes_written and counters:
        yield from _write_notices(drive, counters, counts.bytes_written)
