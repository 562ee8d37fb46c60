"""Warnings about what a modelled run's metrics do not show."""

from collections.abc import Iterator

from ssdtwin.common.counts import Counts
from ssdtwin.common.notices import FOR_COLLECTION, FOR_FULL_MAP_CACHE, FOR_WRITES, WRITE_BURST, Notice
from ssdtwin.common.units import NS_PER_S, format_rate, format_size
from ssdtwin.device_models.drive import Drive, host_cpu_of
from ssdtwin.device_models.schemas.flash import MAP_ENTRY_BYTES
from ssdtwin.simulator.results.assumptions import Demand, Shape, assumption_notices
from ssdtwin.simulator.results.costs import LongRun, summed_counters
from ssdtwin.simulator.results.zones import ZoneResult, keys_used

HOST_LEFT_OUT = Notice(
    "host-costs-left-out",
    "a query takes its CPU costs from --host, so the drive's host.cpu_per_io and the like were left out",
    "--host",
)
_WORTH_A_NOTICE = 0.05
# Writes are a burst only if they beat the long-run rate by this factor, since that rate is itself an estimate.
_BURST_MARGIN = 1.1


def _write_notices(
    counters: dict[str, int], written_bytes: int, elapsed_ns: int, long_run: LongRun | None, is_zoned: bool
) -> Iterator[Notice]:
    cached_bytes = written_bytes - counters["host_bytes_settled"]
    if long_run and long_run.least_ns_per_byte * written_bytes > _BURST_MARGIN * elapsed_ns:
        yield Notice(
            WRITE_BURST,
            f"these writes were a burst: in the long run the flash takes at most "
            f"{format_rate(NS_PER_S / long_run.least_ns_per_byte)} of them, as a longer run on --state settled "
            "shows",
        )
    elif cached_bytes > _WORTH_A_NOTICE * written_bytes:
        yield Notice(
            "writes-still-cached",
            f"{cached_bytes / written_bytes:.0%} of the data written ({format_size(cached_bytes)}) did not reach "
            "the flash: the write cache absorbed it or still held it at the end, so another load may be slower",
        )
    if counters["padding_bytes"] > _WORTH_A_NOTICE * counters["bytes_programmed"]:
        cause = "zones were finished early" if is_zoned else "writes or flushes could not wait for a full page"
        yield Notice(
            "much-padding",
            f"{counters['padding_bytes'] / counters['bytes_programmed']:.0%} of the flash programmed was padding, "
            f"because {cause}; write amplification includes it",
        )


def _demand(
    counts: Counts, counters: dict[str, int], outstanding: float, shape: Shape | None, collects: bool
) -> Demand:
    totals = {"read": (counts.reads, counts.bytes_read), "write": (counts.writes, counts.bytes_written)}
    cached_bytes = counts.bytes_written - counters.get("host_bytes_settled", 0)
    uses = {
        "firmware.flush": counts.flushes,
        "firmware.discard": counts.discards,
        "ftl.overprovisioning": collects or counters.get("blocks_erased"),
        "cache.size": cached_bytes > _WORTH_A_NOTICE * counts.bytes_written,
    }
    sizes_bytes = {op: size_bytes / count for op, (count, size_bytes) in totals.items() if count}
    return Demand(sizes_bytes, outstanding, shape, tuple(key for key, used in uses.items() if used))


def _limiting_keys(bottleneck: str | None, counts: Counts) -> tuple[str, ...]:
    if bottleneck == "firmware":
        return ("firmware.read_iops",) * bool(counts.reads) + ("firmware.write_iops",) * bool(counts.writes)
    return {"link": ("host.bandwidth",), "channel": ("channel.bandwidth",)}.get(bottleneck or "", ())


def _profile_notices(drive: Drive, counts: Counts, counters: dict[str, int]) -> Iterator[Notice]:
    cached_entries = sum(each.values["ftl"]["map_cache_bytes"] for each in drive.flash_members) // MAP_ENTRY_BYTES
    matters = {
        FOR_WRITES: counts.writes,
        FOR_COLLECTION: counters.get("blocks_erased"),
        FOR_FULL_MAP_CACHE: counters.get("map_misses", 0) > cached_entries,
    }
    return (each for each in drive.profile.notices if matters.get(each.code, True))


def drive_notices(
    drive: Drive,
    counts: Counts,
    elapsed_ns: int,
    outstanding: float,
    shape: Shape | None,
    bottleneck: str | None,
    long_run: LongRun | None,
    zones: ZoneResult | None = None,
) -> Iterator[Notice]:
    """`outstanding` is the mean number of requests."""
    counters = summed_counters(drive.members)
    yield from _profile_notices(drive, counts, counters)
    if not drive.has_host_cpu and host_cpu_of(drive.profile):
        yield HOST_LEFT_OUT
    demand = _demand(counts, counters, outstanding, shape, long_run is not None)
    if zones:
        demand = demand._replace(uses=(*(key for key in demand.uses if not key.startswith("ftl.")), *keys_used(zones)))
    if drive.profile.overrides:
        # A change can run into a limit that the measurements never showed.
        demand = demand._replace(uses=(*demand.uses, *_limiting_keys(bottleneck, counts)))
    yield from assumption_notices(drive.profile, demand)
    if counts.bytes_read and counters.get("unwritten_bytes_read"):
        unwritten_bytes = counters["unwritten_bytes_read"]
        yield Notice(
            "unwritten-reads",
            f"{format_size(unwritten_bytes)} ({unwritten_bytes / counts.bytes_read:.1%} of the bytes read) was "
            "never written or had been discarded, so reading it touched no flash",
        )
    if counts.bytes_written and counters:
        yield from _write_notices(counters, counts.bytes_written, elapsed_ns, long_run, bool(drive.profile.zoned))
