"""Comparing a model with real runs: fio's results, a block trace, or engine queries."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ssdtwin.common.display import Displayed
from ssdtwin.common.errors import InputError, check_integer, option_error
from ssdtwin.common.native import Job, Progress
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import format_count
from ssdtwin.device_models.profiles import Profile
from ssdtwin.simulator.targets import Device, PhysicalDrive, resolve_target
from ssdtwin.traces.files import find_trace
from ssdtwin.traces.options import TraceOptions, check_options
from ssdtwin.validation.compare.comparison import (
    UNCOUNTED_FLAGS,
    ErrorSummary,
    PointRow,
    Row,
    compare_points,
    errors_of,
    is_doubted,
    summarise_errors,
    worst_rows,
)
from ssdtwin.validation.compare.inputs import KIND_WORDS, Inputs, Kind, Results, find_inputs
from ssdtwin.validation.compare.prediction import predict
from ssdtwin.validation.compare.query_row import QueryRow, median_spread
from ssdtwin.validation.compare.tolerance import Check, bounds_of, check_bound
from ssdtwin.validation.compare.trace_runs import TotalRow, compare_trace
from ssdtwin.validation.readers.points import Load
from ssdtwin.validation.readers.reading import read_results

if TYPE_CHECKING:
    import pandas as pd

_USUAL_REPEATS, _MOST_REPEATS = 5, 1000


@dataclass(frozen=True, kw_only=True)
class Validation(Displayed):
    """`points` are fio's measurements, a trace's slices of time, or queries. `totals` are a trace's, by operation."""

    kind: Kind
    device: str
    overrides: dict[str, str]
    state: str | None
    seed: int
    points: tuple[Row, ...]
    totals: tuple[TotalRow, ...] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    notices: tuple[str, ...]

    @property
    def queries(self) -> list[QueryRow]:
        return [row for row in self.points if isinstance(row, QueryRow)]

    @property
    def errors(self) -> dict[str, ErrorSummary | None]:
        """For `iops`, `mean` and `p99`, and for the `elapsed` time of queries."""
        elapsed = {"elapsed": summarise_errors(row.elapsed_error for row in self.queries)} if self.queries else {}
        return elapsed | errors_of(self.points)

    @property
    def within_tolerance(self) -> bool | None:
        """None if no tolerance was given."""
        return all(check.holds for check in self.checks) if self.checks else None

    @property
    def frame(self) -> "pd.DataFrame":
        """A row for each point, with the keys of the JSON's `points`."""
        import pandas as pd

        return pd.DataFrame([row.to_dict() for row in self.points])

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        of_the_kind: dict[str, dict[str, Any]] = {
            "fio": {"skipped": dict(self.skipped)},
            "trace": {"totals": {row.name: row.to_dict() for row in self.totals}},
            "queries": {"median_spread": median_spread(self.queries)},
        }
        places = {id(row): place for place, row in enumerate(self.points)}
        return {
            "kind": self.kind,
            "device": self.device,
            "overrides": dict(self.overrides),
            "state": self.state,
            "seed": self.seed,
            "errors": {figure: asdict(each) if each else None for figure, each in self.errors.items()},
            "within_tolerance": self.within_tolerance,
            "checks": [asdict(check) for check in self.checks],
            "worst": [places[id(row)] for row in worst_rows(self.points, "mean" if self.kind == "trace" else "iops")],
            "points": [row.to_dict() for row in self.points],
            **of_the_kind[self.kind],
            "notices": list(self.notices),
        }


def _doubt_notices(rows: Sequence[PointRow]) -> Iterator[str]:
    if left_out := [row for row in rows if not row.counted]:
        flags = " or ".join(flag for flag in UNCOUNTED_FLAGS if any(flag in row.point.flags for row in left_out))
        yield f"the errors and any tolerance leave out {format_count(len(left_out), 'point')} flagged {flags}"
    if any(row.counted and is_doubted(row.point) for row in rows):
        yield "every point that counts is flagged other-load, so it may not measure the drive under its load"


def _compare_results(inputs: Inputs, profile: Profile, seed: int, progress: Progress | None) -> dict[str, Any]:
    measured = read_results(inputs.names)
    loads, done = [point.load for point in measured.points], list[Load]()
    # The job's own share is that of whichever load reported last.
    job = Job(progress and (lambda _stage, _share: progress("Predicting", len(done) / len(set(loads)))))
    predictions = job.run(lambda: predict(profile, loads, seed, job, on_done=done.append))
    rows = compare_points(measured.points, predictions)
    of_the_model = [*profile.notices, *(notice for each in predictions for notice in each.notices)]
    notices = [*measured.notices, *_doubt_notices(rows), *of_the_model]
    # Unless a state is given, each load may choose its own.
    state = profile.state if profile.state_is_given else None
    return {"points": rows, "state": state, "skipped": measured.skipped, "notices": tuple(dict.fromkeys(notices))}


def _compare_queries(
    inputs: Inputs,
    profile: Profile,
    seed: int,
    db: PathLike | None,
    host: PathLike | None,
    repeats: int | None,
    progress: Progress | None,
) -> dict[str, Any]:
    # The engine's libraries are slow to load.
    from ssdtwin.engine.storage.catalog import read_catalog
    from ssdtwin.validation.compare.query_list import read_queries
    from ssdtwin.validation.compare.query_runs import QueryRuns, compare_queries
    from ssdtwin.validation.compare.query_suite import tpch_suite

    if db is None:
        raise InputError(f"{inputs.names[0]}: holds queries; name their database with --db")
    repeats = _USUAL_REPEATS if repeats is None else check_integer("--repeats", repeats, 1, _MOST_REPEATS)
    catalog = read_catalog(Path(db))
    queries = read_queries(inputs.names) if inputs.names else tpch_suite(catalog, Path(db))
    rows, notices = compare_queries(queries, QueryRuns(Path(db), profile, host, seed, repeats, progress))
    return {"points": rows, "notices": tuple(notices)}


def _refuse_unless(inputs: Inputs, kind: Kind, options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if value is not None and inputs.kind != kind:
            found = f"{inputs.names[0]} was taken for {KIND_WORDS[inputs.kind]}" if inputs.names else "none is named"
            raise InputError(f"--{name.replace('_', '-')}: is for {KIND_WORDS[kind]}, and {found}; leave it out")


def model_of(device: Device, overrides: Mapping[str, Any] | None, state: PathLike | None) -> Profile:
    target = resolve_target(device, overrides, state)
    if isinstance(target, PhysicalDrive):
        raise option_error(
            "--device", "is not a model; name the profile to compare with the real runs", value=target.name
        )
    return target


def validate(
    results: Results,
    device: Device,
    *,
    overrides: Mapping[str, Any] | None = None,
    state: PathLike | None = None,
    seed: int = 0,
    tolerance: float | str | None = None,
    p99_tolerance: float | str | None = None,
    db: PathLike | None = None,
    host: PathLike | None = None,
    repeats: int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[TraceOptions],
) -> Validation:
    """Compare a model with fio's results, with a trace that has completions, or with queries on the database `db`.

    With `db`, `results` may be None for the built-in TPC-H queries. An error beyond a tolerance raises nothing: see
    `within_tolerance`. A trace is read with the keywords of `TraceOptions`.
    """
    check_options(reading)
    inputs = find_inputs(results, db, reading)
    _refuse_unless(inputs, "queries", {"db": db, "host": host, "repeats": repeats})
    _refuse_unless(inputs, "trace", reading)
    bounds = bounds_of(tolerance, p99_tolerance, inputs.kind == "trace")
    profile = model_of(device, overrides, state)
    compared: dict[str, Any]
    shared: dict[str, Any] = {
        "device": profile.name,
        "overrides": profile.overrides,
        "state": profile.state,
        "seed": seed,
    }
    if inputs.kind == "trace":
        job, files = Job(progress), find_trace(inputs.names)
        slices, totals, notices = job.run(lambda: compare_trace(files, reading, profile, seed, job))
        compared = {"points": slices, "totals": totals, "notices": tuple(notices)}
    elif inputs.kind == "queries":
        compared = _compare_queries(inputs, profile, seed, db, host, repeats, progress)
    else:
        compared = _compare_results(inputs, profile, seed, progress)
    result = Validation(kind=inputs.kind, **shared | compared)
    return replace(result, checks=tuple(check_bound(bound, result.errors) for bound in bounds))
