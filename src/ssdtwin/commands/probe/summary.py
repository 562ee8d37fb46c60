"""A probe's answer and its evidence, in plain text."""

from ssdtwin import ProbeResult
from ssdtwin.common.units import format_count, format_size
from ssdtwin.rendering.run_tables import changes, microseconds
from ssdtwin.rendering.text import Summary, TextTable


def summary(result: ProbeResult) -> Summary:
    evidence = result.evidence
    detail = result.state or result.io_engine
    facts = [
        ("Drive", result.device + (f" ({detail})" if detail else "")),
        ("Changed", changes(result)),
        ("Timed", f"{format_count(result.pairs, 'pair')} of reads, within {format_size(result.span_bytes)}"),
        ("For ParaScan", result.parascan_options or ""),
    ]
    levels_us = {
        "in one place": evidence.same_place_us,
        "in one domain": evidence.same_domain_us,
        "in neighbouring domains": evidence.next_domain_us,
        "at random": evidence.random_places_us,
    }
    times = [(words, microseconds(time_us)) for words, time_us in levels_us.items() if time_us is not None]
    tables = [
        TextTable("", (), [(name, value) for name, value in facts if value]),
        TextTable(f"The mean time of two reads of {format_size(evidence.read_bytes)}", (), times),
    ]
    finding = (
        f"Result: no pattern found, because {result.reason}."
        if result.chunk_size_bytes is None
        else f"The drive stripes chunks of {format_size(result.chunk_size_bytes)} over {result.domains:,} domains."
    )
    headline = [("Pairs timed", f"{result.pairs:,}")]
    if result.chunk_size_bytes is not None:
        headline[:0] = [("Chunk size", format_size(result.chunk_size_bytes)), ("Domains", f"{result.domains:,}")]
    return Summary("Probe", finding, [table for table in tables if table.rows], result.notices, headline)
