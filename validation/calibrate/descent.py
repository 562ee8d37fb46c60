"""The cost of a candidate drive, and Levenberg–Marquardt steps that lower it for many candidates at once.

A candidate is a row of values, one for each part of a `Space`. Its cost is minus the logarithm of its posterior
probability: the misfit to the measurements, plus the priors' costs.

The misfit works on the logarithms of the metrics, so that errors are relative. They fall into four groups: the IOPS of
reads alone, other IOPS, read latencies and write latencies. Each group costs its number of values times the logarithm
of its typical error. So a group that the model cannot match loses weight, and does not spoil the others.

A step changes the logarithms of the variables, and leaves the structure alone. It takes the slopes of the queueing
estimates by finite differences, and tries three dampings at once. Arrays are indexed by candidate, metric and load.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ssdtwin.common.native import Job, call, lib
from ssdtwin.validation.calibrate.controller_space import within_the_interface
from ssdtwin.validation.calibrate.evidence import METRICS, Array, LoadArrays, Mask, log_metrics
from ssdtwin.validation.calibrate.space import Space
from ssdtwin.validation.readers.points import Point

Simulate = Callable[[Array], Array | None]
"""Runs the model, and gives the logarithms of the `METRICS`. None if the candidate is no drive that can be built."""

# The relative noise that is assumed in each kind of metric. Smaller errors count by their square, so fitting them gains
# little. Larger ones count by their size, so that an outlier moves the fit little.
_READ_NOISE, _WRITE_NOISE, _LATENCY_NOISE = 0.015, 0.04, 0.08
# Against 1 for IOPS. A higher weight would buy better latencies with worse throughput.
_LATENCY_WEIGHT = 0.6
# The estimates of latencies are taken to be this many times further off than those of IOPS.
_LATENCY_ERROR_FACTOR = 6
# The step of the finite differences, and the longest step of the descent, in a variable's logarithm.
_DIFFERENCE_STEP = 0.02
_LONGEST_STEP = 1.0
# Each step is tried with the last damping times each of these.
_DAMPINGS = np.array([0.1, 1, 10])


@dataclass(frozen=True)
class Local:
    """The cost near some candidates, by the variables' logarithms. `curvature` is the misfit's, without the priors'."""

    slope: Array
    curvature: Array
    prior_curvature: Array


class Objective:
    def __init__(self, space: Space, points: Sequence[Point], job: Job, simulate: Simulate) -> None:
        self._estimate_error, self._job, self.simulate = 0.0, job, simulate
        self._extra_slopes: Array | None = None
        self.space, self.loads = space, LoadArrays.of([point.load for point in points], space.other_engines)
        self.measured = log_metrics(points)
        # The mean latency of a pure load only repeats its IOPS.
        is_mean = np.char.endswith(METRICS, "mean_us")[:, None]
        self.measured[is_mean & np.isin(self.loads.read_share, (0, 1))] = np.nan
        is_iops, of_reads = (np.char.startswith(METRICS, word)[:, None] for word in ("iops", "read"))
        only_reads = self.loads.read_share == 1
        self._groups = (
            (is_iops & only_reads, _READ_NOISE, 1, 1),
            (is_iops & ~only_reads, _WRITE_NOISE, 1, 1),
            (of_reads, _LATENCY_NOISE, _LATENCY_WEIGHT, _LATENCY_ERROR_FACTOR),
            (~is_iops & ~of_reads, _LATENCY_NOISE, _LATENCY_WEIGHT, _LATENCY_ERROR_FACTOR),
        )
        variables = space.variables
        self.variable_count = len(variables)
        self._least, self._most = np.array([variable.bounds for variable in variables]).T
        self._centres = np.log([variable.typical or 1 for variable in variables])
        self._spreads = np.array([variable.spread for variable in variables])
        self._movable = np.array([not variable.pinned for variable in variables])
        self._variable_costs = np.array([variable.cost or 0 for variable in variables])

    def allowing_error(self, share: float) -> "Objective":
        """A copy that allows for estimated IOPS being off by this share, so that no mechanism is added to fit that."""
        other = copy.copy(self)
        other._estimate_error = share
        return other

    def with_slopes(self, slopes: Array) -> "Objective":
        """A copy that adds `slopes`, by variable, metric and load, to the slopes of the estimates."""
        other = copy.copy(self)
        other._extra_slopes = slopes
        return other

    def estimate(self, candidates: Array) -> Array:
        call(lib.job_continues, self._job.control)
        # A time that is pinned to 0 can leave a metric undefined.
        with np.errstate(divide="ignore", invalid="ignore"):
            metrics = self.space.estimate(self.space.columns(candidates), self.loads)
        if self._extra_slopes is not None:
            variables = candidates[:, : self.variable_count]
            metrics = metrics + np.einsum(
                "ck,kfl->cfl", np.log(np.where(variables > 0, variables, 1)), self._extra_slopes
            )
        return np.nan_to_num(metrics, nan=0, posinf=0, neginf=0)

    def free(self, candidates: Array) -> Mask:
        return np.asarray((candidates[:, : self.variable_count] > 0) & self._movable)

    def within_limits(self, candidates: Array) -> Array:
        variables, result = candidates[:, : self.variable_count], candidates.copy()
        result[:, : self.variable_count] = np.where(
            self.free(candidates), np.clip(variables, self._least, self._most), variables
        )
        return self.space.changed(result, within_the_interface)

    def _z_scores(self, candidates: Array) -> Array:
        """How many of its prior's spreads each variable is from its typical value."""
        free = self.free(candidates)
        return np.asarray(
            free * (np.log(np.where(free, candidates[:, : self.variable_count], 1)) - self._centres) / self._spreads
        )

    def _errors(self, metrics: Array) -> tuple[Array, Array, Array]:
        """The errors, their weights in a step, and their cost. Their scale is whatever fits them best."""
        known = ~np.isnan(self.measured + metrics)
        errors = np.where(known, metrics - self.measured, 0)
        weights, cost = np.zeros_like(errors), np.zeros(len(errors))
        for members, own_noise, weight, error_factor in self._groups:
            noise = np.hypot(own_noise, self._estimate_error * error_factor)
            counted = known & members
            sizes, count = np.hypot(errors, noise), counted.sum((1, 2))
            scale = noise / 2 + (counted * (sizes - noise)).sum((1, 2)) / np.maximum(count, 1)
            weights += counted * weight / scale[:, None, None] / sizes
            cost += weight * count * np.log(scale)
        return errors, weights, cost

    def misfit(self, metrics: Array) -> Array:
        """The part of the cost that comes from the data."""
        return self._errors(metrics)[2]

    def cost(self, candidates: Array, metrics: Array) -> Array:
        # Each prior is a Student's t with 3 degrees of freedom, whose heavy tails let the data overrule it.
        priors = 2 * np.log1p(self._z_scores(candidates) ** 2 / 4).sum(1) + self.free(candidates) @ self._variable_costs
        for column, choice in zip(candidates[:, self.variable_count :].T, self.space.choices, strict=True):
            for value, cost in choice.costs.items():
                priors += cost * (column == value)
        return np.asarray(self.misfit(metrics) + priors)

    def local(self, candidates: Array, estimates: Array, corrections: Array, free: Mask) -> Local:
        rows, variables = np.nonzero(free)
        probes = candidates[rows]
        probes[np.arange(len(rows)), variables] *= np.exp(_DIFFERENCE_STEP)
        effects = np.zeros((*free.shape, *estimates.shape[1:]))
        effects[rows, variables] = (self.estimate(probes) - estimates[rows]) / _DIFFERENCE_STEP
        errors, weights, _ = self._errors(estimates + corrections)
        effects = effects.reshape(*free.shape, -1)
        weighted = effects * weights.reshape(len(candidates), 1, -1)
        z_scores = self._z_scores(candidates)
        pull = 1 / (1 + z_scores**2 / 4) / self._spreads
        slope = np.einsum("ckf,cf->ck", weighted, errors.reshape(len(candidates), -1)) + free * pull * z_scores
        return Local(slope, np.einsum("ckf,cjf->ckj", weighted, effects), pull / self._spreads)

    def descend(
        self, candidates: Array, corrections: Array, steps: int, *, penalty: float = 0, frozen: Mask | None = None
    ) -> Array:
        """Improve the variables, on the estimates plus `corrections`.

        Moving costs `penalty` times the squared change of the logarithms. `frozen` marks variables that must not move.
        """
        count, variable_count = len(candidates), self.variable_count
        free = self.free(candidates) & (True if frozen is None else ~frozen)
        corrections = np.broadcast_to(corrections, (count, *self.measured.shape))
        estimates, moved = self.estimate(candidates), np.zeros((count, variable_count))
        costs, damping = self.cost(candidates, estimates + corrections), np.full(count, 10.0)
        for _ in range(steps):
            near = self.local(candidates, estimates, corrections, free)
            slope = near.slope + 2 * penalty * moved
            variables = candidates[:, :variable_count]
            held = ((variables <= self._least) & (slope > 0)) | ((variables >= self._most) & (slope < 0))
            diagonal = near.prior_curvature + 2 * penalty + 1e9 * held + np.outer(_DAMPINGS, damping)[:, :, None]
            matrices = near.curvature + diagonal[..., None] * np.eye(variable_count)
            moves = -np.linalg.solve(matrices, np.broadcast_to(slope, diagonal.shape)[..., None])[..., 0] * free
            moves /= np.maximum(np.abs(moves).max(2, keepdims=True) / _LONGEST_STEP, 1)
            trials = np.tile(candidates, (len(_DAMPINGS), 1))
            trials[:, :variable_count] *= np.exp(moves.reshape(-1, variable_count))
            trials = self.within_limits(trials)
            tried, totals = self.estimate(trials), (moved + moves).reshape(-1, variable_count)
            trial_costs = self.cost(trials, tried + np.tile(corrections, (len(_DAMPINGS), 1, 1)))
            trial_costs += penalty * (totals**2).sum(1)
            which = trial_costs.reshape(-1, count).argmin(0)
            best = which * count + np.arange(count)
            better = trial_costs[best] < costs
            damping = np.clip(damping * np.where(better, _DAMPINGS[which], 100), 0.1, 1e7)
            candidates = np.where(better[:, None], trials[best], candidates)
            estimates = np.where(better[:, None, None], tried[best], estimates)
            moved, costs = np.where(better[:, None], totals[best], moved), np.minimum(trial_costs[best], costs)
        return candidates
