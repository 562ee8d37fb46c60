"""The search for the drive that best explains some points.

Queueing estimates explore the structures, at thousands a second. The best are then run in the model, the estimates
are corrected by the difference, and both steps repeat. Only the model's own runs decide which candidate wins.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ssdtwin.validation.fitting.descent import Objective
from ssdtwin.validation.fitting.evidence import Array
from ssdtwin.validation.fitting.space import Space
from ssdtwin.validation.prediction import in_parallel

Simulate = Callable[[Array], Array | None]
"""The model's `FIGURES` for a candidate, or None if it is not a drive that can be built."""

_FIRST_STEPS, _STEPS, _STEPS_WHEN_WHOLE = 14, 7, 3
_FIRST_CAUTION = 1.0


@dataclass(frozen=True)
class Effort:
    """Counts and not times, so that a seed gives the same profile on any machine.

    Each of `rounds` explores for up to `moves` changes of structure, and runs `tried` candidates `runs` times each.
    """

    starts: int
    moves: int
    rounds: int
    tried: int
    runs: int
    last_runs: int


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


def _starts(space: Space, count: int, random: np.random.Generator) -> Array:
    """The plainest typical drive, and others drawn from the beliefs."""
    rows = []
    for number in range(count):
        row = [
            knob.typical
            * np.exp(bool(number) * (not knob.pinned) * min(knob.spread, 0.7) * random.normal())
            * (knob.cost is None or bool(number and random.random() < 1 / (1 + knob.cost)))
            for knob in space.knobs
        ]
        for choice in space.choices:
            chances = np.exp(-np.array(list(choice.costs.values()), float))
            row.append(random.choice(list(choice.costs), p=chances / chances.sum()) if number else choice.typical)
        rows.append(_with_needs_met(space, np.array(row, float)))
    return np.array(rows)


def _structure(objective: Objective, candidate: Array) -> bytes:
    return (candidate[: objective.knob_count] > 0).tobytes() + candidate[objective.knob_count :].tobytes()


def improved(
    objective: Objective, candidates: Array, corrections: Array, steps: int = _STEPS, caution: float = 0
) -> Array:
    loose = objective.descend(objective.within_limits(candidates), corrections, steps, caution=caution)
    if not objective.space.whole:
        return loose
    return objective.descend(objective.tidied(loose), corrections, _STEPS_WHEN_WHOLE, caution=caution, whole=True)


def _explore(objective: Objective, starts: Array, corrections: Array, moves: int) -> list[Array]:
    """The best candidate of each structure that a walk downhill from `starts` meets, best first."""
    best: dict[bytes, tuple[float, Array]] = {}
    expanded: set[bytes] = set()
    batch, steps = starts, _FIRST_STEPS
    for _ in range(moves + 1):
        found = improved(objective, batch, corrections, steps)
        for candidate, cost in zip(found, objective.cost(found, objective.estimate(found) + corrections), strict=True):
            if cost < best.get(structure := _structure(objective, candidate), (np.inf,))[0]:
                best[structure] = (cost, candidate)
        ranked = sorted(best, key=lambda each: best[each][0])
        leader = next((each for each in ranked if each not in expanded), None)
        if leader is None:
            break
        expanded.add(leader)
        nearby = [candidate for _, candidate in neighbours(objective.space, best[leader][1])]
        batch, steps = np.array([best[leader][1], *nearby]), _STEPS
    return [best[each][1] for each in ranked]


def _run(objective: Objective, simulate: Simulate, candidate: Array) -> Trial | None:
    figures = simulate(candidate)
    if figures is None:
        return None
    corrections = np.nan_to_num(figures - objective.estimate(candidate[None])[0])
    return Trial(candidate, corrections, float(objective.cost(candidate[None], figures[None])[0]))


def _refine(objective: Objective, simulate: Simulate, best: Trial | None, runs: int) -> Trial | None:
    caution = _FIRST_CAUTION
    for _ in range(runs if best else 0):
        assert best is not None
        candidate = improved(objective, best.candidate[None], best.corrections, caution=caution)[0]
        trial = _run(objective, simulate, candidate)
        if trial and trial.cost < best.cost:
            best, caution = trial, caution / 2
        else:
            caution *= 8
    return best


def search(
    objective: Objective, simulate: Simulate, effort: Effort, seed: int, on_round: Callable[[], None]
) -> Trial | None:
    """None if no candidate could be built."""
    starts = _starts(objective.space, effort.starts, np.random.default_rng(seed))
    corrections = np.zeros_like(objective.measured)
    trials: list[Trial] = []

    def attempt(candidate: Array) -> Trial | None:
        return _refine(objective, simulate, _run(objective, simulate, candidate), effort.runs - 1)

    for _ in range(effort.rounds):
        done = {_structure(objective, trial.candidate) for trial in trials}
        fresh = [
            each
            for each in _explore(objective, starts, corrections, effort.moves)
            if _structure(objective, each) not in done
        ]
        trials += filter(None, in_parallel(attempt, fresh[: effort.tried]))
        if not trials:
            return None
        trials.sort(key=lambda trial: trial.cost)
        starts, corrections = np.array([trial.candidate for trial in trials]), trials[0].corrections
        on_round()
    finalists = in_parallel(lambda trial: _refine(objective, simulate, trial, effort.last_runs), trials[:2])
    return min(filter(None, finalists), key=lambda trial: trial.cost)
