"""Finding the size of a chunk: neighbouring reads wait for one die, except across a boundary.

A scan times the reads on either side of each offset, and compares that with reading one place twice. The time that is
saved is large at a boundary, but a single offset's is too noisy to trust. Boundaries are evenly spaced, like the teeth
of a comb, so the savings are summed for every spacing and phase. The comb with the highest z-score is then confirmed on
new reads from all over the drive.
"""

import numpy as np

from ssdtwin.validation.probe.evidence import Evidence, OffsetTime
from ssdtwin.validation.probe.levels import NO_SAVING, SAME_LEVEL, Level, Tally, Times, prime_factors
from ssdtwin.validation.probe.pairs import Grid, Places, Reader

# For each scan: its places, and after how many rounds it looks for a comb. A short scan finds small chunks cheaply.
_SCANS = ((256, (8, 32)), (4096, (2, 8, 32)))
_LEAST_TEETH = 3
# In standard errors. The best of the million combs that a long scan tries scores about 5 by chance.
_CLEAR_Z_SCORE = 9
_CHECK_PAIRS = 512
_MOST_CHECK_PAIRS = 8192
# A share of a collision's cost. A comb with every other tooth on a boundary saves only half of it.
_FULL_SAVING = 0.7


def _savings(reader: Reader, *kinds: Places) -> list[Level]:
    """How much sooner the reads on either side of a place end than if each had to wait for the other's die.

    Reading each side twice gives that wait, whatever the types of their pages.
    """
    pairs = [pair for at in kinds for pair in ((at, at - 1), (at, at), (at - 1, at - 1))]
    times_ns = reader.times_of_each_ns(pairs)
    return [Level.of((times_ns[at + 1] + times_ns[at + 2]) / 2 - times_ns[at]) for at in range(0, len(pairs), 3)]


def _best_comb(savings_ns: Times) -> tuple[float, int, int]:
    """The z-score, the period and the first index of the evenly spaced savings that stand out most."""
    centred_ns, indexes = savings_ns - savings_ns.mean(), np.arange(savings_ns.size)
    spread_ns = float(centred_ns.std()) or 1
    combs = []
    for period in range(2, savings_ns.size // _LEAST_TEETH + 1):
        phases = indexes % period
        teeth = np.bincount(phases)
        scores = np.bincount(phases, centred_ns) / (spread_ns * np.sqrt(teeth * (1 - teeth / indexes.size)))
        combs.append((float(scores.max()), period, int(scores.argmax())))
    return max(combs)


def _is_confirmed(grid: Grid, margin_ns: float) -> bool:
    """On new reads from all over the drive, so that it does not matter how many combs were tried."""
    starts = grid.starts(_CHECK_PAIRS)
    on, off = _savings(grid.reader, starts, starts - grid.reader.random.integers(1, grid.size, starts.size))
    return on.is_above(off, margin_ns)


def _finest(grid: Grid) -> Grid:
    """The comb that stands out most may be of only some boundaries, such as those where the channel changes too."""
    reader = grid.reader
    for factor in prime_factors(grid.size):
        size = grid.size // factor
        between = grid.starts(4 * _CHECK_PAIRS) - size * reader.random.integers(1, factor, 4 * _CHECK_PAIRS)
        if _savings(reader, between)[0].is_above(NO_SAVING, SAME_LEVEL * reader.collision_ns):
            return _finest(Grid(reader, size, grid.phase % size))
    return grid


def _boundaries_everywhere(reader: Reader) -> bool:
    anywhere = reader.random.integers(1, reader.places, _CHECK_PAIRS)
    return _savings(reader, anywhere)[0].is_above(NO_SAVING, reader.collision_ns / 2)


def find_chunks(reader: Reader, evidence: Evidence) -> Grid:
    """With no boundaries to be seen, each read is taken for a chunk, and the strides decide."""
    single_reads = Grid(reader, 1, 0)
    for most_places, checkpoints in _SCANS:
        places = np.arange(1, min(most_places, reader.places - 1) + 1)
        across, twice = Tally(places.size), Tally(places.size)
        for rounds in checkpoints:
            at = np.tile(places, rounds - across.counts[0])
            across_ns, twice_ns = reader.times_of_each_ns([(at, at - 1), (at, at)])
            across.add(at - 1, across_ns)
            twice.add(at - 1, twice_ns)
            evidence.offsets = [
                OffsetTime(int(place) * reader.read_bytes, float(one_ns) / 1000, float(other_ns) / 1000, rounds)
                for place, one_ns, other_ns in zip(places, across.means_ns, twice.means_ns, strict=True)
            ]
            if not reader.shows_collisions:
                return single_reads
            score, size, index = _best_comb((twice.means_ns[1:] + twice.means_ns[:-1]) / 2 - across.means_ns[1:])
            grid = Grid(reader, size, int(places[1 + index]) % size)
            margin_ns = 0 if score > _CLEAR_Z_SCORE else _FULL_SAVING * reader.collision_ns
            if (
                grid.chunks > 2
                and (score > _CLEAR_Z_SCORE or rounds == checkpoints[-1])
                and _is_confirmed(grid, margin_ns)
            ):
                return _finest(grid)
            if _boundaries_everywhere(reader):
                return single_reads
    return single_reads


def is_undivided(grid: Grid) -> bool:
    """Whether the middle of a chunk is unlike its ends.

    If the true chunk is not a whole number of reads, the grid's holds 2, 4 or 8 of them, and has a boundary there.
    """
    count = _CHECK_PAIRS
    while count <= _MOST_CHECK_PAIRS:
        starts = grid.starts(count)
        ends, middles = _savings(grid.reader, starts, starts - grid.size / 2)
        if ends.is_above(middles, abs(ends.mean_ns) / 3):
            return True
        count *= 4
    return False
