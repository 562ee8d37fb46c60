"""Each kind of result as a finding and a few tables, in plain text, for the terminal and for reports."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from ssdtwin.common.units import format_count, format_rate, format_size, format_time
from ssdtwin.reports.query_tables import host_summary, load_summary, partition_summary, query_summary
from ssdtwin.reports.run_tables import format_iops, microseconds
from ssdtwin.reports.text import Summary, TextTable

if TYPE_CHECKING:
    from ssdtwin import (
        Calibration,
        DemoResult,
        LoadedDatabase,
        MeasuredHost,
        MeasuredSweep,
        ProbeResult,
        PublishedCheck,
        QueryResult,
        RunResult,
        TraceInfo,
        Validation,
    )

Result: TypeAlias = (
    "RunResult | TraceInfo | LoadedDatabase | DemoResult | PublishedCheck | MeasuredHost"
    " | MeasuredSweep | Calibration | Validation | ProbeResult"
)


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
    )


def _published(result: "PublishedCheck") -> Summary:
    from ssdtwin.validation.published import TOLERANCE

    rows = []
    for check in result.figures:
        show = format_iops if check.figure.endswith("iops") else format_rate
        name = check.figure.removesuffix("_iops").replace("_", " ")
        rows.append((check.device, name, show(check.published), show(check.modelled), f"{check.error:+.1%}"))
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
    )


def _from_module(name: str) -> Callable[[Any], Summary]:
    return lambda result: cast(Summary, import_module(f"ssdtwin.reports.{name}").summary(result))


# By the name of the class, so that summarising one kind of result does not import the others.
_SUMMARIES: dict[str, Callable[[Any], Summary]] = {
    "Calibration": _from_module("calibration_tables"),
    "ConvertedTrace": _from_module("trace_conversion"),
    "DemoResult": _demo,
    "JobFileResult": _from_module("job_file_tables"),
    "MeasuredSweep": _from_module("sweep_tables"),
    "ProbeResult": _from_module("probe_tables"),
    "Validation": _from_module("validation_tables"),
    "MeasuredHost": host_summary,
    "LoadedDatabase": load_summary,
    "PartitionResult": partition_summary,
    "PublishedCheck": _published,
    "QueryResult": query_summary,
    "ReplayResult": _from_module("replay_tables"),
    "SimDriveResult": _from_module("sim_drive_tables"),
    "SyntheticResult": _from_module("load_tables"),
    "TraceWorkload": _from_module("trace_tables"),
}


def summarise(result: Result, explain: bool = False) -> Summary:
    """`explain` adds the plan of a query."""
    summary = _SUMMARIES[type(result).__name__]
    return query_summary(cast("QueryResult", result), explain) if summary is query_summary else summary(result)
