"""What a job file did, in all and for each job or group."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from ssdtwin.simulator.results.run import RunResult, StreamResult

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_PERCENTILES: tuple[float, ...] = (1, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99, 99.5, 99.9, 99.95, 99.99)


@dataclass(frozen=True)
class JobDetails:
    """What fio's output says of a job beyond its counts and latencies."""

    options: dict[str, str]
    runtimes_s: tuple[float, ...]
    issued_by_depth: tuple[int, ...]
    has_fixed_sizes: bool = True
    percentiles: tuple[float, ...] = DEFAULT_PERCENTILES


@dataclass(frozen=True, kw_only=True)
class JobResult(StreamResult):
    """A job, or the `numjobs` that group_reporting joins, which bear the name, `rw` and `iodepth` of the first."""

    name: str
    group: int
    numjobs: int
    rw: str
    iodepth: int
    facts: JobDetails = field(repr=False)


@dataclass(frozen=True)
class JobSource:
    """One job, with its region of the drive. `job` is the place of its results in `jobs`."""

    name: str
    job: int
    file: str
    start_bytes: int
    size_bytes: int


@dataclass(frozen=True)
class JobFileResult(RunResult):
    """`sources` is in the order of the numbers in the `source` column of the list of requests."""

    job_file: str
    warm_up_requests: int
    jobs: tuple[JobResult, ...]
    sources: tuple[JobSource, ...]

    @property
    def job_table(self) -> "pd.DataFrame":
        """A row for each job or group."""
        import pandas as pd

        columns = ("name", "group", "numjobs", "rw", "iodepth", "requests", "elapsed_s", "iops", "bytes_per_s")
        frame = pd.DataFrame({column: [getattr(job, column) for job in self.jobs] for column in columns})
        return frame.join(pd.DataFrame([asdict(job.latency_us) for job in self.jobs]).add_suffix("_us"))
