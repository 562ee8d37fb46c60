"""What `calibrate` records in a profile that it wrote."""

from typing import Annotated, Literal, cast

from pydantic import Field

from ssdtwin.common.settings import Section, size_within
from ssdtwin.common.units import GIB

LoadKind = Literal["read", "randread", "write", "randwrite", "mix"]


def load_kind(op: str, random: bool) -> LoadKind:
    return cast(LoadKind, f"rand{op}" if random else op)


class MeasuredLoads(Section):
    least_bytes: Annotated[int, size_within(512, GIB)] = Field(alias="least")
    most_bytes: Annotated[int, size_within(512, GIB)] = Field(alias="most")
    shallowest: int = Field(ge=1)
    deepest: int = Field(ge=1)
    jobs: int = Field(ge=1)


class CalibrationRecord(Section):
    source: str = Field(default="", description="The measurements that `calibrate` fitted the profile to")
    points: int = Field(default=0, ge=0, description="How many it used")
    fit_error: float | None = Field(default=None, ge=0, description="The mean error in IOPS on those points")
    cross_validated_error: float | None = Field(
        default=None, ge=0, description="The same, for points that a fit had not seen"
    )
    fitted: list[str] = Field(default=[], description="Keys that the measurements fixed")
    pinned: list[str] = Field(default=[], description="Keys that were given")
    aged_by_writes: bool = Field(
        default=False, description="Its random writes were measured aged, so they start aged unless a state is given"
    )
    loads: dict[LoadKind, MeasuredLoads] = Field(
        default={},
        description="By kind of load: `least` and `most` size, `shallowest` and `deepest` queue, most `jobs`",
    )
