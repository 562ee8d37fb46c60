"""A model beside real runs, in tables."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ssdtwin import Validation
from ssdtwin.common.units import format_count, format_time
from ssdtwin.rendering.run_tables import changes, format_iops, microseconds
from ssdtwin.rendering.subjects import validation_subject
from ssdtwin.rendering.text import UNKNOWN, Summary, TextTable
from ssdtwin.validation.compare.comparison import METRICS, ErrorSummary, PointRow, Row, worst_rows
from ssdtwin.validation.compare.load_kinds import KindErrors
from ssdtwin.validation.compare.query_row import median_spread

METRIC_WORDS = {
    "elapsed": "elapsed time",
    "iops": "throughput",
    "mean": "mean latency",
    "p50": "p50 latency",
    "p99": "p99 latency",
}
_LISTED = 10


def signed(error: float | None) -> str:
    return UNKNOWN if error is None else f"{round(error, 3) or 0:+,.1%}"


def _shown(value: float | None, metric: str) -> str:
    show: Callable[[float], str] = format_iops if metric == "iops" else microseconds
    return UNKNOWN if value is None else show(value)


def _cells(row: Row, metric: str) -> tuple[str, str, str]:
    return _shown(row.measured.of(metric), metric), _shown(row.predicted.of(metric), metric), signed(row.error(metric))


def error_table(errors: Mapping[str, ErrorSummary | None], title: str = "Absolute error") -> TextTable:
    rows = [
        (
            METRIC_WORDS[metric],
            *(f"{size:,.1%}" for size in (each.mean, each.median, each.worst)),
            signed(each.bias),
            f"{each.points:,}",
        )
        for metric, each in errors.items()
        if each
    ]
    return TextTable(title, ("", "mean", "median", "worst", "bias", "points"), rows)


def _source(row: Row) -> list[str]:
    if not isinstance(row, PointRow):
        return []
    flags = f" ({', '.join(row.point.flags)})" if row.point.flags else ""
    return [Path(row.point.file).name + flags]


def _row_table(title: str, rows: Sequence[Row], metric: str) -> TextTable:
    header = ("", "measured", "predicted", "error", *["file"] * any(isinstance(row, PointRow) for row in rows))
    return TextTable(title, header, [(row.name, *_cells(row, metric), *_source(row)) for row in rows])


def worst_table(rows: Sequence[Row], metric: str = "iops") -> TextTable:
    return _row_table(f"Worst points by {METRIC_WORDS[metric]}", worst_rows(rows, metric), metric)


def _share(size: float | None) -> str:
    return UNKNOWN if size is None else f"{size:,.1%}"


def load_table(errors: Sequence[KindErrors]) -> TextTable:
    """It has no rows if it would only repeat the overall errors."""
    rows = [
        (
            each.source,
            each.load,
            f"{each.points:,}",
            *map(_share, (each.iops, each.worst_iops, each.read_p99, each.write_p99)),
        )
        for each in errors
    ]
    header = ("source", "load", "points", "throughput", "worst", "read p99", "write p99")
    has_both_tails = any(each.read_p99 is not None and each.write_p99 is not None for each in errors)
    return TextTable("Error by kind of load", header, rows if rows[1:] or has_both_tails else [])


def _size(result: Validation, metric: str, statistic: str) -> str:
    return _share(getattr(result.errors[metric], statistic, None))


def _fio_parts(result: Validation) -> tuple[str, list[TextTable]]:
    """The finding does not say "predicts", since the profile may have been fitted to these very points."""
    counted = format_count(sum(row.counted for row in result.points), "point")
    tail = f", and its p99 latency a median error of {_size(result, 'p99', 'median')}"
    finding = (
        f"Over {counted}, the model's throughput has a mean error of {_size(result, 'iops', 'mean')}"
        f"{tail if result.errors['p99'] else ''}."
    )
    if not any(row.counted for row in result.points):
        finding = "No point counts, because the I/O of each did not reach a drive."
    tables = [
        error_table(result.errors),
        load_table(result.errors_by_load),
        *(worst_table(result.points, metric) for metric in ("iops", "p99")),
    ]
    left_out = [row for row in result.points if not row.counted]
    if left_out:
        title = "Not counted" + (f" (the first {_LISTED} of {len(left_out):,})" if left_out[_LISTED:] else "")
        tables.append(_row_table(title, left_out[:_LISTED], "iops"))
    return finding, tables


def _trace_parts(result: Validation) -> tuple[str, list[TextTable]]:
    whole = result.totals[0]
    finding = (
        f"Over {format_count(whole.measured_latencies.count, 'request')}, the model is off by "
        f"{signed(whole.error('mean'))} in mean latency and by {signed(whole.error('p99'))} in p99 latency."
    )
    totals = [
        (
            *((row.name, f"{row.measured_latencies.count:,}") if at == 0 else ("", "")),
            METRIC_WORDS[metric],
            *_cells(row, metric),
        )
        for row in (result.totals if result.totals[2:] else result.totals[1:])
        for at, metric in enumerate(METRICS)
    ]
    return finding, [
        error_table(result.errors, "Absolute error, over slices of time"),
        TextTable("The whole trace", ("", "requests", "", "measured", "predicted", "error"), totals),
        *(worst_table(result.points, metric) for metric in ("mean", "p99")),
    ]


def _query_parts(result: Validation) -> tuple[str, list[TextTable]]:
    rows, spread = result.queries, median_spread(result.queries)
    beside = "with one run of each, the run-to-run spread is not known"
    finding = (
        f"Over {len(rows):,} {'queries' if rows[1:] else 'query'}, the model's elapsed time has a median error "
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
                f"Requests: {METRIC_WORDS[metric]}",
                header,
                [(row.name, *_cells(row, metric), _share(row.spreads[metric])) for row in rows],
            )
            for metric in METRICS
        ),
    ]


def _subject_table(result: Validation) -> TextTable:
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
            f"the {check.statistic} error of {METRIC_WORDS[check.figure]}, {check.error:,.2%}, is "
            f"{'within' if check.holds else 'beyond'} {100 * check.tolerance:g}%",
        )
        for check in result.checks
    ]
    return TextTable("", (), rows)


def _headline(result: Validation) -> list[tuple[str, str]]:
    """The errors that the finding gives, and their like."""
    if result.kind == "trace":
        return [(f"Error of {METRIC_WORDS[metric]}", signed(result.totals[0].error(metric))) for metric in METRICS]
    statistics = {metric: "median" if metric in ("p50", "p99", "elapsed") else "mean" for metric in result.errors}
    return [
        (f"{statistic.capitalize()} error of {METRIC_WORDS[metric]}", _size(result, metric, statistic))
        for metric, statistic in statistics.items()
        if result.errors[metric]
    ]


def summary(result: Validation) -> Summary:
    finding, tables = {"fio": _fio_parts, "trace": _trace_parts, "queries": _query_parts}[result.kind](result)
    verdict = {None: "", True: " It is within the tolerance.", False: " It is beyond the tolerance."}
    return Summary(
        "Validation",
        finding + verdict[result.within_tolerance],
        [_subject_table(result), *(table for table in tables if table.rows)],
        result.notices,
        _headline(result),
    )
