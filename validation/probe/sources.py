"""The file whose offsets stand for a drive's addresses."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.units import GIB, KIB, SECTOR_BYTES, format_size
from ssdtwin.device_models.profiles import Profile
from ssdtwin.simulator.physical.direct_io import check_place, check_written, least_request_bytes
from ssdtwin.simulator.targets import PhysicalDrive

MOST_SPAN_BYTES = 4 * GIB
LEAST_SPAN_BYTES = 256 * KIB
# A modelled drive gives files their room in such steps.
_GRAIN_BYTES = 64 * KIB
_WHAT_TO_NAME = (
    "name a block device, or a large file on the drive, such as one made by "
    "`dd if=/dev/urandom of=FILE bs=1M count=1024 conv=fsync`"
)


@dataclass(frozen=True)
class Source:
    path: Path
    sector_bytes: int


def too_small(name: str, size_bytes: int, is_physical: bool) -> InputError:
    remedy = _WHAT_TO_NAME if is_physical else "raise its capacity"
    return option_error(
        "--device",
        f"has only {format_size(size_bytes)} in one piece, and a probe needs {format_size(LEAST_SPAN_BYTES)}; {remedy}",
        value=name,
    )


def _physical_source(name: str, path: Path) -> Source:
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode) and not stat.S_ISBLK(mode):
        kind = "a folder, and a probe writes nothing" if stat.S_ISDIR(mode) else "neither a file nor a block device"
        raise option_error("--device", f"is {kind}; {_WHAT_TO_NAME}", value=name)
    with path.open("rb", buffering=0) as file:
        size_bytes = file.seek(0, os.SEEK_END)
        if size_bytes < LEAST_SPAN_BYTES:
            raise too_small(name, size_bytes, is_physical=True)
    check_place(path)
    check_written(path, min(size_bytes, MOST_SPAN_BYTES))
    return Source(path, least_request_bytes(path))


@contextmanager
def open_source(target: Profile | PhysicalDrive) -> Iterator[Source]:
    if isinstance(target, PhysicalDrive):
        if target.path is None:
            raise option_error(
                "--device", f"does not say which drive; as physical:PATH, {_WHAT_TO_NAME}", value=target.name
            )
        try:
            source = _physical_source(target.name, target.path)
        except OSError as error:
            remedy = "run as a user who may read it" if isinstance(error, PermissionError) else _WHAT_TO_NAME
            raise option_error("--device", f"cannot read it: {error.strerror}; {remedy}", value=target.name) from None
        yield source
        return
    size_bytes = min(target.capacity_bytes or MOST_SPAN_BYTES, MOST_SPAN_BYTES)
    if size_bytes < LEAST_SPAN_BYTES:
        raise too_small(target.name, size_bytes, is_physical=False)
    # Reading the holes of a file in memory takes no room, while those of one on disk would fill the page cache.
    with os.fdopen(os.memfd_create("ssdtwin-probe"), "wb") as file:
        file.truncate(size_bytes - size_bytes % _GRAIN_BYTES)
        yield Source(Path(f"/proc/self/fd/{file.fileno()}"), SECTOR_BYTES)
