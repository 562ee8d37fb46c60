"""Making sure that timed I/O reaches a drive.

A file system may accept O_DIRECT and still answer from memory. So a target is checked three times: by what the kernel
says of it (its file system, statx and FIEMAP), by whether a repeated read is counted as I/O, and afterwards by whether
the kernel counted as many bytes as were timed. `direct_io.sh` does the same with a shell's tools.
"""

import errno
import fcntl
import mmap
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError
from ssdtwin.common.native import ffi, lib, owned
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import SECTOR_BYTES, format_size
from ssdtwin.simulator.physical.block_devices import (
    IoCounts,
    attribute,
    backing_of,
    cached_loops,
    counted_devices,
    device_stack,
    devices_holding,
    disk_of,
    file_system_of,
    own_folder,
)

# These answer from memory, or from a cache of their own that no counter shows.
UNFIT_FILE_SYSTEMS = ("tmpfs", "devtmpfs", "ramfs", "hugetlbfs", "zfs", "fuse", "fuseblk")
# The kernel must count this share of the timed bytes, and this share of the sampled blocks must hold data.
LEAST_REACHED_PERCENT = 90
UNCHECKED = Notice(
    "direct-io-unchecked", "the kernel shows no counts of this target's I/O, so nothing proves that it reached a drive"
)
TRIM_SAMPLES = 64
# A large prime, so that samples fall all over a target, and not in step with a file system's layout.
SAMPLE_STRIDE = 2654435761
# Where the drive is hidden, as under Btrfs or NFS, smaller direct requests fail or quietly use the page cache.
ASSUMED_BLOCK_BYTES = 4096

_TRIAL_READS, _SAMPLE_BYTES = 8, 4096
_LOOP_SET_DIRECT_IO = 0x4C08
_ELSEWHERE = "use a folder on the drive to be measured, under ext4, XFS or Btrfs"
_REWRITE = "use a file that was written in full, as by `dd if=/dev/urandom of=FILE bs=1M count=1024 conv=fsync`"
_NOT_JOURNALLED = "mount it without data=journal, encryption or verity, or use another file system"
_UNFIT_EXTENTS = {
    lib.EXTENT_HOLE: ("has a hole", _REWRITE),
    lib.EXTENT_UNWRITTEN: ("has space that was allocated but never written", _REWRITE),
    lib.EXTENT_ENCODED: ("is compressed", "make it again in a new folder, on which you have run `chattr +C`"),
    lib.EXTENT_INLINE: ("is stored with its metadata", _REWRITE),
    lib.EXTENT_UNPLACED: ("has no place on the drive", _REWRITE),
}


class NoDirectIoError(InputError):
    """The I/O would not reach a drive, or did not."""

    def __init__(self, name: Path, cause: str, remedy: str) -> None:
        super().__init__(
            f"{name}: {cause}, so the times would be of memory and not of a drive; {remedy}", code="no-direct-io"
        )
        self.cause = cause

    def __reduce__(self) -> tuple[Any, ...]:
        """A sweep's worker sends it back as a plain error."""
        return InputError, (str(self),), vars(self)


def descriptor_path(descriptor: int) -> Path:
    return Path(f"/proc/self/fd/{descriptor}")


def least_request_bytes(path: Path) -> int:
    return int(attribute(own_folder(path), "queue/logical_block_size") or ASSUMED_BLOCK_BYTES)


def _cached_loop(name: Path, loop: Path) -> NoDirectIoError:
    remedy = f"run `losetup --direct-io=on {loop}` as root, or {_ELSEWHERE}"
    return NoDirectIoError(name, f"the loop device {loop.name} keeps its file in the page cache", remedy)


@contextmanager
def direct_loops(path: Path) -> Iterator[None]:
    """Meanwhile, the loop devices under `path` pass I/O on to their own drive, and not to the page cache."""
    with ExitStack() as stack:
        for loop in cached_loops(path):
            try:
                descriptor = stack.enter_context(owned(os.open(loop, os.O_RDWR), os.close))
                fcntl.ioctl(descriptor, _LOOP_SET_DIRECT_IO, 1)
            except OSError:
                raise _cached_loop(path, loop) from None
            stack.callback(fcntl.ioctl, descriptor, _LOOP_SET_DIRECT_IO, 0)
        yield


@contextmanager
def scratch_file(folder: Path) -> Iterator[int]:
    """An empty file that is fit for direct I/O. It has no name, so not even a kill leaves it behind."""
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder}: cannot write there; name another folder on the same drive")
    with tempfile.TemporaryFile(dir=folder) as stream:
        lib.file_keep_in_place(stream.fileno())
        yield stream.fileno()


@contextmanager
def _opened_directly(path: Path, name: Path) -> Iterator[int]:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        raise NoDirectIoError(name, "its file system has no direct I/O", _ELSEWHERE) from None
    with owned(descriptor, os.close):
        yield descriptor


def _check_file(path: Path, name: Path, subject: str) -> None:
    if (file_system := file_system_of(path)) in UNFIT_FILE_SYSTEMS:
        raise NoDirectIoError(name, f"{subject} on {file_system}, which has no direct I/O to a drive", _ELSEWHERE)
    with _opened_directly(path, name) as descriptor:
        if lib.direct_io_is_buffered(descriptor):
            cause = f"{subject} on a file system that accepts direct I/O but buffers it"
            raise NoDirectIoError(name, cause, _NOT_JOURNALLED)


def check_place(path: Path, name: Path | None = None) -> None:
    """Refuse a file, a block device or a folder for scratch files, by where it lies. No data is read or written."""
    name = name or path
    if path.is_dir():
        with scratch_file(path) as descriptor:
            check_place(descriptor_path(descriptor), name)
        return
    _check_file(path, name, "is")
    for device, _ in device_stack(devices_holding(path)):
        if device.name.startswith(("ram", "zram")):
            raise NoDirectIoError(name, f"{device.name} is a RAM disk", _ELSEWHERE)
        if backing := backing_of(device):
            with suppress(PermissionError):
                _check_file(backing, name, f"the file behind {device.name} is")


def unfit_extent(path: Path, size_bytes: int, start_bytes: int = 0) -> tuple[str, str] | None:
    """Why a read in this part of a file, or of a loop device's file, may not reach the drive, with the remedy."""
    if path.is_block_device():
        for own in devices_holding(path):
            if (backing := backing_of(own)) and os.access(backing, os.R_OK):
                first_sector = int((own / "start").read_text()) if own != disk_of(own) else 0
                start_bytes += first_sector * SECTOR_BYTES + int(attribute(own, "loop/offset"))
                return unfit_extent(backing, size_bytes, start_bytes)
        return None
    with path.open("rb", buffering=0) as stream:
        offset_bytes, end_bytes = ffi.new("uint64_t *", start_bytes), start_bytes + size_bytes
        kind = lib.direct_io_first_odd_extent(stream.fileno(), end_bytes, offset_bytes)
        if kind == lib.EXTENT_UNKNOWN:
            offset_bytes[0] = stream.seek(start_bytes, os.SEEK_HOLE)
            kind = lib.EXTENT_HOLE if offset_bytes[0] < end_bytes else kind
    if kind not in _UNFIT_EXTENTS:
        return None
    cause, remedy = _UNFIT_EXTENTS[kind]
    return f"{cause} at byte {offset_bytes[0]:,}", remedy


def _check_extents(path: Path, size_bytes: int, name: Path) -> None:
    if found := unfit_extent(path, size_bytes):
        raise NoDirectIoError(name, *found)


def _sampled_blocks(descriptor: int, size_bytes: int, count: int) -> Iterator[bytes]:
    blocks = size_bytes // _SAMPLE_BYTES
    with mmap.mmap(-1, _SAMPLE_BYTES) as buffer:
        # Btrfs reads through the page cache into memory that has not been touched.
        buffer[0] = 1
        for turn in range(min(count, blocks)):
            yield buffer[: os.preadv(descriptor, [buffer], turn * SAMPLE_STRIDE % blocks * _SAMPLE_BYTES)]


def _may_be_trimmed(device: Path) -> bool:
    takes_discards = attribute(device, "queue/discard_max_bytes") not in ("", "0")
    return takes_discards and attribute(device, "queue/rotational") == "0" and not backing_of(device)


def check_written(path: Path, size_bytes: int) -> None:
    """Refuse a target that is only to be read, unless its first `size_bytes` hold data that a drive must fetch."""
    _check_extents(path, size_bytes, path)
    if not (path.is_block_device() and _may_be_trimmed(own_folder(path))):
        return
    with _opened_directly(path, path) as descriptor:
        filled = [any(block) for block in _sampled_blocks(descriptor, size_bytes, TRIM_SAMPLES)]
    if 100 * sum(filled) < LEAST_REACHED_PERCENT * len(filled):
        cause = f"{filled.count(False)} of {len(filled)} sampled blocks are zeros, as trimmed ones are"
        raise NoDirectIoError(path, cause, _REWRITE)


@dataclass(frozen=True)
class DirectIoCheck:
    """Checks a target's I/O against the kernel's counts for the `devices` under it, and perhaps for this process."""

    name: Path
    devices: frozenset[str]
    counts_own_reads: bool

    @property
    def notices(self) -> tuple[Notice, ...]:
        return () if self.devices or self.counts_own_reads else (UNCHECKED,)

    def check(self, before: IoCounts, read_bytes: int, written_bytes: int, after: IoCounts | None = None) -> None:
        """Refuse the I/O since `before` if the kernel counted too little of it."""
        after = after or IoCounts.now()
        counted = []
        if self.devices:
            for side, verb, timed_bytes in ((0, "read", read_bytes), (1, "written", written_bytes)):
                moved_bytes = sum(after.devices[each][side] - before.devices[each][side] for each in self.devices)
                counted.append((verb, timed_bytes, moved_bytes, ", ".join(sorted(self.devices))))
        if self.counts_own_reads:
            moved_bytes = (after.own_read_bytes or 0) - (before.own_read_bytes or 0)
            counted.append(("read", read_bytes, moved_bytes, "any drive"))
        for verb, timed_bytes, moved_bytes, place in counted:
            if 100 * moved_bytes < LEAST_REACHED_PERCENT * timed_bytes:
                raise NoDirectIoError(
                    self.name,
                    f"of {format_size(timed_bytes)} {verb} with direct I/O, only {format_size(moved_bytes)} reached "
                    f"{place}",
                    "use a target that is fully written, with no compression, data=journal or cache over the drive",
                )


def _has_drive_under_it(path: Path, descriptor: int) -> bool:
    """A network's file system, or a sandbox's, may do direct I/O that is not counted for the process."""
    return (
        path.is_block_device()
        or file_system_of(path) == "overlay"
        or lib.direct_io_first_odd_extent(descriptor, 1, ffi.new("uint64_t *")) != lib.EXTENT_UNKNOWN
    )


def _trial_read_bytes(descriptor: int, size_bytes: int) -> int:
    return sum(map(len, _sampled_blocks(descriptor, size_bytes, _TRIAL_READS)))


def check_target(path: Path, size_bytes: int, name: Path | None = None) -> DirectIoCheck:
    """Refuse a file or block device whose first `size_bytes`, as they stand, would not be read from a drive."""
    name = name or path
    check_place(path, name)
    _check_extents(path, size_bytes, name)
    if loop := min(cached_loops(path), default=None):
        raise _cached_loop(name, loop)
    with _opened_directly(path, name) as descriptor:
        # A cache would take these in, and answer them itself the second time.
        _trial_read_bytes(descriptor, size_bytes)
        before = IoCounts.now()
        read_bytes = _trial_read_bytes(descriptor, size_bytes)
        counts_own_reads = before.own_read_bytes is not None and _has_drive_under_it(path, descriptor)
    io_check = DirectIoCheck(name, counted_devices(path, before), counts_own_reads)
    io_check.check(before, read_bytes, 0)
    return io_check


def check_finished_run(paths: list[Path], before: IoCounts, read_bytes: int, written_bytes: int) -> tuple[Notice, ...]:
    """Refuse a run on these files, and on scratch files in these folders, unless it reached drives. Gives notices."""
    after = IoCounts.now()
    io_checks = []
    for path in paths:
        if path.is_dir():
            check_place(path)
            io_checks.append(DirectIoCheck(path, counted_devices(path, before), True))
        else:
            with path.open("rb", buffering=0) as stream:
                io_checks.append(check_target(path, stream.seek(0, os.SEEK_END)))
    if not io_checks:
        return ()
    devices = [each.devices for each in io_checks]
    whole = DirectIoCheck(
        paths[0],
        frozenset().union(*devices) if all(devices) else frozenset(),
        all(each.counts_own_reads for each in io_checks),
    )
    whole.check(before, read_bytes, written_bytes, after)
    return whole.notices
