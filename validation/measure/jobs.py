"""The runs of fio that make up a sweep, each with the text of its job file.

A job takes its target, its engine and the drive's state from the environment, so the same text serves here and on
another machine, and no path of the user's meets fio's parser.
"""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ssdtwin.common.units import KIB, MIB
from ssdtwin.validation.measure.plans import Plan
from ssdtwin.validation.readers.points import PREPARING, Load

PRECONDITIONING = "preconditioning"
FILL, OVERWRITE, SETTLE = "fill", "overwrite", "settle"

# Only for estimating how long a sweep will take.
FILL_BYTES_PER_S = 500e6
OVERWRITE_BYTES_PER_S = 100e6
_START_S = 0.4

# A point warms up for a quarter of its runtime, up to this.
_MOST_RAMP_MS = 5000
# Random writes have settled once their IOPS drift by under this percentage over a window, a third of the time allowed.
_LEAST_WINDOW_S, _MOST_WINDOW_S = 2, 120
_DRIFT_PERCENT = 10


@dataclass(frozen=True)
class Job:
    """A point if it has a `load`, else preconditioning. One that is not timed ends after `write_bytes`."""

    name: str
    text: str
    estimate_s: float
    load: Load | None = None
    write_bytes: int = 0

    @property
    def stem(self) -> str:
        """Its place in the folder of results, without an ending."""
        return self.name if self.load else f"{PRECONDITIONING}/{self.name}"


def _text(name: str, seed: int, description: str, **options: int | str) -> str:
    common = {
        "description": description,
        "filename": "${SSDTWIN_TARGET}",
        "ioengine": "${SSDTWIN_ENGINE}",
        "allow_file_create": 0,
        "direct": 1,
        # Forked jobs would go on after fio was killed.
        "thread": 1,
        "group_reporting": 1,
        "norandommap": 1,
        # Refilling holds one job's writes to about 2.5 GB/s, so what is measured only scrambles.
        "refill_buffers" if description == PREPARING else "scramble_buffers": 1,
        # With one seed, each point would find the last one's offsets in a cache. With 0, fio's jobs share offsets.
        "randseed": zlib.crc32(f"{seed} {name}".encode()) >> 1 | 1,
    }
    return "".join([f"[{name}]\n", *(f"{key}={value}\n" for key, value in (common | options).items())])


def _point(load: Load, plan: Plan, size_bytes: int, seed: int, read_only: bool) -> Job:
    options: dict[str, int | str] = {"rw": load.rw, "bs": load.bs_bytes, "iodepth": load.iodepth}
    if 0 < load.read_share < 1:
        options["rwmixread"] = round(100 * load.read_share)
    parts = 1 if load.random else load.numjobs
    options |= {"numjobs": load.numjobs, "size": size_bytes // parts // load.bs_bytes * load.bs_bytes}
    if parts > 1:
        options["offset_increment"] = options["size"]
    ramp_ms = min(plan.runtime_ms // 4, _MOST_RAMP_MS)
    options |= {"time_based": 1, "ramp_time": f"{ramp_ms}ms", "runtime": f"{plan.runtime_ms}ms"}
    unit, suffix = next(pair for pair in ((MIB, "m"), (KIB, "k"), (1, "")) if load.bs_bytes % pair[0] == 0)
    name = f"{load.rw}{options.get('rwmixread', '')}-{load.bs_bytes // unit}{suffix}-d{load.iodepth}-j{load.numjobs}"
    state = "" if read_only else " state=${SSDTWIN_STATE}" if load.writes_at_random else " state=filled"
    return Job(
        name, _text(name, seed, f"ssdtwin{state}", **options), (ramp_ms + plan.runtime_ms) / 1e3 + _START_S, load
    )


def _aging(plan: Plan, size_bytes: int, seed: int) -> list[Job]:
    def text(name: str, **options: int | str) -> str:
        return _text(name, seed, PREPARING, rw="randwrite", bs=4 * KIB, iodepth=32, size=size_bytes, **options)

    window_s = min(max(plan.settle_ms // 3000, _LEAST_WINDOW_S), _MOST_WINDOW_S)
    settling = text(
        SETTLE,
        time_based=1,
        runtime=f"{plan.settle_ms}ms",
        # fio's slope is for each second.
        steadystate=f"iops_slope:{_DRIFT_PERCENT / window_s:.3f}%",
        steadystate_duration=window_s,
    )
    settle = Job(SETTLE, settling, plan.settle_ms / 1e3 + _START_S)
    if not plan.overwrites:
        return [settle]
    write_bytes = plan.overwrites * size_bytes
    estimate_s = write_bytes / OVERWRITE_BYTES_PER_S + _START_S
    return [Job(OVERWRITE, text(OVERWRITE, io_size=write_bytes), estimate_s, write_bytes=write_bytes), settle]


def sweep_jobs(plan: Plan, size_bytes: int, seed: int, read_only: bool) -> list[Job]:
    """Every run of a sweep, in order."""
    points = [_point(load, plan, size_bytes, seed, read_only) for load in plan.loads]
    if read_only:
        return points
    filling = _text(FILL, seed, PREPARING, rw="write", bs=MIB, iodepth=4, size=size_bytes, end_fsync=1)
    fill = Job(FILL, filling, size_bytes / FILL_BYTES_PER_S + _START_S, write_bytes=size_bytes)
    in_order = sum(not load.writes_at_random for load in plan.loads)
    aging = _aging(plan, size_bytes, seed) if points[in_order:] else []
    return [fill, *points[:in_order], *aging, *points[in_order:]]


def jobs_left(jobs: Sequence[Job], done: Collection[str]) -> list[Job]:
    """The missing points, with all their preconditioning: the drive may have been used since the last run."""
    missing = [job.load for job in jobs if job.load and job.name not in done]
    needed = ({FILL} if missing else set()) | (
        {OVERWRITE, SETTLE} if any(load.writes_at_random for load in missing) else set()
    )
    return [job for job in jobs if (job.name not in done if job.load else job.name in needed)]
