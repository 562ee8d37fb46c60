"""Measuring what the socket and the server add to a request, on this machine and at this moment.

The emulator sends each reply early by this overhead, so that a client sees the model's latency. To find it, a private
client reads from the real server code over the same kind of socket, from a drive that has only a fixed delay. With one
request outstanding, the time between replies less that delay is the overhead.

Four loads separate its parts. Small and large reads after a short delay give the round trip and the cost of each byte.
Small reads after a long delay give the extra time to wake a client that has gone to sleep. Small reads at depth, with
no delay, give the ceiling of IOPS.
"""

import socket
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from ssdtwin.common.latency import NS_PER_US
from ssdtwin.common.native import call, ffi, lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S, format_time
from ssdtwin.simulator.emulator.endpoint import connected_pair
from ssdtwin.simulator.emulator.live_drive import LARGE_BYTES, SMALL_BYTES, Delays, delays_from, fixed_delay
from ssdtwin.simulator.emulator.server import Server

CEILING_DEPTH = 32
# A --round-trip of over this many times the measured one gets a notice.
_FAR_ABOVE_MEASURED = 3
# More of each would steady the estimate, and delay the start of every server.
_ROUNDS, _REPLIES_A_ROUND, _REPLIES_AT_DEPTH = 9, 80, 1500


@dataclass(frozen=True)
class Transport(Delays):
    ceiling_iops: float


@contextmanager
def _client_of_a_fixed_delay(listener: socket.socket, delay_ns: int) -> Iterator[int]:
    with ExitStack() as stack:
        near, far = map(stack.enter_context, connected_pair(listener))
        scratch = stack.enter_context(tempfile.TemporaryFile())
        scratch.truncate(LARGE_BYTES)
        settings = {
            "timing": stack.enter_context(fixed_delay(delay_ns)),
            "listener": -1,
            "backing_descriptor": scratch.fileno(),
            "size_bytes": LARGE_BYTES,
            "client_timeout_ns": 60 * NS_PER_S,
        }
        with closing(Server("nbd", settings)) as server:
            call(lib.nbd_server_adopt, server.pointer, far.detach())
            server.start()
            yield near.fileno()


def _gap_ns(listener: socket.socket, wait_ns: int, size_bytes: int, depth: int = 1) -> float:
    """The mean time between replies, less the drive's. The first quarter only warms up."""
    count = _REPLIES_A_ROUND if depth == 1 else _REPLIES_AT_DEPTH
    arrived_ns, first = ffi.new("int64_t[]", count), count // 4
    with _client_of_a_fixed_delay(listener, wait_ns) as client:
        call(lib.time_nbd_reads, client, size_bytes, depth, count, arrived_ns)
    return float(arrived_ns[count - 1] - arrived_ns[first]) / (count - 1 - first) - wait_ns


def measure_transport(listener: socket.socket) -> Transport:
    """The medians of short rounds, since one disturbed moment would otherwise shift every reply that follows."""
    loads = (
        (0, SMALL_BYTES, CEILING_DEPTH),
        (lib.SHORT_WAIT_NS, SMALL_BYTES, 1),
        (lib.SHORT_WAIT_NS, LARGE_BYTES, 1),
        (lib.LONG_WAIT_NS, SMALL_BYTES, 1),
    )
    rounds = [[_gap_ns(listener, *load) for load in loads] for _ in range(_ROUNDS)]
    deep_ns, *added_ns = map(statistics.median, zip(*rounds, strict=True))
    return Transport(*delays_from(*added_ns), ceiling_iops=NS_PER_S / deep_ns)


def given_trip_notices(trip_ns: int, measured: Transport) -> Iterator[Notice]:
    if trip_ns > _FAR_ABOVE_MEASURED * (measured_ns := measured.round_trip_us * NS_PER_US):
        yield Notice(
            "round-trip-differs",
            f"the round trip on this machine is {format_time(measured_ns / NS_PER_S)}, so with --round-trip a "
            f"client here sees up to {format_time((trip_ns - measured_ns) / NS_PER_S)} less than the model's "
            "latency",
            "--round-trip",
        )
