"""Finding the summary of each kind of result: a finding and a few tables, for the terminal and for reports."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, TypeAlias, cast

from ssdtwin.common.errors import InputError
from ssdtwin.reports.text import Summary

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


def _from_module(name: str, function: str = "summary") -> Callable[..., Summary]:
    return lambda *arguments: cast(Summary, getattr(import_module(f"ssdtwin.reports.{name}"), function)(*arguments))


# By the name of the class, so that summarising one kind of result does not import the others.
_SUMMARIES: dict[str, Callable[..., Summary]] = {
    "Calibration": _from_module("calibration_tables"),
    "Comparison": _from_module("comparison_tables"),
    "ConvertedTrace": _from_module("trace_conversion"),
    "DemoResult": _from_module("demo_tables"),
    "JobFileResult": _from_module("job_file_tables"),
    "Marks": _from_module("lab_tables"),
    "MeasuredSweep": _from_module("measure_tables"),
    "Measurements": _from_module("measure_tables", "points_summary"),
    "ProbeResult": _from_module("probe_tables"),
    "Validation": _from_module("validation_tables"),
    "MeasuredHost": _from_module("host_tables"),
    "LoadedDatabase": _from_module("database_tables"),
    "PartitionResult": _from_module("query_tables", "partition_summary"),
    "PublishedCheck": _from_module("published_tables"),
    "QueryResult": _from_module("query_tables", "query_summary"),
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
    kind = kind_of(result)
    return _SUMMARIES[kind](result, explain) if kind == "QueryResult" else _SUMMARIES[kind](result)
