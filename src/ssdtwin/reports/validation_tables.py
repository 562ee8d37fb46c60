"""A model beside real runs, in tables."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ssdtwin.reports.run_tables import format_iops, microseconds
from ssdtwin.reports.text import TextTable
from ssdtwin.validation.comparing.comparison import FIGURES, ErrorSummary, PointRow, Row, worst_rows

FIGURE_WORDS = {"elapsed": "elapsed time", "iops": "throughput", "mean": "mean latency", "p99": "p99 latency"}
_UNKNOWN = "–"


def signed(error: float | None) -> str:
    return _UNKNOWN if error is None else f"{round(error, 3) or 0:+,.1%}"


def _shown(value: float | None, figure: str) -> str:
    show: Callable[[float], str] = format_iops if figure == "iops" else microseconds
    return _UNKNOWN if value is None else show(value)


def _cells(row: Row, figure: str) -> tuple[str, str, str]:
    return _shown(row.measured.of(figure), figure), _shown(row.predicted.of(figure), figure), signed(row.error(figure))


def error_table(errors: Mapping[str, ErrorSummary | None], title: str = "Absolute error") -> TextTable:
    rows = [
        (
            FIGURE_WORDS[figure],
            *(f"{size:,.1%}" for size in (each.mean, each.median, each.worst)),
            signed(each.bias),
            f"{each.points:,}",
        )
        for figure, each in errors.items()
        if each
    ]
    return TextTable(title, ("", "mean", "median", "worst", "bias", "points"), rows)


def worst_table(rows: Sequence[Row], figure: str = "iops", count: int = 5) -> TextTable:
    """The rows with the largest errors in one figure, and their errors in the others."""
    others = [each for each in FIGURES if each != figure]
    has_files = any(isinstance(row, PointRow) for row in rows)
    return TextTable(
        f"Worst points by {FIGURE_WORDS[figure]}",
        ("", "measured", "predicted", "error", *(FIGURE_WORDS[each] for each in others), *["file"] * has_files),
        [
            (
                row.name,
                *_cells(row, figure),
                *(signed(row.error(each)) for each in others),
                *([_source(row)] if isinstance(row, PointRow) else []),
            )
            for row in worst_rows(rows, figure, count)
        ],
    )


def _source(row: PointRow) -> str:
    flags = f" ({', '.join(row.point.flags)})" if row.point.flags else ""
    return Path(row.point.file).name + flags
