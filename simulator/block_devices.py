"""What the kernel tells of mounts and block devices, in /proc and /sys."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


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
    """That of a block device, or of a file's. Under Btrfs, an overlay or NFS, a file's does not exist."""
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
