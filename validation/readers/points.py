"""A measured point: one steady load on a drive, and what the drive did under it."""

import math
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from ssdtwin.common.display import Displayed
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import format_size

if TYPE_CHECKING:
    import pandas as pd

DriveState = Literal["fresh", "filled", "steady", "rested"]
Class = Literal["consumer", "datacentre"]
Interface = Literal["sata", "nvme", "pcie3", "pcie4", "pcie5"]
ZoneCommand = Literal["reset", "reset after finish", "finish", "open", "close", "first write"]
Flag = Literal["cached", "host-bound", "short", "littles-law", "guessed", "other-load", "modelled"]

# The description of a fio job that only prepares the drive, and so gives no point.
PREPARING = "ssdtwin preconditioning"


@dataclass(frozen=True)
class Load:
    """`numjobs` jobs, each of which keeps up to `iodepth` requests outstanding. None means that it is not known."""

    random: bool
    read_share: float
    bs_bytes: int
    iodepth: int
    numjobs: int = 1
    ioengine: str | None = None
    region_bytes: int | None = None
    state: DriveState | None = None
    rate_iops: float | None = None
    """What all the jobs offer together. None is a closed loop, in which each completion starts a request."""
    is_poisson: bool = True
    """Whether the offered requests arrive at random, or at even intervals."""
    writes_per_flush: int = 0
    """0 is no flushes. The IOPS count only reads and writes, so at depth 1 each cycle includes its flush."""
    fua: bool = False
    skew: str | None = None
    """As fio's `random_distribution`, such as `zipf:0.8`."""
    used_bytes: int | None = None
    """The data on the drive, from address 0. The rest was trimmed. None is the whole drive."""
    window_bytes: tuple[int, int] | None = None
    """For a part of a sustained write that began in `state`: how much had been written at its start and its end."""
    beside: tuple["Load", ...] = ()
    """Other loads that ran on the drive at the same time. Each has a point of its own."""
    rig: str | None = None
    """The profile's rig to predict it on. None is the profile's own host."""
    in_zones: bool = False
    """Whether it is known to have run on zones."""
    appends: bool = False
    zone_command: ZoneCommand | None = None
    """What was timed, alone, on a zone that held `zone_written_bytes`. It stands in the place of a point's writes."""
    zone_written_bytes: int = 0

    @property
    def outstanding(self) -> int:
        return self.iodepth * self.numjobs

    @property
    def writes_at_random(self) -> bool:
        """Such a load scatters the drive's data, and so ages it."""
        return self.random and self.read_share < 1

    @property
    def is_plain(self) -> bool:
        """Whether it is a closed loop of like requests, alone on the drive."""
        return not (self.rate_iops or self.writes_per_flush or self.fua or self.skew or self.beside)

    @property
    def rw(self) -> str:
        """fio's name for the pattern."""
        return ("rand" if self.random else "") + {0.0: "write", 1.0: "read"}.get(self.read_share, "rw")

    def __str__(self) -> str:
        if self.zone_command:
            command = "first append" if self.appends else self.zone_command
            return f"{command} of a zone with {format_size(self.zone_written_bytes)}"
        words = [
            self.rw,
            self.appends and "(append)",
            0 < self.read_share < 1 and f"{self.read_share:.0%}",
            f"{format_size(self.bs_bytes)} depth {self.iodepth}",
            self.numjobs > 1 and f"× {self.numjobs}",
            self.rate_iops and f"at {self.rate_iops:,.0f}/s",
            self.writes_per_flush and f"fsync={self.writes_per_flush}",
            self.fua and "FUA",
            self.skew,
            self.used_bytes and f"{format_size(self.used_bytes)} used",
            self.window_bytes and "from {} to {}".format(*map(format_size, self.window_bytes)),
            self.beside and "beside " + " and ".join(other.rw for other in self.beside),
        ]
        return " ".join(word for word in words if isinstance(word, str))


@dataclass(frozen=True)
class Direction:
    """The reads or the writes of a load. The mean and the median are of total latency, and the tails of completion."""

    iops: float = 0.0
    mean_us: float | None = None
    p99_us: float | None = None
    p999_us: float | None = None
    p50_us: float | None = None


def mean_latency_us(read: Direction, write: Direction) -> float | None:
    """Over all requests. None unless it is known for each direction that has any."""
    active = [side for side in (read, write) if side.iops]
    if not active or any(side.mean_us is None for side in active):
        return None
    return sum(side.iops * (side.mean_us or 0) for side in active) / (read.iops + write.iops)


@dataclass(frozen=True)
class Point:
    """`job` tells the points of one file apart. `cpu_share` is how busy each job kept its core, from 0 to 1.

    `flags` has each way in which the point may be unreliable, with the reason. The points of one `source` were measured
    on one rig. A point that `is_quoted` is a data sheet's figure, whose load is only assumed.
    """

    file: str
    job: str
    load: Load
    read: Direction
    write: Direction
    runtime_s: float | None = None
    cpu_share: float | None = None
    flags: dict[Flag, str] = field(default_factory=dict)
    source: str = ""
    is_quoted: bool = False

    @property
    def iops(self) -> float:
        return self.read.iops + self.write.iops

    @property
    def bytes_per_s(self) -> float:
        return self.iops * self.load.bs_bytes

    @property
    def cycle_us(self) -> float:
        """The time from one request to the next in the same slot of the queue, by Little's law.

        It is a latency only if the queue stayed full: it includes any flush, and the pauses of a load that is paced.
        """
        return self.load.outstanding / self.iops * 1e6

    @property
    def is_paced(self) -> bool:
        """Whether the drive kept up with an offered rate, so that the rate says nothing of the drive."""
        return self.load.rate_iops is not None and self.iops >= (1 - self.rate_tolerance) * self.load.rate_iops

    @property
    def rate_tolerance(self) -> float:
        """How far chance may take the IOPS from the offered rate: 5%, and three standard deviations of the count."""
        return 0.05 + (3 / math.sqrt(self.iops * self.runtime_s) if self.runtime_s else 0)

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
                "source": point.source,
            }
            for point in self.points
        )
