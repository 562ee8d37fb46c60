"""Replaying block traces on a modelled or a physical drive.

Before its first request, a replay must know some things about the whole trace: its devices and how far their addresses
reach, whether it writes (and so whether the drive starts aged), whether it has times, and how coarse its clock is. The
sure way is to scan the trace first, but that reads it twice.

So a single trace on a model is tried in one pass. The replay peeks at the first requests, assumes that the rest are
alike, and starts. If the trace turns out otherwise, the run is thrown away and starts again after a full scan, so the
result is the same either way. A physical drive and a pipe for --requests cannot take anything back, so they always get
the scan first, as do several traces and a drive with namespaces.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.native import Job, ffi
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import is_stream, output_descriptor
from ssdtwin.common.units import LONGEST_TIME_NS, NS_PER_S, parse_option, parse_time_ns
from ssdtwin.device_models.drive import Drive, is_to_settle, open_drive
from ssdtwin.device_models.long_run import REPEATING, Continuation
from ssdtwin.device_models.namespaces import namespaces_of
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.starting_states import for_load, may_have_gaps
from ssdtwin.simulator.drivers.driver import Driver, Stream, StreamRun
from ssdtwin.simulator.fit_runs import Rerun, busy_share, run_with_ranges
from ssdtwin.simulator.results.namespace_service import service_of
from ssdtwin.simulator.results.perfetto import PerfettoExport
from ssdtwin.simulator.results.ranges import DriveShare
from ssdtwin.simulator.results.run import ranged_fields, result_fields, stream_fields
from ssdtwin.simulator.targets import PhysicalDrive, check_run_outputs, resolve_target
from ssdtwin.simulator.tenants import AloneRun, Present, Sender, with_tenant_figures
from ssdtwin.traces.files import TraceFiles, find_traces
from ssdtwin.traces.reader import TraceInfo, TraceReader, open_trace, scan_trace
from ssdtwin.workloads.replay.handles import handles_used, replay_handle_notices, tenant_handles
from ssdtwin.workloads.replay.namespaces import fit_into_namespaces, namespaces_for
from ssdtwin.workloads.replay.notices import (
    AnyDrive,
    address_notices,
    queue_notices,
    scattered_data_notices,
    tenant_notices,
    trace_notices,
)
from ssdtwin.workloads.replay.options import ReplayOptions
from ssdtwin.workloads.replay.pacing import AddressMap, OpenPass, PacedTrace, Pacing, paced
from ssdtwin.workloads.replay.packing import DriveSpace, fit_addresses
from ssdtwin.workloads.replay.physical import PhysicalTarget
from ssdtwin.workloads.replay.placement import Placement, place
from ssdtwin.workloads.replay.preloading import preload_first_reads
from ssdtwin.workloads.replay.results import ReplayResult, TenantResult
from ssdtwin.workloads.replay.zones import before_the_trace, check_fits_zones, preload_zones, zone_notices

MAX_TENANTS = 64
# Peeking at more would make a restart rarer, but hold more requests in memory.
_PEEKED_REQUESTS = 2**16
_NO_LIMIT_BYTES = 2**64 - 1
# A replay at the recorded times has fallen behind them if it takes longer than they do by this factor.
_FALLEN_BEHIND = 1.02

ResultT = TypeVar("ResultT")


class _WrongAssumptionError(Exception):
    """The trace did not go on as its first requests suggested."""


class _Plan(NamedTuple):
    """How the traces go onto the drive. With `is_assumed`, `infos` cover only the first requests."""

    infos: Sequence[TraceInfo]
    openers: Sequence[OpenPass]
    placement: Placement
    addresses: Sequence[AddressMap]
    is_assumed: bool = False


@dataclass(frozen=True)
class _Replay:
    """`scanned` keeps what a full scan found, for the runs on other fits."""

    options: ReplayOptions
    traces: Sequence[TraceFiles]
    target: Profile | PhysicalTarget
    pacing: Pacing
    export: PerfettoExport
    job: Job
    scanned: list[TraceInfo] = field(default_factory=list)

    def run(self) -> ReplayResult:
        rerun = Rerun(self._on_fit, self._drive_share)
        return run_with_ranges(self.options, self.target, self.job, partial(self._planned, self._attempt), rerun)

    def _planned(self, attempt: Callable[[_Plan], ResultT]) -> ResultT:
        can_restart = not (self.options.requests and is_stream(Path(self.options.requests)))
        needs_scan = self.traces[1:] or self.traces[0].known_info or self.scanned
        if isinstance(self.target, Profile) and not self.target.zoned and can_restart and not needs_scan:
            with suppress(_WrongAssumptionError):
                return self._run_in_one_pass(self.target, attempt)
        return attempt(self._plan_from_full_scan())

    def _on_fit(self, fit: Profile, job: Job) -> Mapping[str, Any]:
        other = replace(self, target=fit, job=job, scanned=list(self.scanned))
        return other._planned(other._ranged_fields)

    def _ranged_fields(self, plan: _Plan) -> Mapping[str, Any]:
        with ExitStack() as stack:
            drive = self._open_drive(plan, stack)
            assert isinstance(drive, Drive)
            traces, streams = self._open_streams(plan, stack)
            driver = Driver(drive, self.job, -1)
            runs = self._play(plan, driver, traces, streams)
            pairs = zip(streams, runs, strict=True) if streams[1:] else ()
            tenants = [stream_fields(stream.statistics, run.began_ns, run.ended_ns) for stream, run in pairs]
            return ranged_fields(driver.statistics, drive) | {"tenants": tenants}

    def _drive_share(self, result: ReplayResult) -> Mapping[str, DriveShare]:
        pacing = result.pacing
        if pacing.pace != "recorded":
            return busy_share(result) if pacing.pace == "think" else {"": DriveShare()}

        def share(duration_s: float, elapsed_s: float) -> DriveShare:
            counted_s = (duration_s * pacing.repeat - pacing.warm_up_s) / pacing.speed
            if pacing.warm_up_requests:
                counted_s *= result.requests / (result.requests + result.warm_up_requests)
            gaps_s = pacing.repeat * ((result.spread_tick_s or 0) / pacing.speed)
            is_behind = elapsed_s > _FALLEN_BEHIND * (counted_s + gaps_s)
            return DriveShare(is_behind, is_behind)

        tenants = {f"tenants.{at}": share(each.duration_s, each.elapsed_s) for at, each in enumerate(result.tenants)}
        return tenants | {"": share(result.duration_s, result.elapsed_s)}

    def _end_bytes(self, profile: Profile) -> int:
        """Addresses up to this one can be used as they are."""
        return (self.options.past_capacity != "wrap" and profile.capacity_bytes) or _NO_LIMIT_BYTES

    def _assumptions(self, profile: Profile, info: TraceInfo) -> tuple[Profile, bool, int | None]:
        """All that a one-pass replay assumes from `info`. It raises if the addresses would have to be moved."""
        if info.devices[1:] or info.devices[0].end_bytes > self._end_bytes(profile) or namespaces_of(profile):
            raise _WrongAssumptionError
        return for_load(profile, info.writes > 0), info.has_times, self.pacing.tick_ns_for(info)

    def _check_assumptions(self, plan: _Plan, trace: PacedTrace) -> None:
        profile = self.target
        if plan.is_assumed and isinstance(profile, Profile):
            assumed, found = (self._assumptions(profile, info) for info in (plan.infos[0], trace.info()))
            if assumed != found:
                raise _WrongAssumptionError

    def _run_in_one_pass(self, profile: Profile, attempt: Callable[[_Plan], ResultT]) -> ResultT:
        self.job.begin("Reading the trace")
        with ExitStack() as first_pass:
            reader = self._open_pass(0, None, 0, first_pass)
            reader.peek(_PEEKED_REQUESTS)
            info = reader.info()
            assumed_profile, *_ = self._assumptions(profile, info)
            # Preloading and settling need the whole trace. --speed is refused only if none of it has times.
            needs_whole_trace = may_have_gaps(assumed_profile) or is_to_settle(profile)
            if needs_whole_trace or (self.pacing.speed != 1 and not info.has_times):
                raise _WrongAssumptionError
            reader.assume(self._end_bytes(profile), assumed_profile != for_load(profile, True))
            peeked = [reader]

            def open_pass(number: int, stack: ExitStack) -> TraceReader:
                if not peeked:
                    return self._open_pass(0, None, number, stack)
                stack.enter_context(first_pass.pop_all())
                return peeked.pop()

            return attempt(
                _Plan([info], [open_pass], place([info], self.options.overlap), [AddressMap()], is_assumed=True)
            )

    def _plan_from_full_scan(self) -> _Plan:
        self.scanned[:] = infos = self.scanned or [scan_trace(each, self.options, self.job) for each in self.traces]
        for info in infos:
            self.pacing.check_order(info)
        if isinstance(self.target, Profile) and self.target.zoned:
            check_fits_zones(self.target, infos, self.options.past_capacity)
        if isinstance(self.target, Profile) and namespaces_of(self.target):
            return _Plan(infos, *fit_into_namespaces(infos, self._opener, self.target, self.options, self.job))
        placement = place(infos, self.options.overlap)
        openers = [self._opener(tenant, bases) for tenant, bases in enumerate(placement.bases)]
        addresses = fit_addresses(
            openers,
            placement.span_bytes,
            DriveSpace.of(self.target) if isinstance(self.target, Profile) else self.target.room(placement.span_bytes),
            self.options.past_capacity,
            self.job,
            has_discards=any(info.discards for info in infos),
            reads_only=self.options.read_only,
        )
        return _Plan(infos, openers, placement, [addresses] * len(infos))

    def _opener(self, tenant: int, bases: dict[int, int]) -> OpenPass:
        return partial(self._open_pass, tenant, bases)

    def _open_pass(self, tenant: int, bases: dict[int, int] | None, number: int, stack: ExitStack) -> TraceReader:
        if number and not tenant:
            self.job.begin(f"Replaying, pass {number + 1:,} of {self.pacing.repeat:,}")
        # The first trace alone shows the progress.
        job = Job() if tenant else self.job
        return stack.enter_context(open_trace(self.traces[tenant], self.options, job, device_bases=bases))

    def _open_drive(self, plan: _Plan, stack: ExitStack) -> AnyDrive:
        if isinstance(self.target, PhysicalTarget):
            return stack.enter_context(self.target.open(plan.placement.span_bytes, self.options.seed, self.job))
        if self.target.zoned:
            drive = stack.enter_context(open_drive(before_the_trace(self.target), self.options.seed, self.job))
            preload_zones(drive, self.target, plan.openers[0], self.job)
            return drive
        profile = for_load(self.target, any(info.writes for info in plan.infos))
        drive = stack.enter_context(open_drive(profile, self.options.seed, self.job, trial=partial(self._trial, plan)))
        for info, open_pass, addresses in zip(plan.infos, plan.openers, plan.addresses, strict=True):
            if info.reads:
                preload_first_reads(drive, open_pass, addresses, self.job)
        return drive

    def _open_streams(self, plan: _Plan, stack: ExitStack) -> tuple[list[PacedTrace], list[Stream]]:
        has_tenants, handles = len(self.traces) > 1, tenant_handles(plan.infos, self.target)
        traces = [
            stack.enter_context(
                paced(
                    plan.openers[tenant],
                    pacing,
                    addresses=plan.addresses[tenant],
                    tick_ns=pacing.tick_ns_for(plan.infos[tenant]),
                    seed=self.options.seed,
                    queue=tenant if has_tenants else -1,
                    handle=handles[tenant],
                    reads_only=self.options.read_only,
                    writes_zeroes=isinstance(self.target, Profile)
                    and any(each.kind in ("disk", "zoned") for each in self.target.drives),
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

    def _trial(self, plan: _Plan, drive_copy: Drive) -> Continuation:
        with ExitStack() as stack, Driver(drive_copy, self.job, -1).phases() as run_phase:
            self.job.begin("Replaying")
            run_phase(self._open_streams(plan, stack)[1])
        return REPEATING

    def _play(
        self, plan: _Plan, driver: Driver, traces: Sequence[PacedTrace], streams: Sequence[Stream]
    ) -> list[StreamRun]:
        self.job.begin("Replaying")
        try:
            with driver.phases() as run_phase:
                runs = run_phase(streams)
        except InputError:
            self._check_assumptions(plan, traces[0])
            raise
        self._check_assumptions(plan, traces[0])
        return runs

    def _alone(self, plan: _Plan, present: Present) -> AloneRun:
        tenants = sorted(present)
        with ExitStack() as stack:
            driver = Driver(self._open_drive(plan, stack), self.job, -1)
            streams = self._open_streams(plan, stack)[1]
            self.job.begin(f"Replaying tenant {tenants[0]} alone")
            with driver.phases() as run_phase:
                runs = run_phase([streams[at] for at in tenants])
        spans_ns = {at: run.ended_ns - run.began_ns for at, run in zip(tenants, runs, strict=True)}
        return AloneRun(driver.statistics, {at: service_of(streams[at].statistics, spans_ns[at]) for at in tenants})

    def _with_tenant_figures(self, result: ReplayResult, plan: _Plan, profile: Profile) -> ReplayResult:
        homes, handles = namespaces_for(profile, self.options, len(plan.infos)), tenant_handles(plan.infos, profile)
        senders = [
            Sender(
                at,
                frozenset(each.number for each in homes[at : at + 1]),
                handles_used(info, handles[at]),
                self.pacing.for_trace(info).pace != "recorded",
            )
            for at, info in enumerate(plan.infos)
        ]
        return with_tenant_figures(result, "tenants", senders, self.options.alone, partial(self._alone, plan))

    def _attempt(self, plan: _Plan) -> ReplayResult:
        with ExitStack() as stack:
            drive = self._open_drive(plan, stack)
            traces, streams = self._open_streams(plan, stack)
            driver = Driver(
                drive, self.job, stack.enter_context(output_descriptor(self.options.requests)), len(traces) > 1
            )
            self.export.watch(drive)
            runs = self._play(plan, driver, traces, streams)
            self.pacing.check_order(traces[0].info())
            result = self._result(drive, driver, plan, traces, streams, runs)
            if isinstance(drive, Drive):
                # The runs alone come first, since the saved drive may replace the one that they start from.
                result = self._with_tenant_figures(result, plan, drive.profile)
                drive.save(self.options.save_state, self.job)
            return result

    def _result(
        self,
        drive: AnyDrive,
        driver: Driver,
        plan: _Plan,
        traces: Sequence[PacedTrace],
        streams: Sequence[Stream],
        runs: Sequence[StreamRun],
    ) -> ReplayResult:
        infos = [trace.info() for trace in traces]
        notices: list[Notice] = []
        tenants: list[TenantResult] = []
        for trace, stream, run, info, bases in zip(traces, streams, runs, infos, plan.placement.bases, strict=True):
            _check_that_some_counted(trace, info, run)
            named = f"in {info.trace}, " if traces[1:] else ""
            notices += (each.reworded(named + each) for each in trace_notices(trace, info, self.pacing))
            if traces[1:]:
                tenants.append(
                    TenantResult(
                        **stream_fields(stream.statistics, run.began_ns, run.ended_ns),
                        trace=info.trace,
                        format=info.format,
                        duration_s=info.duration_s,
                        base_bytes=plan.addresses[len(tenants)].namespace_start_bytes + min(bases.values()),
                    )
                )
        notices += plan.placement.notices()
        notices += tenant_notices(runs)
        for trace, info, addresses in zip(traces, infos, plan.addresses, strict=True):
            named = f"in the namespace of {info.trace}, " if addresses.namespace_bytes else ""
            own = address_notices(drive, driver.wrapped + trace.facts.wrapped, addresses)
            notices += (each.reworded(named + each) for each in own)
        notices += replay_handle_notices(infos, self.target, driver.statistics.highest_handle)
        notices += scattered_data_notices(drive, infos)
        notices += zone_notices(self.target) if isinstance(self.target, Profile) else ()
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
            wrapped_requests=driver.wrapped + sum(trace.facts.wrapped for trace in traces),
            moved_requests=sum(trace.facts.moved for trace in traces),
            spread_tick_s=max(trace.tick_ns or 0 for trace in traces) / NS_PER_S or None,
            pacing=traces[0].pacing if len({trace.pacing for trace in traces}) == 1 else self.pacing,
            warm_up_requests=sum(run.warm_up_requests for run in runs),
            tenants=tuple(tenants),
        )


def _check_that_some_counted(trace: PacedTrace, info: TraceInfo, run: StreamRun) -> None:
    if run.began_ns >= 0:
        return
    if run.warm_up_requests:
        remedy = "shorten it, or add --repeat" if info.duration_s else "they have no times, so use --warm-up-requests"
        option = "--warm-up-requests" if trace.pacing.warm_up_requests else "--warm-up"
        raise InputError(f"{info.trace}: the warm-up takes all its requests; {remedy}", option=option)
    if trace.facts.left_out:
        raise InputError(f"{info.trace}: has no reads, and --read-only leaves out the rest", option="--read-only")
    raise InputError(f"{info.trace}: only discards addresses that the drive lacks; choose a larger drive")


def _pacing_of(options: ReplayOptions) -> Pacing:
    uses_times = {"--think": options.think, "--exact-times": options.exact_times, "--speed": options.speed}
    if options.iodepth is not None and (other := next(filter(uses_times.get, uses_times), None)):
        raise InputError(f"--iodepth ignores the recorded times, and {other} uses them; give one", option="--iodepth")
    if options.warm_up is not None and options.warm_up_requests is not None:
        raise InputError("--warm-up and --warm-up-requests both end the warm-up; give one", option="--warm-up")
    warm_up_ns = 0 if options.warm_up is None else parse_option("--warm-up", parse_time_ns, options.warm_up)
    if warm_up_ns > LONGEST_TIME_NS:
        raise option_error("--warm-up", f"{options.warm_up!r} is over the limit of 30 years")
    return Pacing(
        "think" if options.think else "recorded" if options.iodepth is None else "depth",
        1 if options.speed is None else float(options.speed),
        options.iodepth,
        options.repeat,
        warm_up_ns / NS_PER_S,
        options.warm_up_requests or 0,
        options.exact_times,
    )


def _physical_target(drive: PhysicalDrive, options: ReplayOptions, traces: Sequence[Path]) -> PhysicalTarget:
    if drive.path is None:
        raise option_error(
            "--device", "a replay needs a path, such as physical:. for a scratch file here", value="physical"
        )
    kept = (*traces, *options.keep, *options.outputs.values())
    target = PhysicalTarget(drive, drive.path, kept, options)
    target.check()
    return target


def prepare(options: ReplayOptions) -> Prepared[ReplayResult]:
    pacing, traces = _pacing_of(options), find_traces(options.trace)
    if len(traces) > MAX_TENANTS:
        raise InputError(f"found {len(traces):,} traces, and a drive takes at most {MAX_TENANTS}; name fewer")
    paths = [path for each in traces for path in each.paths]
    drive = resolve_target(options.device, options.overrides, options.state)
    check_run_outputs(drive, options.outputs, paths)
    export = PerfettoExport(options, drive)
    if isinstance(drive, Profile):
        namespaces_for(drive, options, len(traces))
    elif options.alone:
        raise option_error("--alone", "a physical drive cannot start again as it was; replay each trace by itself")
    elif options.namespace not in ((), []):
        raise option_error("--namespace", "is for a model; name a physical one's device, like physical:/dev/nvme0n2")
    options.refuse_unless(
        isinstance(drive, PhysicalDrive), "--device physical:PATH", "size", "read_only", "destroy_data", "io_engine"
    )
    target = _physical_target(drive, options, paths) if isinstance(drive, PhysicalDrive) else drive
    if isinstance(drive, Profile) and drive.zoned:
        traces = [each.with_zone_commands() for each in traces]
    job = Job(options.progress)
    return Prepared(partial(job.run, _Replay(options, traces, target, pacing, export, job).run))


replay = as_function("replay", ReplayOptions, prepare)
