"""Writing users' files so that a failure, even kill -9, leaves the old file whole and no half-written new one."""

import errno
import fcntl
import os
import re
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ssdtwin.common.errors import InputError, option_error

PathLike = str | os.PathLike[str]

_RECOGNISED_BYTES = 2**16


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


def check_replaceable(path: Path, is_ours: Callable[[bytes], bool], what: str, remedy: str) -> None:
    """Refuse to replace a file unless its first bytes show that it is `what`, such as "the demo's report"."""
    if path.is_file() and not is_stream(path):
        with path.open("rb") as stream:
            start = stream.read(_RECOGNISED_BYTES)
        if start and not is_ours(start):
            raise InputError(f"{path}: is not {what}, and would be replaced; move it, or {remedy}")


def refuse_links(paths: Iterable[Path]) -> None:
    """For the names that a command chooses itself. In a folder from someone else, a link could lead to any file."""
    for path in paths:
        if path.is_symlink():
            raise InputError(f"{path}: is a link, so writing it would change {os.path.realpath(path)}; remove the link")


def check_folder(option: str, path: PathLike, *, must_exist: bool = False) -> None:
    if not os.fspath(path):
        raise option_error(option, "is empty; name a folder")
    if Path(path).exists() and not Path(path).is_dir():
        raise option_error(option, f"{path} is a file; name a folder")
    if must_exist and not Path(path).exists():
        raise option_error(option, f"{path} is not a folder; make it, or name another")


def make_folder(path: Path) -> list[Path]:
    """Returns the folders that were not there before, innermost first."""
    missing = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    return missing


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
    nameless = _open_nameless(target.parent)
    with _named_later(nameless, target) if nameless is not None else _named_now(target) as descriptor:
        if target.exists():
            os.fchmod(descriptor, stat.S_IMODE(target.stat().st_mode))
        with os.fdopen(descriptor, "wb", closefd=False) as stream:
            yield stream
        if durable:
            os.fsync(descriptor)


def _open_nameless(folder: Path) -> int | None:
    """The kernel frees such a file however the process ends. None if the file system has none, as on NFS and FAT."""
    try:
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except OSError as error:
        if error.errno in (errno.EOPNOTSUPP, errno.EISDIR):
            return None
        raise


def _beside(target: Path, tag: str) -> Path:
    return target.with_name(f".{os.fsdecode(os.fsencode(target.name)[:200])}.{tag}.partial")


@contextmanager
def _named_later(descriptor: int, target: Path) -> Iterator[int]:
    def link(name: Path) -> None:
        # With any src_dir_fd, Python calls linkat, which unlike link follows the link in /proc.
        os.link(f"/proc/self/fd/{descriptor}", name, src_dir_fd=descriptor)

    whole = _beside(target, os.urandom(4).hex())
    try:
        yield descriptor
        try:
            link(target)
        except FileExistsError:
            # A link cannot replace a file, so this has a hidden name for the length of one rename.
            link(whole)
            whole.replace(target)
    finally:
        os.close(descriptor)
        whole.unlink(missing_ok=True)


@contextmanager
def _named_now(target: Path) -> Iterator[int]:
    """The hidden name follows from the target's, so the next run takes over what a killed one has left."""
    partial = _beside(target, f"{zlib.crc32(os.fsencode(target.name)):08x}")
    descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        if is_held(descriptor) or not (partial.exists() and os.path.samestat(partial.stat(), os.fstat(descriptor))):
            raise InputError(f"{target}: another run is writing it; wait for that, or choose another name")
        try:
            os.ftruncate(descriptor, 0)
            yield descriptor
            # NFS reports a failed write only at a close, which must come before the rename.
            os.close(os.dup(descriptor))
            partial.replace(target)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
    finally:
        os.close(descriptor)


def is_held(descriptor: int) -> bool:
    """Whether another run has locked the file. If none has, this one now holds it, where the file system has locks."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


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
        if is_held(descriptor):
            raise InputError(refusal)
        yield
    finally:
        os.close(descriptor)
