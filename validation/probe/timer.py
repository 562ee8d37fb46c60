"""Timing pairs of reads on the seam."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ssdtwin.common.native import Job, call, ffi, lib, owned
from ssdtwin.validation.probe.levels import Integers, Times
from ssdtwin.validation.probe.sources import MOST_SPAN_BYTES, Source


class OutOfTimeError(Exception):
    pass


class PairTimer:
    """Its offsets count from the start of the longest part of the file that is in one piece on the drive."""

    def __init__(self, pointer: Any, sector_bytes: int, job: Job, random: np.random.Generator) -> None:
        run = lib.pair_timer_longest_run(pointer)
        self.span_bytes: int = min(run.size_bytes, MOST_SPAN_BYTES)
        self.drive_offset_bytes: int = run.drive_offset_bytes
        self.sector_bytes, self.job, self.random = sector_bytes, job, random
        self.pairs = 0
        self._pointer, self._file_offset_bytes = pointer, run.file_offset_bytes

    def time_ns(self, one_bytes: Integers, other_bytes: Integers, read_bytes: int) -> Times:
        """How long each pair takes. The order is shuffled, so that a drift in speed cannot look like a pattern."""
        order = self.random.permutation(one_bytes.size)
        # The higher read goes first, or else neighbours would wake the drive's read-ahead.
        first_bytes, second_bytes = (
            (pick(one_bytes, other_bytes).ravel()[order] + self._file_offset_bytes).astype(np.uint64)
            for pick in (np.maximum, np.minimum)
        )
        elapsed_ns = np.empty(order.size, np.int64)
        batch = {
            "first_bytes": ffi.from_buffer("uint64_t[]", first_bytes),
            "second_bytes": ffi.from_buffer("uint64_t[]", second_bytes),
            "count": order.size,
            "read_bytes": read_bytes,
            "elapsed_ns": ffi.from_buffer("int64_t[]", elapsed_ns),
        }
        timed = call(lib.pair_timer_run, self._pointer, ffi.new("pair_batch *", batch), self.job.control)
        self.pairs += timed
        if timed < order.size:
            raise OutOfTimeError
        times_ns = np.empty(order.size)
        times_ns[order] = elapsed_ns
        return times_ns.reshape(one_bytes.shape)


@contextmanager
def open_timer(seam: Any, source: Source, limit_ns: int, job: Job, seed: int) -> Iterator[PairTimer]:
    with owned(call(lib.pair_timer_open, seam, os.fsencode(source.path), limit_ns), lib.pair_timer_close) as pointer:
        yield PairTimer(pointer, source.sector_bytes, job, np.random.default_rng(seed))
