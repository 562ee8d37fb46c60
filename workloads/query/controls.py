"""From the options of a query or a partitioning to the engine's controls."""

from dataclasses import replace
from pathlib import Path

from ssdtwin.common.errors import check_choice, option_error
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike, check_folder
from ssdtwin.common.units import KIB, MIB, bytes_of, divide_up, format_size, parse_size, size_option
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.striping import striping_of
from ssdtwin.device_models.zones import refuse_zoned
from ssdtwin.engine.execution.executor import MOST_IO_UNIT_BYTES, Controls
from ssdtwin.engine.execution.memory import Limit
from ssdtwin.engine.planner.operators.joins import HashJoin, SortMergeJoin
from ssdtwin.engine.planner.planning import ALGORITHMS, Algorithm
from ssdtwin.engine.planner.scans import Striping
from ssdtwin.engine.storage.folders import scratch_location
from ssdtwin.simulator.seam.backends import SCHEDULERS, BackendOptions, PageCache
from ssdtwin.simulator.targets import PhysicalDrive
from ssdtwin.workloads.query.options import EngineOptions, PlanOptions, QueryOptions

_DEFAULT_IO_UNIT_BYTES = 128 * KIB
_ASSUMED_DOMAINS = 8
# Other engines have a file for each batch, and ext2 reserves up to about this much ahead of a file that grows.
_BATCH_FILE_BYTES = 4 * MIB
# With more read-ahead than this part of the page cache, pages would be dropped before they are used.
_READ_AHEAD_SHARE = 8


def drive_of_database(drive: Profile | PhysicalDrive, database: Path) -> Profile | PhysicalDrive:
    """Checks that a physical drive is the one that holds the database. `physical` with no path means that one."""
    if not isinstance(drive, PhysicalDrive):
        refuse_zoned(drive, "the engine overwrites its files in place")
        return drive
    if drive.path is None:
        return drive._replace(path=database)
    if not drive.path.exists():
        raise option_error("--device", "there is no such path; use plain `physical`", value=drive.name)
    status = drive.path.stat()
    if database.stat().st_dev != (status.st_rdev if drive.path.is_block_device() else status.st_dev):
        raise option_error(
            "--device", f"{database} is not on that file system; load a database there", value=drive.name
        )
    return drive


def backend_of(options: EngineOptions, target: Profile | PhysicalDrive) -> BackendOptions:
    backend = BackendOptions(options.seed, options.host, options.io_engine, options.record_trace)
    backend.check(target)
    return backend


def algorithm_of(options: PlanOptions) -> Algorithm | None:
    """The one that is forced."""
    algorithm = ALGORITHMS[options.join or "hybrid"]
    options.refuse_unless(algorithm.fetch, "--join flashjoin or parahashjoin", "fetch")
    options.refuse_unless(algorithm.operator is HashJoin, "a hash join, such as --join grace", "partitioner")
    options.refuse_unless(algorithm.operator is not SortMergeJoin, "a join that hashes", "hash_overhead")
    if algorithm.threads and options.threads not in (None, algorithm.threads):
        raise option_error("--threads", f"--join {options.join} has one; use --join new-hash for a parallel scan")
    return replace(algorithm, fetch=options.fetch or algorithm.fetch) if options.join else None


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


def _limit_of(options: PlanOptions) -> Limit | None:
    whole_bytes, each_bytes = bytes_of(options.memory), bytes_of(options.operator_memory)
    if whole_bytes and each_bytes:
        raise option_error("--operator-memory", "takes the place of --memory; give one of them")
    return Limit(whole_bytes) if whole_bytes else Limit(each_bytes, is_for_each_operator=True) if each_bytes else None


def spill_folder(spill_dir: PathLike | None, database: Path, target: Profile | PhysicalDrive) -> Path:
    """On a model the folder only holds the bytes and does not affect the time, so any will do."""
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


def controls_of(options: PlanOptions, default_depth: int, spill_to: Path) -> Controls:
    unit_bytes, io_unit = parse_size(options.transfer_unit), options.io_unit
    if unit_bytes.bit_count() != 1:
        raise option_error("--transfer-unit", f"{options.transfer_unit!r} is not a power of two")
    io_unit_bytes = (
        None
        if io_unit == "page"
        else size_option("--io-unit", io_unit, 512, MOST_IO_UNIT_BYTES) or max(_DEFAULT_IO_UNIT_BYTES, unit_bytes)
    )
    if io_unit_bytes and io_unit_bytes % unit_bytes:
        raise option_error(
            "--io-unit", f"{io_unit!r} is not `page` or a multiple of the transfer unit, {format_size(unit_bytes)}"
        )
    limit, pool_bytes = _limit_of(options), bytes_of(options.buffer_pool)
    sub_buffer_bytes = bytes_of(options.sub_buffer) or Controls.sub_buffer_bytes
    if sub_buffer_bytes % (4 * KIB):
        raise option_error("--sub-buffer", f"{options.sub_buffer!r} is not a multiple of 4KiB")
    page_bytes = bytes_of(options.spill_page)
    if page_bytes and (page_bytes.bit_count() != 1 or page_bytes < unit_bytes):
        raise option_error(
            "--spill-page",
            f"{options.spill_page!r} is not a power of two of at least the transfer unit, {format_size(unit_bytes)}",
        )
    if pool_bytes and limit and not limit.is_for_each_operator and pool_bytes >= limit.size_bytes:
        raise option_error("--buffer-pool", "is a part of --memory, so make it smaller than that")
    return Controls(
        iodepth=options.iodepth or default_depth,
        transfer_unit_bytes=unit_bytes,
        io_unit_bytes=io_unit_bytes,
        read_ahead_bytes=bytes_of(options.read_ahead),
        pool_bytes=pool_bytes,
        limit=limit,
        hash_overhead_bytes=bytes_of(options.hash_overhead) or 0,
        row_overhead_bytes=bytes_of(options.row_overhead) or 0,
        spill_page_bytes=page_bytes,
        spill_extent_bytes=_BATCH_FILE_BYTES if options.allocation == "doubling" else 0,
        spill_folder=spill_to,
        spill_request_bytes=Controls.spill_request_bytes if io_unit is None else io_unit_bytes,
        partitioner=options.partitioner or Controls.partitioner,
        sub_buffer_bytes=sub_buffer_bytes,
        allocation=options.allocation,
    )


def page_cache_of(
    options: QueryOptions, target: Profile | PhysicalDrive, threads: int | None, scheduler: str | None
) -> PageCache | None:
    size_bytes = bytes_of(options.page_cache)
    if size_bytes is None:
        return None
    cache = PageCache(size_bytes, bytes_of(options.read_ahead) or PageCache.read_ahead_bytes)
    most_bytes = size_bytes // _READ_AHEAD_SHARE
    for is_wrong, text in (
        (isinstance(target, PhysicalDrive), "is a model, and a physical run bypasses the cache; leave it out"),
        (options.scan is None, "the planner knows nothing of the cache; give --scan"),
        (options.scan == "parascan", "serves one thread, and ParaScan has many; give another --scan"),
        (threads not in (None, 1), "serves one thread; leave out --threads"),
        (scheduler is not None, "serves one query, with no scheduler; give one query, and leave out --scheduler"),
        (options.iodepth is not None, "makes one call at a time; leave out --iodepth"),
        (cache.read_ahead_bytes > most_bytes, f"holds a --read-ahead of at most {format_size(most_bytes)}; raise it"),
    ):
        if is_wrong:
            raise option_error("--page-cache", text)
    return cache


def with_synchronous_io(controls: Controls) -> Controls:
    """A page is read when it is needed. It is then the page cache that reads ahead."""
    return replace(controls, iodepth=1, read_ahead_bytes=1, scans_wait=True, spill_extent_bytes=_BATCH_FILE_BYTES)


def parascan_striping(
    target: Profile | PhysicalDrive,
    options: PlanOptions,
    threads: int | None,
    controls: Controls,
    notices: list[Notice],
) -> Striping:
    """The chunk size and the domains: from the options, or else from the model, or else assumed with a notice."""
    known = striping_of(target) if isinstance(target, Profile) else None
    default = known or (controls.io_unit_bytes or 4 * KIB, threads or _ASSUMED_DOMAINS)
    striping = Striping(bytes_of(options.chunk_size) or default[0], options.domains or default[1])
    if not known and (options.chunk_size is None or options.domains is None):
        text = (
            f"{target.name} has no striping that ssdtwin knows of, so ParaScan assumed chunks of "
            f"{format_size(striping.chunk_bytes)} on {striping.domains} domains (see --chunk-size and --domains)"
        )
        notices.append(Notice("striping-assumed", text, "--chunk-size"))
    return striping


def with_io_unit_of_a_chunk(controls: Controls, chunk_bytes: int) -> Controls:
    """ParaScan reads chunk by chunk, so that its threads change the parallelism and not the size of requests."""
    unit_bytes = controls.transfer_unit_bytes
    return replace(controls, io_unit_bytes=min(divide_up(chunk_bytes, unit_bytes) * unit_bytes, MOST_IO_UNIT_BYTES))
