"""From a study to its points, each checked as far as it can be without running."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError
from ssdtwin.common.native import Progress
from ssdtwin.common.output import PathLike
from ssdtwin.device_models.shared_ageing import ageing_key
from ssdtwin.simulator.targets import PhysicalDrive
from ssdtwin.workloads.sweeps.commands import EXEC, STORAGE_OPTIONS, option_name
from ssdtwin.workloads.sweeps.drives import Drives, price_of
from ssdtwin.workloads.sweeps.fingerprints import build_version, digest_of
from ssdtwin.workloads.sweeps.inputs import Inputs
from ssdtwin.workloads.sweeps.study import Study
from ssdtwin.workloads.sweeps.study_files import located
from ssdtwin.workloads.sweeps.tasks import Task
from ssdtwin.workloads.sweeps.values import text_of


@dataclass(frozen=True)
class Case:
    """One combination of the varied values, with a task for each seed, or else why it cannot run.

    `fitted_profiles` names those of its drive's profiles that list other fits.
    """

    places: tuple[int, ...]
    values: dict[str, Any]
    tasks: tuple[Task, ...] = ()
    refusal: InputError | None = None
    price: float | None = None
    capacity_bytes: int | None = None
    overrides: dict[str, str] = field(default_factory=dict)
    fitted_profiles: frozenset[str] = frozenset()


def described(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={text_of(value)}" for key, value in values.items())


def _case(study: Study, places: tuple[int, ...], drives: Drives, inputs: Inputs) -> Case:
    chosen = [(axis, axis.values[place]) for axis, place in zip(study.axes, places, strict=True)]
    values = {axis.key: value for axis, value in chosen}
    options, keys, variables = (
        {axis.name: value for axis, value in chosen if axis.kind == kind} for kind in ("option", "profile", "variable")
    )
    options = study.options | options
    if variables:
        options["variables"] = options.get("variables", {}) | {name: text_of(each) for name, each in variables.items()}
    options.pop("overrides", None)
    try:
        drive = drives.find(options["device"], located("state", options.pop("state", None), Path.cwd(), ()), keys)
        is_physical = isinstance(drive, PhysicalDrive)
        if is_physical and not options.keys().isdisjoint(STORAGE_OPTIONS):
            inputs.check_copies_stay_on_drive(Path(options["db"]))
        arguments, content = inputs.ready(options | {"device": drive}, study.command.inputs)
        if is_physical:
            # The drive that is measured is the one that holds these.
            folders = [Path(options[name]).resolve() for name in ("db", "spill_dir") if name in options]
            content = digest_of([content, folders, [each.exists() and each.stat().st_dev for each in folders]])
        if "sql" in arguments:
            arguments["keep_rows"] = 0
        study.command.prepare(arguments)
    except InputError as error:
        return Case(places, values, refusal=error)
    tasks = tuple(
        Task(
            digest_of([study.command.function_name, content, seed, build_version()]),
            study.command,
            arguments | {"seed": seed},
            is_physical or study.command is EXEC,
            study.command is not EXEC and (isinstance(drive, PhysicalDrive) or not drive.has_python_policy),
            None if isinstance(drive, PhysicalDrive) else ageing_key(drive, seed),
        )
        for seed in study.seeds
    )
    if isinstance(drive, PhysicalDrive):
        return Case(places, values, tasks)
    fitted = frozenset(str(part.path.resolve()) if part.path else part.name for part in drive.walk() if part.reload)
    return Case(places, values, tasks, None, price_of(drive), drive.capacity_bytes, drive.overrides, fitted)


def _refuse_mistakes(study: Study, cases: Sequence[Case]) -> None:
    """A value that can run with no others is a mistake. One combination that cannot is only a failed point."""
    if len({str(case.refusal) for case in cases}) == 1 and cases[0].refusal:
        raise cases[0].refusal
    working = {(number, place) for case in cases if not case.refusal for number, place in enumerate(case.places)}
    for case in cases:
        for number, (axis, place) in enumerate(zip(study.axes, case.places, strict=True)):
            # A sample tries too few combinations of a value to judge it, unless the refusal is of that very option.
            is_judged = study.sample is None or (case.refusal and option_name(case.refusal.option or "") == axis.name)
            if case.refusal and (not working or ((number, place) not in working and is_judged and not axis.is_all)):
                raise case.refusal.at(f"nothing was run, because {described(case.values)} is refused")


def refuse_to_destroy(tasks: Sequence[Task], kept: Sequence[PathLike]) -> None:
    """A point knows only a copy of its trace, so its own guard cannot tell that the target is a file of the sweep."""
    for task in {task.arguments["device"]: task for task in tasks if task.arguments.get("destroy_data")}.values():
        task.command.prepare(task.arguments | {"keep": kept})


def make_cases(study: Study, drives: Drives, inputs: Inputs, progress: Progress | None) -> list[Case]:
    combinations = list(study.combinations())
    cases = []
    for done, places in enumerate(combinations):
        if progress:
            progress("Checking the points", done / len(combinations))
        cases.append(_case(study, places, drives, inputs))
    _refuse_mistakes(study, cases)
    return cases
