"""The depth that fio's posixaio engine really gave a drive.

On Linux, glibc serves one request of a file at a time, and the rest wait in the library. macOS and the BSDs pass them
all to the kernel. fio's output does not name the system, but only Linux's has disk statistics, and devices' names tell.
"""

import re
from dataclasses import replace

from ssdtwin.validation.readers.fio_jobs import Job, Report, Transfers
from ssdtwin.validation.readers.fio_options import engine_of, file_names, size_bytes
from ssdtwin.validation.readers.limits import MAX_DEPTH

_LINUX_DEVICE = re.compile(r"/dev/(?:[shv]d[a-z]|xvd|nvme\d+n\d|mmcblk|mapper/|dm-|disk/|loop|rbd)")
_OTHER_PATH = re.compile(r"/dev/(?:r?disk\d|a?da\d|nvd\d|nda\d)|/(?:Volumes|Users|private)/")


def _without_latency(side: Transfers) -> Transfers:
    return replace(side, mean_us=None, p50_us=None, p99_us=None, p999_us=None)


def _count(job: Job, key: str, default: int) -> int:
    return size_bytes(job.options.get(key, ""), job.options) or default


def _with_depth(job: Job, has_disks: bool) -> Job:
    names = file_names(job.options)
    if engine_of(job.options) != "posixaio" or not job.did_io or job.depth_level == 1:
        return job
    files = max(len(names), _count(job, "nrfiles", 1))
    paths = [*names, job.options.get("directory", "") + "/"]
    if files >= _count(job, "iodepth", MAX_DEPTH) or any(map(_OTHER_PATH.match, paths)):
        return job
    if not has_disks and not any(map(_LINUX_DEVICE.match, paths)):
        unknown = "posixaio's depth is 1 on Linux only, and the system is unknown; measure with another engine"
        return replace(job, deviation=job.deviation or unknown)
    # The latencies include the wait in the library.
    options = job.options | {"iodepth": str(files)}
    return replace(job, options=options, read=_without_latency(job.read), write=_without_latency(job.write))


def with_posix_depths(report: Report) -> Report:
    return replace(report, jobs=tuple(_with_depth(job, bool(report.disks)) for job in report.jobs))
