"""What a fit may choose for a flash drive.

The numbers here are priors, and not measurements. Each choice lists its values with their costs in nats, from 0 for the
value that is taken to be commonest. They decide only what the points leave open.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ssdtwin.common.units import KIB
from ssdtwin.validation.calibrate import evidence, flash_queues
from ssdtwin.validation.calibrate.controller_space import cache_choice, controller_parts, optional
from ssdtwin.validation.calibrate.flash_profile import FlashBuilder, usual_capacity_bytes
from ssdtwin.validation.calibrate.flash_queues import (
    AGED_BY_WRITES,
    ALWAYS_AGED,
    IN_ORDER,
    NEVER_AGED,
    PARTIAL_READ_BYTES,
    READS_FIRST,
    SUSPENDING,
)
from ssdtwin.validation.calibrate.space import Choice, Space, Values, Variable
from ssdtwin.validation.readers.points import Load, Point

CHANNEL_COSTS = {8: 0, 4: 0.3, 16: 0.6, 2: 1, 10: 1.5, 12: 1.5, 6: 1.5, 32: 1.5, 3: 2, 5: 2, 1: 3}
# The best drive is also run with its dies regrouped on this many times as many channels.
_CHANNEL_FACTORS = (0.5, 0.65, 0.8, 2)
# The latency of a lone read, if no point shows it.
_USUAL_READ_US = 90
_DECIDED_BY = {
    "geometry.dies": "dies",
    "geometry.packages": "dies",
    "cache.size": "cache_programs",
    "state": "aged",
    "flash.multi_plane": "geometry.planes",
    "flash.read_priority": "reads_first",
    "flash.suspension": "reads_first",
}


def _ageing(writes: Sequence[Load], pins: Mapping[str, Any]) -> Choice:
    """If the points do not state the drive's state, only sequential writes that are faster than random ones show GC."""
    states = {load.state for load in writes if load.random}
    if "state" in pins:
        return Choice("aged", {ALWAYS_AGED if pins["state"] == "steady" else NEVER_AGED: 0}, pinned=True)
    if "steady" in states and None not in states:
        return Choice("aged", {AGED_BY_WRITES: 0})
    can_show = None in states and not all(load.random for load in writes)
    return Choice("aged", {NEVER_AGED: 0, AGED_BY_WRITES: 3, ALWAYS_AGED: 4}).only_if(can_show)


def _read_policy(writes: Sequence[Load], pins: Mapping[str, Any]) -> Choice:
    if pins.get("flash.suspension", "none") != "none":
        return Choice("reads_first", {SUSPENDING: 0}, pinned=True)
    if {"flash.suspension", "flash.read_priority"} & set(pins):
        return Choice(
            "reads_first", {READS_FIRST if pins.get("flash.read_priority", True) else IN_ORDER: 0}, pinned=True
        )
    policies = {READS_FIRST: 0, IN_ORDER: 0.3, SUSPENDING: 0.3}
    return Choice("reads_first", policies).only_if(any(load.read_share for load in writes))


def _sizes(key: str, costs_by_kib: Mapping[int, float]) -> Choice:
    return Choice(key, {kib * KIB: cost for kib, cost in costs_by_kib.items()}, is_size=True)


def _choices(loads: Sequence[Load], pins: Mapping[str, Any]) -> list[Choice]:
    writes = [load for load in loads if load.read_share < 1]
    has_sizes = len({load.bs_bytes for load in loads}) > 1
    maps_pages = pins.get("ftl.mapping", "page") == "page"
    aged = _ageing(writes, pins)
    may_collect = set(aged.costs) != {NEVER_AGED} or any(load.state == "steady" for load in writes)
    return [
        Choice("geometry.channels", CHANNEL_COSTS),
        _sizes("geometry.page_size", {16: 0, 8: 0.7, 4: 1, 32: 1.5, 2: 3}).only_if(has_sizes or writes),
        Choice("geometry.planes", {1: 0, 2: 0.3, 4: 0.3}).only_if(writes and pins.get("flash.multi_plane", True)),
        # The unit is cut down to the page, and the chunk raised to it, so 1024 KiB and 2 KiB both mean one page.
        _sizes("ftl.mapping_unit", {4: 0, 1024: 1.5} if maps_pages else {1024: 0}).only_if(writes),
        _sizes("striping.chunk_size", {2: 0, 16: 1.5, 32: 1.5, 64: 1.5, 128: 2}).only_if(has_sizes),
        Choice("ftl.placement", {1: 0, 0: 0.7} if maps_pages else {0: 0}, {0: "static", 1: "dynamic"}).only_if(writes),
        Choice("ftl.gc_paced", {1: 0, 0: 1}, {0: False, 1: True}).only_if(writes and may_collect and maps_pages),
        aged,
        # The programs that the write cache holds for each die.
        cache_choice(Choice("cache_programs", {3: 0, 12: 1, 1.5: 1, 0: 1}).only_if(writes), pins),
        _read_policy(writes, pins),
    ]


def _with_channels_times(factor: float, values: Values) -> Values:
    """The same dies on fewer and faster channels, or on more and slower ones."""
    counts, before = np.array(list(CHANNEL_COSTS), float), values["geometry.channels"]
    after = counts[np.abs(np.log(counts / (before * factor))).argmin(1), None]
    # An exponent of 1 would keep the total bandwidth, and 0 that of each channel. Either may be what the data fix.
    return {"geometry.channels": after, "channel.bandwidth": values["channel.bandwidth"] * (after / before) ** 0.75}


def flash_space(points: Sequence[Point], pins: Mapping[str, Any], capacity_bytes: int | None, is_sata: bool) -> Space:
    loads = [point.load for point in points]
    read_us = evidence.lone_latency_us(points, "read") or _USUAL_READ_US
    write_us = evidence.lone_latency_us(points, "write") or read_us / 4
    variables, choices = controller_parts(points, is_sata, read_us / 8, min(write_us / 2, read_us))
    read_sizes = {load.bs_bytes <= PARTIAL_READ_BYTES for load in loads if load.read_share}
    streams = any(load.read_share and not load.random for load in loads)
    variables += [
        Variable("dies", "number", 32, 0.9, limits=(1, 1024)),
        Variable("channel.bandwidth", "us-per-byte", 1 / (400 if is_sata else 800), 0.7),
        Variable("timing.read", "us", read_us * 0.65, 0.5),
        optional(Variable("timing.partial_read", "us", read_us * 0.5, 0.7), len(read_sizes) > 1),
        Variable("timing.program", "us", 600, 1),
        Variable("timing.variation", "number", 0.1, 1.2, limits=(0.01, 1)),
        optional(Variable("cache.read_ahead", "bytes", 256 * KIB, 1.5), streams),
        Variable("ftl.overprovisioning", "number", 0.12, 0.8, limits=(0.04, 2)),
    ]
    has_steady_loads = any(load.state == "steady" for load in loads)
    builder = FlashBuilder(pins, capacity_bytes, usual_capacity_bytes(points), has_steady_loads)
    return Space(
        variables,
        choices + _choices(loads, pins),
        flash_queues.estimate,
        builder.complete,
        builder.round_counts,
        integers=("dies",),
        needing_runs=("cache_programs", "ftl.gc_paced"),
        regroupings=tuple(partial(_with_channels_times, factor) for factor in _CHANNEL_FACTORS),
        decided_by=_DECIDED_BY,
    )
