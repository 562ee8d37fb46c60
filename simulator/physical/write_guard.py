"""The guard against data loss: an existing file or block device is written only if it is unused and holds no volume.

No one test sees every use, so there are three. First, /proc and /sys are searched for mounts, swap, stacked devices,
loop devices and processes that use the target, its partitions or its disk. Second, `volume_check.sh` looks for the
signature of a volume, since one that is inactive has no user. Third, the kernel is asked: a block device is opened with
O_EXCL, and a file is tested with a write lease.

Only root can see other users' processes. So root is needed for a block device, and for a file that takes no lease.
"""

import errno
import fcntl
import os
import signal
import stat
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from ssdtwin.common.errors import InputError
from ssdtwin.common.output import PathLike
from ssdtwin.simulator.physical.block_devices import (
    device_number,
    disk_of,
    kernel_lines,
    mounts,
    sysfs_folder,
    unescaped,
)

VOLUME_CHECK = Path(__file__).with_name("volume_check.sh")
_RUN_VOLUME_CHECK = 'fail() { printf %s "$*"; exit 2; }; . "$0"; check_no_volume "$@"'

# A block device is the same under every node with its number, and a file under every link to its inode.
_Identity = tuple[int, int | None]


def _identity(status: os.stat_result) -> _Identity:
    return (status.st_rdev, None) if stat.S_ISBLK(status.st_mode) else (status.st_dev, status.st_ino)


def _identity_at(path: PathLike) -> _Identity | None:
    try:
        return _identity(Path(path).stat())
    except OSError:
        return None


def _overlapping_devices(status: os.stat_result) -> dict[int, Path]:
    """A block device, with its partitions or with the disk that it is a partition of. Empty for a file."""
    if not stat.S_ISBLK(status.st_mode):
        return {}
    own = sysfs_folder(status.st_rdev)
    others = [own.parent] if (own / "partition").exists() else [mark.parent for mark in own.glob("*/partition")]
    return {status.st_rdev: own} | {device_number(kernel_lines(folder / "dev")[0]): folder for folder in others}


def _loop_backings() -> dict[int, str]:
    backings = {}
    for record in Path("/sys/block").glob("loop*/loop/backing_file"):
        with suppress(OSError, IndexError):  # It was detached meanwhile.
            backings[device_number(kernel_lines(record.parent.parent / "dev")[0])] = "\n".join(kernel_lines(record))
    return backings


def _held_by(process: Path) -> Iterator[_Identity | None]:
    yield from map(_identity_at, (process / "fd").iterdir())
    for line in kernel_lines(process / "maps"):
        _, _, _, device, inode, *name = line.split(maxsplit=5)
        yield device_number(device, 16), int(inode)
        if name and name[0].startswith("/dev/"):
            yield _identity_at(name[0])


def _process_uses(identities: set[_Identity]) -> Iterator[str]:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended, or is another user's.
            if not identities.isdisjoint(_held_by(process)):
                yield f"process {process.name} ({''.join(kernel_lines(process / 'comm'))}) has it open or mapped"


def _uses(status: os.stat_result, own_loop: int | None = None) -> Iterator[str]:
    devices = _overlapping_devices(status)
    identities: set[_Identity] = {_identity(status), *((device, None) for device in devices)}
    for mount in mounts() if devices else ():
        # Btrfs gives its mounts numbers of their own, so the source is looked at too.
        if mount.device in devices or (mount.source.startswith("/dev/") and _identity_at(mount.source) in identities):
            yield f"{mount.source} is mounted on {mount.folder}"
    with suppress(FileNotFoundError):  # The kernel has no swap.
        for name in (unescaped(line.split()[0]) for line in kernel_lines(Path("/proc/swaps"))[1:]):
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
    return InputError(
        f"{path}: is in use, so it will not be written: {use}; end that use, or choose another target",
        code="target-in-use",
    )


def _check_unused(path: PathLike, keep: Iterable[PathLike]) -> os.stat_result:
    """Refuse, without opening it, a target that is in use or that holds one of `keep`, which need not exist yet."""
    status = check_kind(path)
    devices = _overlapping_devices(status)
    for kept in keep:
        whole = Path(kept).resolve()
        nearest = next(place for place in (whole, *whole.parents) if place.exists()).stat()
        if nearest.st_dev in devices or _identity(nearest) == _identity(status):
            raise InputError(
                f"{path}: holds {kept}, which writing to it would destroy; put that on another drive",
                code="would-destroy-data",
            )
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


def _check_no_volume(path: PathLike, descriptor: int) -> None:
    """A volume that is closed or inactive is in nobody's use, so only its signature shows it."""
    arguments = [os.fspath(path), str(os.lseek(descriptor, 0, os.SEEK_END))]
    status = os.fstat(descriptor)
    if stat.S_ISBLK(status.st_mode) and (disk := disk_of(own := sysfs_folder(status.st_rdev))) != own:
        arguments.append(f"/dev/{disk.name.replace('!', '/')}")
    done = subprocess.run(["/bin/sh", "-euc", _RUN_VOLUME_CHECK, VOLUME_CHECK, *arguments], capture_output=True)
    if done.returncode:
        unexplained = f"{path}: cannot be checked for volumes, so it will not be written: {os.fsdecode(done.stderr)}"
        raise InputError(os.fsdecode(done.stdout) or unexplained)


@contextmanager
def _claimed(path: PathLike, keep: Iterable[PathLike], access: int) -> Iterator[int]:
    checked = _check_unused(path, keep)
    is_device = stat.S_ISBLK(checked.st_mode)
    if not is_device and not checked.st_mode & 0o222:
        raise InputError(f"{path}: is write-protected; choose another target")
    if not os.access(path, os.R_OK | os.W_OK):
        raise InputError(f"{path}: cannot be opened for writing; check your rights to it")
    # Before the claim, which would refuse a member of a mounted Btrfs without saying what it is.
    with Path(path).open("rb", buffering=0) as stream:
        _check_no_volume(path, stream.fileno())
    try:
        descriptor = os.open(path, access | (os.O_EXCL if is_device else 0))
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


def check_writable(path: PathLike, keep: Iterable[PathLike] = ()) -> None:
    """Refuse what `claimed_for_writing` would, with the target opened only for reading."""
    with _claimed(path, keep, os.O_RDONLY):
        pass


def claimed_for_writing(path: PathLike, keep: Iterable[PathLike] = ()) -> AbstractContextManager[int]:
    """A descriptor for a target that may be overwritten. While it is open, a block device cannot be mounted."""
    return _claimed(path, keep, os.O_RDWR)
