"""Running a generated load at a fixed queue depth."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.errors import InputError, check_choice, option_error
from ssdtwin.common.native import call, lib, new_struct, owned
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import (
    GIB,
    LONGEST_TIME_NS,
    NS_PER_S,
    Quantity,
    divide_up,
    format_size,
    parse_option,
    parse_size,
    parse_time_ns,
)
from ssdtwin.device_models.drive import Drive
from ssdtwin.device_models.long_run import Continuation, WritePattern
from ssdtwin.device_models.mqsim.changes import Access, with_planes_for
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.starting_states import for_load
from ssdtwin.simulator.drivers.driver import NEVER_NS, Driver
from ssdtwin.simulator.results.assumptions import Shape
from ssdtwin.simulator.results.perfetto import PerfettoExport
from ssdtwin.simulator.results.ranges import DriveShare
from ssdtwin.simulator.results.run import RunResult, ranged_fields, result_fields
from ssdtwin.simulator.targets import check_run_outputs, resolve_model
from ssdtwin.simulator.tenants import AloneRun, Present, Sender, with_tenant_figures
from ssdtwin.workloads.synthetic import engines
from ssdtwin.workloads.synthetic.areas import Area, area_notices, area_patterns, areas_of
from ssdtwin.workloads.synthetic.model_run import (
    MAX_OUTSTANDING,
    NULL_REGION_BYTES,
    WAITED_IN_HOST,
    OpenAgain,
    prepare_on_model,
)
from ssdtwin.workloads.synthetic.options import MAX_REQUESTS, PATTERNS, RunOptions
from ssdtwin.workloads.synthetic.zone_flags import check_zone_flags, writable_bytes
from ssdtwin.workloads.synthetic.zoned_jobs import ZonedJob, deep_write_notices, divided, run_zoned_jobs

DEFAULT_REQUESTS = 100_000


@dataclass(frozen=True)
class Load:
    """A load with its options checked. `number_ios` counts for each job, as in fio.

    On a drive with namespaces, `areas` has each job's place, and `size_bytes` is that of the largest.
    """

    rw: str
    bs_bytes: int
    iodepth: int
    numjobs: int
    rwmixread: float
    size_bytes: int
    number_ios: int | None
    runtime_s: float | None
    areas: tuple[Area, ...] = field(default=(), repr=False)

    @property
    def is_random(self) -> bool:
        return self.rw.startswith("rand")


@dataclass(frozen=True)
class SyntheticResult(RunResult):
    load: Load
    ioengine: str | None = field(default=None, repr=False)


def _read_percent(rw: str, rwmixread: float | None) -> float:
    fixed = PATTERNS[rw][0]
    if fixed is None:
        return 50 if rwmixread is None else rwmixread
    if rwmixread not in (None, fixed):
        raise InputError(
            f"--rwmixread has no effect on --rw {rw}; use --rw randrw or --rw rw for a mix",
            code="no-effect",
            option="--rwmixread",
        )
    return fixed


def _block_and_region_bytes(bs: Quantity, size: Quantity | None, profile: Profile) -> tuple[int, int]:
    bs_bytes = parse_option("--bs", parse_size, bs)
    if not 0 < bs_bytes <= GIB or bs_bytes % lib.SECTOR_BYTES:
        raise option_error(
            "--bs", f"{bs_bytes:,} bytes is not a multiple of 512 up to 1 GiB; write it like 4k or 128KiB"
        )
    if profile.zoned:
        return bs_bytes, writable_bytes(profile.zoned, size, bs_bytes)
    capacity_bytes = profile.capacity_bytes or NULL_REGION_BYTES
    size_bytes = capacity_bytes if size is None else parse_option("--size", parse_size, size)
    if bs_bytes > capacity_bytes:
        raise option_error("--bs", f"is larger than {profile.name} ({format_size(capacity_bytes)}); lower it")
    if not bs_bytes <= size_bytes <= capacity_bytes:
        raise option_error(
            "--size",
            f"{format_size(size_bytes)} is not between --bs ({format_size(bs_bytes)}) and the capacity of "
            f"{profile.name} ({format_size(capacity_bytes)})",
        )
    return bs_bytes, size_bytes


def _runtime_ns(runtime: Quantity) -> int:
    runtime_ns = parse_option("--runtime", partial(parse_time_ns, bare_is_seconds=True), runtime)
    if not 0 < runtime_ns <= LONGEST_TIME_NS:
        raise option_error("--runtime", f"{runtime!r} is outside the limits of 1 ns to 30 years")
    return runtime_ns


def _check_engine(ioengine: str | None, load: Load, profile: Profile) -> None:
    if ioengine is None:
        return
    check_choice("--ioengine", ioengine, engines.known_engines(profile))
    waits = ioengine in engines.SYNCHRONOUS or (ioengine in engines.WAIT_FOR_TRIMS and load.rw.endswith("trim"))
    if waits and load.iodepth > 1:
        raise InputError(
            f"--ioengine {ioengine} waits for each of these requests; use --numjobs in place of --iodepth",
            option="--ioengine",
        )


def open_sources(
    described: Mapping[str, Any], first_blocks: Sequence[int], seed: int, stack: ExitStack, areas: Sequence[Area] = ()
) -> list[Any]:
    """A source for each of `first_blocks`. `described` has the other fields of a `synthetic_job`."""
    own = [each.job_fields(described["block_bytes"]) for each in areas] or [{}] * len(first_blocks)
    jobs = [
        new_struct("synthetic_job", {"start_bytes": 0, "handle": 0, **described, "first_block": block, **fields})
        for block, fields in zip(first_blocks, own, strict=True)
    ]
    return [
        stack.enter_context(owned(call(lib.synthetic_open, each, seed, number), lib.synthetic_close))
        for number, each in enumerate(jobs)
    ]


def _continuation(load: Load, driver: Driver) -> Continuation:
    """Where the load would write if it went on."""
    order: Literal["uniform", "sequential"] = "uniform" if load.is_random else "sequential"
    whole = WritePattern(order, 0, load.size_bytes // load.bs_bytes, load.bs_bytes, load.bs_bytes)
    return Continuation(area_patterns(whole, load.areas, driver.statistics) or [whole])


def _in_namespaces(load: Load, options: RunOptions, profile: Profile) -> Load:
    size_bytes = None if options.size is None else load.size_bytes
    areas = areas_of(profile, options.namespace, load.numjobs, load.bs_bytes, size_bytes)
    return replace(load, areas=areas, size_bytes=max((each.size_bytes for each in areas), default=load.size_bytes))


def _zoned_jobs(load: Load, appends: bool, profile: Profile) -> list[ZonedJob]:
    """Empty unless the drive is zoned."""
    if not (drive := profile.zoned):
        return []
    runtime_ns = round(load.runtime_s * NS_PER_S) if load.runtime_s else NEVER_NS
    job = ZonedJob(load.is_random, load.rwmixread / 100, load.bs_bytes, load.iodepth, appends)
    zones = range(divide_up(load.size_bytes, drive.zone_capacity_bytes))
    return divided(
        replace(job, requests=load.number_ios, runtime_ns=runtime_ns), zones, load.numjobs, drive.max_open_zones
    )


def _bytes_covered_by_writes(load: Load) -> float:
    """At least; 0 if the load may stop early."""
    if load.runtime_s or PATTERNS[load.rw][1] != "write":
        return 0
    written_bytes = (load.number_ios or 0) * load.bs_bytes * (1 - load.rwmixread / 100)
    if not load.is_random:
        return min(written_bytes, load.size_bytes * (1 - load.rwmixread / 100))
    return -load.size_bytes * math.expm1(-load.numjobs * written_bytes / load.size_bytes)


def _drive_load(load: Load, zoned_jobs: Sequence[ZonedJob], drive: Drive, requests_descriptor: int) -> Driver:
    driver = Driver(drive, drive.job, requests_descriptor)
    drive.job.begin("Running")
    if zoned_jobs:
        run_zoned_jobs(zoned_jobs, drive, driver, drive.load_seed)
        return driver
    drive.check_memory(_bytes_covered_by_writes(load))
    description = {
        "random": load.is_random,
        "read_share": load.rwmixread / 100,
        "other_op": PATTERNS[load.rw][1],
        "block_bytes": load.bs_bytes,
        "region_blocks": load.size_bytes // load.bs_bytes,
        "requests": load.number_ios or MAX_REQUESTS,
    }
    with ExitStack() as stack:
        sources = open_sources(description, [0] * load.numjobs, drive.load_seed, stack, load.areas)
        stop_ns = round(load.runtime_s * NS_PER_S) if load.runtime_s else None
        driver.at_fixed_depth(sources, load.iodepth, stop_ns, (load.number_ios or 0) * load.numjobs)
    return driver


@dataclass(frozen=True)
class _GeneratedLoad:
    options: RunOptions
    load: Load
    zoned_jobs: Sequence[ZonedJob]

    @property
    def ioengine(self) -> str | None:
        return self.options.ioengine

    def on(self, fit: Profile) -> "_GeneratedLoad":
        _, size_bytes = _block_and_region_bytes(self.options.bs, self.options.size, fit)
        return replace(self, load=_in_namespaces(replace(self.load, size_bytes=size_bytes), self.options, fit))

    def trial(self, drive: Drive) -> Continuation:
        return _continuation(self.load, _drive_load(self.load, self.zoned_jobs, drive, -1))

    def measure(self, drive: Drive, requests_descriptor: int) -> SyntheticResult:
        load, ioengine = self.load, self.ioengine
        driver = _drive_load(load, self.zoned_jobs, drive, requests_descriptor)
        notices: tuple[Notice, ...] = (engines.host_notice(drive.profile, ioengine),) if ioengine else ()
        notices += (WAITED_IN_HOST,) * bool(driver.held_back)
        if any(job.read_share < 1 and job.iodepth > 1 and not job.appends for job in self.zoned_jobs):
            notices += deep_write_notices(ioengine)
        notices += tuple(area_notices(load.areas, drive.profile, driver.statistics.counts.bytes[lib.OP_WRITE] > 0))
        shape = Shape(load.is_random, load.numjobs)
        fields = result_fields(
            driver.statistics, drive, notices=notices, shape=shape, continuation=_continuation(load, driver)
        )
        return SyntheticResult(**fields, load=load, ioengine=ioengine)

    def with_tenants(self, result: SyntheticResult, alone: bool | None, open_again: OpenAgain) -> SyntheticResult:
        def run_alone(present: Present) -> AloneRun:
            areas = tuple(replace(each, is_absent=at not in present) for at, each in enumerate(self.load.areas))
            with open_again() as drive:
                return AloneRun(_drive_load(replace(self.load, areas=areas), (), drive, -1).statistics)

        senders = [Sender(None, frozenset([each.namespace]), frozenset(), True) for each in self.load.areas]
        return with_tenant_figures(result, "jobs", senders, alone, run_alone)

    def ranged_fields(self, drive: Drive) -> Mapping[str, Any]:
        driver = _drive_load(self.load, self.zoned_jobs, drive, -1)
        return ranged_fields(driver.statistics, drive, continuation=_continuation(self.load, driver))

    def drive_share(self, result: SyntheticResult) -> Mapping[str, DriveShare]:
        is_timed = result.elapsed_s >= (self.load.runtime_s or math.inf)
        return {"": DriveShare(elapsed=0 if is_timed else 1)}


def prepare(options: RunOptions) -> Prepared[SyntheticResult]:
    profile = resolve_model(options.device, options.overrides, options.state)
    check_run_outputs(profile, options.outputs)
    check_zone_flags(options, profile)
    export = PerfettoExport(options, profile)
    bs_bytes, size_bytes = _block_and_region_bytes(options.bs, options.size, profile)
    number_ios = options.number_ios
    if number_ios is None and options.runtime is None:
        number_ios = DEFAULT_REQUESTS if options.size is None else size_bytes // bs_bytes
    load = Load(
        rw=options.rw,
        bs_bytes=bs_bytes,
        iodepth=options.iodepth,
        numjobs=options.numjobs,
        rwmixread=_read_percent(options.rw, options.rwmixread),
        size_bytes=size_bytes,
        number_ios=number_ios,
        runtime_s=None if options.runtime is None else _runtime_ns(options.runtime) / NS_PER_S,
    )
    if load.iodepth * load.numjobs > MAX_OUTSTANDING:
        raise InputError(
            f"--iodepth × --numjobs is over the limit of {MAX_OUTSTANDING:,} outstanding requests", option="--iodepth"
        )
    load = _in_namespaces(load, options, profile)
    _check_engine(options.ioengine, load, profile)
    writes = PATTERNS[load.rw][1] == "write" and load.rwmixread < 100
    profile = with_planes_for(profile, [Access(writes, not load.is_random)])
    profile = for_load(profile, writes, in_order=not load.is_random, reads=load.rwmixread > 0)
    generated = _GeneratedLoad(options, load, _zoned_jobs(load, options.zone_append, profile))
    return prepare_on_model(options, profile, export, generated)


run = as_function("run", RunOptions, prepare)
