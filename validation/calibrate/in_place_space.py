"""What a fit may choose for a drive that writes in place, and the profile that follows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ssdtwin.common.units import KIB
from ssdtwin.validation.calibrate import evidence, flash_queues
from ssdtwin.validation.calibrate.controller_space import controller_parts, other_engines, with_pins
from ssdtwin.validation.calibrate.evidence import Array, LoadArrays
from ssdtwin.validation.calibrate.flash_profile import usual_capacity_bytes
from ssdtwin.validation.calibrate.flash_space import CHANNEL_COSTS
from ssdtwin.validation.calibrate.space import Choice, Knob, Space, Values, capacity_text, plain_settings
from ssdtwin.validation.readers.points import Point

# Its dies queue like those of flash that has these values, and none of the other mechanisms.
_AS_FLASH = {
    "geometry.channels": "media.channels",
    "geometry.page_size": "media.unit_size",
    "ftl.mapping_unit": "media.unit_size",
    "timing.read": "media.read",
    "timing.program": "media.write",
}
_ONES = ("geometry.planes", "ftl.overprovisioning", "ftl.gc_paced")
_ZEROS = ("timing.partial_read", "timing.variation", "cache.read_ahead", "ftl.placement", "striping.chunk_size")
_ZEROS_OF_CHOICES = ("aged", "cache_programs", "reads_first")
_USUAL_LATENCY_US = 10


def _estimate(values: Values, loads: LoadArrays) -> Array:
    fixed = dict.fromkeys(_ONES, np.ones((1, 1))) | dict.fromkeys(_ZEROS + _ZEROS_OF_CHOICES, np.zeros((1, 1)))
    return flash_queues.estimate({**values, **fixed, **{key: values[own] for key, own in _AS_FLASH.items()}}, loads)


def in_place_space(
    points: Sequence[Point], pins: Mapping[str, Any], capacity_bytes: int | None, is_sata: bool
) -> Space:
    read_us = evidence.lone_latency_us(points, "read") or _USUAL_LATENCY_US
    write_us = evidence.lone_latency_us(points, "write") or read_us
    knobs, choices = controller_parts(points, is_sata, read_us / 8, min(write_us / 8, read_us))
    knobs += [
        Knob("dies", "number", 8, 0.9, limits=(1, 1024)),
        Knob("channel.bandwidth", "us-per-byte", 1 / 3000, 0.7),
        Knob("media.read", "us", read_us * 0.65, 0.5),
        Knob("media.write", "us", write_us * 0.65, 0.5),
    ]
    choices += [Choice("media.channels", CHANNEL_COSTS), Choice("media.unit_size", {4 * KIB: 0}, is_size=True)]
    pinned_knobs, pinned_choices = with_pins(knobs, pins), with_pins(choices, pins)
    capacity = capacity_text(capacity_bytes or usual_capacity_bytes(points))

    def tidy(values: Values) -> Values:
        channels = values["media.channels"]
        return {"dies": channels * pins.get("media.dies", np.maximum(np.round(values["dies"] / channels), 1))}

    def settings(values: Mapping[str, float], _is_reduced: bool) -> dict[str, Any]:
        own = {"capacity": capacity, "media.dies": round(values["dies"] / values["media.channels"])}
        return plain_settings((*pinned_knobs, *pinned_choices), values) | own | dict(pins)

    return Space(
        pinned_knobs,
        pinned_choices,
        other_engines(points),
        _estimate,
        settings,
        tidy,
        ("dies",),
        decided_by={"media.dies": "dies"},
    )
