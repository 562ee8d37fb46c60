"""What a fit may choose for a flash drive, or for one that writes in place, and the profile that follows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssdtwin.common.units import KIB, MIB, divide_up, parse_size
from ssdtwin.validation.fitting import evidence, flash_queues
from ssdtwin.validation.fitting.controller_space import controller_parts, optional, other_engines, with_pins
from ssdtwin.validation.fitting.flash_queues import (
    AGED_BY_WRITES,
    ALWAYS_AGED,
    ERASE_SHARE,
    IN_ORDER,
    NEVER_AGED,
    PARTIAL_READ_BYTES,
    READS_FIRST,
    SUSPEND_US,
    SUSPENDING,
)
from ssdtwin.validation.fitting.space import Choice, Knob, Space, Values, plain_settings, size_text
from ssdtwin.validation.results.points import Point

_USUAL_CAPACITY_BYTES = 512 * 10**9
# Ageing takes about a second for each gigabyte of a die.
_USUAL_AGED_DIE_BYTES = 2 * 10**9
_PAGES = 256
# With fewer units in a block, collection would find emptier victims than on the whole drive.
_REDUCED_BLOCKS, _REDUCED_BLOCK_UNITS = 96, 256
# Enough that the search's runs never use up the spare area.
_REDUCED_BYTES = 32 * 10**9
# What a die cannot use for data: its erased block, and half of its open one.
_RESERVED_BLOCKS = 1.5
_CHANNEL_COSTS = {8: 0, 4: 0.3, 16: 0.6, 2: 1, 1: 1.5, 10: 1.5, 12: 1.5, 6: 1.5, 32: 1.5, 3: 2, 5: 2}
_IN_PLACE_KEYS = {
    "geometry.channels": "media.channels",
    "geometry.dies": "media.dies",
    "geometry.page_size": "media.unit_size",
    "timing.read": "media.read",
    "timing.program": "media.write",
}


@dataclass(frozen=True)
class _Builder:
    """Makes profiles. `capacity_bytes` is None if nobody has said."""

    parts: tuple[Knob | Choice, ...]
    pins: Mapping[str, Any]
    capacity_bytes: int | None
    least_bytes: int
    has_steady_loads: bool

    def _pinned_dies(self) -> int:
        return int(self.pins.get("geometry.packages", 1) * self.pins.get("geometry.dies", 1))

    def tidy(self, values: Values) -> Values:
        step = values["geometry.channels"] * self._pinned_dies()
        all_pinned = {"geometry.packages", "geometry.dies"} <= set(self.pins)
        return {"dies": step * (1 if all_pinned else np.maximum(np.round(values["dies"] / step), 1))}

    def _common(self, values: Mapping[str, float]) -> dict[str, Any]:
        free_key = "geometry.packages" if "geometry.dies" in self.pins else "geometry.dies"
        count = round(values["dies"] / values["geometry.channels"] / self._pinned_dies())
        return plain_settings(self.parts, values) | {free_key: count}

    def flash(self, values: Mapping[str, float], is_reduced: bool) -> dict[str, Any]:
        page_bytes, planes, dies = (round(values[key]) for key in ("geometry.page_size", "geometry.planes", "dies"))
        ages = self.has_steady_loads or values["aged"] != NEVER_AGED
        usual_bytes = dies * _USUAL_AGED_DIE_BYTES if ages else max(_USUAL_CAPACITY_BYTES, self.least_bytes)
        pages, spare = self.pins.get("geometry.pages", _PAGES), values["ftl.overprovisioning"]
        flash_bytes = math.ceil((self.capacity_bytes or usual_bytes) * (1 + spare))
        blocks = self.pins.get("geometry.blocks", divide_up(flash_bytes, dies * planes * pages * page_bytes))
        erase = Knob("timing.erase", "us", ERASE_SHARE * pages * values["timing.program"])
        settings = self._common(values) | {
            "state": "steady" if values["aged"] == ALWAYS_AGED else "filled",
            "calibration.aged_by_writes": values["aged"] == AGED_BY_WRITES or None,
            "geometry.blocks": blocks,
            "geometry.pages": pages,
            "timing.erase": erase.setting(erase.typical),
            "flash.multi_plane": planes > 1,
            "ftl.mapping_unit": size_text(min(round(values["ftl.mapping_unit"]), page_bytes)),
            "striping.chunk_size": size_text(max(round(values["striping.chunk_size"]), page_bytes)),
            "ftl.gc_paced": True,
        }
        if values["cached"]:
            # The choice counts the programs that the cache holds for each die.
            cache_bytes = round(values["cached"] * max(dies, 4)) * planes * page_bytes
            settings["cache.size"] = size_text(divide_up(cache_bytes, MIB // 4) * MIB // 4)
        if values["reads_first"] == SUSPENDING:
            settings |= {"flash.suspension": "program-and-erase", "timing.suspend": f"{SUSPEND_US:g}us"}
        else:
            settings["flash.read_priority"] = values["reads_first"] == READS_FIRST
        settings |= self.pins
        if is_reduced and not ages:
            settings["geometry.blocks"] = min(
                blocks, max(_REDUCED_BYTES // (dies * planes * pages * page_bytes), _REDUCED_BLOCKS)
            )
        elif is_reduced and blocks > _REDUCED_BLOCKS:
            unit_bytes = parse_size(settings["ftl.mapping_unit"] or page_bytes)
            fewer_pages = min(max(_REDUCED_BLOCK_UNITS * unit_bytes // (planes * page_bytes), 8), pages)
            erase = erase.pinned_to(settings["timing.erase"])
            settings |= {
                "geometry.blocks": _REDUCED_BLOCKS,
                "geometry.pages": fewer_pages,
                "timing.erase": erase.setting(erase.typical * fewer_pages / pages),
                "ftl.overprovisioning": (1 + spare)
                * (1 - _RESERVED_BLOCKS / blocks)
                / (1 - _RESERVED_BLOCKS / _REDUCED_BLOCKS)
                - 1,
            }
        return settings

    def in_place(self, values: Mapping[str, float], _is_reduced: bool) -> dict[str, Any]:
        capacity_bytes = self.capacity_bytes or max(_USUAL_CAPACITY_BYTES, self.least_bytes)
        kept = {
            _IN_PLACE_KEYS.get(key, key): value
            for key, value in self._common(values).items()
            if key in _IN_PLACE_KEYS or key.startswith(("host.", "firmware.", "channel.", "cache."))
        }
        pins = {_IN_PLACE_KEYS.get(key, key): value for key, value in self.pins.items()}
        return kept | {"capacity": f"{capacity_bytes / 1e9:.10g}GB"} | pins


def _flash_choices(points: Sequence[Point], pins: Mapping[str, Any]) -> list[Choice]:
    loads = [point.load for point in points]
    writes = [load for load in loads if load.read_share < 1]
    has_sizes = len({load.bs_bytes for load in loads}) > 1
    may_be_aged = any(load.random and load.state is None for load in writes) and not all(load.random for load in writes)
    aged = Choice("aged", {NEVER_AGED: 0, AGED_BY_WRITES: 3, ALWAYS_AGED: 4}).only_if(may_be_aged)
    if {load.state for load in writes if load.random} == {"steady"}:
        aged = Choice(aged.key, {AGED_BY_WRITES: 0})
    cached = Choice("cached", {3: 0, 12: 1, 1.5: 1, 0: 1}).only_if(writes)
    policy = Choice("reads_first", {READS_FIRST: 0, IN_ORDER: 0.3, SUSPENDING: 0.3}).only_if(
        any(load.read_share for load in writes)
    )
    if "state" in pins:
        aged = Choice(aged.key, {ALWAYS_AGED if pins["state"] == "steady" else NEVER_AGED: 0}, pinned=True)
    if "cache.size" in pins:
        cached = Choice(cached.key, {float(parse_size(pins["cache.size"]) > 0): 0}, pinned=True)
    if {"flash.suspension", "flash.read_priority"} & set(pins):
        suspends = pins.get("flash.suspension", "none") != "none"
        policy = Choice(
            policy.key, {SUSPENDING if suspends else float(pins.get("flash.read_priority", True)): 0}, pinned=True
        )

    def sizes(key: str, costs: dict[int, float]) -> Choice:
        return Choice(key, {kib * KIB: cost for kib, cost in costs.items()}, is_size=True)

    return [
        Choice("geometry.channels", _CHANNEL_COSTS),
        sizes("geometry.page_size", {16: 0, 8: 0.7, 4: 1, 32: 1.5, 2: 3}).only_if(has_sizes or writes),
        Choice("geometry.planes", {1: 0, 2: 0.3, 4: 0.3}).only_if(writes and pins.get("flash.multi_plane", True)),
        # A unit or a chunk at the far end of its range stands for the page.
        sizes("ftl.mapping_unit", {4: 0, 1024: 1.5}).only_if(writes),
        sizes("striping.chunk_size", {2: 0, 16: 1.5, 32: 1.5, 64: 1.5, 128: 2}).only_if(has_sizes),
        Choice("ftl.placement", {1: 0, 0: 0.7}, {0: "static", 1: "dynamic"}).only_if(writes),
        aged,
        cached,
        policy,
    ]


def _in_place_choices() -> list[Choice]:
    absent = ("ftl.placement", "striping.chunk_size", "aged", "cached", "reads_first")
    return [
        Choice("geometry.channels", _CHANNEL_COSTS),
        Choice("geometry.page_size", {4 * KIB: 0}, is_size=True),
        Choice("geometry.planes", {1: 0}),
        Choice("ftl.mapping_unit", {MIB: 0}, is_size=True),
        *(Choice(key, {0: 0}) for key in absent),
    ]


def flash_space(
    points: Sequence[Point], pins: Mapping[str, Any], capacity_bytes: int | None, is_sata: bool, in_place: bool
) -> Space:
    if in_place:
        pins = {
            next((old for old, new in _IN_PLACE_KEYS.items() if new == key), key): value for key, value in pins.items()
        }
    loads = [point.load for point in points]
    read_us = evidence.lone_latency_us(points, "read") or (10 if in_place else 90)
    write_us = evidence.lone_latency_us(points, "write") or (read_us if in_place else read_us / 4)
    knobs, choices = controller_parts(
        points, pins, is_sata, read_us / 8, min(write_us / (8 if in_place else 2), read_us)
    )
    read_sizes = {load.bs_bytes <= PARTIAL_READ_BYTES for load in loads if load.read_share}
    streams = any(load.read_share and not load.random for load in loads)
    knobs += [
        Knob("dies", "number", 8 if in_place else 32, 0.9, limits=(1, 1024)),
        Knob("channel.bandwidth", "us-per-byte", 1 / (3000 if in_place else 400 if is_sata else 800), 0.7),
        Knob("timing.read", "us", read_us * 0.65, 0.5),
        optional(Knob("timing.partial_read", "us", read_us * 0.5, 0.7), len(read_sizes) > 1 and not in_place),
        Knob("timing.program", "us", write_us * 0.65 if in_place else 600, 0.5 if in_place else 1),
        Knob("timing.variation", "number", 0 if in_place else 0.1, 1.2, limits=(0.01, 1)),
        optional(Knob("cache.read_ahead", "bytes", 256 * KIB, 1.5), streams),
        Knob("ftl.overprovisioning", "number", 0.12, 0.8, limits=(0.04, 2)),
    ]
    choices += _in_place_choices() if in_place else _flash_choices(points, pins)
    pinned_knobs, pinned_choices = with_pins(knobs, pins), with_pins(choices, pins)
    builder = _Builder(
        (*pinned_knobs, *pinned_choices),
        {**pins, "geometry.packages": 1} if in_place and "geometry.dies" in pins else pins,
        capacity_bytes,
        max(load.region_bytes or 0 for load in loads),
        any(load.state == "steady" for load in loads),
    )
    decided_by = {
        "geometry.dies": "dies",
        "geometry.packages": "dies",
        "cache.size": "cached",
        "state": "aged",
        "flash.multi_plane": "geometry.planes",
        "flash.read_priority": "reads_first",
        "flash.suspension": "reads_first",
    }
    return Space(
        pinned_knobs,
        pinned_choices,
        other_engines(points),
        flash_queues.estimate,
        builder.in_place if in_place else builder.flash,
        builder.tidy,
        ("dies",),
        ("cached",),
        {new: decided_by.get(old, old) for old, new in _IN_PLACE_KEYS.items()} if in_place else decided_by,
    )
