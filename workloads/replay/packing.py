"""Bringing addresses that lie past a drive's capacity within it.

A trace often spans more than the drive holds, but touches little of that. Wrapping or scaling its offsets makes
distinct addresses collide, which invents overwrites. Packing instead collects the ranges that the trace touches, and
shortens the gaps between them; workloads/csrc/address_map.h has a picture.

This module chooses the step by which ranges may move. A longer step keeps more of the trace's layout but wastes more
space, so the steps are tried from long to short: whole stripes that are also whole MiB, then whole stripes, which still
keep each address on its die, then pages, and last less than a page for ranges that are shorter than one.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from ssdtwin.common.errors import InputError
from ssdtwin.common.native import Job, call, ffi, lib, owned
from ssdtwin.common.units import MIB, format_size
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.schemas.disk import DiskProfile
from ssdtwin.device_models.schemas.flash import FlashProfile
from ssdtwin.device_models.schemas.in_place import InPlaceProfile
from ssdtwin.device_models.schemas.raid import RaidProfile
from ssdtwin.device_models.schemas.zoned import ZonedProfile
from ssdtwin.workloads.replay.pacing import AddressMap, OpenPass

PAST_CAPACITY = ("pack", "wrap", "scale", "refuse")

_BLOCK_BYTES: int = lib.RANGE_BLOCK_BYTES
_READS, _WRITES, _DISCARDS = (1 << op for op in (lib.OP_READ, lib.OP_WRITE, lib.OP_DISCARD))
# Steps of whole MiB are used only if they move at most this many times as many ranges as steps of a stripe would.
_PRICE_OF_ALIGNMENT = 1.1
_OR_ALLOW_COLLISIONS = ", or let addresses meet with --past-capacity wrap or --past-capacity scale"


def page_bytes_of(profile: Profile) -> int:
    """The largest page or mapping unit of any of the profile's drives."""
    sizes_bytes = [_BLOCK_BYTES]
    for each in profile.drives:
        if isinstance(each, FlashProfile):
            sizes_bytes += [each.geometry.page_bytes, each.ftl.unit_bytes or 0]
        elif isinstance(each, ZonedProfile):
            sizes_bytes.append(each.geometry.page_bytes)
        elif isinstance(each, InPlaceProfile):
            sizes_bytes.append(each.media.unit_bytes)
    return max(sizes_bytes)


def _stripe_bytes(profile: Profile) -> int:
    """Addresses that are this far apart lie on the same drive of an array, and on the same die and plane."""
    drive = profile.settings
    if isinstance(drive, RaidProfile):
        return math.lcm(drive.chunk_bytes, *map(_stripe_bytes, profile.members)) * len(profile.members)
    if isinstance(drive, InPlaceProfile):
        return drive.media.unit_bytes * drive.media.channels * drive.media.dies
    if not isinstance(drive, FlashProfile):
        return _BLOCK_BYTES
    shape = drive.geometry
    # Where whole blocks are mapped, a write's cost depends on its place within one.
    pages = 1 if drive.ftl.mapping == "page" else shape.pages
    turn_bytes = math.lcm(drive.striping.chunk_bytes or 1, drive.ftl.unit_bytes or 1, pages * shape.page_bytes)
    return turn_bytes * shape.channels * shape.packages * shape.dies * shape.planes


class DriveSpace(NamedTuple):
    """What packing must know of a drive. The defaults are for a physical one, whose insides are unknown."""

    capacity_bytes: int | None
    remedy: str = "choose a larger drive"
    stripe_bytes: int = MIB
    page_bytes: int = _BLOCK_BYTES
    seeks: bool = False

    @classmethod
    def of(cls, profile: Profile) -> "DriveSpace":
        return cls(
            profile.capacity_bytes,
            stripe_bytes=math.lcm(_stripe_bytes(profile), _BLOCK_BYTES),
            page_bytes=page_bytes_of(profile),
            seeks=any(isinstance(each, DiskProfile) for each in profile.drives),
        )


@contextmanager
def _touched(traces: Sequence[OpenPass], op_bits: int, job: Job) -> Iterator[Any]:
    job.begin("Finding the addresses in use")
    with owned(ffi.new("range_set *"), lib.range_set_free) as ranges:
        for open_pass in traces:
            with ExitStack() as stack:
                call(lib.range_set_add_trace, ranges, open_pass(0, stack).pointer, op_bits)
        yield ranges


def _packed(ranges: Any, room: DriveSpace, capacity_bytes: int) -> AddressMap | None:
    """In the longest steps that fit, or None if none do."""
    moves = ffi.new("address_move[]", ranges.count + 1)

    def pack(step_bytes: int, has_short_steps: bool = False) -> Any:
        # A stripe may be larger than the drive, and then only has to be too large to move by.
        rule = [capacity_bytes, min(step_bytes, 2**62), has_short_steps, room.seeks]
        return lib.pack_ranges(ranges, ffi.new("packing_rule *", rule), moves)

    most_moved = _PRICE_OF_ALIGNMENT * pack(room.stripe_bytes).moved_ranges
    outcome = pack(math.lcm(room.stripe_bytes, MIB))
    if not outcome.move_count or outcome.moved_ranges > most_moved:
        outcome = pack(room.stripe_bytes)
    keeps_dies = outcome.move_count > 0
    for has_short_steps in (False, True):
        outcome = outcome if outcome.move_count else pack(room.page_bytes, has_short_steps)
    if not outcome.move_count:
        return None
    return AddressMap(moves=moves, move_count=outcome.move_count, capacity_bytes=capacity_bytes, keeps_dies=keeps_dies)


def _footprint_text(ranges: Any, capacity_bytes: int) -> str:
    touched_bytes = lib.range_set_bytes(ranges)
    words = f"the requests touch {format_size(touched_bytes)}"
    if ranges.closed_gap_bytes:
        words += f" (with gaps of up to {format_size(ranges.closed_gap_bytes)}, since the ranges are so many)"
    how = "more than" if touched_bytes > capacity_bytes else "which cannot keep its alignment within"
    return f"{words}, {how} the capacity of {format_size(capacity_bytes)}"


def pack_addresses(
    traces: Sequence[OpenPass],
    room: DriveSpace,
    job: Job,
    *,
    has_discards: bool,
    reads_only: bool = False,
    or_else: str = "",
) -> AddressMap:
    """Reads the traces once, or twice if there is room only for what they read and write.

    `or_else` ends the refusal of traces that do not fit.
    """
    capacity_bytes = (room.capacity_bytes or 0) // _BLOCK_BYTES * _BLOCK_BYTES
    if has_discards and not reads_only:
        with _touched(traces, _READS | _WRITES | _DISCARDS, job) as ranges:
            if found := _packed(ranges, room, capacity_bytes):
                return found
    with _touched(traces, _READS if reads_only else _READS | _WRITES, job) as ranges:
        if found := _packed(ranges, room, capacity_bytes):
            return found
        raise InputError(
            f"{_footprint_text(ranges, capacity_bytes)}; {room.remedy}, or take a part of the trace with "
            f"--only-device or --end{or_else}",
            code="past-capacity",
        )


def fit_addresses(
    traces: Sequence[OpenPass],
    span_bytes: int,
    room: DriveSpace,
    past_capacity: str,
    job: Job,
    *,
    has_discards: bool,
    reads_only: bool,
) -> AddressMap:
    """Wrapping needs no map, because the driver does it to whatever is left past the capacity."""
    if not room.capacity_bytes or span_bytes <= room.capacity_bytes or past_capacity == "wrap":
        return AddressMap()
    if past_capacity == "scale":
        return AddressMap(scale=max(room.capacity_bytes - MIB, 0) / span_bytes)
    if past_capacity == "refuse":
        raise InputError(
            f"the requests reach {format_size(span_bytes)}, past the capacity of "
            f"{format_size(room.capacity_bytes)}; {room.remedy}, or another --past-capacity",
            code="past-capacity",
            option="--past-capacity",
        )
    return pack_addresses(
        traces, room, job, has_discards=has_discards, reads_only=reads_only, or_else=_OR_ALLOW_COLLISIONS
    )
