"""What a fit may choose for the link and the firmware, which every kind of drive has.

The priors are centred on what the points show, such as the peak IOPS or the latency of a lone request. A mechanism is
offered to the search only if some measured load would show it. The fractions and spreads are starting guesses, which
the data can overrule: a spread of 1 allows a factor of e either way, and a narrower one marks a value that is better
known.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ssdtwin.common.units import KIB, MIB, parse_size
from ssdtwin.device_models.rigs import IDEAL_RIG
from ssdtwin.device_models.schemas.base import MAX_QUEUE_DEPTH, SATA_QUEUE_DEPTH
from ssdtwin.validation.calibrate import evidence
from ssdtwin.validation.calibrate.classes import typical
from ssdtwin.validation.calibrate.evidence import US_PER_S
from ssdtwin.validation.calibrate.pins import (
    PCIE_BYTES_PER_S,
    PCIE_HEADROOM,
    SATA_BYTES_PER_S,
    SATA_LINE_BYTES_PER_S,
    Known,
)
from ssdtwin.validation.calibrate.rig_space import gather_variables, has_several_rigs, rig_variables
from ssdtwin.validation.calibrate.space import MECHANISM_COST, Choice, Values, Variable, optional
from ssdtwin.validation.readers.points import Point

# On real drives, the fastest 1% of lone cached writes take 68% to 99% of the mean. A fit may not buy a tail with less.
_FIXED_SHARES = (0.6, 0.95)
# Requests of this size are too few for a limit on commands to show.
_LARGE_BYTES = 128 * KIB
_SAME_BANDWIDTH = 0.1


def cache_choice(choice: Choice, pins: Mapping[str, Any]) -> Choice:
    """A choice of write cache, in which 0 is none, unless its size is pinned."""
    if "cache.size" not in pins:
        return choice
    return Choice(choice.key, {float(parse_size(pins["cache.size"]) > 0): 0}, pinned=True)


def _ceiling(key: str, points: Sequence[Point]) -> Variable:
    """Small requests usually level off at the firmware's rate of commands, and large ones at some bandwidth.

    Where a ceiling is the likely cause, it is its absence that has a cost.
    """
    if not points:
        return Variable(key, "us-per-command", 0)
    peak = max(points, key=lambda point: point.iops)
    is_likely = (
        peak.load.bs_bytes <= 4 * KIB
        and "host-bound" not in peak.flags
        and (peak.is_quoted or evidence.levels_off(points))
    )
    is_likely &= peak.load.state != "steady"
    ceiling = Variable(key, "us-per-command", US_PER_S / peak.iops, 1, MECHANISM_COST / (-2 if is_likely else 2))
    # If larger requests move no more data, a bandwidth explains the peak, and a ceiling just there would be a fluke.
    larger = [point.bytes_per_s for point in points if point.load.bs_bytes > peak.load.bs_bytes]
    if larger and abs(max(larger) / peak.bytes_per_s - 1) < _SAME_BANDWIDTH:
        return replace(ceiling, cost=2 * MECHANISM_COST)
    return ceiling


def _link(points: Sequence[Point], known: Known) -> Variable:
    if known.is_sata:
        return Variable("host.bandwidth", "us-per-byte", US_PER_S / SATA_BYTES_PER_S, 0.3)
    if known.link_bytes_per_s:
        byte_us = US_PER_S / known.link_bytes_per_s
        return Variable("host.bandwidth", "us-per-byte", byte_us, 0.15, limits=(byte_us / PCIE_HEADROOM, 4 * byte_us))
    fastest = evidence.peak_bytes_per_s(points)
    usual = next((rate for rate in PCIE_BYTES_PER_S.values() if rate * PCIE_HEADROOM >= fastest), fastest)
    return Variable("host.bandwidth", "us-per-byte", US_PER_S / usual, 0.7)


def _commit_variables(points: Sequence[Point], known: Known) -> Iterator[Variable]:
    """What a flush and a FUA write take beyond the wait for the medium. Other kinds of drive have them if measured."""
    loads = [point.load for point in points]
    for name, is_measured in (
        ("flush", any(load.writes_per_flush for load in loads)),
        ("fua", any(load.fua for load in loads)),
    ):
        variable = Variable(f"firmware.{name}", "us", typical(f"{name}_us", "consumer"), 1.2)
        yield variable if known.kind == "flash" else optional(variable, is_measured, MECHANISM_COST / 4)


def controller_parts(
    points: Sequence[Point], known: Known, read_us: float, write_us: float
) -> tuple[list[Variable], list[Choice]]:
    """`read_us` and `write_us` are the priors for the firmware's time in a lone read and a lone write."""
    loads, is_disk = [point.load for point in points], known.kind == "disk"
    fastest_us = US_PER_S / evidence.peak_iops(points)
    queued = [point for point in points if point.load.outstanding > 1 and not is_disk and not point.is_paced]
    small_writes = [point for point in queued if point.write.iops and point.load.bs_bytes < 4 * KIB]
    merge_us = US_PER_S / (evidence.peak_iops(small_writes) or 1e5)
    lone_us = evidence.lone_latency_us(points, "read") or evidence.lone_latency_us(points, "write") or 0
    write_tails_us = [
        point.write.p99_us - point.write.mean_us
        for point in points
        if point.write.p99_us
        and point.write.mean_us
        and point.write.p99_us > 2 * point.write.mean_us
        # On a steady drive, collection explains them.
        and point.load.state != "steady"
    ]
    streams = [point for point in queued if not point.load.random and point.load.bs_bytes < _LARGE_BYTES]
    measured = [point for point in queued if not point.is_quoted]
    write_byte_us = US_PER_S / (evidence.peak_bytes_per_s(points, "write") or 1)
    large_writes = any(point.write.iops and point.load.bs_bytes > 4 * KIB for point in measured)

    # A batch that took many commands' time would be a delay, and no longer an overhead of the processor.
    batch = Variable("firmware.batch", "us", fastest_us / 2, 1, limits=(fastest_us / 100, 3 * fastest_us))

    def variation(op: str, typical: float) -> Variable:
        variable = Variable(f"firmware.{op}_variation", "number", typical, 1, limits=(0.02, 3))
        has_tails = any(getattr(point, op).iops and not point.is_quoted for point in points)
        return optional(variable, has_tails and not is_disk, MECHANISM_COST / 2)

    variables = [
        *rig_variables(points, lone_us, known.is_sata, is_disk),
        _link(points, known),
        optional(Variable("host.write_bandwidth", "us-per-byte", write_byte_us, 0.5), large_writes),
        optional(Variable("host.command", "us", fastest_us / 5, 1.5), measured, MECHANISM_COST / 2),
        Variable("firmware.read", "us", read_us, 1),
        Variable("firmware.write", "us", write_us, 1),
        *_commit_variables(points, known),
        _ceiling("firmware.read_iops", [point for point in queued if point.load.read_share >= 0.5]),
        _ceiling("firmware.write_iops", [point for point in queued if point.load.read_share <= 0.5]),
        replace(
            _ceiling("firmware.sequential_iops", streams if any(load.random for load in loads) else []),
            cost=MECHANISM_COST,
        ),
        optional(batch, measured, MECHANISM_COST / 4),
        variation("read", 0.5),
        variation("write", 1.5),
        # The medium puts a floor under a read's latency, but a cached write's is nearly all the firmware's.
        Variable(
            "firmware.write_fixed_share", "number", 0.75, 0.15, limits=_FIXED_SHARES, needs="firmware.write_variation"
        ),
        # One drive has shown this on one host and not on another, so it is a rig's wherever it can be.
        *gather_variables("firmware", [] if has_several_rigs(points) else measured, lone_us),
        optional(Variable("firmware.pause", "us", max(write_tails_us, default=0), 1), write_tails_us and not is_disk),
        Variable("firmware.pause_every", "bytes", 2 * MIB, 1.5, needs="firmware.pause"),
        optional(Variable("firmware.merge", "us", merge_us / 2, 1), small_writes),
        optional(Variable("firmware.merge_bandwidth", "us-per-byte", merge_us / (4 * KIB), 1), small_writes),
    ]
    sata_depths = {SATA_QUEUE_DEPTH: 0, 1: 3, MAX_QUEUE_DEPTH: 0.5}
    depths = sata_depths if known.is_sata else {MAX_QUEUE_DEPTH: 0, 32: 3, 64: 3, 128: 3, 256: 3}
    choices = [
        Choice("host.interface", {1: 0, 0: 3} if known.is_sata else {0: 0}, {0: "nvme", 1: "sata"}),
        Choice("host.queue_depth", depths).only_if(
            any(load.outstanding > 1 for load in loads if load.rig != IDEAL_RIG)
        ),
    ]
    return variables, choices


def within_the_interface(values: Values) -> Values:
    """SATA bounds the link and the queue, and a rig can only slow the link."""
    is_sata = values["host.interface"] > 0
    byte_us = np.maximum(values["host.bandwidth"], is_sata * US_PER_S / SATA_LINE_BYTES_PER_S)
    own_us = {"bandwidth": byte_us, "command": values["host.command"]}
    return {
        **{
            key: (each > 0) * np.maximum(each, own_us[name])
            for key, each in values.items()
            if key.startswith("rigs.") and (name := key.rpartition(".")[2]) in own_us
        },
        "host.bandwidth": byte_us,
        "host.queue_depth": np.minimum(values["host.queue_depth"], np.where(is_sata, SATA_QUEUE_DEPTH, np.inf)),
    }
