"""Runs side by side."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from ssdtwin.common.display import Displayed
from ssdtwin.common.errors import InputError
from ssdtwin.common.latency import LEAST_FOR_P9999
from ssdtwin.common.notices import Notice
from ssdtwin.simulator.results.ranking import (
    RATIO_METRICS,
    deciding_metric,
    keeps_recorded_times,
    leaders,
    overlap,
    unranked,
    value_of,
)
from ssdtwin.simulator.results.run import RunResult

if TYPE_CHECKING:
    import pandas as pd

# As many as there are colours, solid and dashed.
MAX_RUNS = 14

_COLUMNS = ("device", "requests", "bytes_read", "bytes_written", "elapsed_s", "iops", "bytes_per_s")
# A p99.99 is mostly chance if fewer requests than this lie beyond it.
_LEAST_IN_THE_TAIL = 10


def _work(run: RunResult) -> object:
    """Queries may read different amounts for one answer, and timed loads make different numbers of requests."""
    if hasattr(run, "cpu_s"):
        return getattr(run, "sql", None), getattr(run, "rows", None)
    if load := getattr(run, "load", None):
        return load.rw, load.bs_bytes, load.rwmixread
    return getattr(run, "job_file", None) or (run.reads, run.writes, run.bytes_read, run.bytes_written)


def state_notices(starts: Iterable[tuple[str, str | None]]) -> Iterator[Notice]:
    """For the drive and the state of each run. Where every drive has the same states, the user has varied them."""
    states: dict[str, set[str]] = {}
    for drive, state in starts:
        if state:
            states.setdefault(drive, set()).add(state)
    if len(set(map(frozenset, states.values()))) > 1:
        named = " and ".join(sorted(set().union(*states.values())))
        yield Notice(
            "different-states",
            f"the drives started in different states, {named}, which can matter more than the drive; give one --state",
            "--state",
        )


def _cautions(runs: Mapping[str, RunResult]) -> Iterator[Notice]:
    yield from state_notices((run.device, run.state) for run in runs.values())
    if len({_work(run) for run in runs.values()}) > 1:
        yield Notice(
            "different-work", "the runs did different work, so the differences are not of the drive or the method alone"
        )
    for words, names in unranked(runs).items():
        yield Notice("not-ranked", f"the ranking leaves out {', '.join(names)}, where {words}")
    if any(map(keeps_recorded_times, runs.values())):
        yield Notice(
            "throughput-fixed",
            "at the recorded times, on a drive that keeps up, elapsed time and throughput describe the trace",
        )
    enough = _LEAST_IN_THE_TAIL * LEAST_FOR_P9999
    if thin := [name for name, run in runs.items() if LEAST_FOR_P9999 <= run.requests < enough]:
        yield Notice(
            "few-requests",
            f"the p99.99 of {', '.join(thin)} rests on under {_LEAST_IN_THE_TAIL} slower requests; run {enough:,} or "
            "more before you quote it",
        )


@dataclass(frozen=True)
class Comparison(Displayed):
    """The first of `runs` is the baseline."""

    runs: dict[str, RunResult]

    @property
    def baseline(self) -> str:
        return next(iter(self.runs))

    @property
    def metric(self) -> str:
        """The dotted name of the metric that decides."""
        return deciding_metric(list(self.runs.values()))

    @property
    def best(self) -> str | None:
        """None unless one run is clearly ahead of every other."""
        first, *tied = leaders(self.runs, self.metric)
        return None if tied else first

    @property
    def tie(self) -> list[str]:
        """The runs that may each be the best, if there are several."""
        return [] if self.best is not None else leaders(self.runs, self.metric)

    @property
    def ratios(self) -> dict[str, dict[str, float | None]]:
        """Each run's metrics over the baseline's. None where either is unknown, or the baseline's is 0."""

        def ratio(run: RunResult, metric: str) -> float | None:
            value, first = value_of(run, metric), value_of(self.runs[self.baseline], metric)
            return value / first if first and value is not None else None

        return {name: {metric: ratio(run, metric) for metric in RATIO_METRICS} for name, run in self.runs.items()}

    @property
    def within_ranges(self) -> dict[str, list[str]]:
        """For each other run, the metrics in which a calibrated drive's ranges cannot tell it from the baseline."""
        (_, first), *others = self.runs.items()
        return {name: [metric for metric in RATIO_METRICS if overlap(first, run, metric)] for name, run in others}

    @property
    def notices(self) -> tuple[Notice, ...]:
        """Its own, and the runs', each given once. One that only some runs have names them."""
        names: dict[Notice, list[str]] = {}
        for name, run in self.runs.items():
            for notice in dict.fromkeys(run.notices):
                names.setdefault(notice, []).append(name)
        return tuple(_cautions(self.runs)) + tuple(
            notice if len(having) == len(self.runs) else notice.reworded(f"in {', '.join(having)}: {notice}")
            for notice, having in names.items()
        )

    @property
    def frame(self) -> "pd.DataFrame":
        """A row for each run, by name."""
        import pandas as pd

        rows = [
            {key: getattr(run, key) for key in (*_COLUMNS, "write_amplification", "long_run_write_amplification")}
            | {f"{key}_us": value for key, value in asdict(run.latency_us).items()}
            | {f"{metric}_ratio": ratio for metric, ratio in ratios.items()}
            for run, ratios in zip(self.runs.values(), self.ratios.values(), strict=True)
        ]
        frame = pd.DataFrame(rows, index=pd.Index(list(self.runs), name="run"))
        return frame.astype(dict.fromkeys(["p9999_us", *(f"{metric}_ratio" for metric in RATIO_METRICS)], float))

    def to_dict(self) -> dict[str, Any]:
        answers = {key: getattr(self, key) for key in ("baseline", "metric", "best", "tie", "ratios", "within_ranges")}
        runs = {name: run.to_dict() for name, run in self.runs.items()}
        return answers | {"runs": runs, "notices": list(self.notices)}


def compare(runs: Mapping[Any, RunResult]) -> Comparison:
    """Put the results of replays, loads, job files or queries side by side. The keys name them."""
    if not isinstance(runs, Mapping):
        raise InputError('compare: give the results by name, as in compare({"before": first, "after": second})')
    if not 2 <= len(runs) <= MAX_RUNS:
        raise InputError(f"compare: takes from 2 to {MAX_RUNS} runs, not {len(runs):,}; for more, use a sweep")
    for name, run in runs.items():
        if not isinstance(run, RunResult):
            raise InputError(
                f"compare: {name!r} is a {type(run).__name__}; give results of replay, run, run_job_file, query or "
                "partition"
            )
    named = {str(name): run for name, run in runs.items()}
    if len(named) < len(runs):
        raise InputError("compare: two of the names are the same as text; rename one")
    return Comparison(named)
