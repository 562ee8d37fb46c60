"""Turning the sums and histograms of C's pass over a trace into the metrics of its workload."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ssdtwin.common.counts import Counts
from ssdtwin.common.latency import NS_PER_US, Distribution, Histogram, used_bins
from ssdtwin.common.native import enum_name, ffi, lib
from ssdtwin.common.units import NS_PER_S
from ssdtwin.traces.describing.results import (
    Arrivals,
    Burst,
    Depth,
    Detail,
    DeviceWorkload,
    Footprint,
    ProcessWorkload,
    Sequentiality,
    Spread,
    TraceWorkload,
)
from ssdtwin.traces.reader import TraceInfo, TraceProcess

_STANDARD_ERRORS = 3


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _by_op(values: Any) -> dict[str, Any]:
    return {enum_name("request_op", op): each for op, each in enumerate(values)}


def _spread(values: Distribution, maximum: int) -> Spread:
    return Spread(values.mean, values.percentile(50), values.percentile(99), maximum)


def _sequentiality(survey: Any, seeks_bytes: Distribution) -> Sequentiality | None:
    successors, sequential = sum(survey.successors), sum(survey.sequential)
    if not successors:
        return None
    of_op = _by_op(zip(survey.sequential, survey.successors, strict=True))
    return Sequentiality(
        sequential_share=sequential / successors,
        sequential_share_by_op={op: part / whole for op, (part, whole) in of_op.items() if whole},
        interleaved_share=(survey.continuing - sequential) / successors,
        seeks=seeks_bytes.count,
        backward_seeks=survey.backward_seeks,
        seek_bytes=_spread(seeks_bytes, survey.seeks_bytes.max) if seeks_bytes.bins else None,
    )


def _footprint(survey: Any) -> Footprint:
    read, written = int(survey.read.blocks), int(survey.written.blocks)
    # The three footprints are sampled separately, and must not contradict each other.
    touched = min(max(int(survey.touched.blocks), read, written), read + written)
    sizes_bytes = (blocks * lib.FOOTPRINT_BLOCK_BYTES for blocks in (touched, read, written))
    errors = (
        _STANDARD_ERRORS * math.sqrt(each.variance) / max(each.blocks, 1)
        for each in (survey.touched, survey.read, survey.written)
    )
    return Footprint(lib.FOOTPRINT_BLOCK_BYTES, *sizes_bytes, *errors)


def _bursts(arrivals: Any, tick_ns: int) -> Iterator[Burst]:
    for window in arrivals.windows:
        # A window narrower than the clock's tick would show the clock, and one wider than the trace nothing.
        if tick_ns <= window.width_ns <= arrivals.last_ns:
            per_s = NS_PER_S / window.width_ns
            yield Burst(
                window_s=window.width_ns / NS_PER_S,
                peak_iops=window.peak_requests * per_s,
                peak_start_s=window.peak_start_ns / NS_PER_S,
                peak_bytes_per_s=window.peak_bytes * per_s,
                idle_share=1 - window.used_windows / (arrivals.last_ns // window.width_ns + 1),
            )


def _arrivals(arrivals: Any, gaps: Histogram, info: TraceInfo) -> Arrivals:
    tick_ns = info.coarse_tick_ns or arrivals.tick_ns
    is_coarse = tick_ns > gaps.mean
    # With many requests to a tick, those of the last tick came in the time after it.
    span_s = info.duration_s + is_coarse * tick_ns / NS_PER_S
    variation = math.sqrt(max(arrivals.gap_square_sum_ns2 / gaps.count / gaps.mean**2 - 1, 0))
    return Arrivals(
        iops=info.requests / span_s,
        bytes_per_s=(info.bytes_read + info.bytes_written) / span_s,
        tick_ns=tick_ns,
        gap_us=gaps.summary(),
        gap_variation=None if is_coarse else variation,
        bursts=tuple(_bursts(arrivals, tick_ns)),
    )


def _timeline_rows(arrivals: Any, has_depth: bool) -> Iterator[tuple[float | None, ...]]:
    for index, step in enumerate(arrivals.steps[0 : arrivals.step + 1]):
        rates = (
            amount * NS_PER_S / arrivals.step_ns for amount in (step.requests, step.bytes_read, step.bytes_written)
        )
        depth = step.max_in_flight if has_depth and step.max_in_flight else None
        yield (index * arrivals.step_ns / NS_PER_S, step.requests, *rates, depth)


def _depth(survey: Any, depths: Distribution, latencies: Histogram) -> Depth:
    span_ns = survey.last_completion_ns - survey.first_timed_ns
    return Depth(
        latencies.mean * latencies.count / span_ns, survey.busy_ns / span_ns, _spread(depths, survey.depths.max)
    )


def _group(totals: Any) -> dict[str, Any]:
    return {
        **vars(Counts.from_native(totals.counts)),
        "sequential_share": _ratio(totals.sequential, totals.successors),
        "mean_latency_us": _ratio(totals.latency_sum_ns / NS_PER_US, totals.timed),
    }


def _devices(survey: Any, info: TraceInfo, has_depth: bool) -> Iterator[DeviceWorkload]:
    surveyed = {each.id: each for each in survey.devices[0 : survey.device_count]}
    for device in info.devices:
        if each := surveyed.get(device.id):
            yield DeviceWorkload(
                **_group(each.totals),
                device=device.name,
                end_bytes=device.end_bytes,
                # A sample that is large for the whole trace may hold nothing of one device.
                footprint_bytes=None if survey.touched.variance else each.touched_blocks * lib.FOOTPRINT_BLOCK_BYTES,
                mean_seek_bytes=_ratio(each.seek_sum_bytes, each.totals.successors - each.totals.sequential),
                max_depth=each.max_in_flight if has_depth and each.totals.timed else None,
            )


def _processes(survey: Any, processes: Sequence[TraceProcess]) -> Iterator[ProcessWorkload]:
    if survey.process_count <= 1:
        return
    for totals, process in zip(survey.processes[0 : survey.process_count], processes, strict=False):
        if any(totals.counts.requests):
            yield ProcessWorkload(**_group(totals), pid=process.pid or None, process=process.name or None)


def workload_of(survey: Any, info: TraceInfo, processes: Sequence[TraceProcess]) -> TraceWorkload:
    sizes = {op: (Distribution(used_bins(each.bins)), each.max) for op, each in _by_op(survey.sizes_bytes).items()}
    latencies = {op: Histogram(used_bins(each.bins), each.max) for op, each in _by_op(survey.latencies_ns).items()}
    latencies = {op: each for op, each in latencies.items() if each.bins}
    all_latencies = Histogram.merged(latencies.values())
    # A trace without times is read as one whose requests all come at 0.
    has_times = info.duration_s > 0
    has_depth = has_times and all_latencies.max_ns > 0 and not survey.is_too_deep
    gaps = Histogram(used_bins(survey.arrivals.gaps_ns.bins) if has_times else {}, survey.arrivals.gaps_ns.max)
    detail = Detail(
        sizes_bytes={op: each for op, (each, _) in sizes.items() if each.bins},
        latencies=latencies,
        seeks_bytes=Distribution(used_bins(survey.seeks_bytes.bins)),
        depths=Distribution(used_bins(survey.depths.bins) if has_depth else {}),
        gaps_ns=gaps,
        timeline_rows=tuple(_timeline_rows(survey.arrivals, has_depth)) if has_times else (),
        sample=ffi.buffer(survey.sample)[: survey.sample_count * ffi.sizeof("sampled_request")],
        sample_one_in=1 << survey.sample_shift,
    )
    return TraceWorkload(
        **vars(info),
        read_share=_ratio(info.reads, info.reads + info.writes),
        preflushes=survey.preflushes,
        fuas=survey.fuas,
        unaligned=survey.unaligned,
        size_bytes_by_op={op: _spread(*sizes[op]) for op in detail.sizes_bytes},
        sequentiality=_sequentiality(survey, detail.seeks_bytes),
        footprint=_footprint(survey),
        arrivals=_arrivals(survey.arrivals, gaps, info) if has_times else None,
        timed_requests=all_latencies.count,
        latency_us=all_latencies.summary() if latencies else None,
        latency_us_by_op={op: each.summary() for op, each in latencies.items()},
        depth=_depth(survey, detail.depths, all_latencies) if has_depth else None,
        by_device=tuple(sorted(_devices(survey, info, has_depth), key=lambda each: -each.requests)),
        by_process=tuple(sorted(_processes(survey, processes), key=lambda each: -each.requests)),
        detail=detail,
    )
