"""What a sweep shows: which keys matter, where their curves flatten, the best cases, and those that meet targets."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssdtwin.workloads.sweeps.metrics import Target, more_is_better
from ssdtwin.workloads.sweeps.study import Axis
from ssdtwin.workloads.sweeps.values import amounts_of

FLAT_SHARE = 0.05
TIED_SHARE = 0.01
_CASES_TO_A_LEVEL = 3


@dataclass(frozen=True)
class Sensitivity:
    """By how much a key changes the metric, as the ratio of its greatest to its least.

    `typical_ratio` is over all the other keys' values, and `largest_ratio` for those at which it matters most. `share`
    is of the variance of the metric's logarithm, that this key alone explains.
    """

    key: str
    typical_ratio: float
    largest_ratio: float | None
    share: float


@dataclass(frozen=True)
class Curve:
    """The metric along one key, with the `others` fixed.

    From the value `flat_from` on it stays within 5%; that is None if it is still changing at the last value.
    `metric` and `bottleneck` are those at `flat_from`, or else at the last value.
    """

    key: str
    others: dict[str, Any]
    flat_from: Any
    is_flat_throughout: bool
    best_at: Any
    metric: float
    bottleneck: str | None
    has_best_case: bool


@dataclass(frozen=True)
class Choice:
    """One case, by its `row` of the summary. `ties` counts the others that are as good."""

    row: int
    values: dict[str, Any]
    figures: dict[str, float | None]
    bottleneck: str | None
    ties: int = 0


def _cell(value: Any) -> Any:
    return None if pd.isna(value) else value.item() if hasattr(value, "item") else value


class Analysis:
    """`places` gives each row of the summary its place on every axis."""

    def __init__(
        self, axes: Sequence[Axis], places: Sequence[tuple[int, ...]], summary: pd.DataFrame, metric: str
    ) -> None:
        self._axes, self._places, self._summary, self._metric = axes, places, summary, metric
        self._values = summary[metric].to_numpy(float, na_value=math.nan)
        self._rows = [row for row, value in enumerate(self._values) if not math.isnan(value)]
        self._sign = -1 if more_is_better(metric) else 1

    def _margins(self, metric: str) -> Any:
        margins = self._summary.get(f"{metric}_ci95")
        return np.zeros(len(self._summary)) if margins is None else margins.fillna(0).to_numpy(float)

    def _best_of(self, rows: Sequence[int]) -> int:
        return min(rows, key=lambda row: self._sign * self._values[row])

    def _at(self, row: int, column: str) -> Any:
        return _cell(self._summary[column].iloc[row]) if column in self._summary else None

    def _choice(self, row: int, figures: Sequence[str], ties: int = 0) -> Choice:
        values = {axis.key: self._at(row, axis.key) for axis in self._axes}
        names = dict.fromkeys([self._metric, *figures, "price", "energy_j"])
        return Choice(row, values, {name: self._at(row, name) for name in names}, self._at(row, "bottleneck"), ties)

    def best(self) -> tuple[Choice, ...]:
        """For each drive if they are varied among other keys, best first, and else the one best."""
        drive = [number for number, axis in enumerate(self._axes) if axis.name == "device" and self._axes[1:]]
        groups = defaultdict(list)
        for row in self._rows:
            groups[self._places[row][drive[0]] if drive else 0].append(row)
        margins, choices = self._margins(self._metric), []
        for rows in sorted(groups.values(), key=lambda rows: self._sign * self._values[self._best_of(rows)]):
            best = self._best_of(rows)
            reach = np.maximum(TIED_SHARE * abs(self._values[best]), np.hypot(margins[rows], margins[best]))
            choices.append(
                self._choice(best, (), int((abs(self._values[rows] - self._values[best]) <= reach).sum()) - 1)
            )
        return tuple(choices)

    def meeting(self, targets: Sequence[Target]) -> tuple[Choice, ...]:
        """Cheapest first, then by energy, and then by the metric."""
        columns = [
            (each, self._summary[each.metric].to_numpy(float, na_value=math.nan), self._margins(each.metric))
            for each in targets
        ]
        met = [
            row
            for row in self._rows
            if all(each.is_met_by(values[row], margins[row]) for each, values, margins in columns)
        ]
        choices = [self._choice(row, [each.metric for each in targets]) for row in met] if targets else []

        def order(choice: Choice) -> list[float]:
            costs = [math.inf if (cost := choice.figures[name]) is None else cost for name in ("price", "energy_j")]
            return [*costs, self._sign * self._values[choice.row]]

        return tuple(sorted(choices, key=order))

    def _lines(self, number: int) -> list[list[int]]:
        """The rows that differ only on one axis."""
        lines = defaultdict(list)
        for row in self._rows:
            lines[self._places[row][:number] + self._places[row][number + 1 :]].append(row)
        return list(lines.values())

    def _curves_along(self, number: int, amounts: Sequence[float], best: int) -> Iterator[Curve]:
        key = self._axes[number].key
        for line in self._lines(number):
            if len(line) < 3:
                continue
            rows = sorted(line, key=lambda row: amounts[self._places[row][number]])
            values = self._values[rows]
            first = next(
                at for at, value in enumerate(values) if (abs(values[at:] - value) <= FLAT_SHARE * abs(value)).all()
            )
            yield Curve(
                key,
                {axis.key: self._at(rows[0], axis.key) for axis in self._axes if axis.key != key},
                self._at(rows[first], key) if first < len(rows) - 1 else None,
                first == 0,
                self._at(self._best_of(rows), key),
                float(values[first]),
                self._at(rows[first], "bottleneck"),
                best in rows,
            )

    def curves(self) -> tuple[Curve, ...]:
        """Along each key that has three or more amounts."""
        best = self._best_of(self._rows)
        ordered = [(number, found[1]) for number, axis in enumerate(self._axes) if (found := amounts_of(axis.values))]
        return tuple(curve for number, amounts in ordered for curve in self._curves_along(number, amounts, best))

    def _levels(self, number: int, most: int) -> Any:
        """A column of 0 and 1 for each value of an axis, or for each of `most` runs of neighbouring amounts."""
        found = amounts_of(self._axes[number].values)
        keys = [found[1][self._places[row][number]] if found else self._places[row][number] for row in self._rows]
        distinct, ranks = np.unique(keys, return_inverse=True)
        count = min(len(distinct), most) if found else len(distinct)
        return (ranks * count // len(distinct))[:, None] == np.arange(count)

    def sensitivity(self, is_sample: bool) -> tuple[Sensitivity, ...]:
        """From a least-squares fit of the metric's logarithm as a sum of one effect for each key.

        Empty if there are too few cases for that, or the metric is ever 0.
        """
        values = self._values[self._rows]
        if not self._axes or not (values > 0).all():
            return ()
        most = max(len(values) // (_CASES_TO_A_LEVEL * len(self._axes)), 2) if is_sample else 256
        levels = [self._levels(number, most) for number in range(len(self._axes))]
        unknowns = 1 + sum(each.shape[1] - 1 for each in levels)
        logs = np.log(values) - np.log(values).mean()

        def fit(blocks: Sequence[Any]) -> tuple[Any, float, int]:
            design = np.hstack([np.ones((len(logs), 1)), *(each[:, 1:] for each in blocks)])
            effects, _, rank, _ = np.linalg.lstsq(design, logs, rcond=None)
            return effects[1:], float(np.square(logs - design @ effects).sum()), int(rank)

        effects, unexplained, rank = fit(levels)
        if rank < unknowns or (is_sample and len(values) < 2 * unknowns):
            return ()
        ranking, total = [], float(np.square(logs).sum())
        for number, axis in enumerate(self._axes):
            own, effects = np.split(effects, [levels[number].shape[1] - 1])
            if len(own):
                lines = [self._values[line] for line in self._lines(number) if line[1:] and not is_sample]
                without = fit(levels[:number] + levels[number + 1 :])[1]
                ranking.append(
                    Sensitivity(
                        axis.key,
                        math.exp(np.ptp([0, *own])),
                        max((float(each.max() / each.min()) for each in lines), default=None),
                        max(without - unexplained, 0) / total if total > 1e-20 else 0.0,
                    )
                )
        return tuple(sorted(ranking, key=lambda each: -each.typical_ratio))
