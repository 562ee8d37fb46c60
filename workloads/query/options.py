"""The options of `query` and `partition`."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from ssdtwin.common.options import AS_GIVEN, Flag, Input, OneOf, Options, Output, Size, Whole
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import GIB, KIB, MIB, Quantity
from ssdtwin.engine.execution.executor import MOST_IO_UNIT_BYTES
from ssdtwin.engine.planner.partitioning import MAX_PARTITIONS
from ssdtwin.engine.planner.planning import ALGORITHMS, FetchMethod, JoinOrder
from ssdtwin.engine.planner.scans import MAX_THREADS, ScanName
from ssdtwin.simulator.options import (
    MODELS,
    AnyDevice,
    HostFile,
    IoEngine,
    PerfettoOptions,
    RangeOptions,
    RecordedTrace,
)
from ssdtwin.simulator.seam.backends import SCHEDULERS
from ssdtwin.simulator.targets import Device

MAX_OVERHEAD_BYTES = 1024
PHYSICAL_PLAN_DRIVE = "generic-nvme-tlc"

Partitioner = Literal["classic", "n-hash"]
Memory = Annotated[Quantity | None, Size(1, 2**50)]
Depth = Annotated[int | None, Whole(1, 4096)]
SubBuffer = Annotated[
    Quantity | None,
    Flag("N-Hash's unit of writing, at most a quarter of a buffer. Default: 64KiB.", "SIZE"),
    Size(4 * KIB, MOST_IO_UNIT_BYTES),
]
Database = Annotated[PathLike, Flag("The database's folder.", "DIR"), Input("database")]
DatabaseDevice = Annotated[
    AnyDevice,
    Flag(f"{MODELS}, null, or physical: the drive that holds the database.", "D"),
]
PageCacheSize = Annotated[
    Quantity | None,
    Flag("Make one read or write at a time, through a model of Linux's page cache of this size.", "SIZE"),
    Size(MIB, 2**44),
]
PlanFor = Annotated[
    Device | None,
    AS_GIVEN,
    Flag(
        f"The model that the planner plans for. Default: the device, or on a physical one {PHYSICAL_PLAN_DRIVE}.", "D"
    ),
]


class EngineOptions(RangeOptions):
    """Where the engine runs."""

    host: HostFile = None
    io_engine: IoEngine = None
    spill_dir: Annotated[
        PathLike | None, Flag("Where spill files go. Default: with the database.", "DIR"), Input("folder")
    ] = None
    record_trace: RecordedTrace = None


class PlanOptions(Options):
    """How a query is run. These mean the same on a physical drive and on a model, so a query list may give them."""

    scan: Annotated[ScanName | None, Flag("How tables are read. Default: the planner chooses for each.")] = None
    join: Annotated[
        str | None, Flag("The join algorithm. Default: the planner chooses for each join."), OneOf(ALGORITHMS)
    ] = None
    join_order: Annotated[
        JoinOrder | None, Flag("From a sample, or as in FROM with the first table probing. Default: estimated.")
    ] = None
    fetch: Annotated[
        FetchMethod | None,
        Flag("How flashjoin and parahashjoin get the columns that are not keys. Default: by memory."),
    ] = None
    partitioner: Annotated[
        Partitioner | None, Flag("How hash joins write their spills. Default: planned; classic with --join.")
    ] = None
    sub_buffer: SubBuffer = None
    allocation: Annotated[
        Literal["haas", "plain", "doubling"] | None,
        Flag("A join's buffers: large, of one page, or as in PostgreSQL. Default: haas, for spills alone."),
    ] = None
    hash_overhead: Annotated[
        Quantity | None,
        Flag("Padding for each row in a join's hash table, as another engine has. Default: 0.", "BYTES"),
        Size(0, MAX_OVERHEAD_BYTES),
    ] = None
    row_overhead: Annotated[
        Quantity | None,
        Flag("Padding for each row that a join, a fetch or a sort holds or spills. Default: 0.", "BYTES"),
        Size(0, MAX_OVERHEAD_BYTES),
    ] = None
    spill_page: Annotated[
        Quantity | None,
        Flag("The page size of spill files. Default: the smallest of the query's tables.", "SIZE"),
        Size(4 * KIB, MIB),
    ] = None
    threads: Annotated[
        int | None,
        Flag("Workers that share each scan, join, grouping and sort. Default: 1, or for ParaScan one a domain.", "N"),
        Whole(1, MAX_THREADS),
    ] = None
    iodepth: Annotated[
        Depth,
        Flag("Requests that each worker keeps outstanding. Default: planned; 16 with --scan, or for ParaScan 1.", "N"),
    ] = None
    transfer_unit: Annotated[Quantity, Flag("The smallest read.", "SIZE"), Size(512, MIB)] = "4KiB"
    io_unit: Annotated[
        Quantity | None,
        Flag("The largest request, or `page`. Default: planned; 128KiB with --scan, or for ParaScan a chunk.", "SIZE"),
    ] = None
    read_ahead: Annotated[
        Quantity | None,
        Flag("How much of a file is asked for in one burst. Default: enough for the depth.", "SIZE"),
        Size(512, GIB),
    ] = None
    buffer_pool: Annotated[Memory, Flag("Bound the scans' buffers, and keep pages in them for reuse.", "SIZE")] = None
    memory: Annotated[Memory, Flag("A hard limit on a query; what does not fit spills.", "SIZE")] = None
    operator_memory: Annotated[Memory, Flag("In place of --memory: a limit on each operator.", "SIZE")] = None
    chunk_size: Annotated[
        Quantity | None,
        Flag("For ParaScan: the unit of the drive's striping. Default: the model's.", "SIZE"),
        Size(512, GIB),
    ] = None
    domains: Annotated[
        int | None,
        Flag("For ParaScan: how many parts take the chunks in turn. Default: the model's.", "N"),
        Whole(1, 2**16),
    ] = None


class QueryOptions(PlanOptions, EngineOptions, PerfettoOptions):
    """Run one SELECT, or several at once, in the C engine, on a modelled or a physical drive.

    `keep_rows` bounds the rows that the result holds in memory.
    """

    sql: Annotated[
        str | Sequence[str],
        Flag("A SELECT statement in quotes, or several to run at once.", "SQL", is_argument=True, repeats=True),
    ] = Field(kw_only=False)
    db: Database = Field(kw_only=False)
    device: DatabaseDevice = Field(kw_only=False)
    rows: Annotated[
        PathLike | None,
        Flag(
            "Write all the rows: CSV for a spreadsheet, or Parquet for exact values. Otherwise 10 are shown.",
            "FILE.csv|FILE.parquet",
        ),
        Output("CSV", "Parquet"),
    ] = None
    keep_rows: Annotated[int | None, Whole(0, 2**62)] = None
    plan_for: PlanFor = None
    page_cache: PageCacheSize = None
    index_device: Annotated[Device | None, AS_GIVEN, Flag("A second modelled drive, for the indexes.", "D")] = None
    scheduler: Annotated[
        str | None,
        Flag(
            "The host's I/O scheduler, which orders the queries' requests. Default: fifo for several queries.",
            "|".join(SCHEDULERS),
        ),
    ] = None
    drive_depth: Annotated[
        int | None, Flag("Requests that the scheduler lets through at once. Default: 32.", "N"), Whole(1, 256)
    ] = None


class PartitionOptions(EngineOptions):
    """Read a table, and write its rows to partitions by the hash of a column. The partitions are then discarded."""

    db: Database = Field(kw_only=False)
    table: Annotated[str, Flag("The table to partition.", "T")] = Field(kw_only=False)
    key: Annotated[str, Flag("The column to hash.", "COLUMN")] = Field(kw_only=False)
    device: DatabaseDevice = Field(kw_only=False)
    method: Annotated[Partitioner, Flag("One write at a time, or many.", names=("--method", "--partitioner"))] = (
        "classic"
    )
    partitions: Annotated[
        int | None,
        Flag("How many to make. Default: what a Grace hash join in this memory needs.", "N"),
        Whole(1, MAX_PARTITIONS),
    ] = None
    memory: Annotated[Memory, Flag("A hard limit on all that it holds. Give this or --buffers.", "SIZE")] = None
    buffers: Annotated[
        Memory, Flag("In place of --memory: the input and output buffers alone, the paper's M.", "SIZE")
    ] = None
    input_buffer: Annotated[
        Quantity | None, Flag("How much is read at a time. Default: about an output buffer.", "SIZE")
    ] = None
    sub_buffer: SubBuffer = None
    io_unit: Annotated[Quantity | None, Flag("The largest request, or `page`. Default: a whole buffer.", "SIZE")] = None
    iodepth: Annotated[Depth, Flag("Reads kept outstanding, with --io-unit. Default: 1.", "N")] = None
