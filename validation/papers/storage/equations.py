"""Equations 1 to 5 of the draft, and the fit of their constants.

A table of `table_bytes` (R) has columns of `column_bytes` (C) on average, on a drive of `bytes_per_s` (B) that seeks in
`seek_s` (l). A crossover is the number of columns (k) from which a row scan is faster; beyond R ÷ C there is none.
"""

import math
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from ssdtwin.common.errors import InputError, option_error


def _check(zero_allowed: bool, **values: float) -> None:
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not 0 <= value < math.inf:
            raise option_error(name, f"{value!r} is not a finite number of 0 or more")
        if not value and not zero_allowed:
            raise option_error(name, "must be above 0")


def row_scan_s(table_bytes: float, bytes_per_s: float) -> float:
    """Equation 1."""
    _check(False, table_bytes=table_bytes, bytes_per_s=bytes_per_s)
    return table_bytes / bytes_per_s


def column_scan_s(
    columns: float, column_bytes: float, bytes_per_s: float, seek_s: float, alpha: float, beta: float
) -> float:
    """Equation 2. `alpha` stretches the transfer, and `beta` is the number of seeks for each column."""
    _check(False, column_bytes=column_bytes, bytes_per_s=bytes_per_s, alpha=alpha)
    _check(True, columns=columns, seek_s=seek_s, beta=beta)
    return columns * (alpha * column_bytes / bytes_per_s + beta * seek_s)


def crossover_columns(
    table_bytes: float, column_bytes: float, bytes_per_s: float, seek_s: float, alpha: float, beta: float
) -> float:
    """Equation 3."""
    return row_scan_s(table_bytes, bytes_per_s) / column_scan_s(1, column_bytes, bytes_per_s, seek_s, alpha, beta)


def flash_crossover_columns(
    table_bytes: float, column_bytes: float, bytes_per_s: float, alpha: float, gamma: float, selectivity: float = 1
) -> float:
    """Equation 4, or 5 with a `selectivity` below 1. `gamma` is the seconds of CPU that a byte adds."""
    _check(True, gamma=gamma, selectivity=selectivity)
    if selectivity > 1:
        raise option_error("selectivity", f"{selectivity!r} is not a share from 0 to 1; write 5% as 0.05")
    transfer_s = column_scan_s(1, column_bytes, bytes_per_s, 0, alpha, 0)
    return row_scan_s(table_bytes, bytes_per_s) / (transfer_s + selectivity * gamma * column_bytes)


@dataclass(frozen=True)
class ScanConstants:
    """`error` is the mean relative error of the times that were fitted."""

    alpha: float
    beta: float
    gamma: float
    error: float


def fit_scan_constants(
    times_s: npt.ArrayLike,
    columns: npt.ArrayLike,
    column_bytes: npt.ArrayLike,
    bytes_per_s: npt.ArrayLike,
    seek_s: npt.ArrayLike = 0,
    selectivity: npt.ArrayLike = 0,
) -> ScanConstants:
    """From column scans, by least relative squares. Each argument has one value, or one for each time.

    The time is k (α C ÷ B + β l + s γ C). A constant whose `seek_s` or `selectivity` is always 0 comes out as 0.
    """
    from scipy.optimize import nnls

    try:
        given = np.array(np.broadcast_arrays(times_s, columns, column_bytes, bytes_per_s, seek_s, selectivity), float)
    except ValueError:
        raise InputError("each argument needs one number, or as many as there are times") from None
    if given.ndim != 2 or not given.size or not np.isfinite(given).all() or (given < 0).any() or not given[:4].all():
        raise InputError("give a list of times; they, the columns, the sizes and the rates must be above 0, and finite")
    time_s, count, size_bytes, rate, seek, share = given
    terms = (count / time_s * np.array([size_bytes / rate, seek, share * size_bytes])).T
    norms = np.linalg.norm(terms, axis=0)
    scaled = terms[:, norms > 0] / norms[norms > 0]
    if np.linalg.matrix_rank(scaled, 1e-6) < scaled.shape[1]:
        raise InputError(
            "these runs cannot tell the constants apart; add some on another drive or at another selectivity"
        )
    constants = np.zeros(3)
    constants[norms > 0] = nnls(scaled, np.ones(len(time_s)))[0] / norms[norms > 0]
    alpha, beta, gamma = constants.tolist()
    return ScanConstants(alpha, beta, gamma, float(np.abs(terms @ constants - 1).mean()))
