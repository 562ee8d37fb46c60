"""Each kind of result as a finding and a few tables, in plain text, for the terminal and for reports."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from ssdtwin.common.errors import InputError
from ssdtwin.common.units import format_count, format_rate, format_size, format_time
from ssdtwin.reports.query_tables import host_summary, load_summary, partition_summary, query_summary
from ssdtwin.reports.run_tables import format_iops, microseconds
from ssdtwin.reports.text import Summary, TextTable

if TYPE_CHECKING:
    from ssdtwin import (
        Calibration,
        Comparison,
        DemoResult,
        LoadedDatabase,
        Marks,
        MeasuredHost,
        MeasuredSweep,
        Measurements,
        ProbeResult,
        PublishedCheck,
        QueryResult,
        Reproduction,
        RunResult,
        SteppedDrive,
        SweepResult,
        TraceInfo,
        Validation,
    )

Result: TypeAlias = (
    "RunResult | TraceInfo | LoadedDatabase | DemoResult | PublishedCheck | MeasuredHost"
    " | Comparison | SweepResult | Reproduction"
    " | MeasuredSweep | Calibration | Validation | ProbeResult | Marks"
)
Reported: TypeAlias = "Result | Measurements | SteppedDrive"


def drive_label(device: str) -> str:
    return "local disk (measured)" if device == "physical" else f"{device} (modelled)"


def _demo(result: "DemoResult") -> Summary:
    def timings(run: "RunResult") -> tuple[str, ...]:
        rate = format_rate(run.bytes_per_s or 0)
        return format_time(run.elapsed_s), rate, microseconds(run.latency_us.mean), microseconds(run.latency_us.p99)

    header = ("elapsed", "throughput", "mean latency", "p99 latency")
    fewest, most = min(result.replays), max(result.replays)
    slowdown = result.replays[fewest].elapsed_s / result.replays[most].elapsed_s
    read = format_size(result.replays[most].bytes_read)
    return Summary(
        "A join on three drives",
        f"The join reads {read} and gives the same rows on all three drives. Its I/O takes {slowdown:.1f} times as "
        f"long on {fewest} channels as on {most}.",
        [
            TextTable(
                f"ORDERS joined with LINEITEM, TPC-H scale {result.scale:g}",
                ("drive", *header),
                [(drive_label(device), *timings(join)) for device, join in result.joins.items()],
            ),
            TextTable(
                f"Its block trace, replayed on {result.replays[most].device}",
                ("channels", *header),
                [(str(channels), *timings(run)) for channels, run in result.replays.items()],
            ),
        ],
        result.notices,
        [(f"The join on {drive_label(device)}", format_time(join.elapsed_s)) for device, join in result.joins.items()],
    )


def figure_words(figure: str) -> str:
    return figure.removesuffix("_iops").replace("_", " ")


def _published(result: "PublishedCheck") -> Summary:
    from ssdtwin.validation.published import TOLERANCE

    rows = []
    for check in result.figures:
        show = format_iops if check.figure.endswith("iops") else format_rate
        name = figure_words(check.figure)
        rows.append(
            (check.device, name, show(check.published), show(check.modelled), f"{round(check.error, 3) or 0:+.1%}")
        )
    met = sum(abs(check.error) <= TOLERANCE for check in result.figures)
    return Summary(
        "Published figures",
        f"The model meets {met} of {format_count(len(rows), 'published figure')} within {TOLERANCE:.0%}. A profile "
        "that was fitted to its figures is not tested by them.",
        [TextTable("", ("drive", "figure", "published", "modelled", "error"), rows)],
        [
            f"{each.device}, {each.figure}: {each.stated_miss.rstrip('.')}"
            for each in result.figures
            if each.stated_miss
        ],
        [
            (f"Within {TOLERANCE:.0%}", f"{met:,} of {len(rows):,}"),
            ("Worst error", f"{max((check.error for check in result.figures), key=abs, default=0):+.1%}"),
        ],
    )


def _from_module(name: str, function: str = "summary") -> Callable[[Any], Summary]:
    return lambda result: cast(Summary, getattr(import_module(f"ssdtwin.reports.{name}"), function)(result))


# By the name of the class, so that summarising one kind of result does not import the others.
_SUMMARIES: dict[str, Callable[[Any], Summary]] = {
    "Calibration": _from_module("calibration_tables"),
    "Comparison": _from_module("comparison_tables"),
    "ConvertedTrace": _from_module("trace_conversion"),
    "DemoResult": _demo,
    "JobFileResult": _from_module("job_file_tables"),
    "Marks": _from_module("lab_tables"),
    "MeasuredSweep": _from_module("measure_tables"),
    "Measurements": _from_module("measure_tables", "points_summary"),
    "ProbeResult": _from_module("probe_tables"),
    "Validation": _from_module("validation_tables"),
    "MeasuredHost": host_summary,
    "LoadedDatabase": load_summary,
    "PartitionResult": partition_summary,
    "PublishedCheck": _published,
    "QueryResult": query_summary,
    "ReplayResult": _from_module("replay_tables"),
    "Reproduction": _from_module("paper_tables"),
    "ServeResult": _from_module("serve_tables"),
    "SimDriveResult": _from_module("sim_drive_tables"),
    "RunResult": _from_module("run_tables"),
    "SyntheticResult": _from_module("load_tables"),
    "SteppedDrive": _from_module("flash_pictures"),
    "SweepResult": _from_module("study_tables"),
    "TraceWorkload": _from_module("trace_tables"),
}


def kind_of(result: object) -> str:
    """The name of its class, or of the nearest base that has a summary."""
    for kind in type(result).__mro__:
        if kind.__name__ in _SUMMARIES:
            return kind.__name__
    raise InputError(
        f"a {type(result).__name__} has no report; give the result of a function of ssdtwin, and put several runs "
        "through compare"
    )


def summarise(result: Reported, explain: bool = False) -> Summary:
    """`explain` adds the plan of a query."""
    summary = _SUMMARIES[kind_of(result)]
    return query_summary(cast("QueryResult", result), explain) if summary is query_summary else summary(result)
