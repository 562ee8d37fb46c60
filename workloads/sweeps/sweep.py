"""Running a study, and gathering what it shows.

A study becomes cases, one for each combination of the varied values, and each case a task for every seed. Every case is
checked before any runs. A task's key is a digest of all that its result depends on, so a task that the folder already
has is not run again. The others go to local processes or to Dask, and measurements run last, one at a time.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.consent import Consent, data_loss_refusal
from ssdtwin.common.errors import InputError, SsdtwinError, option_error
from ssdtwin.common.latency import LEAST_FOR_P9999
from ssdtwin.common.native import Progress
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike, check_outputs
from ssdtwin.common.units import format_count
from ssdtwin.simulator.results.comparison import state_notices
from ssdtwin.workloads.sweeps.answers import Analysis, Verdicts, judge
from ssdtwin.workloads.sweeps.bursts import burst_notice, recheck_bursts
from ssdtwin.workloads.sweeps.commands import option_name
from ssdtwin.workloads.sweeps.dask_workers import check_workers, connected, run_on_dask
from ssdtwin.workloads.sweeps.doubt import Doubt
from ssdtwin.workloads.sweeps.drives import Drives
from ssdtwin.workloads.sweeps.fingerprints import build_version
from ssdtwin.workloads.sweeps.inputs import Inputs
from ssdtwin.workloads.sweeps.local_workers import run_locally
from ssdtwin.workloads.sweeps.metrics import LONG_RUN, Target, check_metric, more_is_better, parse_metric, parse_target
from ssdtwin.workloads.sweeps.notices import (
    capacity_notices,
    failure_notices,
    metric_notices,
    point_notices,
    record_notices,
)
from ssdtwin.workloads.sweeps.options import StudyOptions, SweepOptions
from ssdtwin.workloads.sweeps.points import Case, make_cases, refuse_to_destroy
from ssdtwin.workloads.sweeps.results import LISTED_CHOICES, SweepResult, do_same_work, usual_metric
from ssdtwin.workloads.sweeps.store import OUTPUT_NAMES, Store, open_store
from ssdtwin.workloads.sweeps.study import Study, make_study
from ssdtwin.workloads.sweeps.study_files import physical_targets, read_study, study_record
from ssdtwin.workloads.sweeps.tables import metrics_in, result_frame, summary_frame
from ssdtwin.workloads.sweeps.tasks import Outcome, Task


def _run_tasks(
    tasks: Sequence[Task], store: Store, workers: int, client: Any, progress: Progress | None
) -> tuple[dict[str, Outcome], set[str]]:
    """Every task's outcome by its key, and the keys of those that the store already had."""
    outcomes = {
        task.key: Outcome(kept) for task in tasks if task.is_reusable and (kept := store.find(task.key)) is not None
    }
    reused = set(outcomes)
    new = list({task.key: task for task in tasks if task.key not in reused}.values())

    def finished(task: Task, outcome: Outcome) -> None:
        outcomes[task.key] = outcome
        if outcome.result is not None:
            store.keep(task.key, outcome.result)

    def waiting() -> None:
        if progress:
            progress(f"Running {format_count(len(new), 'point')}", (len(outcomes) - len(reused)) / len(new))

    modelled = [task for task in new if not task.runs_alone]
    if client:
        run_on_dask(client, modelled, finished, waiting)
    else:
        run_locally(modelled, workers, finished, waiting)
    # A measurement has the machine to itself.
    run_locally([task for task in new if task.runs_alone], 1, finished, waiting)
    return outcomes, reused


def _protect_files(
    tasks: Sequence[Task],
    tables: Sequence[Path],
    inputs: Collection[Path],
    study: PathLike | None,
    keep: Sequence[PathLike],
) -> None:
    studies = [] if study is None else [study]
    check_outputs([*tables, *keep], inputs)
    # The tables may replace a study file, since the one that repeats a sweep is among them.
    check_outputs(keep, studies)
    refuse_to_destroy(tasks, [*inputs, *studies, *tables, *keep])


def _refuse_unallowed_writes(plan: Study, source: PathLike) -> None:
    """For a study that does not ask to destroy data. Each point would refuse too, but name only its own target."""
    writes = "destroy_data" in plan.command.models and not all(plan.values_of_option("read_only"))
    targets = physical_targets({"device": plan.values_of_option("device")}, Path())
    if writes and targets and not any(plan.values_of_option("destroy_data")):
        raise data_loss_refusal(os.fspath(source), Consent(targets=targets))


@dataclass(frozen=True)
class _Aims:
    """What --metric and --target say."""

    metric: str | None
    maximises: bool | None
    targets: tuple[Target, ...]

    @property
    def named_metrics(self) -> list[tuple[str, str]]:
        """Each after its option."""
        own = [("--metric", self.metric)] if self.metric is not None else []
        return own + [("--target", each.metric) for each in self.targets]


def _aims_of(asked: StudyOptions) -> _Aims:
    metric, maximises = parse_metric(asked.metric) if asked.metric else (None, None)
    return _Aims(metric, maximises, tuple(map(parse_target, asked.target_list)))


def _run(
    options: SweepOptions, asked: StudyOptions, plan: Study, recorded: Mapping[str, Any], aims: _Aims
) -> SweepResult:
    """The points are checked here, since that needs copies of their traces and tables in the sweep's folder."""
    folder, progress, workers = Path(options.out), options.progress, options.workers or len(os.sched_getaffinity(0))
    goals, wanted = aims.targets, aims.named_metrics
    names = [name for _, name in wanted]
    with open_store(folder) as store, ExitStack() as stack:
        client = None if options.scheduler is None else stack.enter_context(connected(options.scheduler))
        inputs = Inputs(folder, progress, stack)
        needs_long_run = LONG_RUN in names
        drives = Drives(plan.options.get("overrides", {}), plan.hold_capacity, needs_long_run)
        drives.start_alike(plan.values_of_option("device"))
        cases = make_cases(plan, drives, inputs, progress)
        if "price" in names and all(case.price is None for case in cases):
            raise InputError("price: none of the drives has one; add `price` to copies of their profiles")
        tasks = [task for case in cases for task in case.tasks]
        _protect_files(
            tasks,
            [folder / name for name in OUTPUT_NAMES],
            inputs.originals,
            options.study,
            list(options.outputs.values()),
        )
        if client:
            check_workers(client, inputs.shared)
        outcomes, reused = _run_tasks(tasks, store, workers, client, progress)
        frame = result_frame(plan, cases, outcomes)
        summary = summary_frame(plan, cases, frame, names)

        def run_and_judge(again: Sequence[Case]) -> Verdicts:
            later, _ = _run_tasks([task for case in again for task in case.tasks], store, workers, client, progress)
            return judge(summary_frame(plan, again, result_frame(plan, again, later), names), goals)

        verdicts = recheck_bursts(cases, outcomes, judge(summary, goals), run_and_judge)
        made_by = {"version": build_version(), "inputs": inputs.digests}
        store.write(frame, summary, study_record(plan, asked.metric, asked.target_list, made_by))

    notices = [*failure_notices(plan, frame), *record_notices(recorded, made_by)]
    failed = int((frame.status == "failed").sum())
    if failed == len(frame):
        raise SsdtwinError(notices[0])
    for option, name in wanted:
        if name not in metrics_in(frame):
            lack = f"no point has a value of {name}"
            if name.endswith(".p9999"):
                raise option_error(option, f"{lack}, which needs {LEAST_FOR_P9999:,} requests; make the runs longer")
            raise option_error(option, f"{lack}; the points are kept, so choose another")
    judged_by, is_same_work = aims.metric or usual_metric(plan, goals, frame), do_same_work(plan, frame)
    maximises = more_is_better(judged_by) if aims.maximises is None else aims.maximises
    doubt = Doubt(cases, outcomes, summary, judged_by)
    analysis = Analysis(plan.axes, [case.places for case in cases], summary, judged_by, maximises, doubt)
    is_sample = len(cases) < plan.grid_size
    sensitivity, best, meeting = (
        analysis.sensitivity(is_sample),
        analysis.best(),
        analysis.meeting(goals, is_same_work, verdicts.sure),
    )
    if len(plan.axes) > 1 and not sensitivity:
        notices.append(
            Notice(
                "keys-not-ranked", f"the keys are not ranked, since too few points ran or {judged_by} is sometimes 0"
            )
        )
    if verdicts.bursts:
        notices.append(burst_notice([cases[row] for row in verdicts.bursts]))
    results = {key: outcome.result for key, outcome in outcomes.items() if outcome.result}
    shown = [cases[each.row] for each in (meeting or best)[:LISTED_CHOICES]]
    notices += metric_notices(summary, [judged_by, *(each.metric for each in goals)], is_same_work)
    notices += state_notices((each["device"], each["state"]) for each in results.values())
    notices += capacity_notices(plan, cases, drives)
    notices += point_notices(
        [results[task.key] for task in tasks if task.key in results],
        [(case, next(results[task.key] for task in case.tasks if task.key in results)) for case in shown],
    )
    return SweepResult(
        command=plan.command.name,
        out=str(folder),
        vary={axis.key: axis.cells for axis in plan.axes},
        repeats=len(plan.seeds),
        is_sample=is_sample,
        is_same_work=is_same_work,
        points=len(frame),
        reused=sum(task.key in reused for task in tasks),
        failed=failed,
        metric=judged_by,
        more_is_better=maximises,
        targets=goals,
        best=best,
        meeting=meeting,
        meeting_only_in_a_burst=len(verdicts.bursts),
        uncertain=analysis.meeting(goals, is_same_work, verdicts.uncertain),
        tie=analysis.tie(best, meeting, is_same_work),
        sensitivity=sensitivity,
        curves=() if is_sample else analysis.curves(),
        notices=tuple(notices),
        frame=frame,
        summary=summary,
    )


def prepare(options: SweepOptions) -> Prepared[SweepResult]:
    if (options.command is None) == (options.study is None):
        raise InputError("give either a study file, or a command such as `-- replay TRACE --device D`")
    if options.workers is not None and options.scheduler is not None:
        raise option_error("--workers", "counts processes on this machine, and --scheduler has its own; give one")
    options.refuse_unless(options.study is not None, "a study file", "allow_code")
    fixed = {option_name(key): value for key, value in (options.options or {}).items()}
    targets = physical_targets(fixed | dict(options.vary or {}), Path())
    if options.destroy_data:
        fixed["destroy_data"] = True
    asked: StudyOptions = options.model_copy(update={"options": fixed})
    recorded: Mapping[str, Any] = {}
    if options.study is not None:
        consent = Consent(options.allow_code, options.destroy_data, targets)
        asked, recorded = read_study(Path(options.study), consent, asked)
    plan = make_study(asked)
    if options.study is not None:
        _refuse_unallowed_writes(plan, options.study)
    if plan.hold_capacity and not any(axis.kind == "profile" for axis in plan.axes):
        raise option_error("--hold-capacity", "has an effect only when a key of the profile is varied; leave it out")
    aims = _aims_of(asked)
    for option, name in aims.named_metrics:
        check_metric(option, name, plan.command.result_type)
    return Prepared(partial(_run, options, asked, plan, recorded, aims))


sweep = as_function("sweep", SweepOptions, prepare)
