"""What a fit may choose for the host, the link and the firmware, which every kind of drive has.

The priors are centred on what the points show, such as the peak IOPS or the latency of a lone request. A mechanism is
offered to the search only if some measured load would show it. The fractions and spreads are starting guesses, which
the data can overrule: a spread of 1 allows a factor of e either way, and a narrower one marks a value that is better
known.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ssdtwin.common.units import KIB, MIB, parse_size
from ssdtwin.device_models.schemas.base import MAX_QUEUE_DEPTH, SATA_QUEUE_DEPTH
from ssdtwin.validation.calibrate import evidence
from ssdtwin.validation.calibrate.evidence import US_PER_S
from ssdtwin.validation.calibrate.space import MECHANISM_COST, Choice, Values, Variable
from ssdtwin.validation.readers.points import Point

# SATA 3: its usual payload rate, its rate after 8b/10b coding, and the most IOPS that are taken to fit through it.
_SATA_BYTES_PER_S, _SATA_LINE_BYTES_PER_S, _SATA_MOST_IOPS = 560e6, 600e6, 150_000
# The payload rates of four lanes of PCIe 3, 4 and 5.
_PCIE_BYTES_PER_S = (3.4e9, 7e9, 14e9)
# A cap on the prior for a request's CPU time, since a job that makes few requests reports mostly its other work.
_MOST_TYPICAL_CPU_US = 10.0
# Each I/O engine beside the usual one adds three variables. Any beyond this number share the usual engine's.
_MOST_ENGINES = 4


def cache_choice(choice: Choice, pins: Mapping[str, Any]) -> Choice:
    """A choice of write cache, in which 0 is none, unless its size is pinned."""
    if "cache.size" not in pins:
        return choice
    return Choice(choice.key, {float(parse_size(pins["cache.size"]) > 0): 0}, pinned=True)


def optional(variable: Variable, is_tested: object, cost: float = MECHANISM_COST) -> Variable:
    """A mechanism that the search may add, if some load would show it."""
    return replace(variable, cost=cost) if is_tested else replace(variable, typical=0)


def other_engines(points: Sequence[Point]) -> tuple[str, ...]:
    names = evidence.engines_by_use(points)[1:]
    return tuple(name for name in names if name and re.fullmatch(r"[\w-]+", name, re.ASCII))[:_MOST_ENGINES]


def fits_sata(points: Sequence[Point]) -> bool:
    fastest = max(point.bytes_per_s for point in points)
    return fastest <= _SATA_LINE_BYTES_PER_S and evidence.peak_iops(points) <= _SATA_MOST_IOPS


def _cpu_variable(key: str, points: Sequence[Point]) -> Variable:
    """fio reports its CPU time, which is the cost of a request when it has no time to sleep or poll."""
    costs_us = {
        point.cpu_share * point.load.numjobs / point.iops * US_PER_S: point for point in points if point.cpu_share
    }
    if not costs_us:
        most_us = min(point.load.numjobs / point.iops for point in points) * US_PER_S
        return optional(Variable(key, "us", most_us, 1), any(point.load.numjobs > 1 for point in points))
    least_us = min(costs_us)
    if "host-bound" in costs_us[least_us].flags:
        return Variable(key, "us", least_us, 0.05)
    # A job that polls, or that makes few requests, spends most of its time on other things.
    polls = min(point.cpu_share or 0 for point in costs_us.values()) > 0.95
    typical_us = min(least_us / 2 if polls else least_us, _MOST_TYPICAL_CPU_US)
    return Variable(key, "us", typical_us, 0.3, limits=(typical_us / 100, least_us))


def _host_variables(points: Sequence[Point], engines: Sequence[str], lone_us: float, is_disk: bool) -> list[Variable]:
    groups = {"host": [point for point in points if point.load.ioengine not in engines]} | {
        f"host.engines.{name}": [point for point in points if point.load.ioengine == name] for name in engines
    }
    variables = []
    for section, own in groups.items():
        # With one engine, a delay in the host cannot be told from one in the firmware.
        delay = optional(Variable(f"{section}.delay", "us", lone_us / 20, 1.5), engines, MECHANISM_COST / 2)
        is_alone = {point.load.outstanding == 1 for point in own}
        wake_up = optional(Variable(f"{section}.wake_up", "us", lone_us / 8, 1), len(is_alone) > 1 and not is_disk)
        variables += [_cpu_variable(f"{section}.cpu_per_io", own), delay, wake_up]
    return variables


def _ceiling(key: str, points: Sequence[Point]) -> Variable:
    """Small requests usually level off at the firmware's rate of commands, and large ones at some bandwidth.

    Where a ceiling is the likely cause, it is its absence that has a cost.
    """
    if not points:
        return Variable(key, "us-per-command", 0)
    peak = max(points, key=lambda point: point.iops)
    is_likely = peak.load.bs_bytes <= 4 * KIB and "host-bound" not in peak.flags and evidence.levels_off(points)
    is_likely &= peak.load.state != "steady"
    return Variable(key, "us-per-command", US_PER_S / peak.iops, 1, cost=MECHANISM_COST / (-2 if is_likely else 2))


def controller_parts(
    points: Sequence[Point],
    is_sata: bool,
    read_us: float,
    write_us: float,
    is_disk: bool = False,
) -> tuple[list[Variable], list[Choice]]:
    """`read_us` and `write_us` are the priors for the firmware's time in a lone read and a lone write."""
    loads = [point.load for point in points]
    fastest = evidence.peak_bytes_per_s(points)
    link_bytes_per_s = next((rate for rate in _PCIE_BYTES_PER_S if rate >= fastest), fastest)
    link = Variable(
        "host.bandwidth",
        "us-per-byte",
        *((US_PER_S / _SATA_BYTES_PER_S, 0.3) if is_sata else (US_PER_S / link_bytes_per_s, 0.7)),
    )
    fastest_us = US_PER_S / evidence.peak_iops(points)
    queued = [point for point in points if point.load.outstanding > 1 and not is_disk]
    small_writes = [point for point in queued if point.write.iops and point.load.bs_bytes < 4 * KIB]
    merge_us = US_PER_S / (evidence.peak_iops(small_writes) or 1e5)
    random_reads = any(point.read.iops and point.load.random and point.load.iodepth > 1 for point in queued)
    lone_us = evidence.lone_latency_us(points, "read") or evidence.lone_latency_us(points, "write") or 0
    write_tails_us = [
        point.write.p99_us - point.write.mean_us
        for point in points
        if point.write.p99_us and point.write.mean_us and point.write.p99_us > 2 * point.write.mean_us
    ]
    crowded = [
        point for point in queued if is_sata and point.load.numjobs > 1 and point.load.outstanding > SATA_QUEUE_DEPTH
    ]
    streams = [point for point in queued if not point.load.random]

    def variation(op: str) -> Variable:
        variable = Variable(f"firmware.{op}_variation", "number", 0.5, 1, limits=(0.02, 3))
        return optional(variable, evidence.peak_iops(points, op) and not is_disk, MECHANISM_COST / 2)

    variables = [
        *_host_variables(points, other_engines(points), lone_us, is_disk),
        link,
        optional(
            Variable("host.contended_iops", "us-per-command", US_PER_S / (evidence.peak_iops(crowded) or 1), 1), crowded
        ),
        optional(Variable("host.command", "us", fastest_us / 5, 1.5), queued),
        Variable("firmware.read", "us", read_us, 1),
        Variable("firmware.write", "us", write_us, 1),
        _ceiling("firmware.read_iops", [point for point in queued if point.load.read_share >= 0.5]),
        _ceiling("firmware.write_iops", [point for point in queued if point.load.read_share <= 0.5]),
        replace(
            _ceiling("firmware.sequential_iops", streams if any(load.random for load in loads) else []),
            cost=MECHANISM_COST,
        ),
        optional(Variable("firmware.batch", "us", fastest_us / 2, 1), queued, MECHANISM_COST / 4),
        variation("read"),
        variation("write"),
        optional(Variable("firmware.gather", "us", lone_us / 20, 1.5), random_reads),
        Variable("firmware.gather_limit", "us", lone_us, 1, needs="firmware.gather"),
        optional(Variable("firmware.pause", "us", max(write_tails_us, default=0), 1), write_tails_us and not is_disk),
        Variable("firmware.pause_every", "bytes", 2 * MIB, 1.5, needs="firmware.pause"),
        optional(Variable("firmware.merge", "us", merge_us / 2, 1), small_writes),
        optional(Variable("firmware.merge_bandwidth", "us-per-byte", merge_us / (4 * KIB), 1), small_writes),
    ]
    depths = (
        {SATA_QUEUE_DEPTH: 0, 1: 3, MAX_QUEUE_DEPTH: 0.5} if is_sata else {MAX_QUEUE_DEPTH: 0, 32: 3, 64: 3, 128: 3}
    )
    choices = [
        Choice("host.interface", {1: 0, 0: 3} if is_sata else {0: 0}, {0: "nvme", 1: "sata"}),
        Choice("host.queue_depth", depths).only_if(any(load.outstanding > 1 for load in loads)),
    ]
    return variables, choices


def within_the_interface(values: Values) -> Values:
    """SATA bounds the link and the queue."""
    is_sata = values["host.interface"] > 0
    return {
        "host.bandwidth": np.maximum(values["host.bandwidth"], is_sata * US_PER_S / _SATA_LINE_BYTES_PER_S),
        "host.queue_depth": np.minimum(values["host.queue_depth"], np.where(is_sata, SATA_QUEUE_DEPTH, np.inf)),
    }
