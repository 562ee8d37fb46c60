"""Replaying block traces on a modelled or a physical drive."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from ssdtwin.common.errors import InputError, check_choice, refuse_unused
from ssdtwin.common.native import Job, Progress, ffi
from ssdtwin.common.output import PathLike, is_stream, output_descriptor
from ssdtwin.common.units import Quantity, format_count, format_size
from ssdtwin.device_models.drive import Drive, open_drive
from ssdtwin.device_models.profiles import Profile
from ssdtwin.simulator.drivers import Driver, Stream, StreamRun, warm_up_notices
from ssdtwin.simulator.perfetto import PerfettoExport, Window
from ssdtwin.simulator.results import result_fields, stream_fields
from ssdtwin.simulator.targets import Device, PhysicalDrive, check_run_outputs, resolve_target
from ssdtwin.traces.files import TraceFiles, TraceName, find_traces
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.reader import TraceInfo, TraceReader, open_trace, scan_trace
from ssdtwin.workloads.replaying.pacing import PacedTrace, Pacing, paced, pacing_of
from ssdtwin.workloads.replaying.physical import PhysicalTarget
from ssdtwin.workloads.replaying.placement import PAST_CAPACITY, Placement, place
from ssdtwin.workloads.replaying.results import ReplayResult, TenantResult

if TYPE_CHECKING:
    from ssdtwin.simulator.real_drive import RealDrive

_AnyDrive: TypeAlias = "Drive | RealDrive"

MAX_TENANTS = 64
_MOSTLY_SHARED = 0.9
_TELLING_REQUESTS = 2**16


class _SeveralDevicesError(Exception):
    """The trace turned out to name a second device."""


def _capacity_bytes(drive: _AnyDrive) -> int | None:
    return drive.profile.capacity_bytes if isinstance(drive, Drive) else drive.target.size_bytes


def _trace_notices(trace: PacedTrace, info: TraceInfo, run: StreamRun, pacing: Pacing) -> Iterator[str]:
    yield from info.notices
    if trace.untimed:
        yield f"{format_count(trace.untimed, 'request')} had no completion, and took the latency of the one before"
    if trace.left_out:
        yield f"--read-only left out {trace.left_out:,} of the requests: the writes, discards and flushes"
    if pacing.pace == "recorded" and info.requests > 1 and not info.duration_s:
        yield "the requests have no times, or all the same, so they arrive at once; --iodepth keeps a fixed depth"
    if run.began_ns < 0:
        cause = (
            "the warm-up takes all its requests; "
            + ("shorten it, or add --repeat" if info.duration_s else "they have no times, so use --warm-up-requests")
            if run.warm_up_requests
            else "has no reads, and --read-only leaves out the rest"
        )
        raise InputError(f"{info.trace}: {cause}")


def _tenant_notices(runs: Sequence[StreamRun]) -> Iterator[str]:
    yield from warm_up_notices(runs)
    shared = min(run.ended_ns for run in runs) / max(*(run.ended_ns for run in runs), 1)
    if runs[1:] and 0 < shared < _MOSTLY_SHARED:
        yield f"a tenant ended after {shared:.0%} of the run, so the others' figures include time without it"


def _queue_notices(driver: Driver, pacing: Pacing, capacity_bytes: int | None, offset_scale: float) -> Iterator[str]:
    capacity = format_size(capacity_bytes or 0)
    if offset_scale < 1:
        yield f"offsets were multiplied by {offset_scale:.3g}, a MiB at a time, to fit the capacity of {capacity}"
    if driver.wrapped:
        yield f"{format_count(driver.wrapped, 'request')} reached past the capacity of {capacity}, and wrapped around"
    if driver.held_back:
        because = ", because a replay keeps the recorded times" if pacing.pace == "recorded" else ""
        yield (
            f"{format_count(driver.held_back, 'request')} found the drive's queue full; latency includes the wait "
            f"in the host{because}"
        )


@dataclass(frozen=True)
class _Replay:
    traces: Sequence[TraceFiles]
    reading: TraceOptions
    target: Profile | PhysicalTarget
    pacing: Pacing
    overlap: bool
    past_capacity: str
    seed: int
    requests: PathLike | None
    save_state: PathLike | None
    export: PerfettoExport
    job: Job

    def _starts_with_one_device(self) -> bool:
        self.job.begin("Reading the trace")
        with open_trace(self.traces[0], self.reading, self.job) as reader:
            next(reader.batch_starts_ns(_TELLING_REQUESTS), None)
            return len(reader.info().devices) == 1

    def _may_skip_first_pass(self) -> bool:
        """One device on a model needs none. If a second turns up, the replay has to begin again."""
        # A physical drive is not touched until the whole trace has been checked.
        if not isinstance(self.target, Profile) or self.past_capacity != "wrap":
            return False
        if self.traces[1:] or self.traces[0].known_info or (self.requests and is_stream(Path(self.requests))):
            return False
        # Ageing is slow, so a file that is no trace, or shows a second device early, must be found out before it.
        is_slow_to_open = self.target.saved or any(drive.state == "steady" for drive in self.target.solid_drives)
        return not is_slow_to_open or self._starts_with_one_device()

    def run(self) -> ReplayResult:
        if self._may_skip_first_pass():
            with suppress(_SeveralDevicesError):
                return self._attempt(None)
        return self._attempt(place([scan_trace(each, self.reading, self.job) for each in self.traces], self.overlap))

    def _open_pass(self, tenant: int, bases: dict[int, int] | None, number: int, stack: ExitStack) -> TraceReader:
        if number and not tenant:
            self.job.begin(f"Replaying, pass {number + 1:,} of {self.pacing.repeat:,}")
        # The first trace alone shows the progress.
        job = Job() if tenant else self.job
        return stack.enter_context(
            open_trace(self.traces[tenant], self.reading, job, device_bases=bases, expect_one_device=bases is None)
        )

    def _open_drive(self, placement: Placement | None) -> AbstractContextManager[_AnyDrive]:
        if isinstance(self.target, Profile):
            return open_drive(self.target, self.seed, self.job)
        assert placement
        return self.target.open(placement.span_bytes, self.seed, self.job)

    def _attempt(self, placement: Placement | None) -> ReplayResult:
        has_tenants = len(self.traces) > 1
        reads_only = isinstance(self.target, PhysicalTarget) and self.target.read_only
        with ExitStack() as stack:
            drive = stack.enter_context(self._open_drive(placement))
            scale = placement.offset_scale(_capacity_bytes(drive), self.past_capacity) if placement else 1
            traces = [
                stack.enter_context(
                    paced(
                        partial(self._open_pass, tenant, bases),
                        self.pacing,
                        offset_scale=scale,
                        queue=tenant if has_tenants else -1,
                        reads_only=reads_only,
                    )
                )
                for tenant, bases in enumerate(placement.bases if placement else [None])
            ]
            driver = Driver(drive, self.job, stack.enter_context(output_descriptor(self.requests)), has_tenants)
            streams = [
                Stream(
                    each.source,
                    ffi.new("run_statistics *") if has_tenants else ffi.NULL,
                    self.pacing.pace == "recorded",
                )
                for each in traces
            ]
            self.export.watch(drive)
            self.job.begin("Replaying")
            try:
                with driver.phases() as run_phase:
                    runs = run_phase(streams)
            except InputError:
                if not placement and len(traces[0].info().devices) > 1:
                    raise _SeveralDevicesError from None
                raise
            result = self._result(drive, driver, placement, scale, list(zip(traces, streams, runs, strict=True)))
            if isinstance(drive, Drive):
                drive.save(self.save_state, self.job)
            return result

    def _result(
        self,
        drive: _AnyDrive,
        driver: Driver,
        placement: Placement | None,
        offset_scale: float,
        parts: Sequence[tuple[PacedTrace, Stream, StreamRun]],
    ) -> ReplayResult:
        infos = [trace.info() for trace, _, _ in parts]
        notices: list[str] = []
        tenants = []
        for number, ((trace, stream, run), info) in enumerate(zip(parts, infos, strict=True)):
            named = f"in {info.trace}, " if parts[1:] else ""
            notices += (named + each for each in _trace_notices(trace, info, run, self.pacing))
            if placement and parts[1:]:
                tenants.append(
                    TenantResult(
                        **stream_fields(stream.statistics, run.began_ns, run.ended_ns),
                        trace=info.trace,
                        format=info.format,
                        duration_s=info.duration_s,
                        base_bytes=min(placement.bases[number].values()),
                    )
                )
        notices += (placement or place(infos, self.overlap)).notices()
        notices += _tenant_notices([run for _, _, run in parts])
        notices += _queue_notices(driver, self.pacing, _capacity_bytes(drive), offset_scale)
        fields = result_fields(
            driver.statistics, drive if isinstance(drive, Drive) else drive.name, notices=tuple(dict.fromkeys(notices))
        )
        fields["notices"] += self.export.write(fields["elapsed_s"])
        if not isinstance(drive, Drive):
            fields["notices"] += tuple(drive.notices(1000 * fields["latency_us"].mean))
            fields |= {"capacity_bytes": drive.target.size_bytes, "io_engine": drive.io_engine}
        return ReplayResult(
            **fields,
            trace=", ".join(info.trace for info in infos),
            format=", ".join(dict.fromkeys(info.format for info in infos)),
            duration_s=max(info.duration_s for info in infos),
            wrapped_requests=driver.wrapped,
            pacing=self.pacing,
            warm_up_requests=sum(run.warm_up_requests for _, _, run in parts),
            tenants=tuple(tenants),
        )


def replay(
    trace: TraceName,
    device: Device,
    *,
    overrides: Mapping[str, Any] | None = None,
    state: PathLike | None = None,
    seed: int = 0,
    speed: float | None = None,
    iodepth: int | None = None,
    think: bool = False,
    repeat: int = 1,
    warm_up: Quantity | None = None,
    warm_up_requests: int | None = None,
    overlap: bool = False,
    past_capacity: str = "wrap",
    size: Quantity | None = None,
    read_only: bool = False,
    destroy_data: bool = False,
    io_engine: str | None = None,
    requests: PathLike | None = None,
    save_state: PathLike | None = None,
    perfetto: PathLike | None = None,
    perfetto_window: Window | None = None,
    keep: Sequence[PathLike] = (),
    progress: Progress | None = None,
    **reading: Unpack[TraceOptions],
) -> ReplayResult:
    """Issue a trace's requests: at their recorded times, at a fixed `iodepth`, or after the recorded `think` times.

    Several traces are tenants of the one drive. `requests` names a CSV file for a line on each request, and
    `save_state` a file that a later run can take as its `state`. On `physical:PATH`, a folder gets a scratch file, and
    an existing file or block device needs `read_only` or `destroy_data`; it is refused if it holds a file of `keep`.
    """
    pacing = pacing_of(speed, iodepth, think, repeat, warm_up, warm_up_requests)
    check_choice("--past-capacity", past_capacity, PAST_CAPACITY)
    traces = find_traces(trace)
    if len(traces) > MAX_TENANTS:
        raise InputError(f"found {len(traces):,} traces, and a drive takes at most {MAX_TENANTS}; name fewer")
    paths = [path for each in traces for path in each.paths]
    found = resolve_target(device, overrides, state)
    check_run_outputs(found, [requests, perfetto], paths, save_state)
    export = PerfettoExport(perfetto, perfetto_window, found)
    is_physical = isinstance(found, PhysicalDrive)
    given = {"--size": size, "--read-only": read_only, "--destroy-data": destroy_data, "--io-engine": io_engine}
    refuse_unused(
        *(
            (name, None if value is False else value, is_physical, "--device physical:PATH")
            for name, value in given.items()
        )
    )
    target: Profile | PhysicalTarget
    if isinstance(found, PhysicalDrive):
        if found.path is None:
            raise InputError("--device physical: a replay needs a path, such as physical:. for a scratch file here")
        kept = (*paths, *keep, *filter(None, [requests]))
        target = PhysicalTarget(found, found.path, kept, size, read_only, destroy_data, io_engine)
        target.check()
    else:
        target = found
    job = Job(progress)
    return job.run(
        _Replay(traces, reading, target, pacing, overlap, past_capacity, seed, requests, save_state, export, job).run
    )
