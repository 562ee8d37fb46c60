"""What a run on a drive did, and how long it took."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any

from ssdtwin.common.counts import Counts
from ssdtwin.common.display import Displayed
from ssdtwin.common.latency import NS_PER_US, Histogram, Latency
from ssdtwin.common.native import enum_name, lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S
from ssdtwin.device_models.drive import Drive, Resource
from ssdtwin.device_models.long_run import REPEATING, Continuation
from ssdtwin.device_models.schemas.disk import DiskProfile
from ssdtwin.simulator.results import costs
from ssdtwin.simulator.results.assumptions import Shape
from ssdtwin.simulator.results.explanation import (
    Bottleneck,
    find_bottleneck,
    mean_parts_us,
    mean_utilisation,
    utilisation_by_channel,
)
from ssdtwin.simulator.results.flash_activity import COLLECTION_COLUMNS, ERASE_COLUMNS, collection_rows, erase_rows
from ssdtwin.simulator.results.namespace_service import Service, Slowdown
from ssdtwin.simulator.results.notices import drive_notices
from ssdtwin.simulator.results.placement import (
    HandleResult,
    NamespaceResult,
    PolicyResult,
    placement_fields,
    placement_notices,
)
from ssdtwin.simulator.results.ranges import Figures, Range, range_in
from ssdtwin.simulator.results.zones import ZoneResult, failure_notices, failures_of, zone_result

if TYPE_CHECKING:
    import pandas as pd

TimelineRows = tuple[tuple[float | None, ...], ...]

_DISK_COUNTERS = ("seeks", "host_bytes_settled", "buffer_bytes_read", "read_ahead_bytes_read")
_TIMELINE_COLUMNS = ["time_s", "iops", "read_bytes_per_s", "write_bytes_per_s", "mean_latency_us", "max_latency_us"]


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return {item.name: _plain(getattr(value, item.name)) for item in fields(value) if item.repr}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _timeline(rows: TimelineRows) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows, columns=_TIMELINE_COLUMNS, dtype=float)


@dataclass(frozen=True)
class QueueResult:
    """The requests of one submission queue."""

    queue: int
    requests: int
    iops: float
    bytes_per_s: float
    mean_latency_us: float


@dataclass(frozen=True, kw_only=True)
class StreamResult(Counts):
    """The requests of one tenant or job. `elapsed_s` runs from `start_s`, when the first of them arrived.

    It has a write amplification if it is the only writer of its `namespace`, or else of its handles. `alone` is what
    it got with the others absent.
    """

    start_s: float
    elapsed_s: float
    iops: float | None
    bytes_per_s: float | None
    latency_us: Latency
    latency_us_by_op: dict[str, Latency]
    latency_parts_us: dict[str, float]
    failures: dict[str, int] = field(default_factory=dict)
    namespace: int | None = None
    handle: int | None = None
    write_amplification: float | None = None
    long_run_write_amplification: float | None = None
    alone: Service | None = None
    slowdown: Slowdown | None = None
    histograms: dict[str, Histogram] = field(repr=False)
    timeline_rows: TimelineRows = field(repr=False)

    @property
    def timeline(self) -> "pd.DataFrame":
        """As for the whole run."""
        return _timeline(self.timeline_rows)


@dataclass(frozen=True, kw_only=True)
class RunResult(Counts, Displayed):
    """Rates are None if no time passed. The fields with defaults keep them where a drive cannot give the metric.

    `ranges` has the least and greatest of the main metrics over a calibrated drive's fits, under the same keys.
    `fit_figures` has those metrics from each fit, the profile's own first, and None for a fit that could not run.
    `failures` counts the commands that a zoned drive failed, by status. They are in no other metric.
    """

    device: str
    overrides: dict[str, str] = field(default_factory=dict)
    state: str | None = None
    seed: int | None = None
    capacity_bytes: int | None = None
    elapsed_s: float
    iops: float | None
    bytes_per_s: float | None
    latency_us: Latency
    latency_us_by_op: dict[str, Latency]
    latency_parts_us: dict[str, float] = field(default_factory=dict)
    latency_parts_us_by_op: dict[str, dict[str, float]] = field(default_factory=dict)
    slowest_parts_us: dict[str, float] = field(default_factory=dict)
    bottleneck: Bottleneck | None = None
    write_amplification: float | None = None
    long_run_write_amplification: float | None = None
    erase_counts: costs.EraseCounts | None = None
    lifetime: costs.Lifetime | None = None
    energy_j: float | None = None
    flash: dict[str, int] | None = None
    disk: dict[str, int] | None = None
    zones: ZoneResult | None = None
    failures: dict[str, int] = field(default_factory=dict)
    utilisation: dict[str, float] = field(default_factory=dict)
    channel_utilisation: list[float] = field(default_factory=list)
    die_utilisation: list[list[float]] = field(default_factory=list)
    queues: tuple[QueueResult, ...] = ()
    handles: tuple[HandleResult, ...] = ()
    namespaces: tuple[NamespaceResult, ...] = ()
    policy: PolicyResult | None = None
    ranges: dict[str, Any] | None = None
    notices: tuple[Notice, ...]
    # Detail for tables and plots, which the JSON leaves out.
    fit_figures: tuple[Figures | None, ...] = field(default=(), repr=False)
    histograms: dict[str, Histogram] = field(repr=False)
    resources: tuple[Resource, ...] = field(default=(), repr=False)
    collection_rows: tuple[tuple[float, ...], ...] = field(default=(), repr=False)
    erase_rows: tuple[tuple[int, int, int], ...] = field(default=(), repr=False)
    timeline_rows: TimelineRows = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return dict(_plain(self))

    def range_of(self, metric: str) -> Range | None:
        """For a dotted name, such as `latency_us.p99`."""
        return range_in(self.ranges, metric)

    @property
    def timeline(self) -> "pd.DataFrame":
        """Throughput and latency by time of completion, in up to 512 equal steps."""
        return _timeline(self.timeline_rows)

    @property
    def latency_distribution(self) -> "pd.DataFrame":
        """The number of requests of each operation at each latency."""
        import pandas as pd

        rows = [(op, *point) for op, histogram in self.histograms.items() for point in histogram.points_us()]
        return pd.DataFrame(rows, columns=["op", "latency_us", "requests"])

    @property
    def collection_timeline(self) -> "pd.DataFrame":
        """What the host and the flash wrote, in up to 128 steps. `gc_share` is of all the dies' time."""
        import pandas as pd

        frame = pd.DataFrame(self.collection_rows, columns=COLLECTION_COLUMNS)
        return frame.assign(write_amplification=frame.programmed_bytes / frame.host_bytes.where(frame.host_bytes > 0))

    @property
    def erase_distribution(self) -> "pd.DataFrame":
        """The number of blocks with each count of erases, in up to 100 ranges."""
        import pandas as pd

        return pd.DataFrame(self.erase_rows, columns=ERASE_COLUMNS)

    @property
    def resource_utilisation(self) -> "pd.DataFrame":
        """The share of the run for which each link, channel, die and so on was busy, and collecting garbage."""
        import pandas as pd

        elapsed_ns = max(self.elapsed_s * NS_PER_S, 1)
        rows = [
            (item.kind, item.member, item.channel, item.index, item.busy_ns / elapsed_ns, item.gc_ns / elapsed_ns)
            for item in self.resources
        ]
        return pd.DataFrame(rows, columns=["resource", "member", "channel", "index", "utilisation", "gc"])


def _timeline_rows(statistics: Any) -> Iterator[tuple[float | None, ...]]:
    step_ns = 1 << statistics.timeline_shift
    last = statistics.last_completion_ns // step_ns
    for index, step in enumerate(statistics.timeline[0 : last + 1]):
        # The last step is only partly filled, so its rates would show a false drop.
        per_s = NS_PER_S / step_ns if index < last else math.nan
        yield (
            (index + 0.5) * step_ns / NS_PER_S,
            step.requests * per_s,
            step.bytes_read * per_s,
            step.bytes_written * per_s,
            step.latency_sum_ns / step.requests / NS_PER_US if step.requests else None,
            step.latency_max_ns / NS_PER_US if step.requests else None,
        )


def _queue_results(statistics: Any, elapsed_ns: int) -> tuple[QueueResult, ...]:
    per_s = NS_PER_S / max(elapsed_ns, 1)
    return tuple(
        QueueResult(
            number,
            each.requests,
            each.requests * per_s,
            each.bytes * per_s,
            each.latency_sum_ns / each.requests / NS_PER_US,
        )
        for number, each in enumerate(statistics.queues[0 : statistics.queue_count])
        if each.requests
    )


def _model_fields(statistics: Any, drive: Drive, histograms: dict[int, Histogram], elapsed_ns: int) -> dict[str, Any]:
    resources = drive.resources(elapsed_ns)
    disks = [member for member in drive.members if isinstance(member.settings, DiskProfile)]
    flash = costs.summed_counters(member for member in drive.members if member not in disks)
    disk = costs.summed_counters(disks)
    parts_us = mean_parts_us(statistics, histograms)
    by_op = {enum_name("request_op", op): mean_parts_us(statistics, {op: each}) for op, each in histograms.items()}
    flush_wait_us = 0.0
    if flushes := histograms.get(lib.OP_FLUSH):
        flush_wait_us = by_op["flush"]["queue"] * flushes.count / sum(each.count for each in histograms.values())
    erases = costs.erase_counts(drive)
    return {
        "device": drive.profile.name,
        "overrides": drive.profile.overrides,
        "state": drive.profile.state,
        "seed": drive.seed,
        "capacity_bytes": drive.profile.capacity_bytes,
        "latency_parts_us": parts_us,
        "latency_parts_us_by_op": by_op,
        "slowest_parts_us": mean_parts_us(statistics, histograms, 0.01),
        "bottleneck": find_bottleneck(resources, elapsed_ns, parts_us, flush_wait_us),
        "erase_counts": erases,
        "energy_j": costs.energy_joules(drive.members, resources, elapsed_ns),
        "flash": {name: count for name, count in flash.items() if name != "seeks"} or None,
        "disk": {name: disk[name] for name in _DISK_COUNTERS} if disk else None,
        "zones": zone_result(statistics, drive),
        "utilisation": mean_utilisation(resources, elapsed_ns),
        "channel_utilisation": [each[0] for each in utilisation_by_channel(resources, "channel", elapsed_ns)],
        "die_utilisation": utilisation_by_channel(resources, "die", elapsed_ns),
        "queues": _queue_results(statistics, elapsed_ns),
        "resources": tuple(resources),
        "collection_rows": tuple(collection_rows(drive, elapsed_ns, sum(item.kind == "die" for item in resources))),
        "erase_rows": erase_rows(drive, erases),
    }


def _histograms(statistics: Any) -> dict[int, Histogram]:
    return {op: Histogram.from_native(statistics, op) for op in range(lib.OP_KINDS) if statistics.counts.requests[op]}


def _timing_fields(statistics: Any, by_op: dict[int, Histogram], elapsed_ns: int) -> dict[str, Any]:
    counts = Counts.from_native(statistics.counts)
    histograms = {enum_name("request_op", op): histogram for op, histogram in by_op.items()}
    return asdict(counts) | {
        "elapsed_s": elapsed_ns / NS_PER_S,
        "iops": counts.requests * NS_PER_S / elapsed_ns if elapsed_ns else None,
        "bytes_per_s": (counts.bytes_read + counts.bytes_written) * NS_PER_S / elapsed_ns if elapsed_ns else None,
        "latency_us": Histogram.merged(histograms.values()).summary(),
        "latency_us_by_op": {op: histogram.summary() for op, histogram in histograms.items()},
        "failures": failures_of(statistics),
        "histograms": histograms,
        "timeline_rows": tuple(_timeline_rows(statistics)),
    }


def stream_fields(statistics: Any, began_ns: int, ended_ns: int) -> dict[str, Any]:
    """The fields of a `StreamResult`."""
    by_op = _histograms(statistics)
    own = {"start_s": max(began_ns, 0) / NS_PER_S, "latency_parts_us": mean_parts_us(statistics, by_op)}
    return _timing_fields(statistics, by_op, ended_ns - began_ns) | own


def _wear_fields(
    drive: Drive, written_bytes: int, elapsed_ns: int, continuation: Continuation
) -> tuple[dict[str, Any], costs.LongRun | None]:
    flash = costs.summed_counters(each for each in drive.members if not isinstance(each.settings, DiskProfile))
    settled_bytes = flash.get("host_bytes_settled")
    values: dict[str, Any] = {
        "write_amplification": flash["bytes_programmed"] / settled_bytes if settled_bytes else None
    }
    long_run = costs.long_run_of(drive, continuation) if written_bytes else None
    if long_run:
        values["long_run_write_amplification"] = long_run.write_amplification
        values["lifetime"] = costs.lifetime(long_run, costs.erase_counts(drive), written_bytes, elapsed_ns)
    elif not drive.flash_members:
        # Nothing ages on a drive that overwrites in place.
        values["long_run_write_amplification"] = values["write_amplification"]
    return values, long_run


def ranged_fields(
    statistics: Any, drive: Drive, elapsed_ns: int | None = None, continuation: Continuation = REPEATING
) -> dict[str, Any]:
    """Enough of the fields of a `RunResult` for its ranges."""
    elapsed_ns = statistics.last_completion_ns if elapsed_ns is None else elapsed_ns
    values = _timing_fields(statistics, _histograms(statistics), elapsed_ns)
    return values | _wear_fields(drive, values["bytes_written"], elapsed_ns, continuation)[0]


def result_fields(
    statistics: Any,
    device: Drive | str,
    elapsed_ns: int | None = None,
    notices: tuple[Notice, ...] = (),
    shape: Shape | None = None,
    continuation: Continuation = REPEATING,
) -> dict[str, Any]:
    """The fields of a `RunResult`, for a modelled drive or the name of a physical one."""
    elapsed_ns = statistics.last_completion_ns if elapsed_ns is None else elapsed_ns
    by_op = _histograms(statistics)
    values = _timing_fields(statistics, by_op, elapsed_ns)
    if isinstance(device, str):
        return values | {"device": device, "notices": notices}
    counts = Counts.from_native(statistics.counts)
    outstanding = values["latency_us"].mean * NS_PER_US * counts.requests / max(elapsed_ns, 1)
    values |= _model_fields(statistics, device, by_op, elapsed_ns)
    wear, long_run = _wear_fields(device, counts.bytes_written, elapsed_ns, continuation)
    values |= wear | placement_fields(device, long_run, statistics)
    limit = values["bottleneck"] and values["bottleneck"].name
    own = drive_notices(device, counts, elapsed_ns, outstanding, shape, limit, long_run, values["zones"])
    of_placement = placement_notices(device, statistics.highest_handle)
    return values | {"notices": (*failure_notices(values["failures"], counts.requests), *notices, *own, *of_placement)}
