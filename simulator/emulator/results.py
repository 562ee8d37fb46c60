"""What a served drive is doing, what it did, and how well it kept time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os import strerror
from typing import Any

from ssdtwin.common.latency import NS_PER_US, Histogram, Latency
from ssdtwin.common.native import lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S, format_count, format_time
from ssdtwin.simulator.emulator.headroom import Shortfall
from ssdtwin.simulator.emulator.transport import Transport
from ssdtwin.simulator.results.run import RunResult

MAX_SLOWDOWN = 1_000_000
LATE_SHARE_WORTH_A_NOTICE = 0.05
_IDLE_SHARE_WORTH_A_NOTICE = 0.05
# A few replies say little about the machine, since the first after a pause finds the server asleep.
LEAST_REPLIES_TO_JUDGE = 50


@dataclass(frozen=True)
class ServeStatus:
    """Metrics since the previous status, in the drive's time. Only `requests` and `clients` are totals.

    `depth` is the mean number of requests in the drive. `late_share` is the replies' lateness over their latency.
    """

    requests: int
    clients: int
    iops: float
    bytes_per_s: float
    depth: float
    mean_latency_us: float | None
    write_amplification: float | None
    late_share: float | None
    replies: int


@dataclass(frozen=True, kw_only=True)
class LiveResult(RunResult):
    """A run in real time. `lateness_us` is how late its replies left, and `late_share` its share of the latency."""

    lateness_us: Latency
    late_share: float | None
    saved_state: str | None = None
    wrote_all_files: bool = True
    command_status: int | None = None
    lateness: Histogram = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class ServeResult(LiveResult):
    """The metrics of a run are the model's, in the drive's time, from the first request to its last activity.

    `active_iops` leaves out `idle_s`. `lateness_us` and `transport` are on the machine's clock: a client saw about
    `slowdown` times the latency, plus the lateness. `late_share` is the lateness as a share of that stretched
    latency. `early_share` is the same for replies that came early; it is a lower bound, since only a client with one
    request outstanding reveals them. `advised_slowdown` is None if the machine kept up, or if no slowdown would help.
    """

    uri: str
    size_bytes: int
    slowdown: float
    advised_slowdown: int | None
    idle_s: float
    active_iops: float | None
    transport: Transport
    early_share: float | None
    connections: int
    dropped_connections: int
    refused_requests: int
    failed_requests: int


def _share_of_latency(time_ns: float, latency_ns: float, slowdown: float) -> float | None:
    return time_ns / (latency_ns * slowdown) if latency_ns else None


def lateness_fields(timing: Any, lateness: Histogram, slowdown: float) -> dict[str, Any]:
    """Those of a `LiveResult`, from C's `timing_totals`."""
    late_share = _share_of_latency(timing.late_sum_ns, timing.model.latency_sum_ns, slowdown)
    return {"lateness": lateness, "lateness_us": lateness.summary(), "late_share": late_share}


def status_between(earlier: Any, later: Any, slowdown: float) -> ServeStatus:
    """From two readings of C's `nbd_status`."""
    before, after = earlier.timing, later.timing
    span_ns = max(after.time_ns - before.time_ns, 1) / slowdown
    requests = after.model.requests - before.model.requests
    latency_ns = after.model.latency_sum_ns - before.model.latency_sum_ns
    settled_bytes = after.host_bytes_settled - before.host_bytes_settled
    programmed_bytes = after.flash_bytes_programmed - before.flash_bytes_programmed
    return ServeStatus(
        requests=after.model.requests,
        clients=later.clients,
        iops=requests * NS_PER_S / span_ns,
        bytes_per_s=(after.model.bytes - before.model.bytes) * NS_PER_S / span_ns,
        depth=latency_ns / span_ns,
        mean_latency_us=latency_ns / requests / NS_PER_US if requests else None,
        write_amplification=programmed_bytes / settled_bytes if settled_bytes else None,
        late_share=_share_of_latency(after.late_sum_ns - before.late_sum_ns, latency_ns, slowdown),
        replies=requests,
    )


def _timing_shortfalls(totals: Any, slowdown: float, syncs: bool) -> Iterator[Shortfall]:
    """Some replies can be early and others late, so a run may get both notices."""
    if totals.timing.replies_timed < LEAST_REPLIES_TO_JUDGE:
        return
    late_share, early_share = (
        _share_of_latency(sum_ns, totals.timing.model.latency_sum_ns, slowdown) or 0
        for sum_ns in (totals.timing.late_sum_ns, totals.early_sum_ns)
    )
    if early_share > LATE_SHARE_WORTH_A_NOTICE:
        text = (
            f"replies came early, so clients saw at least {early_share:.0%} less latency than the model's: the "
            "round trip was shorter than was allowed for; lower --round-trip, or start again on a quiet machine"
        )
        yield Shortfall(Notice("replies-early", text, "--round-trip"), 0)
    if late_share <= LATE_SHARE_WORTH_A_NOTICE:
        return
    least_slowdown = 0.0
    if totals.timing.backing_wait_sum_ns > totals.timing.late_sum_ns / 2:
        cause = f"the backing file was slower than the drive; {'use --no-sync, or ' * syncs}keep it on a faster disk"
    else:
        # A slowdown lengthens the latency, while the lateness stays as it is at worst.
        least_slowdown = slowdown * late_share / LATE_SHARE_WORTH_A_NOTICE
        cause = "the drive was faster than this machine could emulate, or no core was free"
    mean_s = totals.timing.late_sum_ns / totals.timing.replies_timed / NS_PER_S
    text = (
        f"replies were {format_time(mean_s)} late on average, so "
        f"clients saw at least {late_share:.0%} more latency than the model's: {cause}"
    )
    yield Shortfall(Notice("replies-late", text, "--slowdown"), least_slowdown)


def _advised_slowdown(shortfalls: Sequence[Shortfall]) -> int | None:
    """Enough for every shortfall. It is only an estimate, so it is rounded up to one significant digit."""
    if not (least := max((each.least_slowdown for each in shortfalls), default=0)):
        return None
    step = 10 ** max(math.floor(math.log10(least)), 0)
    return min(int(math.ceil(least / step) * step), MAX_SLOWDOWN)


def _trouble_notices(totals: Any) -> Iterator[Notice]:
    if totals.failed_requests:
        cause = strerror(totals.backing_errno)
        yield Notice(
            "backing-failed",
            f"{format_count(totals.failed_requests, 'request')} failed in the backing file: {cause}",
            "--backing",
        )
    for count, noun, what in (
        (totals.refused_requests, "request", "out of range, too large or malformed, and got an error"),
        (totals.connections_garbled, "connection", "closed for not speaking NBD"),
        (totals.connections_stalled, "connection", "closed for holding up a message beyond --client-timeout"),
        (totals.connections_refused, "connection", f"turned away, at the limit of {lib.MAX_CLIENTS}"),
    ):
        if count:
            yield Notice("client-trouble", f"{format_count(count, noun)} {'was' if count == 1 else 'were'} {what}")


def serving_fields(
    totals: Any,
    lateness: Histogram,
    slowdown: float,
    syncs: bool,
    at_start: Sequence[Shortfall],
    last_completion_ns: int,
    elapsed_ns: int,
) -> tuple[dict[str, Any], tuple[Notice, ...]]:
    """The fields of a `ServeResult` that come from an `nbd_status`, and their notices."""
    idle_ns = totals.timing.model.idle_ns + elapsed_ns - last_completion_ns
    shortfalls = [*at_start, *_timing_shortfalls(totals, slowdown, syncs)]
    notices = [each.notice for each in shortfalls]
    if advice := _advised_slowdown(shortfalls):
        notices.append(
            Notice(
                "slowdown-advised",
                f"--slowdown {advice} would let this machine keep the drive's times under this load",
                "--slowdown",
            )
        )
    notices += _trouble_notices(totals)
    if idle_ns > _IDLE_SHARE_WORTH_A_NOTICE * elapsed_ns:
        notices.append(
            Notice(
                "idle-time-counted",
                f"no client had a request out for {idle_ns / elapsed_ns:.0%} of the time, which rates, utilisation and "
                "energy include",
            )
        )
    return {
        "slowdown": slowdown,
        "advised_slowdown": advice,
        "idle_s": idle_ns / NS_PER_S,
        "active_iops": totals.timing.model.requests * NS_PER_S / (elapsed_ns - idle_ns)
        if elapsed_ns > idle_ns
        else None,
        **lateness_fields(totals.timing, lateness, slowdown),
        "early_share": _share_of_latency(totals.early_sum_ns, totals.timing.model.latency_sum_ns, slowdown),
        "connections": totals.connections,
        "dropped_connections": totals.connections_garbled + totals.connections_stalled + totals.connections_refused,
        "refused_requests": totals.refused_requests,
        "failed_requests": totals.failed_requests,
    }, tuple(notices)
