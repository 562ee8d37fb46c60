"""What a folder holds before a program runs in it."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ssdtwin.common.errors import option_error
from ssdtwin.common.native import Progress, owned
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import MIB, SECTOR_BYTES, format_count, format_list, format_size
from ssdtwin.simulator.emulator.backing import data_extents

_MOST_NAMED = 3
# The mount caches the same bytes again, and the program needs memory too.
_CACHED_SHARE_OF_MEMORY = 1 / 3


@dataclass(frozen=True)
class ExistingFile:
    """`extents` has the start and the end of each range that is no hole."""

    path: Path
    device_number: int
    inode: int
    extents: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Contents:
    files: tuple[ExistingFile, ...]
    links_out: tuple[Path, ...]

    @property
    def data_bytes(self) -> int:
        return sum(end - start for file in self.files for start, end in file.extents)

    @property
    def notices(self) -> Iterator[Notice]:
        if self.links_out:
            names = format_list([str(each) for each in self.links_out], _MOST_NAMED)
            yield Notice(
                "links-leave-folder",
                f"the folder has {format_count(len(self.links_out), 'symbolic link')} to places that are not on the "
                f"modelled drive: {names}",
                "--dir",
            )


def _extents(path: Path, found: os.stat_result) -> tuple[tuple[int, int], ...]:
    if found.st_blocks * SECTOR_BYTES < found.st_size:
        with suppress(PermissionError), owned(os.open(path, os.O_RDONLY), os.close) as descriptor:
            return tuple(data_extents(descriptor, 0))
    return ((0, found.st_size),)


def read_contents(folder: Path) -> Contents:
    """In the order of their names, so that the same files get the same places."""
    files, links_out = [], []
    for parent, folders, others in os.walk(folder):
        folders.sort()
        for path in (Path(parent, name) for name in sorted([*folders, *others])):
            with suppress(FileNotFoundError, PermissionError):
                found = path.lstat()
                if stat.S_ISREG(found.st_mode):
                    files.append(ExistingFile(path, found.st_dev, found.st_ino, _extents(path, found)))
                elif stat.S_ISLNK(found.st_mode) and not Path(os.path.realpath(path)).is_relative_to(folder):
                    links_out.append(path.relative_to(folder))
    return Contents(tuple(files), tuple(links_out))


def refuse_if_locked(contents: Contents) -> None:
    """A lock taken through the mount does not exclude one on the real file, so two programs could both write."""
    paths = {
        f"{os.major(each.device_number):02x}:{os.minor(each.device_number):02x}:{each.inode}": each.path
        for each in contents.files
    }
    for line in Path("/proc/locks").read_text().splitlines():
        *_, holder, file, _, _ = line.split()
        if file in paths:
            who = f"process {holder}" if holder.isdigit() and int(holder) else "another process"
            raise option_error("--dir", f"{who} holds a lock on {paths[file]}; stop it first", code="in-use")


def refuse_links_out(contents: Contents, folder: Path) -> None:
    """For a run on a copy: a database's linked log would move on while its tables stayed as they were."""
    for link in contents.links_out:
        target = Path(os.path.realpath(folder / link))
        if not target.is_char_device() and os.access(target if target.exists() else target.parent, os.W_OK):
            raise option_error(
                "--no-keep-changes",
                f"{link} links to {target}, which is not copied and would really change; put the files themselves in "
                "the folder, or give --keep-changes",
            )


def too_large(contents: Contents, room_bytes: int) -> Exception:
    return option_error(
        "--dir",
        f"its {format_count(len(contents.files), 'file')} of {format_size(contents.data_bytes)} in all do not fit the "
        f"drive's {format_size(room_bytes)}, where each takes a multiple of 64 KiB; choose a larger drive",
    )


def warm_up(contents: Contents, available_bytes: int, progress: Progress) -> None:
    """Reads the files into memory if they fit, so that the real disk does not set the pace of the first reads."""
    total_bytes, done_bytes = contents.data_bytes, 0
    if total_bytes > _CACHED_SHARE_OF_MEMORY * available_bytes:
        return
    piece = bytearray(4 * MIB)
    for file in contents.files:
        with suppress(OSError), owned(os.open(file.path, os.O_RDONLY), os.close) as descriptor:
            for start_bytes, end_bytes in file.extents:
                for offset_bytes in range(start_bytes, end_bytes, len(piece)):
                    done_bytes += os.preadv(descriptor, [memoryview(piece)[: end_bytes - offset_bytes]], offset_bytes)
                    progress("Reading the folder", done_bytes / total_bytes)
