"""One query's physical runs beside its modelled one."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ssdtwin.validation.compare.comparison import Row, relative_error


@dataclass(frozen=True, kw_only=True)
class QueryRow(Row):
    """Measured metrics are medians of the runs. A metric's spread is (largest − smallest) ÷ median."""

    file: str | None
    sql: str
    options: dict[str, Any]
    runs_s: tuple[float, ...]
    predicted_elapsed_s: float
    measured_bytes_per_s: float | None
    predicted_bytes_per_s: float | None
    bytes_written: int
    spreads: dict[str, float | None]

    @property
    def measured_elapsed_s(self) -> float:
        return statistics.median(self.runs_s)

    @property
    def elapsed_error(self) -> float | None:
        return relative_error(self.measured_elapsed_s, self.predicted_elapsed_s)

    def to_dict(self) -> dict[str, Any]:
        return (
            {"file": self.file, "sql": self.sql, "options": dict(self.options), "runs_s": list(self.runs_s)}
            | super().to_dict()
            | {
                "measured_elapsed_s": self.measured_elapsed_s,
                "predicted_elapsed_s": self.predicted_elapsed_s,
                "elapsed_error": self.elapsed_error,
                "measured_bytes_per_s": self.measured_bytes_per_s,
                "predicted_bytes_per_s": self.predicted_bytes_per_s,
                "bytes_written": self.bytes_written,
            }
            | {f"{metric}_spread": spread for metric, spread in self.spreads.items()}
        )


def median_spread(rows: Sequence[QueryRow]) -> float | None:
    """Of the elapsed times. One run of each query shows none."""
    spreads = [spread for row in rows if (spread := row.spreads["elapsed"]) is not None]
    return statistics.median(spreads) if spreads else None
