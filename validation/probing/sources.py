"""The file whose offsets stand for a drive's addresses."""

import errno
import mmap
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ssdtwin.common.errors import InputError
from ssdtwin.common.units import GIB, KIB, format_size
from ssdtwin.device_models.profiles import Profile
from ssdtwin.simulator.targets import PhysicalDrive

MOST_SPAN_BYTES = 4 * GIB
LEAST_SPAN_BYTES = 256 * KIB
# A modelled drive gives files their room in such steps.
_GRAIN_BYTES = 64 * KIB
_SECTOR_SIZES_BYTES = (512, KIB, 2 * KIB, 4 * KIB)
_FILE_REMEDY = "such as one made by `dd if=/dev/urandom of=FILE bs=1M count=1024 conv=fsync`"
_WHAT_TO_NAME = f"name a block device, or a large file on the drive, {_FILE_REMEDY}"


@dataclass(frozen=True)
class Source:
    path: Path
    sector_bytes: int


def too_small(name: str, size_bytes: int, is_physical: bool) -> InputError:
    remedy = _WHAT_TO_NAME if is_physical else "raise its capacity"
    return InputError(
        f"--device {name}: has only {format_size(size_bytes)} in one piece, and a probe needs "
        f"{format_size(LEAST_SPAN_BYTES)}; {remedy}"
    )


def _reads_directly(path: Path, size_bytes: int) -> bool:
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as file:
            file.readinto(mmap.mmap(-1, size_bytes))
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return False
    return True


def _physical_source(name: str, path: Path) -> Source:
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode) and not stat.S_ISBLK(mode):
        kind = "a folder, and a probe writes nothing" if stat.S_ISDIR(mode) else "neither a file nor a block device"
        raise InputError(f"--device {name}: is {kind}; {_WHAT_TO_NAME}")
    with path.open("rb", buffering=0) as file:
        size_bytes = file.seek(0, os.SEEK_END)
        if size_bytes < LEAST_SPAN_BYTES:
            raise too_small(name, size_bytes, is_physical=True)
        if stat.S_ISREG(mode) and (hole_bytes := file.seek(0, os.SEEK_HOLE)) < size_bytes:
            raise InputError(
                f"--device {name}: has a hole at byte {hole_bytes:,}, where reads never reach the drive; name a file "
                f"that was written in full, {_FILE_REMEDY}"
            )
    # Without direct I/O any size can be read, and the seam gives a notice.
    sector_bytes = next((size for size in _SECTOR_SIZES_BYTES if _reads_directly(path, size)), _SECTOR_SIZES_BYTES[-1])
    return Source(path, sector_bytes)


@contextmanager
def open_source(target: Profile | PhysicalDrive) -> Iterator[Source]:
    if isinstance(target, PhysicalDrive):
        if target.path is None:
            raise InputError(f"--device {target.name}: does not say which drive; as physical:PATH, {_WHAT_TO_NAME}")
        try:
            source = _physical_source(target.name, target.path)
        except OSError as error:
            remedy = "run as a user who may read it" if isinstance(error, PermissionError) else _WHAT_TO_NAME
            raise InputError(f"--device {target.name}: cannot read it: {error.strerror}; {remedy}") from None
        yield source
        return
    size_bytes = min(target.capacity_bytes or MOST_SPAN_BYTES, MOST_SPAN_BYTES)
    if size_bytes < LEAST_SPAN_BYTES:
        raise too_small(target.name, size_bytes, is_physical=False)
    # Reading the holes of a file in memory takes no room, while those of one on disk would fill the page cache.
    with os.fdopen(os.memfd_create("ssdtwin-probe"), "wb") as file:
        file.truncate(size_bytes - size_bytes % _GRAIN_BYTES)
        yield Source(Path(f"/proc/self/fd/{file.fileno()}"), _SECTOR_SIZES_BYTES[0])
