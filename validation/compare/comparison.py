"""Measured metrics beside predicted ones, and the errors over many such rows."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from ssdtwin.common.latency import Histogram
from ssdtwin.validation.compare.prediction.outcome import Prediction
from ssdtwin.validation.readers.points import Direction, Point, mean_latency_us

# For each metric, its name in the keys of errors, and its name in the keys of values.
METRICS = {"iops": "iops", "mean": "mean_us", "p50": "p50_us", "p99": "p99_us"}
# With these flags, a point is not a measurement of the drive under its stated load.
UNCOUNTED_FLAGS = ("other-load", "cached")
_WORST_LISTED = 5


@dataclass(frozen=True)
class Metrics:
    """None means that it is not known."""

    iops: float | None = None
    mean_us: float | None = None
    p99_us: float | None = None
    p999_us: float | None = None
    p50_us: float | None = None

    def of(self, metric: str) -> float | None:
        value: float | None = getattr(self, METRICS[metric])
        return value if value is not None and math.isfinite(value) else None


def metrics_of(iops: float | None, latencies: Histogram) -> Metrics:
    summary = latencies.summary()
    return Metrics(iops, summary.mean, summary.p99, p50_us=summary.p50) if latencies.count else Metrics(iops)


def relative_error(measured: float | None, predicted: float | None) -> float | None:
    return predicted / measured - 1 if measured and predicted is not None else None


@dataclass(frozen=True, kw_only=True)
class Row:
    """One comparison. If it is not `counted`, it is shown but stays out of the summary errors."""

    name: str
    measured: Metrics
    predicted: Metrics
    counted: bool = True

    def error(self, metric: str) -> float | None:
        """Predicted ÷ measured − 1, for a key of `METRICS`."""
        return relative_error(self.measured.of(metric), self.predicted.of(metric))

    def metrics_dict(self, prefix: str = "") -> dict[str, float | None]:
        values = {}
        for metric, key in METRICS.items():
            values[f"measured_{prefix}{key}"] = self.measured.of(metric)
            values[f"predicted_{prefix}{key}"] = self.predicted.of(metric)
            values[f"{prefix}{metric}_error"] = self.error(metric)
        return values

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "counted": self.counted} | self.metrics_dict()


@dataclass(frozen=True, kw_only=True)
class PointRow(Row):
    """For a mix, the mean is over all requests, and a percentile is the larger of the reads' and the writes'."""

    point: Point
    read: Row
    write: Row

    def to_dict(self) -> dict[str, Any]:
        point = self.point
        return (
            {"source": point.source, "file": point.file, "job": point.job, "rw": point.load.rw}
            | asdict(point.load)
            | {"flags": dict(point.flags)}
            | super().to_dict()
            | self.read.metrics_dict("read_")
            | self.write.metrics_dict("write_")
            | {
                f"{side}_{row.name}_p999_us": getattr(row, side).p999_us
                for row in (self.read, self.write)
                for side in ("measured", "predicted")
            }
        )


@dataclass(frozen=True)
class ErrorSummary:
    """Of the absolute errors of `points` rows. `bias` is the mean of the signed ones."""

    points: int
    mean: float
    median: float
    worst: float
    bias: float


def summarise_errors(errors: Iterable[float | None]) -> ErrorSummary | None:
    signed = [error for error in errors if error is not None]
    if not signed:
        return None
    sizes = [abs(error) for error in signed]
    return ErrorSummary(
        len(sizes), statistics.fmean(sizes), statistics.median(sizes), max(sizes), statistics.fmean(signed)
    )


def errors_of(rows: Sequence[Row]) -> dict[str, ErrorSummary | None]:
    """By metric, over the counted rows. None where no row has both values."""
    return {metric: summarise_errors(row.error(metric) for row in rows if row.counted) for metric in METRICS}


RowT = TypeVar("RowT", bound=Row)


def worst_rows(rows: Sequence[RowT], metric: str = "iops") -> list[RowT]:
    known = [row for row in rows if row.counted and row.error(metric) is not None]
    return sorted(known, key=lambda row: -abs(row.error(metric) or 0))[:_WORST_LISTED]


def _both_directions(iops: float, read: Direction, write: Direction) -> Metrics:
    active = [each for each in (read, write) if each.iops]

    def largest(times_us: list[float | None]) -> float | None:
        return None if None in times_us else max(filter(None, times_us), default=None)

    return Metrics(
        iops,
        mean_latency_us(read, write),
        p50_us=largest([each.p50_us for each in active]),
        p99_us=largest([each.p99_us for each in active]),
    )


def _direction_row(name: str, measured: Direction, predicted: Direction) -> Row:
    return Row(name=name, measured=Metrics(**asdict(measured)), predicted=Metrics(**asdict(predicted)))


def has_uncounted_flag(point: Point) -> bool:
    return any(flag in point.flags for flag in UNCOUNTED_FLAGS)


def counted_points(points: Sequence[Point]) -> list[Point]:
    """Points flagged other-load count only if there are no better ones. Points flagged cached never count."""
    of_a_drive = [point for point in points if "cached" not in point.flags]
    return [point for point in of_a_drive if not has_uncounted_flag(point)] or of_a_drive


def compare_points(points: Sequence[Point], predictions: Sequence[Prediction]) -> tuple[PointRow, ...]:
    """A row for each point, in order."""
    counted = set(map(id, counted_points(points)))
    return tuple(
        PointRow(
            name=str(point.load),
            measured=_both_directions(point.iops, point.read, point.write),
            predicted=_both_directions(prediction.iops, prediction.read, prediction.write),
            counted=id(point) in counted,
            point=point,
            read=_direction_row("read", point.read, prediction.read),
            write=_direction_row("write", point.write, prediction.write),
        )
        for point, prediction in zip(points, predictions, strict=True)
    )
