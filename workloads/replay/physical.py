"""The physical drive of a replay."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ssdtwin.common.native import Job
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import GIB, MIB, divide_up
from ssdtwin.simulator.targets import PhysicalDrive
from ssdtwin.workloads.replay.options import ReplayOptions
from ssdtwin.workloads.replay.packing import DriveSpace

if TYPE_CHECKING:
    from ssdtwin.simulator.physical.drive import RealDrive
    from ssdtwin.simulator.physical.targets import Target

_MOST_DEFAULT_SCRATCH_BYTES = 4 * GIB


@dataclass(frozen=True)
class PhysicalTarget:
    """The modules for physical drives are imported late, so that a replay on a model starts sooner."""

    drive: PhysicalDrive
    path: Path
    keep: tuple[PathLike, ...]
    options: ReplayOptions

    def check(self) -> None:
        self._find(0)

    def _find(self, span_bytes: int) -> "Target":
        from ssdtwin.simulator.physical.targets import find_target

        scratch_bytes = min(max(divide_up(span_bytes, MIB), 1) * MIB, _MOST_DEFAULT_SCRATCH_BYTES)
        return find_target(
            self.path, self.keep, self.options.size, scratch_bytes, self.options.read_only, self.options.destroy_data
        )

    def room(self, span_bytes: int) -> DriveSpace:
        target = self._find(span_bytes)
        can_grow = target.kind == "scratch file" or self.options.size is not None
        return DriveSpace(target.size_bytes, "give a larger --size" if can_grow else "choose a larger target")

    def open(self, span_bytes: int, seed: int, job: Job) -> AbstractContextManager["RealDrive"]:
        from ssdtwin.simulator.physical.drive import open_real_drive

        return open_real_drive(self.drive.name, self._find(span_bytes), self.keep, self.options.io_engine, seed, job)
