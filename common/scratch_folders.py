"""Folders for a command's working files, which even a killed run does not leave for good."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fcntl import LOCK_EX, LOCK_NB, flock
from pathlib import Path

_PREFIX = "ssdtwin-scratch-"
_MARK_NAME = ".in-use"
_MARK = b"ssdtwin deletes this folder once no run holds a lock on this file.\n"


def _remove_abandoned(parent: Path) -> None:
    """A name alone proves nothing, so a folder goes only if it has the mark and its run has ended."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), os.fdopen(os.open(folder / _MARK_NAME, os.O_RDWR | os.O_NOFOLLOW), "rb") as mark:
            if (folder / _MARK_NAME).is_file() and mark.read(len(_MARK)) == _MARK:
                flock(mark, LOCK_EX | LOCK_NB)
                shutil.rmtree(folder)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A new folder in `parent`, by its absolute path. Those that killed runs left there are removed first."""
    _remove_abandoned(parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as folder,
        Path(folder, _MARK_NAME).open("wb", buffering=0) as mark,
    ):
        # Where there are no locks the mark stays empty, so no other run takes this one for ended.
        with suppress(OSError):
            flock(mark, LOCK_EX)
            mark.write(_MARK)
        yield Path(folder).absolute()
