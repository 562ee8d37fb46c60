"""Where rows overtake columns: in the engine's runs, and by the draft's equations with constants fitted to them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssdtwin.validation.papers.paper import Curve, table
from ssdtwin.validation.papers.storage.equations import (
    ScanConstants,
    column_scan_s,
    crossover_columns,
    fit_scan_constants,
    flash_crossover_columns,
    row_scan_s,
)
from ssdtwin.validation.papers.storage.studies import DISK, FAST, MEDIUM, RAID, SLOW

# Table 2: the sequential read rate in bytes a second, and the latency in seconds.
DRIVES = {DISK: (80e6, 4.5e-3), RAID: (160e6, 4.5e-3), FAST: (250e6, 1e-4), MEDIUM: (69e6, 2e-4), SLOW: (25e6, 6e-4)}


def engine_crossover(points: pd.DataFrame, drive: str) -> float:
    """The projectivity in percent from which rows stay ahead, between the points that were run, or 100 if never."""
    times = table(points, "projectivity", device=drive)
    lead_s = times["columns"] - times.rows
    if not (behind := np.flatnonzero(lead_s <= 0)).size:
        return float(lead_s.index[0])
    around = lead_s.iloc[behind[-1] : behind[-1] + 2]
    return float(np.interp(0, around, around.index))


@dataclass(frozen=True)
class Formulas:
    """For one table. Its columns differ in width, so k counts the projected bytes in columns of the mean size."""

    table_bytes: float
    columns: int
    constants: ScanConstants

    def _column_s(self, drive: str, projectivity: float, selectivity: float) -> float:
        count, size_bytes, fit = self.columns * projectivity / 100, self.table_bytes / self.columns, self.constants
        cpu_s = count * selectivity / 100 * fit.gamma * size_bytes
        return column_scan_s(count, size_bytes, *DRIVES[drive], fit.alpha, fit.beta) + cpu_s

    def crossover(self, drive: str, selectivity: float | None = None) -> float:
        """In percent, or 100 if never. With a selectivity it is by equation 4 or 5, and else by equation 3."""
        (bytes_per_s, seek_s), fit = DRIVES[drive], self.constants
        sizes = (self.table_bytes, self.table_bytes / self.columns, bytes_per_s)
        if selectivity is None:
            count = crossover_columns(*sizes, seek_s, fit.alpha, fit.beta)
        else:
            count = flash_crossover_columns(*sizes, fit.alpha, fit.gamma, selectivity / 100)
        return min(100 * count / self.columns, 100)

    def curves(self, drive: str, scale: float, selectivity: float = 0) -> Iterator[Curve]:
        rows_s = row_scan_s(self.table_bytes, DRIVES[drive][0]) / scale
        yield Curve(f"rows, {drive}", (0, 100), (rows_s, rows_s), "formula")
        yield Curve(f"columns, {drive}", (0, 100), (0, self._column_s(drive, 100, selectivity) / scale), "formula")


def fitted(points: pd.DataFrame, selectivity: "float | pd.Series[float] | None" = None) -> Formulas:
    """α and β from the column scans. With a selectivity in percent, α and γ from those on flash."""
    scans = points[(points.method == "columns") & (~points.device.isin([DISK, RAID]) | (selectivity is None))]
    table_bytes, columns = float(scans.table_bytes.iloc[0]), int(scans.table_columns.iloc[0])
    rates, seeks_s = np.array([DRIVES[each] for each in scans.device]).T
    share = 0 if selectivity is None else pd.Series(selectivity, points.index)[scans.index] / 100
    count = columns * scans.projectivity / 100
    constants = fit_scan_constants(
        scans.elapsed_s, count, table_bytes / columns, rates, seeks_s * (selectivity is None), share
    )
    return Formulas(table_bytes, columns, constants)
