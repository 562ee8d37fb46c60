"""Where a table's files are made and found."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from ssdtwin.common.native import lib


def _kept_in_place(file: BinaryIO) -> BinaryIO:
    """Btrfs sends direct reads of a compressed file through the page cache."""
    lib.file_keep_in_place(file.fileno())
    return file


def scratch_location(database: Path) -> Path:
    """Beside the tables if possible, because the system's temporary folder is often only memory."""
    return database if os.access(database, os.W_OK) else Path(tempfile.gettempdir())


class Folder:
    """Remembers the files that it made, so that a failed load can remove them."""

    def __init__(self, location: Path) -> None:
        self.location = location
        self.made: list[Path] = []

    def path(self, name: str) -> Path:
        return self.location / name

    def create(self, name: str) -> BinaryIO:
        self.made.append(self.path(name))
        # Opening a link of that name would write to whatever it leads to.
        self.path(name).unlink(missing_ok=True)
        return _kept_in_place(self.path(name).open("xb"))


class ScratchFolder(Folder):
    """Its files have no names on the disk, so they vanish when `stack` closes or the process dies."""

    def __init__(self, location: Path, stack: ExitStack) -> None:
        super().__init__(location)
        self._stack = stack
        self._descriptors: dict[str, int] = {}

    def path(self, name: str) -> Path:
        return Path(f"/proc/self/fd/{self._descriptors[name]}")

    def create(self, name: str) -> BinaryIO:
        file = self._stack.enter_context(tempfile.TemporaryFile(dir=self.location))  # noqa: SIM115
        self._descriptors[name] = file.fileno()
        return _kept_in_place(os.fdopen(os.dup(self._descriptors[name]), "wb"))
