"""Measured points as arrays, and the plain facts about a drive that can be read off them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt

from ssdtwin.validation.compare.prediction import Prediction
from ssdtwin.validation.readers.points import Load, Point

Array = npt.NDArray[np.float64]
Mask = npt.NDArray[np.bool_]

US_PER_S = 1e6
# Up to this many requests outstanding, latency is mostly the drive's own.
SHALLOW = 4
METRICS = ("iops", "read_mean_us", "write_mean_us", "read_p99_us", "write_p99_us")


def log_metrics(outcomes: Sequence[Point | Prediction]) -> Array:
    """A row for each of `METRICS`, with NaN for what is not known."""
    rows = [
        (each.iops, each.read.mean_us, each.write.mean_us, each.read.p99_us, each.write.p99_us) for each in outcomes
    ]
    return np.asarray(np.log(np.array([[value or np.nan for value in row] for row in rows])).T)


@dataclass(frozen=True)
class LoadArrays:
    """An element for each load. `region_bytes` is infinite for the whole drive.

    `engine` is an index into `host_sections`, which are a profile's sections for each I/O engine.
    """

    size_bytes: Array
    read_share: Array
    random: Mask
    depth: Array
    jobs: Array
    engine: npt.NDArray[np.int64]
    region_bytes: Array
    known_steady: Mask
    known_filled: Mask
    host_sections: tuple[str, ...]

    @classmethod
    def of(cls, loads: Sequence[Load], other_engines: Sequence[str]) -> Self:
        numbers = {name: number for number, name in enumerate(other_engines, 1)}
        return cls(
            np.array([load.bs_bytes for load in loads], float),
            np.array([load.read_share for load in loads], float),
            np.array([load.random for load in loads]),
            np.array([load.iodepth for load in loads], float),
            np.array([load.numjobs for load in loads], float),
            np.array([numbers.get(load.ioengine or "", 0) for load in loads]),
            np.array([load.region_bytes or np.inf for load in loads], float),
            np.array([load.state == "steady" for load in loads]),
            np.array([load.state == "filled" for load in loads]),
            ("host", *(f"host.engines.{name}" for name in other_engines)),
        )


def engines_by_use(points: Sequence[Point]) -> list[str | None]:
    """The usual I/O engine first. Among equals it is the one that keeps the host least busy, as polling is rare."""
    counts = Counter(point.load.ioengine for point in points)
    least_busy = {name: min(each.cpu_share or 0 for each in points if each.load.ioengine == name) for name in counts}
    ordered = sorted(counts, key=lambda name: (-counts[name], least_busy[name], name or ""))
    return ordered[:1] + [name for name in ordered[1:] if name]


def lone_latency_us(points: Sequence[Point], op: str) -> float | None:
    """The least that a request took without a queue to wait in, among random ones if there are any."""
    share = float(op == "read")
    having = [point for point in points if getattr(point, op).iops and point.load.outstanding <= SHALLOW]
    having = [point for point in having if point.load.random] or having
    times_us = [
        point.cycle_us if point.load.read_share == share else getattr(point, op).mean_us or point.cycle_us
        for point in having
    ]
    return min(times_us, default=None)


def peak_iops(points: Sequence[Point], op: str | None = None) -> float:
    return max((getattr(point, op).iops if op else point.iops for point in points), default=0)


def peak_bytes_per_s(points: Sequence[Point]) -> float:
    """In either direction alone."""
    return max(max(point.read.iops, point.write.iops) * point.load.bs_bytes for point in points)


def levels_off(points: Sequence[Point]) -> bool:
    """Whether some load reached a ceiling, which shows as a request time 3 times the least of its size."""
    times_us = defaultdict(list)
    for point in points:
        times_us[point.load.bs_bytes].append(point.cycle_us)
    return any(max(each) > 3 * min(each) for each in times_us.values())
