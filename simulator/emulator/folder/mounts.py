"""Whether a folder can be mounted, and making sure that no mount is left behind."""

import errno
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ssdtwin.common.errors import InputError, SsdtwinError, option_error
from ssdtwin.common.native import lib

_UNMOUNTER, _DEVICE, _TYPE = "fusermount3", Path("/dev/fuse"), b"fuse.ssdtwin"

# It waits for a line, which comes only if ssdtwin ends in good order, or until all who hold its input have gone.
_GUARD = f"""read -r _ && exit
stat -f -- "$1" || exec {_UNMOUNTER} -uz -- "$1"
"""


def check_fuse() -> None:
    if not lib.libfuse_load() or not shutil.which(_UNMOUNTER):
        raise InputError(
            "exec needs FUSE 3; install the package fuse3, as with `sudo apt install fuse3`", code="no-fuse"
        )
    if not os.access(_DEVICE, os.R_OK | os.W_OK):
        cause = "you may not open it" if _DEVICE.exists() else "it is missing"
        raise InputError(
            f"exec needs {_DEVICE}, and {cause}; run `sudo modprobe fuse && sudo chmod 666 {_DEVICE}`, or give a "
            f"container --device {_DEVICE} --cap-add SYS_ADMIN",
            code="no-fuse",
        )


def _our_mounts() -> Iterator[Path]:
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        own, _, of_type = line.partition(b" - ")
        if of_type.split()[0] == _TYPE:
            place = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), own.split(b" ")[4])
            yield Path(os.fsdecode(place))


def _is_stale(place: Path) -> bool:
    try:
        os.statvfs(place)
    except OSError as error:
        return error.errno in (errno.ENOTCONN, errno.ECONNABORTED)
    return False


def stale_mounts_near(folder: Path) -> list[Path]:
    """Those that a killed run left at, above or in the folder. A live one there is refused."""
    near = [each for each in _our_mounts() if each.is_relative_to(folder) or folder.is_relative_to(each)]
    for place in near:
        if not _is_stale(place):
            raise option_error(
                "--dir", f"another `ssdtwin exec` is using {place}; wait for it, or choose another folder"
            )
    return near


def refuse_system_folders(folder: Path) -> None:
    """The server itself needs /dev and /proc."""
    if _DEVICE.is_relative_to(folder) or folder.is_relative_to("/proc"):
        raise option_error("--dir", "is a part of the system; name a folder for the program's data", value=folder)


def check_writable(folder: Path) -> None:
    if folder.exists() and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        raise option_error("--dir", "FUSE mounts only a folder that you can read and write", value=folder)


def unmount(folder: Path, *, even_if_busy: bool = False) -> bool:
    """False if it is in use. Otherwise the kernel has handed over all that it had cached."""
    if folder not in _our_mounts():
        return True
    words = [_UNMOUNTER, "-uz" if even_if_busy else "-u", "--", str(folder)]
    # In a session of its own, so that Ctrl-C does not reach it.
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", start_new_session=True)
    if done.returncode and even_if_busy:
        raise SsdtwinError(f"{folder}: is still mounted ({done.stderr.strip()}); run `{_UNMOUNTER} -uz` on it")
    return not done.returncode


def sync_file_system_of(folder: Path) -> bool:
    return not subprocess.run(["sync", "-f", "--", folder], capture_output=True, start_new_session=True).returncode


@contextmanager
def guarded(folder: Path) -> Iterator[int]:
    """If this process is killed, the folder is unmounted as soon as no other holds the descriptor that this gives."""
    quiet = subprocess.DEVNULL
    words = ["sh", "-c", _GUARD, "ssdtwin-guard", str(folder)]
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True
    ) as guard:
        try:
            assert guard.stdin
            yield guard.stdin.fileno()
        finally:
            with suppress(BrokenPipeError):
                guard.communicate(b"\n")
