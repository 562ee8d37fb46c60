"""Runs side by side, as a finding and tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ssdtwin import Comparison, RunResult
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import format_rate, format_size, format_time
from ssdtwin.rendering.run_tables import changes, format_iops, latency_table, microseconds, mix, parts_in_words
from ssdtwin.rendering.subjects import load_words
from ssdtwin.rendering.text import UNKNOWN, Summary, TextTable, known_columns

# Runs whose deciding metric differs by less than this share are reported as the same.
_ALIKE = 0.005
# IOPS are comparable only if the mean sizes of requests agree to within this share.
_SAME_SIZE = 0.01


@dataclass(frozen=True)
class Metric:
    """`read` gives 0 where a run has no such metric. Plots show it times `scale`, in `unit`."""

    words: str
    read: Callable[[RunResult], float]
    show: Callable[[float], str]
    unit: str
    scale: float = 1
    more_is_better: bool = False


ELAPSED = Metric("elapsed time", lambda run: run.elapsed_s, format_time, "ms", 1000)
_RATE = Metric("rate", lambda run: run.iops or 0, format_iops, "IOPS", 1, True)
_THROUGHPUT = Metric("throughput", lambda run: run.bytes_per_s or 0, format_rate, "MB/s", 1e-6, True)
_MEAN = Metric("mean latency", lambda run: run.latency_us.mean, microseconds, "µs")
P99 = Metric("p99 latency", lambda run: run.latency_us.p99, microseconds, "µs")


def _keeps_recorded_times(run: RunResult) -> bool:
    return getattr(getattr(run, "pacing", None), "pace", None) == "recorded"


def deciding_metric(runs: Sequence[RunResult]) -> Metric:
    """The metric that describes the drive or the method, and not only the load."""
    if all(hasattr(run, "cpu_s") for run in runs):
        return ELAPSED
    if any(_keeps_recorded_times(run) or not run.iops for run in runs):
        return _MEAN
    sizes_bytes = [(run.bytes_read + run.bytes_written) / run.requests for run in runs]
    return _RATE if max(sizes_bytes) <= (1 + _SAME_SIZE) * min(sizes_bytes) or not min(sizes_bytes) else _THROUGHPUT


def _finding(result: Comparison, metric: Metric) -> str:
    values = {name: metric.read(run) for name, run in result.runs.items()}
    lowest, highest = min(values, key=values.__getitem__), max(values, key=values.__getitem__)
    low, high = values[lowest], values[highest]
    if high <= (1 + _ALIKE) * low:
        return f"The {len(values)} runs have the same {metric.words}, {metric.show(high)}, to within {_ALIKE:.1%}."
    times = f"{high / low:,.2f} times as much" if low else ""
    if metric.more_is_better:
        return (
            f"“{highest}” has the highest {metric.words}, {metric.show(high)}: {times} as “{lowest}”, with "
            f"{metric.show(low)}."
        )
    return (
        f"“{lowest}” has the lowest {metric.words}, {metric.show(low)}; “{highest}” has {metric.show(high)}"
        f"{', ' * bool(times)}{times}."
    )


def _work(run: RunResult) -> object:
    """Queries may read different amounts for one answer, and timed loads make different numbers of requests."""
    if hasattr(run, "cpu_s"):
        return getattr(run, "sql", None), getattr(run, "rows", None)
    if load := getattr(run, "load", None):
        return load.rw, load.bs_bytes, load.rwmixread
    return getattr(run, "job_file", None) or (run.reads, run.writes, run.bytes_read, run.bytes_written)


def _cautions(runs: Sequence[RunResult]) -> Iterator[Notice]:
    if len({_work(run) for run in runs}) > 1:
        yield Notice(
            "different-work", "the runs did different work, so the differences are not of the drive or the method alone"
        )
    if any(map(_keeps_recorded_times, runs)):
        yield Notice(
            "throughput-fixed",
            "at the recorded times, on a drive that keeps up, elapsed time and throughput describe the trace",
        )


def _metrics_table(result: Comparison, deciding: Metric) -> TextTable:
    metrics = (ELAPSED, _RATE, _THROUGHPUT, _MEAN, P99)
    baseline = deciding.read(next(iter(result.runs.values())))
    rows = [
        (
            name,
            f"{deciding.read(run) / baseline:,.2f}×" if baseline else UNKNOWN,
            *(each.show(each.read(run)) if run.elapsed_s else UNKNOWN for each in metrics),
            *(
                UNKNOWN if ratio is None else f"{ratio:.2f}"
                for ratio in (run.long_run_write_amplification, run.write_amplification)
            ),
            format_time(run.cpu_s) if hasattr(run, "cpu_s") else UNKNOWN,
            format_size(run.peak_memory_bytes) if hasattr(run, "peak_memory_bytes") else UNKNOWN,
        )
        for name, run in result.runs.items()
    ]
    header = ("run", f"{deciding.words} ÷ first", *(each.words for each in metrics))
    amplifications = ("long-run write amplification", "write amplification of the run")
    return known_columns("", (*header, *amplifications, "CPU", "memory"), rows)


def _setups(result: Comparison) -> TextTable:
    rows = [
        (
            name,
            run.device,
            run.state or UNKNOWN,
            changes(run) or UNKNOWN,
            load_words(run) or UNKNOWN,
            mix(run),
            run.bottleneck.name if run.bottleneck else UNKNOWN,
        )
        for name, run in result.runs.items()
    ]
    return known_columns("What ran", ("run", "drive", "state", "changed", "load", "requests", "bottleneck"), rows)


def parts_by_run(result: Comparison) -> dict[str, dict[str, float]]:
    return parts_in_words({name: run.latency_parts_us for name, run in result.runs.items()})


def summary(result: Comparison) -> Summary:
    runs = list(result.runs.values())
    metric = deciding_metric(runs)
    latencies = latency_table("Latency", "run", {name: run.latency_us for name, run in result.runs.items()})
    tables = [_metrics_table(result, metric), _setups(result), latencies]
    if groups := parts_by_run(result):
        rows = [(name, *(microseconds(us) if us else UNKNOWN for us in each.values())) for name, each in groups.items()]
        tables.append(TextTable("Where the time went, on average", ("run", *next(iter(groups.values()))), rows))
    return Summary("Runs side by side", _finding(result, metric), tables, [*_cautions(runs), *result.notices])
