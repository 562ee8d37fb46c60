"""Putting on a modelled drive the data that a trace found there."""

from ssdtwin.common.native import Job, call, lib
from ssdtwin.device_models.drive import Drive
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.schemas.flash import FlashProfile
from ssdtwin.simulator.results.flash_activity import members_with_dies
from ssdtwin.workloads.replay.pacing import AddressMap, OpenPass, Pacing, paced
from ssdtwin.workloads.replay.packing import page_bytes_of


def may_have_gaps(profile: Profile) -> bool:
    """Whether some of its addresses may start with no data."""
    return profile.saved is not None or any(
        each.state == "fresh" or (isinstance(each, FlashProfile) and each.used < 1) for each in profile.solid_drives
    )


def preload_first_reads(drive: Drive, open_pass: OpenPass, addresses: AddressMap, job: Job) -> None:
    """Fills the gaps that the trace reads before it writes or discards them. That reads the trace once."""
    if not may_have_gaps(drive.profile):
        return
    job.begin("Placing the data that the trace reads")
    for member in members_with_dies(drive.members).values():
        lib.flash_preload_only_gaps(member.pointer)
    with paced(open_pass, Pacing(), addresses=addresses) as trace:
        call(lib.preload_first_reads, drive.pointer, trace.source, page_bytes_of(drive.profile), job.control)
