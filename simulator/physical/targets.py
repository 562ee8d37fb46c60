"""What a measurement or a physical replay runs on: a scratch file of its own, or the user's file or block device."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import MIB, SECTOR_BYTES, Quantity, format_size, parse_option, parse_size
from ssdtwin.simulator.physical import direct_io, write_guard
from ssdtwin.simulator.physical.block_devices import attribute, own_folder

Kind = Literal["scratch file", "file", "block device"]

SPARE_BYTES = 64 * MIB
_MOST_BYTES = 2**50


@dataclass(frozen=True)
class Target:
    """`path` is a scratch file's folder. `identity` tells this target from another that later takes its name."""

    path: Path
    kind: Kind
    read_only: bool
    size_bytes: int
    block_bytes: int
    is_whole_drive: bool
    identity: str
    notices: tuple[Notice, ...]


def size_to_use(size: Quantity | None, usual_bytes: int) -> int:
    """Whole MiB, which the fill covers exactly."""
    if size is None:
        return usual_bytes // MIB * MIB
    size_bytes = parse_option("--size", parse_size, size)
    if not MIB <= size_bytes <= _MOST_BYTES:
        raise option_error("--size", f"{size!r} is not from 1 MiB to {format_size(_MOST_BYTES)}")
    return size_bytes // MIB * MIB


def _check_space(path: Path, needed_bytes: int) -> None:
    space = os.statvfs(path)
    free_bytes = space.f_bavail * space.f_frsize
    if needed_bytes > 0 and free_bytes < needed_bytes + SPARE_BYTES:
        raise InputError(
            f"{path}: has {format_size(free_bytes)} free, and this needs {format_size(needed_bytes)} with "
            f"{format_size(SPARE_BYTES)} to spare; free some space, or lower --size",
            code="no-space",
            option="--size",
        )


def _existing_size_bytes(path: Path, size: Quantity | None, whole_bytes: int) -> int:
    size_bytes = size_to_use(size, whole_bytes)
    if whole_bytes < MIB:
        raise InputError(f"{path}: holds {format_size(whole_bytes)}; name a target of at least 1 MiB, or a folder")
    if size_bytes > whole_bytes:
        raise option_error("--size", f"{path} holds only {format_size(whole_bytes)}; give a smaller size, or none")
    return size_bytes


def _kind(path: Path, keep: Sequence[PathLike], read_only: bool, destroy_data: bool) -> Kind:
    if path.is_dir() or not path.exists():
        if read_only or destroy_data:
            flag = "--read-only" if read_only else "--destroy-data"
            raise InputError(
                f"{path}: is not an existing file or block device, which {flag} is for; leave that out to use a "
                "scratch file",
                option=flag,
            )
        return "scratch file"
    kind: Kind = "block device" if stat.S_ISBLK(write_guard.check_kind(path).st_mode) else "file"
    if destroy_data:
        write_guard.check_writable(path, keep)
    elif not read_only:
        raise InputError(
            f"{path}: is an existing {kind}, and writing would destroy its data; name a folder to use a "
            "scratch file there, or add --read-only, or add --destroy-data if you can lose all that it holds",
            code="would-destroy-data",
            option="--destroy-data",
        )
    return kind


def find_target(
    path: Path, keep: Sequence[PathLike], size: Quantity | None, scratch_bytes: int, read_only: bool, destroy_data: bool
) -> Target:
    """Inspect the target without writing to it, and refuse it if it may not be used or holds a file of `keep`."""
    if read_only and destroy_data:
        raise InputError("--read-only and --destroy-data contradict each other; give one", option="--read-only")
    kind = _kind(path, keep, read_only, destroy_data)
    notices = []
    if kind == "scratch file" and not path.is_dir():
        # A misspelt mount point would otherwise measure another drive without a word.
        notices.append(
            Notice(
                "scratch-file-elsewhere",
                f"{path} does not exist, so the scratch file is on the drive that holds {path.parent.resolve()}",
            )
        )
        path = path.parent
        if not path.is_dir():
            raise InputError(f"{path}: the folder does not exist; name one on the drive to be measured")
    status = path.stat()
    folder = own_folder(path)
    is_whole_drive = False
    if kind == "scratch file":
        size_bytes = size_to_use(size, scratch_bytes)
        _check_space(path, size_bytes)
        place = f"file system {os.statvfs(path).f_fsid:x}"
    elif kind == "file":
        size_bytes = _existing_size_bytes(path, size, status.st_size)
        _check_space(path, 0 if read_only else size_bytes - status.st_blocks * SECTOR_BYTES)
        place = f"inode {status.st_ino} of file system {os.statvfs(path).f_fsid:x}"
    else:
        whole_bytes = int((folder / "size").read_text()) * SECTOR_BYTES
        size_bytes = _existing_size_bytes(path, size, whole_bytes)
        is_part = (folder / "partition").exists() or (folder / "dm").exists()
        is_whole_drive = whole_bytes - size_bytes < MIB and not is_part
        place = folder.name
    if read_only and not os.access(path, os.R_OK):
        raise InputError(f"{path}: cannot be read; run as a user who may read it")
    direct_io.check_place(path)
    if read_only:
        direct_io.check_written(path, size_bytes)
    drive = attribute(folder, "wwid", "device/wwid", "device/serial", "serial", "dm/uuid", "loop/backing_file")
    block_bytes = direct_io.least_request_bytes(path)
    if read_only and (use := write_guard.first_use(path)):
        notices.append(
            Notice(
                "target-in-use",
                f"the target is in use ({use}), and any other load on it lowers the measured performance",
            )
        )
    identity = f"{kind}, {place}" + (f", on {drive}" if drive else "")
    return Target(path, kind, read_only, size_bytes, block_bytes, is_whole_drive, identity, tuple(notices))


@contextmanager
def opened(target: Target, keep: Sequence[PathLike]) -> Iterator[int]:
    """A descriptor of the target, which is ready for direct I/O once all of it has been written."""
    with ExitStack() as stack:
        if target.kind == "scratch file":
            descriptor = stack.enter_context(direct_io.scratch_file(target.path))
            os.posix_fallocate(descriptor, 0, target.size_bytes)
        elif target.read_only:
            descriptor = stack.enter_context(target.path.open("rb")).fileno()
        else:
            descriptor = stack.enter_context(write_guard.claimed_for_writing(target.path, keep))
        stack.enter_context(direct_io.direct_loops(target.path))
        yield descriptor


def direct_io_check_of(target: Target, descriptor: int) -> direct_io.DirectIoCheck:
    """Refuses an open target whose reads do not reach a drive."""
    return direct_io.check_target(direct_io.descriptor_path(descriptor), target.size_bytes, target.path)
