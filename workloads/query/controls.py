"""Checking the options of a query or a partitioning."""

from dataclasses import replace
from pathlib import Path

from ssdtwin.common.errors import check_choice, check_integer, option_error, refuse_unused
from ssdtwin.common.output import PathLike, check_folder
from ssdtwin.common.units import KIB, MIB, Quantity, divide_up, format_size, size_option
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.striping import striping_of
from ssdtwin.engine.execution.executor import MOST_IO_UNIT_BYTES, Controls, Spilling
from ssdtwin.engine.execution.memory import Limit
from ssdtwin.engine.planner.joins import ALGORITHMS, FETCH_METHODS, Algorithm
from ssdtwin.engine.planner.scans import Striping
from ssdtwin.engine.storage.folders import scratch_location
from ssdtwin.simulator.seam.backends import SCHEDULERS
from ssdtwin.simulator.targets import PhysicalDrive

PARTITIONERS = ("classic", "n-hash")
ALLOCATIONS = ("haas", "plain")

_USUAL_IO_UNIT_BYTES = 128 * KIB
_USUAL_DOMAINS = 8


def holding(drive: Profile | PhysicalDrive, database: Path) -> Profile | PhysicalDrive:
    """A physical drive must be the one that holds the database, which plain `physical` means."""
    if not isinstance(drive, PhysicalDrive):
        return drive
    if drive.path is None:
        return replace(drive, path=database)
    if not drive.path.exists():
        raise option_error("--device", "there is no such path; use plain `physical`", value=drive.name)
    status = drive.path.stat()
    if database.stat().st_dev != (status.st_rdev if drive.path.is_block_device() else status.st_dev):
        raise option_error(
            "--device", f"{database} is not on that file system; load a database there", value=drive.name
        )
    return drive


def algorithm_of(join: str | None, fetch: str | None, partitioner: str | None, threads: int | None) -> Algorithm:
    algorithm = ALGORITHMS[check_choice("--join", "hybrid" if join is None else join, ALGORITHMS)]
    refuse_unused(
        ("--fetch", fetch, algorithm.fetch, "--join flashjoin or parahashjoin"),
        ("--partitioner", partitioner, algorithm.kind == "hash-join", "a hash join, such as --join grace"),
    )
    if algorithm.threads and threads not in (None, algorithm.threads):
        raise option_error("--threads", f"--join {join} has one; use --join new-hash for a parallel scan")
    return algorithm if fetch is None else replace(algorithm, fetch=check_choice("--fetch", fetch, FETCH_METHODS))


def scheduler_of(scheduler: str | None, queries: int) -> str | None:
    if scheduler is None:
        return "fifo" if queries > 1 else None
    if ":" in str(scheduler):
        raise option_error(
            "--scheduler",
            f"a query's is the host's I/O scheduler, {' or '.join(SCHEDULERS)}; give a Dask "
            "address to `sweep`, before its --",
            value=scheduler,
        )
    return check_choice("--scheduler", scheduler, SCHEDULERS)


def limit_of(memory: Quantity | None, operator_memory: Quantity | None) -> Limit | None:
    if memory is not None and operator_memory is not None:
        raise option_error("--operator-memory", "takes the place of --memory; give one of them")
    whole_bytes = size_option("--memory", memory, 1, 2**50)
    each_bytes = size_option("--operator-memory", operator_memory, 1, 2**50)
    return Limit(whole_bytes) if whole_bytes else Limit(each_bytes, is_for_each_operator=True) if each_bytes else None


def spill_folder(spill_dir: PathLike | None, database: Path, target: Profile | PhysicalDrive) -> Path:
    """On a model it only holds the bytes, so any folder will do."""
    is_physical = isinstance(target, PhysicalDrive)
    if spill_dir is None:
        return database if is_physical else scratch_location(database)
    folder = Path(spill_dir)
    check_folder("--spill-dir", folder, must_exist=True)
    if is_physical and folder.stat().st_dev != database.stat().st_dev:
        raise option_error(
            "--spill-dir", f"{folder} is not on the drive being measured; name a folder beside {database}"
        )
    return folder


def spilling_of(folder: Path, partitioner: str | None, sub_buffer: Quantity | None, allocation: str | None) -> Spilling:
    sub_buffer_bytes = size_option("--sub-buffer", sub_buffer, 4 * KIB, MOST_IO_UNIT_BYTES) or Spilling.sub_buffer_bytes
    if sub_buffer_bytes % (4 * KIB):
        raise option_error("--sub-buffer", f"{sub_buffer!r} is not a multiple of 4KiB")
    return Spilling(
        folder=folder,
        partitioner=Spilling.partitioner
        if partitioner is None
        else check_choice("--partitioner", partitioner, PARTITIONERS),
        sub_buffer_bytes=sub_buffer_bytes,
        allocation=None if allocation is None else check_choice("--allocation", allocation, ALLOCATIONS),
    )


def controls_of(
    iodepth: int,
    transfer_unit: Quantity,
    io_unit: Quantity | None,
    read_ahead: Quantity | None,
    buffer_pool: Quantity | None,
    limit: Limit | None,
    spilling: Spilling,
) -> Controls:
    unit_bytes = size_option("--transfer-unit", transfer_unit, 512, MIB) or 0
    if unit_bytes.bit_count() != 1:
        raise option_error("--transfer-unit", f"{transfer_unit!r} is not a power of two")
    io_unit_bytes = (
        None
        if io_unit == "page"
        else size_option("--io-unit", io_unit, 512, MOST_IO_UNIT_BYTES) or max(_USUAL_IO_UNIT_BYTES, unit_bytes)
    )
    if io_unit_bytes and io_unit_bytes % unit_bytes:
        raise option_error(
            "--io-unit", f"{io_unit!r} is not `page` or a multiple of the transfer unit, {format_size(unit_bytes)}"
        )
    pool_bytes = size_option("--buffer-pool", buffer_pool, 1, 2**50)
    if pool_bytes and limit and not limit.is_for_each_operator and pool_bytes >= limit.size_bytes:
        raise option_error("--buffer-pool", "is a part of --memory, so make it smaller than that")
    return Controls(
        iodepth=check_integer("--iodepth", iodepth, 1, 4096),
        transfer_unit_bytes=unit_bytes,
        io_unit_bytes=io_unit_bytes,
        read_ahead_bytes=size_option("--read-ahead", read_ahead, 512, 1024 * MIB),
        pool_bytes=pool_bytes,
        limit=limit,
        spilling=spilling if io_unit is None else replace(spilling, request_bytes=io_unit_bytes),
    )


def parascan_striping(
    target: Profile | PhysicalDrive,
    chunk_size: Quantity | None,
    domains: int | None,
    threads: int | None,
    controls: Controls,
    notices: list[str],
) -> Striping:
    """What the options say, or else the model, or else an assumption."""
    known = striping_of(target) if isinstance(target, Profile) else None
    usual = known or (controls.io_unit_bytes or 4 * KIB, threads or _USUAL_DOMAINS)
    striping = Striping(
        size_option("--chunk-size", chunk_size, 512, 1024 * MIB) or usual[0],
        usual[1] if domains is None else check_integer("--domains", domains, 1, 2**16),
    )
    if not known and (chunk_size is None or domains is None):
        notices.append(
            f"{target.name} has no striping that ssdtwin knows of, so ParaScan assumed chunks of "
            f"{format_size(striping.chunk_bytes)} on {striping.domains} domains (see --chunk-size and --domains)"
        )
    return striping


def with_io_unit_of_a_chunk(controls: Controls, chunk_bytes: int) -> Controls:
    """ParaScan reads chunk by chunk, so that its threads change the parallelism and not the size of requests."""
    unit_bytes = controls.transfer_unit_bytes
    return replace(controls, io_unit_bytes=min(divide_up(chunk_bytes, unit_bytes) * unit_bytes, MOST_IO_UNIT_BYTES))
