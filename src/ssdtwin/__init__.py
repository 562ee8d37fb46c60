"""An SSD emulator and trace-driven simulator. Each command of the program is one of the functions here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ssdtwin.common.display import Displayed as _Displayed

if TYPE_CHECKING:
    from ssdtwin.common.errors import InputError, SsdtwinError
    from ssdtwin.device_models.profiles import Profile, devices, load_profile
    from ssdtwin.device_models.victim_policy import Candidates
    from ssdtwin.engine.operator_results import OperatorResult
    from ssdtwin.engine.partitioning import BufferAllocation, grace_allocation
    from ssdtwin.labs.marking import check_lab, mark_labs
    from ssdtwin.labs.marks import Marks
    from ssdtwin.labs.starting import StartedLab, start_lab
    from ssdtwin.labs.syllabus import Lab, list_labs
    from ssdtwin.labs.workbook import OpenLab, open_lab
    from ssdtwin.reports.notebook import figures
    from ssdtwin.reports.plan_view import explain
    from ssdtwin.reports.plot import style_plots
    from ssdtwin.reports.report import write_report
    from ssdtwin.simulator.comparison import Comparison, compare
    from ssdtwin.simulator.emulator.emulator import Emulator
    from ssdtwin.simulator.emulator.results import ServeResult, ServeStatus
    from ssdtwin.simulator.emulator.serve import serve
    from ssdtwin.simulator.hosts.completions import Completion, Completions
    from ssdtwin.simulator.hosts.model import SimDriveResult
    from ssdtwin.simulator.hosts.sim_drive import SimDrive
    from ssdtwin.simulator.results import RunResult
    from ssdtwin.simulator.stepping import FlashPicture, Step, SteppedDrive
    from ssdtwin.traces.convert import ConvertedTrace, convert_trace, read_trace
    from ssdtwin.traces.describe import trace_info
    from ssdtwin.traces.describing.results import TraceWorkload
    from ssdtwin.traces.reader import TraceInfo
    from ssdtwin.validation.comparing.validate import Validation, validate
    from ssdtwin.validation.fitting.calibrate import Calibration, calibrate
    from ssdtwin.validation.host_costs import MeasuredHost, measure_host
    from ssdtwin.validation.laws import busy_dies, greedy_write_amplification
    from ssdtwin.validation.measuring.measure import MeasuredSweep, measure
    from ssdtwin.validation.papers.reproduce import reproduce
    from ssdtwin.validation.papers.results import ClaimResult, Reproduction
    from ssdtwin.validation.papers.storage.equations import (
        ScanConstants,
        column_scan_s,
        crossover_columns,
        fit_scan_constants,
        flash_crossover_columns,
        row_scan_s,
    )
    from ssdtwin.validation.probing.probe import ProbeResult, probe
    from ssdtwin.validation.published import PublishedCheck, check_published
    from ssdtwin.validation.results.points import Measurements, Point
    from ssdtwin.validation.results.reading import read_results
    from ssdtwin.workloads.demo import DemoResult, demo
    from ssdtwin.workloads.fio_jobs.fio_output import fio_json
    from ssdtwin.workloads.fio_jobs.results import JobFileResult
    from ssdtwin.workloads.fio_jobs.run import run_job_file
    from ssdtwin.workloads.load import LoadedDatabase, load
    from ssdtwin.workloads.partition import PartitionResult, partition
    from ssdtwin.workloads.query import query
    from ssdtwin.workloads.query_results import QueryResult, SingleQuery
    from ssdtwin.workloads.replaying.replay import replay
    from ssdtwin.workloads.replaying.results import ReplayResult
    from ssdtwin.workloads.sweeps.sweep import SweepResult, sweep
    from ssdtwin.workloads.synthetic import SyntheticResult, run
    from ssdtwin.workloads.tables.synthetic import SyntheticTable
    from ssdtwin.workloads.tpch_queries import TPCH_QUERIES

# Each module loads on first use, so that a replay does not wait for the libraries that queries and plots need.
_MODULES = {
    "common.errors": ("InputError", "SsdtwinError"),
    "device_models.profiles": ("Profile", "devices", "load_profile"),
    "device_models.victim_policy": ("Candidates",),
    "engine.operator_results": ("OperatorResult",),
    "engine.partitioning": ("BufferAllocation", "grace_allocation"),
    "labs.marking": ("check_lab", "mark_labs"),
    "labs.marks": ("Marks",),
    "labs.starting": ("StartedLab", "start_lab"),
    "labs.syllabus": ("Lab", "list_labs"),
    "labs.workbook": ("OpenLab", "open_lab"),
    "reports.notebook": ("figures",),
    "reports.plan_view": ("explain",),
    "reports.plot": ("style_plots",),
    "reports.report": ("write_report",),
    "simulator.emulator.emulator": ("Emulator",),
    "simulator.emulator.results": ("ServeResult", "ServeStatus"),
    "simulator.emulator.serve": ("serve",),
    "simulator.hosts.completions": ("Completion", "Completions"),
    "simulator.hosts.model": ("SimDriveResult",),
    "simulator.hosts.sim_drive": ("SimDrive",),
    "simulator.comparison": ("Comparison", "compare"),
    "simulator.results": ("RunResult",),
    "simulator.stepping": ("FlashPicture", "Step", "SteppedDrive"),
    "traces.convert": ("ConvertedTrace", "convert_trace", "read_trace"),
    "traces.describe": ("trace_info",),
    "traces.describing.results": ("TraceWorkload",),
    "traces.reader": ("TraceInfo",),
    "validation.comparing.validate": ("Validation", "validate"),
    "validation.fitting.calibrate": ("Calibration", "calibrate"),
    "validation.measuring.measure": ("MeasuredSweep", "measure"),
    "validation.papers.reproduce": ("reproduce",),
    "validation.papers.results": ("ClaimResult", "Reproduction"),
    "validation.papers.storage.equations": (
        "ScanConstants",
        "column_scan_s",
        "crossover_columns",
        "fit_scan_constants",
        "flash_crossover_columns",
        "row_scan_s",
    ),
    "validation.probing.probe": ("ProbeResult", "probe"),
    "validation.results.reading": ("read_results",),
    "validation.results.points": ("Measurements", "Point"),
    "validation.host_costs": ("MeasuredHost", "measure_host"),
    "validation.laws": ("busy_dies", "greedy_write_amplification"),
    "validation.published": ("PublishedCheck", "check_published"),
    "workloads.demo": ("DemoResult", "demo"),
    "workloads.fio_jobs.fio_output": ("fio_json",),
    "workloads.fio_jobs.results": ("JobFileResult",),
    "workloads.fio_jobs.run": ("run_job_file",),
    "workloads.load": ("LoadedDatabase", "load"),
    "workloads.partition": ("PartitionResult", "partition"),
    "workloads.query": ("query",),
    "workloads.query_results": ("QueryResult", "SingleQuery"),
    "workloads.tables.synthetic": ("SyntheticTable",),
    "workloads.tpch_queries": ("TPCH_QUERIES",),
    "workloads.replaying.replay": ("replay",),
    "workloads.replaying.results": ("ReplayResult",),
    "workloads.sweeps.sweep": ("SweepResult", "sweep"),
    "workloads.synthetic": ("SyntheticResult", "run"),
}

__all__ = [
    "TPCH_QUERIES",
    "BufferAllocation",
    "Calibration",
    "Candidates",
    "ClaimResult",
    "Comparison",
    "Completion",
    "Completions",
    "ConvertedTrace",
    "DemoResult",
    "Emulator",
    "FlashPicture",
    "InputError",
    "JobFileResult",
    "Lab",
    "LoadedDatabase",
    "Marks",
    "MeasuredHost",
    "MeasuredSweep",
    "Measurements",
    "OpenLab",
    "OperatorResult",
    "PartitionResult",
    "Point",
    "ProbeResult",
    "Profile",
    "PublishedCheck",
    "QueryResult",
    "ReplayResult",
    "Reproduction",
    "RunResult",
    "ScanConstants",
    "ServeResult",
    "ServeStatus",
    "SimDrive",
    "SimDriveResult",
    "SingleQuery",
    "SsdtwinError",
    "StartedLab",
    "Step",
    "SteppedDrive",
    "SweepResult",
    "SyntheticResult",
    "SyntheticTable",
    "TraceInfo",
    "TraceWorkload",
    "Validation",
    "busy_dies",
    "calibrate",
    "check_lab",
    "check_published",
    "column_scan_s",
    "compare",
    "convert_trace",
    "crossover_columns",
    "demo",
    "devices",
    "explain",
    "figures",
    "fio_json",
    "fit_scan_constants",
    "flash_crossover_columns",
    "grace_allocation",
    "greedy_write_amplification",
    "list_labs",
    "load",
    "load_profile",
    "mark_labs",
    "measure",
    "measure_host",
    "open_lab",
    "partition",
    "probe",
    "query",
    "read_results",
    "read_trace",
    "replay",
    "reproduce",
    "row_scan_s",
    "run",
    "run_job_file",
    "serve",
    "start_lab",
    "style_plots",
    "sweep",
    "trace_info",
    "validate",
    "write_report",
]

_Displayed.load_presenter = lambda: import_module(f"{__name__}.reports.notebook")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__

else:
    __version__: str
