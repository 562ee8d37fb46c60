"""One fit of a profile to some points.

The search runs each candidate on a few points that span the measured loads. Its finalists are then refined on more of
them.
"""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from ssdtwin.common.errors import InputError
from ssdtwin.common.native import Job
from ssdtwin.common.settings import with_overrides
from ssdtwin.device_models.profiles import PROFILE_FORMAT, Profile, profile_of
from ssdtwin.validation.calibrate import evidence
from ssdtwin.validation.calibrate.controller_space import fits_sata, other_engines
from ssdtwin.validation.calibrate.descent import Objective
from ssdtwin.validation.calibrate.disk_space import disk_space
from ssdtwin.validation.calibrate.evidence import Array, log_metrics
from ssdtwin.validation.calibrate.flash_space import flash_space
from ssdtwin.validation.calibrate.in_place_space import in_place_space
from ssdtwin.validation.calibrate.pins import Known
from ssdtwin.validation.calibrate.sampling import spanning
from ssdtwin.validation.calibrate.search import Budget, Trial, finish, search
from ssdtwin.validation.calibrate.space import Choice, Settings, Space, Variable
from ssdtwin.validation.compare.prediction import predict
from ssdtwin.validation.readers.points import Point

PartT = TypeVar("PartT", Variable, Choice)

_SPACES = {"flash": flash_space, "in-place": in_place_space, "disk": disk_space}
# The length of the search's runs, against those of `validate`. Shorter ones are noisier, but more candidates get run.
_RUN_EFFORT = 0.15
# The most points, and the most work in the unit of `work_of`, that one candidate may take.
_SEARCH_LIMITS, _FINISH_LIMITS = (40, 5e5), (160, 12e5)


@dataclass(frozen=True)
class Fit:
    kind: str
    objective: Objective
    trial: Trial
    rivals: Sequence[Array]

    @property
    def settings(self) -> Settings:
        return _settings(self.kind, self.objective.space, self.trial.candidate)


def _with_pins(parts: Sequence[PartT], pins: Mapping[str, Any]) -> list[PartT]:
    return [part.pinned_to(pins[part.key]) if part.key in pins else part for part in parts]


def _space(points: Sequence[Point], known: Known) -> Space:
    looks_like_sata = fits_sata(points) and (known.kind == "disk" or evidence.levels_off(points))
    is_sata = known.pins.get("host.interface", "sata" if looks_like_sata else "nvme") == "sata"
    space = _SPACES[known.kind](points, known.pins, known.capacity_bytes, is_sata)
    return replace(
        space,
        variables=_with_pins(space.variables, known.pins),
        choices=_with_pins(space.choices, known.pins),
        other_engines=other_engines(points),
    )


def _settings(kind: str, space: Space, candidate: Array, is_reduced: bool = False) -> Settings:
    settings = {"format": PROFILE_FORMAT, "kind": kind} | space.settings(candidate, is_reduced)
    return {key: value for key, value in settings.items() if value is not None}


def build(settings: Mapping[str, Any]) -> Profile:
    return profile_of("the profile", with_overrides({}, settings))


def fit(
    points: Sequence[Point], known: Known, budget: Budget, seed: int, job: Job, on_round: Callable[[], None]
) -> Fit:
    space, refusals, work = _space(points, known), [], list[int]()

    def simulate(among: Sequence[Point], candidate: Array) -> Array | None:
        try:
            build(_settings(known.kind, space, candidate))
            profile = build(_settings(known.kind, space, candidate, is_reduced=True))
            loads = [point.load for point in among]
            predictions = predict(profile, loads, seed, job, effort=_RUN_EFFORT, parallel=False)
            work.extend(each.work for each in predictions)
            return log_metrics(predictions)
        except InputError as error:
            refusals.append(str(error))
            return None

    def end_round() -> bool:
        on_round()
        return sum(work) < budget.work

    few, many = (spanning(points, *limits, _RUN_EFFORT) for limits in (_SEARCH_LIMITS, _FINISH_LIMITS))
    finalists, rivals = search(Objective(space, few, job, partial(simulate, few)), budget, seed, end_round)
    objective = Objective(space, many, job, partial(simulate, many))
    trial = finish(objective, finalists, budget)
    if trial is None:
        commonest = statistics.mode(sorted(refusals))
        raise InputError(f"no drive can be built with what is pinned: {commonest}", code="pins-conflict")
    on_round()
    return Fit(known.kind, objective, trial, rivals)
