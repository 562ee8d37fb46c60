"""How well candidates explain the data, and Levenberg–Marquardt steps that improve many of them at once.

A candidate is a row of values, one for each part of a `Space`. Its cost is minus the logarithm of its probability.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ssdtwin.common.native import Job, call, lib
from ssdtwin.validation.calibrate.controller_space import within_the_interface
from ssdtwin.validation.calibrate.evidence import FIGURES, Array, LoadArrays, Mask, log_figures
from ssdtwin.validation.calibrate.space import Space
from ssdtwin.validation.readers.points import Point

# About how well each kind of figure repeats. Smaller errors count by their square and earn no credit. Larger ones
# count by their size, so that an odd point moves the fit little.
_READ_NOISE, _WRITE_NOISE, _LATENCY_NOISE = 0.015, 0.04, 0.08
_LATENCY_WEIGHT = 0.6
# The estimates of latencies are this many times further off than those of IOPS.
_LATENCY_DOUBT = 6
_PROBE = 0.02
_LONGEST_STEP = 1.0
_DAMPINGS = np.array([0.1, 1, 10])


@dataclass(frozen=True)
class Local:
    """The cost near some candidates: its slope and curvature in the logarithms of the knobs, and the beliefs' part."""

    slope: Array
    curvature: Array
    belief_curvature: Array


class Objective:
    def __init__(self, space: Space, points: Sequence[Point], job: Job) -> None:
        self._doubt, self._job = 0.0, job
        self._tilt: Array | None = None
        self.space, self.loads = space, LoadArrays.of([point.load for point in points], space.other_engines)
        self.measured = log_figures(points)
        # The mean latency of a pure load only repeats its IOPS.
        is_mean = np.char.endswith(FIGURES, "mean_us")[:, None]
        self.measured[is_mean & np.isin(self.loads.read_share, (0, 1))] = np.nan
        is_iops, of_reads = (np.char.startswith(FIGURES, word)[:, None] for word in ("iops", "read"))
        only_reads = self.loads.read_share == 1
        self._groups = (
            (is_iops & only_reads, _READ_NOISE, 1, 1),
            (is_iops & ~only_reads, _WRITE_NOISE, 1, 1),
            (of_reads, _LATENCY_NOISE, _LATENCY_WEIGHT, _LATENCY_DOUBT),
            (~is_iops & ~of_reads, _LATENCY_NOISE, _LATENCY_WEIGHT, _LATENCY_DOUBT),
        )
        knobs = space.knobs
        self.knob_count = len(knobs)
        self._least, self._most = np.array([knob.bounds for knob in knobs]).T
        self._centres = np.log([knob.typical or 1 for knob in knobs])
        self._spreads = np.array([knob.spread for knob in knobs])
        self._movable = np.array([not knob.pinned for knob in knobs])
        self._knob_costs = np.array([knob.cost or 0 for knob in knobs])

    def doubting(self, doubt: float) -> "Objective":
        """The same, for estimates whose IOPS may be off by this share, so that no mechanism is added for that."""
        other = copy.copy(self)
        other._doubt = doubt
        return other

    def tilted(self, slopes: Array) -> "Objective":
        """The same, with `slopes`, by knob, figure and load, added to those of the estimates."""
        other = copy.copy(self)
        other._tilt = slopes
        return other

    def estimate(self, candidates: Array) -> Array:
        call(lib.job_continues, self._job.control)
        # A time that is pinned to 0 can leave a figure undefined.
        with np.errstate(divide="ignore", invalid="ignore"):
            figures = self.space.estimate(self.space.columns(candidates), self.loads)
        if self._tilt is not None:
            knobs = candidates[:, : self.knob_count]
            figures = figures + np.einsum("ck,kfl->cfl", np.log(np.where(knobs > 0, knobs, 1)), self._tilt)
        return np.nan_to_num(figures, nan=0, posinf=0, neginf=0)

    def free(self, candidates: Array) -> Mask:
        return np.asarray((candidates[:, : self.knob_count] > 0) & self._movable)

    def within_limits(self, candidates: Array) -> Array:
        knobs, result = candidates[:, : self.knob_count], candidates.copy()
        result[:, : self.knob_count] = np.where(self.free(candidates), np.clip(knobs, self._least, self._most), knobs)
        return self.space.changed(result, within_the_interface)

    def _surprises(self, candidates: Array) -> Array:
        """How many spreads each knob is from its typical value."""
        free = self.free(candidates)
        return np.asarray(
            free * (np.log(np.where(free, candidates[:, : self.knob_count], 1)) - self._centres) / self._spreads
        )

    def _errors(self, figures: Array) -> tuple[Array, Array, Array]:
        """The errors, their weights in a step, and their cost. Their scale is whatever fits them best."""
        known = ~np.isnan(self.measured + figures)
        errors = np.where(known, figures - self.measured, 0)
        weights, cost = np.zeros_like(errors), np.zeros(len(errors))
        for members, own_noise, weight, doubts in self._groups:
            noise = np.hypot(own_noise, self._doubt * doubts)
            counted = known & members
            sizes, count = np.hypot(errors, noise), counted.sum((1, 2))
            scale = noise / 2 + (counted * (sizes - noise)).sum((1, 2)) / np.maximum(count, 1)
            weights += counted * weight / scale[:, None, None] / sizes
            cost += weight * count * np.log(scale)
        return errors, weights, cost

    def misfit(self, figures: Array) -> Array:
        """The part of the cost that comes from the data."""
        return self._errors(figures)[2]

    def cost(self, candidates: Array, figures: Array) -> Array:
        # Beliefs have heavy tails, so that the data can overrule one.
        beliefs = 2 * np.log1p(self._surprises(candidates) ** 2 / 4).sum(1) + self.free(candidates) @ self._knob_costs
        for column, choice in zip(candidates[:, self.knob_count :].T, self.space.choices, strict=True):
            for value, cost in choice.costs.items():
                beliefs += cost * (column == value)
        return np.asarray(self.misfit(figures) + beliefs)

    def local(self, candidates: Array, estimates: Array, corrections: Array, free: Mask) -> Local:
        rows, knobs = np.nonzero(free)
        probes = candidates[rows]
        probes[np.arange(len(rows)), knobs] *= np.exp(_PROBE)
        effects = np.zeros((*free.shape, *estimates.shape[1:]))
        effects[rows, knobs] = (self.estimate(probes) - estimates[rows]) / _PROBE
        errors, weights, _ = self._errors(estimates + corrections)
        effects = effects.reshape(*free.shape, -1)
        weighted = effects * weights.reshape(len(candidates), 1, -1)
        surprises = self._surprises(candidates)
        pull = 1 / (1 + surprises**2 / 4) / self._spreads
        slope = np.einsum("ckf,cf->ck", weighted, errors.reshape(len(candidates), -1)) + free * pull * surprises
        return Local(slope, np.einsum("ckf,cjf->ckj", weighted, effects), pull / self._spreads)

    def descend(
        self, candidates: Array, corrections: Array, steps: int, *, caution: float = 0, frozen: Mask | None = None
    ) -> Array:
        """Improve the knobs, on the estimates plus `corrections`.

        `caution` is the cost of moving, by squared logarithm, and `frozen` marks knobs that stay as they are.
        """
        count, knob_count = len(candidates), self.knob_count
        free = self.free(candidates) & (True if frozen is None else ~frozen)
        corrections = np.broadcast_to(corrections, (count, *self.measured.shape))
        estimates, moved = self.estimate(candidates), np.zeros((count, knob_count))
        costs, damping = self.cost(candidates, estimates + corrections), np.full(count, 10.0)
        for _ in range(steps):
            near = self.local(candidates, estimates, corrections, free)
            slope = near.slope + 2 * caution * moved
            knobs = candidates[:, :knob_count]
            held = ((knobs <= self._least) & (slope > 0)) | ((knobs >= self._most) & (slope < 0))
            diagonal = near.belief_curvature + 2 * caution + 1e9 * held + np.outer(_DAMPINGS, damping)[:, :, None]
            matrices = near.curvature + diagonal[..., None] * np.eye(knob_count)
            moves = -np.linalg.solve(matrices, np.broadcast_to(slope, diagonal.shape)[..., None])[..., 0] * free
            moves /= np.maximum(np.abs(moves).max(2, keepdims=True) / _LONGEST_STEP, 1)
            trials = np.tile(candidates, (len(_DAMPINGS), 1))
            trials[:, :knob_count] *= np.exp(moves.reshape(-1, knob_count))
            trials = self.within_limits(trials)
            tried, totals = self.estimate(trials), (moved + moves).reshape(-1, knob_count)
            trial_costs = self.cost(trials, tried + np.tile(corrections, (len(_DAMPINGS), 1, 1)))
            trial_costs += caution * (totals**2).sum(1)
            which = trial_costs.reshape(-1, count).argmin(0)
            best = which * count + np.arange(count)
            better = trial_costs[best] < costs
            damping = np.clip(damping * np.where(better, _DAMPINGS[which], 100), 0.1, 1e7)
            candidates = np.where(better[:, None], trials[best], candidates)
            estimates = np.where(better[:, None, None], tried[best], estimates)
            moved, costs = np.where(better[:, None], totals[best], moved), np.minimum(trial_costs[best], costs)
        return candidates
