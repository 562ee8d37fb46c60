"""What fio says of a job, in whichever format it says it."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ssdtwin.common.errors import InputError

TOTAL_ROW = "All clients"
DEPTH_LEVELS = (1, 2, 4, 8, 16, 32, 64)
UNIFIED = "reads and writes are reported as one; run fio again without unified_rw_reporting"
# The spellings of three percentiles.
P50, P99, P999 = r"50(?:\.0*)?", r"99(?:\.0*)?", r"99\.90*"
# Jobs' rates add up only if the shortest ran for this share of the longest's time.
LEAST_OVERLAP = 0.9
_LARGEST = 2**64
# How much faster than so far a job may have run between two cumulative reports.
_MOST_SPEED_UP = 10


@dataclass(frozen=True)
class Transfers:
    """A job's reads or its writes. `range_us` is the least and the greatest latency."""

    iops: float = 0.0
    total_bytes: float = 0.0
    runtime_ms: float = 0.0
    requests: float | None = None
    mean_us: float | None = None
    p50_us: float | None = None
    p99_us: float | None = None
    p999_us: float | None = None
    range_us: tuple[float, float] = (0.0, 0.0)

    def __bool__(self) -> bool:
        return bool(self.total_bytes and self.runtime_ms)

    @property
    def likely_requests(self) -> float:
        """A format with no count has a rate that fio has rounded down."""
        return self.requests or (self.iops + 0.5) * self.runtime_ms / 1000


@dataclass(frozen=True)
class Job:
    """One entry of a report, which is `members` of fio's jobs. An option that is absent is unknown, and not a default.

    `depth_level` is the commonest step of the depth histogram. `deviation` says why this is not one plain load.
    `flushes` is None if some were made and not counted. `number` is the one in the name of its first member's logs.
    """

    name: str
    group: int
    read: Transfers
    write: Transfers
    options: dict[str, str] = field(default_factory=dict)
    members: int | None = None
    depth_level: int | None = None
    cpu_share: float | None = None
    error: int = 0
    trims: bool = False
    description: str = ""
    host: str = ""
    deviation: str = ""
    guess: str = ""
    is_modelled: bool = False
    why_cached: str = ""
    flushes: float | None = 0
    number: int = 1
    overlaps_all: bool = False

    @property
    def runtime_ms(self) -> float:
        return max(self.read.runtime_ms, self.write.runtime_ms)

    @property
    def iops(self) -> float:
        return self.read.iops + self.write.iops

    @property
    def did_io(self) -> bool:
        return bool(self.read or self.write)


@dataclass(frozen=True)
class DiskCounts:
    """What the kernel counted at one disk over a whole run, for reads and for writes. Requests include those merged."""

    name: str
    requests: tuple[float, float]
    sectors: tuple[float, float] | None = None


@dataclass(frozen=True)
class Report:
    """The jobs of one run, from `line` of the file on."""

    line: int
    jobs: tuple[Job, ...]
    disks: tuple[DiskCounts, ...] = ()


def amount(value: Any, what: str) -> float:
    """A number from fio's output, in which none is negative."""
    try:
        if not isinstance(value, bool) and 0 <= float(value) <= _LARGEST:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{what} is {reprlib.repr(value)} and not a number of 0 or more; use fio's output unchanged")


def total_latency_us(submit_us: float, complete_us: float, total_us: float) -> float | None:
    """From fio's slat, clat and lat, each of which is 0 if it was not recorded.

    Submitting takes much the same time for each request, so its mean also serves beside a median.
    """
    return total_us or (complete_us and submit_us + complete_us) or None


def commonest_level(shares: Sequence[float]) -> int | None:
    return max(zip(shares, DEPTH_LEVELS, strict=False))[1] if any(shares) else None


def _grew_into(earlier: Transfers, later: Transfers) -> bool:
    # During ramp_time fio counts bytes but no latencies, and then it starts again from nothing.
    if not earlier or (earlier.mean_us is None and later.mean_us is not None):
        return True
    added_ms = later.runtime_ms - earlier.runtime_ms
    most_bytes = _MOST_SPEED_UP * earlier.total_bytes / earlier.runtime_ms * (added_ms + 1)
    return (
        added_ms >= 0
        and 0 <= later.total_bytes - earlier.total_bytes <= most_bytes
        and later.range_us[0] <= earlier.range_us[0]
        and later.range_us[1] >= earlier.range_us[1]
    )


def same_jobs(earlier: Report, later: Report) -> bool:
    before, after = ([(job.name, job.group, job.host) for job in report.jobs] for report in (earlier, later))
    return before == after


def continues(earlier: Report, later: Report) -> bool:
    """Whether the totals of `later` can include those of `earlier`, as with --status-interval."""
    return same_jobs(earlier, later) and all(
        not old.error
        and (not old.did_io or (old.depth_level, bool(old.write)) == (new.depth_level, bool(new.write)))
        and _grew_into(old.read, new.read)
        and _grew_into(old.write, new.write)
        for old, new in zip(earlier.jobs, later.jobs, strict=True)
    )
