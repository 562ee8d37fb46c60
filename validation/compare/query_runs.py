"""Engine queries on the physical drive that holds a database, beside the same queries on a model.

The model runs first, so that a mistake in a query shows early. A round on the drive warms it up, and is discarded. Each
later round runs every query once, so that a drift in the machine's speed affects all alike. A query's measured values
are the medians over those rounds.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ssdtwin.common.errors import InputError
from ssdtwin.common.latency import Histogram
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import format_list
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.striping import striping_of
from ssdtwin.engine.planner.planning import ALGORITHMS
from ssdtwin.validation.compare.comparison import METRICS, Metrics, metrics_of
from ssdtwin.validation.compare.options import ValidateOptions
from ssdtwin.validation.compare.query_list import NamedQuery
from ssdtwin.validation.compare.query_row import QueryRow
from ssdtwin.workloads.query.query import query
from ssdtwin.workloads.query.results import QueryResult

_USUAL_REPEATS = 5
# A run that is shorter, or whose CPU is busier, says little about the drive, and gets a notice.
_SHORT_S, _BUSY_SHARE = 0.05, 0.8


def _with_the_models_striping(named: NamedQuery, profile: Profile) -> NamedQuery:
    """Left alone, ParaScan would follow the model's striping there, and assume another on the physical drive."""
    algorithm = ALGORITHMS.get(named.options.get("join", ""))
    scan = named.options.get("scan", "parascan" if algorithm and algorithm.uses_parascan else None)
    striping = striping_of(profile)
    if scan != "parascan" or striping is None:
        return named
    return replace(named, options={"chunk_size": striping[0], "domains": striping[1]} | named.options)


def _run(
    named: NamedQuery, options: ValidateOptions, model: Profile, is_modelled: bool, share_done: float
) -> QueryResult:
    """The physical drive gets the model's plan, so that the two do the same."""

    def report(*_: object) -> None:
        if options.progress:
            options.progress("Running the queries", share_done)

    assert options.db is not None
    report()
    place: dict[str, Any] = (
        {"device": model, "host": options.host, "seed": options.seed, "ranges": False}
        if is_modelled
        else {"device": "physical", "plan_for": model, "host": options.host}
    )
    try:
        return query(named.sql, options.db, keep_rows=0, progress=report, **place, **named.options)
    except InputError as error:
        raise error.at(f"{named.file or 'the built-in suite'}, query {named.name!r}") from None


def _metrics(result: QueryResult) -> Metrics:
    """Of reads and writes alone: a model also sees the discards of spill files, which a physical run does not."""
    latencies = Histogram.merged(each for op, each in result.histograms.items() if op in ("read", "write"))
    return metrics_of(latencies.count / result.elapsed_s if latencies.count and result.elapsed_s else None, latencies)


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def _spread(values: Sequence[float | None]) -> float | None:
    known, middle = [value for value in values if value is not None], _median(values)
    return (max(known) - min(known)) / middle if middle and known[1:] else None


def _row(named: NamedQuery, modelled: QueryResult, physical: Sequence[QueryResult]) -> QueryRow:
    elapsed_s = [each.elapsed_s for each in physical]
    runs = [_metrics(each) for each in physical]
    values = {metric: [run.of(metric) for run in runs] for metric in METRICS}
    return QueryRow(
        name=named.name,
        measured=Metrics(**{key: _median(values[metric]) for metric, key in METRICS.items()}),
        predicted=_metrics(modelled),
        file=named.file,
        sql=named.sql,
        options=named.options,
        runs_s=tuple(elapsed_s),
        predicted_elapsed_s=modelled.elapsed_s,
        measured_bytes_per_s=_median([each.bytes_per_s for each in physical]),
        predicted_bytes_per_s=modelled.bytes_per_s,
        bytes_written=modelled.bytes_written,
        spreads={"elapsed": _spread(elapsed_s)} | {metric: _spread(each) for metric, each in values.items()},
    )


def _query_notices(modelled: QueryResult, physical: Sequence[QueryResult]) -> Iterator[Notice]:
    yield from modelled.notices
    yield from (notice for each in physical for notice in each.notices if notice.option != "--plan-for")
    if statistics.median(each.elapsed_s for each in physical) < _SHORT_S:
        yield Notice(
            "short-runs", f"runs of under {_SHORT_S * 1000:.0f} ms are dominated by noise, so use a larger database"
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


def compare_queries(
    queries: Sequence[NamedQuery], profile: Profile, options: ValidateOptions
) -> tuple[tuple[QueryRow, ...], list[Notice]]:
    queries = [_with_the_models_striping(each, profile) for each in queries]
    turns = (options.repeats or _USUAL_REPEATS) + 2
    modelled, _warm_up, *rounds = (
        [
            _run(named, options, profile, not turn, (turn + at / len(queries)) / turns)
            for at, named in enumerate(queries)
        ]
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
        "no --host was given, so the default host's CPU costs were used; `ssdtwin host` measures this machine's",
        "--host",
    )
    return tuple(rows), [assumed] * (options.host is None) + list(_grouped(names_by_notice, len(queries)))
