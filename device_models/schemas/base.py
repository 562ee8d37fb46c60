"""The sections that every kind of drive has."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from ssdtwin.common.errors import option_error
from ssdtwin.common.settings import RATE, TIME, Section, size_within
from ssdtwin.common.units import GIB, KIB, MIB
from ssdtwin.device_models.schemas.calibration import CalibrationRecord

State = Literal["fresh", "filled", "steady", "rested", "settled"]
AGED_STATES = ("steady", "rested", "settled")
Count = Annotated[int, Field(ge=1, le=2**26)]
Time = Annotated[int, TIME]
Rate = Annotated[int | None, RATE]
Iops = Annotated[float | None, Field(ge=1, le=10**7)]
Amount = Annotated[float, Field(ge=0, le=1000)]
DriveClass = Literal["consumer", "datacentre", "historic", "toy"]
PublishedMetric = Literal["sequential_read", "sequential_write", "random_read_iops", "random_write_iops"]

SATA_QUEUE_DEPTH = 32
MAX_QUEUE_DEPTH = 65536


class Unused(NamedTuple):
    """A key that has no effect, given the value of `depends_on`: another key, or several joined by " or "."""

    key: str
    depends_on: str
    remedy: str


class HostPath(Section):
    cpu_per_io_ns: Time = Field(
        default=0, alias="cpu_per_io", description="The host's CPU time for each request, before it is sent"
    )
    delay_ns: Time = Field(
        default=0,
        alias="delay",
        description="The host's latency for each request that takes no CPU time, such as an interrupt's delay",
    )
    wake_up_ns: Time = Field(
        default=0,
        alias="wake_up",
        description="Latency added to a request when no other is outstanding, as the host wakes from deep sleep",
    )

    @property
    def path_ns(self) -> int:
        return self.cpu_per_io_ns + self.delay_ns + self.wake_up_ns


class HostCpu(HostPath):
    engines: dict[str, HostPath] = Field(
        default={},
        description="`cpu_per_io`, `delay` and `wake_up` for a particular fio I/O engine, such as "
        "`host.engines.spdk.cpu_per_io`",
    )
    cores: Annotated[int, Field(ge=1, le=4096)] | None = Field(
        default=None,
        description="Cores that share the work of `host.cpu_per_io`; by default each job, or each CPU of a trace, has "
        "its own",
    )
    cpu_bytes_per_s: Rate = Field(
        default=None,
        alias="cpu_bandwidth",
        description="How fast a core pins and maps the pages of a request, in addition to `host.cpu_per_io`",
    )
    contended_iops: Iops = Field(
        default=None, description="The host's IOPS limit while several jobs together overflow the drive's queue"
    )

    @property
    def costs_time(self) -> bool:
        return bool(self.path_ns or self.contended_iops or self.cpu_bytes_per_s)


class Host(HostCpu):
    interface: Literal["nvme", "sata"] = Field(
        default="nvme",
        description="The host link's protocol. SATA has one link for both directions, and runs each flush or trim "
        "alone",
    )
    bytes_per_s: Rate = Field(
        default=None, alias="bandwidth", description="The host link's transfer rate; by default unlimited"
    )
    write_bytes_per_s: Rate = Field(
        default=None,
        alias="write_bandwidth",
        description="The host link's transfer rate for writes, if it is below `host.bandwidth`",
    )
    command_ns: Time = Field(
        default=0,
        alias="command",
        description="The time for which each read or write holds the host link, in addition to its data's transfer",
    )
    queue_depth: Annotated[int, Field(ge=1, le=MAX_QUEUE_DEPTH)] | None = Field(
        default=None,
        description="Commands that the drive holds at once; by default 32 for SATA (1 is no NCQ), else 65,536",
    )
    queues: int = Field(
        default=1, ge=1, le=256, description="NVMe submission queues; jobs, or the CPUs of a trace, take them in turn"
    )
    fetch_limit: Annotated[int, Field(ge=1, le=MAX_QUEUE_DEPTH)] | None = Field(
        default=None,
        description="Commands that the drive holds at once from one submission queue; by default any number",
    )
    arbitration: Literal["round-robin", "weighted", "priority"] = Field(
        default="round-robin",
        description="How the drive picks a submission queue when it has room for a command; priority favours the first",
    )
    weights: list[Annotated[int, Field(ge=1, le=256)]] = Field(
        default=[], description="For weighted arbitration: the commands that each queue sends in its turn"
    )
    max_transfer_bytes: Annotated[int, size_within(0, GIB)] = Field(
        default=0,
        alias="max_transfer",
        description="The largest command; a larger request is split into several. 0 is no limit",
    )

    def check(self) -> None:
        if self.interface == "sata" and (self.queue_depth or 0) > SATA_QUEUE_DEPTH:
            raise option_error("host.queue_depth", f"SATA queues at most {SATA_QUEUE_DEPTH} commands; lower it")
        if self.interface == "sata" and self.queues > 1:
            raise option_error("host.queues", "SATA has one queue; set it to 1")
        if self.arbitration == "weighted" and len(self.weights) != self.queues:
            raise option_error(
                "host.weights", f"give one for each of the {self.queues} queues, like {[1] * self.queues}"
            )
        if self.max_transfer_bytes % 512:
            raise option_error("host.max_transfer", 'is not a multiple of 512 bytes; write it like "128KiB"')


class Rig(HostCpu):
    """Another host. Its costs replace all those of [host]. A limit of the link that it leaves out stays as it is."""

    bytes_per_s: Rate = Field(default=None, alias="bandwidth")
    write_bytes_per_s: Rate = Field(default=None, alias="write_bandwidth")
    command_ns: Annotated[int | None, TIME] = Field(default=None, alias="command")
    queue_depth: Annotated[int, Field(ge=1, le=MAX_QUEUE_DEPTH)] | None = None
    gather_ns: Annotated[int | None, TIME] = Field(default=None, alias="gather")
    gather_limit_ns: Annotated[int | None, TIME] = Field(default=None, alias="gather_limit")


class Firmware(Section):
    read_ns: Time = Field(
        default=0,
        alias="read",
        description="Firmware latency added to each read; the latencies of different commands overlap",
    )
    write_ns: Time = Field(default=0, alias="write", description="Firmware latency added to each write")
    flush_ns: Time = Field(
        default=0, alias="flush", description="Firmware latency added to each flush, once the data is durable"
    )
    fua_ns: Time = Field(default=0, alias="fua", description="Firmware latency added to each write that has FUA")
    discard_ns: Time = Field(default=0, alias="discard", description="Firmware latency added to each discard")
    read_iops: Iops = Field(default=None, description="The most reads that the firmware can start in a second")
    write_iops: Iops = Field(
        default=None,
        description="The most writes that the firmware can start in a second; reads and writes share one processor",
    )
    sequential_iops: Iops = Field(
        default=None,
        description="The firmware's IOPS limit for sequential commands, in place of `read_iops` and `write_iops`",
    )
    batch_ns: Time = Field(
        default=0,
        alias="batch",
        description="The firmware's mean time for each batch of commands; those that arrive meanwhile form the next "
        "batch",
    )
    read_variation: float = Field(
        default=0,
        ge=0,
        le=3,
        description="The spread of the firmware's times for a read: standard deviation ÷ mean of a log-normal",
    )
    write_variation: float = Field(
        default=0,
        ge=0,
        le=3,
        description="The spread of the firmware's times for a write: standard deviation ÷ mean of a log-normal",
    )
    write_fixed_share: float = Field(
        default=0,
        ge=0,
        lt=1,
        description="The share of the firmware's mean time for a write that never varies; `write_variation` "
        "applies to the rest",
    )
    gather_ns: Time = Field(
        default=0,
        alias="gather",
        description="Mean latency added to a random read for each other read that its job has in the drive",
    )
    gather_limit_ns: Time = Field(
        default=0,
        alias="gather_limit",
        description="The cap on the mean latency that `firmware.gather` adds to a read; 0 is no cap",
    )
    pause_ns: Time = Field(
        default=0,
        alias="pause",
        description="How long the firmware stalls after each `firmware.pause_every` of writes, as if to save its map",
    )
    pause_every_bytes: Annotated[int, size_within(16 * KIB, 2**40)] = Field(
        default="1MiB",
        validate_default=True,
        alias="pause_every",
        description="The data written between two stalls of `firmware.pause`",
    )
    merge_ns: Time = Field(
        default=0,
        alias="merge",
        description="The firmware's processor time for a write that covers only part of a mapping unit",
    )
    merge_bytes_per_s: Rate = Field(
        default=None,
        alias="merge_bandwidth",
        description="How fast the firmware copies the rest of a mapping unit that a write covers only in part",
    )


class Cache(Section):
    size_bytes: Annotated[int, size_within(0, 16 * GIB)] = Field(
        default=0, alias="size", description="The write cache's size; a write completes once its data is in the cache"
    )
    bytes_per_s: Rate = Field(
        default=None,
        alias="bandwidth",
        description="How fast the write cache takes data, if that is slower than the host link; "
        "results count its time as the link's",
    )
    durable: bool = Field(
        default=False,
        description="Whether the write cache survives power loss, so that flushes and FUA writes need not wait for the "
        "medium",
    )
    read_ahead_bytes: Annotated[int, size_within(0, 64 * MIB)] = Field(
        default=0,
        alias="read_ahead",
        description="How far the drive prefetches ahead of each of up to 8 sequential streams",
    )
    blocks_reads: bool = Field(
        default=False, description="Whether a read waits behind the earlier writes that wait for room in the cache"
    )


class Power(Section):
    idle_watts: Amount = Field(default=0, description="The drive's power when it is idle")
    active_watts: Amount | None = Field(
        default=None, description="The drive's total power while it has any work; by default `power.idle_watts`"
    )


class Published(Section):
    """The published performance, as from a data sheet, that the model should match."""

    source: str = Field(
        default="",
        description="The origin of the published numbers, which `ssdtwin devices NAME --check` compares with the model",
    )
    sequential_read: Rate = Field(
        default=None, description="The published throughput of sequential reads, checked with 1 MiB requests"
    )
    sequential_write: Rate = Field(
        default=None, description="The published throughput of sequential writes, checked with 1 MiB requests"
    )
    random_read_iops: Iops = Field(
        default=None, description="The published IOPS of random reads, checked with 4 KiB requests over the whole drive"
    )
    random_write_iops: Iops = Field(
        default=None,
        description="The published IOPS of random writes, checked with 4 KiB requests",
    )
    depth: int = Field(
        default=32, ge=1, le=4096, description="The queue depth at which the published random IOPS are checked"
    )
    steady: bool = Field(
        default=True,
        description="Whether the published random writes are those of the `steady` state. Consumer drives quote a "
        "burst into the SLC cache",
    )
    endurance_bytes: Annotated[int | None, size_within(GIB, 2**62)] = Field(
        default=None, alias="endurance", description='What the maker rates the drive to write (TBW), such as "600TB"'
    )
    misses: dict[PublishedMetric, str] = Field(
        default={}, description="For each published number that the model is known to miss, the reason"
    )


class AnyProfile(Section):
    format: Literal[1] = Field(description="The version of this file format")
    kind: Literal["flash", "disk", "in-place", "zoned", "raid0"] = Field(description="The kind of drive")
    description: str = Field(default="", description="The line that `ssdtwin devices` shows for the drive")
    drive_class: DriveClass | None = Field(
        default=None,
        alias="class",
        description="The drive's market. Unless they are named, `plan` leaves out historic and toy drives",
    )
    price: float | None = Field(
        default=None,
        ge=0,
        description="The drive's price in any currency, for a sweep to show; for an array, by default the sum of its "
        "members' prices",
    )
    published: Published = Field(default_factory=Published)
    calibration: CalibrationRecord = Field(default_factory=CalibrationRecord)
    host: HostCpu = Field(default_factory=HostCpu)

    def check(self) -> None:
        """Refuse values that do not go together, with an error that names the key to change."""

    def unused(self) -> Iterator[Unused]:
        if not self.host.cpu_per_io_ns and not self.host.cpu_bytes_per_s:
            yield Unused("host.cores", "host.cpu_per_io", "give that a time")


class DriveProfile(AnyProfile):
    """A single drive, with a controller of its own."""

    host: Host = Field(default_factory=Host)
    firmware: Firmware = Field(default_factory=Firmware)
    cache: Cache = Field(default_factory=Cache)
    power: Power = Field(default_factory=Power)
    rigs: dict[str, Rig] = Field(
        default={},
        description="Other hosts that measured the drive, such as `rigs.laptop.cpu_per_io`. Each can have the keys of "
        "`host` for its CPU, its link and its queue depth, and `gather` and `gather_limit`",
    )
    rig: str | None = Field(
        default=None,
        description="The one of `rigs` to run the drive on, in place of `host`. `ideal` is a host that costs nothing",
    )

    def check(self) -> None:
        self.host.check()
        if self.power.active_watts is not None and self.power.active_watts < self.power.idle_watts:
            raise option_error(
                "power.active_watts", "is the whole draw while working, so make it at least power.idle_watts"
            )

    def unused(self) -> Iterator[Unused]:
        yield from super().unused()
        if self.host.queues == 1:
            yield Unused("host.arbitration", "host.queues", "raise that above 1")
        if self.host.arbitration != "weighted":
            yield Unused("host.weights", "host.arbitration", "make that weighted")
        if not self.cache.size_bytes:
            yield Unused("cache.durable", "cache.size", "give that a size")
            yield Unused("cache.blocks_reads", "cache.size", "give that a size")
            yield Unused("cache.bandwidth", "cache.size", "give that a size")
        if not self.firmware.pause_ns:
            yield Unused("firmware.pause_every", "firmware.pause", "give that a time")
        if not self.firmware.write_variation:
            yield Unused("firmware.write_fixed_share", "firmware.write_variation", "raise that above 0")
        if not self.firmware.gather_ns:
            yield Unused("firmware.gather_limit", "firmware.gather", "give that a time")

    def native_values(self) -> dict[str, Any]:
        """The settings as C takes them, with the defaults that depend on other keys filled in."""
        values = self.model_dump()
        usual_depth = SATA_QUEUE_DEPTH if self.host.interface == "sata" else MAX_QUEUE_DEPTH
        values["host"]["queue_depth"] = self.host.queue_depth or usual_depth
        if self.cache.size_bytes and self.cache.bytes_per_s:
            link = self.host.write_bytes_per_s or self.host.bytes_per_s
            values["host"]["write_bytes_per_s"] = min(self.cache.bytes_per_s, link or self.cache.bytes_per_s)
        values["host"]["weights"] = self.host.weights if self.host.arbitration == "weighted" else []
        return values
