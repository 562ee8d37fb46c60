"""The description of a workload. A metric that the trace cannot give is None."""

from dataclasses import asdict, astuple, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

from ssdtwin.common.counts import Counts
from ssdtwin.common.display import Displayed
from ssdtwin.common.latency import NS_PER_US, Distribution, Histogram, Latency
from ssdtwin.common.native import enum_name, lib
from ssdtwin.common.units import NS_PER_S
from ssdtwin.traces.reader import TraceInfo

if TYPE_CHECKING:
    import pandas as pd

_SAMPLE_FIELDS = [
    ("request", "i8"),
    ("time_ns", "i8"),
    ("offset_bytes", "i8"),
    ("size_bytes", "i8"),
    ("device", "u4"),
    ("op", "u4"),
]


@dataclass(frozen=True)
class Spread:
    """The mean and the maximum are exact, and percentiles are within 0.4%."""

    mean: float
    p50: float
    p99: float
    max: int


@dataclass(frozen=True)
class Sequentiality:
    """Of the reads and writes that have an earlier one on their device. A seek is any that is not sequential."""

    sequential_share: float
    sequential_share_by_op: dict[str, float]
    interleaved_share: float
    seeks: int
    backward_seeks: int
    seek_bytes: Spread | None


@dataclass(frozen=True)
class Footprint:
    """The size of the distinct blocks. An error is three standard errors as a share, and 0 for an exact count."""

    block_bytes: int
    touched_bytes: int
    read_bytes: int
    written_bytes: int
    touched_error: float
    read_error: float
    written_error: float


@dataclass(frozen=True)
class Depth:
    """Timed requests in flight on all devices, from the first issue to the last completion."""

    mean: float
    busy_share: float
    at_issue: Spread


@dataclass(frozen=True)
class Burst:
    """The busiest of the windows of one width, and the share of them that are empty."""

    window_s: float
    peak_iops: float
    peak_start_s: float
    peak_bytes_per_s: float
    idle_share: float


@dataclass(frozen=True)
class Arrivals:
    """`gap_variation` is the gaps' standard deviation over their mean: 0 if even, 1 if Poisson, more in bursts.

    It is None if the clock's tick is longer than the mean gap.
    """

    iops: float
    bytes_per_s: float
    tick_ns: int
    gap_us: Latency
    gap_variation: float | None
    bursts: tuple[Burst, ...]


@dataclass(frozen=True)
class Group(Counts):
    sequential_share: float | None
    mean_latency_us: float | None


@dataclass(frozen=True)
class DeviceWorkload(Group):
    device: str
    end_bytes: int
    footprint_bytes: int | None
    mean_seek_bytes: float | None
    max_depth: int | None


@dataclass(frozen=True)
class ProcessWorkload(Group):
    pid: int | None
    process: str | None


@dataclass(frozen=True)
class Detail:
    """What tables and plots are made from. The JSON leaves it out."""

    sizes_bytes: dict[str, Distribution] = field(default_factory=dict)
    latencies: dict[str, Histogram] = field(default_factory=dict)
    seeks_bytes: Distribution = field(default_factory=lambda: Distribution({}))
    depths: Distribution = field(default_factory=lambda: Distribution({}))
    gaps_ns: Distribution = field(default_factory=lambda: Distribution({}))
    timeline_rows: tuple[tuple[float | None, ...], ...] = ()
    sample: bytes = b""
    sample_one_in: int = 1


def _frame(rows: Any, *columns: str, **types: str) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(columns)).astype(types)


def _records(kind: type, items: tuple[Any, ...], *first: str, **types: str) -> "pd.DataFrame":
    names = [each.name for each in fields(kind)]
    return _frame(map(astuple, items), *names, **types)[list(dict.fromkeys([*first, *names]))]


@dataclass(frozen=True, kw_only=True)
class TraceWorkload(TraceInfo, Displayed):
    """Devices and processes are listed by their requests, most first."""

    read_share: float | None
    preflushes: int
    fuas: int
    unaligned: int
    size_bytes_by_op: dict[str, Spread]
    sequentiality: Sequentiality | None
    footprint: Footprint
    arrivals: Arrivals | None
    timed_requests: int
    latency_us: Latency | None
    latency_us_by_op: dict[str, Latency]
    depth: Depth | None
    by_device: tuple[DeviceWorkload, ...]
    by_process: tuple[ProcessWorkload, ...]
    detail: Detail = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {key: value for key, value in asdict(replace(self, detail=Detail())).items() if key != "detail"}

    @property
    def device_table(self) -> "pd.DataFrame":
        floats = dict.fromkeys(("sequential_share", "mean_latency_us", "mean_seek_bytes"), "float")
        return _records(DeviceWorkload, self.by_device, "device", footprint_bytes="Int64", max_depth="Int64", **floats)

    @property
    def process_table(self) -> "pd.DataFrame":
        floats = dict.fromkeys(("sequential_share", "mean_latency_us"), "float")
        return _records(ProcessWorkload, self.by_process, "process", "pid", pid="Int64", **floats)

    @property
    def burst_table(self) -> "pd.DataFrame":
        return _records(Burst, self.arrivals.bursts if self.arrivals else ())

    @property
    def size_distribution(self) -> "pd.DataFrame":
        """In each distribution, values within 0.4% of each other may share a row, which has their mean."""
        rows = ((op, *point) for op, sizes in self.detail.sizes_bytes.items() for point in sizes.points())
        return _frame(rows, "op", "size_bytes", "requests")

    @property
    def latency_distribution(self) -> "pd.DataFrame":
        rows = ((op, *point) for op, latencies in self.detail.latencies.items() for point in latencies.points_us())
        return _frame(rows, "op", "latency_us", "requests")

    @property
    def seek_distribution(self) -> "pd.DataFrame":
        return _frame(self.detail.seeks_bytes.points(), "seek_bytes", "requests")

    @property
    def depth_distribution(self) -> "pd.DataFrame":
        return _frame(self.detail.depths.points(), "depth", "requests")

    @property
    def gap_distribution(self) -> "pd.DataFrame":
        rows = ((gap_ns / NS_PER_US, count) for gap_ns, count in self.detail.gaps_ns.points())
        return _frame(rows, "gap_us", "requests")

    @property
    def timeline(self) -> "pd.DataFrame":
        """By time of issue, in up to 1,000 equal steps that start at `time_s`. The trace ends within the last."""
        rates = dict.fromkeys(("iops", "read_bytes_per_s", "write_bytes_per_s"), "float")
        return _frame(self.detail.timeline_rows, "time_s", "requests", *rates, "max_depth", max_depth="Int64", **rates)

    @property
    def offset_sample(self) -> "pd.DataFrame":
        """The reads, writes and discards, or an even random sample of fewer than 16,384 of them."""
        import numpy as np
        import pandas as pd

        sample = pd.DataFrame(np.frombuffer(self.detail.sample, _SAMPLE_FIELDS))
        sample.insert(1, "time_s", sample.pop("time_ns") / NS_PER_S if self.arrivals else np.nan)
        return sample.assign(
            device=sample.device.map({device.id: device.name for device in self.devices}),
            op=sample.op.map({op: enum_name("request_op", op) for op in range(lib.OP_KINDS)}),
        )
