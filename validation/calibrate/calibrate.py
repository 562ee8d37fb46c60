"""Making a drive's profile from measurements of it.

One fit uses all the points that count, and gives the profile. Its error on those points understates the error on other
loads. So three shorter fits each leave out a third of the loads and then predict them, which gives the cross-validated
error. `search.py` explains a fit, and `certainty.py` how each value is marked.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.display import Displayed
from ssdtwin.common.errors import InputError
from ssdtwin.common.native import Job
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike, atomic_output, check_outputs
from ssdtwin.common.units import format_count, format_list
from ssdtwin.device_models.schemas.calibration import LoadKind, load_kind
from ssdtwin.simulator.results.assumptions import POOR_ERROR
from ssdtwin.validation.calibrate.certainty import Status, statuses
from ssdtwin.validation.calibrate.evidence import SHALLOW
from ssdtwin.validation.calibrate.fit import Fit, build, fit
from ssdtwin.validation.calibrate.options import CalibrateOptions
from ssdtwin.validation.calibrate.pins import Known, known_of
from ssdtwin.validation.calibrate.profile_text import in_file_order, profile_text
from ssdtwin.validation.calibrate.sampling import folds
from ssdtwin.validation.calibrate.search import Budget
from ssdtwin.validation.calibrate.space import size_text
from ssdtwin.validation.compare.comparison import (
    ErrorSummary,
    PointRow,
    compare_points,
    counted_points,
    errors_of,
    has_uncounted_flag,
)
from ssdtwin.validation.compare.prediction import Prediction, in_parallel, predict, work_of
from ssdtwin.validation.readers.points import Load, Measurements, Point
from ssdtwin.validation.readers.reading import find_result_files, named_paths, read_results

if TYPE_CHECKING:
    import pandas as pd

# A fold gives only an error and no profile, so it gets a fifth of the work.
_BUDGET = Budget(draws=96, moves=4, rounds=3, work=45e6, tried=4, runs=3, finalists=2, last_runs=2)
_FOLD_BUDGET = Budget(
    draws=64, moves=3, rounds=2, work=9e6, tried=2, runs=3, finalists=1, last_runs=1, is_thorough=False
)
# Two loads for each fold.
_LEAST_LOADS_TO_FOLD = 6
# Predictions of many points are made from shorter runs, to stay within this work.
_MOST_CHECKING_WORK, _LEAST_CHECKING_EFFORT = 8e6, 0.15
# One fitted point that is this far off earns a notice, however good the mean is.
_POOR_POINT_ERROR = 1 / 3
# Keys that describe the profile and not the drive, and so get no status.
_UNMARKED = ("format", "kind", "description", "published.", "calibration.")


@dataclass(frozen=True)
class Parameter:
    key: str
    value: Any
    status: Status


@dataclass(frozen=True)
class Calibration(Displayed):
    """`points` sets the profile beside the measurements. `held_out` does so for fits that had not seen each one."""

    out: str
    kind: str
    capacity_bytes: int
    seed: int
    parameters: tuple[Parameter, ...]
    points: tuple[PointRow, ...]
    held_out: tuple[PointRow, ...]
    skipped: dict[str, str]
    notices: tuple[Notice, ...]

    @property
    def fit_errors(self) -> dict[str, ErrorSummary | None]:
        return errors_of(self.points)

    @property
    def cross_validated_errors(self) -> dict[str, ErrorSummary | None]:
        return errors_of(self.held_out)

    @property
    def frame(self) -> "pd.DataFrame":
        """A row for each point, with the keys of the JSON's `points`."""
        import pandas as pd

        return pd.DataFrame([row.to_dict() for row in self.points])

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        errors = {"fit_errors": self.fit_errors, "cross_validated_errors": self.cross_validated_errors}
        return {
            **{key: getattr(self, key) for key in ("out", "kind", "capacity_bytes", "seed")},
            **{name: {key: each and asdict(each) for key, each in found.items()} for name, found in errors.items()},
            "parameters": [asdict(parameter) for parameter in self.parameters],
            "points": [row.to_dict() for row in self.points],
            "held_out": [row.to_dict() for row in self.held_out],
            "skipped": dict(self.skipped),
            "notices": list(self.notices),
        }


@dataclass
class _Work:
    """The main fit and those of the folds, which run side by side."""

    points: Sequence[Point]
    used: Sequence[Point]
    known: Known
    seed: int
    job: Job
    rounds_done: int = 0

    def _fit(self, points: Sequence[Point], budget: Budget) -> Fit:
        def count_round() -> None:
            self.rounds_done += 1

        return fit(points, self.known, budget, self.seed, self.job, count_round)

    @cached_property
    def _effort(self) -> float:
        work = sum(work_of(load, 1) for load in {point.load for point in self.points})
        return min(max(_MOST_CHECKING_WORK / work, _LEAST_CHECKING_EFFORT), 1)

    def _predict(self, settings: Mapping[str, Any], points: Sequence[Point]) -> list[Prediction]:
        return predict(build(settings), [point.load for point in points], self.seed, self.job, effort=self._effort)

    def main(self) -> tuple[Fit, list[Prediction]]:
        found = self._fit(self.used, _BUDGET)
        return found, self._predict(found.settings, self.points)

    def fold(self, places: Sequence[int]) -> tuple[Fit, list[Prediction]]:
        found = self._fit([point for at, point in enumerate(self.used) if at not in places], _FOLD_BUDGET)
        return found, self._predict(found.settings, [self.used[at] for at in places])


def _parameters(found: Fit, known: Known) -> tuple[Parameter, ...]:
    settings, by_part = found.settings, statuses(found.objective, found.trial, found.rivals)
    given = {*known.pins, *(("capacity", "geometry.blocks") if known.capacity_bytes else ())}
    decided_by = found.objective.space.decided_by
    return tuple(
        Parameter(key, settings[key], "pinned" if key in given else by_part.get(decided_by.get(key, key), "assumed"))
        for key in in_file_order(settings)
        if not key.startswith(_UNMARKED)
    )


def _kinds_of(load: Load) -> Iterator[LoadKind]:
    yield from (load_kind(op, load.random) for op, absent in (("read", 0), ("write", 1)) if load.read_share != absent)
    if 0 < load.read_share < 1:
        yield "mix"


def _record(result: Calibration, used: Sequence[Point], source: str) -> dict[str, Any]:
    """The keys of the profile's [calibration] section."""
    record: dict[str, Any] = {"source": source, "points": len(used)}
    for key, errors in (("fit_error", result.fit_errors), ("cross_validated_error", result.cross_validated_errors)):
        if errors["iops"]:
            record[key] = round(errors["iops"].mean, 4)
    for status in ("fitted", "pinned"):
        record[status] = [parameter.key for parameter in result.parameters if parameter.status == status]
    for kind in sorted({kind for point in used for kind in _kinds_of(point.load)}):
        loads = [point.load for point in used if kind in _kinds_of(point.load)]
        record[f"loads.{kind}"] = {
            "least": size_text(min(load.bs_bytes for load in loads)),
            "most": size_text(max(load.bs_bytes for load in loads)),
            "shallowest": min(load.outstanding for load in loads),
            "deepest": max(load.outstanding for load in loads),
            "jobs": max(load.numjobs for load in loads),
        }
    return {f"calibration.{key}": value for key, value in record.items()}


def _notices(measured: Measurements, work: _Work, result: Calibration, has_folds: bool) -> Iterator[Notice]:
    yield from measured.notices
    if left_out := len(work.points) - len(work.used):
        yield Notice(
            "points-left-out", f"the fit leaves out {format_count(left_out, 'point')} flagged cached or other-load"
        )
    if all(map(has_uncounted_flag, work.used)):
        yield Notice(
            "only-other-loads",
            "every point that is fitted is flagged other-load, so the profile may not describe the drive",
        )
    if not has_folds:
        yield Notice(
            "not-cross-validated",
            f"a data sheet, or fewer than {_LEAST_LOADS_TO_FOLD} loads, cannot be cross-validated; the error is "
            "that of the fit alone, and says nothing of other loads",
        )
    if not work.known.capacity_bytes and "geometry.blocks" not in work.known.pins:
        yield Notice(
            "capacity-assumed", "the results do not give the capacity, so it is assumed (see --capacity)", "--capacity"
        )
    if min(point.load.outstanding for point in work.used) > SHALLOW:
        yield Notice(
            "lone-latency-assumed",
            f"no point has {SHALLOW} requests outstanding or fewer, so the latency of a lone request is assumed; "
            f"so is the kind, {work.known.kind}, unless you gave it",
        )
    errors = [summary for summary in (result.fit_errors["iops"], result.cross_validated_errors["iops"]) if summary]
    if max(summary.mean for summary in errors) > POOR_ERROR or errors[0].worst > _POOR_POINT_ERROR:
        causes = "what is pinned, and " * bool(work.known.pins) + "that the points are of one drive, state and host"
        mean, worst = max(each.mean for each in errors), max(each.worst for each in errors)
        yield Notice(
            "poor-calibration",
            f"the model misses by {mean:.0%} on average, and one point by {worst:.0%}; check {causes}",
        )


def _points_to_fit(measured: Measurements) -> list[Point]:
    if measured.drives:
        one, other, *_ = sorted(measured.drives)
        raise InputError(
            f"the results are of {len(measured.drives):,} drives, such as {one[:80]!r} and {other[:80]!r}, and a "
            "profile is of one; keep one drive's rows",
            code="several-drives",
        )
    used, first = counted_points(measured.points), measured.points[0]
    if not used:
        raise InputError(
            f"{first.file}: every point is flagged cached, so none is of a drive: {first.flags['cached']}",
            code="all-points-cached",
        )
    return used


def _source_of(results: PathLike | Sequence[PathLike]) -> str:
    """The results' names without their folders, so that the profile does not depend on where they are."""
    names = [path.resolve().name for path in named_paths(results)]
    return format_list(names, 3 if len(names) <= 3 else 1)


def _run(options: CalibrateOptions, measured: Measurements, used: list[Point], known: Known) -> Calibration:
    seed, progress = options.seed, options.progress
    can_fold = len({point.load for point in used}) >= _LEAST_LOADS_TO_FOLD and not (
        "data_sheet" in measured.stated and len({point.file for point in used}) == 1
    )
    parts = folds(used, seed) if options.cross_validate and can_fold else []
    rounds = _BUDGET.rounds + 2 + len(parts) * (_FOLD_BUDGET.rounds + 1)
    job = Job(progress and (lambda _stage, _share: progress("Fitting", work.rounds_done / rounds)))
    work = _Work(measured.points, used, known, seed, job)
    (found, predictions), *of_folds = job.run(
        lambda: in_parallel(lambda places: work.fold(places) if places else work.main(), [[], *parts])
    )
    unseen = dict(zip(chain(*parts), chain(*(each for _, each in of_folds)), strict=True))
    result = Calibration(
        os.fspath(options.out),
        known.kind,
        build(found.settings).capacity_bytes or 0,
        seed,
        _parameters(found, known),
        compare_points(measured.points, predictions),
        compare_points(used, [unseen[at] for at in range(len(used))]) if parts else (),
        measured.skipped,
        (),
    )
    result = replace(result, notices=tuple(_notices(measured, work, result, can_fold)))
    source = _source_of(options.results)
    settings = {"description": f"Calibrated from {source}"} | _record(result, used, source) | found.settings
    with atomic_output(options.out) as stream:
        stream.write(profile_text(settings, {each.key: each.status for each in result.parameters}).encode())
    return result


def prepare(options: CalibrateOptions) -> Prepared[Calibration]:
    measured = read_results(options.results)
    check_outputs(options.outputs.values(), find_result_files(options.results))
    used = _points_to_fit(measured)
    known = known_of(used, measured.stated, options)
    if state := known.pins.get("state"):
        points = tuple(replace(point, load=replace(point.load, state=state)) for point in measured.points)
        measured, used = replace(measured, points=points), counted_points(points)
    return Prepared(partial(_run, options, measured, used, known))


calibrate = as_function("calibrate", CalibrateOptions, prepare)
