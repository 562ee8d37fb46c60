# The public names. Type checkers read this file, and `__init__.py` loads each name from it on first use.
from .commands.demo.demo import DemoResult as DemoResult, demo as demo
from .commands.policy.template import WrittenPolicy as WrittenPolicy, write_policy as write_policy
from .commands.query.plan_view import explain as explain
from .common.errors import InputError as InputError, SsdtwinError as SsdtwinError
from .device_models.policies.base import Policy as Policy
from .device_models.policies.views import Candidates as Candidates
from .device_models.profiles import Profile as Profile, devices as devices, load_profile as load_profile
from .device_models.zones import Zone as Zone, ZoneLayout as ZoneLayout
from .engine.execution.operator_results import OperatorResult as OperatorResult
from .engine.planner.partitioning import BufferAllocation as BufferAllocation, grace_allocation as grace_allocation
from .labs.marking import check_lab as check_lab, mark_labs as mark_labs
from .labs.marks import Marks as Marks
from .labs.starting import StartedLab as StartedLab, start_lab as start_lab
from .labs.syllabus import Lab as Lab, list_labs as list_labs
from .labs.workbook import OpenLab as OpenLab, open_lab as open_lab
from .rendering.notebook import figures as figures
from .rendering.paper.writing import write_figures as write_figures
from .rendering.plot_style import style_plots as style_plots
from .rendering.report import write_report as write_report
from .simulator.drivers.stepping import FlashPicture as FlashPicture, Step as Step, SteppedDrive as SteppedDrive
from .simulator.emulator.emulator import Emulator as Emulator
from .simulator.emulator.results import ServeResult as ServeResult, ServeStatus as ServeStatus
from .simulator.emulator.serve import serve as serve
from .simulator.results.comparison import Comparison as Comparison, compare as compare
from .simulator.results.run import RunResult as RunResult
from .simulator.simpy_hosts.completions import Completion as Completion, Completions as Completions
from .simulator.simpy_hosts.model import SimDriveResult as SimDriveResult
from .simulator.simpy_hosts.sim_drive import SimDrive as SimDrive
from .simulator.simpy_hosts.sim_namespace import SimNamespace as SimNamespace
from .traces.convert import ConvertedTrace as ConvertedTrace, convert_trace as convert_trace
from .traces.describe import trace_info as trace_info
from .traces.describing.results import TraceWorkload as TraceWorkload
from .traces.loading import read_trace as read_trace
from .traces.reader import TraceInfo as TraceInfo
from .validation.calibrate.calibrate import calibrate as calibrate
from .validation.calibrate.host_costs import MeasuredHost as MeasuredHost, measure_host as measure_host
from .validation.calibrate.result import Calibration as Calibration
from .validation.compare.published import PublishedCheck as PublishedCheck, check_published as check_published
from .validation.compare.validate import Validation as Validation, validate as validate
from .validation.measure.measure import measure as measure
from .validation.measure.sweep import MeasuredSweep as MeasuredSweep
from .validation.papers.reproduce import reproduce as reproduce
from .validation.papers.results import ClaimResult as ClaimResult, Reproduction as Reproduction
from .validation.papers.storage.equations import (
    ScanConstants as ScanConstants,
    column_scan_s as column_scan_s,
    crossover_columns as crossover_columns,
    fit_scan_constants as fit_scan_constants,
    flash_crossover_columns as flash_crossover_columns,
    row_scan_s as row_scan_s,
)
from .validation.probe.probe import ProbeResult as ProbeResult, probe as probe
from .validation.readers.points import Measurements as Measurements, Point as Point
from .validation.readers.reading import read_results as read_results
from .validation.theory.laws import busy_dies as busy_dies, greedy_write_amplification as greedy_write_amplification
from .workloads.comparing.compare import compare_variants as compare_variants
from .workloads.database.load import LoadedDatabase as LoadedDatabase, load as load
from .workloads.database.synthetic import SyntheticTable as SyntheticTable
from .workloads.fio_jobs.fio_output import fio_json as fio_json
from .workloads.fio_jobs.results import JobFileResult as JobFileResult
from .workloads.fio_jobs.run import run_job_file as run_job_file
from .workloads.mqsim.results import ScenarioResult as ScenarioResult, WorkloadResult as WorkloadResult
from .workloads.mqsim.scenario import run_scenario as run_scenario
from .workloads.mqsim.workload import run_workload as run_workload
from .workloads.planning.plan import plan as plan
from .workloads.planning.results import DrivePlan as DrivePlan, PlanResult as PlanResult
from .workloads.programs.execute import exec as exec
from .workloads.programs.results import ExecResult as ExecResult
from .workloads.query.partition import PartitionResult as PartitionResult, partition as partition
from .workloads.query.query import query as query
from .workloads.query.results import QueryResult as QueryResult, SingleQuery as SingleQuery
from .workloads.query.tpch_queries import TPCH_QUERIES as TPCH_QUERIES
from .workloads.query.tpch_suite import TpchResult as TpchResult, tpch as tpch
from .workloads.replay.replay import replay as replay
from .workloads.replay.results import ReplayResult as ReplayResult
from .workloads.sweeps.results import SweepResult as SweepResult
from .workloads.sweeps.sweep import sweep as sweep
from .workloads.synthetic.run import SyntheticResult as SyntheticResult, run as run

__version__: str
