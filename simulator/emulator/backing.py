"""The file that holds a served drive's bytes, and the saved state that goes with it.

The model knows where data lies in flash, but holds none. So the bytes go in a sparse file, and the model is saved
beside it, as FILE.state, at a clean stop. After a crash, or with a file that another program wrote, the data is newer
than the state; their modification times show this. The parts of the file that are not holes are then preloaded into the
model, so that reading them takes the flash's time.
"""

import errno
import fcntl
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.native import owned
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import MIB, SECTOR_BYTES
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.saved_state import UnusableStateError, find_saved_state

# Data this close together is laid out as one piece, since each piece can end in a part-filled page on every die.
_BRIDGED_HOLE_BYTES = MIB


def state_path_of(backing: PathLike) -> Path:
    """Beside the file itself, so that a link to it finds the same state."""
    path = Path(backing)
    return Path(f"{path.resolve() if path.is_symlink() else path}.state")


@dataclass(frozen=True)
class Backing:
    """`path` is None for a temporary file. `found` is the file as it was, if it had a size."""

    descriptor: int
    path: Path | None = None
    found: os.stat_result | None = None

    def grow_to(self, size_bytes: int) -> None:
        try:
            if not self.found:
                os.ftruncate(self.descriptor, size_bytes)
        except OSError as error:
            place = self.path or f"a temporary file in {tempfile.gettempdir()}"
            raise InputError(
                f"{place}: cannot be made {size_bytes:,} bytes long: {error.strerror}; serve less with --size, or "
                "give --backing on another file system",
                option="--size",
            ) from None

    def check_size(self, size_bytes: int, capacity_bytes: int) -> None:
        if not self.found or (found_bytes := self.found.st_size) == size_bytes:
            return
        remedies = [f"grow it with `truncate -s {size_bytes}`"] * (found_bytes < size_bytes)
        if found_bytes <= capacity_bytes and not found_bytes % SECTOR_BYTES:
            remedies.insert(0, f"serve it as it is with --size {found_bytes}")
        raise option_error(
            "--backing",
            f"has {found_bytes:,} bytes, and the drive has {size_bytes:,}; "
            + ", or ".join([*remedies, "choose another file"]),
            value=self.path,
        )

    @property
    def is_newer_than_its_state(self) -> bool:
        """Whether the file has data that no saved model knows of."""
        if not (self.path and self.found):
            return False
        state = state_path_of(self.path)
        return not state.exists() or self.found.st_mtime_ns > state.stat().st_mtime_ns

    def sync(self) -> None:
        """Syncs the file and its folder, since a new file's own sync does not make its name durable."""
        if self.path:
            os.fsync(self.descriptor)
            with owned(os.open(self.path.resolve().parent, os.O_RDONLY | os.O_DIRECTORY), os.close) as folder:
                os.fsync(folder)


def _open_locked(path: Path) -> int:
    if path.exists() and not path.is_file():
        raise option_error("--backing", "is a folder or a device; give the name of a file", value=path)
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NONBLOCK, stat.S_IRUSR | stat.S_IWUSR)
    except OSError as error:
        raise option_error("--backing", f"cannot open it for writing: {error.strerror}", value=path) from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        cause = "another server is using it" if isinstance(error, BlockingIOError) else f"no lock: {error.strerror}"
        raise option_error("--backing", f"{cause}; each server needs a file to itself", value=path) from None
    return descriptor


@contextmanager
def opened_backing(backing: PathLike | None) -> Iterator[Backing]:
    """The file is locked against other servers. If this created it, and it is still empty at the end, it is removed."""
    if backing is None:
        with tempfile.TemporaryFile() as scratch:
            yield Backing(scratch.fileno())
        return
    path = Path(backing)
    is_new = not os.path.lexists(path)
    descriptor = _open_locked(path)
    try:
        found = os.fstat(descriptor)
        yield Backing(descriptor, path, found if found.st_size else None)
    finally:
        if is_new and not os.fstat(descriptor).st_size:
            path.unlink(missing_ok=True)
        os.close(descriptor)


def _starting_states(profile: Profile) -> list[str]:
    if profile.saved:
        return [drive["state"] for drive in profile.saved.drives]
    return [drive.state or "filled" for drive in profile.solid_drives]


def continued(profile: Profile, backing: Backing) -> Profile:
    """The drive as it was at its last clean stop on this file, if it has had one."""
    if not backing.path or not (path := state_path_of(backing.path)).exists():
        return profile
    if not backing.found:
        raise InputError(
            f"{path}: is the state of a drive whose data is gone; delete it to start anew, or rename it and give it "
            "as --state",
            code="unusable-state",
            option="--backing",
        )
    try:
        resumed = profile.continuing(find_saved_state(path))
    except UnusableStateError as error:
        raise InputError(
            f"{error.cause}; serve {backing.path} with the profile and --set that it had, or delete the state to "
            "keep only the data",
            code=error.code,
            option="--backing",
        ) from None
    notices = []
    if profile.state_is_given and not (profile.saved and profile.saved.path.samefile(path)):
        if _starting_states(profile) != (began := _starting_states(resumed)):
            raise option_error(
                "--state",
                f"the drive on {backing.path} started {began[0]} and continues from {path}; leave --state "
                "out, or delete that file to keep only the data",
            )
        notices.append(
            Notice(
                "continues-saved-state", f"the drive continues from {path}; --state says only how it began", "--state"
            )
        )
    if backing.is_newer_than_its_state:
        notices.append(
            Notice(
                "backing-changed",
                f"{backing.path} has changed since {path} was saved, as after a crash; its data is served as it is, "
                "but the model has lost the wear of those writes",
                "--backing",
            )
        )
    return replace(resumed, notices=(*resumed.notices, *notices))


def data_extents(descriptor: int, bridged_bytes: int = _BRIDGED_HOLE_BYTES) -> Iterator[tuple[int, int]]:
    """The start and end of each range of a file that is no hole. Some may be empty."""
    start_bytes = end_bytes = 0
    while True:
        try:
            next_bytes = os.lseek(descriptor, end_bytes, os.SEEK_DATA)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            break
        if next_bytes - end_bytes > bridged_bytes or not end_bytes:
            yield start_bytes, end_bytes
            start_bytes = next_bytes
        end_bytes = os.lseek(descriptor, next_bytes, os.SEEK_HOLE)
    yield start_bytes, end_bytes
