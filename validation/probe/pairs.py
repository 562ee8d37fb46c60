"""Choosing pairs of reads of one size. A place is an offset, counted in such reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ssdtwin.validation.probe.levels import Integers, Level, Times
from ssdtwin.validation.probe.timer import PairTimer

# Whole numbers, or halves.
Places: TypeAlias = NDArray[Any]
Pairs: TypeAlias = tuple[Places, Places]

_SURVEY_PAIRS = 1024
# A collision at most doubles a time, so what takes this many times the usual is an interruption.
_OUTLIER_FACTOR = 4
# Only platters are this slow. Reading one place twice waits for a whole turn, so it is no measure of a collision.
_MECHANICAL_NS = 2_000_000


class Reader:
    """Times pairs of reads. It first measures the cost of a collision: reads in one place against reads far apart."""

    def __init__(self, timer: PairTimer, read_bytes: int) -> None:
        self.timer, self.read_bytes, self.random = timer, read_bytes, timer.random
        self.places = timer.span_bytes // read_bytes
        one, other = self.random.integers(1, self.places, (2, _SURVEY_PAIRS))
        offsets_bytes = np.array([[one, one, one], [one, one - 1, other]]) * read_bytes
        times_ns = timer.time_ns(offsets_bytes[0], offsets_bytes[1], read_bytes)
        self._ceiling_ns = _OUTLIER_FACTOR * float(np.median(times_ns, axis=1).max())
        self.same_place, neighbours, self.apart = map(Level.of, np.minimum(times_ns, self._ceiling_ns))
        self.shows_collisions = self.same_place.is_above(self.apart) or neighbours.is_above(self.apart)
        self.collision_ns = max(self.same_place.mean_ns, neighbours.mean_ns) - self.apart.mean_ns
        self.is_mechanical = self.apart.mean_ns > _MECHANICAL_NS

    def times_of_each_ns(self, kinds: Sequence[Pairs]) -> list[Times]:
        """They are mixed into one batch, so that they can be compared."""
        one_bytes, other_bytes = (
            (np.concatenate(places) * self.read_bytes).astype(np.int64) for places in zip(*kinds, strict=True)
        )
        times_ns = np.minimum(self.timer.time_ns(one_bytes, other_bytes, self.read_bytes), self._ceiling_ns)
        return np.split(times_ns, np.cumsum([one.size for one, _ in kinds])[:-1])

    def levels(self, kinds: Sequence[Pairs]) -> list[Level]:
        return [Level.of(times_ns) for times_ns in self.times_of_each_ns(kinds)]


@dataclass(frozen=True)
class Grid:
    """Chunks of `size` places, the first of which begins at `phase`."""

    reader: Reader
    size: int
    phase: int

    @property
    def chunks(self) -> int:
        return (self.reader.places - self.phase) // self.size

    @property
    def chunk_bytes(self) -> int:
        return self.size * self.reader.read_bytes

    def starts(self, count: int) -> Integers:
        """Random chunks' first places, each with two chunks before it."""
        return self.phase + self.size * self.reader.random.integers(2, self.chunks, count)

    def _inside(self, one: Places, other: Places) -> Pairs:
        """A random place in each of these chunks."""
        places = self.phase + self.size * np.array([one, other])
        places += self.reader.random.integers(self.size, size=places.shape)
        return places[0], places[1]

    def in_two_laps(self, periods: Integers | int, one: Integers, other: Integers) -> Pairs:
        """Chunks at these positions in two different repeats of a period, anywhere on the drive."""
        laps = self.chunks // periods
        lap = self.reader.random.integers(laps, size=one.size)
        other_lap = (lap + self.reader.random.integers(1, laps, size=one.size)) % laps
        return self._inside(lap * periods + one, other_lap * periods + other)

    def at_multiples(self, strides: Integers) -> Pairs:
        """Each is a random multiple of its stride apart, which evens out page types and a disk's rotation."""
        positions = self.reader.random.integers(strides)
        return self.in_two_laps(strides, positions, positions)
