"""When a replay issues its requests, and which of them count."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from ssdtwin.common.errors import InputError, check_integer
from ssdtwin.common.native import Callback, call, ffi, lib, new_struct, owned
from ssdtwin.common.units import LONGEST_TIME_NS, NS_PER_S, Quantity, parse_option, parse_time_ns
from ssdtwin.traces.reader import TraceInfo, TraceReader

_MOST_SPEED = 1e9


@dataclass(frozen=True)
class Pacing:
    """`iodepth` is for each trace. The warm-up is in the trace's own time, and runs on through repeats."""

    pace: Literal["recorded", "depth", "think"] = "recorded"
    speed: float = 1
    iodepth: int | None = None
    repeat: int = 1
    warm_up_s: float = 0
    warm_up_requests: int = 0


def pacing_of(
    speed: float | None,
    iodepth: int | None,
    think: bool,
    repeat: int,
    warm_up: Quantity | None,
    warm_up_requests: int | None,
) -> Pacing:
    if iodepth is not None and (think or speed is not None):
        raise InputError(
            f"--iodepth ignores the recorded times, and {'--think' if think else '--speed'} uses them; give one"
        )
    if speed is not None and not 1 / _MOST_SPEED <= speed <= _MOST_SPEED:
        raise InputError(f"--speed: {speed} is not a factor from 1e-9 to 1e9; 2 replays twice as fast")
    if warm_up is not None and warm_up_requests is not None:
        raise InputError("--warm-up and --warm-up-requests both end the warm-up; give one")
    warm_up_ns = 0 if warm_up is None else parse_option("--warm-up", parse_time_ns, warm_up)
    if warm_up_ns > LONGEST_TIME_NS:
        raise InputError(f"--warm-up: {warm_up!r} is over the limit of 30 years")
    return Pacing(
        "think" if think else "recorded" if iodepth is None else "depth",
        1 if speed is None else float(speed),
        None if iodepth is None else check_integer("--iodepth", iodepth, 1, 65536),
        check_integer("--repeat", repeat, 1, 1_000_000),
        warm_up_ns / NS_PER_S,
        check_integer("--warm-up-requests", warm_up_requests or 0, 0, 2**62),
    )


OpenPass = Callable[[int, ExitStack], TraceReader]
"""Opens the trace for the pass of this number, on the stack."""


class PacedTrace:
    """`source` gives the requests of every pass over one trace."""

    def __init__(self, open_pass: OpenPass, passes: int, stack: ExitStack) -> None:
        self._open_pass, self._passes, self._begun, self._stack = open_pass, passes, 1, stack
        self.reader = open_pass(0, stack)
        self.source: Any = ffi.NULL

    def reopen(self, reader: Any) -> bool:
        reader[0] = ffi.NULL
        if self._begun < self._passes:
            self._stack.close()
            self.reader = self._open_pass(self._begun, self._stack)
            reader[0] = self.reader.pointer
            self._begun += 1
        return True

    def info(self) -> TraceInfo:
        """Of one pass."""
        return self.reader.info()

    @property
    def untimed(self) -> int:
        return int(lib.trace_pacer_facts(self.source).untimed)

    @property
    def left_out(self) -> int:
        return int(lib.trace_pacer_facts(self.source).left_out)


@contextmanager
def paced(
    open_pass: OpenPass, pacing: Pacing, *, offset_scale: float = 1, queue: int = -1, reads_only: bool = False
) -> Iterator[PacedTrace]:
    values = {
        "pace": pacing.pace,
        "depth": pacing.iodepth,
        "speed": pacing.speed,
        "offset_scale": offset_scale,
        "warm_up_ns": round(pacing.warm_up_s * NS_PER_S),
        "warm_up_requests": pacing.warm_up_requests,
        "queue": queue,
        "reads_only": reads_only,
    }
    with ExitStack() as readers:
        trace = PacedTrace(open_pass, pacing.repeat, readers)
        with Callback("reopen_function", trace.reopen, False).failures_raised() as reopen:
            opened = call(lib.trace_pacer_open, trace.reader.pointer, reopen, new_struct("trace_pacing", values))
            with owned(opened, lib.trace_pacer_close) as trace.source:
                yield trace
