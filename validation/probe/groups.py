"""Finding domains of several dies, or the members of an array, whose dies come round more than once in a period.

With two levels of striping, the period is longer than the number of dies. Every grouping that has the period is listed,
and each says which chunks share a die. Pairs of such chunks are timed, and a grouping is dropped if its pairs are
clearly faster than a full collision.
"""

import math
from dataclasses import dataclass

import numpy as np

from ssdtwin.validation.probe.levels import SAME_LEVEL, Integers, divisors
from ssdtwin.validation.probe.pairs import Grid, Pairs

_PAIRS_IN_EACH_PASS = (32, 256, 4096)
_SHARING_PAIRS = 16384


@dataclass(frozen=True)
class Grouping:
    """Runs of `cells` of the grid's chunks go to `domains` in turn, whose `dies` each take one of them in turn."""

    cells: int
    domains: int
    dies: int

    def domain_of(self, cells: Integers) -> Integers:
        return cells // self.cells % self.domains

    def die_of(self, cells: Integers) -> Integers:
        rank = cells // (self.cells * self.domains) * self.cells + cells % self.cells
        return self.domain_of(cells) * self.dies + rank % self.dies


def _groupings(period: int) -> list[Grouping]:
    """All that repeat with this period and have fewer dies than that, those with the fewest first."""
    found = [
        Grouping(cells, domains, dies)
        for cells in divisors(period)
        for domains in divisors(period // cells)[1:]
        for dies in range(2, period // domains)
        if math.lcm(cells, dies) * domains == period
    ]
    return sorted(found, key=lambda grouping: grouping.domains * grouping.dies)


def _cells_on_drive(grid: Grid, period: int) -> Integers:
    """Domains are taken to begin at the drive's first address."""
    start_bytes = grid.reader.timer.drive_offset_bytes + grid.phase * grid.reader.read_bytes
    return start_bytes // grid.chunk_bytes + np.arange(period)


def _on_one_die(grid: Grid, period: int, grouping: Grouping, count: int) -> Pairs:
    random = grid.reader.random
    by_die = np.argsort(grouping.die_of(_cells_on_drive(grid, period)), kind="stable")
    visits = period // (grouping.domains * grouping.dies)
    first, visit = visits * random.integers(period // visits, size=count), random.integers(visits, size=count)
    other_visit = (visit + random.integers(1, visits, count)) % visits
    return grid.in_two_laps(period, by_die[first + visit], by_die[first + other_visit])


def find_grouping(grid: Grid, period: int, collision_ns: float) -> Grouping | None:
    """The one with the fewest dies, of those whose reads collide wherever it says that they must."""
    groupings = _groupings(period)
    for count in _PAIRS_IN_EACH_PASS:
        if not groupings:
            break
        top, *levels = grid.reader.levels(
            [
                grid.at_multiples(np.full(max(count, 1024), period)),
                *(_on_one_die(grid, period, grouping, count) for grouping in groupings),
            ]
        )
        groupings = [
            grouping
            for grouping, level in zip(groupings, levels, strict=True)
            if not top.is_above(level, SAME_LEVEL * collision_ns)
        ]
    return groupings[0] if groupings else None


def has_domains(grid: Grid, period: int, grouping: Grouping) -> bool:
    """Whether it is more than an order of striping that comes back to some dies for their other planes.

    That looks the same if each run is whole rounds of its dies, unless they also share a channel or a link.
    """
    if grouping.cells % grouping.dies:
        return True
    cells = _cells_on_drive(grid, period)
    domains, dies = grouping.domain_of(cells), grouping.die_of(cells)
    one, other = grid.reader.random.integers(period, size=(2, 2 * _SHARING_PAIRS * grouping.domains))
    kinds = ((domains[one] == domains[other]) & (dies[one] != dies[other]), domains[one] != domains[other])
    within, between = grid.reader.levels(
        [grid.in_two_laps(period, one[kind][:_SHARING_PAIRS], other[kind][:_SHARING_PAIRS]) for kind in kinds]
    )
    return within.is_above(between)
