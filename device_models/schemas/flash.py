"""The profile of a flash drive."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ssdtwin.common.errors import InputError
from ssdtwin.common.settings import Section, size_within
from ssdtwin.common.units import GIB, MIB
from ssdtwin.device_models.schemas.base import Amount, Count, DriveProfile, Power, Rate, State, Time, Unused

CELL_BITS = {"slc": 1, "mlc": 2, "tlc": 3, "qlc": 4}
# On a full drive of 1 TB this gives a cache of about 6 GB, which is what data sheets give as its fixed part.
_FREED_FOR_SLC_CACHE = 0.2
_LEVELS = {"C": "channel", "W": "package", "D": "die", "P": "plane"}

PageTimes = Annotated[list[Time], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


def _check_order(value: object) -> str:
    if not isinstance(value, str) or sorted(value.upper()) != sorted(_LEVELS):
        raise InputError(f"{value!r} is not an order; arrange the letters C, W, D and P, like CWDP or PDWC")
    return value.upper()


def _refuse_percentages(value: object) -> object:
    if str(value).endswith("%") or (isinstance(value, int | float) and value >= 5):
        raise InputError(f"{value!r} looks like a percentage, but this is a ratio below 5; write 7% as 0.07")
    return value


Ratio = Annotated[float, BeforeValidator(_refuse_percentages)]


class Geometry(Section):
    channels: Count = Field(description="Buses between the controller and the flash")
    packages: Count = Field(default=1, description="Packages on each channel")
    dies: Count = Field(default=1, description="Dies in each package; a die does one operation at a time")
    planes: Count = Field(default=1, description="Planes in each die")
    blocks: Count = Field(description="Erase blocks in each plane")
    pages: Count = Field(description="Pages in each block")
    page_bytes: Annotated[int, size_within(512, MIB)] = Field(alias="page_size", description="A power of two")


class Striping(Section):
    chunk_bytes: Annotated[int | None, size_within(512, GIB)] = Field(
        default=None,
        alias="chunk_size",
        description="Consecutive bytes that go to one domain; by default a page, or a mapping unit if that is larger",
    )
    domain: Literal["die", "package", "channel"] = Field(
        default="die", description="What chunks are striped over; the dies of a domain take a page each in turn"
    )
    order: Annotated[str, BeforeValidator(_check_order)] = Field(
        default="CWDP", description="Channel, way (package), die and plane, from the one that changes at every chunk"
    )


class Timing(Section):
    read_ns: PageTimes = Field(
        default=[0], alias="read", description="Sensing a page: one time, or a list with one for each bit of a cell"
    )
    partial_read_ns: Time = Field(
        default=0, alias="partial_read", description="Sensing when at most 4 KiB of the page is wanted; 0 is as above"
    )
    program_ns: PageTimes = Field(default=[0], alias="program", description="Programming a page, in the same form")
    erase_ns: Time = Field(default=0, alias="erase", description="Erasing a block")
    suspend_ns: Time = Field(default=0, alias="suspend", description="Stopping a program or an erase for a read")
    variation: Ratio = Field(
        default=0, ge=0, le=1, description="Standard deviation ÷ mean of each of those times, drawn log-normally"
    )
    retry_chance: Ratio = Field(default=0, ge=0, le=0.9, description="The chance that sensing must be repeated")


class Flash(Section):
    cell: Literal["slc", "mlc", "tlc", "qlc"] = Field(
        default="slc", description="Sets the number of page types in `timing`, and what the SLC cache costs in blocks"
    )
    multi_plane: bool = Field(default=False, description="One command acts on a page or a block in every plane")
    interleave: bool = Field(default=True, description="The dies of a package can work at the same time")
    read_priority: bool | None = Field(
        default=None, description="Reads go before waiting writes and collection; by default only with suspension"
    )
    suspension: Literal["none", "erase", "program-and-erase"] = Field(
        default="none", description="What a read can interrupt"
    )
    max_suspensions: int = Field(default=8, ge=1, le=2**20, description="Of each program or erase")
    endurance: Count | None = Field(default=None, description="Erases that a block lasts, for the projected lifetime")


class Channel(Section):
    bytes_per_s: Rate = Field(default=None, alias="bandwidth", description="Of each channel; by default unlimited")


class Ftl(Section):
    overprovisioning: Ratio = Field(gt=0, description="Spare area: (physical − logical) ÷ logical")
    unit_bytes: Annotated[int | None, size_within(512, 16 * MIB)] = Field(
        default=None,
        alias="mapping_unit",
        description="What the FTL maps, a power of two; by default a page. Smaller writes read, modify and write it",
    )
    mapping: Literal["page", "block", "hybrid"] = Field(default="page", description="How units find their place")
    log_blocks: int = Field(default=4, ge=1, le=1024, description="On each die, for hybrid mapping")
    placement: Literal["static", "dynamic"] = Field(
        default="static", description="A write goes to the die that striping gives it, or to whichever is free"
    )
    gc: Literal["greedy", "cost-benefit", "fifo", "d-choices", "custom"] = Field(
        default="greedy", description="How garbage collection picks its victim"
    )
    gc_choices: int = Field(default=8, ge=1, le=1024, description="Random blocks that d-choices takes the emptiest of")
    gc_paced: bool = Field(
        default=False, description="Writes go on between a victim's moves, and do not wait for them all"
    )
    hot_cold: bool = Field(default=False, description="Data that collection moves goes to blocks of its own")
    wear_levelling: Literal["none", "dynamic", "static"] = Field(
        default="none", description="Dynamic prefers little-worn blocks; static also moves data off them"
    )
    wear_gap: Count = Field(default=16, description="The lead in erases at which static levelling acts")
    idle_after_ns: Time = Field(
        default="100ms",
        validate_default=True,
        alias="idle_after",
        description="The rest after which the drive empties its caches and collects in advance",
    )
    idle_free_share: Annotated[Ratio, Field(ge=0, le=0.9)] | None = Field(
        default=None,
        description="The share of its spare blocks that a die frees when idle; "
        f"by default {_FREED_FOR_SLC_CACHE} with an SLC cache, else 0",
    )
    idle_free_blocks: Annotated[int, Field(ge=0, le=2**26)] | None = Field(
        default=None, description="A number of blocks in place of that share"
    )
    map_cache_bytes: Annotated[int, size_within(0, 64 * GIB)] = Field(
        default=0, alias="map_cache", description="Memory for the map, at 4 bytes a unit; with 0 the whole map fits"
    )
    map_line_bytes: Annotated[int | None, size_within(4, 16 * MIB)] = Field(
        default=None, alias="map_line", description="How much of the map a miss loads; by default a mapping unit"
    )


class SlcCache(Section):
    size_bytes: Annotated[int, size_within(0, 2**44)] = Field(
        default=0, alias="size", description="The most data that is kept at one bit a cell, while erased blocks last"
    )
    read_ns: Time = Field(default=0, alias="read", description="Sensing a page there")
    program_ns: Time = Field(default=0, alias="program", description="Programming a page there")


class FlashPower(Power):
    read_joules: Amount = Field(default=0, description="Added for each page read")
    program_joules: Amount = Field(default=0, description="Added for each page programmed")
    erase_joules: Amount = Field(default=0, description="Added for each block erased")


class FlashProfile(DriveProfile):
    state: State | None = Field(
        default=None, description="What the drive holds at the start; by default rested if the load writes, else filled"
    )
    used: Ratio = Field(default=1, gt=0, le=1, description="The share of the addresses, from 0, that start with data")
    geometry: Geometry
    striping: Striping = Field(default_factory=Striping)
    timing: Timing = Field(default_factory=Timing)
    flash: Flash = Field(default_factory=Flash)
    channel: Channel = Field(default_factory=Channel)
    ftl: Ftl
    slc_cache: SlcCache = Field(default_factory=SlcCache)
    power: FlashPower = Field(default_factory=FlashPower)

    @property
    def idle_free_share(self) -> float:
        if self.ftl.idle_free_blocks is not None or self.ftl.mapping != "page":
            return 0
        usual = _FREED_FOR_SLC_CACHE if self.slc_cache.size_bytes else 0
        return usual if self.ftl.idle_free_share is None else self.ftl.idle_free_share

    def check(self) -> None:
        super().check()
        cell, ftl = self.flash.cell, self.ftl
        for key, times in (("read", self.timing.read_ns), ("program", self.timing.program_ns)):
            if len(times) not in (1, CELL_BITS[cell]):
                raise InputError(
                    f"timing.{key}: has {len(times)} times, but {cell} flash has pages of {CELL_BITS[cell]} "
                    "types; give one time or one for each type, or change flash.cell"
                )
        if self.flash.suspension != "none" and self.flash.read_priority is False:
            raise InputError('flash.read_priority: suspension serves reads first; also set flash.suspension = "none"')
        if self.slc_cache.size_bytes and cell == "slc":
            raise InputError("slc_cache.size: this flash is SLC already; set flash.cell to mlc, tlc or qlc")
        if self.slc_cache.size_bytes and not {"read_ns", "program_ns"} <= self.slc_cache.model_fields_set:
            raise InputError('slc_cache.size: also set slc_cache.read and slc_cache.program, to times like "30us"')
        for key, in_use in (
            ("ftl.placement", ftl.placement == "dynamic"),
            ("ftl.hot_cold", ftl.hot_cold),
            ("ftl.wear_levelling", ftl.wear_levelling == "static"),
            ("ftl.idle_free_blocks", ftl.idle_free_blocks),
            ("ftl.map_cache", ftl.map_cache_bytes),
            ("slc_cache.size", self.slc_cache.size_bytes),
        ):
            if in_use and ftl.mapping != "page":
                raise InputError(f"{key}: this value needs page mapping; change it, or ftl.mapping")

    def unused(self) -> Iterator[Unused]:
        yield from super().unused()
        ftl, suspends, has_slc = self.ftl, self.flash.suspension != "none", self.slc_cache.size_bytes > 0
        rests = self.cache.size_bytes or has_slc or ftl.idle_free_blocks or self.idle_free_share
        for used, key, depends_on, remedy in (
            (self.state != "fresh", "used", "state", "choose one that holds data"),
            (suspends, "timing.suspend", "flash.suspension", "turn that on"),
            (suspends, "flash.max_suspensions", "flash.suspension", "turn that on"),
            (ftl.mapping == "hybrid", "ftl.log_blocks", "ftl.mapping", "make that hybrid"),
            (ftl.mapping == "page", "ftl.gc", "ftl.mapping", "make that page"),
            (ftl.mapping == "page", "ftl.gc_paced", "ftl.mapping", "make that page"),
            (ftl.gc == "d-choices", "ftl.gc_choices", "ftl.gc", "make that d-choices"),
            (ftl.wear_levelling == "static", "ftl.wear_gap", "ftl.wear_levelling", "make that static"),
            (ftl.mapping == "page", "ftl.idle_free_share", "ftl.mapping", "make that page"),
            (ftl.idle_free_blocks is None, "ftl.idle_free_share", "ftl.idle_free_blocks", "give only one of them"),
            (
                rests,
                "ftl.idle_after",
                "ftl.idle_free_share or ftl.idle_free_blocks or cache.size or slc_cache.size",
                "raise one above 0",
            ),
            (ftl.map_cache_bytes, "ftl.map_line", "ftl.map_cache", "give that a size"),
            (has_slc, "slc_cache.read", "slc_cache.size", "give that a size"),
            (has_slc, "slc_cache.program", "slc_cache.size", "give that a size"),
        ):
            if not used:
                yield Unused(key, depends_on, remedy)

    def native_values(self) -> dict[str, Any]:
        values = super().native_values()
        values["state"] = self.state or "filled"
        values["ftl"]["idle_free_share"] = self.idle_free_share
        values["striping"]["order"] = [_LEVELS[letter] for letter in self.striping.order]
        values["flash"]["read_priority"] = bool(self.flash.read_priority) or self.flash.suspension != "none"
        for key in ("read_ns", "program_ns"):
            values["timing"][key] *= CELL_BITS[self.flash.cell] // len(values["timing"][key])
        return values
