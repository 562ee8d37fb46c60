"""The profile of a flash drive that follows from a candidate's values.

Timing shows the number of dies but not the size of a block, so blocks get a usual number of pages, and the capacity
gives the number of blocks. Filling and ageing a whole drive for every candidate would be too slow. So the search runs a
reduced drive, with the same dies and usable spare area but fewer blocks. The profile that is written has the full size.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssdtwin.common.units import KIB, divide_up, parse_size, parse_time_ns
from ssdtwin.validation.calibrate.flash_queues import (
    AGED_BY_WRITES,
    ALWAYS_AGED,
    ERASE_SHARE,
    NEVER_AGED,
    READS_FIRST,
    SUSPEND_US,
    SUSPENDING,
    UNPACED_BLOCK_UNITS,
)
from ssdtwin.validation.calibrate.space import Settings, Values, size_text, time_text
from ssdtwin.validation.readers.points import Point

_USUAL_CAPACITY_BYTES = 512 * 10**9
# Where the capacity is unknown, small dies keep the aged drive's tables small.
_USUAL_AGED_DIE_BYTES = 2 * 10**9
# Enough that the search's runs never use up the spare area.
_REDUCED_BYTES = 32 * 10**9
# With fewer units in a block, collection would find emptier victims than on the whole drive.
_REDUCED_BLOCKS, _REDUCED_BLOCK_UNITS = 96, 256
# What a die cannot use for data: its erased block, and half of its open one.
_RESERVED_BLOCKS = 1.5
# The pages in a block, where garbage collection is paced.
_PAGES = 256
# No collection showed in the measurements, so a drive that has rested must have erased blocks in hand.
_IDLE_FREE_SHARE = 0.05
# The write cache's size is rounded up to this, so that it reads well in the profile.
_CACHE_STEP_BYTES = 256 * KIB


def usual_capacity_bytes(points: Sequence[Point]) -> int:
    return max(_USUAL_CAPACITY_BYTES, *(point.load.region_bytes or 0 for point in points))


def _pages_for(units: int, unit_bytes: int, gang_bytes: int) -> int:
    return max(units * unit_bytes // gang_bytes, 8)


def _for_quick_ageing(settings: Mapping[str, Any], gang_bytes: int) -> dict[str, Any]:
    """Fewer and shorter blocks, with the same usable spare area and the same share of time for erasing."""
    blocks, pages = settings["geometry.blocks"], settings["geometry.pages"]
    unit_bytes = parse_size(settings["ftl.mapping_unit"] or settings["geometry.page_size"])
    fewer_pages = min(_pages_for(_REDUCED_BLOCK_UNITS, unit_bytes, gang_bytes), pages)
    usable = (1 + settings["ftl.overprovisioning"]) * (1 - _RESERVED_BLOCKS / blocks)
    return {
        "geometry.blocks": _REDUCED_BLOCKS,
        "geometry.pages": fewer_pages,
        "timing.erase": time_text(parse_time_ns(settings["timing.erase"]) / 1000 * fewer_pages / pages),
        "ftl.overprovisioning": usable / (1 - _RESERVED_BLOCKS / _REDUCED_BLOCKS) - 1,
    }


@dataclass(frozen=True)
class FlashBuilder:
    """`capacity_bytes` is None if it is not known."""

    pins: Mapping[str, Any]
    capacity_bytes: int | None
    usual_bytes: int
    has_steady_loads: bool

    def _pinned_dies(self) -> int:
        return int(self.pins.get("geometry.packages", 1) * self.pins.get("geometry.dies", 1))

    def round_counts(self, values: Values) -> Values:
        step = values["geometry.channels"] * self._pinned_dies()
        all_pinned = {"geometry.packages", "geometry.dies"} <= set(self.pins)
        return {"dies": step * (1 if all_pinned else np.maximum(np.round(values["dies"] / step), 1))}

    def complete(self, direct: Settings, values: Mapping[str, float], is_reduced: bool) -> Settings:
        page_bytes, planes, dies = (round(values[key]) for key in ("geometry.page_size", "geometry.planes", "dies"))
        ages = self.has_steady_loads or values["aged"] != NEVER_AGED
        capacity_bytes = self.capacity_bytes or (dies * _USUAL_AGED_DIE_BYTES if ages else self.usual_bytes)
        unit_bytes = min(round(values["ftl.mapping_unit"]), page_bytes)
        usual_pages = (
            _PAGES if values["ftl.gc_paced"] else _pages_for(UNPACED_BLOCK_UNITS, unit_bytes, planes * page_bytes)
        )
        pages = self.pins.get("geometry.pages", usual_pages)
        row_bytes = dies * planes * pages * page_bytes
        free_key = "geometry.packages" if "geometry.dies" in self.pins else "geometry.dies"
        settings: Settings = direct | {
            "state": {ALWAYS_AGED: "steady", AGED_BY_WRITES: "filled"}.get(round(values["aged"])),
            "calibration.aged_by_writes": values["aged"] == AGED_BY_WRITES or None,
            free_key: round(dies / values["geometry.channels"] / self._pinned_dies()),
            "geometry.blocks": divide_up(math.ceil(capacity_bytes * (1 + values["ftl.overprovisioning"])), row_bytes),
            "geometry.pages": pages,
            "timing.erase": time_text(ERASE_SHARE * pages * values["timing.program"]),
            "flash.multi_plane": planes > 1,
            "ftl.mapping_unit": size_text(unit_bytes),
            "striping.chunk_size": size_text(max(round(values["striping.chunk_size"]), page_bytes)),
        }
        if values["timing.partial_read"] >= values["timing.read"]:
            settings["timing.partial_read"] = None
        if self.pins.get("ftl.mapping", "page") != "page":
            settings["ftl.gc_paced"] = None
        elif not ages and "ftl.idle_free_blocks" not in self.pins:
            settings["ftl.idle_free_share"] = _IDLE_FREE_SHARE
        if values["cache_programs"]:
            cache_bytes = round(values["cache_programs"] * max(dies, 4)) * planes * page_bytes
            settings["cache.size"] = size_text(divide_up(cache_bytes, _CACHE_STEP_BYTES) * _CACHE_STEP_BYTES)
        if values["reads_first"] == SUSPENDING:
            settings |= {"flash.suspension": "program-and-erase", "timing.suspend": time_text(SUSPEND_US)}
        else:
            settings["flash.read_priority"] = values["reads_first"] == READS_FIRST
        settings |= self.pins
        if not is_reduced or settings["geometry.blocks"] <= _REDUCED_BLOCKS or "ftl.mapping" in self.pins:
            return settings
        if ages:
            return settings | _for_quick_ageing(settings, planes * page_bytes)
        return settings | {
            "geometry.blocks": min(settings["geometry.blocks"], max(_REDUCED_BYTES // row_bytes, _REDUCED_BLOCKS))
        }
