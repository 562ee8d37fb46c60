"""When each operator of a query was at work.

A log of every time that a worker enters or leaves an operator would grow with the query. So the engine keeps two sums
for each bin of time: the arrivals less the departures, and the same for their times (`operator_activity` in query.h).
The worker time spent in an operator up to the start of a bin, T, is T times the workers then present, less the sum of
those times. Its difference between two bins, divided by the time between them, is the mean number of workers.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from ssdtwin.common.native import ffi, lib
from ssdtwin.common.units import NS_PER_S


@dataclass(frozen=True)
class Activity:
    """For each operator and each step of time, the mean number of workers that ran it or waited in it."""

    edges_s: tuple[float, ...]
    workers: tuple[tuple[float, ...], ...]


def new_activity_records(operators: int) -> Any:
    """Make and read these while no back end is open, since a physical one would count that as the query's CPU time."""
    return ffi.new("operator_activity[]", operators)


def read_activity(records: Any, elapsed_ns: int) -> Activity:
    """In up to 128 steps, each as wide as the engine's bins are at the end of the query."""
    step_ns = 1 << max(elapsed_ns.bit_length() - 1 - lib.ACTIVITY_BITS, 0)
    edges_ns = [*range(0, elapsed_ns, step_ns), elapsed_ns]
    bins_before = [*map(lib.activity_bin_of, edges_ns[:-1]), lib.activity_bin_of(elapsed_ns) + 1]
    workers = []
    for record in records:
        present = list(accumulate(ffi.unpack(record.arrivals, bins_before[-1]), initial=0))
        moments_ns = list(accumulate(ffi.unpack(record.moments_ns, bins_before[-1]), initial=0))
        spent_ns = [(edge, edge * present[at] - moments_ns[at]) for edge, at in zip(edges_ns, bins_before, strict=True)]
        workers.append(tuple((after - before) / (end - start) for (start, before), (end, after) in pairwise(spent_ns)))
    return Activity(tuple(edge / NS_PER_S for edge in edges_ns), tuple(workers))
