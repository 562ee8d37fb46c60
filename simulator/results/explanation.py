"""Why a run took as long as it did: where each request's time went, and what limited the drive.

C splits each latency into parts, such as queueing and flash, and sums the parts over groups of requests with similar
latency. The mean parts of the slowest 1% come from the slowest groups, with the last one taken in proportion.

The bottleneck is found from utilisation, by the first of these rules that applies:

1. Garbage collection, if it is most of the dies' work, the drive is saturated, and requests wait for it.
2. The busiest saturated stage, such as the link, a channel or a die. Of stages that are about as busy, the first in
   `_STAGES` is taken.
3. A full write cache or command queue.
4. The load itself, which is too light to saturate anything.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ssdtwin.common.latency import NS_PER_US, Histogram
from ssdtwin.common.native import enum_name, ffi, lib

if TYPE_CHECKING:
    from ssdtwin.device_models.drive import Resource

PARTS = tuple(enum_name("latency_part", part) for part in range(lib.LATENCY_PARTS))
PART_WORDS = {
    "host": "host CPU",
    "queue": "queueing",
    "firmware": "firmware",
    "link": "link",
    "channel": "channel",
    "flash": "flash",
    "gc": "garbage collection",
    "seek": "seek",
    "rotation": "rotation",
    "media": "media transfer",
}

# A resource counts as saturated from this utilisation. A lower value would blame stages that still have room.
_SATURATED = 0.85
# Utilisations that differ by less count as equal.
_AS_BUSY = 0.05
# The kind of resource, the bottleneck's name, and the start of its reason.
_STAGES = (
    ("link", "link", "the host link is busy"),
    ("link-to-host", "link", "the link to the host is busy"),
    ("link-from-host", "link", "the link from the host is busy"),
    ("host-cpu", "host-cpu", "a core of the host is busy"),
    ("firmware", "firmware", "the firmware is at its ceiling of commands a second"),
    ("channel", "channel", "the busiest channel is in use"),
    ("arm", "arm", "the disk's arm is at work"),
    ("package", "package", "the busiest package, whose dies take turns, is at work"),
    ("die", "die", "the busiest die is at work"),
)
# A stage that is saturated also keeps those before it waiting, so these count only if no stage is saturated.
_BUFFERS = (
    ("write-cache", "write-cache", "writes wait for room in the cache"),
    ("command-queue", "command-queue", "requests wait for a place in the drive's queue"),
)


@dataclass(frozen=True)
class Bottleneck:
    """`name` is link, host-cpu, firmware, channel, arm, package, die, gc, write-cache, command-queue, or else load."""

    name: str
    reason: str


def mean_parts_us(statistics: Any, histograms: Mapping[int, Histogram], slowest_share: float = 1) -> dict[str, float]:
    """The mean of each part over the slowest requests of the operations that key `histograms`."""
    counts: Counter[int] = Counter()
    for histogram in histograms.values():
        for number, (count, _) in histogram.bins.items():
            counts[number >> lib.PART_GROUP_BITS] += count
    wanted = remaining = slowest_share * sum(counts.values())
    sums_ns = [0.0] * len(PARTS)
    for group in sorted(counts, reverse=True):
        taken = min(counts[group], remaining)
        remaining -= taken
        for op in histograms if taken else ():
            for part, sum_ns in enumerate(ffi.unpack(statistics.part_sums_ns[op][group], len(PARTS))):
                sums_ns[part] += sum_ns * taken / counts[group]
    return {name: sum_ns / (wanted or 1) / NS_PER_US for name, sum_ns in zip(PARTS, sums_ns, strict=True)}


def mean_utilisation(resources: Iterable["Resource"], elapsed_ns: int) -> dict[str, float]:
    """By kind of resource. `gc` is the part of `die` that went on garbage collection."""
    busy_ns: dict[str, list[int]] = {}
    for resource in resources:
        busy_ns.setdefault(resource.kind.replace("-", "_"), []).append(resource.busy_ns)
        if resource.kind == "die":
            busy_ns.setdefault("gc", []).append(resource.gc_ns)
    return {kind: sum(times) / len(times) / max(elapsed_ns, 1) for kind, times in busy_ns.items()}


def utilisation_by_channel(resources: Iterable["Resource"], kind: str, elapsed_ns: int) -> list[list[float]]:
    """A list for each channel, with an array's members one after another."""
    shares: dict[tuple[int, int], list[float]] = {}
    for resource in resources:
        if resource.kind == kind:
            shares.setdefault((resource.member, resource.channel), []).append(resource.busy_ns / max(elapsed_ns, 1))
    return list(shares.values())


def find_bottleneck(
    resources: Sequence["Resource"], elapsed_ns: int, parts_us: Mapping[str, float], flush_wait_us: float
) -> Bottleneck | None:
    """`flush_wait_us` is the part of the mean request's queueing that is flushes' waiting for the cache."""
    latency_us = sum(parts_us.values())
    if not resources or not latency_us:
        return None
    mean_shares = mean_utilisation(resources, elapsed_ns)
    collecting = mean_shares.get("gc", 0) / (mean_shares.get("die") or 1)
    shares: dict[str, float] = {}
    for item in resources:
        shares[item.kind] = max(shares.get(item.kind, 0), item.busy_ns / elapsed_ns)
    keeps_waiting = parts_us["gc"] > latency_us / 4 or shares.get("die", 0) >= _SATURATED
    if collecting > 0.5 and mean_shares["drive"] >= _SATURATED and keeps_waiting:
        return Bottleneck("gc", f"garbage collection takes {collecting:.0%} of the dies' work")
    for candidates in (_STAGES, _BUFFERS):
        # Dies wait for their channel, so among stages that are about as busy, the first is the cause.
        busiest = max(shares.get(kind, 0) for kind, _, _ in candidates)
        for kind, name, words in candidates:
            if shares.get(kind, 0) >= max(_SATURATED, busiest - _AS_BUSY):
                others = f", and the average die {mean_shares['die']:.0%}" if kind == "die" else ""
                return Bottleneck(name, f"{words} {shares[kind]:.0%} of the time{others}")
    largest = max(parts_us, key=lambda part: parts_us[part])
    share = f"{parts_us[largest] / latency_us:.0%} of the latency is {PART_WORDS[largest]}"
    if largest == "queue" and flush_wait_us > parts_us["queue"] / 2:
        share = f"{flush_wait_us / latency_us:.0%} of the latency"
        return Bottleneck("load", f"flushes wait while the cache is written out, which is {share}")
    if largest == "queue":
        return Bottleneck("load", f"the load saturates nothing for long, but {share}, as in bursts")
    return Bottleneck("load", f"the load saturates nothing, and {share}")


def with_engine_cpu(found: Bottleneck | None, cpu_s: float, io_wait_s: float) -> Bottleneck | None:
    """A query that saturates nothing in the drive may be held up by its own work."""
    if found and found.name == "load" and cpu_s >= _SATURATED * (cpu_s + io_wait_s) > 0:
        return Bottleneck("host-cpu", f"the engine computes for {cpu_s / (cpu_s + io_wait_s):.0%} of its workers' time")
    return found
