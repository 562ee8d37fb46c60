"""The notices of what a format could not hold."""

from collections.abc import Iterator
from typing import Any

from ssdtwin.common.native import lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import format_count, format_size
from ssdtwin.traces.reader import TraceInfo

_LOSSLESS = "parquet and csv keep them"


def _requests(count: int) -> str:
    return format_count(count, "request")


def _bare_requests(to: str, traits: Any) -> Iterator[Notice]:
    """For formats that have only a range and a direction."""
    for count, what in (
        (traits.flagged, "preflush and FUA flags"),
        (traits.timed, "latencies"),
        (traits.with_process, "processes"),
    ):
        if count:
            yield Notice(
                "fields-lost", f"{to} has no {what}, so left out those of {_requests(count)}; {_LOSSLESS}", "--to"
            )


def _iolog(to: str, source: TraceInfo, traits: Any) -> Iterator[Notice]:
    if to == "iolog2" and source.duration_s:
        yield Notice(
            "times-lost",
            f"left out the times of all {_requests(source.requests)}, because fio does not read a version 2 "
            "`wait` as its manual says; --to iolog keeps them",
            "--to",
        )
    if to == "iolog" and traits.finer_than_us:
        yield Notice(
            "times-rounded",
            f"rounded the times of {_requests(traits.finer_than_us)} down to whole microseconds",
            "--to",
        )
    if source.discards:
        trims = format_count(source.discards, "discard")
        yield Notice(
            "trims-need-newer-fio",
            f"wrote {trims} as `trim`, which older versions of fio, such as 3.33, skip with `bad ddir: 2`",
            "--to",
        )


def _blktrace(source: TraceInfo, traits: Any, twins: int) -> Iterator[Notice]:
    yield Notice(
        "queue-times-made-up",
        "each queue (Q) event has the time of its issue (D), so btt's times before the issue mean nothing",
        "--to",
    )
    if traits.timed < source.requests:
        yield Notice(
            "completions-lost",
            f"wrote no completion for {_requests(source.requests - traits.timed)} of unknown latency"
            + ("; a reader may take one for a first attempt if its range is issued again soon" if traits.timed else ""),
            "--to",
        )
    if twins:
        yield Notice(
            "completions-ambiguous",
            f"{_requests(twins)} overlapped another for the same range, and blktrace cannot say which completion "
            "is whose, so a reader may pair them otherwise",
            "--to",
        )


def loss_notices(to: str, source: TraceInfo, traits: Any, twins: int) -> Iterator[Notice]:
    if to == "mqsim" and source.discards + source.flushes:
        dropped = f"{format_count(source.discards, 'discard')} and {format_count(source.flushes, 'flush')}"
        yield Notice("requests-lost", f"mqsim has only reads and writes, so left out {dropped}; {_LOSSLESS}", "--to")
    if to in ("mqsim", "blktrace") and traits.unaligned:
        yield Notice(
            "requests-widened",
            f"widened {_requests(traits.unaligned)} to whole {lib.SECTOR_BYTES}-byte sectors",
            "--to",
        )
    if to in ("iolog", "iolog2", "blktrace") and traits.oversized:
        discards = format_count(traits.oversized, "discard")
        yield Notice(
            "discards-split",
            f"split {discards} of 4 GiB or more into pieces of {format_size(lib.WRITTEN_PIECE_BYTES)}",
            "--to",
        )
    if to in ("iolog", "iolog2"):
        yield from _iolog(to, source, traits)
    if to in ("iolog", "iolog2", "mqsim"):
        yield from _bare_requests(to, traits)
    if to == "blktrace":
        yield from _blktrace(source, traits, twins)
    if not source.duration_s and source.requests > 1 and to != "iolog2":
        yield Notice(
            "no-times",
            f"the trace has no times that differ, so all {_requests(source.requests)} are written as simultaneous",
        )
    if traits.has_own_queues and traits.queues > 1:
        yield Notice(
            "queues-lost",
            f"left out which of {traits.queues:,} CPUs issued each request, which picks its queue in a replay",
            "--to",
        )
