"""The command that partitions a table."""

from typing import Annotated

from typer import Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.rendering.terminal import check_report, progress_display, show_and_report


def partition(
    db: options.Database,
    table: Annotated[str, Option(help="The table to partition.", metavar="T", show_default=False)],
    key: Annotated[str, Option(help="The column to hash.", metavar="COLUMN", show_default=False)],
    device: options.DatabaseDevice,
    method: Annotated[
        str, Option("--method", "--partitioner", help="One write at a time, or many.", metavar="classic|n-hash")
    ] = "classic",
    partitions: Annotated[
        int | None, Option(help="How many to make. Default: what a Grace hash join in this memory needs.", metavar="N")
    ] = None,
    memory: Annotated[
        str | None, Option(help="A hard limit on all that it holds. Give this or --buffers.", metavar="SIZE")
    ] = None,
    buffers: Annotated[
        str | None, Option(help="In place of --memory: the input and output buffers alone.", metavar="SIZE")
    ] = None,
    input_buffer: Annotated[
        str | None, Option(help="How much is read at a time. Default: about an output buffer.", metavar="SIZE")
    ] = None,
    sub_buffer: options.SubBuffer = None,
    io_unit: Annotated[
        str | None, Option(help="The largest request, or `page`. Default: a whole buffer.", metavar="SIZE")
    ] = None,
    iodepth: Annotated[
        int | None, Option(help="Reads kept outstanding, with --io-unit. Default: 1.", metavar="N")
    ] = None,
    spill_dir: options.SpillDir = None,
    host: options.Host = None,
    io_engine: options.IoEngine = None,
    overrides: options.Overrides = None,
    state: options.State = None,
    seed: options.Seed = 0,
    record_trace: options.RecordTrace = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Time the hash partitioning of a table, classic or N-Hash.

    The partitions are discarded afterwards. For example:

    \b
      ssdtwin partition --db tpch --table orders --key o_custkey --memory 5m \\
        --method n-hash --partitions 256 --device iodrive-slc
    """
    from ssdtwin.engine.storage.catalog import read_catalog

    check_report(report, [device, state, host, record_trace, *read_catalog(db).paths_with_its_own(db)])
    with progress_display() as progress:
        result = ssdtwin.partition(
            db,
            table,
            key,
            device,
            method=method,
            partitions=partitions,
            memory=memory,
            buffers=buffers,
            input_buffer=input_buffer,
            sub_buffer=sub_buffer,
            io_unit=io_unit,
            iodepth=iodepth,
            spill_dir=spill_dir,
            host=host,
            io_engine=io_engine,
            overrides=options.parse_overrides(overrides),
            state=state,
            seed=seed,
            record_trace=record_trace,
            progress=progress,
        )
    show_and_report(result, as_json, report)
