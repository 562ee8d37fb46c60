"""What a sweep shows: which keys matter, where their curves flatten, the best cases, and those that meet targets."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssdtwin.workloads.sweeps.metrics import Target
from ssdtwin.workloads.sweeps.sensitivity import Sensitivity, rank_keys
from ssdtwin.workloads.sweeps.study import Axis
from ssdtwin.workloads.sweeps.values import amounts_of

FLAT_SHARE = 0.05
TIED_SHARE = 0.01
# These say what is done, or on what, so the best settings are given for each of their values.
_SUBJECTS = ("device", "trace", "repeat", "job_file", "sql", "db", "table", "key")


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


def differing_costs(choices: Sequence[Choice], is_same_work: bool) -> list[str]:
    """Those of price and energy in which the choices differ. Energy counts only for equal work."""
    names = ["price", *["energy_j"] * is_same_work]
    known = {name: [cost for each in choices if (cost := each.figures[name]) is not None] for name in names}
    return [name for name, costs in known.items() if costs and max(costs) > min(costs) * (1 + TIED_SHARE)]


def _cell(value: Any) -> Any:
    return None if pd.isna(value) else value.item() if hasattr(value, "item") else value


def _margins(summary: pd.DataFrame, metric: str) -> Any:
    margins = summary.get(f"{metric}_ci95")
    return np.zeros(len(summary)) if margins is None else margins.fillna(0).to_numpy(float)


def rows_meeting(summary: pd.DataFrame, targets: Sequence[Target]) -> set[int]:
    if not targets or any(each.metric not in summary for each in targets):
        return set()
    columns = [
        (each, summary[each.metric].to_numpy(float, na_value=math.nan), _margins(summary, each.metric))
        for each in targets
    ]
    return {
        row
        for row in range(len(summary))
        if all(each.is_met_by(values[row], margins[row]) for each, values, margins in columns)
    }


class Analysis:
    """`places` gives each row of the summary its place on every axis."""

    def __init__(
        self,
        axes: Sequence[Axis],
        places: Sequence[tuple[int, ...]],
        summary: pd.DataFrame,
        metric: str,
        more_is_better: bool,
    ) -> None:
        self._axes, self._places, self._summary, self._metric = axes, places, summary, metric
        self._values = summary[metric].to_numpy(float, na_value=math.nan)
        self._rows = [row for row, value in enumerate(self._values) if not math.isnan(value)]
        self._sign = -1 if more_is_better else 1

    def _best_of(self, rows: Sequence[int]) -> int:
        return min(rows, key=lambda row: self._sign * self._values[row])

    def _at(self, row: int, column: str) -> Any:
        return _cell(self._summary[column].iloc[row]) if column in self._summary else None

    def _choice(self, row: int, metrics: Sequence[str], ties: int = 0) -> Choice:
        values = {axis.key: self._at(row, axis.key) for axis in self._axes}
        names = dict.fromkeys([self._metric, *metrics, "price", "energy_j"])
        return Choice(row, values, {name: self._at(row, name) for name in names}, self._at(row, "bottleneck"), ties)

    def best(self) -> tuple[Choice, ...]:
        """For each drive and workload among those varied, best first. If only those vary, the drives compete."""
        subjects = [at for at, axis in enumerate(self._axes) if axis.kind == "option" and axis.name in _SUBJECTS]
        if len(subjects) == len(self._axes):
            subjects = [at for at in subjects if self._axes[at].name != "device" and self._axes[1:]]
            subjects *= len(subjects) < len(self._axes)
        groups = defaultdict(list)
        for row in self._rows:
            groups[tuple(self._places[row][at] for at in subjects)].append(row)
        margins, choices = _margins(self._summary, self._metric), []
        for rows in sorted(groups.values(), key=lambda rows: self._sign * self._values[self._best_of(rows)]):
            best = self._best_of(rows)
            reach = np.maximum(TIED_SHARE * abs(self._values[best]), np.hypot(margins[rows], margins[best]))
            choices.append(
                self._choice(best, (), int((abs(self._values[rows] - self._values[best]) <= reach).sum()) - 1)
            )
        return tuple(choices)

    def meeting(self, targets: Sequence[Target], is_same_work: bool, left_out: Collection[int]) -> tuple[Choice, ...]:
        """Cheapest first, then by energy, and then by the metric."""
        met = sorted(rows_meeting(self._summary, targets).intersection(self._rows).difference(left_out))
        choices = [self._choice(row, [each.metric for each in targets]) for row in met]

        costs = differing_costs(choices, is_same_work)

        def order(choice: Choice) -> list[float]:
            amounts = [math.inf if (cost := choice.figures[name]) is None else cost for name in costs]
            return [*amounts, self._sign * self._values[choice.row]]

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

    def sensitivity(self, is_sample: bool) -> tuple[Sensitivity, ...]:
        lines = [[self._values[line] for line in self._lines(at)] for at in range(len(self._axes)) if not is_sample]
        places = np.array([self._places[row] for row in self._rows])
        return rank_keys(self._axes, places, self._values[self._rows], lines or None)
