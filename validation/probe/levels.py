"""Levels, which are the mean times of kinds of pair, and the test of whether one is significantly above another."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]
Times: TypeAlias = NDArray[np.float64]

# A z-score. Chance gives a difference this large once in 300,000 comparisons.
_SIGNIFICANT = 4.5
# Levels that differ by less than this share of a collision's cost are the same.
SAME_LEVEL = 0.02


@dataclass(frozen=True)
class Level:
    mean_ns: float
    spread_ns: float
    count: int

    @classmethod
    def of(cls, times_ns: Times) -> "Level":
        return cls(float(times_ns.mean()), float(times_ns.std()), times_ns.size)

    def uncertainty_ns(self, other: "Level") -> float:
        """The least difference between the two that chance does not explain."""
        # A few samples may all miss a rare slow read, so the wider spread counts for both.
        spread_ns = max(self.spread_ns, other.spread_ns)
        return float(_SIGNIFICANT * spread_ns * (1 / self.count + 1 / other.count) ** 0.5)

    def is_above(self, other: "Level", margin_ns: float = 0) -> bool:
        return self.mean_ns - other.mean_ns > max(self.uncertainty_ns(other), margin_ns)


NO_SAVING = Level(0, 0, 2**62)


class Tally:
    """The levels of many kinds of pair, over several rounds."""

    def __init__(self, kinds: int) -> None:
        self.counts: Integers = np.zeros(kinds, np.int64)
        self._sums_ns, self._squares = np.zeros(kinds), np.zeros(kinds)

    def add(self, kinds: Integers, times_ns: Times) -> None:
        self.counts += np.bincount(kinds, minlength=self.counts.size)
        self._sums_ns += np.bincount(kinds, times_ns, self.counts.size)
        self._squares += np.bincount(kinds, times_ns**2, self.counts.size)

    @property
    def means_ns(self) -> Times:
        return self._sums_ns / np.maximum(self.counts, 1)

    def level(self, kind: int) -> Level:
        count = int(self.counts[kind])
        mean_ns = float(self._sums_ns[kind]) / count
        return Level(mean_ns, max(float(self._squares[kind]) / count - mean_ns**2, 0) ** 0.5, count)


def divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


def prime_factors(number: int) -> list[int]:
    return [divisor for divisor in divisors(number) if len(divisors(divisor)) == 2]
