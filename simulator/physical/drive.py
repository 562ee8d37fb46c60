"""A physical file or block device, opened so that a driver can feed it like a model."""

import os
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from ssdtwin.common.native import Job, call, ffi, lib, owned
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import MIB, NS_PER_S, format_count, format_size, format_time
from ssdtwin.simulator.physical.block_devices import IoCounts
from ssdtwin.simulator.physical.direct_io import DirectIoCheck, descriptor_path, unfit_extent
from ssdtwin.simulator.physical.targets import Target, direct_io_check_of, opened
from ssdtwin.simulator.seam.backends import IO_ENGINE_NAMES, IO_ENGINES

# Requests that were issued late by this share of their mean latency get a notice.
_NOTABLE_LATENESS = 0.05


@dataclass(frozen=True)
class RealDrive:
    name: str
    target: Target
    pointer: Any
    io_check: DirectIoCheck
    members: tuple[()] = ()

    def uncounted(self) -> nullcontext[None]:
        return nullcontext()

    @property
    def io_engine(self) -> str:
        return IO_ENGINE_NAMES[lib.real_device_facts(self.pointer).io_engine]

    def notices(self, mean_latency_ns: float) -> Iterator[Notice]:
        facts = lib.real_device_facts(self.pointer)
        yield from self.target.notices
        yield from self.io_check.notices
        if self.target.kind != "block device":
            yield Notice(
                "file-system-included",
                f"the requests went to a {self.target.kind}, so the times include its file system",
            )
        if facts.widened:
            block = format_size(self.target.block_bytes)
            yield Notice(
                "requests-widened",
                f"{format_count(facts.widened, 'request')} had to be widened to whole blocks of {block}",
            )
        if facts.discards_refused:
            yield Notice(
                "discards-refused", f"the target takes no discards, so {facts.discards_refused:,} of them did nothing"
            )
        late_ns = facts.late_sum_ns / max(facts.requests, 1)
        if late_ns > _NOTABLE_LATENESS * mean_latency_ns:
            yield Notice(
                "issued-late",
                f"this machine issued the requests {format_time(late_ns / NS_PER_S)} late on average, which their "
                "latency includes",
            )


def _fill(descriptor: int, size_bytes: int, seed: int, job: Job) -> None:
    """A read of space that was never written would not reach the drive."""
    job.begin("Filling the target")
    data = random.Random(seed).randbytes(MIB)
    for offset_bytes in range(0, size_bytes, MIB):
        call(lib.job_continues, job.control)
        lib.job_set_progress(job.control, offset_bytes, size_bytes)
        if os.pwrite(descriptor, data, offset_bytes) < MIB:
            raise OSError("cannot fill the target; the disk may be full")
    os.fsync(descriptor)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def open_real_drive(
    name: str, target: Target, keep: Sequence[PathLike], io_engine: str | None, seed: int, job: Job
) -> Iterator[RealDrive]:
    """`keep` are files that the target must not hold."""
    kind = IO_ENGINES[io_engine]
    with opened(target, keep) as claimed:
        if target.kind == "scratch file" or (
            not target.read_only and unfit_extent(descriptor_path(claimed), target.size_bytes)
        ):
            _fill(claimed, target.size_bytes, seed, job)
        io_check = direct_io_check_of(target, claimed)
        flags = os.O_DIRECT | (os.O_RDONLY if target.read_only else os.O_RDWR)
        with owned(os.open(descriptor_path(claimed), flags), os.close) as descriptor:
            path = ffi.new("char[]", os.fsencode(target.path))
            is_device = target.kind == "block device"
            native = ffi.new(
                "real_target *", [descriptor, path, is_device, target.size_bytes, target.block_bytes, kind, seed]
            )
            with owned(call(lib.real_device_open, native, job.control), lib.device_close) as pointer:
                before = IoCounts.now()
                yield RealDrive(name, target, pointer, io_check)
                facts = lib.real_device_facts(pointer)
                read_bytes, written_bytes = facts.moved_bytes
                # What was discarded from a file is a hole, and is rightly read without the drive.
                io_check.check(before, 0 if facts.discards else read_bytes, written_bytes)
