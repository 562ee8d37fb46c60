"""Engine queries on the physical drive that holds a database, beside the same queries on a model."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError
from ssdtwin.common.latency import Histogram
from ssdtwin.common.native import Progress
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import format_list
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.striping import striping_of
from ssdtwin.engine.planner.joins import ALGORITHMS
from ssdtwin.validation.compare.comparison import FIGURES, Figures
from ssdtwin.validation.compare.query_list import NamedQuery
from ssdtwin.validation.compare.query_row import QueryRow
from ssdtwin.workloads.query.query import query
from ssdtwin.workloads.query.results import QueryResult

_SHORT_S = 0.05
_BUSY_SHARE = 0.8


@dataclass(frozen=True)
class QueryRuns:
    """Where and how often the queries run."""

    database: Path
    profile: Profile
    host: PathLike | None
    seed: int
    repeats: int
    progress: Progress | None


def _with_the_models_striping(named: NamedQuery, profile: Profile) -> NamedQuery:
    """Left alone, ParaScan would follow the model's striping there, and assume another on the physical drive."""
    algorithm = ALGORITHMS.get(named.options.get("join", ""))
    scan = named.options.get("scan", "parascan" if algorithm and algorithm.uses_parascan else None)
    striping = striping_of(profile)
    if scan != "parascan" or striping is None:
        return named
    return replace(named, options={"chunk_size": striping[0], "domains": striping[1]} | named.options)


def _run(named: NamedQuery, runs: QueryRuns, on_the_model: bool, share_done: float) -> QueryResult:
    def report(*_: object) -> None:
        if runs.progress:
            runs.progress("Running the queries", share_done)

    report()
    place: dict[str, Any] = (
        {"device": runs.profile, "host": runs.host, "seed": runs.seed} if on_the_model else {"device": "physical"}
    )
    try:
        return query(named.sql, runs.database, keep_rows=0, progress=report, **place, **named.options)
    except InputError as error:
        raise InputError(f"{named.file or 'the built-in suite'}, query {named.name!r}: {error}") from None


def _figures(result: QueryResult) -> Figures:
    """Of reads and writes alone: a model also sees the discards of spill files, which a physical run does not."""
    latencies = Histogram.merged(each for op, each in result.histograms.items() if op in ("read", "write"))
    if not latencies.count:
        return Figures()
    summary = latencies.summary()
    return Figures(latencies.count / result.elapsed_s if result.elapsed_s else None, summary.mean, summary.p99)


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def _spread(values: Sequence[float | None]) -> float | None:
    known, middle = [value for value in values if value is not None], _median(values)
    return (max(known) - min(known)) / middle if middle and known[1:] else None


def _row(named: NamedQuery, modelled: QueryResult, physical: Sequence[QueryResult]) -> QueryRow:
    elapsed_s = [each.elapsed_s for each in physical]
    runs = [_figures(each) for each in physical]
    values = {figure: [run.of(figure) for run in runs] for figure in FIGURES}
    return QueryRow(
        name=named.name,
        measured=Figures(**{key: _median(values[figure]) for figure, key in FIGURES.items()}),
        predicted=_figures(modelled),
        file=named.file,
        sql=named.sql,
        options=named.options,
        runs_s=tuple(elapsed_s),
        predicted_elapsed_s=modelled.elapsed_s,
        measured_bytes_per_s=_median([each.bytes_per_s for each in physical]),
        predicted_bytes_per_s=modelled.bytes_per_s,
        bytes_written=modelled.bytes_written,
        spreads={"elapsed": _spread(elapsed_s)} | {figure: _spread(each) for figure, each in values.items()},
    )


def _query_notices(modelled: QueryResult, physical: Sequence[QueryResult]) -> Iterator[Notice]:
    yield from modelled.notices
    yield from (notice for each in physical for notice in each.notices)
    if statistics.median(each.elapsed_s for each in physical) < _SHORT_S:
        yield Notice(
            "short-runs", f"runs of under {_SHORT_S * 1000:.0f} ms are at the mercy of chance, so use a larger database"
        )
    if statistics.median(each.cpu_s / (each.cpu_s + each.io_wait_s or 1) for each in physical) > _BUSY_SHARE:
        yield Notice(
            "cpu-bound",
            "the engine seldom waited for the drive, so the elapsed time tests the host's profile, and the "
            "measured latencies include the wait to be collected",
        )


def _grouped(names_by_notice: dict[Notice, list[str]], queries: int) -> Iterator[Notice]:
    for notice, names in names_by_notice.items():
        where = f"for {format_list([repr(name) for name in names], 1)}, "
        yield notice.reworded(where * (len(names) < queries) + notice)


def compare_queries(queries: Sequence[NamedQuery], runs: QueryRuns) -> tuple[tuple[QueryRow, ...], list[Notice]]:
    """The model goes first, to find mistakes. Rounds then take each query in turn, so that drift reaches all alike."""
    queries = [_with_the_models_striping(each, runs.profile) for each in queries]
    turns = runs.repeats + 2
    modelled, _warm_up, *rounds = (
        [_run(named, runs, turn == 0, (turn + at / len(queries)) / turns) for at, named in enumerate(queries)]
        for turn in range(turns)
    )
    rows = []
    names_by_notice: dict[Notice, list[str]] = defaultdict(list)
    for named, prediction, *physical in zip(queries, modelled, *rounds, strict=True):
        rows.append(_row(named, prediction, physical))
        for notice in dict.fromkeys(_query_notices(prediction, physical)):
            names_by_notice[notice].append(named.name)
    assumed = Notice(
        "host-assumed",
        "no --host was given, so the default host's CPU costs were assumed; `ssdtwin host` measures this machine's",
        "--host",
    )
    return tuple(rows), [assumed] * (runs.host is None) + list(_grouped(names_by_notice, len(queries)))
