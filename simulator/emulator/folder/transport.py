"""Measuring what FUSE adds to a request, on this machine and at this moment, as is done for a socket."""

import subprocess
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ssdtwin.common.errors import SsdtwinError
from ssdtwin.common.latency import NS_PER_US
from ssdtwin.common.native import lib
from ssdtwin.common.scratch_folders import scratch_folder
from ssdtwin.common.units import GIB
from ssdtwin.simulator.emulator.folder.contents import read_contents
from ssdtwin.simulator.emulator.folder.cores import Cores
from ssdtwin.simulator.emulator.folder.helpers import helper_words
from ssdtwin.simulator.emulator.folder.server import FolderServer
from ssdtwin.simulator.emulator.live_drive import LARGE_BYTES, SMALL_BYTES, Delays, delays_from, fixed_delay

_ROUNDS = 24


@dataclass(frozen=True)
class FuseTransport(Delays):
    """`quick_trip_us` is added to a request that needs no drive, beyond the server's own work on it."""

    quick_trip_us: float


def _times_ns(
    sample: Path, place: Path, cores: Cores, delay_ns: int, sizes_bytes: list[int]
) -> tuple[list[int], float]:
    """The client's time for each size, and the server's for a request that needs no drive."""
    with fixed_delay(delay_ns) as timing, closing(FolderServer(sample.parent, GIB, timing, cores)) as server:
        server.add(read_contents(sample.parent))
        with server.mounted_on(place):
            words = helper_words("timing_client", place / sample.name, _ROUNDS, *sizes_bytes)
            server.note_command_began()
            done = subprocess.run(words, capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise SsdtwinError(f"FUSE's round trip could not be measured: {cause}")
        status = server.totals()
    return list(map(int, done.stdout.split())), status.untimed_work_ns / max(status.untimed_requests, 1)


def measure_fuse(cores: Cores) -> FuseTransport:
    with scratch_folder(Path(tempfile.gettempdir())) as scratch:
        sample, place = scratch / "files/sample", scratch / "mount"
        place.mkdir()
        sample.parent.mkdir()
        sample.write_bytes(b"\1" * LARGE_BYTES)
        short_ns, long_ns = lib.SHORT_WAIT_NS, lib.LONG_WAIT_NS
        (small_ns, large_ns, quick_ns), work_ns = _times_ns(
            sample, place, cores, short_ns, [SMALL_BYTES, LARGE_BYTES, 0]
        )
        (slow_ns,), _ = _times_ns(sample, place, cores, long_ns, [SMALL_BYTES])
    delays = delays_from(small_ns - short_ns, large_ns - short_ns, slow_ns - long_ns)
    return FuseTransport(*delays, quick_trip_us=max(quick_ns - work_ns, 0) / NS_PER_US)
