"""When a replay issues its requests, and which of them count."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.native import Callback, call, ffi, lib, new_struct, owned
from ssdtwin.common.units import NS_PER_S
from ssdtwin.traces.reader import TraceInfo, TraceReader

# Requests that are too far out of order arrive at once. More than this share of them would set the p99.9 latency.
_MOST_UNSORTED_SHARE = 0.001


@dataclass(frozen=True)
class Pacing:
    """`iodepth` is for each trace. The warm-up is in the trace's own time, and runs on through repeats."""

    pace: Literal["recorded", "depth", "think"] = "recorded"
    speed: float = 1
    iodepth: int | None = None
    repeat: int = 1
    warm_up_s: float = 0
    warm_up_requests: int = 0
    exact_times: bool = False

    def for_trace(self, info: TraceInfo) -> "Pacing":
        """A trace without times goes one request at a time, as in fio, and not all at once."""
        if info.has_times or self.pace != "recorded" or self.exact_times:
            return self
        if self.speed != 1:
            raise option_error("--speed", f"{info.trace} has no times; set its pace with --iodepth")
        return replace(self, pace="depth", iodepth=1)

    def check_order(self, info: TraceInfo) -> None:
        if self.pace != "depth" and info.unsorted_requests > _MOST_UNSORTED_SHARE * info.requests:
            raise InputError(
                f"{info.trace}: {info.unsorted_requests:,} of its {info.requests:,} requests are too far out of order "
                "to keep their times; sort the file by time, or use --only-device or --iodepth",
                code="unsorted-trace",
            )

    def tick_ns_for(self, info: TraceInfo) -> int | None:
        """The time over which the requests of each recorded time are spread, if they are."""
        return None if self.exact_times or self.pace == "depth" else info.coarse_tick_ns


@dataclass(frozen=True)
class AddressMap:
    """The fields of the C `address_map`. By default it changes nothing."""

    scale: float = 1
    moves: Any = ffi.NULL
    move_count: int = 0
    capacity_bytes: int = 0
    keeps_dies: bool = True
    namespace_start_bytes: int = 0
    namespace_bytes: int = 0


OpenPass = Callable[[int, ExitStack], TraceReader]
"""Opens the trace for the pass of this number, on the stack."""


class PacedTrace:
    """`source` gives the requests of every pass over one trace. `tick_ns` is as `Pacing.tick_ns_for` gives it."""

    def __init__(self, open_pass: OpenPass, pacing: Pacing, tick_ns: int | None, stack: ExitStack) -> None:
        self._open_pass, self._begun, self._stack = open_pass, 0, stack
        self.pacing, self.tick_ns = pacing, tick_ns
        self.source: Any = ffi.NULL
        self._reader: TraceReader
        self._whole_info: TraceInfo | None = None

    def open_next(self, readers: Any) -> bool:
        """Fills in a `trace_pass`."""
        readers.reader = ffi.NULL
        if self._begun == 1:
            self._whole_info = self._reader.info()
        if self._begun < self.pacing.repeat:
            self._stack.close()
            self._reader = self._open_pass(self._begun, self._stack)
            readers.reader = self._reader.pointer
            readers.lookahead = self._open_pass(self._begun, self._stack).pointer if self.tick_ns else ffi.NULL
            self._begun += 1
        return True

    def info(self) -> TraceInfo:
        """What the first pass over the trace has found so far."""
        return self._whole_info or self._reader.info()

    @property
    def facts(self) -> Any:
        """Its `pacer_facts`."""
        return lib.trace_pacer_facts(self.source)


@contextmanager
def paced(
    open_pass: OpenPass,
    pacing: Pacing,
    *,
    addresses: AddressMap | None = None,
    tick_ns: int | None = None,
    seed: int = 0,
    queue: int = -1,
    handle: int = 0,
    reads_only: bool = False,
    writes_zeroes: bool = False,
) -> Iterator[PacedTrace]:
    values = {
        "pace": pacing.pace,
        "depth": pacing.iodepth,
        "speed": pacing.speed,
        "tick_ns": tick_ns,
        "seed": seed,
        "warm_up_ns": round(pacing.warm_up_s * NS_PER_S),
        "warm_up_requests": pacing.warm_up_requests,
        "queue": queue,
        "handle": handle,
        "reads_only": reads_only,
        "writes_zeroes": writes_zeroes,
    }
    settings = new_struct("trace_pacing", values), new_struct("address_map", vars(addresses or AddressMap()))
    with ExitStack() as readers:
        trace, first = PacedTrace(open_pass, pacing, tick_ns, readers), ffi.new("trace_pass *")
        trace.open_next(first)
        with (
            Callback("reopen_function", trace.open_next, False).failures_raised() as reopen,
            owned(call(lib.trace_pacer_open, first, reopen, *settings), lib.trace_pacer_close) as trace.source,
        ):
            yield trace
