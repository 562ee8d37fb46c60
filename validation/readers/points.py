"""A measured point: one steady load on a drive, and what the drive did under it."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from ssdtwin.common.display import Displayed
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import format_size

if TYPE_CHECKING:
    import pandas as pd

DriveState = Literal["filled", "steady"]
Flag = Literal["cached", "host-bound", "short", "littles-law", "guessed", "other-load", "modelled"]

# The description of a fio job that only prepares the drive, and so gives no point.
PREPARING = "ssdtwin preconditioning"


@dataclass(frozen=True)
class Load:
    """`numjobs` jobs, each of which keeps `iodepth` requests outstanding. None means that it is not known."""

    random: bool
    read_share: float
    bs_bytes: int
    iodepth: int
    numjobs: int = 1
    ioengine: str | None = None
    region_bytes: int | None = None
    state: DriveState | None = None

    @property
    def outstanding(self) -> int:
        return self.iodepth * self.numjobs

    @property
    def writes_at_random(self) -> bool:
        """Such a load scatters the drive's data, and so ages it."""
        return self.random and self.read_share < 1

    @property
    def rw(self) -> str:
        """fio's name for the pattern."""
        return ("rand" if self.random else "") + {0.0: "write", 1.0: "read"}.get(self.read_share, "rw")

    def __str__(self) -> str:
        mix = f" {self.read_share:.0%}" if 0 < self.read_share < 1 else ""
        jobs = f" × {self.numjobs}" if self.numjobs > 1 else ""
        return f"{self.rw}{mix} {format_size(self.bs_bytes)} depth {self.iodepth}{jobs}"


@dataclass(frozen=True)
class Direction:
    """The reads or the writes of a load. As in fio, the mean is of total latency and the p99 of completion latency."""

    iops: float = 0.0
    mean_us: float | None = None
    p99_us: float | None = None


def mean_latency_us(read: Direction, write: Direction) -> float | None:
    """Over all requests. None unless it is known for each direction that has any."""
    active = [side for side in (read, write) if side.iops]
    if not active or any(side.mean_us is None for side in active):
        return None
    return sum(side.iops * (side.mean_us or 0) for side in active) / (read.iops + write.iops)


@dataclass(frozen=True)
class Point:
    """`job` tells the points of one file apart. `cpu_share` is how busy each job kept its core, from 0 to 1.

    `flags` has each way in which the point may be unreliable, with the reason.
    """

    file: str
    job: str
    load: Load
    read: Direction
    write: Direction
    runtime_s: float | None = None
    cpu_share: float | None = None
    flags: dict[Flag, str] = field(default_factory=dict)

    @property
    def iops(self) -> float:
        return self.read.iops + self.write.iops

    @property
    def bytes_per_s(self) -> float:
        return self.iops * self.load.bs_bytes

    @property
    def cycle_us(self) -> float:
        """The time from one request to the next in the same slot of the queue, by Little's law."""
        return self.load.outstanding / self.iops * 1e6

    @property
    def mean_us(self) -> float | None:
        return mean_latency_us(self.read, self.write)


@dataclass(frozen=True)
class Measurements(Displayed):
    """`stated` has what a data sheet says of the drive itself, such as `capacity`. `skipped` has a reason by file.

    `drives` are the labels of a CSV that has the points of several.
    """

    points: tuple[Point, ...]
    stated: dict[str, Any] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()
    drives: frozenset[str] = frozenset()

    @property
    def frame(self) -> "pd.DataFrame":
        """A row for each point."""
        import pandas as pd

        return pd.DataFrame(
            {
                "file": point.file,
                "job": point.job,
                "rw": point.load.rw,
                **asdict(point.load),
                "iops": point.iops,
                **{f"read_{name}": value for name, value in asdict(point.read).items()},
                **{f"write_{name}": value for name, value in asdict(point.write).items()},
                "runtime_s": point.runtime_s,
                "cpu_share": point.cpu_share,
                "flags": " ".join(point.flags),
            }
            for point in self.points
        )
