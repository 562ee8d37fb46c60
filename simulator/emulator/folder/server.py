"""The C server of a folder, and the life of its mount."""

import os
import resource
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ssdtwin.common.native import call, lib, owned
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S
from ssdtwin.simulator.emulator.folder.contents import Contents, too_large
from ssdtwin.simulator.emulator.folder.cores import Cores, confined_to
from ssdtwin.simulator.emulator.folder.helpers import helper_words
from ssdtwin.simulator.emulator.folder.mounts import guarded, sync_file_system_of, unmount
from ssdtwin.simulator.emulator.server import Server

# For unmounting and for writing the results.
_SPARE_DESCRIPTORS = 64


def _dirty_limits() -> dict[str, int]:
    """Those that this machine's kernel has for its own file systems."""
    counts = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    page_bytes = os.sysconf("SC_PAGE_SIZE")
    return {
        "dirty_background_bytes": int(counts["nr_dirty_background_threshold"]) * page_bytes,
        "dirty_most_bytes": int(counts["nr_dirty_threshold"]) * page_bytes,
        "dirty_expiry_ns": int(Path("/proc/sys/vm/dirty_expire_centisecs").read_text()) * NS_PER_S // 100,
    }


def _free_descriptors() -> int:
    in_use = len(list(Path("/proc/self/fd").iterdir()))
    return max(resource.getrlimit(resource.RLIMIT_NOFILE)[1] - in_use - _SPARE_DESCRIPTORS, 0)


class FolderServer(Server):
    """Serves the files of `source`."""

    def __init__(
        self, source: Path, capacity_bytes: int, timing: Mapping[str, Any], cores: Cores, **settings: Any
    ) -> None:
        self._cores = cores
        with owned(os.open(source, os.O_PATH | os.O_DIRECTORY), os.close) as descriptor:
            own = {"timing": timing, "folder_descriptor": descriptor, "capacity_bytes": capacity_bytes}
            own["most_descriptors"] = _free_descriptors()
            super().__init__("folder", own | {"shares_core": cores.are_shared} | _dirty_limits() | settings)
        self.notices: list[Notice] = []

    def add(self, contents: Contents) -> int:
        """Gives the files their places on the drive, and returns the address below which those lie."""
        for file in contents.files:
            for start, end in file.extents:
                if not call(
                    lib.folder_server_add_data, self.pointer, file.device_number, file.inode, start, end - start
                ):
                    raise too_large(contents, self.totals().free_bytes)
        return int(lib.folder_server_data_end_bytes(self.pointer))

    @contextmanager
    def drained(self, place: Path) -> Iterator[None]:
        """Runs `drainer.py` on the mount."""
        writers = lib.folder_server_writers_descriptor(self.pointer)
        settings: dict[str, Any] = {"stdin": subprocess.PIPE, "cwd": "/", "start_new_session": True}
        words = helper_words("drainer", place, writers)
        with subprocess.Popen(words, stdout=subprocess.PIPE, pass_fds=[writers], **settings) as drainer:
            try:
                assert drainer.stdout
                drainer.stdout.read()
                yield
            finally:
                drainer.kill()

    def note_command_began(self) -> None:
        lib.folder_server_note_command_began(self.pointer)

    def note_command_ended(self) -> None:
        lib.folder_server_note_command_ended(self.pointer)

    def _unmount(self, place: Path) -> None:
        """While it is still served, so that nothing that was written is lost."""
        if not self.has_ended:
            if unmount(place):
                return
            sync_file_system_of(place)
            text = "another program was in the folder at the end; it must open its files again, or `cd` there again"
            self.notices.append(Notice("folder-in-use", text, "--dir"))
        unmount(place, even_if_busy=True)

    @contextmanager
    def mounted_on(self, place: Path) -> Iterator[int]:
        """Serves until the block ends, and has then stopped. What the block starts runs on the program's cores.

        It gives the descriptor of the mount's guard.
        """
        with guarded(place) as guard:
            call(lib.folder_server_mount, self.pointer, os.fsencode(place))
            try:
                with confined_to(self._cores.server):
                    self.start()
                with confined_to(self._cores.program):
                    yield guard
            finally:
                self._unmount(place)
        self.stop()
