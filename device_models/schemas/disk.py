"""The profile of a hard disk."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from ssdtwin.common.errors import option_error
from ssdtwin.common.settings import RATE, Section, size_within
from ssdtwin.common.units import MIB
from ssdtwin.device_models.schemas.base import DriveProfile, Rate, Time, Unused


class Platter(Section):
    rpm: float = Field(ge=600, le=60_000, description="The platter's speed, in revolutions a minute")
    outer_bytes_per_s: Annotated[int, RATE] = Field(
        alias="outer_rate", description="The transfer rate on the outermost track, which holds the first address"
    )
    inner_bytes_per_s: Rate = Field(
        default=None,
        alias="inner_rate",
        description="The transfer rate on the innermost track; by default `platter.outer_rate`",
    )


class Seek(Section):
    track_ns: Time = Field(alias="track", description="The seek time from one track to the next")
    average_ns: Time = Field(
        alias="average",
        description="The mean seek time between two random tracks, which sets how seek time grows with distance",
    )
    full_ns: Time = Field(alias="full", description="The seek time from the outermost track to the innermost")
    write_ns: Time = Field(
        default=0, alias="write", description="Time added to a seek before a write, for the head to settle"
    )
    order: Literal["shortest-access", "shortest-seek", "fifo"] = Field(
        default="shortest-access",
        description="How the disk picks the next waiting command; access time is seek plus rotation",
    )


class DiskProfile(DriveProfile):
    capacity_bytes: Annotated[int, size_within(MIB, 2**47)] = Field(
        alias="capacity", description="The disk's capacity, up to 128 TiB"
    )
    platter: Platter
    seek: Seek

    def check(self) -> None:
        super().check()
        if not self.seek.track_ns < self.seek.average_ns < self.seek.full_ns:
            raise option_error("seek.average", "must lie between seek.track and seek.full; it leaves out rotation")
        if (self.platter.inner_bytes_per_s or 0) > self.platter.outer_bytes_per_s:
            raise option_error("platter.inner_rate", "inner tracks are shorter, so make it at most platter.outer_rate")
        if 0 < self.cache.size_bytes < 4096:
            raise option_error("cache.size", 'is under 4 KiB; write it like "16MiB"')

    def unused(self) -> Iterator[Unused]:
        yield from super().unused()
        for key in ("firmware.merge", "firmware.merge_bandwidth"):
            yield Unused(key, "kind", "a disk writes whole sectors, so leave it out")

    def native_values(self) -> dict[str, Any]:
        values = super().native_values()
        values["capacity_bytes"] -= self.capacity_bytes % 512
        values["platter"]["inner_bytes_per_s"] = self.platter.inner_bytes_per_s or self.platter.outer_bytes_per_s
        return values
