"""What a model does under the loads of fio's results, once it has settled.

A real measurement runs for seconds or minutes, and to model all of it would be slow. So each load gets a short run that
is arranged to give the long-run rate. The drive starts in the state that the load was measured in. Writes go on until
the write cache stops filling, and a warm-up follows. The measured part is then a number of requests, which is raised
for writes so that it spans many rounds of programs or of garbage collection.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ssdtwin.common.errors import InputError
from ssdtwin.common.latency import NS_PER_US
from ssdtwin.common.native import Job, ffi, lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import KIB, NS_PER_S, divide_up, format_size
from ssdtwin.device_models.drive import Drive, behind_host, open_drive
from ssdtwin.device_models.profiles import Profile, as_measured
from ssdtwin.device_models.schemas.base import AGED_STATES
from ssdtwin.device_models.schemas.flash import FlashProfile
from ssdtwin.simulator.drivers.driver import Driver
from ssdtwin.simulator.results.assumptions import Demand, Shape, assumption_notices
from ssdtwin.validation.readers.points import Direction, Load
from ssdtwin.workloads.synthetic.run import open_sources

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

# A request of this size takes twice as long to model as a small one.
_DOUBLE_COST_BYTES = 32 * KIB
# A load with writes counts as this many times the work of reads alone.
_WRITING_COST = 3
# At full effort, a run measures this many small requests. Large ones are fewer, down to the second number.
_REQUESTS, _LEAST_REQUESTS = 24_000, 1200
# Dies finish their programs in waves. A run spans this many, or this many blocks a die if GC stalls for whole blocks.
_WAVES, _COLLECTIONS = 30, 4
# To do so it may be at most this many times its usual length.
_MOST_STRETCH = 16
# The cache has settled once it keeps under this share of what is written. Filling stops after this many times its size.
_SETTLED_GROWTH, _MOST_CACHE_FILLS = 0.01, 12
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


def in_parallel(work: Callable[[ItemT], ResultT], items: Sequence[ItemT]) -> list[ResultT]:
    """The results in order, whatever the number of cores."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(work, items))


def _wave_bytes(profile: Profile, effort: float) -> float:
    """How much must be written for the rate to be an average over the dies' programs and collections."""
    total_bytes = 0.0
    for drive in (each for each in profile.drives if isinstance(each, FlashProfile)):
        shape = drive.geometry
        planes = shape.planes if drive.flash.multi_plane else 1
        wave_bytes = shape.channels * shape.packages * shape.dies * planes * shape.page_bytes
        stalls = drive.state in AGED_STATES and not drive.ftl.gc_paced
        total_bytes += wave_bytes * (_COLLECTIONS * shape.pages if stalls else _WAVES) * effort**0.5
    return total_bytes


def _measured_requests(load: Load, effort: float, wave_bytes: float = 0) -> int:
    """Whole rounds of the depth, so that requests that finish together are not cut in two."""
    usual = effort * max(_REQUESTS / (1 + load.bs_bytes / _DOUBLE_COST_BYTES), _LEAST_REQUESTS)
    for_waves = wave_bytes / load.bs_bytes / (1 - load.read_share) if load.read_share < 1 else 0
    wanted = max(usual, min(for_waves, _MOST_STRETCH * usual * (1 - load.read_share)))
    return max(divide_up(round(wanted), load.outstanding), round(2 + 6 * effort)) * load.outstanding


def _work(load: Load, requests: int) -> float:
    return requests * (1 + load.bs_bytes / _DOUBLE_COST_BYTES) * (1 if load.read_share == 1 else _WRITING_COST)


def work_of(load: Load, effort: float) -> float:
    """Roughly how long a prediction takes, in small reads, on a drive with few dies and a small cache."""
    return _work(load, _measured_requests(load, effort) + 3 * load.outstanding)


def _sources(load: Load, drive: Drive, seed: int, stack: ExitStack) -> list[Any]:
    capacity_bytes = drive.profile.capacity_bytes or 0
    if load.bs_bytes > capacity_bytes:
        raise InputError(f"{drive.profile.name}: is too small for requests of {format_size(load.bs_bytes)}")
    blocks = max(min(load.region_bytes or capacity_bytes, capacity_bytes) // load.bs_bytes, 1)
    described = {
        "random": load.random,
        "read_share": load.read_share,
        "other_op": "write",
        "block_bytes": load.bs_bytes,
        "region_blocks": blocks,
        "requests": 2**62,
    }
    # Jobs that all began at one address would find each other's data in the cache.
    return open_sources(described, [blocks * number // load.numjobs for number in range(load.numjobs)], seed, stack)


def _fill_the_cache(driver: Driver, drive: Drive, sources: list[Any], load: Load, most_requests: int) -> None:
    """Writes until the data that waits in the cache has twice failed to grow."""
    cache_bytes = sum(each.cache.size_bytes for each in drive.profile.drives)
    if not cache_bytes or load.read_share == 1:
        return
    each_bytes = load.bs_bytes * (1 - load.read_share)
    requests = max(min(round(cache_bytes / 2 / each_bytes), most_requests // 4), load.outstanding)
    step_bytes = (requests + load.outstanding) * each_bytes

    def settled_bytes() -> int:
        return sum(member.counters()["host_bytes_settled"] for member in drive.members)

    before_bytes, most_held_bytes, calm_steps = settled_bytes(), 0.0, 0
    for step in range(1, 2 + int(_MOST_CACHE_FILLS * cache_bytes / step_bytes)):
        driver.steadily(sources, load.iodepth, requests, 0, not load.random)
        held_bytes = step * step_bytes - (settled_bytes() - before_bytes)
        calm_steps = 0 if held_bytes > most_held_bytes + _SETTLED_GROWTH * step_bytes else calm_steps + 1
        most_held_bytes = max(most_held_bytes, held_bytes)
        if calm_steps == 2 or held_bytes > 0.9 * cache_bytes:
            return


def _direction(statistics: Any, op: int, span_ns: int) -> Direction:
    count = statistics.counts.requests[op]
    if not count:
        return Direction()
    # The search calls this thousands of times, and a `Histogram` would take as long as the run.
    bins = np.frombuffer(ffi.buffer(statistics.latency[op]), _LATENCY_BIN)
    tail = bins[np.searchsorted(bins["count"].cumsum(), 0.99 * count)]
    mean_ns, p99_ns = bins["sum_ns"].sum() / count, tail["sum_ns"] / tail["count"]
    return Direction(count * NS_PER_S / span_ns, float(mean_ns) / NS_PER_US, float(p99_ns) / NS_PER_US)


def _notices(drive: Drive, load: Load) -> Iterator[Notice]:
    shares = {"read": load.read_share, "write": 1 - load.read_share}
    sizes = {op: float(load.bs_bytes) for op, share in shares.items() if share}
    yield from assumption_notices(drive.profile, Demand(sizes, load.outstanding, Shape(load.random, load.numjobs)))
    if load.read_share < 1 and any(each.counters().get("slc_pages_programmed") for each in drive.members):
        yield Notice(
            "slc-cache-not-filled", "the model's writes went to its SLC cache, which a long real run may have filled"
        )


def _run(bare: Drive, load: Load, seed: int, job: Job, effort: float) -> Prediction:
    with behind_host(bare, load.ioengine) as drive, ExitStack() as stack:
        sources, driver = _sources(load, drive, seed, stack), Driver(drive, job, -1)
        measured = _measured_requests(load, effort, _wave_bytes(drive.profile, effort))
        _fill_the_cache(driver, drive, sources, load, measured)
        ahead_bytes = 0 if load.random else max(each.cache.read_ahead_bytes for each in drive.profile.drives)
        warm_up = max(2 * load.outstanding, measured // 8, load.numjobs * ahead_bytes // load.bs_bytes)
        span_ns = driver.steadily(sources, load.iodepth, warm_up, measured, not load.random)
        if not span_ns:
            raise InputError(f"{drive.profile.name}: takes no time for {load}; name a drive with timings")
        read, write = (_direction(driver.statistics, op, span_ns) for op in (lib.OP_READ, lib.OP_WRITE))
        return Prediction(read, write, tuple(_notices(drive, load)), round(_work(load, driver.steady_requests)))


def _is_aged(profile: Profile) -> bool:
    return any(isinstance(each, FlashProfile) and each.state in AGED_STATES for each in profile.drives)


def _batches(profile: Profile, loads: Sequence[Load]) -> list[tuple[Profile, list[Load]]]:
    """Each load has a drive of its own, except that ageing takes time, so one aged drive takes all, reads first."""
    alone: list[tuple[Profile, list[Load]]] = []
    aged: dict[str | None, tuple[Profile, list[Load]]] = {}
    for load in sorted(dict.fromkeys(loads), key=lambda load: (-load.read_share, not load.random)):
        start = as_measured(profile, load.writes_at_random, load.state)
        if _is_aged(start):
            aged.setdefault(start.state, (start, []))[1].append(load)
        else:
            alone.append((start, [load]))
    return [*aged.values(), *alone]


def predict(
    profile: Profile,
    loads: Sequence[Load],
    seed: int,
    job: Job,
    *,
    effort: float = 1,
    parallel: bool = True,
    on_done: Callable[[Load], None] = lambda _load: None,
) -> list[Prediction]:
    """Call it inside `job.run`.

    `effort` scales the length of the runs; at 1, the noise in a rate is about 1%. A load that is listed twice is run,
    and given to `on_done`, once.
    """
    if profile.settings is None:
        raise InputError(
            "--device null takes no time, so it predicts nothing; name a modelled drive", option="--device"
        )

    def run_batch(batch: tuple[Profile, list[Load]]) -> dict[Load, Prediction]:
        predictions = {}
        with open_drive(batch[0], seed, job, with_host_cpu=False) as drive:
            for turn, load in enumerate(batch[1]):
                predictions[load] = _run(drive, load, drive.load_seed ^ turn, job, effort)
                on_done(load)
        return predictions

    batches = _batches(profile, loads)
    done = in_parallel(run_batch, batches) if parallel else map(run_batch, batches)
    found = {load: prediction for batch in done for load, prediction in batch.items()}
    return [found[load] for load in loads]
