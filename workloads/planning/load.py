"""The traces of a plan: read once, with what their arrival times say about the load."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ssdtwin.common.errors import InputError
from ssdtwin.common.native import Job, call, ffi
from ssdtwin.common.units import GIB, KIB, MIB, divide_up
from ssdtwin.device_models.profiles import Profile
from ssdtwin.traces.files import Snapshot, TraceFiles, find_traces
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.reader import TraceInfo, TraceReader, open_trace
from ssdtwin.traces.snapshots import take_snapshot
from ssdtwin.workloads.planning.options import PlanningOptions
from ssdtwin.workloads.replay.handles import tenant_handles
from ssdtwin.workloads.replay.pacing import AddressMap, OpenPass, PacedTrace, Pacing, paced
from ssdtwin.workloads.replay.placement import Placement, place

# A short trace is repeated until it has so many requests, so that queues and caches have time to fill.
_ENOUGH_REQUESTS = 20_000
_BYTES_LIKE_A_REQUEST = 32 * KIB
_MOST_PASSES = 200
_LONGEST_STEP_BYTES = 4 * GIB
_MOST_KEPT_ARRIVALS = 2**22
_BATCH = 256


@dataclass(frozen=True)
class Traces:
    """`pacing` has the number of passes that a run makes. With `moves_on`, each lies after the one before."""

    snapshots: Sequence[Snapshot]
    placement: Placement
    pacing: Pacing
    seed: int
    moves_on: bool = False

    @property
    def infos(self) -> list[TraceInfo]:
        return [each.info for each in self.snapshots]

    def total(self, count: str) -> int:
        """Of one pass."""
        return sum(getattr(info, count) for info in self.infos)

    @property
    def work(self) -> float:
        """The requests of one pass, where a large one counts as several."""
        return self.total("requests") + (self.total("bytes_read") + self.total("bytes_written")) / _BYTES_LIKE_A_REQUEST

    def lengthened(self, work: float) -> "Traces":
        return replace(self, pacing=replace(self.pacing, repeat=min(math.ceil(work / self.work), _MOST_PASSES)))

    def openers(self, job: Job) -> list[OpenPass]:
        def open_pass(files: TraceFiles, bases: dict[int, int], number: int, stack: ExitStack) -> TraceReader:
            bases = {device: base_bytes + number * step_bytes for device, base_bytes in bases.items()}
            return stack.enter_context(open_trace(files, options, job, device_bases=bases))

        step_bytes = divide_up(min(self.placement.span_bytes, _LONGEST_STEP_BYTES), MIB) * MIB if self.moves_on else 0
        options, found = TraceOptions(), find_traces(self.snapshots)  # type: ignore[arg-type]
        return [partial(open_pass, *each) for each in zip(found, self.placement.bases, strict=True)]

    def at_speed(
        self, speed: float, addresses: AddressMap, job: Job, stack: ExitStack, drive: Profile | None = None
    ) -> Iterator[PacedTrace]:
        """As `replay --speed` paces them."""
        pacing, handles = replace(self.pacing, speed=speed), tenant_handles(self.infos, drive)
        for tenant, (opener, info) in enumerate(zip(self.openers(job), self.infos, strict=True)):
            queue, tick_ns = tenant if self.snapshots[1:] else -1, pacing.tick_ns_for(info)
            yield stack.enter_context(
                paced(
                    opener,
                    pacing,
                    addresses=addresses,
                    tick_ns=tick_ns,
                    seed=self.seed,
                    queue=queue,
                    handle=handles[tenant],
                )
            )


@dataclass(frozen=True)
class Arrivals:
    """`span_ns` is how long all the passes take to arrive. `gaps_ns` are those between the first requests."""

    span_ns: float
    gaps_ns: NDArray[np.int64]

    def pause_share(self, least_ns: float) -> float:
        """The share of the time in which no request has come for `least_ns`."""
        pauses_ns = self.gaps_ns[self.gaps_ns > least_ns]
        return float((pauses_ns - least_ns).sum() / max(self.gaps_ns.sum(), 1))


def _no_times(name: str) -> InputError:
    return InputError(
        f"{name}: its requests have no times, or all the same one, so it has no load to meet or multiply; capture it "
        "with times, or compare the drives' throughput with `sweep --vary device=A,B -- replay TRACE --iodepth N`",
        code="no-times",
    )


def read_traces(found: Sequence[TraceFiles], options: PlanningOptions, folder: Path, job: Job) -> Traces:
    snapshots = [take_snapshot(each, options, folder / str(at), job) for at, each in enumerate(found)]
    pacing = Pacing(exact_times=options.exact_times)
    infos = [each.info for each in snapshots]
    for info in infos:
        if not info.has_times:
            raise _no_times(info.trace)
        pacing.check_order(info)
    return Traces(snapshots, place(infos, options.overlap), pacing, options.seed).lengthened(_ENOUGH_REQUESTS)


def _times_ns(trace: PacedTrace) -> Iterator[NDArray[np.int64]]:
    batch = ffi.new("paced_request[]", _BATCH)
    first_ns, stride = ffi.offsetof("paced_request", "request", "time_ns"), ffi.sizeof("paced_request")
    times_ns: NDArray[np.int64] = np.ndarray(_BATCH, np.int64, ffi.buffer(batch), first_ns, (stride,))
    while count := call(trace.source.fill, trace.source, batch, _BATCH):
        yield times_ns[:count].copy()


def find_arrivals(traces: Traces, job: Job) -> Arrivals:
    """From the paced requests, since a coarse clock's are spread, and passes have a gap between them."""
    kept: list[NDArray[np.int64]] = []
    span_ns, known_until_ns = 0.0, math.inf
    with ExitStack() as stack:
        for trace, info in zip(traces.at_speed(1, AddressMap(), job, stack), traces.infos, strict=True):
            requests = last_ns = 0
            for times_ns in _times_ns(trace):
                if requests < _MOST_KEPT_ARRIVALS // len(traces.snapshots):
                    kept.append(times_ns)
                else:
                    known_until_ns = min(known_until_ns, last_ns)
                requests, last_ns = requests + len(times_ns), int(times_ns[-1])
            if not (info.duration_s or trace.tick_ns):
                raise _no_times(info.trace)
            span_ns = max(span_ns, last_ns * requests / max(requests - 1, 1))
    merged_ns = np.sort(np.concatenate(kept))
    return Arrivals(span_ns, np.diff(merged_ns[merged_ns <= known_until_ns]))
