"""Bounds on a model's error, and whether it kept them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ssdtwin.common.errors import option_error
from ssdtwin.validation.compare.comparison import ErrorSummary

_SHARE = re.compile(r"\s*((?:\d{1,9}\.?\d*|\.\d+)(?:e-\d{1,2})?)\s*(%?)\s*", re.ASCII)


@dataclass(frozen=True)
class Bound:
    option: str
    metric: str
    statistic: Literal["mean", "median"]
    tolerance: float


@dataclass(frozen=True)
class Check:
    """One statistic of the absolute errors of the metric `figure`, against its tolerance."""

    figure: str
    statistic: str
    tolerance: float
    error: float
    holds: bool


def _share(option: str, value: float | str) -> float:
    match = _SHARE.fullmatch(str(value))
    if not match:
        raise option_error(option, f"{value!r} is not a tolerance; write it like 10% or 0.1")
    number = float(match[1])
    if not match[2] and number >= 1:
        raise option_error(option, f"{value!r} could mean {number:g}% or {100 * number:g}%; write it with a % sign")
    return number / 100 if match[2] else number


def bounds_of(tolerance: float | str | None, p99_tolerance: float | str | None, is_trace: bool) -> list[Bound]:
    """A replay fixes the throughput, so a trace's tolerance bounds its mean latency too."""
    bounds = []
    if tolerance is not None:
        share = _share("--tolerance", tolerance)
        bounds += [Bound("--tolerance", metric, "mean", share) for metric in ["iops", *["mean"] * is_trace]]
    if p99_tolerance is not None:
        bounds.append(Bound("--p99-tolerance", "p99", "median", _share("--p99-tolerance", p99_tolerance)))
    return bounds


def check_bound(bound: Bound, errors: Mapping[str, ErrorSummary | None]) -> Check:
    summary = errors[bound.metric]
    if summary is None:
        raise option_error(
            bound.option, "no point that counts has a measured and a predicted value to bound; leave it out"
        )
    error = getattr(summary, bound.statistic)
    return Check(bound.metric, bound.statistic, bound.tolerance, error, error <= bound.tolerance)
