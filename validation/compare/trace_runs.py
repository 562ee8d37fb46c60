"""The latencies that a block trace recorded, beside those of its replay on a model.

The trace is read in passes, so it need not fit in memory. The first divides it into slices of time that hold about as
many requests as each other. The second matches completions to issues, for the real latencies. The model then gets the
same requests at the recorded times. Comparing slice by slice shows errors that would cancel in the totals.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from ssdtwin.common.errors import InputError
from ssdtwin.common.latency import Histogram
from ssdtwin.common.native import Job, call, enum_name, ffi, lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S, format_count, format_time
from ssdtwin.device_models.drive import host_cpu_of, open_drive
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.starting_states import for_load
from ssdtwin.simulator.drivers.driver import Driver, Stream
from ssdtwin.simulator.results.notices import HOST_LEFT_OUT
from ssdtwin.simulator.results.run import result_fields
from ssdtwin.traces.files import TraceFiles
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.reader import TraceInfo, TraceReader, open_trace
from ssdtwin.validation.compare.comparison import Row, metrics_of
from ssdtwin.workloads.replay.notices import address_notices, trace_notices
from ssdtwin.workloads.replay.pacing import AddressMap, Pacing, paced
from ssdtwin.workloads.replay.packing import DriveSpace, pack_addresses
from ssdtwin.workloads.replay.preloading import preload_first_reads

_MOST_SLICES = 20
# With fewer, a slice's p99 would be its maximum.
_LEAST_SLICE_REQUESTS = 100
# Possible starts of slices. When there are more, every other one is dropped.
_MOST_MARKS = 4096
# The model is behind if it completes less than these shares of the drive's rate.
_BEHIND_OVERALL, _BEHIND_IN_A_SLICE = 0.98, 0.8
_CAPTURE_REMEDY = "capture with `blktrace -a issue -a complete`, or with no mask"

_Opener = Callable[[], AbstractContextManager[TraceReader]]


@dataclass(frozen=True, kw_only=True)
class SliceRow(Row):
    """Latencies are of the `requests` issued in the slice, and throughput is of those that completed in it."""

    file: str
    start_s: float
    requests: int

    def to_dict(self) -> dict[str, Any]:
        return {"file": self.file, "start_s": self.start_s, "requests": self.requests} | super().to_dict()


@dataclass(frozen=True, kw_only=True)
class TotalRow(Row):
    """The whole trace's requests of one operation, or `all`."""

    measured_latencies: Histogram
    predicted_latencies: Histogram

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"requests": self.measured_latencies.count}


@dataclass(frozen=True)
class _Sliced:
    """What the drive or the model did. For each slice, it has a rate and the latencies of each operation."""

    elapsed_ns: int
    iops: list[float | None]
    latencies: list[dict[str, Histogram]]

    def total(self, op: str) -> Histogram:
        return Histogram.merged(each for by_op in self.latencies for name, each in by_op.items() if op in (name, "all"))


def _rate(requests: int, time_ns: int) -> float | None:
    return requests * NS_PER_S / time_ns if time_ns > 0 else None


def _survey(open_pass: _Opener, job: Job) -> tuple[TraceInfo, list[int]]:
    """The trace's facts, and the starts of slices that hold about as many requests as each other."""
    job.begin("Reading the trace")
    marks_ns, stride = [], 1
    with open_pass() as reader:
        for number, start_ns in enumerate(reader.batch_starts_ns(_LEAST_SLICE_REQUESTS)):
            if number % stride == 0:
                marks_ns.append(start_ns)
            if len(marks_ns) > _MOST_MARKS:
                marks_ns, stride = marks_ns[::2], 2 * stride
        info = reader.info()
    count = min(_MOST_SLICES, len(marks_ns))
    return info, sorted({0, *(marks_ns[number * len(marks_ns) // count] for number in range(count))})


def _check_trace(info: TraceInfo, measured: _Sliced) -> None:
    if info.event != "issue":
        raise InputError(
            f"{info.trace}: has no issue (D) events, so it gives no latencies; {_CAPTURE_REMEDY}", code="no-latencies"
        )
    if not any(measured.latencies):
        raise InputError(
            f"{info.trace}: has no completion (C) for any request, so it gives no latencies; {_CAPTURE_REMEDY}",
            code="no-latencies",
        )
    if info.devices[1:]:
        names = " ".join(device.name for device in info.devices[:8])
        raise InputError(
            f"{info.trace}: holds {len(info.devices):,} devices ({names}), and a model stands for one; choose one "
            "with --only-device",
            code="several-devices",
            option="--only-device",
        )


def _attach_slices(statistics: Any, starts_ns: Sequence[int]) -> Any:
    """The caller keeps the slices alive."""
    slices = ffi.new("time_slice[]", len(starts_ns))
    for each, start_ns in zip(slices, starts_ns, strict=True):
        each.start_ns = start_ns
    statistics.slices, statistics.slice_count = slices, len(starts_ns)
    return slices


def _read_slices(slices: Any) -> _Sliced:
    elapsed_ns = max(each.issued.last_completion_ns for each in slices)
    ends_ns = [*(each.start_ns for each in list(slices)[1:]), elapsed_ns]
    return _Sliced(
        elapsed_ns,
        [_rate(each.completions, end_ns - each.start_ns) for each, end_ns in zip(slices, ends_ns, strict=True)],
        [
            {
                enum_name("request_op", op): Histogram.from_native(ffi.addressof(each, "issued"), op)
                for op in range(lib.OP_KINDS)
                if each.issued.counts.requests[op]
            }
            for each in slices
        ],
    )


def _measure(open_pass: _Opener, starts_ns: Sequence[int], job: Job) -> _Sliced:
    job.begin("Matching completions")
    statistics = ffi.new("run_statistics *")
    slices = _attach_slices(statistics, starts_ns)
    with open_pass() as reader:
        call(lib.statistics_record_trace, statistics, reader.pointer)
    return _read_slices(slices)


def _replay(
    open_pass: _Opener, info: TraceInfo, starts_ns: Sequence[int], profile: Profile, seed: int, job: Job
) -> tuple[_Sliced, list[Notice]]:
    def enter_pass(_number: int, stack: ExitStack) -> TraceReader:
        return stack.enter_context(open_pass())

    addresses = AddressMap()
    if profile.capacity_bytes and info.devices[0].end_bytes > profile.capacity_bytes:
        addresses = pack_addresses([enter_pass], DriveSpace.of(profile), job, has_discards=info.discards > 0)
    with (
        open_drive(for_load(profile, info.writes > 0), seed, job, with_host_cpu=False) as drive,
        paced(enter_pass, Pacing(), addresses=addresses, tick_ns=info.coarse_tick_ns, seed=seed) as trace,
    ):
        preload_first_reads(drive, enter_pass, addresses, job)
        job.begin("Replaying")
        driver = Driver(drive, job, -1)
        slices = _attach_slices(driver.statistics, starts_ns)
        with driver.phases() as run_phase:
            run_phase([Stream(trace.source, is_open_loop=True)])
        notices = [
            each for each in result_fields(driver.statistics, drive)["notices"] if each.code != HOST_LEFT_OUT.code
        ]
        notices += (*trace_notices(trace, info, Pacing()), *address_notices(drive, driver.wrapped, addresses))
    if host_cpu_of(profile):
        notices.append(
            Notice(
                "host-left-out",
                "the time from issue to completion leaves the host out, so the profile's host costs were not applied",
            )
        )
    if driver.held_back:
        notices.append(
            Notice(
                "queue-full",
                f"{format_count(driver.held_back, 'request')} found the model's queue full, and its latency includes "
                "their wait",
            )
        )
    return _read_slices(slices), notices


def _slice_rows(name: str, starts_ns: Sequence[int], measured: _Sliced, predicted: _Sliced) -> Iterator[SliceRow]:
    for number, start_ns in enumerate(starts_ns):
        real, modelled = (Histogram.merged(side.latencies[number].values()) for side in (measured, predicted))
        yield SliceRow(
            name=f"slice {number + 1}, from {format_time(start_ns / NS_PER_S)}",
            measured=metrics_of(measured.iops[number], real),
            predicted=metrics_of(predicted.iops[number], modelled),
            file=name,
            start_s=start_ns / NS_PER_S,
            requests=real.count,
        )


def _total_rows(measured: _Sliced, predicted: _Sliced) -> Iterator[TotalRow]:
    for op in ["all", *(enum_name("request_op", op) for op in range(lib.OP_KINDS))]:
        real, modelled = measured.total(op), predicted.total(op)
        if real.count:
            yield TotalRow(
                name=op,
                measured=metrics_of(_rate(real.count, measured.elapsed_ns), real),
                predicted=metrics_of(_rate(modelled.count, predicted.elapsed_ns), modelled),
                measured_latencies=real,
                predicted_latencies=modelled,
            )


def _comparison_notices(info: TraceInfo, slices: Sequence[SliceRow], whole: TotalRow) -> Iterator[Notice]:
    yield Notice(
        "throughput-fixed",
        "a replay keeps the recorded times, which fixes the throughput unless the model falls behind",
    )
    slow = sum(1 + (row.error("iops") or 0) < _BEHIND_IN_A_SLICE for row in slices)
    share = 1 + (whole.error("iops") or 0)
    if slow or share < _BEHIND_OVERALL:
        how = (
            f"reaching {share:.0%} of its throughput"
            if share < _BEHIND_OVERALL
            else f"in {format_count(slow, 'slice')}"
        )
        yield Notice(
            "model-fell-behind",
            f"the model fell behind the trace, {how}; its latencies include a backlog that a program which waits "
            "for its requests would not have built",
        )
    if untimed := info.requests - whole.measured_latencies.count:
        yield Notice(
            "requests-not-compared",
            f"replayed but did not compare {format_count(untimed, 'request')} of {info.requests:,}, with no "
            "completion in the trace or none within the next 65,536 issues",
        )
    if whole.measured_latencies.count < _LEAST_SLICE_REQUESTS:
        yield Notice(
            "few-requests", f"with under {_LEAST_SLICE_REQUESTS} requests, the p99 is only the slowest of them"
        )


def compare_trace(
    files: TraceFiles, reading: TraceOptions, profile: Profile, seed: int, job: Job
) -> tuple[tuple[SliceRow, ...], tuple[TotalRow, ...], list[Notice]]:
    """The slices, the totals with `all` first, and notices."""
    open_pass = partial(open_trace, files, reading, job)
    info, starts_ns = _survey(open_pass, job)
    measured = _measure(open_pass, starts_ns, job)
    _check_trace(info, measured)
    Pacing().check_order(info)
    predicted, notices = _replay(open_pass, info, starts_ns, profile, seed, job)
    if reading.only_process not in (None, [], ()):
        notices.append(
            Notice(
                "other-processes-left-out",
                "the measured latencies include waits behind other processes' requests, which the model was spared",
            )
        )
    slices = tuple(_slice_rows(info.trace, starts_ns, measured, predicted))
    totals = tuple(_total_rows(measured, predicted))
    return slices, totals, [*_comparison_notices(info, slices, totals[0]), *notices]
