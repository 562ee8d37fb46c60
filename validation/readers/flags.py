"""Flagging the points whose own numbers show that they may be unreliable."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ssdtwin.common.notices import Notice
from ssdtwin.common.units import format_count, format_rate, format_time
from ssdtwin.validation.readers.fio_options import Options, cores_allowed, polls, why_cached
from ssdtwin.validation.readers.points import Direction, Flag, Point

# Optane takes 6 µs or more, and four lanes of PCIe 5 carry under 16 GB/s.
_LEAST_DRIVE_US = 4
_MOST_DRIVE_BYTES_PER_S = 16e9
# The thresholds from here on are choices. Stricter ones would flag more sound points, and looser ones miss bad ones.
_SATURATED = 0.9
_LEAST_RUNTIME_S = 2
_LEAST_REQUESTS = 500
_LEAST_QUEUE_FILLS = 10
_LITTLE_TOLERANCE = 0.1
# fio's own time between one request and the next, which no latency includes.
_TURNAROUND_US = 2


def _cached(point: Point) -> str | None:
    latency_us = point.mean_us or point.cycle_us
    if point.bytes_per_s > _MOST_DRIVE_BYTES_PER_S:
        speed = format_rate(point.bytes_per_s)
    elif latency_us < _LEAST_DRIVE_US + point.load.bs_bytes / _MOST_DRIVE_BYTES_PER_S * 1e6:
        speed = f"{format_time(latency_us / 1e6)} a request"
    else:
        return None
    return f"{speed} is the speed of memory; measure one drive with direct=1, on data that has been written"


def _host_bound(point: Point, options: Options) -> str | None:
    # fio spins through the short pauses of a paced job.
    if point.cpu_share is None or polls(options) or point.is_paced:
        return None
    jobs = point.load.numjobs
    busy = point.cpu_share * jobs / min(jobs, cores_allowed(options) or jobs)
    if busy < _SATURATED:
        return None
    return f"fio kept its cores {min(busy, 1):.0%} busy, so the drive may be faster; spread the depth over more cores"


def _short(point: Point) -> str | None:
    if point.runtime_s is None:
        return None
    requests = round(point.iops * point.runtime_s)
    if point.runtime_s < _LEAST_RUNTIME_S:
        return f"it ran for only {format_time(point.runtime_s)}; measure with time_based and a longer runtime"
    if requests < max(_LEAST_REQUESTS, 0 if point.is_paced else _LEAST_QUEUE_FILLS * point.load.outstanding):
        return f"it made only {format_count(requests, 'request')}; measure with time_based and a longer runtime"
    return None


def _littles_law(point: Point) -> str | None:
    mean_us, outstanding = point.mean_us, point.load.outstanding
    if mean_us is None:
        return None
    cycle_us = point.cycle_us
    # Pauses and flushes take a part of the cycle that no request's latency includes.
    has_gaps = point.is_paced or point.load.writes_per_flush
    most_gap_us = cycle_us if has_gaps else _LITTLE_TOLERANCE * cycle_us + _TURNAROUND_US
    if -_LITTLE_TOLERANCE * cycle_us <= cycle_us - mean_us <= most_gap_us:
        return None
    remedy = "check the depth, jobs and units" if mean_us > cycle_us else "check that the queue stayed full to the end"
    return f"IOPS × mean latency gives {point.iops * mean_us / 1e6:,.1f} outstanding, not {outstanding:,}; {remedy}"


def _without_impossible_percentiles(side: Direction) -> Direction:
    """By Markov's inequality, no median exceeds 2 times the mean, no p99 100 times, and no p99.9 1,000 times.

    fio reports such ones with sqthread_poll, whose completion times are wrong.
    """
    mean_us = side.mean_us or math.inf
    if (side.p50_us or 0) > 2 * mean_us or (side.p99_us or 0) > 100 * mean_us:
        return replace(side, p50_us=None, p99_us=None, p999_us=None)
    return replace(side, p999_us=None) if (side.p999_us or 0) > 1000 * mean_us else side


def _over_its_rate(point: Point) -> str | None:
    offered = point.load.rate_iops
    if offered is None or point.iops <= (1 + point.rate_tolerance) * offered:
        return None
    return f"it made {point.iops:,.0f} IOPS, and only {offered:,.0f} were offered; give the rate of all jobs together"


def with_flags(point: Point, options: Options) -> Point:
    """`options` are those of fio's that are known."""
    found: dict[Flag, str | None] = {
        "cached": why_cached(options) or _cached(point),
        "host-bound": _host_bound(point, options),
        "short": _short(point),
        "littles-law": _littles_law(point),
        "other-load": _over_its_rate(point),
    }
    return replace(
        point,
        read=_without_impossible_percentiles(point.read),
        write=_without_impossible_percentiles(point.write),
        flags={flag: reason for flag, reason in found.items() if reason} | point.flags,
    )


def flag_notices(points: Sequence[Point]) -> Iterator[Notice]:
    for flag, count in Counter(flag for point in points for flag in point.flags).items():
        example = next(point for point in points if flag in point.flags)
        yield Notice(
            "points-flagged",
            f"flagged {count:,} of {format_count(len(points), 'point')} as {flag}, "
            f"such as {example.file} ({example.job}): {example.flags[flag]}",
        )
