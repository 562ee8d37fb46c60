"""The notices of what a format could not hold."""

from collections.abc import Iterator
from typing import Any

from ssdtwin.common.native import lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import format_count, format_size
from ssdtwin.traces.reader import TraceInfo

_LOSSLESS = "parquet and csv keep them"


def _loss(code: str, text: str) -> Notice:
    return Notice(code, text, "--to")


def _requests(count: int) -> str:
    return format_count(count, "request")


def _bare_requests(to: str, traits: Any) -> Iterator[Notice]:
    """For formats that have only a range and a direction."""
    for count, what in (
        (traits.flagged, "preflush, FUA and background flags"),
        (traits.timed, "latencies"),
        (traits.with_process, "processes"),
    ):
        if count:
            yield _loss("fields-lost", f"{to} has no {what}, so left out those of {_requests(count)}; {_LOSSLESS}")


def _iolog(to: str, source: TraceInfo, traits: Any) -> Iterator[Notice]:
    if to == "iolog2" and source.duration_s:
        yield _loss(
            "times-lost",
            f"left out the times of all {_requests(source.requests)}, because fio does not read a version 2 "
            "`wait` as its manual says; --to iolog keeps them",
        )
    if to == "iolog" and traits.finer_than_us:
        yield _loss(
            "times-rounded", f"rounded the times of {_requests(traits.finer_than_us)} down to whole microseconds"
        )
    if source.discards:
        trims = format_count(source.discards, "discard")
        yield _loss(
            "trims-need-newer-fio",
            f"wrote {trims} as `trim`, which older versions of fio, such as 3.33, skip with `bad ddir: 2`",
        )


def _blktrace(source: TraceInfo, traits: Any, overlaps: int) -> Iterator[Notice]:
    yield _loss(
        "queue-times-made-up",
        "each queue (Q) event has the time of its issue (D), so btt's times before the issue mean nothing",
    )
    if traits.timed < source.requests:
        yield _loss(
            "completions-lost",
            f"wrote no completion for {_requests(source.requests - traits.timed)} of unknown latency"
            + ("; a reader may take one for a first attempt if its range is issued again soon" if traits.timed else ""),
        )
    if overlaps:
        yield _loss(
            "completions-ambiguous",
            f"{_requests(overlaps)} overlapped another for the same range, and blktrace cannot say which completion "
            "is whose, so a reader may pair them otherwise",
        )


def loss_notices(to: str, source: TraceInfo, traits: Any, overlaps: int) -> Iterator[Notice]:
    if to == "mqsim" and source.discards + source.flushes:
        dropped = f"{format_count(source.discards, 'discard')} and {format_count(source.flushes, 'flush')}"
        yield _loss("requests-lost", f"mqsim has only reads and writes, so left out {dropped}; {_LOSSLESS}")
    if to not in ("csv", "parquet") and traits.appends:
        appends = format_count(traits.appends, "zone append")
        yield _loss("appends-lost", f"wrote {appends} as plain writes to the start of their zones; {_LOSSLESS}")
    if to in ("mqsim", "blktrace") and traits.unaligned:
        yield _loss(
            "requests-widened", f"widened {_requests(traits.unaligned)} to whole {lib.SECTOR_BYTES}-byte sectors"
        )
    if to in ("iolog", "iolog2", "blktrace") and traits.oversized:
        discards = format_count(traits.oversized, "discard")
        yield _loss(
            "discards-split", f"split {discards} of 4 GiB or more into pieces of {format_size(lib.WRITTEN_PIECE_BYTES)}"
        )
    if to in ("iolog", "iolog2"):
        yield from _iolog(to, source, traits)
    if to in ("iolog", "iolog2", "mqsim"):
        yield from _bare_requests(to, traits)
    if source.highest_handle and to not in ("csv", "parquet"):
        yield _loss("fields-lost", f"{to} has no placement handles, so left out those of the writes; {_LOSSLESS}")
    if to == "blktrace":
        yield from _blktrace(source, traits, overlaps)
    if not source.duration_s and source.requests > 1 and to != "iolog2":
        yield Notice(
            "no-times",
            f"the trace has no times that differ, so all {_requests(source.requests)} are written as simultaneous",
        )
    if traits.has_own_queues and traits.queues > 1:
        yield _loss(
            "queues-lost",
            f"left out which of {traits.queues:,} CPUs issued each request, which picks its queue in a replay",
        )
