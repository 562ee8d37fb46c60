"""Lab 6: a made-up trace of four programs, one of which ruins the others' tail."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ssdtwin.common.output import PathLike
from ssdtwin.common.units import KIB, MIB, NS_PER_S
from ssdtwin.device_models.profiles import Profile
from ssdtwin.labs.questions import MarkingContext, Question, choice, is_number, least_of, number
from ssdtwin.labs.variants import Setup, teaching_drive
from ssdtwin.traces.convert import convert_trace
from ssdtwin.workloads.replay.replay import replay
from ssdtwin.workloads.replay.results import ReplayResult

_DURATION_S = 10
_REGION_BYTES = 768 * MIB
_OTHERS = ("indexer", "reporter", "updater")
_PARTS = ("queue", "channel", "flash", "gc")
_CURES: dict[str, dict[str, Any]] = {
    "more-channels": {"geometry.channels": 8},
    "faster-reads": {"timing.read": "25us"},
    "paced-collection": {"ftl.gc_paced": True},
    "read-priority": {"flash.read_priority": True},
    "suspension": {"flash.suspension": "program-and-erase"},
}


class Variant(Setup):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.processes = ("database", *_OTHERS)
        self.cures = {name: dict(changes) for name, changes in _CURES.items()}
        self._writer, self._scanner, self._poller = (_OTHERS[at] for at in np.argsort(self._shares("roles", 3)))
        early_s, late_s = (first + self._pick(f"start {first}", range(20)) / 10 for first in (1, 5.5))
        self._writes_from_s, self._scan_from_s = self._pick("order", ((early_s, late_s), (late_s, early_s)))

    def drive(self, changes: Mapping[str, Any] | None = None) -> Profile:
        """4 channels of 4 dies, aged by random writes. `changes` are keys of a profile."""
        shape = {"geometry.channels": 4, "geometry.dies": 4, "geometry.blocks": 256, "geometry.pages": 64}
        return teaching_drive(shape, {"ftl.overprovisioning": 0.25, "host.queue_depth": 256}, changes, state="steady")

    def _random(self, name: str, op: str, size_bytes: int, iops: int, from_s: float, for_s: float) -> pd.DataFrame:
        count = round(iops * for_s)
        offsets = (self._shares(f"{name} offsets", count) * (_REGION_BYTES // size_bytes)).astype(np.int64) * size_bytes
        return _requests(name, op, from_s + for_s * np.sort(self._shares(f"{name} times", count)), offsets, size_bytes)

    def _trace(self) -> pd.DataFrame:
        steps = np.arange(self._pick("scan", range(2000, 3001, 100)))
        programs = [
            self._random("database", "read", 8 * KIB, self._pick("reads", range(1500, 2501, 50)), 0, _DURATION_S),
            self._random(self._poller, "read", 4 * KIB, self._pick("polls", range(100, 501, 50)), 0, _DURATION_S),
            self._random(
                self._writer, "write", 4 * KIB, self._pick("writes", range(1000, 2001, 50)), self._writes_from_s, 1
            ),
            _requests(self._scanner, "read", self._scan_from_s + steps / 1500, steps * 128 * KIB, 128 * KIB),
        ]
        trace = pd.concat(programs).sort_values("time_ns", kind="stable", ignore_index=True)
        return trace.assign(time_ns=trace.time_ns - trace.time_ns[0])

    def write_trace(self, path: PathLike) -> None:
        """As a binary blktrace."""
        convert_trace(self._trace(), "blktrace", path)


def _requests(name: str, op: str, times_s: NDArray[Any], offsets: NDArray[Any], size_bytes: int) -> pd.DataFrame:
    columns = {"time_ns": (times_s * NS_PER_S).astype(np.int64), "op": op, "offset_bytes": offsets}
    return pd.DataFrame(columns | {"size_bytes": size_bytes, "process": name})


def questions(setup: Variant, _context: MarkingContext) -> Iterator[Question]:
    trace = cache(setup._trace)

    @cache
    def replayed(without: str | None = None, cure: str | None = None) -> ReplayResult:
        return replay(trace()[trace().process != without], setup.drive(_CURES[cure] if cure else None))

    def read_p99_us(without: str | None = None, cure: str | None = None) -> float:
        return replayed(without, cure).latency_us_by_op["read"].p99

    def start_fault(start_s: Any) -> str | None:
        if not is_number(start_s):
            return "is not a number"
        first_s = trace().time_ns[trace().op == "write"].min() / NS_PER_S
        return "is over 0.1 s out" if abs(start_s - first_s) > 0.1 else None

    yield number(
        "write_percent",
        lambda: 100 * (trace().op == "write").mean(),
        0.03,
        "Count requests and not bytes, and give a percentage.",
    )
    yield choice(
        "most_bytes",
        setup.processes,
        lambda: [str(trace().groupby("process").size_bytes.sum().idxmax())],
        "Sum `size_bytes` for each process. The one with the most requests need not move the most.",
    )
    yield Question("writes_start_s", start_fault, "Take the least `time_ns` among the writes, in seconds.")
    yield number("read_p99_us", read_p99_us, 0.03, "Take the reads alone, from `latency_us_by_op`.")
    yield choice(
        "tail_part",
        _PARTS,
        lambda: [max(_PARTS, key=replayed().slowest_parts_us.__getitem__)],
        "Look at the parts of the slowest 1% of the reads, and not at the mean of all.",
    )
    yield choice(
        "culprit",
        _OTHERS,
        lambda: least_of({name: read_p99_us(without=name) for name in _OTHERS}),
        "Replay the trace without each in turn. What does a die do before it can take a write?",
    )
    yield choice(
        "cure",
        tuple(_CURES),
        lambda: least_of({name: read_p99_us(cure=name) for name in _CURES}),
        "Replay with each of `setup.cures`, and compare the reads' p99.",
    )
    yield number(
        "cured_p99_us",
        lambda: min(read_p99_us(cure=name) for name in _CURES),
        0.03,
        "It is the reads' p99 with the best cure, in microseconds.",
    )
