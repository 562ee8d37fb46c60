"""A model beside real runs, in tables."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ssdtwin.common.units import format_count, format_time
from ssdtwin.rendering.run_tables import changes, format_iops, microseconds
from ssdtwin.rendering.subjects import validation_subject
from ssdtwin.rendering.text import UNKNOWN, Summary, TextTable
from ssdtwin.validation.compare.comparison import FIGURES, ErrorSummary, PointRow, Row, worst_rows
from ssdtwin.validation.compare.query_row import median_spread

if TYPE_CHECKING:
    from ssdtwin import Validation

FIGURE_WORDS = {"elapsed": "elapsed time", "iops": "throughput", "mean": "mean latency", "p99": "p99 latency"}
_LISTED = 10


def signed(error: float | None) -> str:
    return UNKNOWN if error is None else f"{round(error, 3) or 0:+,.1%}"


def _shown(value: float | None, figure: str) -> str:
    show: Callable[[float], str] = format_iops if figure == "iops" else microseconds
    return UNKNOWN if value is None else show(value)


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


def _source(row: Row) -> list[str]:
    if not isinstance(row, PointRow):
        return []
    flags = f" ({', '.join(row.point.flags)})" if row.point.flags else ""
    return [Path(row.point.file).name + flags]


def _row_table(title: str, rows: Sequence[Row], figure: str) -> TextTable:
    header = ("", "measured", "predicted", "error", *["file"] * any(isinstance(row, PointRow) for row in rows))
    return TextTable(title, header, [(row.name, *_cells(row, figure), *_source(row)) for row in rows])


def worst_table(rows: Sequence[Row], figure: str = "iops", count: int = 5) -> TextTable:
    return _row_table(f"Worst points by {FIGURE_WORDS[figure]}", worst_rows(rows, figure, count), figure)


def _share(size: float | None) -> str:
    return UNKNOWN if size is None else f"{size:,.1%}"


def _size(result: "Validation", figure: str, statistic: str) -> str:
    return _share(getattr(result.errors[figure], statistic, None))


def _fio_parts(result: "Validation") -> tuple[str, list[TextTable]]:
    counted = format_count(sum(row.counted for row in result.points), "point")
    tail = f", and the p99 latency with a median error of {_size(result, 'p99', 'median')}"
    finding = (
        f"Over {counted}, the model predicts throughput with a mean error of {_size(result, 'iops', 'mean')}"
        f"{tail if result.errors['p99'] else ''}."
    )
    if not any(row.counted for row in result.points):
        finding = "No point counts, because the I/O of each did not reach a drive."
    tables = [error_table(result.errors), *(worst_table(result.points, figure) for figure in ("iops", "p99"))]
    left_out = [row for row in result.points if not row.counted]
    if left_out:
        title = "Not counted" + (f" (the first {_LISTED} of {len(left_out):,})" if left_out[_LISTED:] else "")
        tables.append(_row_table(title, left_out[:_LISTED], "iops"))
    return finding, tables


def _trace_parts(result: "Validation") -> tuple[str, list[TextTable]]:
    whole = result.totals[0]
    finding = (
        f"Over {format_count(whole.measured_latencies.count, 'request')}, the model is off by "
        f"{signed(whole.error('mean'))} in mean latency and by {signed(whole.error('p99'))} in p99 latency."
    )
    totals = [
        (*((row.name, f"{row.measured_latencies.count:,}") if at == 0 else ("", "")), words, *_cells(row, figure))
        for row in (result.totals if result.totals[2:] else result.totals[1:])
        for at, (figure, words) in enumerate((figure, FIGURE_WORDS[figure]) for figure in FIGURES)
    ]
    return finding, [
        error_table(result.errors, "Absolute error, over slices of time"),
        TextTable("The whole trace", ("", "requests", "", "measured", "predicted", "error"), totals),
        *(worst_table(result.points, figure) for figure in ("mean", "p99")),
    ]


def _query_parts(result: "Validation") -> tuple[str, list[TextTable]]:
    rows, spread = result.queries, median_spread(result.queries)
    beside = "with one run of each, the run-to-run spread is not known"
    finding = (
        f"Over {len(rows):,} {'queries' if rows[1:] else 'query'}, the model predicts elapsed time with a median error "
        f"of {_size(result, 'elapsed', 'median')}; "
        f"{beside if spread is None else f'the median run-to-run spread is {_share(spread)}'}."
    )
    rows.sort(key=lambda row: -abs(row.elapsed_error or 0))
    header = ("", "measured", "predicted", "error", "spread")
    elapsed = [
        (
            row.name,
            *map(format_time, (row.measured_elapsed_s, row.predicted_elapsed_s)),
            signed(row.elapsed_error),
            _share(row.spreads["elapsed"]),
        )
        for row in rows
    ]
    return finding, [
        error_table(result.errors),
        TextTable("Elapsed time, worst first", header, elapsed),
        *(
            TextTable(
                f"Requests: {FIGURE_WORDS[figure]}",
                header,
                [(row.name, *_cells(row, figure), _share(row.spreads[figure])) for row in rows],
            )
            for figure in FIGURES
        ),
    ]


def _key_figures(result: "Validation") -> TextTable:
    rows = [("Model", result.device), *validation_subject(result)]
    if changed := changes(result):
        rows.append(("Changed", changed))
    if result.state:
        rows.append(("State", result.state))
    if result.queries:
        rows.append(
            ("Measured", f"the median of {format_count(len(result.queries[0].runs_s), 'run')} on the local disk")
        )
    rows += [
        (
            "Tolerance",
            f"the {check.statistic} error of {FIGURE_WORDS[check.figure]}, {check.error:,.2%}, is "
            f"{'within' if check.holds else 'beyond'} {100 * check.tolerance:g}%",
        )
        for check in result.checks
    ]
    return TextTable("", (), rows)


def _headline(result: "Validation") -> list[tuple[str, str]]:
    """The errors that the finding gives, and their like."""
    if result.kind == "trace":
        return [(f"Error of {FIGURE_WORDS[figure]}", signed(result.totals[0].error(figure))) for figure in FIGURES]
    statistics = {figure: "median" if figure in ("p99", "elapsed") else "mean" for figure in result.errors}
    return [
        (f"{statistic.capitalize()} error of {FIGURE_WORDS[figure]}", _size(result, figure, statistic))
        for figure, statistic in statistics.items()
        if result.errors[figure]
    ]


def summary(result: "Validation") -> Summary:
    finding, tables = {"fio": _fio_parts, "trace": _trace_parts, "queries": _query_parts}[result.kind](result)
    verdict = {None: "", True: " It is within the tolerance.", False: " It is beyond the tolerance."}
    return Summary(
        "Validation",
        finding + verdict[result.within_tolerance],
        [_key_figures(result), *(table for table in tables if table.rows)],
        result.notices,
        _headline(result),
    )
