"""The profile of a RAID-0 array."""

from typing import Annotated, Any

from pydantic import Field

from ssdtwin.common.errors import option_error
from ssdtwin.common.settings import size_within
from ssdtwin.common.units import GIB
from ssdtwin.device_models.schemas.base import AnyProfile

MAX_DRIVES = 256


class RaidProfile(AnyProfile):
    members: list[str] = Field(
        min_length=1,
        max_length=MAX_DRIVES,
        description="The array's drives: catalogue names, or paths of profiles relative to this file's folder",
    )
    copies: int = Field(
        default=1,
        ge=1,
        le=MAX_DRIVES,
        description="How many times the list of `members` is repeated, up to 256 drives in all",
    )
    chunk_bytes: Annotated[int, size_within(512, GIB)] = Field(
        default="512KiB",
        validate_default=True,
        alias="chunk_size",
        description="Consecutive bytes that go to one member before the next",
    )
    member: dict[str, Any] = Field(
        default={}, description="Keys to change in every member's profile, such as `member.cache.size`"
    )

    def check(self) -> None:
        if self.chunk_bytes % 512:
            raise option_error("chunk_size", 'is not a multiple of 512 bytes; write it like "64KiB"')
