"""Finding the period: reads wait for one die whenever they are a multiple of it apart.

Pairs at the period's stride always collide, and so do those at its multiples. At other strides only some pairs do. So
the period is the shortest of the slowest strides. To time every stride precisely would take too long. Instead they
race: each round times a few pairs at every stride, with more for the likeliest, and drops those that are clearly faster
than the slowest. The winner is then confirmed on new reads.
"""

import numpy as np

from ssdtwin.validation.probe.evidence import Evidence, NoPatternError, StrideTime
from ssdtwin.validation.probe.levels import NO_SAVING, SAME_LEVEL, Level, Tally, divisors, prime_factors
from ssdtwin.validation.probe.pairs import Grid

# The longest period that can be found, in chunks, and how many repeats of it the drive must hold.
_MOST_STRIDE, _LEAST_LAPS = 2048, 3
# The numbers of rounds and pairs trade the time of a probe against how weak a pattern it can find.
_MOST_ROUNDS = 40
_PAIRS_A_ROUND, _PAIRS_A_ROUND_IF_SHORT, _SHORT_STRIDE = 4, 16, 128
# The favourites are the shortest strides that remain, and the slowest.
_FAVOURITES, _PAIRS_A_ROUND_IF_FAVOURED = 4, 256
_CHECK_PAIRS, _MOST_CHECK_PAIRS = 2048, 16384
# Multiples of the period up to this one are checked to be no slower than it is.
_MOST_MULTIPLE = 64
# Rotation makes some multiples of the period slower than others.
_SAME_LEVEL_ON_DISKS = 0.5
# The uncertainty must be less than this share of a collision, or a weaker collision could pass for the strongest.
_MOST_UNCERTAINTY = 0.15


def find_period(grid: Grid, evidence: Evidence) -> int:
    """The shortest stride that is as slow as any. Strides drop out of the rounds once they are clearly faster."""
    reader = grid.reader
    most = min(_MOST_STRIDE, grid.chunks // _LEAST_LAPS)
    if most < 2:
        raise NoPatternError("the drive holds too few chunks for a pattern to repeat")
    running, tally = np.arange(1, most + 1), Tally(most + 1)
    for _ in range(_MOST_ROUNDS):
        counts = np.where(running <= _SHORT_STRIDE, _PAIRS_A_ROUND_IF_SHORT, _PAIRS_A_ROUND)
        slowest = np.argsort(-tally.means_ns[running], kind="stable")[:_FAVOURITES]
        counts[:_FAVOURITES] = counts[slowest] = _PAIRS_A_ROUND_IF_FAVOURED
        strides = np.repeat(running, counts)
        # Stride 0 is timed in every round too, so that a drift in speed moves it with the others.
        places = reader.random.integers(reader.places, size=_PAIRS_A_ROUND_IF_FAVOURED)
        apart_ns, same_place_ns = reader.times_of_each_ns([grid.at_multiples(strides), (places, places)])
        tally.add(strides, apart_ns)
        tally.add(np.zeros_like(places), same_place_ns)
        evidence.strides = [
            StrideTime(stride, stride * grid.chunk_bytes, mean_ns / 1000, count)
            for stride, (mean_ns, count) in enumerate(zip(tally.means_ns.tolist(), tally.counts.tolist(), strict=True))
            if stride
        ]
        if not reader.shows_collisions:
            raise NoPatternError("two reads take no longer when they are in one place than when they are far apart")
        rivals = [tally.level(stride) for stride in running[slowest].tolist()]
        rivals += [] if reader.is_mechanical else [tally.level(0)]
        top = max(rivals, key=lambda level: level.mean_ns - level.uncertainty_ns(level))
        margin_ns = SAME_LEVEL * reader.collision_ns
        running = running[[not top.is_above(tally.level(stride), margin_ns) for stride in running.tolist()]]
        if not running.size:
            raise NoPatternError(f"no stride of up to {most:,} chunks makes reads wait as those in one place do")
        if tally.counts[running[0]] >= _CHECK_PAIRS:
            break
    if running[0] == 1:
        raise NoPatternError("no stride makes reads wait longer than the others do")
    return _without_rotation(grid, int(running[0])) if reader.is_mechanical else int(running[0])


def _without_rotation(grid: Grid, stride: int) -> int:
    """The slowest stride of an array of disks is also whole turns of a platter. A part of it reaches the same disk."""
    steps = divisors(stride)
    positions = grid.reader.random.integers(stride, size=_CHECK_PAIRS)
    next_disk, *levels = grid.reader.levels(
        [grid.in_two_laps(stride, positions, (positions + step) % stride) for step in steps]
    )
    return next((step for step, level in zip(steps[1:], levels, strict=True) if level.is_above(next_disk)), stride)


def _check_levels(grid: Grid, period: int, count: int) -> tuple[Level, Level] | None:
    """Those of one domain and of neighbouring ones, or None if `count` pairs of each kind are too few to tell."""
    reader = grid.reader
    one, other = grid.at_multiples(np.full(count, period))
    same_offset = other - (other - grid.phase) % grid.size + (one - grid.phase) % grid.size
    positions = reader.random.integers(period, size=count)
    shorter = [period // factor for factor in prime_factors(period)]
    longer = range(2 * period, min(_MOST_MULTIPLE * period, grid.chunks // _LEAST_LAPS) + 1, period)
    top, next_domain, same_place, aligned, *others = reader.levels(
        [
            grid.at_multiples(np.full(count, period)),
            grid.in_two_laps(period, positions, (positions + 1) % period),
            (one, one),
            (one, same_offset),
            *(grid.at_multiples(np.full(count, stride)) for stride in shorter),
            *(grid.at_multiples(np.full(count // 16, stride)) for stride in longer),
        ]
    )
    gap_ns = top.mean_ns - next_domain.mean_ns
    full_collisions = [top] if reader.is_mechanical else [top, same_place]
    margin_ns = gap_ns * (_SAME_LEVEL_ON_DISKS if reader.is_mechanical else SAME_LEVEL)
    if any(rival.is_above(top, margin_ns) for rival in (*full_collisions, aligned, *others)):
        raise NoPatternError(f"reads collide at a stride of {period:,} chunks, but not always, or not fully")
    # A shorter stride must fall short of a whole collision, since misses in a cached map can add to a longer one.
    is_shortest = all(full.is_above(level) for full in full_collisions for level in others[: len(shorter)])
    if not is_shortest or top.uncertainty_ns(next_domain) >= _MOST_UNCERTAINTY * gap_ns:
        return None
    return top, next_domain


def _check_every_boundary(grid: Grid, period: int) -> None:
    """Each chunk of the period must not collide with the next, or the chunks are larger than they seemed, or uneven."""
    unsure, count = np.arange(period), 16
    while unsure.size:
        if count > _MOST_CHECK_PAIRS or count * unsure.size > 8 * _MOST_CHECK_PAIRS:
            raise NoPatternError(f"the times repeat every {period:,} chunks, but not every chunk has a new domain")
        here = np.repeat(unsure, count)
        after = (here + 1) % period
        # Each is compared with its own collisions, because a position may always have one type of page.
        parted_ns, here_ns, after_ns = grid.reader.times_of_each_ns(
            [grid.in_two_laps(period, *positions) for positions in ((here, after), (here, here), (after, after))]
        )
        savings_ns = ((here_ns + after_ns) / 2 - parted_ns).reshape(-1, count)
        unsure = unsure[[not Level.of(row_ns).is_above(NO_SAVING) for row_ns in savings_ns]]
        count *= 2


def confirm_period(grid: Grid, period: int, evidence: Evidence) -> float:
    """Test the one answer on new reads, so that the number of strides tried cannot matter. Gives a collision's cost."""
    count = _CHECK_PAIRS
    while (levels := _check_levels(grid, period, count)) is None:
        count *= 2
        if count > _MOST_CHECK_PAIRS:
            raise NoPatternError(f"a stride of {period:,} chunks is the slowest, but by too little to be sure of")
    _check_every_boundary(grid, period)
    top, next_domain = levels
    evidence.period_chunks = period
    evidence.same_domain_us, evidence.next_domain_us = top.mean_ns / 1000, next_domain.mean_ns / 1000
    return top.mean_ns - next_domain.mean_ns
