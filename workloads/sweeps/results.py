"""The result of a sweep, and the metric that judges it if the user has named none."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from ssdtwin.common.display import Displayed
from ssdtwin.common.notices import Notice
from ssdtwin.workloads.sweeps.answers import Choice, Curve
from ssdtwin.workloads.sweeps.metrics import Target
from ssdtwin.workloads.sweeps.sensitivity import Sensitivity
from ssdtwin.workloads.sweeps.study import Study
from ssdtwin.workloads.sweeps.tables import metrics_in

LISTED_CHOICES = 10

# Cases do the same work if their bytes or rows differ by less than this share.
_SAME_WORK = 0.01
# IOPS mislead between cases whose mean request sizes differ by more than this factor.
_UNLIKE_SIZES = 1.2


@dataclass(frozen=True, kw_only=True)
class SweepResult(Displayed):
    """`frame` has a row for each point, and `summary` one for each case, which is a point's values with all its seeds.

    Of the `points`, some were `reused` from the folder and some `failed`. The answers judge cases by the `metric`.

    On calibrated drives, `uncertain` has the cases that meet the targets over only a part of their ranges. If the
    ranges cannot separate the first choice from some others, `tie` has them all.
    """

    command: str
    out: str
    vary: dict[str, list[Any]]
    repeats: int
    is_sample: bool
    is_same_work: bool
    points: int
    reused: int
    failed: int
    metric: str
    more_is_better: bool
    targets: tuple[Target, ...]
    best: tuple[Choice, ...]
    meeting: tuple[Choice, ...]
    meeting_only_in_a_burst: int
    uncertain: tuple[Choice, ...] = ()
    tie: tuple[Choice, ...] = ()
    sensitivity: tuple[Sensitivity, ...]
    curves: tuple[Curve, ...]
    notices: tuple[Notice, ...]
    frame: pd.DataFrame = field(repr=False)
    summary: pd.DataFrame = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            name: [asdict(each) for each in value] if isinstance(value, tuple) and name != "notices" else value
            for name, value in vars(self).items()
            if not isinstance(value, pd.DataFrame)
        }


def _differs(values: "pd.Series[Any]") -> bool:
    known = values.dropna().astype(float)
    return bool(known.max() > known.min() * (1 + _SAME_WORK))


def do_same_work(study: Study, frame: pd.DataFrame) -> bool:
    if study.command.name in ("run", "replay"):
        return not _differs(frame.bytes_read + frame.bytes_written)
    if study.command.name == "exec":
        return not any(axis.name in ("command", "dir", "cwd") for axis in study.axes)
    return not any(axis.name in ("sql", "table") for axis in study.axes) and not _differs(frame.rows)


def usual_metric(study: Study, targets: Sequence[Target], frame: pd.DataFrame) -> str:
    if named := [each.metric for each in targets if each.metric not in ("price", "capacity_bytes")]:
        return named[0]
    given = {name for name, value in study.options.items() if value is not False} | {axis.name for axis in study.axes}
    # At the recorded times, the elapsed time is the trace's and not the drive's.
    if study.command.name == "replay" and given.isdisjoint({"iodepth", "think"}):
        return "latency_us.mean"
    # On the null drive no time passes, so there are no rates.
    has_rates = study.command.name in ("run", "replay") and "iops" in metrics_in(frame)
    if not has_rates or (study.command.name == "replay" and do_same_work(study, frame)):
        return "elapsed_s"
    sizes_bytes = ((frame.bytes_read + frame.bytes_written) / frame.requests).dropna().astype(float)
    return "bytes_per_s" if sizes_bytes.max() > _UNLIKE_SIZES * sizes_bytes.min() else "iops"
