"""The drive of each point: its profile, held at one capacity if asked, and its price."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.settings import dotted
from ssdtwin.device_models.drive import has_long_run
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.schemas.flash import FlashProfile
from ssdtwin.device_models.starting_states import for_load, resting_like_others, some_rest_by_default
from ssdtwin.simulator.targets import PhysicalDrive, resolve_model, resolve_target


def _geometry_for_capacity(changed: Profile, varied: Mapping[str, Any], capacity_bytes: int) -> dict[str, int]:
    """The number of blocks that comes nearest to the capacity, or of pages if the blocks are varied."""
    drive = next(iter(changed.drives), None)
    if not isinstance(drive, FlashProfile) or any(each != drive for each in changed.drives):
        raise option_error(
            "--hold-capacity", f"{changed.name} is not a flash drive or an array of like ones; leave it out"
        )
    prefix = "member." * bool(changed.members)
    free = [name for name in ("blocks", "pages") if f"{prefix}geometry.{name}" not in varied]
    if not free:
        raise option_error(
            "--hold-capacity", "changes the blocks or the pages, and both are varied; vary one at a time"
        )
    exact = getattr(drive.geometry, free[0]) * capacity_bytes / (changed.capacity_bytes or 1)
    return {f"{prefix}geometry.{free[0]}": max(round(exact), 1)}


class Drives:
    """Loads each distinct drive once."""

    def __init__(self, overrides: Mapping[str, Any], hold_capacity: bool, needs_long_run: bool) -> None:
        self._needs_long_run = needs_long_run
        self._overrides, self._hold_capacity = dotted(overrides), hold_capacity
        self._loaded: dict[str, Profile | PhysicalDrive] = {}
        self.worst_capacity_error = 0.0
        self.had_capacity_to_hold = False
        self._all_rest = False

    def start_alike(self, devices: Sequence[Any]) -> None:
        """Call it first, with the drives that are compared. One that cannot be loaded is refused later."""
        loaded = []
        for device in devices if len(devices) > 1 else ():
            with suppress(InputError):
                loaded.append(self._load(device, None, {}))
        self._all_rest = some_rest_by_default(each for each in loaded if isinstance(each, Profile))

    def find(self, device: Any, state: Any, varied: Mapping[str, Any]) -> Profile | PhysicalDrive:
        key = repr((id(device) if isinstance(device, Profile) else device, state, varied))
        if key not in self._loaded:
            drive = self._load(device, state, varied)
            if self._all_rest and isinstance(drive, Profile):
                drive = resting_like_others(drive)
            if self._needs_long_run and isinstance(drive, Profile) and not has_long_run(for_load(drive, True)):
                drive = replace(drive, needs_long_run=True)
            self._loaded[key] = drive
        return self._loaded[key]

    def _load(self, device: Any, state: Any, varied: Mapping[str, Any]) -> Profile | PhysicalDrive:
        if not self._hold_capacity or not varied:
            return resolve_target(device, {**self._overrides, **varied}, state)
        base = self.find(device, state, {})
        if not isinstance(base, Profile) or not base.capacity_bytes:
            raise option_error("--hold-capacity", f"{base.name} has no geometry to change; leave it out")
        changed = resolve_model(device, {**self._overrides, **varied}, state)
        self.had_capacity_to_hold |= changed.capacity_bytes != base.capacity_bytes
        geometry = _geometry_for_capacity(changed, varied, base.capacity_bytes)
        held = resolve_model(device, {**self._overrides, **varied, **geometry}, state)
        error = abs((held.capacity_bytes or 0) / base.capacity_bytes - 1)
        self.worst_capacity_error = max(self.worst_capacity_error, error)
        return replace(held, capacity_held_by=next(iter(geometry)).rpartition(".")[2])


def price_of(drive: Profile | PhysicalDrive) -> float | None:
    """None for a drive that has been changed, which is no longer the one that was priced."""
    if not isinstance(drive, Profile) or not drive.settings:
        return None
    changed = {key.removeprefix("member.") for key in drive.overrides}
    if "price" not in changed and changed - {"copies", "state", "used", *(["chunk_size"] if drive.members else [])}:
        return None
    if drive.settings.price is not None or not drive.members:
        return drive.settings.price
    prices = [price_of(member) for member in drive.members]
    return None if None in prices else math.fsum(each or 0 for each in prices)
