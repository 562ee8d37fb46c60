"""What a fit may choose for a drive that writes in place, and the profile that follows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ssdtwin.common.units import KIB
from ssdtwin.validation.calibrate import evidence, flash_queues
from ssdtwin.validation.calibrate.controller_space import controller_parts
from ssdtwin.validation.calibrate.evidence import Array, LoadArrays
from ssdtwin.validation.calibrate.flash_profile import usual_capacity_bytes
from ssdtwin.validation.calibrate.flash_space import CHANNEL_COSTS
from ssdtwin.validation.calibrate.space import Choice, Settings, Space, Values, Variable, capacity_text
from ssdtwin.validation.readers.points import Point

# The estimate is that of flash, with these keys renamed and the mechanisms that only flash has switched off.
_AS_FLASH = {
    "geometry.channels": "media.channels",
    "geometry.page_size": "media.unit_size",
    "ftl.mapping_unit": "media.unit_size",
    "timing.read": "media.read",
    "timing.program": "media.write",
}
_ONES = ("geometry.planes", "ftl.overprovisioning", "ftl.gc_paced")
_ZEROS = (
    "timing.partial_read",
    "timing.variation",
    "cache.read_ahead",
    "ftl.placement",
    "striping.chunk_size",
    "aged",
    "cache_programs",
    "reads_first",
)
_FIXED = dict.fromkeys(_ONES, np.ones((1, 1))) | dict.fromkeys(_ZEROS, np.zeros((1, 1)))
_USUAL_LATENCY_US = 10


def _estimate(values: Values, loads: LoadArrays) -> Array:
    return flash_queues.estimate({**values, **_FIXED, **{key: values[own] for key, own in _AS_FLASH.items()}}, loads)


def in_place_space(
    points: Sequence[Point], pins: Mapping[str, Any], capacity_bytes: int | None, is_sata: bool
) -> Space:
    read_us = evidence.lone_latency_us(points, "read") or _USUAL_LATENCY_US
    write_us = evidence.lone_latency_us(points, "write") or read_us
    variables, choices = controller_parts(points, is_sata, read_us / 8, min(write_us / 8, read_us))
    variables += [
        Variable("dies", "number", 8, 0.9, limits=(1, 1024)),
        Variable("channel.bandwidth", "us-per-byte", 1 / 3000, 0.7),
        Variable("media.read", "us", read_us * 0.65, 0.5),
        Variable("media.write", "us", write_us * 0.65, 0.5),
    ]
    choices += [Choice("media.channels", CHANNEL_COSTS), Choice("media.unit_size", {4 * KIB: 0}, is_size=True)]
    capacity = capacity_text(capacity_bytes or usual_capacity_bytes(points))

    def round_counts(values: Values) -> Values:
        channels = values["media.channels"]
        return {"dies": channels * pins.get("media.dies", np.maximum(np.round(values["dies"] / channels), 1))}

    def complete(direct: Settings, values: Mapping[str, float], _is_reduced: bool) -> Settings:
        own = {"capacity": capacity, "media.dies": round(values["dies"] / values["media.channels"])}
        return direct | own | dict(pins)

    return Space(variables, choices, _estimate, complete, round_counts, ("dies",), decided_by={"media.dies": "dies"})
