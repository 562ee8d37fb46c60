"""Warnings for a run that leans on what a calibrated profile only assumes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ssdtwin.common.units import format_size
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.schemas.base import Fitted

# How far beyond the measured sizes and depths a run may go unremarked.
_MARGIN = 2
# Keys that decide the same thing, so that a change to one leans on the others.
_DIE_COUNT = ("geometry.channels", "geometry.packages", "geometry.dies")
_NEVER_FITTED = ("firmware.flush", "firmware.discard")


@dataclass(frozen=True)
class Demand:
    """What a run asked of a drive: the mean size of its `read`s and `write`s, and its mean requests outstanding.

    `random` is None if the pattern is not known. `uses` has keys that it is known to rely on.
    """

    sizes_bytes: dict[str, float]
    outstanding: float
    random: bool | None = None
    uses: tuple[str, ...] = ()


def _beyond_the_data(fitted: Fitted, demand: Demand) -> Iterator[str]:
    for op, size_bytes in demand.sizes_bytes.items():
        seen = {kind: each for kind, each in fitted.loads.items() if kind.endswith(op)}
        if not seen:
            yield f"no {op}s"
            continue
        if demand.random is not None and "rand" * demand.random + op not in seen:
            yield f"no {'random' if demand.random else 'sequential'} {op}s"
        least_bytes = min(each.least_bytes for each in seen.values())
        most_bytes = max(each.most_bytes for each in seen.values())
        if size_bytes > _MARGIN * most_bytes:
            yield f"no {op}s over {format_size(most_bytes)}"
        elif size_bytes < least_bytes / _MARGIN:
            yield f"no {op}s under {format_size(least_bytes)}"
        if demand.outstanding > _MARGIN * (deepest := max(each.outstanding for each in seen.values())):
            yield f"no {op}s at a depth over {deepest}"
    measured_ops = {kind.removeprefix("rand") for kind in fitted.loads}
    if len(demand.sizes_bytes) > 1 and measured_ops == {"read", "write"}:
        yield "no mix of reads and writes"


def leaning_notices(profile: Profile, demand: Demand) -> Iterator[str]:
    """For the calibrated drives in `profile`. A member of an array is taken to get its share of the depth."""
    parts = {part.name: part.settings.calibration for part in profile.walk() if part.settings}
    shared = replace(demand, outstanding=demand.outstanding / max(len(profile.drives), 1))
    changed = [key.removeprefix("member.") for key in profile.overrides]
    for name, fitted in parts.items():
        open_keys = {*fitted.assumed, *fitted.loose}
        if fitted.loads and (gaps := list(_beyond_the_data(fitted, shared))):
            yield f"{name} was calibrated on {' and '.join(gaps)}, so this result leans on assumed values"
        unset = [key for key in _NEVER_FITTED if fitted.loads and key not in fitted.pinned]
        if used := [key for key in demand.uses if key in (*open_keys, *unset) and key not in changed]:
            yield f"this result leans on {' and '.join(used)}, which the measurements of {name} did not fix"
        if unsure := [key for key in changed if open_keys & set(_DIE_COUNT if key in _DIE_COUNT else [key])]:
            yield (
                f"the measurements of {name} did not fix {' or '.join(unsure)}, so the effect of changing it shows "
                "how the model behaves, and perhaps not that drive"
            )
