"""Pins: values that the user or a data sheet gives, and that a fit must keep. They are checked before it begins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ssdtwin.common.errors import check_choice, option_error
from ssdtwin.common.settings import dotted, validate, with_limits_lifted
from ssdtwin.common.units import GIB, KIB, size_option
from ssdtwin.device_models.profiles import PROFILE_FORMAT, SCHEMAS
from ssdtwin.validation.calibrate import evidence
from ssdtwin.validation.calibrate.controller_space import fits_sata
from ssdtwin.validation.calibrate.options import CalibrateOptions
from ssdtwin.validation.readers.points import Point

# For each kind, values for the keys that a profile must have, so that the pins can be checked alone.
_REQUIRED: dict[str, dict[str, Any]] = {
    "flash": {"geometry": {"channels": 1, "blocks": 1, "pages": 1, "page_size": 512}, "ftl": {"overprovisioning": 1}},
    "in-place": {"capacity": GIB, "media": {"channels": 1}},
    "disk": {
        "capacity": GIB,
        "platter": {"rpm": 7200, "outer_rate": "1MB/s"},
        "seek": {"track": 0, "average": 0, "full": 0},
    },
}
_CHANNEL_KEYS = {"flash": "geometry.channels", "in-place": "media.channels"}
# A drive whose small random reads are faster than this is taken to write in place, since flash is slower.
_SLOWEST_IN_PLACE_US = 20
# A drive is taken for a disk if those reads are this slow, and stay under this rate at any depth.
_FASTEST_DISK_US, _MOST_DISK_IOPS = 2500, 1000
_SMALL_BYTES = 64 * KIB


@dataclass(frozen=True)
class Known:
    """`pins` has dotted keys of a profile, with None for a limit that is lifted."""

    kind: str
    capacity_bytes: int | None
    pins: Mapping[str, Any]


def likely_kind(points: Sequence[Point]) -> str:
    small = [point for point in points if point.load.random and point.load.bs_bytes <= _SMALL_BYTES]
    read_us = evidence.lone_latency_us(small, "read")
    if small and evidence.peak_iops(small, "read" if read_us else None) < _MOST_DISK_IOPS:
        return "disk" if (read_us or _FASTEST_DISK_US) >= _FASTEST_DISK_US else "flash"
    return "in-place" if read_us and read_us < _SLOWEST_IN_PLACE_US else "flash"


def _either(option: str, value: Any, key: str, pins: dict[str, Any]) -> Any:
    if value is not None and key in pins:
        raise option_error(option, f"says the same as --set {key}; give one of them")
    return pins.pop(key, value)


def _checked(kind: str, pins: dict[str, Any]) -> dict[str, Any]:
    for key, value in pins.items():
        if key == "format" or (key.startswith("calibration.") and key != "calibration.source"):
            raise option_error("--set", "is for calibrate to write; leave it out", value=key)
        if callable(value):
            raise option_error(
                "--set", "a profile holds no code; give the function when you run the profile", value=key
            )
    validate(SCHEMAS[kind], {"format": PROFILE_FORMAT, "kind": kind} | _REQUIRED[kind], f"a {kind} drive", pins)
    plain = {key: value.tolist() if hasattr(value, "tolist") else value for key, value in pins.items()}
    return with_limits_lifted(SCHEMAS[kind], plain)


def known_of(points: Sequence[Point], stated: Mapping[str, Any], options: CalibrateOptions) -> Known:
    """Options take precedence over what a data sheet has `stated`."""
    pins = dotted(options.overrides or {})
    kind = _either("--kind", options.kind, "kind", pins) or ("disk" if "rpm" in stated else likely_kind(points))
    check_choice("--kind", kind, _REQUIRED)
    capacity = _either("--capacity", options.capacity, "capacity", pins)
    capacity_bytes = size_option(
        "--capacity", stated.get("capacity") if capacity is None else capacity, GIB // 16, 2**47
    )
    if capacity_bytes and "geometry.blocks" in pins:
        raise option_error("--set", "follows from the capacity; give one of them", value="geometry.blocks")
    interface = _either("--interface", options.interface, "host.interface", pins) or stated.get("interface")
    if interface is not None:
        pins["host.interface"] = check_choice("--interface", interface, ("sata", "nvme"))
        if interface == "sata" and not fits_sata(points):
            raise option_error(
                "--interface", "the measurements are faster than SATA can carry; check them, or use nvme"
            )
    if options.channels is not None:
        if kind not in _CHANNEL_KEYS:
            raise option_error("--channels", "a hard disk has none; leave it out, or add --kind flash")
        pins[_CHANNEL_KEYS[kind]] = _either("--channels", options.channels, _CHANNEL_KEYS[kind], pins)
    if (state := _either("--state", options.state, "state", pins)) is not None:
        if kind != "flash":
            raise option_error("--state", f"only flash ages, and this was taken for a {kind} drive; leave it out")
        pins["state"] = check_choice("--state", state, ("filled", "steady"))
    if "rpm" in stated and kind == "disk":
        pins.setdefault("platter.rpm", stated["rpm"])
    return Known(kind, capacity_bytes, _checked(kind, pins))
