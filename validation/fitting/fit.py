"""One fit of a profile to some points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ssdtwin.common.errors import InputError
from ssdtwin.common.native import Job
from ssdtwin.common.settings import with_overrides
from ssdtwin.device_models.profiles import PROFILE_FORMAT, Profile, profile_of
from ssdtwin.validation.fitting import evidence
from ssdtwin.validation.fitting.controller_space import fits_sata
from ssdtwin.validation.fitting.descent import Objective
from ssdtwin.validation.fitting.disk_space import disk_space
from ssdtwin.validation.fitting.evidence import Array, log_figures
from ssdtwin.validation.fitting.flash_space import flash_space
from ssdtwin.validation.fitting.search import Effort, Trial, search
from ssdtwin.validation.fitting.space import Space
from ssdtwin.validation.prediction import predict
from ssdtwin.validation.results.points import Point

KINDS = ("flash", "in-place", "disk")
SEARCH_EFFORT = 0.15
# No flash reads at random this fast, and no disk as fast as the second.
_SLOWEST_IN_PLACE_US, _FASTEST_DISK_US = 20, 2500
_SMALL_BYTES = 64 * 1024


@dataclass(frozen=True)
class Known:
    """What the user, or a data sheet, says of the drive. `pins` has dotted keys of a profile."""

    kind: str
    capacity_bytes: int | None
    pins: Mapping[str, Any]


@dataclass(frozen=True)
class Fit:
    kind: str
    objective: Objective
    trial: Trial

    def settings(self, is_reduced: bool = False) -> dict[str, Any]:
        return _settings(self.kind, self.objective.space, self.trial.candidate, is_reduced)


def likely_kind(points: Sequence[Point]) -> str:
    small = [point for point in points if point.load.random and point.load.bs_bytes <= _SMALL_BYTES]
    read_us = evidence.lone_latency_us(small, "read")
    if read_us is None:
        return "disk" if small and evidence.peak_iops(small) < 2 * 1e6 / _FASTEST_DISK_US else "flash"
    if read_us > _FASTEST_DISK_US and evidence.peak_iops(small, "read") < 4 * 1e6 / _FASTEST_DISK_US:
        return "disk"
    return "in-place" if read_us < _SLOWEST_IN_PLACE_US else "flash"


def _space(points: Sequence[Point], known: Known) -> Space:
    looks_like_sata = fits_sata(points) and (known.kind == "disk" or evidence.levels_off(points))
    is_sata = known.pins.get("host.interface", "sata" if looks_like_sata else "nvme") == "sata"
    if known.kind == "disk":
        return disk_space(points, known.pins, known.capacity_bytes, is_sata)
    return flash_space(points, known.pins, known.capacity_bytes, is_sata, known.kind == "in-place")


def _settings(kind: str, space: Space, candidate: Array, is_reduced: bool) -> dict[str, Any]:
    return {"format": PROFILE_FORMAT, "kind": kind} | space.settings(space.named(candidate), is_reduced)


def build(settings: Mapping[str, Any], name: str = "the fitted profile") -> Profile:
    return profile_of(name, with_overrides({}, settings))


def fit(
    points: Sequence[Point], known: Known, effort: Effort, seed: int, job: Job, on_round: Callable[[], None]
) -> Fit:
    objective = Objective(_space(points, known), points)
    loads, refusals = [point.load for point in points], []

    def simulate(candidate: Array) -> Array | None:
        try:
            build(_settings(known.kind, objective.space, candidate, False))
            profile = build(_settings(known.kind, objective.space, candidate, True))
            return log_figures(predict(profile, loads, seed, job, effort=SEARCH_EFFORT, parallel=False))
        except InputError as error:
            refusals.append(str(error))
            return None

    trial = search(objective, simulate, effort, seed, on_round)
    if trial is None:
        raise InputError(f"no drive can be built with what is pinned: {min(refusals)}")
    return Fit(known.kind, objective, trial)
