"""Choosing among many points: a few that span them for the search, and folds for cross-validation.

Running every point for every candidate would be too slow. So each load gets coordinates, and points are taken by
farthest-point sampling: start from the cheapest to run, and keep adding the one that is farthest from all those taken.
"""

from collections.abc import Sequence

import numpy as np

from ssdtwin.validation.compare.prediction import work_of
from ssdtwin.validation.readers.points import Load, Point

_FOLDS = 3


def _coordinates(load: Load, engines: Sequence[str | None]) -> list[float]:
    """A step of 1 is four times the size, depth or jobs, or a quarter more reads. Pattern and engine count for more."""
    sizes = [np.log2(load.bs_bytes) / 2, np.log2(load.outstanding) / 2, np.log2(load.numjobs) / 2]
    return [*sizes, 4 * load.read_share, 3 * load.random, *(2 * (load.ioengine == name) for name in engines)]


def spanning(points: Sequence[Point], most_points: int, most_work: float, effort: float) -> list[Point]:
    """Each is the farthest from those before it, for as long as running them stays within `most_work`."""
    engines = list(dict.fromkeys(point.load.ioengine for point in points))
    places = np.array([_coordinates(point.load, engines) for point in points])
    work = np.array([work_of(point.load, effort) for point in points])
    if len(points) <= most_points and work.sum() <= most_work:
        return list(points)
    # A point that is slow to run must be further from the others to be worth its time.
    worth = 1 / np.sqrt(1 + work * most_points / most_work / 4)
    taken = [int(work.argmin())]
    gaps = np.full(len(points), np.inf)
    while len(taken) < most_points:
        gaps = np.minimum(gaps, np.linalg.norm(places - places[taken[-1]], axis=1))
        wanted = gaps * worth * (work <= most_work - work[taken].sum())
        if not wanted.any():
            break
        taken.append(int(wanted.argmax()))
    return [points[at] for at in sorted(taken)]


def folds(points: Sequence[Point], seed: int) -> list[list[int]]:
    """Indexes into `points`. Repeats of a load stay together, and each kind of load is shared out evenly."""
    loads = list(dict.fromkeys(point.load for point in points))
    turns = dict(zip(loads, np.random.default_rng(seed).permutation(len(loads)), strict=True))
    loads.sort(key=lambda load: (load.random, load.read_share, load.bs_bytes, turns[load]))
    fold_of = {load: place % _FOLDS for place, load in enumerate(loads)}
    return [[at for at, point in enumerate(points) if fold_of[point.load] == fold] for fold in range(_FOLDS)]
