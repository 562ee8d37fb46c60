"""Replaying block traces on a modelled or a physical drive."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from ssdtwin.common.errors import InputError, check_choice, refuse_unused
from ssdtwin.common.file_endings import check_ending
from ssdtwin.common.native import Job, Progress, ffi
from ssdtwin.common.output import PathLike, is_stream, output_descriptor
from ssdtwin.common.units import NS_PER_S, Quantity
from ssdtwin.device_models.drive import Drive, is_to_settle, open_drive
from ssdtwin.device_models.long_run import REPEATING, Continuation
from ssdtwin.device_models.profiles import Profile, for_load
from ssdtwin.simulator.drivers.driver import Driver, Stream, StreamRun
from ssdtwin.simulator.results.perfetto import PerfettoExport, Window
from ssdtwin.simulator.results.run import result_fields, stream_fields
from ssdtwin.simulator.targets import Device, PhysicalDrive, check_run_outputs, resolve_target
from ssdtwin.traces.files import TraceFiles, TraceName, find_traces
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.reader import TraceInfo, TraceReader, open_trace, scan_trace
from ssdtwin.workloads.replay.notices import AnyDrive, address_notices, queue_notices, tenant_notices, trace_notices
from ssdtwin.workloads.replay.pacing import AddressMap, OpenPass, PacedTrace, Pacing, paced, pacing_of
from ssdtwin.workloads.replay.packing import PAST_CAPACITY, Room, fit_addresses
from ssdtwin.workloads.replay.physical import PhysicalTarget
from ssdtwin.workloads.replay.placement import Placement, place
from ssdtwin.workloads.replay.preloading import may_have_gaps, preload_first_reads
from ssdtwin.workloads.replay.results import ReplayResult, TenantResult

MAX_TENANTS = 64
_TELLING_REQUESTS = 2**16
_NO_LIMIT_BYTES = 2**64 - 1


class _WrongAssumptionError(Exception):
    """The trace did not go on as its first requests suggested."""


@dataclass(frozen=True)
class _Plan:
    """How the traces go onto the drive. With `is_assumed`, `infos` cover only the first requests."""

    infos: Sequence[TraceInfo]
    openers: Sequence[OpenPass]
    placement: Placement
    addresses: AddressMap
    is_assumed: bool = False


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

    @property
    def _reads_only(self) -> bool:
        return isinstance(self.target, PhysicalTarget) and self.target.read_only

    def run(self) -> ReplayResult:
        # A physical drive is not touched until the whole trace has been checked, and a stream takes nothing back.
        can_begin_again = not (self.requests and is_stream(Path(self.requests)))
        if isinstance(self.target, Profile) and can_begin_again and not (self.traces[1:] or self.traces[0].known_info):
            with suppress(_WrongAssumptionError):
                return self._run_in_one_pass(self.target)
        return self._attempt(self._survey())

    def _end_bytes(self, profile: Profile) -> int:
        """The addresses below this need no map."""
        return (self.past_capacity != "wrap" and profile.capacity_bytes) or _NO_LIMIT_BYTES

    def _one_pass_terms(self, profile: Profile, info: TraceInfo) -> tuple[object, ...]:
        """All that a replay takes from a trace's facts. It fails if those need a survey."""
        if info.devices[1:] or info.devices[0].end_bytes > self._end_bytes(profile):
            raise _WrongAssumptionError
        return for_load(profile, info.writes > 0), info.has_times, self.pacing.tick_ns_for(info)

    def _check_assumptions(self, plan: _Plan, trace: PacedTrace) -> None:
        profile = self.target
        if plan.is_assumed and isinstance(profile, Profile):
            assumed, found = (self._one_pass_terms(profile, info) for info in (plan.infos[0], trace.info()))
            if assumed != found:
                raise _WrongAssumptionError

    def _run_in_one_pass(self, profile: Profile) -> ReplayResult:
        """Takes the trace to go on as it begins, which gives what a survey would if that holds."""
        self.job.begin("Reading the trace")
        with ExitStack() as first_pass:
            reader = self._open_pass(0, None, 0, first_pass)
            reader.peek(_TELLING_REQUESTS)
            info = reader.info()
            self._one_pass_terms(profile, info)
            # Gaps and settling take the whole trace, and --speed is refused only if none of it has times.
            needs_all = may_have_gaps(for_load(profile, info.writes > 0)) or is_to_settle(profile)
            if needs_all or (self.pacing.speed != 1 and not info.has_times):
                raise _WrongAssumptionError
            reader.assume(self._end_bytes(profile), for_load(profile, info.writes > 0) != for_load(profile, True))
            peeked = [reader]

            def open_pass(number: int, stack: ExitStack) -> TraceReader:
                if not peeked:
                    return self._open_pass(0, None, number, stack)
                stack.enter_context(first_pass.pop_all())
                return peeked.pop()

            return self._attempt(_Plan([info], [open_pass], place([info], self.overlap), AddressMap(), is_assumed=True))

    def _survey(self) -> _Plan:
        infos = [scan_trace(each, self.reading, self.job) for each in self.traces]
        for info in infos:
            self.pacing.check_order(info)
        placement = place(infos, self.overlap)
        openers = [partial(self._open_pass, tenant, bases) for tenant, bases in enumerate(placement.bases)]
        addresses = fit_addresses(
            openers,
            placement.span_bytes,
            Room.of(self.target) if isinstance(self.target, Profile) else self.target.room(placement.span_bytes),
            self.past_capacity,
            self.job,
            has_discards=any(info.discards for info in infos),
            reads_only=self._reads_only,
        )
        return _Plan(infos, openers, placement, addresses)

    def _open_pass(self, tenant: int, bases: dict[int, int] | None, number: int, stack: ExitStack) -> TraceReader:
        if number and not tenant:
            self.job.begin(f"Replaying, pass {number + 1:,} of {self.pacing.repeat:,}")
        # The first trace alone shows the progress.
        job = Job() if tenant else self.job
        return stack.enter_context(open_trace(self.traces[tenant], self.reading, job, device_bases=bases))

    def _open_drive(self, plan: _Plan, stack: ExitStack) -> AnyDrive:
        if isinstance(self.target, PhysicalTarget):
            return stack.enter_context(self.target.open(plan.placement.span_bytes, self.seed, self.job))
        profile = for_load(self.target, any(info.writes for info in plan.infos))
        drive = stack.enter_context(open_drive(profile, self.seed, self.job, trial=partial(self._trial, plan)))
        for info, open_pass in zip(plan.infos, plan.openers, strict=True):
            if info.reads:
                preload_first_reads(drive, open_pass, plan.addresses, self.job)
        return drive

    def _open_streams(self, plan: _Plan, stack: ExitStack) -> tuple[list[PacedTrace], list[Stream]]:
        has_tenants = len(self.traces) > 1
        traces = [
            stack.enter_context(
                paced(
                    plan.openers[tenant],
                    pacing,
                    addresses=plan.addresses,
                    tick_ns=pacing.tick_ns_for(plan.infos[tenant]),
                    seed=self.seed,
                    queue=tenant if has_tenants else -1,
                    reads_only=self._reads_only,
                )
            )
            for tenant, pacing in enumerate(map(self.pacing.for_trace, plan.infos))
        ]
        return traces, [
            Stream(
                each.source, ffi.new("run_statistics *") if has_tenants else ffi.NULL, each.pacing.pace == "recorded"
            )
            for each in traces
        ]

    def _trial(self, plan: _Plan, twin: Drive) -> Continuation:
        with ExitStack() as stack, Driver(twin, self.job, -1).phases() as run_phase:
            self.job.begin("Replaying")
            run_phase(self._open_streams(plan, stack)[1])
        return REPEATING

    def _attempt(self, plan: _Plan) -> ReplayResult:
        with ExitStack() as stack:
            drive = self._open_drive(plan, stack)
            traces, streams = self._open_streams(plan, stack)
            driver = Driver(drive, self.job, stack.enter_context(output_descriptor(self.requests)), len(traces) > 1)
            self.export.watch(drive)
            self.job.begin("Replaying")
            try:
                with driver.phases() as run_phase:
                    runs = run_phase(streams)
            except InputError:
                self._check_assumptions(plan, traces[0])
                raise
            self._check_assumptions(plan, traces[0])
            self.pacing.check_order(traces[0].info())
            result = self._result(drive, driver, plan, list(zip(traces, streams, runs, strict=True)))
            if isinstance(drive, Drive):
                drive.save(self.save_state, self.job)
            return result

    def _result(
        self, drive: AnyDrive, driver: Driver, plan: _Plan, parts: Sequence[tuple[PacedTrace, Stream, StreamRun]]
    ) -> ReplayResult:
        traces = [trace for trace, _, _ in parts]
        infos = [trace.info() for trace in traces]
        notices: list[str] = []
        tenants = []
        for number, ((trace, stream, run), info) in enumerate(zip(parts, infos, strict=True)):
            _check_that_some_counted(trace, info, run)
            named = f"in {info.trace}, " if parts[1:] else ""
            notices += (named + each for each in trace_notices(trace, info, self.pacing))
            if parts[1:]:
                tenants.append(
                    TenantResult(
                        **stream_fields(stream.statistics, run.began_ns, run.ended_ns),
                        trace=info.trace,
                        format=info.format,
                        duration_s=info.duration_s,
                        base_bytes=min(plan.placement.bases[number].values()),
                    )
                )
        notices += plan.placement.notices()
        notices += tenant_notices([run for _, _, run in parts])
        notices += address_notices(drive, driver, plan.addresses)
        notices += queue_notices(driver, traces)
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
            moved_requests=sum(trace.facts.moved for trace in traces),
            spread_tick_s=max(trace.tick_ns or 0 for trace in traces) / NS_PER_S or None,
            pacing=traces[0].pacing if len({trace.pacing for trace in traces}) == 1 else self.pacing,
            warm_up_requests=sum(run.warm_up_requests for _, _, run in parts),
            tenants=tuple(tenants),
        )


def _check_that_some_counted(trace: PacedTrace, info: TraceInfo, run: StreamRun) -> None:
    if run.began_ns >= 0:
        return
    if run.warm_up_requests:
        remedy = "shorten it, or add --repeat" if info.duration_s else "they have no times, so use --warm-up-requests"
        raise InputError(f"{info.trace}: the warm-up takes all its requests; {remedy}")
    if trace.facts.left_out:
        raise InputError(f"{info.trace}: has no reads, and --read-only leaves out the rest")
    raise InputError(f"{info.trace}: only discards addresses that the drive lacks; choose a larger drive")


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
    exact_times: bool = False,
    repeat: int = 1,
    warm_up: Quantity | None = None,
    warm_up_requests: int | None = None,
    overlap: bool = False,
    past_capacity: str = "pack",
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

    The requests of a coarse clock's tick are spread over it, unless `exact_times` is set.
    Several traces are tenants of the one drive. `requests` names a CSV file for a line on each request, and
    `save_state` a file that a later run can take as its `state`. On `physical:PATH`, a folder gets a scratch file, and
    an existing file or block device needs `read_only` or `destroy_data`; it is refused if it holds a file of `keep`.
    """
    pacing = pacing_of(speed, iodepth, think, repeat, warm_up, warm_up_requests, exact_times)
    check_choice("--past-capacity", past_capacity, PAST_CAPACITY)
    traces = find_traces(trace)
    if len(traces) > MAX_TENANTS:
        raise InputError(f"found {len(traces):,} traces, and a drive takes at most {MAX_TENANTS}; name fewer")
    paths = [path for each in traces for path in each.paths]
    found = resolve_target(device, overrides, state)
    check_run_outputs(found, [requests, perfetto], paths, save_state)
    check_ending(requests, "CSV")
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
            raise InputError(
                "--device physical: a replay needs a path, such as physical:. for a scratch file here",
                option="--device",
            )
        kept = (*paths, *keep, *filter(None, [requests]))
        target = PhysicalTarget(found, found.path, kept, size, read_only, destroy_data, io_engine)
        target.check()
    else:
        target = found
    job = Job(progress)
    return job.run(
        _Replay(traces, reading, target, pacing, overlap, past_capacity, seed, requests, save_state, export, job).run
    )
