"""The tables that describe any run on a drive."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple
from typing import TYPE_CHECKING

from ssdtwin.common.counts import Counts
from ssdtwin.common.notices import WRITE_BURST
from ssdtwin.common.units import format_count, format_rate, format_size, format_time
from ssdtwin.rendering.text import UNKNOWN, TextTable
from ssdtwin.simulator.results.explanation import PART_WORDS

if TYPE_CHECKING:
    from ssdtwin import ProbeResult, RunResult, Validation
    from ssdtwin.common.latency import Latency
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


def mix(counts: Counts) -> str:
    parts = [
        format_count(count, noun) + (f" ({format_size(size_bytes)})" if size_bytes else "")
        for count, noun, size_bytes in (
            (counts.reads, "read", counts.bytes_read),
            (counts.writes, "write", counts.bytes_written),
            (counts.discards, "discard", counts.bytes_discarded),
            (counts.flushes, "flush", 0),
        )
        if count
    ]
    return ", ".join(parts) or "none"


def _busy(shares: dict[str, float]) -> str:
    parts = [f"{words} {shares[kind]:.1%}" for kind, words in _BUSY_WORDS.items() if kind in shares]
    if shares.get("gc"):
        parts[0] += f" ({shares['gc']:.1%} collecting)"
    return ", ".join([*parts, f"host link {max(share for kind, share in shares.items() if 'link' in kind):.1%}"])


def _amplifications(result: "RunResult") -> dict[str, float]:
    """The long run comes first, since one run mostly shows how the drive was aged."""
    known = {"in the long run": result.long_run_write_amplification, "in this run": result.write_amplification}
    return {words: value for words, value in known.items() if value is not None}


def _costs(result: "RunResult") -> Iterator[tuple[str, str]]:
    if amplifications := _amplifications(result):
        yield "Write amplification", ", ".join(f"{value:.2f} {words}" for words, value in amplifications.items())
    if (erases := result.erase_counts) and erases.most:
        yield "Erases of a block", f"{erases.least:,} to {erases.most:,}, mean {erases.mean:,.3g}"
    if life := result.lifetime:
        span = f"{life.years:,.1f} years" if life.years >= 1 else f"{life.years * 365.25:.3g} days"
        is_burst = any(notice.code == WRITE_BURST for notice in result.notices)
        pace = " at the rate that the flash can sustain" * is_burst
        yield (
            "Projected lifetime",
            f"{format_size(life.bytes_written)} written, or {span} of this load{pace}, if wear is level",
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


def drive_rows(result: "RunResult") -> Iterator[tuple[str, str]]:
    contents = ", ".join(filter(None, [format_size(result.capacity_bytes or 0), result.state]))
    yield "Drive", result.device + (f" ({contents})" if result.capacity_bytes else "")
    if changed := changes(result):
        yield "Changed", changed
    yield "Requests", mix(result)
    yield "Elapsed", format_time(result.elapsed_s)
    if result.iops is not None and result.bytes_per_s is not None:
        yield "Throughput", f"{format_iops(result.iops)}, {format_rate(result.bytes_per_s)}"
    if result.bottleneck:
        yield "Bottleneck", result.bottleneck.reason
    if result.utilisation:
        yield "Busy", _busy(result.utilisation)
    yield from _costs(result)


def parts_in_words(groups: Mapping[str, Mapping[str, float]]) -> dict[str, dict[str, float]]:
    """The parts of each group's latency, by their names in words. Groups and parts that took no time are left out."""
    groups = {name: parts for name, parts in groups.items() if any(parts.values())}
    present = [part for part in PART_WORDS if any(parts[part] for parts in groups.values())]
    return {name: {PART_WORDS[part]: parts[part] for part in present} for name, parts in groups.items()}


def parts_by_group(result: "RunResult") -> dict[str, dict[str, float]]:
    """For each operation, and for the slowest requests."""
    return parts_in_words(result.latency_parts_us_by_op | {"slowest 1%": result.slowest_parts_us})


def run_headline(result: "RunResult") -> list[tuple[str, str]]:
    metrics = [("Requests", f"{result.requests:,}"), ("Elapsed", format_time(result.elapsed_s))]
    if result.iops is not None and result.bytes_per_s is not None:
        metrics += [("Rate", format_iops(result.iops)), ("Throughput", format_rate(result.bytes_per_s))]
    latency = result.latency_us
    metrics += [("Mean latency", microseconds(latency.mean)), ("p99 latency", microseconds(latency.p99))]
    amplifications = [
        (f"Write amplification {words}", f"{value:.2f}") for words, value in _amplifications(result).items()
    ]
    return metrics + amplifications[:1]


def latency_table(title: str, noun: str, latencies: Mapping[str, "Latency"]) -> TextTable:
    rows = [(name, *map(microseconds, astuple(each))) for name, each in latencies.items()]
    return TextTable(title, (noun, "mean", "p50", "p99", "p99.9", "max"), rows)


def latency_tables(result: "RunResult") -> Iterator[TextTable]:
    by_op = result.latency_us_by_op | ({"all": result.latency_us} if len(result.latency_us_by_op) != 1 else {})
    yield latency_table("Latency", "", by_op)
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


def latency_words(result: "RunResult") -> str:
    return (
        f"a mean latency of {microseconds(result.latency_us.mean)} and a p99 of {microseconds(result.latency_us.p99)}"
    )


def stream_table(title: str, noun: str, streams: Mapping[str, "StreamResult"]) -> TextTable:
    """A row for each tenant or job."""
    rows = [
        (
            name,
            f"{each.requests:,}",
            format_time(each.elapsed_s),
            UNKNOWN if each.iops is None else format_iops(each.iops),
            UNKNOWN if each.bytes_per_s is None else format_rate(each.bytes_per_s),
            *(microseconds(value) for value in (each.latency_us.mean, each.latency_us.p99, each.latency_us.p999)),
        )
        for name, each in streams.items()
    ]
    return TextTable(title, (noun, "requests", "elapsed", "rate", "throughput", "mean latency", "p99", "p99.9"), rows)
