"""Running a study, and gathering what it shows."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ssdtwin.common.display import Displayed
from ssdtwin.common.errors import InputError, SsdtwinError, check_integer
from ssdtwin.common.native import Progress
from ssdtwin.common.output import PathLike, check_outputs
from ssdtwin.common.units import format_count, format_size
from ssdtwin.workloads.sweeps.answers import Analysis, Choice, Curve, Sensitivity
from ssdtwin.workloads.sweeps.dask_workers import check_workers, connected, run_on_dask
from ssdtwin.workloads.sweeps.drives import Drives
from ssdtwin.workloads.sweeps.fingerprints import build_version
from ssdtwin.workloads.sweeps.inputs import Inputs
from ssdtwin.workloads.sweeps.local_workers import run_locally
from ssdtwin.workloads.sweeps.metrics import Target, check_metric, metric_name, parse_target
from ssdtwin.workloads.sweeps.points import Case, described, make_cases
from ssdtwin.workloads.sweeps.store import OUTPUT_NAMES, Store, open_store
from ssdtwin.workloads.sweeps.study import Study, StudyFile, make_study, read_study, study_record
from ssdtwin.workloads.sweeps.tables import figures_in, result_frame, summary_frame
from ssdtwin.workloads.sweeps.tasks import Outcome, Task

_MOST_WORKERS = 1024
_MOST_NOTICES = 8
_SAME_CAPACITY = 0.01


@dataclass(frozen=True, kw_only=True)
class SweepResult(Displayed):
    """`frame` has a row for each point, and `summary` one for each case, which is a point's values with all its seeds.

    Of the `points`, some were `reused` from the folder and some `failed`. The answers judge cases by the `metric`.
    """

    command: str
    out: str
    vary: dict[str, list[Any]]
    repeats: int
    is_sample: bool
    points: int
    reused: int
    failed: int
    metric: str
    targets: tuple[Target, ...]
    best: tuple[Choice, ...]
    meeting: tuple[Choice, ...]
    sensitivity: tuple[Sensitivity, ...]
    curves: tuple[Curve, ...]
    notices: tuple[str, ...]
    frame: pd.DataFrame = field(repr=False)
    summary: pd.DataFrame = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            name: [asdict(each) for each in value] if isinstance(value, tuple) and name != "notices" else value
            for name, value in vars(self).items()
            if not isinstance(value, pd.DataFrame)
        }


def _usual_metric(study: Study, targets: Sequence[Target]) -> str:
    if figures := [each.metric for each in targets if each.metric not in ("price", "capacity_bytes")]:
        return figures[0]
    given = {name for name, value in study.options.items() if value} | {axis.name for axis in study.axes}
    if study.command.name == "run":
        return "bytes_per_s" if any(axis.name == "bs" for axis in study.axes) else "iops"
    # At the recorded times, the elapsed time is the trace's and not the drive's.
    keeps_times = study.command.name == "replay" and given.isdisjoint({"iodepth", "think"})
    return "latency_us.mean" if keeps_times else "elapsed_s"


def _run(
    tasks: Sequence[Task], store: Store, workers: int, client: Any, progress: Progress | None
) -> tuple[dict[str, Outcome], set[str]]:
    """Every task's outcome by its key, and the keys of those that the store already had."""
    outcomes = {task.key: Outcome(kept) for task in tasks if (kept := store.find(task.key)) is not None}
    reused = set(outcomes)
    new = list({task.key: task for task in tasks if task.key not in reused}.values())

    def finished(task: Task, outcome: Outcome) -> None:
        outcomes[task.key] = outcome
        if outcome.result is not None:
            store.keep(task.key, outcome.result)

    def waiting() -> None:
        if progress:
            progress(f"Running {format_count(len(new), 'point')}", (len(outcomes) - len(reused)) / len(new))

    modelled = [task for task in new if not task.is_physical]
    if client:
        run_on_dask(client, modelled, finished, waiting)
    else:
        run_locally(modelled, workers, finished, waiting)
    # A measurement has the machine to itself.
    run_locally([task for task in new if task.is_physical], 1, finished, waiting)
    return outcomes, reused


def _capacity_notices(study: Study, cases: Sequence[Case], drives: Drives) -> Iterator[str]:
    if drives.worst_capacity_error > _SAME_CAPACITY:
        yield f"the capacity could be held only to {drives.worst_capacity_error:.1%}, since blocks come whole"
    others = [axis.key for axis in study.axes if axis.kind != "profile"]
    sizes: dict[str, list[int]] = {}
    for case in cases:
        if case.capacity_bytes:
            sizes.setdefault(repr([case.values[key] for key in others]), []).append(case.capacity_bytes)
    uneven = next((each for each in sizes.values() if max(each) > min(each) * (1 + _SAME_CAPACITY)), None)
    if uneven and not study.hold_capacity:
        least, most = format_size(min(uneven)), format_size(max(uneven))
        yield f"the capacity also changed, from {least} to {most}; --hold-capacity keeps that of a flash drive fixed"


def _failure_notices(study: Study, frame: pd.DataFrame) -> Iterator[str]:
    failures = frame[frame.status == "failed"]
    if len(failures):
        where = described({key: failures[key].iloc[0] for key in [*(axis.key for axis in study.axes)] or ["seed"]})
        counted = f"{len(failures):,} of {len(frame):,} points failed"
        yield f"{counted}, each with its cause in results.csv; at {where}: {failures.error.iloc[0]}"


def _kind_of(notice: str) -> str:
    """Notices that differ only in their amounts are one kind."""
    return re.sub(r"\b\d[\d,.]*( [KMGT]?i?B| [nµm]?s\b)?", "", notice)


def _point_notices(outcomes: Sequence[Outcome], chosen: Outcome) -> Iterator[str]:
    """Those of the `chosen` point are never left out, since they bear on the answer."""
    results = [each.result for each in outcomes if each.result]
    own = {_kind_of(each): each for each in (chosen.result or {}).get("notices", ())}
    kinds: dict[str, list[str]] = {kind: [] for kind in own}
    for result in results:
        for kind, notice in {_kind_of(each): each for each in result["notices"]}.items():
            kinds.setdefault(kind, []).append(notice)
    told = sorted(kinds, key=lambda kind: (kind not in own, -len(kinds[kind])))[: max(_MOST_NOTICES, len(own))]
    for kind, notices in ((kind, kinds[kind]) for kind in told):
        where = f"at {format_count(len(notices), 'point')}, " + "including the first choice, " * (kind in own)
        text = own.get(kind, notices[0]) + " (the numbers vary)" * (len(set(notices)) > 1)
        yield where * (len(notices) < len(results)) + text
    if untold := len(kinds) - len(told):
        yield f"other points have {format_count(untold, 'more kind')} of notice, in the column `notices` of results.csv"


def _merged(file: StudyFile | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments add to a study file, or take the place of its values."""
    if file is None:
        return dict(given)
    tables = {name: getattr(file, name) | given[name] for name in ("options", "vary")}
    return {name: value or getattr(file, name) for name, value in given.items()} | tables


def sweep(
    command: str | Callable[..., Any] | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    out: PathLike,
    vary: Mapping[str, Any] | None = None,
    study: PathLike | None = None,
    sample: int | None = None,
    repeats: int | None = None,
    hold_capacity: bool = False,
    metric: str | None = None,
    targets: str | Sequence[str] = (),
    workers: int | None = None,
    scheduler: Any = None,
    keep: Sequence[PathLike] = (),
    progress: Progress | None = None,
) -> SweepResult:
    """Run `replay`, `run`, `query` or `partition` with these `options`, at each combination of the values in `vary`.

    A `study` file can give any of that. Finished points are kept in `out`, and used again. `scheduler` is a Dask
    address, cluster or client. `keep` names files that the caller will write, which must not be inputs.
    """
    if (command is None) == (study is None):
        raise InputError("give either a study file, or a command such as `-- replay TRACE --device D`")
    if workers is not None and scheduler is not None:
        raise InputError("--workers: counts processes on this machine, and --scheduler has its own; give one")
    for option, count in (("--sample", sample), ("--repeats", repeats)):
        check_integer(option, 1 if count is None else count, 1, 2**31)
    given: dict[str, Any] = {
        "command": command,
        "options": dict(options or {}),
        "vary": dict(vary or {}),
        "sample": sample,
    }
    given |= {"repeats": repeats, "hold_capacity": hold_capacity, "metric": metric}
    given["targets"] = [targets] if isinstance(targets, str) else list(targets)
    asked = _merged(None if study is None else read_study(Path(study)), given)
    repeats = 1 if asked["repeats"] is None else asked["repeats"]
    plan = make_study(
        asked["command"], asked["options"], asked["vary"], asked["sample"], repeats, asked["hold_capacity"]
    )
    if plan.hold_capacity and not any(axis.kind == "profile" for axis in plan.axes):
        raise InputError("--hold-capacity: has an effect only when a key of the profile is varied; leave it out")
    goals = tuple(map(parse_target, asked["targets"]))
    judged_by = metric_name(asked["metric"]) if asked["metric"] else _usual_metric(plan, goals)
    wanted = [("--metric", judged_by), *(("--target", each.metric) for each in goals)]
    for option, name in wanted:
        check_metric(option, name, plan.command.result_type)
    workers = len(os.sched_getaffinity(0)) if workers is None else check_integer("--workers", workers, 1, _MOST_WORKERS)
    folder = Path(out)

    with open_store(folder) as store, ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(connected(scheduler))
        inputs, drives = Inputs(folder, progress, stack), Drives(plan.options.get("overrides", {}), plan.hold_capacity)
        cases = make_cases(plan, drives, inputs, progress)
        check_outputs([*(folder / name for name in OUTPUT_NAMES), *keep], inputs.originals)
        if client:
            check_workers(client, inputs.shared)
        tasks = [task for case in cases for task in case.tasks]
        outcomes, reused = _run(tasks, store, workers, client, progress)
        frame = result_frame(plan, cases, outcomes)
        summary = summary_frame(plan, cases, frame, [judged_by, *(each.metric for each in goals)])
        made_by = {"version": build_version(), "inputs": inputs.digests}
        record = study_record(plan, judged_by, asked["targets"], made_by)
        store.write(frame, summary, record)

    notices = list(_failure_notices(plan, frame))
    failed = int((frame.status == "failed").sum())
    if failed == len(frame):
        raise SsdtwinError(notices[0])
    known = figures_in(frame)
    if judged_by not in known and not asked["metric"]:
        # On the null drive no time passes, so there are no rates.
        judged_by, wanted = "elapsed_s", wanted[1:]
    for option, name in wanted:
        if name not in known:
            raise InputError(f"{option}: no point has a figure for {name}; the points are kept, so choose another")
    analysis = Analysis(plan.axes, [case.places for case in cases], summary, judged_by)
    is_sample = len(cases) < plan.grid_size
    sensitivity = analysis.sensitivity(is_sample)
    if len(plan.axes) > 1 and not sensitivity:
        notices.append(f"the keys are not ranked, since too few points ran or {judged_by} is sometimes 0")
    best, meeting = analysis.best(), analysis.meeting(goals)
    chosen = next(outcomes[task.key] for task in cases[(*meeting, *best)[0].row].tasks if outcomes[task.key].result)
    notices += _capacity_notices(plan, cases, drives)
    notices += _point_notices([outcomes[task.key] for task in tasks], chosen)
    return SweepResult(
        command=plan.command.name,
        out=str(folder),
        vary={axis.key: axis.cells for axis in plan.axes},
        repeats=repeats,
        is_sample=is_sample,
        points=len(frame),
        reused=sum(task.key in reused for task in tasks),
        failed=failed,
        metric=judged_by,
        targets=goals,
        best=best,
        meeting=meeting,
        sensitivity=sensitivity,
        curves=() if is_sample else analysis.curves(),
        notices=tuple(notices),
        frame=frame,
        summary=summary,
    )
