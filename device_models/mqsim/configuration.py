"""MQSim's `ssdconfig.xml` as the values of a flash profile.

A setting that the file states gets the meaning that MQSim's manual gives it. Where MQSim's code does something else, or
the model has no counterpart, a `Remark` says so. What no setting states, such as the overhead of PCIe packets, follows
the code. So do the defaults of settings that a file leaves out.
"""

import math
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

from ssdtwin.common.notices import FOR_COLLECTION, FOR_FULL_MAP_CACHE, FOR_WRITES, Notice
from ssdtwin.common.settings import with_overrides
from ssdtwin.common.units import GIB, MIB, NS_PER_S, SECTOR_BYTES, format_list, format_rate, format_size
from ssdtwin.device_models.mqsim.xml_file import CONFIGURATION, ParameterSet, parse_xml
from ssdtwin.device_models.schemas.base import MAX_QUEUE_DEPTH, SATA_QUEUE_DEPTH
from ssdtwin.device_models.schemas.flash import MAP_ENTRY_BYTES

ALWAYS = "mqsim-setting"
# Each PCIe packet has 128 bytes of data and 28 of headers.
_PCIE_PAYLOAD_SHARE = 128 / 156
# MQSim's NV-DDR2 channel: chip enable, six address cycles, and the waits before and after sensing.
_COMMAND_NS = 20 + 6 * 25 + 100 + 20
_LEAST_FREE_BLOCKS = 10
# What the model's collector needs beyond the reserve: some blocks on each plane, and a share for the map's table.
_WORKING_BLOCKS, _WORKING_SHARE = 4, 0.01
_NOTABLE_SHARE = 0.02
_MOST_NAMED, _LONGEST_WORD = 12, 60
_LONGEST_NS = 10 * NS_PER_S
_PAGE_TYPES = {"SLC": ("LSB",), "MLC": ("LSB", "MSB"), "TLC": ("LSB", "CSB", "MSB"), "QLC": ()}
_OF_PAGE_MAPPING = ("ftl.map_", "ftl.gc", "ftl.hot_cold", "ftl.wear_", "ftl.reserved_share")
_MAY_BE_IDLE = (
    "SATA_Processing_Delay",
    "Queue_Fetch_Size",
    "Suspend_Erase_Time",
    "Suspend_Program_Time",
    "CMT_Capacity",
)
_SHARING = ("SHARED", "EQUAL_PARTITIONING")
_VICTIM_POLICIES = ("GREEDY", "RGA", "RANDOM", "RANDOM_P", "RANDOM_PP", "FIFO")


class Remark(NamedTuple):
    """`notice_code` says which runs it matters to, and is None if it matters to none. Changing `key` outdates it."""

    settings: str
    text: str
    notice_code: str | None
    key: str | None


@dataclass
class Translation:
    """`keys` are dotted, and `origins` says where each one's value comes from."""

    keys: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)

    def put(self, key: str, value: Any, origin: str) -> None:
        self.keys[key], self.origins[key] = value, origin

    def remark(self, settings: str, text: str, notice_code: str | None = None, key: str | None = None) -> None:
        self.remarks.append(Remark(settings, text, notice_code, key))

    @property
    def values(self) -> dict[str, Any]:
        return with_overrides({}, self.keys)

    def notices(self, name: str) -> tuple[Notice, ...]:
        return tuple(
            Notice(each.notice_code, f"{name}: {each.settings}: {each.text}", each.key or each.settings, name)
            for each in self.remarks
            if each.notice_code
        )


def _exactly(amount: int, units: dict[str, int]) -> str:
    """In the largest unit that divides it."""
    return next(f"{amount // size}{unit}" for unit, size in units.items() if amount % size == 0)


def _time(time_ns: int) -> str:
    return _exactly(time_ns, {"ms": 10**6, "us": 10**3, "ns": 1})


def _size(size_bytes: int) -> str:
    return _exactly(size_bytes, {"GiB": GIB, "MiB": MIB, "KiB": 1024, "B": 1})


def _rate(bytes_per_s: float) -> str:
    return f"{bytes_per_s / 1e6:.6g}MB/s"


class _Shape(NamedTuple):
    planes_per_die: int
    planes: int
    blocks: int
    pages: int
    page_bytes: int


def _geometry(device: ParameterSet, flash: ParameterSet, out: Translation) -> _Shape:
    counts = {}
    for key, holder, name, default in (
        ("channels", device, "Flash_Channel_Count", 8),
        ("packages", device, "Chip_No_Per_Channel", 4),
        ("dies", flash, "Die_No_Per_Chip", 2),
        ("planes", flash, "Plane_No_Per_Die", 2),
        ("blocks", flash, "Block_No_Per_Plane", 2048),
        ("pages", flash, "Page_No_Per_Block", 256),
    ):
        counts[key] = holder.whole(name, default, 1, 2**26)
        out.put(f"geometry.{key}", counts[key], name)
    page_bytes = flash.whole("Page_Capacity", 8192, SECTOR_BYTES, MIB)
    if page_bytes.bit_count() > 1:
        raise flash.error("Page_Capacity", f"{page_bytes} is not a power of two; leave the metadata out of it")
    out.put("geometry.page_size", _size(page_bytes), "Page_Capacity")
    flash.skip("Page_Metadat_Capacity")
    out.remark("Page_Metadat_Capacity", "MQSim does not use it either")
    orders = sorted(map("".join, permutations("CWDP")))
    out.put("striping.order", device.choice("Plane_Allocation_Scheme", "CWDP", orders), "Plane_Allocation_Scheme")
    planes = math.prod(counts[key] for key in ("channels", "packages", "dies", "planes"))
    return _Shape(counts["planes"], planes, counts["blocks"], counts["pages"], page_bytes)


def _page_times(flash: ParameterSet, cell: str, prefix: str, default_ns: int) -> list[str]:
    names = [prefix + page for page in _PAGE_TYPES[cell]]
    if cell == "QLC":
        # Only forks have it, and each has its own name for the fourth type of page.
        names = [name for name in flash.names() if name.startswith(prefix)]
        if len(names) != 4:
            raise flash.error("Flash_Technology", f"QLC needs four settings that start with {prefix}; give four")
    flash.skip(*(prefix + page for page in _PAGE_TYPES["TLC"]))
    return [_time(flash.whole(name, default_ns, 0, _LONGEST_NS)) for name in names]


def _cells(flash: ParameterSet, out: Translation) -> None:
    cell = flash.choice("Flash_Technology", "MLC", _PAGE_TYPES)
    out.put("timing.read", _page_times(flash, cell, "Page_Read_Latency_", 75_000), "Page_Read_Latency_*")
    out.put("timing.program", _page_times(flash, cell, "Page_Program_Latency_", 750_000), "Page_Program_Latency_*")
    out.put("timing.erase", _time(flash.whole("Block_Erase_Latency", 3_800_000, 0, _LONGEST_NS)), "Block_Erase_Latency")
    out.put("flash.cell", cell.lower(), "Flash_Technology")
    out.put("flash.endurance", flash.whole("Block_PE_Cycles_Limit", 10_000, 1, 2**26), "Block_PE_Cycles_Limit")


def _scheduling(device: ParameterSet, shape: _Shape, out: Translation) -> None:
    name = "Transaction_Scheduling_Policy"
    policy = device.text(name, "OUT_OF_ORDER").upper()
    if policy not in ("OUT_OF_ORDER", "PRIORITY_OUT_OF_ORDER"):
        out.remark(name, f"the model has no {policy[:_LONGEST_WORD]!r}, so this drive uses OUT_OF_ORDER", ALWAYS)
    out.put("flash.read_priority", True, name)
    out.put("flash.interleave", False, "MQSim gives a chip one command at a time")
    out.put("mqsim.priorities", policy == "PRIORITY_OUT_OF_ORDER", name)
    if shape.planes_per_die > 1:
        out.remark(
            "Plane_No_Per_Die",
            "each command acts on one plane, as under MQSim's random writes; for writes in order MQSim joins the "
            "planes, and so does --set flash.multi_plane=true",
            FOR_WRITES,
            "flash.multi_plane",
        )


def _suspension(device: ParameterSet, flash: ParameterSet, out: Translation) -> None:
    name = "CMD_Suspension_Support"
    support = flash.choice(name, "ERASE", ("NONE", "ERASE", "PROGRAM", "PROGRAM_ERASE"))
    # MQSim reads the first only under the misspelt name.
    preferred = ("erase_time_for_read", "erase_time_for_write", "write_time_for_read")
    device.skip("Prefered_suspend_erase_time_for_read", *(f"Preferred_suspend_{each}" for each in preferred))
    out.remark(
        ", ".join(f"Preferred_suspend_{each}" for each in preferred),
        "a read suspends an operation however near its end that is, and a write never does",
    )
    flash.skip("Suspend_Erase_Time", "Suspend_Program_Time")
    if support == "NONE":
        return
    only_erases = support == "ERASE"
    time_name, default_ns = ("Suspend_Erase_Time", 700_000) if only_erases else ("Suspend_Program_Time", 100_000)
    out.put("flash.suspension", "erase" if only_erases else "program-and-erase", name)
    out.put("timing.suspend", _time(flash.whole(time_name, default_ns, 0, _LONGEST_NS)), time_name)
    what = "erases" if only_erases else "programs and erases, both in Suspend_Program_Time"
    out.remark(
        name,
        f"reads suspend {what}; MQSim never suspends anything, and nor does --set flash.suspension=none",
        FOR_COLLECTION if only_erases else FOR_WRITES,
        "flash.suspension",
    )


def _channel(device: ParameterSet, out: Translation) -> None:
    device.choice("Flash_Comm_Protocol", "NVDDR2", ("NVDDR2",))
    width_bytes = device.whole("Flash_Channel_Width", 1, 1, 1024)
    transfers_per_us = device.whole("Channel_Transfer_Rate", 300, 1, 10**6)
    out.put(
        "channel.bandwidth", _rate(width_bytes * transfers_per_us * 1e6), "Channel_Transfer_Rate × Flash_Channel_Width"
    )
    out.put("channel.command", _time(_COMMAND_NS), "Flash_Comm_Protocol")
    whole_ns = 1000 // transfers_per_us
    if whole_ns * transfers_per_us < 1000 * (1 - _NOTABLE_SHARE):
        theirs = _rate(width_bytes * 1e9 / whole_ns) if whole_ns else "none"
        out.remark(
            "Channel_Transfer_Rate",
            f"the channels run at the stated {format_rate(width_bytes * transfers_per_us * 1e6)}; MQSim rounds a "
            f"transfer down to {whole_ns} ns, which is --set channel.bandwidth={theirs}",
            ALWAYS,
            "channel.bandwidth",
        )


def _host(host: ParameterSet, device: ParameterSet, out: Translation) -> float:
    """Returns the link's bytes a second."""
    lanes = host.number("PCIe_Lane_Bandwidth", 0.4, 0.001, 1000) * host.whole("PCIe_Lane_Count", 4, 1, 1024)
    origin = "PCIe_Lane_Bandwidth × PCIe_Lane_Count, less the packets' headers"
    link_bytes_per_s = lanes * 1e9 * _PCIE_PAYLOAD_SHARE
    out.put("host.bandwidth", _rate(link_bytes_per_s), origin)
    # A circular queue keeps one place empty.
    depth = min(device.whole("IO_Queue_Depth", 1024, 2), MAX_QUEUE_DEPTH) - 1
    fetched = device.whole("Queue_Fetch_Size", 512, 1)
    delay_ns = host.whole("SATA_Processing_Delay", 0, 0, _LONGEST_NS)
    if device.choice("HostInterface_Type", "NVME", ("NVME", "SATA")) == "NVME":
        out.put("host.fetch_limit", min(fetched, depth), "Queue_Fetch_Size, IO_Queue_Depth")
    else:
        out.put("host.interface", "sata", "HostInterface_Type")
        out.put("host.queue_depth", min(depth, SATA_QUEUE_DEPTH), "IO_Queue_Depth")
        if depth > SATA_QUEUE_DEPTH:
            out.remark(
                "IO_Queue_Depth", f"SATA queues {SATA_QUEUE_DEPTH} commands, where MQSim lets it queue more", ALWAYS
            )
        if delay_ns:
            out.put("host.cpu_per_io", _time(delay_ns), "SATA_Processing_Delay, to send a command")
            out.put("host.cores", 1, "MQSim's SATA adapter sends one command at a time")
            out.put("host.delay", _time(delay_ns), "SATA_Processing_Delay, to complete it")
    host.skip("ResponseTime_Logging_Period_Length")
    out.remark(
        "Enable_ResponseTime_Logging, ResponseTime_Logging_Period_Length",
        "no log is written; use --requests FILE.csv, or the timeline in --report",
        ALWAYS if host.flag("Enable_ResponseTime_Logging", False) else None,
    )
    return link_bytes_per_s


def _data_cache(device: ParameterSet, shape: _Shape, link_bytes_per_s: float, out: Translation) -> None:
    size_bytes = device.whole("Data_Cache_Capacity", 512 * MIB, 0, 16 * GIB)
    transfers_per_us = device.whole("Data_Cache_DRAM_Data_Rate", 800, 1, 10**6)
    burst_bytes = device.whole("Data_Cache_DRAM_Data_Busrt_Size", 4, 1, 4096)
    device.choice("Caching_Mechanism", "ADVANCED", ("SIMPLE", "ADVANCED"))
    out.remark("Caching_Mechanism", "the model has one kind of write cache")
    of_latency = [f"Data_Cache_DRAM_{each}" for each in ("Row_Size", "tRCD", "tCL", "tRP")]
    device.skip(*of_latency)
    out.remark(", ".join(of_latency), "the DRAM has a bandwidth, and no latency")
    is_split = device.choice("Data_Cache_Sharing_Mode", "SHARED", _SHARING) != "SHARED"
    out.remark("Data_Cache_Sharing_Mode", "all flows share the cache", FOR_WRITES if is_split else None)
    if size_bytes < shape.page_bytes:
        return
    least_bytes = 4 * shape.planes_per_die * shape.page_bytes
    out.put("cache.size", _size(max(size_bytes, least_bytes)), "Data_Cache_Capacity")
    if size_bytes < least_bytes:
        text = f"raised to {format_size(least_bytes)}, since the model's cache holds at least four programs"
        out.remark("Data_Cache_Capacity", text, FOR_WRITES, "cache.size")
    origin = "2 × Data_Cache_DRAM_Data_Rate × Data_Cache_DRAM_Data_Busrt_Size"
    bytes_per_s = 2e6 * transfers_per_us * burst_bytes
    out.put("cache.bandwidth", _rate(bytes_per_s), origin)
    if bytes_per_s < link_bytes_per_s:
        out.remark(
            "Data_Cache_DRAM_Data_Rate",
            f"the DRAM takes writes at {format_rate(bytes_per_s)}, which the results show as the link from the host; "
            "MQSim halves the time of a write of two rows or more, which is --set "
            f"cache.bandwidth={_rate(2 * bytes_per_s)}",
            FOR_WRITES,
            "cache.bandwidth",
        )
    # MQSim holds writes back once a page's worth waits for each plane. Parts of pages take more room in the model.
    if size_bytes > (backlog_bytes := max(2 * shape.planes * shape.page_bytes, least_bytes)):
        out.remark(
            "Data_Cache_Capacity",
            "a burst of writes may fill the whole cache; MQSim keeps most of it for data that is rewritten within a "
            f"second, and otherwise acts more like --set cache.size={_size(backlog_bytes)}",
            FOR_WRITES,
            "cache.size",
        )


def _mapping(device: ParameterSet, shape: _Shape, out: Translation) -> None:
    capacity_bytes = device.whole("CMT_Capacity", 2 * MIB, 0, 64 * GIB)
    is_ideal = device.flag("Ideal_Mapping_Table", False)
    is_split = device.choice("CMT_Sharing_Mode", "SHARED", _SHARING) != "SHARED"
    out.remark("CMT_Sharing_Mode", "all flows share the cached map", ALWAYS if is_split and not is_ideal else None)
    if is_ideal:
        return
    # An entry has a logical and a physical page number, and a bit for each sector.
    bits = 2 * math.log2(shape.planes * shape.blocks * shape.pages) + shape.page_bytes // SECTOR_BYTES
    entry_bytes = math.ceil(bits / 8)
    if not (entries := capacity_bytes // entry_bytes):
        raise device.error("CMT_Capacity", f"holds no entry of {entry_bytes} bytes; raise it")
    out.put(
        "ftl.map_cache", _size(entries * MAP_ENTRY_BYTES), f"CMT_Capacity: {entries:,} entries of {entry_bytes} bytes"
    )
    out.put("ftl.map_line", _size(MAP_ENTRY_BYTES), "a miss in MQSim loads one entry")
    out.put("ftl.map_joins_misses", True, "MQSim reads a page of the map once for all the misses that wait for it")
    out.remark(
        "CMT_Capacity",
        f"after {entries:,} misses MQSim gets faster, since it never finishes writing back a page of the map and "
        "reads that from memory; here the page is written, and read from the flash again",
        FOR_FULL_MAP_CACHE,
        "ftl.map_cache",
    )


def _spare_area(device: ParameterSet, shape: _Shape, out: Translation) -> None:
    spare_share = device.number("Overprovisioning_Ratio", 0.07, 0.0001, 0.8)
    origin = "Overprovisioning_Ratio, which is a share of the flash"
    out.put("ftl.overprovisioning", round(spare_share / (1 - spare_share), 8), origin)
    wanted = max(int(device.number("GC_Exec_Threshold", 0.05, 0, 1) * shape.blocks), _LEAST_FREE_BLOCKS)
    free_blocks = max(min(wanted, int((spare_share - _WORKING_SHARE) * shape.blocks) - _WORKING_BLOCKS), 0)
    out.put("ftl.reserved_share", round(free_blocks / shape.blocks, 8), "GC_Exec_Threshold")
    if free_blocks < wanted:
        out.remark(
            "GC_Exec_Threshold",
            f"the spare area lets a full drive keep {free_blocks:,} blocks of each plane erased, and not {wanted:,}",
            FOR_COLLECTION,
        )


def _collection(device: ParameterSet, shape: _Shape, out: Translation) -> None:
    name = "GC_Block_Selection_Policy"
    policy = device.choice(name, "RGA", _VICTIM_POLICIES)
    out.put("ftl.gc", policy.lower() if policy in ("GREEDY", "FIFO") else "d-choices", name)
    if policy.startswith("R"):
        out.put("ftl.gc_choices", max(int(math.log2(shape.blocks)), 1) if policy == "RGA" else 1, name)
    if policy == "RANDOM_PP":
        out.remark(name, "a victim is any full block, however few of its pages are stale", FOR_COLLECTION)
    out.put("ftl.hot_cold", True, "MQSim copies a victim's data to a block of its own")
    is_preemptible = device.flag("Preemptible_GC_Enabled", True)
    out.put("ftl.gc_paced", is_preemptible, "Preemptible_GC_Enabled")
    device.skip("GC_Hard_Threshold")
    out.remark(
        "Preemptible_GC_Enabled, GC_Hard_Threshold",
        "collection is spread evenly among the writes, where MQSim puts it off until the hard threshold"
        if is_preemptible
        else "reads go ahead of collection, where MQSim makes them wait for it",
        FOR_COLLECTION,
    )
    uses_copyback = device.flag("Use_Copyback_for_GC", False)
    out.remark(
        "Use_Copyback_for_GC", "collected data always crosses the channel", FOR_COLLECTION if uses_copyback else None
    )


def _wear_levelling(device: ParameterSet, out: Translation) -> None:
    is_dynamic, is_static = (device.flag(f"{kind}_Wearleveling_Enabled", True) for kind in ("Dynamic", "Static"))
    gap = device.whole("Static_Wearleveling_Threshold", 100, 0, 2**26)
    kind = "static" if is_static else "dynamic" if is_dynamic else "none"
    out.put("ftl.wear_levelling", kind, "Dynamic_Wearleveling_Enabled, Static_Wearleveling_Enabled")
    if is_static:
        out.put("ftl.wear_gap", max(gap, 1), "Static_Wearleveling_Threshold")
    out.remark(
        "Dynamic_Wearleveling_Enabled, Static_Wearleveling_Enabled, Static_Wearleveling_Threshold",
        "these take effect; MQSim always levels both ways, with a threshold of 100",
        None if (is_dynamic, is_static, gap) == (True, True, 100) else FOR_COLLECTION,
    )


def _use_hybrid_mapping(out: Translation) -> None:
    out.keys = {key: value for key, value in out.keys.items() if not key.startswith(_OF_PAGE_MAPPING)}
    out.remarks = [each for each in out.remarks if each.notice_code not in (FOR_COLLECTION, FOR_FULL_MAP_CACHE)]
    out.put("ftl.mapping", "hybrid", "Address_Mapping")
    out.remark(
        "Address_Mapping",
        "MQSim does not implement HYBRID, so this is the model's own, with its default ftl.log_blocks; the settings of "
        "the CMT, garbage collection and wear levelling are left out",
        ALWAYS,
    )


def translate(text: str, path: Path) -> Translation:
    root = parse_xml(text, path, CONFIGURATION)
    top = ParameterSet(path, [root], root.line)
    host, device = top.inner("Host_Parameter_Set"), top.inner("Device_Parameter_Set")
    flash, out = device.inner("Flash_Parameter_Set"), Translation({"format": 1, "kind": "flash"})
    device.choice("Memory_Type", "FLASH", ("FLASH",))
    out.put("state", "steady" if device.flag("Enabled_Preconditioning", True) else "filled", "Enabled_Preconditioning")
    device.skip("Seed")
    out.remark("Seed", "use --seed")
    shape = _geometry(device, flash, out)
    _cells(flash, out)
    _scheduling(device, shape, out)
    _suspension(device, flash, out)
    _channel(device, out)
    link_bytes_per_s = _host(host, device, out)
    _data_cache(device, shape, link_bytes_per_s, out)
    _spare_area(device, shape, out)
    _mapping(device, shape, out)
    _collection(device, shape, out)
    _wear_levelling(device, out)
    if device.choice("Address_Mapping", "PAGE_LEVEL", ("PAGE_LEVEL", "HYBRID")) == "HYBRID":
        _use_hybrid_mapping(out)
    if idle := [name for name in _MAY_BE_IDLE if not any(name in origin for origin in out.origins.values())]:
        out.remark(", ".join(idle), "unused, given the other settings")
    out.put("mqsim.flow_settings", True, "a workload's flows choose their flash, caching and occupancy")
    if unknown := [name for each in (top, host, device, flash) for name in each.unknown()]:
        out.remark(format_list(unknown, _MOST_NAMED), "left out, since MQSim has no such setting in that place", ALWAYS)
    return out
