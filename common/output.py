"""Writing users' files so that a failure leaves the old file whole and no half-written new one."""

import errno
import fcntl
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ssdtwin.common.errors import InputError

PathLike = str | os.PathLike[str]


def _descriptor_named_by(path: Path) -> int | None:
    """The file that the shell opened for /dev/stdout or /dev/fd/3 must be written to, and not replaced."""
    match = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,9})", str(path))
    return int(match[1]) if match else {"/dev/stdout": 1, "/dev/stderr": 2}.get(str(path))


def is_stream(path: Path) -> bool:
    """A pipe, a terminal or a descriptor keeps what it was sent, and cannot be replaced."""
    return path.is_char_device() or path.is_fifo() or (_descriptor_named_by(path) is not None and path.exists())


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before the work starts, outputs that cannot be written or that would destroy another file in use."""
    named = [output for output in outputs if output is not None]
    taken = {Path(path).resolve() for path in inputs} if named else set()
    for output in named:
        path = Path(output)
        target = path.resolve()
        if target in taken and not (path.is_char_device() or path.is_fifo()):
            raise InputError(f"{path}: this command also uses that file; choose another name for the output")
        if is_stream(path):
            continue
        if target.exists() and not target.is_file():
            raise InputError(f"{path}: is a folder or a device; give the name of a file")
        if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
            raise InputError(f"{path}: is write-protected; choose another name for the output")
        if not target.parent.is_dir():
            raise InputError(f"{path}: the folder {path.parent} does not exist; create it first")
        if not os.access(target.parent, os.W_OK):
            raise InputError(f"{path}: cannot write in {target.parent}; choose another folder")
        taken.add(target)


def check_folder(option: str, path: PathLike) -> None:
    """It need not exist yet."""
    if Path(path).exists() and not Path(path).is_dir():
        raise InputError(f"{option}: {path} is a file; name a folder")


@contextmanager
def atomic_output(path: PathLike, *, durable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only if the block succeeds. Pipes and terminals are written directly."""
    check_outputs([path])
    try:
        yield from _replacing(path, durable)
    except OSError as error:
        # A failed write, unlike a failed open, does not say which file it was.
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and error.filename is None:
            error.filename = os.fspath(path)
        raise


def _replacing(path: PathLike, durable: bool) -> Iterator[BinaryIO]:
    if is_stream(Path(path)):
        descriptor = _descriptor_named_by(Path(path))
        with Path(path).open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name[:200]}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, partial)
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def output_descriptor(path: PathLike | None) -> Iterator[int]:
    """`atomic_output` for C, which takes -1 for no file."""
    if path is None:
        yield -1
        return
    with atomic_output(path) as stream:
        yield stream.fileno()


@contextmanager
def sole_writer(folder: Path, refusal: str) -> Iterator[None]:
    """Holds the folder against other runs. If one has it already, `refusal` is the error."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(refusal) from None
        yield
    finally:
        os.close(descriptor)
