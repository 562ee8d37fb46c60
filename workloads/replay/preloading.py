"""Putting on a modelled drive the data that was there before a trace began.

A flash drive answers a read of an address that holds no data without touching its chips. On a fresh or partly used
model, a trace's reads of older data would thus be far too fast. So before the clock starts, every address that the
trace reads before it writes or discards it is given data, unless it has some.
"""

from typing import Any

from ssdtwin.common.native import Job, call, lib
from ssdtwin.device_models.drive import Drive
from ssdtwin.device_models.starting_states import may_have_gaps
from ssdtwin.simulator.results.flash_activity import members_with_dies
from ssdtwin.workloads.replay.pacing import AddressMap, OpenPass, Pacing, paced
from ssdtwin.workloads.replay.packing import page_bytes_of


def preload_first_reads(drive: Drive, open_pass: OpenPass, addresses: AddressMap, job: Job) -> None:
    """Reads the trace once, if the drive may have addresses with no data."""
    if may_have_gaps(drive.profile):
        with paced(open_pass, Pacing(), addresses=addresses) as trace:
            preload_reads_of(trace.source, drive, job)


def preload_reads_of(source: Any, drive: Drive, job: Job) -> None:
    """`source` is a `paced_source`, which this uses up."""
    job.begin("Placing the data that the trace reads")
    for member in members_with_dies(drive.members).values():
        lib.flash_preload_only_gaps(member.pointer)
    call(lib.preload_first_reads, drive.pointer, source, page_bytes_of(drive.profile), job.control)
