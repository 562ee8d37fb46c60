"""Runs side by side."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from ssdtwin.common.display import Displayed
from ssdtwin.common.errors import InputError
from ssdtwin.common.notices import Notice
from ssdtwin.simulator.results.run import RunResult

if TYPE_CHECKING:
    import pandas as pd

# As many as there are colours, solid and dashed.
MAX_RUNS = 14

_COLUMNS = ("device", "requests", "bytes_read", "bytes_written", "elapsed_s", "iops", "bytes_per_s")


@dataclass(frozen=True)
class Comparison(Displayed):
    """The first of `runs` is the baseline."""

    runs: dict[str, RunResult]

    @property
    def notices(self) -> tuple[Notice, ...]:
        """The runs' notices, each given once. One that only some runs have names them."""
        names: dict[Notice, list[str]] = {}
        for name, run in self.runs.items():
            for notice in dict.fromkeys(run.notices):
                names.setdefault(notice, []).append(name)
        return tuple(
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
            for run in self.runs.values()
        ]
        return pd.DataFrame(rows, index=pd.Index(list(self.runs), name="run"))

    def to_dict(self) -> dict[str, Any]:
        return {"runs": {name: run.to_dict() for name, run in self.runs.items()}, "notices": list(self.notices)}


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
