"""Generated loads, with fio's names for their options."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from ssdtwin.common.errors import InputError, check_choice, check_integer, option_error
from ssdtwin.common.file_endings import check_ending
from ssdtwin.common.native import Job, Progress, call, lib, new_struct, owned
from ssdtwin.common.output import PathLike, output_descriptor
from ssdtwin.common.units import (
    GIB,
    LONGEST_TIME_NS,
    NS_PER_S,
    Quantity,
    format_size,
    parse_option,
    parse_size,
    parse_time_ns,
)
from ssdtwin.device_models.drive import Drive, behind_host, open_drive
from ssdtwin.device_models.long_run import Continuation, WritePattern
from ssdtwin.device_models.profiles import Profile, for_load
from ssdtwin.simulator.drivers.driver import Driver
from ssdtwin.simulator.results.assumptions import Shape
from ssdtwin.simulator.results.perfetto import PerfettoExport, Window
from ssdtwin.simulator.results.run import RunResult, result_fields
from ssdtwin.simulator.targets import Device, check_run_outputs, resolve_model
from ssdtwin.workloads.fio_jobs import engines

DEFAULT_REQUESTS = 100_000
MAX_OUTSTANDING = 2**20
_MAX_REQUESTS = 2**44
NULL_REGION_BYTES = 2**40
WAITED_IN_HOST = "the depth is over the drive's queue depth, so latency includes the wait in the host"

# The percentage of reads (None: as `rwmixread` says), and what the other requests do.
_SEQUENTIAL = {"read": (100, "write"), "write": (0, "write"), "trim": (0, "discard"), "rw": (None, "write")}
PATTERNS = _SEQUENTIAL | {"readwrite": _SEQUENTIAL["rw"]} | {f"rand{name}": mix for name, mix in _SEQUENTIAL.items()}


@dataclass(frozen=True)
class Load:
    """A load with its options checked. `number_ios` counts for each job, as in fio."""

    rw: str
    bs_bytes: int
    iodepth: int
    numjobs: int
    rwmixread: float
    size_bytes: int
    number_ios: int | None
    runtime_s: float | None


@dataclass(frozen=True)
class SyntheticResult(RunResult):
    load: Load
    ioengine: str | None = field(default=None, repr=False)


def _read_percent(rw: str, rwmixread: float | None) -> float:
    fixed = PATTERNS[check_choice("--rw", rw, PATTERNS)][0]
    if fixed is None:
        if rwmixread is not None and not 0 <= rwmixread <= 100:
            raise option_error("--rwmixread", f"{rwmixread} is not a percentage from 0 to 100")
        return 50 if rwmixread is None else rwmixread
    if rwmixread not in (None, fixed):
        raise InputError(
            f"--rwmixread has no effect on --rw {rw}; use --rw randrw or --rw rw for a mix", option="--rwmixread"
        )
    return fixed


def _block_and_region_bytes(bs: Quantity, size: Quantity | None, profile: Profile) -> tuple[int, int]:
    bs_bytes = parse_option("--bs", parse_size, bs)
    if not 0 < bs_bytes <= GIB or bs_bytes % lib.SECTOR_BYTES:
        raise option_error(
            "--bs", f"{bs_bytes:,} bytes is not a multiple of 512 up to 1 GiB; write it like 4k or 128KiB"
        )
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


def open_sources(described: Mapping[str, Any], first_blocks: Sequence[int], seed: int, stack: ExitStack) -> list[Any]:
    """A source for each of `first_blocks`. `described` has the other fields of a `synthetic_job`."""
    jobs = [new_struct("synthetic_job", {**described, "first_block": block}) for block in first_blocks]
    return [
        stack.enter_context(owned(call(lib.synthetic_open, each, seed, number), lib.synthetic_close))
        for number, each in enumerate(jobs)
    ]


def _continuation(load: Load) -> Continuation:
    order: Literal["uniform", "sequential"] = "uniform" if load.rw.startswith("rand") else "sequential"
    return Continuation([WritePattern(order, 0, load.size_bytes // load.bs_bytes, load.bs_bytes, load.bs_bytes)])


def _drive_load(load: Load, drive: Drive, requests_descriptor: int) -> Driver:
    description = {
        "random": load.rw.startswith("rand"),
        "read_share": load.rwmixread / 100,
        "other_op": PATTERNS[load.rw][1],
        "block_bytes": load.bs_bytes,
        "region_blocks": load.size_bytes // load.bs_bytes,
        "requests": load.number_ios or _MAX_REQUESTS,
    }
    with ExitStack() as stack:
        sources = open_sources(description, [0] * load.numjobs, drive.load_seed, stack)
        driver = Driver(drive, drive.job, requests_descriptor)
        drive.job.begin("Running")
        stop_ns = round(load.runtime_s * NS_PER_S) if load.runtime_s else None
        driver.at_fixed_depth(sources, load.iodepth, stop_ns, (load.number_ios or 0) * load.numjobs)
    return driver


def _run_load(
    load: Load,
    profile: Profile,
    ioengine: str | None,
    seed: int,
    requests: PathLike | None,
    save_state: PathLike | None,
    export: PerfettoExport,
    job: Job,
) -> SyntheticResult:
    def trial(twin: Drive) -> Continuation:
        with behind_host(twin, ioengine) as drive:
            _drive_load(load, drive, -1)
        return _continuation(load)

    with (
        open_drive(profile, seed, job, with_host_cpu=False, trial=trial) as bare,
        behind_host(bare, ioengine) as drive,
        output_descriptor(requests) as descriptor,
    ):
        export.watch(drive)
        driver = _drive_load(load, drive, descriptor)
        notices: tuple[str, ...] = (engines.host_notice(profile, ioengine),) if ioengine else ()
        notices += (WAITED_IN_HOST,) * bool(driver.held_back)
        shape = Shape(load.rw.startswith("rand"), load.numjobs)
        fields = result_fields(driver.statistics, drive, notices=notices, shape=shape, continuation=_continuation(load))
        fields["notices"] += export.write(fields["elapsed_s"])
        result = SyntheticResult(**fields, load=load, ioengine=ioengine)
        drive.save(save_state, job)
        return result


def run(
    device: Device,
    *,
    rw: str = "randread",
    bs: Quantity = "4k",
    iodepth: int = 1,
    numjobs: int = 1,
    rwmixread: float | None = None,
    number_ios: int | None = None,
    runtime: Quantity | None = None,
    size: Quantity | None = None,
    overrides: Mapping[str, Any] | None = None,
    state: PathLike | None = None,
    seed: int = 0,
    requests: PathLike | None = None,
    save_state: PathLike | None = None,
    progress: Progress | None = None,
    ioengine: str | None = None,
    perfetto: PathLike | None = None,
    perfetto_window: Window | None = None,
) -> SyntheticResult:
    """Keep `iodepth` requests outstanding from each of `numjobs` jobs, in the first `size` bytes of a drive.

    A job ends after `number_ios` requests or `runtime` of modelled time, whichever comes first. With neither, it
    transfers `size` bytes if that is given, and otherwise makes 100,000 requests. `ioengine` chooses among the
    profile's `host.engines`.
    """
    profile = resolve_model(device, overrides, state)
    check_run_outputs(profile, [requests, perfetto], save_state=save_state)
    check_ending(requests, "CSV")
    export = PerfettoExport(perfetto, perfetto_window, profile)
    bs_bytes, size_bytes = _block_and_region_bytes(bs, size, profile)
    if number_ios is None and runtime is None:
        number_ios = DEFAULT_REQUESTS if size is None else size_bytes // bs_bytes
    load = Load(
        rw=rw,
        bs_bytes=bs_bytes,
        iodepth=check_integer("--iodepth", iodepth, 1, 65536),
        numjobs=check_integer("--numjobs", numjobs, 1, 4096),
        rwmixread=_read_percent(rw, rwmixread),
        size_bytes=size_bytes,
        number_ios=None if number_ios is None else check_integer("--number_ios", number_ios, 1, _MAX_REQUESTS),
        runtime_s=None if runtime is None else _runtime_ns(runtime) / NS_PER_S,
    )
    if load.iodepth * load.numjobs > MAX_OUTSTANDING:
        raise InputError(
            f"--iodepth × --numjobs is over the limit of {MAX_OUTSTANDING:,} outstanding requests", option="--iodepth"
        )
    _check_engine(ioengine, load, profile)
    profile = for_load(profile, PATTERNS[rw][1] == "write" and load.rwmixread < 100, in_order=not rw.startswith("rand"))
    job = Job(progress)
    return job.run(lambda: _run_load(load, profile, ioengine, seed, requests, save_state, export, job))
