"""The tables that describe any run on a drive."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import astuple
from operator import attrgetter
from typing import TYPE_CHECKING

from ssdtwin.common.counts import Counts
from ssdtwin.common.latency import LATENCY_WORDS
from ssdtwin.common.notices import WRITE_BURST
from ssdtwin.common.units import format_count, format_rate, format_size, format_time
from ssdtwin.rendering.placement_tables import placement_tables
from ssdtwin.rendering.range_text import Show, range_words, with_range
from ssdtwin.rendering.text import UNKNOWN, TextTable
from ssdtwin.simulator.results.explanation import PART_WORDS

if TYPE_CHECKING:
    from ssdtwin import ProbeResult, RunResult, Validation
    from ssdtwin.common.latency import Latency
    from ssdtwin.simulator.emulator.live_drive import Delays
    from ssdtwin.simulator.emulator.results import LiveResult
    from ssdtwin.simulator.results.run import StreamResult

_BUSY_WORDS = {
    "die": "dies",
    "package": "packages",
    "channel": "channels",
    "arm": "arm",
    "firmware": "firmware",
    "host_cpu": "host CPU",
}


def microseconds(latency_us: float) -> str:
    return format_time(latency_us / 1e6)


def format_iops(iops: float) -> str:
    return f"{iops:,.{0 if iops >= 100 else 2}f} IOPS"


def metric_text(result: "RunResult", metric: str, show: Show) -> str:
    """A metric with a dotted name, and its range if it has one."""
    return with_range(show, attrgetter(metric)(result), result.range_of(metric))


def elapsed_text(result: "RunResult") -> str:
    return metric_text(result, "elapsed_s", format_time)


def range_row(result: "RunResult", owner: object, prefix: str, columns: Mapping[str, Show]) -> list[str]:
    """The cells to go under the metrics of `owner`, whose ranges have `prefix` in the result's."""
    return [
        range_words(show, attrgetter(name)(owner), result.range_of(prefix + name)) for name, show in columns.items()
    ]


def with_range_rows(table: TextTable, below: Sequence[Sequence[str]]) -> TextTable:
    """Ranges go under their numbers, since beside them the table would be too wide."""
    rows: list[Sequence[str]] = []
    for row, ranges in zip(table.rows, below, strict=True):
        rows += [row, ("  range", *ranges)] if any(ranges) else [row]
    return table._replace(rows=rows)


def mix(counts: Counts) -> str:
    parts = [
        format_count(count, noun) + (f" ({format_size(size_bytes)})" if size_bytes else "")
        for count, noun, size_bytes in (
            (counts.reads, "read", counts.bytes_read),
            (counts.writes, "write", counts.bytes_written),
            (counts.discards, "discard", counts.bytes_discarded),
            (counts.flushes, "flush", 0),
            (counts.zone_commands, "zone command", 0),
        )
        if count
    ]
    return ", ".join(parts) or "none"


def _busy(shares: dict[str, float]) -> str:
    parts = [f"{words} {shares[kind]:.1%}" for kind, words in _BUSY_WORDS.items() if kind in shares]
    if shares.get("gc"):
        parts[0] += f" ({shares['gc']:.1%} collecting)"
    return ", ".join([*parts, f"host link {max(share for kind, share in shares.items() if 'link' in kind):.1%}"])


def _amplifications(result: "RunResult") -> dict[str, str]:
    """The long run comes first, since one run mostly shows how the drive was aged."""
    names = {"in the long run": "long_run_write_amplification", "in this run": "write_amplification"}
    known = {words: name for words, name in names.items() if getattr(result, name) is not None}
    return {words: metric_text(result, name, "{:.2f}".format) for words, name in known.items()}


def _years(years: float) -> str:
    return f"{years:,.{int(years < 100)}f} years" if years >= 1 else f"{years * 365.25:.3g} days"


def _costs(result: "RunResult") -> Iterator[tuple[str, str]]:
    if amplifications := _amplifications(result):
        yield "Write amplification", ", ".join(f"{value} {words}" for words, value in amplifications.items())
    if (erases := result.erase_counts) and erases.most:
        yield "Erases of a block", f"{erases.least:,} to {erases.most:,}, mean {erases.mean:,.3g}"
    if life := result.lifetime:
        span = metric_text(result, "lifetime.years", _years)
        written = metric_text(result, "lifetime.bytes_written", format_size)
        is_burst = any(notice.code == WRITE_BURST for notice in result.notices)
        pace = " at the rate that the flash can sustain" * is_burst
        yield (
            "Projected lifetime",
            f"{written} written, or {span} of this load{pace}, if wear is level",
        )
        if life.uneven_bytes_written is not None:
            yield "", f"{format_size(life.uneven_bytes_written)} until the most worn block fails, if it stays as uneven"
    if result.energy_j is not None and result.elapsed_s:
        joules = f"{result.energy_j:,.0f}" if result.energy_j >= 100 else f"{result.energy_j:.3g}"
        yield "Energy", f"{joules} J, {result.energy_j / result.elapsed_s:.3g} W on average"


def changes(result: "RunResult | ProbeResult | Validation") -> str:
    """The keys that were set, and any seed but the usual one."""
    settings = [f"{key}={value}" for key, value in result.overrides.items()]
    return ", ".join(settings + [f"seed {result.seed}"] * bool(result.seed))


def _rates(result: "RunResult") -> tuple[str, str]:
    return metric_text(result, "iops", format_iops), metric_text(result, "bytes_per_s", format_rate)


def _latencies(result: "RunResult") -> tuple[str, str]:
    return metric_text(result, "latency_us.mean", microseconds), metric_text(result, "latency_us.p99", microseconds)


def _zone_rows(result: "RunResult") -> Iterator[tuple[str, str]]:
    if result.failures:
        yield "Failed", ", ".join(f"{count:,} {status}" for status, count in result.failures.items())
    if zones := result.zones:
        states = ", ".join(f"{count:,} {state.replace('-', ' ')}" for state, count in zones.states.items() if count)
        yield "Zones", f"{zones.count:,} of {format_size(zones.capacity_bytes)}; at the end {states}"


def drive_rows(result: "RunResult") -> Iterator[tuple[str, str]]:
    contents = ", ".join(filter(None, [format_size(result.capacity_bytes or 0), result.state]))
    yield "Drive", result.device + (f" ({contents})" if result.capacity_bytes else "")
    if changed := changes(result):
        yield "Changed", changed
    yield "Requests", mix(result)
    yield from _zone_rows(result)
    if fits := sum(each is not None for each in result.fit_figures):
        yield (
            "Ranges",
            f"over {format_count(fits, 'fit')} of the drive, and at least as wide as its error",
        )
    yield "Elapsed", elapsed_text(result)
    if result.iops is not None and result.bytes_per_s is not None:
        yield "Throughput", ", ".join(_rates(result))
    if result.bottleneck:
        yield "Bottleneck", result.bottleneck.reason
    if result.utilisation:
        yield "Busy", _busy(result.utilisation)
    yield from _costs(result)


def delay_rows(result: "LiveResult", delays: "Delays") -> Iterator[tuple[str, str]]:
    """The transport's round trip, and then the lateness if any reply was timed."""
    yield (
        "Round trip",
        f"{microseconds(delays.round_trip_us)}; {microseconds(delays.slow_wake_us)} more after a long wait, "
        f"and {microseconds(delays.us_per_mib)} for each MiB read",
    )
    if result.lateness.count:
        known = zip(LATENCY_WORDS.values(), astuple(result.lateness_us), strict=True)
        yield "Replies were late by", ", ".join(f"{name} {microseconds(us)}" for name, us in known if us is not None)


def parts_in_words(groups: Mapping[str, Mapping[str, float]]) -> dict[str, dict[str, float]]:
    """The parts of each group's latency, by their names in words. Groups and parts that took no time are left out."""
    groups = {name: parts for name, parts in groups.items() if any(parts.values())}
    present = [part for part in PART_WORDS if any(parts[part] for parts in groups.values())]
    return {name: {PART_WORDS[part]: parts[part] for part in present} for name, parts in groups.items()}


def parts_by_group(result: "RunResult") -> dict[str, dict[str, float]]:
    """For each operation, and for the slowest requests."""
    return parts_in_words(result.latency_parts_us_by_op | {"slowest 1%": result.slowest_parts_us})


def run_headline(result: "RunResult") -> list[tuple[str, str]]:
    metrics = [("Requests", f"{result.requests:,}"), ("Elapsed", elapsed_text(result))]
    metrics += [("Failed", f"{sum(result.failures.values()):,}")] * bool(result.failures)
    if result.iops is not None and result.bytes_per_s is not None:
        metrics += zip(("Rate", "Throughput"), _rates(result), strict=True)
    metrics += zip(("Mean latency", "p99 latency"), _latencies(result), strict=True)
    amplifications = [(f"Write amplification {words}", value) for words, value in _amplifications(result).items()]
    return metrics + amplifications[:1]


def latency_keys(latencies: Collection["Latency"]) -> list[str]:
    """A p99.99 has a column only if some row has enough requests for one."""
    return [key for key in LATENCY_WORDS if key != "p9999" or any(each.p9999 is not None for each in latencies)]


def _latency_cells(latency: "Latency", keys: Sequence[str]) -> list[str]:
    return [UNKNOWN if (value := getattr(latency, key)) is None else microseconds(value) for key in keys]


def latency_table(title: str, noun: str, latencies: Mapping[str, "Latency"]) -> TextTable:
    keys = latency_keys(latencies.values())
    rows = [(name, *_latency_cells(each, keys)) for name, each in latencies.items()]
    return TextTable(title, (noun, *(LATENCY_WORDS[key] for key in keys)), rows)


def detail_tables(result: "RunResult") -> Iterator[TextTable]:
    """What follows a run's main figures: latencies, their parts, queues, handles, namespaces and the policy."""
    by_op = result.latency_us_by_op | ({"all": result.latency_us} if len(result.latency_us_by_op) != 1 else {})
    columns = dict.fromkeys(latency_keys(by_op.values()), microseconds)
    prefixes = {op: "latency_us." if op == "all" else f"latency_us_by_op.{op}." for op in by_op}
    below = [range_row(result, latency, prefixes[op], columns) for op, latency in by_op.items()]
    yield with_range_rows(latency_table("Latency", "", by_op), below)
    if groups := parts_by_group(result):
        parts = next(iter(groups.values()))
        rows: list[tuple[str, ...]] = [
            (part, *(microseconds(each[part]) if each[part] else UNKNOWN for each in groups.values())) for part in parts
        ]
        yield TextTable("Where the time went, on average", ("", *groups), rows)
    if len(result.queues) > 1:
        rows = [
            (str(each.queue), f"{each.requests:,}", format_iops(each.iops), microseconds(each.mean_latency_us))
            for each in result.queues
        ]
        yield TextTable("Submission queues", ("queue", "requests", "throughput", "mean latency"), rows)
    yield from placement_tables(result)


def latency_words(result: "RunResult") -> str:
    return "a mean latency of {} and a p99 of {}".format(*_latencies(result))


def stream_table(result: "RunResult", kind: str, noun: str, streams: Mapping[str, "StreamResult"]) -> TextTable:
    """A row for each of the result's `tenants` or `jobs`, as `kind` says."""
    keys = [key for key in latency_keys([each.latency_us for each in streams.values()]) if key not in ("p50", "max")]
    rows = [
        (
            name,
            f"{each.requests:,}",
            format_time(each.elapsed_s),
            UNKNOWN if each.iops is None else format_iops(each.iops),
            UNKNOWN if each.bytes_per_s is None else format_rate(each.bytes_per_s),
            *_latency_cells(each.latency_us, keys),
        )
        for name, each in streams.items()
    ]
    columns: dict[str, Show] = {
        "requests": str,
        "elapsed_s": format_time,
        "iops": format_iops,
        "bytes_per_s": format_rate,
    }
    columns |= dict.fromkeys((f"latency_us.{key}" for key in keys), microseconds)
    below = [range_row(result, each, f"{kind}.{at}.", columns) for at, each in enumerate(streams.values())]
    header = (
        noun,
        "requests",
        "elapsed",
        "rate",
        "throughput",
        "mean latency",
        *(LATENCY_WORDS[key] for key in keys[1:]),
    )
    return with_range_rows(TextTable(kind.capitalize(), header, rows), below)
