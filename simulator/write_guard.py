"""The guard against data loss: an existing file or block device is written only while nothing else uses it."""

import errno
import fcntl
import os
import re
import signal
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ssdtwin.common.errors import InputError
from ssdtwin.common.output import PathLike

# A block device is the same under every node with its number, and a file under every link to its inode.
_Identity = tuple[int, int | None]


@dataclass(frozen=True)
class Mount:
    device: int
    folder: str
    file_system: str
    source: str


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _lines(path: Path) -> list[str]:
    return [line for line in os.fsdecode(path.read_bytes()).split("\n") if line]


def _device_number(text: str, base: int = 10) -> int:
    major, minor = text.split(":")
    return os.makedev(int(major, base), int(minor, base))


def mounts() -> Iterator[Mount]:
    for line in _lines(Path("/proc/self/mountinfo")):
        fields = line.split(" ")
        file_system, source = fields[fields.index("-", 6) + 1 :][:2]
        yield Mount(_device_number(fields[2]), _unescaped(fields[4]), file_system, _unescaped(source))


def sysfs_folder(device: int) -> Path:
    return Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()


def _identity(status: os.stat_result) -> _Identity:
    return (status.st_rdev, None) if stat.S_ISBLK(status.st_mode) else (status.st_dev, status.st_ino)


def _identity_at(path: PathLike) -> _Identity | None:
    try:
        return _identity(Path(path).stat())
    except OSError:
        return None


def _overlapping_devices(device: int) -> dict[int, Path]:
    """The device, with its partitions or with the disk that it is a partition of."""
    own = sysfs_folder(device)
    others = [own.parent] if (own / "partition").exists() else [mark.parent for mark in own.glob("*/partition")]
    return {device: own} | {_device_number(_lines(folder / "dev")[0]): folder for folder in others}


def _loop_backings() -> dict[int, str]:
    backings = {}
    for record in Path("/sys/block").glob("loop*/loop/backing_file"):
        with suppress(OSError, IndexError):  # It was detached meanwhile.
            backings[_device_number(_lines(record.parent.parent / "dev")[0])] = "\n".join(_lines(record))
    return backings


def _held_by(process: Path) -> Iterator[_Identity | None]:
    yield from map(_identity_at, (process / "fd").iterdir())
    for line in _lines(process / "maps"):
        _, _, _, device, inode, *name = line.split(maxsplit=5)
        yield _device_number(device, 16), int(inode)
        if name and name[0].startswith("/dev/"):
            yield _identity_at(name[0])


def _process_uses(identities: set[_Identity]) -> Iterator[str]:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended, or is another user's.
            if not identities.isdisjoint(_held_by(process)):
                yield f"process {process.name} ({''.join(_lines(process / 'comm'))}) has it open or mapped"


def _uses(status: os.stat_result, own_loop: int | None = None) -> Iterator[str]:
    devices = _overlapping_devices(status.st_rdev) if stat.S_ISBLK(status.st_mode) else {}
    identities: set[_Identity] = {_identity(status), *((device, None) for device in devices)}
    for mount in mounts() if devices else ():
        # Btrfs gives its mounts numbers of their own, so the source is looked at too.
        if mount.device in devices or (mount.source.startswith("/dev/") and _identity_at(mount.source) in identities):
            yield f"{mount.source} is mounted on {mount.folder}"
    with suppress(FileNotFoundError):  # The kernel has no swap.
        for name in (_unescaped(line.split()[0]) for line in _lines(Path("/proc/swaps"))[1:]):
            if _identity_at(name) in identities:
                yield f"{name} is swap space"
    for folder in devices.values():
        yield from (f"{folder.name} is part of {holder.name}" for holder in folder.glob("holders/*"))
    for loop, backing in _loop_backings().items():
        if loop != own_loop and _identity_at(backing) in identities:
            yield f"it backs the loop device {sysfs_folder(loop).name}"
        elif loop in devices and _identity_at(backing):
            yield from (f"{use} (by way of {backing})" for use in _uses(Path(backing).stat(), loop))
    yield from _process_uses(identities)


def first_use(path: PathLike) -> str | None:
    """One way in which a file or block device is seen to be in use."""
    return next(_uses(Path(path).stat()), None)


def check_kind(path: PathLike) -> os.stat_result:
    status = Path(path).stat()
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISBLK(status.st_mode)):
        raise InputError(
            f"{path}: is neither a file nor a block device; for an NVMe drive, name a namespace such as /dev/nvme0n1"
        )
    return status


def _in_use(path: PathLike, use: str) -> InputError:
    return InputError(f"{path}: is in use, so it will not be written: {use}; end that use, or choose another target")


def check_unused(path: PathLike, keep: Iterable[PathLike] = ()) -> os.stat_result:
    """Refuse, without opening it, a target that is in use or that holds one of `keep`, which need not exist yet."""
    status = check_kind(path)
    devices = _overlapping_devices(status.st_rdev) if stat.S_ISBLK(status.st_mode) else {}
    for kept in keep:
        whole = Path(kept).resolve()
        nearest = next(place for place in (whole, *whole.parents) if place.exists()).stat()
        if nearest.st_dev in devices or _identity(nearest) == _identity(status):
            raise InputError(f"{path}: holds {kept}, which writing to it would destroy; put that on another drive")
    if use := next(_uses(status), None):
        raise _in_use(path, use)
    return status


def _is_proved_alone(path: PathLike, descriptor: int) -> bool:
    """The kernel grants a write lease only on a file that nobody else has open, even in another container."""
    # Whoever opened the file during the lease would otherwise end this process with SIGIO.
    fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    except BlockingIOError:
        raise _in_use(path, "another process, or the kernel, has it open") from None
    except OSError:
        return False
    fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return True


@contextmanager
def claimed_for_writing(path: PathLike, keep: Iterable[PathLike] = ()) -> Iterator[int]:
    """A descriptor for a target that passed `check_unused`. While it is open, a block device cannot be mounted."""
    checked = check_unused(path, keep)
    is_device = stat.S_ISBLK(checked.st_mode)
    if not is_device and not checked.st_mode & 0o222:
        raise InputError(f"{path}: is write-protected; choose another target")
    try:
        descriptor = os.open(path, os.O_RDWR | (os.O_EXCL if is_device else 0))
    except OSError as error:
        if error.errno in (errno.EBUSY, errno.ETXTBSY):
            raise _in_use(path, "the kernel or another program has claimed it") from None
        raise InputError(f"{path}: cannot be opened for writing: {error.strerror}; check your rights to it") from None
    try:
        if _identity(os.fstat(descriptor)) != _identity(checked):
            raise _in_use(path, "it was replaced while it was being checked")
        if (is_device or not _is_proved_alone(path, descriptor)) and os.geteuid() != 0:
            raise InputError(f"{path}: only root can see whether other users' processes have it open; run as root")
        yield descriptor
    finally:
        os.close(descriptor)
