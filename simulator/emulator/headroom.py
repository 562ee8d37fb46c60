"""Whether this machine can keep up with a drive, estimated before the drive is served.

A reply cannot come sooner than the socket's round trip, nor more often than the socket's ceiling of IOPS. A short run
on a copy of the model gives its latency for one read, its IOPS for reads at depth, and its latency for one write. Each
is compared with the socket's limit, and the ratio is the least --slowdown that would bring the drive within it.
"""

import random
from dataclasses import dataclass, replace
from typing import Any

from ssdtwin.common.latency import NS_PER_US
from ssdtwin.common.native import Job, call, ffi, lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S, format_time
from ssdtwin.device_models.drive import open_drive
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.starting_states import in_state
from ssdtwin.simulator.drivers.driver import NEVER_NS
from ssdtwin.simulator.emulator.live_drive import SMALL_BYTES
from ssdtwin.simulator.emulator.transport import CEILING_DEPTH, Transport

# Real clients do more for each request than the one that measures the socket, and queues grow long near the ceiling.
_USABLE_SHARE_OF_CEILING = 0.5


@dataclass(frozen=True)
class Shortfall:
    """A way in which the drive is faster than the machine, and the least slowdown that makes up for it, or else 0."""

    notice: Notice
    least_slowdown: float


@dataclass(frozen=True)
class Headroom:
    """Writes are kept apart: a write cache outruns most sockets, but that matters only once a client has written."""

    reads: tuple[Shortfall, ...] = ()
    writes: tuple[Shortfall, ...] = ()


def _mean_latency_ns(drive: Any, op: int, depth: int, count: int, size_bytes: int) -> float:
    offsets, done = random.Random(depth), ffi.new("device_completion *")
    total_ns = 0
    for number in range(-depth, count):
        if number >= 0:
            call(lib.device_advance, drive, NEVER_NS, done)
            total_ns += done.completed_ns - done.request.time_ns
        if number < count - depth:
            offset_bytes = offsets.randrange(size_bytes // SMALL_BYTES) * SMALL_BYTES
            request = {"op": op, "offset_bytes": offset_bytes, "size_bytes": SMALL_BYTES}
            call(
                lib.device_submit, drive, ffi.new("block_request *", request | {"time_ns": lib.device_now_ns(drive)}), 0
            )
    return total_ns / count


def _shortfall(
    name: str, too_fast: list[str], transport: Transport, least_slowdown: float, time_ns: float
) -> Shortfall:
    notice = (
        f"{name} is faster than this machine can emulate: it {' and '.join(too_fast)}, where the socket takes "
        f"{format_time(transport.round_trip_us * NS_PER_US / NS_PER_S)} and keeps time up to about "
        f"{round(_USABLE_SHARE_OF_CEILING * transport.ceiling_iops, -3):,.0f} IOPS"
    )
    remedy = "the run ends with advice on --slowdown" if time_ns else "no --slowdown stretches a time of 0"
    return Shortfall(
        Notice("too-fast-to-emulate", f"{notice}; {remedy}", "--slowdown"), least_slowdown if time_ns else 0
    )


def estimate_headroom(profile: Profile, slowdown: float, transport: Transport, job: Job) -> Headroom:
    """The copy of the drive starts filled, since that state takes no time to prepare."""
    capacity_bytes = profile.capacity_bytes or 0
    if capacity_bytes < SMALL_BYTES:
        return Headroom()
    with open_drive(in_state(replace(profile, saved=None), "filled"), 0, job) as copy:
        read_ns = _mean_latency_ns(copy.pointer, lib.OP_READ, 1, 50, capacity_bytes)
        deep_ns = _mean_latency_ns(copy.pointer, lib.OP_READ, CEILING_DEPTH, 1000, capacity_bytes)
        write_ns = _mean_latency_ns(copy.pointer, lib.OP_WRITE, 1, 1, capacity_bytes)
    trip_ns, iops = transport.round_trip_us * NS_PER_US, CEILING_DEPTH * NS_PER_S / max(deep_ns, 1)
    ceiling_iops = _USABLE_SHARE_OF_CEILING * transport.ceiling_iops
    needs = {
        f"answers a read in {format_time(read_ns / NS_PER_S)}": trip_ns / max(read_ns, 1),
        f"reaches {iops:,.0f} IOPS at depth {CEILING_DEPTH}": iops / ceiling_iops,
    }
    reads, writes = [], []
    if too_fast := [words for words, least in needs.items() if least > slowdown]:
        reads.append(_shortfall(profile.name, too_fast, transport, max(needs.values()), read_ns))
    if (for_writes := trip_ns / max(write_ns, 1)) > slowdown:
        words = f"takes a write in {format_time(write_ns / NS_PER_S)}"
        writes.append(_shortfall(profile.name, [words], transport, for_writes, write_ns))
    return Headroom(tuple(reads), tuple(writes))
