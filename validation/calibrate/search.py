"""The search for the drive that best explains some points.

Queueing estimates explore the structures, at thousands a second. The best are then run in the model, the estimates
are corrected by the difference, and both steps repeat. Only the model's own runs decide which candidate wins.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ssdtwin.validation.calibrate.descent import Objective
from ssdtwin.validation.calibrate.evidence import FIGURES, Array
from ssdtwin.validation.calibrate.space import Space
from ssdtwin.validation.compare.prediction import in_parallel

Simulate = Callable[[Array], Array | None]
"""The model's `FIGURES` for a candidate, or None if it is not a drive that can be built."""

_TRIAL_STEPS, _STEPS, _STEPS_WHEN_WHOLE = 5, 7, 3
_POLISHED_KNOBS, _POLISHING_RUNS, _SLOPE_EFFECT, _SLOPE_STEPS = 8, 3, 6.0, (0.08, 0.7)
_HOPEFUL_RIVAL_COST = 15.0
_WIDEST_DRAW, _CROSSED_SHARE, _LEADERS = 0.9, 0.4, 4
_IDLE_MISFIT, _HOPEFUL_MISFIT, _PRUNING_CAUTION = 1.5, 4.0, 100.0
# A smaller rise in a rate is within the chance of a short run.
_BARELY_REACHED = 0.05
_FIRST_CAUTION, _FIRST_DOUBT, _LIKENESS_COST = 1.0, 0.05, 8.0


@dataclass(frozen=True)
class Budget:
    """Counts and not times, so that a seed gives the same profile on any machine.

    Each of `rounds` explores for up to `moves` changes of structure, and runs `tried` candidates `runs` times each.
    The `finalists` get `last_runs` more. A thorough search also regroups, polishes and prunes its best. No round or
    polishing begins once the runs have taken `work`, in the unit of `work_of`.
    """

    draws: int
    moves: int
    rounds: int
    work: float
    tried: int
    runs: int
    finalists: int
    last_runs: int
    is_thorough: bool = True


@dataclass(frozen=True)
class Trial:
    """A candidate that was run. `corrections` is what the model adds to its estimates."""

    candidate: Array
    corrections: Array
    cost: float


def _with_needs_met(space: Space, candidate: Array) -> Array:
    values = space.named(candidate)
    for at, knob in enumerate(space.knobs):
        if knob.needs:
            candidate[at] = (candidate[at] or knob.typical) if values[knob.needs] else 0
    return candidate


def neighbours(space: Space, candidate: Array) -> Iterator[tuple[str, Array]]:
    """Every candidate with one mechanism more or less, or with one choice made otherwise, and the key that differs."""
    others = [
        [0 if candidate[at] else knob.typical] * (knob.cost is not None and knob.typical > 0)
        for at, knob in enumerate(space.knobs)
    ]
    others += [list(choice.costs) for choice in space.choices]
    for at, values in enumerate(others):
        for value in (value for value in values if value != candidate[at]):
            changed = candidate.copy()
            changed[at] = value
            yield space.parts[at].key, _with_needs_met(space, changed)


def _drawn(space: Space, random: np.random.Generator) -> Array:
    """A drive that the beliefs find likely."""
    row = [
        knob.typical
        * np.exp((not knob.pinned) * min(knob.spread, _WIDEST_DRAW) * random.normal())
        * (knob.cost is None or random.random() < 1 / (1 + np.exp(knob.cost)))
        for knob in space.knobs
    ]
    for choice in space.choices:
        chances = np.exp(-np.array(list(choice.costs.values()), float))
        row.append(random.choice(list(choice.costs), p=chances / chances.sum()))
    return _with_needs_met(space, np.array(row, float))


def _crossed(space: Space, candidate: Array, other: Array, random: np.random.Generator) -> Array:
    """Changing several things at once gets away from a limit that the wrong part of the drive explains."""
    return _with_needs_met(space, np.where(random.random(len(candidate)) < _CROSSED_SHARE, other, candidate))


def _structure(objective: Objective, candidate: Array) -> bytes:
    return (candidate[: objective.knob_count] > 0).tobytes() + candidate[objective.knob_count :].tobytes()


def improved(
    objective: Objective, candidates: Array, corrections: Array, steps: int = _STEPS, caution: float = 0
) -> Array:
    unrounded = objective.descend(objective.within_limits(candidates), corrections, steps, caution=caution)
    if not objective.space.whole:
        return unrounded
    whole = np.array([knob.key in objective.space.whole for knob in objective.space.knobs])
    return objective.descend(
        objective.space.changed(unrounded, objective.space.tidy),
        corrections,
        _STEPS_WHEN_WHOLE,
        caution=caution,
        frozen=whole,
    )


def _costs(objective: Objective, candidates: Array, corrections: Array) -> Array:
    return objective.cost(candidates, objective.estimate(candidates) + corrections)


def _explore(
    objective: Objective, starts: Array, corrections: Array, budget: Budget, random: np.random.Generator
) -> list[tuple[float, Array]]:
    """The best candidate of each structure that a walk downhill from `starts` meets, with its cost, best first."""
    space, batch = objective.space, starts
    best: dict[bytes, tuple[float, Array]] = {}
    expanded: set[bytes] = set()
    for _ in range(budget.moves + 1):
        batch = objective.descend(objective.within_limits(batch), corrections, _TRIAL_STEPS)
        promising = batch[np.argsort(_costs(objective, batch, corrections), kind="stable")[: max(len(batch) // 3, 8)]]
        found = improved(objective, promising, corrections)
        for candidate, cost in zip(found, _costs(objective, found, corrections), strict=True):
            if cost < best.get(structure := _structure(objective, candidate), (np.inf,))[0]:
                best[structure] = (cost, candidate)
        ranked = sorted(best, key=lambda each: best[each][0])
        leaders = [best[each][1] for each in ranked[:_LEADERS]]
        others = [_drawn(space, random) if turn % 3 else random.choice(leaders) for turn in range(budget.draws // 3)]
        rows = [_crossed(space, random.choice(leaders), other, random) for other in others]
        if leader := next((each for each in ranked if each not in expanded), None):
            expanded.add(leader)
            rows += [best[leader][1], *(candidate for _, candidate in neighbours(space, best[leader][1]))]
        batch = np.array(rows)
    return [best[each] for each in ranked]


def _run(objective: Objective, simulate: Simulate, candidate: Array) -> Trial | None:
    figures = simulate(candidate)
    if figures is None:
        return None
    corrections = np.nan_to_num(figures - objective.estimate(candidate[None])[0])
    return Trial(candidate, corrections, float(objective.cost(candidate[None], figures[None])[0]))


def _refine(
    objective: Objective, simulate: Simulate, best: Trial | None, runs: int, caution: float = _FIRST_CAUTION
) -> Trial | None:
    for _ in range(runs if best else 0):
        assert best is not None
        candidate = improved(objective, best.candidate[None], best.corrections, caution=caution)[0]
        trial = _run(objective, simulate, candidate)
        if trial and trial.cost < best.cost:
            best, caution = trial, caution / 2
        else:
            caution *= 8
    return best


def _slope_errors(objective: Objective, simulate: Simulate, start: Trial) -> Array:
    """What the model adds to the slopes of the estimates, for the knobs that matter most."""
    here = start.candidate[None]
    effects = objective.local(here, objective.estimate(here), start.corrections, objective.free(here)).curvature[0]
    slopes = np.zeros((objective.knob_count, *start.corrections.shape))
    for at in np.argsort(-effects.diagonal(), kind="stable")[:_POLISHED_KNOBS]:
        if not effects[at, at] or objective.space.knobs[at].key in objective.space.whole:
            continue
        # Long enough for its effect to stand out from the chance in a run.
        step, probed = -np.clip(_SLOPE_EFFECT / np.sqrt(effects[at, at]), *_SLOPE_STEPS), start.candidate.copy()
        probed[at] *= np.exp(step)
        if trial := _run(objective, simulate, probed):
            slopes[at] = (trial.corrections - start.corrections) / step
    return slopes


def _polish(objective: Objective, simulate: Simulate, start: Trial) -> Trial:
    """Refines with the model's own slopes, since those of the estimates can point the wrong way."""
    tilted = objective.tilted(_slope_errors(objective, simulate, start))

    def carried(trial: Trial, source: Objective, target: Objective) -> Trial:
        shift = source.estimate(trial.candidate[None]) - target.estimate(trial.candidate[None])
        return replace(trial, corrections=trial.corrections + shift[0])

    best = _refine(tilted, simulate, carried(start, objective, tilted), _POLISHING_RUNS)
    assert best
    return carried(best, tilted, objective)


def _with_rivals_polished(objective: Objective, simulate: Simulate, trials: list[Trial]) -> list[Trial]:
    """`trials` has the best first. It is polished, and so is the best of its regroupings, if that comes close."""
    space, best = objective.space, trials[0].candidate
    regrouped = (space.changed(best[None], rule) for rule in space.regroupings)
    starts = {each.tobytes(): space.changed(each, space.tidy)[0] for each in regrouped if (each != best).any()}
    rivals = in_parallel(
        lambda each: _refine(objective, simulate, _run(objective, simulate, each), 1), list(starts.values())
    )
    hopeful = [each for each in rivals if each and each.cost < trials[0].cost + _HOPEFUL_RIVAL_COST]
    leaders = [trials[0], *sorted(hopeful, key=lambda trial: trial.cost)[:1]]
    return [*in_parallel(lambda each: _polish(objective, simulate, each), leaders), *trials[1:]]


def _distance(one: Array, other: Array) -> float:
    both = (one > 0) & (other > 0)
    return float(np.minimum(np.abs(np.log(one[both] / other[both])), 1).sum() + ((one > 0) != (other > 0)).sum())


def _worth_running(found: list[tuple[float, Array]], trials: Sequence[Trial], count: int) -> list[Array]:
    """The best, but not several that are nearly the same drive."""
    taken = [trial.candidate for trial in trials]

    def cost_with_likeness(each: tuple[float, Array]) -> float:
        return each[0] + _LIKENESS_COST * sum(np.exp(-_distance(each[1], other)) for other in taken)

    for _ in range(min(count, len(found))):
        taken.append(found.pop(min(range(len(found)), key=lambda at: cost_with_likeness(found[at])))[1])
    return taken[len(trials) :]


def search(
    objective: Objective, simulate: Simulate, budget: Budget, seed: int, goes_on: Callable[[], bool]
) -> tuple[list[Array], list[Array]]:
    """The finalists, of which there are none if no candidate could be built, and all the drives that it met."""
    space, random = objective.space, np.random.default_rng(seed)
    starts = np.array([_drawn(space, random) for _ in range(budget.draws)])
    corrections = np.zeros_like(objective.measured)
    trials: list[Trial] = []
    met: list[Array] = []

    def attempt(candidate: Array) -> Trial | None:
        return _refine(objective, simulate, _run(objective, simulate, candidate), budget.runs - 1)

    for turn in range(budget.rounds):
        found = _explore(objective.doubting(_FIRST_DOUBT / 3**turn), starts, corrections, budget, random)
        met += [candidate for _, candidate in found]
        trials += filter(None, in_parallel(attempt, _worth_running(found, trials, budget.tried)))
        if not trials:
            return [], met
        trials.sort(key=lambda trial: trial.cost)
        starts, corrections = np.array([trial.candidate for trial in trials]), trials[0].corrections
        if not (has_time := goes_on()):
            break
    variants = [each for key, each in neighbours(space, trials[0].candidate) if key in space.needing_runs]
    trials += filter(None, in_parallel(lambda each: _run(objective, simulate, each), variants))
    trials.sort(key=lambda trial: trial.cost)
    if budget.is_thorough and has_time:
        trials = sorted(_with_rivals_polished(objective, simulate, trials), key=lambda trial: trial.cost)
    return [trial.candidate for trial in trials[: budget.finalists]], met + [trial.candidate for trial in trials]


def _if_barely_reached(objective: Objective, simulate: Simulate, capped: Trial, without: Array) -> Trial | None:
    """The drive without a ceiling, if the rest of it gives nearly the same rates. Such a ceiling only fits noise."""
    before, estimate = objective.estimate(np.array([capped.candidate, without]))[:, FIGURES.index("iops")]
    trial = _run(objective, simulate, without) if np.nanmax(estimate - before) < 3 * _BARELY_REACHED else None
    if trial is None:
        return None
    rise = estimate - before + (trial.corrections - capped.corrections)[FIGURES.index("iops")]
    return _refine(objective, simulate, trial, 1, _PRUNING_CAUTION) if np.nanmax(rise) < _BARELY_REACHED else None


def _without_idle_mechanisms(objective: Objective, simulate: Simulate, best: Trial) -> Trial:
    """A ceiling that the data never reach explains nothing, and would cap every what-if.

    The other values may shift a little to make up for a mechanism, but not so far as to take over its work.
    """

    def misfit(candidate: Array, corrections: Array) -> float:
        return float(objective.misfit(objective.estimate(candidate[None]) + corrections)[0])

    allowed = misfit(best.candidate, best.corrections) + _IDLE_MISFIT
    for at, knob in enumerate(objective.space.knobs):
        if knob.cost is None or not best.candidate[at]:
            continue
        without = dict(neighbours(objective.space, best.candidate))[knob.key]
        if knob.key.endswith("_iops") and (uncapped := _if_barely_reached(objective, simulate, best, without)):
            best, allowed = uncapped, max(allowed, misfit(uncapped.candidate, uncapped.corrections))
            continue
        plainer = improved(objective, without[None], best.corrections, caution=_PRUNING_CAUTION)[0]
        is_hopeful = misfit(plainer, best.corrections) < allowed + _HOPEFUL_MISFIT
        trial = (
            _refine(objective, simulate, _run(objective, simulate, plainer), 1, _PRUNING_CAUTION)
            if is_hopeful
            else None
        )
        if trial and misfit(trial.candidate, trial.corrections) < allowed:
            best = trial
    return best


def finish(objective: Objective, simulate: Simulate, finalists: Sequence[Array], budget: Budget) -> Trial | None:
    trials = in_parallel(
        lambda each: _refine(objective, simulate, _run(objective, simulate, each), budget.last_runs), finalists
    )
    best = min(filter(None, trials), key=lambda trial: trial.cost, default=None)
    return _without_idle_mechanisms(objective, simulate, best) if best and budget.is_thorough else best
