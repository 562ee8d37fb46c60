"""What a run of a load predicts, and a measure of the work that it takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ssdtwin.common.latency import NS_PER_US
from ssdtwin.common.native import ffi, lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import KIB, NS_PER_S
from ssdtwin.validation.readers.points import Direction, Load

# A request of this size takes twice as long to model as a small one.
DOUBLE_COST_BYTES = 32 * KIB
# A load with writes counts as this many times the work of reads alone.
_WRITING_COST = 4
# A p99.9 from fewer requests is mostly chance.
_LEAST_FOR_P999 = 2500
_LATENCY_BIN = np.dtype([("count", np.uint64), ("sum_ns", np.float64)])


@dataclass(frozen=True)
class Prediction:
    """`work` is what it took to make, in the unit of `work_of`."""

    read: Direction
    write: Direction
    notices: tuple[Notice, ...] = ()
    work: int = 0

    @property
    def iops(self) -> float:
        return self.read.iops + self.write.iops


def work_of(load: Load, requests: float) -> int:
    """Roughly how long these take to model, in small reads."""
    return round(requests * (1 + load.bs_bytes / DOUBLE_COST_BYTES) * (1 if load.read_share == 1 else _WRITING_COST))


def _direction(statistics: Any, op: int, span_ns: int) -> Direction:
    count = statistics.counts.requests[op]
    if not count:
        return Direction()
    # The search calls this thousands of times, and a `Histogram` would take as long as the run.
    bins = np.frombuffer(ffi.buffer(statistics.latency[op]), _LATENCY_BIN)
    found = bins[np.searchsorted(bins["count"].cumsum(), [0.5 * count, 0.99 * count, 0.999 * count])]
    p50_us, p99_us, p999_us = map(float, found["sum_ns"] / found["count"] / NS_PER_US)
    mean_us = float(bins["sum_ns"].sum()) / count / NS_PER_US
    return Direction(count * NS_PER_S / span_ns, mean_us, p99_us, p999_us if count >= _LEAST_FOR_P999 else None, p50_us)


def prediction_of(statistics: Any, span_ns: int, work: int) -> Prediction:
    read, write = (_direction(statistics, op, span_ns) for op in (lib.OP_READ, lib.OP_WRITE))
    return Prediction(read, write, work=work)
