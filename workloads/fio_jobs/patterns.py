"""Where the jobs of a file would write if they went on.

A run is usually too short for garbage collection to reach a steady state, so long-run write amplification and the
settled state need the writes that would follow it. Repeating the run's own writes would be wrong for a random job,
which goes on to new addresses. So each job is described as `WritePattern`s, weighted by its share of the bytes written.
A uniform or a sequential job is one pattern. A zoned job has one for each zone, and a zipf or pareto job one for each
band of ranks.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ssdtwin.device_models.long_run import WritePattern
from ssdtwin.workloads.fio_jobs.jobs import TRIM, WRITE
from ssdtwin.workloads.fio_jobs.plan import PlannedJob


@dataclass(frozen=True)
class JobTotals:
    """The bytes that a job wrote and trimmed, by operation, and where its skew is centred."""

    job: PlannedJob
    size_bytes: dict[int, float]
    hottest_slot: int


def _repeats_itself(job: PlannedJob) -> bool:
    """Each pass then writes the same addresses in the same order, as a repeated trace does."""
    load = job.load
    return bool(load["repeats_order"] or (load["repeats_passes"] and job.section.options.amount("loops", 1) > 1))


def _skewed(whole: WritePattern, totals: JobTotals) -> Iterator[WritePattern]:
    """Each part has up to twice the ranks of the one before, so its slots are about equally likely."""
    edges = sorted({0, *(whole.slots >> shift for shift in range(whole.slots.bit_length()))})
    below = [totals.job.section.distribution.share_below(edge, whole.slots) for edge in edges]
    for ranks, (before, after) in zip(pairwise(edges), pairwise(below), strict=True):
        share = whole.share * (after - before)
        yield replace(whole, order="scattered", ranks=range(*ranks), rotation=totals.hottest_slot, share=share)


def _zoned(whole: WritePattern, zones: Sequence[tuple[int, int]]) -> Iterator[WritePattern]:
    for (first_percent, end_percent), requests_percent in Counter(zones).items():
        first, end = whole.slots * first_percent // 100, whole.slots * end_percent // 100
        yield replace(
            whole,
            start_bytes=whole.start_bytes + first * whole.stride_bytes,
            slots=max(end - first, 1),
            share=whole.share * requests_percent / 100,
        )


def _of_job(totals: JobTotals, op: int, share: float) -> Iterator[WritePattern]:
    job, distribution = totals.job, totals.job.section.distribution
    direction = job.section.directions[op]
    mean_bytes = sum(direction.sizes_bytes) / len(direction.sizes_bytes)
    whole = WritePattern(
        "uniform" if direction.random_share else "sequential",
        job.placed.start_bytes,
        slots=direction.slots_in(job.placed.region_bytes),
        stride_bytes=direction.align_bytes,
        run_bytes=min(round(mean_bytes / (direction.random_share or 1)), job.placed.region_bytes),
        share=share,
        phase=job.phase,
        discards=op == TRIM,
    )
    if not direction.random_share or distribution.kind == "uniform":
        yield whole
    elif distribution.kind == "once":
        run_bytes = whole.run_bytes // direction.least_bytes * direction.least_bytes
        slots = job.placed.region_bytes // run_bytes
        order = "permuted" if direction.random_share == 1 else whole.order
        yield replace(whole, order=order, slots=slots, stride_bytes=run_bytes, run_bytes=run_bytes)
    else:
        yield from _zoned(whole, distribution.zones) if distribution.kind == "zoned" else _skewed(whole, totals)


def write_patterns(jobs: Sequence[JobTotals]) -> list[WritePattern]:
    """Empty if every job writes the same addresses in the same order on each pass."""
    writers = [each for each in jobs if each.size_bytes[WRITE]]
    if all(_repeats_itself(each.job) for each in writers):
        return []
    written_bytes = sum(each.size_bytes[WRITE] for each in writers)
    # A trim that is followed by its write changes nothing.
    ops = [(each, WRITE if each.size_bytes[WRITE] else TRIM) for each in jobs]
    return [
        pattern
        for each, op in ops
        if each.size_bytes[op]
        for pattern in _of_job(each, op, each.size_bytes[op] / written_bytes)
        if pattern.share > 0
    ]
