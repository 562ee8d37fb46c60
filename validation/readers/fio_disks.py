"""Whether a run's requests reached a drive, or were answered by a cache.

fio prints the kernel's counts for the disks under its files. If those are well short of what the jobs asked for,
something above the drive answered. Every uncertainty is settled in the run's favour, and a run whose counts cannot be
trusted is not judged.
"""

from collections.abc import Sequence
from dataclasses import replace

from ssdtwin.common.units import SECTOR_BYTES
from ssdtwin.simulator.physical.direct_io import LEAST_REACHED_PERCENT
from ssdtwin.validation.readers.fio_jobs import DiskCounts, Job, Report
from ssdtwin.validation.readers.fio_options import is_raw, is_set, why_cached

# fio samples the counts every 250 ms, and misses what comes after the last sample. This allows for a late one too.
_UNSAMPLED_MS = 500
# A job that kept its core this busy is taken never to have waited for a drive.
_NEVER_WAITED = 0.9


def _can_be_judged(job: Job) -> bool:
    """Direct I/O on a block device always reaches it, and a client's disks are not told apart."""
    is_counted = "disk_util" not in job.options or is_set(job.options, "disk_util")
    on_a_device = job.options.get("filename", "").startswith("/dev/")
    return is_counted and not (job.host or on_a_device or is_raw(job.options) or why_cached(job.options))


def _place(job: Job) -> tuple[str, str]:
    return job.options.get("directory", ""), job.options.get("filename", "").rpartition("/")[0]


def _keep_no_counts(disks: Sequence[DiskCounts], jobs: Sequence[Job]) -> bool:
    """An NVMe drive may count nothing, with multipath or iostats=0, and only JSON says whether it was named directly.

    Nor is a read of a hole counted, but that never waits.
    """
    may_be_silent = all(disk.name.startswith("nvme") for disk in disks) or "direct" not in jobs[0].options
    waited = all((job.cpu_share or 0) < _NEVER_WAITED for job in jobs)
    return may_be_silent and waited and not any(any(disk.requests) for disk in disks)


def _reached_share(disks: Sequence[DiskCounts], jobs: Sequence[Job], side: int) -> float:
    """At most this. A ramp, other programs and the members of an array only add to the counts."""
    requests = sectors = 0.0
    for transfers in filter(None, ((job.read, job.write)[side] for job in jobs)):
        sampled = max(1 - _UNSAMPLED_MS / transfers.runtime_ms, 0)
        requests += sampled * transfers.likely_requests
        sectors += sampled * transfers.total_bytes / SECTOR_BYTES
    if not (requests and sectors):
        return 1
    share = sum(disk.requests[side] for disk in disks) / requests
    # The kernel splits large requests, which would hide a shortfall in their number.
    if any(disk.sectors for disk in disks):
        return min(share, sum(disk.sectors[side] for disk in disks if disk.sectors) / sectors)
    return share


def judged_by_disks(report: Report) -> Report:
    """The counts are of the whole run, so a shortfall marks every job that has requests in that direction."""
    jobs = [job for job in report.jobs if job.did_io and _can_be_judged(job)]
    # Of several places, one may be on a file system whose disk fio cannot find.
    if not report.disks or len(set(map(_place, jobs))) != 1 or _keep_no_counts(report.disks, jobs):
        return report
    reasons: dict[int, str] = {}
    for side, noun in enumerate(("reads", "writes")):
        share = _reached_share(report.disks, jobs, side)
        if 100 * share < LEAST_REACHED_PERCENT:
            reason = (
                f"at most {share:.0%} of the run's {noun} reached {report.disks[0].name}, by fio's disk statistics; "
                "measure with direct=1, on a block device or a fully written file, without compression or data=journal"
            )
            reasons |= {id(job): reason for job in jobs if (job.read, job.write)[side]}
    return replace(report, jobs=tuple(replace(job, why_cached=reasons.get(id(job), "")) for job in report.jobs))
