"""What the kernel reports about mounts and block devices, in /proc and /sys."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ssdtwin.common.units import SECTOR_BYTES


@dataclass(frozen=True)
class Mount:
    number: int
    device: int
    folder: str
    file_system: str
    source: str


def unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def kernel_lines(path: Path) -> list[str]:
    return [line for line in os.fsdecode(path.read_bytes()).split("\n") if line]


def device_number(text: str, base: int = 10) -> int:
    major, minor = text.split(":")
    return os.makedev(int(major, base), int(minor, base))


def mounts() -> Iterator[Mount]:
    for line in kernel_lines(Path("/proc/self/mountinfo")):
        fields = line.split(" ")
        file_system, source = fields[fields.index("-", 6) + 1 :][:2]
        yield Mount(int(fields[0]), device_number(fields[2]), unescaped(fields[4]), file_system, unescaped(source))


def mount_of(path: Path) -> Mount | None:
    """By the mount's own number, since a file's device is not its mount's under Btrfs or an overlay."""
    descriptor = os.open(path, os.O_PATH)
    try:
        facts = kernel_lines(Path(f"/proc/self/fdinfo/{descriptor}"))
    finally:
        os.close(descriptor)
    return next((mount for mount in mounts() if f"mnt_id:\t{mount.number}" in facts), None)


def sysfs_folder(device: int) -> Path:
    return Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()


def own_folder(path: Path) -> Path:
    """The sysfs folder of a block device, or of a file's device. Under Btrfs, an overlay or NFS, none exists."""
    status = path.stat()
    return sysfs_folder(status.st_rdev if path.is_block_device() else status.st_dev)


def disk_of(folder: Path) -> Path:
    """A device's own folder in sysfs, or that of the disk that it is a partition of."""
    return folder.parent if (folder / "partition").exists() else folder


def attribute(folder: Path, *names: str) -> str:
    """The first of these that sysfs has for a device's disk."""
    for name in names:
        with suppress(OSError):
            return "\n".join(kernel_lines(disk_of(folder) / name)).strip()
    return ""


def devices_holding(path: Path) -> list[Path]:
    """The folders in sysfs of a block device, or of those that hold a file. Empty if they are hidden."""
    if (own := own_folder(path)).exists():
        return [own]
    mount = mount_of(path)
    if mount and mount.file_system == "btrfs":
        name = Path(mount.source).resolve().name
        for members in Path("/sys/fs/btrfs").glob("*/devices"):
            if (members / name).exists():
                return [member.resolve() for member in members.iterdir()]
    return []


def file_system_of(path: Path) -> str:
    mount = None if path.is_block_device() else mount_of(path)
    return mount.file_system.partition(".")[0] if mount else ""


def backing_of(device: Path) -> Path | None:
    """The file behind a loop device, if it can be seen. One on FUSE is taken for the drive, as nbdfuse's is."""
    with suppress(OSError):
        if (name := attribute(device, "loop/backing_file")) and file_system_of(Path(name)) != "fuse":
            return Path(name)
    return None


def device_stack(devices: list[Path]) -> Iterator[tuple[Path, bool]]:
    """These devices and all that lie under them, each with whether it is at the bottom."""
    for device in devices:
        backing = backing_of(device)
        under = devices_holding(backing) if backing else [each.resolve() for each in disk_of(device).glob("slaves/*")]
        yield device, not under
        yield from device_stack(under)


def cached_loops(path: Path) -> set[Path]:
    devices = (disk_of(device) for device, _ in device_stack(devices_holding(path)))
    return {Path("/dev", device.name) for device in devices if attribute(device, "loop/dio") == "0"}


@dataclass(frozen=True)
class IoCounts:
    """The bytes that each device has read and written, and that this process and its ended children had read.

    Other programs add to a device's counts, and a container may hide them. The process's own count has neither fault,
    but its count of writes includes those to the page cache.
    """

    devices: dict[str, tuple[int, int]]
    own_read_bytes: int | None

    @classmethod
    def now(cls) -> Self:
        devices, own_read_bytes = {}, None
        with suppress(OSError):
            for fields in map(str.split, kernel_lines(Path("/proc/diskstats"))):
                devices[fields[2]] = int(fields[5]) * SECTOR_BYTES, int(fields[9]) * SECTOR_BYTES
        with suppress(OSError):
            own_read_bytes = int(dict(map(str.split, kernel_lines(Path("/proc/self/io"))))["read_bytes:"])
        return cls(devices, own_read_bytes)


def counted_devices(path: Path, counts: IoCounts) -> frozenset[str]:
    """The devices at the bottom of `path`, if all of them count their I/O.

    Counts can be switched off, and some drivers have none.
    """
    bottom = [device for device, is_bottom in device_stack(devices_holding(path)) if is_bottom]
    if all(attribute(each, "queue/iostats") == "1" and any(counts.devices.get(each.name, ())) for each in bottom):
        return frozenset(device.name for device in bottom)
    return frozenset()
