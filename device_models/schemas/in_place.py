"""The profile of a drive that overwrites in place, as Optane does. It runs as flash that needs no erasing."""

from typing import Annotated, Any

from pydantic import Field

from ssdtwin.common.errors import option_error
from ssdtwin.common.settings import Section, size_within
from ssdtwin.common.units import MIB
from ssdtwin.device_models.schemas.base import Count, DriveProfile, State, Time
from ssdtwin.device_models.schemas.flash import Channel, FlashProfile

_UNITS_PER_BLOCK = 256
_MAX_UNITS = 2**32 - 3


class Media(Section):
    channels: Count = Field(description="Buses between the controller and the dies")
    dies: Count = Field(default=1, description="Dies on each channel; consecutive units go to consecutive dies")
    unit_bytes: Annotated[int, size_within(512, MIB)] = Field(
        default="4KiB",
        validate_default=True,
        alias="unit_size",
        description="The unit that a die reads or writes at a time",
    )
    read_ns: Time = Field(default=0, alias="read", description="A die's time to read one unit")
    write_ns: Time = Field(default=0, alias="write", description="A die's time to write one unit")


class InPlaceProfile(DriveProfile):
    state: State = Field(
        default="filled",
        description="What the drive holds at the start. Nothing ages, so every state but fresh means filled",
    )
    capacity_bytes: Annotated[int, size_within(MIB, 2**47)] = Field(
        alias="capacity", description="The drive's capacity, rounded down to a multiple of 256 units on each die"
    )
    media: Media
    channel: Channel = Field(default_factory=Channel)

    def _blocks_per_die(self) -> int:
        return self.capacity_bytes // (self.media.channels * self.media.dies * self.media.unit_bytes * _UNITS_PER_BLOCK)

    def check(self) -> None:
        super().check()
        if self.media.unit_bytes.bit_count() != 1:
            raise option_error("media.unit_size", 'is not a power of two; write it like "4KiB"')
        if self.media.channels * self.media.dies > 2**16:
            raise option_error("media.dies", "channels × dies is over the limit of 65,536; lower one of them")
        if not self._blocks_per_die():
            raise option_error("capacity", f"leaves a die fewer than {_UNITS_PER_BLOCK} units; raise it")
        if self.capacity_bytes // self.media.unit_bytes > _MAX_UNITS:
            raise option_error(
                "capacity", f"is over the limit of {_MAX_UNITS:,} units; lower it, or raise media.unit_size"
            )

    def native_values(self) -> dict[str, Any]:
        media = self.media
        geometry = {"channels": media.channels, "dies": media.dies, "page_size": media.unit_bytes}
        flash = FlashProfile.model_validate(
            {
                "format": 1,
                "kind": "flash",
                "geometry": geometry | {"blocks": self._blocks_per_die(), "pages": _UNITS_PER_BLOCK},
                "timing": {"read": f"{media.read_ns}ns", "program": f"{media.write_ns}ns"},
                "ftl": {"overprovisioning": 1},
            }
        )
        values = flash.native_values() | super().native_values()
        values["ftl"] |= {"mapping": "in-place", "overprovisioning": 0}
        return values
