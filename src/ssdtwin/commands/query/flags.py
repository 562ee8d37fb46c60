"""The command that runs SQL."""

from typing import Annotated

from typer import Argument, Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.common.errors import InputError
from ssdtwin.rendering.terminal import check_report, progress_display, show_and_report


def _check_quoting(sql: list[str]) -> None:
    if sql[1:] and sql[0].upper() == "SELECT":
        raise InputError('the shell split the query into words; put all of it in quotes, like "SELECT * FROM orders"')
    for text in sql:
        if text.lower().endswith(".sql") and len(text.split()) == 1:
            raise InputError(f'{text}: give the SQL itself and not a file, as in "$(cat {text})"')


def query(
    sql: Annotated[
        list[str],
        Argument(help="A SELECT statement in quotes, or several to run at once.", metavar="SQL", show_default=False),
    ],
    db: options.Database,
    device: options.DatabaseDevice,
    scan: Annotated[
        str | None,
        Option(
            help="How tables are read: plain, flashscan, flashscan-opt, parascan or index. Default: flashscan on PAX, "
            "else plain.",
            metavar="NAME",
        ),
    ] = None,
    join: Annotated[
        str | None,
        Option(
            help="The algorithm: bnl, sort-merge, grace, hybrid, flashjoin, parahashjoin, trad-hash or new-hash. "
            "Default: hybrid.",
            metavar="NAME",
        ),
    ] = None,
    join_order: Annotated[
        str | None,
        Option(
            help="From a sample, or as in FROM with the first table probing. Default: estimated.",
            metavar="estimated|written",
        ),
    ] = None,
    fetch: Annotated[
        str | None,
        Option(
            help="How flashjoin and parahashjoin get the columns that are not keys. Default: by memory.",
            metavar="tuple|sort|hash",
        ),
    ] = None,
    partitioner: Annotated[
        str | None, Option(help="How hash joins write their spills. Default: classic.", metavar="classic|n-hash")
    ] = None,
    sub_buffer: options.SubBuffer = None,
    allocation: Annotated[
        str | None,
        Option(
            help="Large or one-page buffers, for a join's spills and scans. Default: haas, for spills alone.",
            metavar="haas|plain",
        ),
    ] = None,
    hash_overhead: Annotated[
        str | None,
        Option(help="Padding for each row in a join's hash table, as another engine has. Default: 0.", metavar="BYTES"),
    ] = None,
    threads: Annotated[
        int | None, Option(help="Workers that share each scan. Default: 1, or for ParaScan one a domain.", metavar="N")
    ] = None,
    iodepth: Annotated[
        int | None,
        Option(help="Requests that each worker keeps outstanding. Default: 16, or for ParaScan 1.", metavar="N"),
    ] = None,
    transfer_unit: Annotated[str, Option(help="The smallest read.", metavar="SIZE")] = "4KiB",
    io_unit: Annotated[
        str | None,
        Option(
            help="The largest request, or `page`. Default: 128KiB; a chunk for ParaScan; a buffer for spills.",
            metavar="SIZE",
        ),
    ] = None,
    read_ahead: Annotated[
        str | None,
        Option(help="How much of a file is asked for in one burst. Default: enough for the depth.", metavar="SIZE"),
    ] = None,
    buffer_pool: Annotated[
        str | None, Option(help="Bound the scans' buffers, and keep pages in them for reuse.", metavar="SIZE")
    ] = None,
    memory: Annotated[
        str | None, Option(help="A hard limit on a query; what does not fit spills.", metavar="SIZE")
    ] = None,
    operator_memory: Annotated[
        str | None, Option(help="In place of --memory: a limit on each operator.", metavar="SIZE")
    ] = None,
    spill_dir: options.SpillDir = None,
    chunk_size: Annotated[
        str | None, Option(help="For ParaScan: the unit of the drive's striping. Default: the model's.", metavar="SIZE")
    ] = None,
    domains: Annotated[
        int | None,
        Option(help="For ParaScan: how many parts take the chunks in turn. Default: the model's.", metavar="N"),
    ] = None,
    index_device: Annotated[str | None, Option(help="A second modelled drive, for the indexes.", metavar="D")] = None,
    scheduler: Annotated[
        str | None,
        Option(
            help="The host's I/O scheduler, which orders the queries' requests. Default: fifo for several queries.",
            metavar="fifo|fair",
        ),
    ] = None,
    drive_depth: Annotated[
        int | None, Option(help="Requests that the scheduler lets through at once. Default: 32.", metavar="N")
    ] = None,
    host: options.Host = None,
    io_engine: options.IoEngine = None,
    overrides: options.Overrides = None,
    state: options.State = None,
    seed: options.Seed = 0,
    record_trace: options.RecordTrace = None,
    rows: Annotated[
        str | None,
        Option(
            help="Write all the rows: CSV for a spreadsheet, or Parquet for exact values. Otherwise 10 are shown.",
            metavar="FILE.csv|FILE.parquet",
        ),
    ] = None,
    perfetto: options.Perfetto = None,
    perfetto_window: options.PerfettoWindow = None,
    explain: Annotated[
        bool, Option("--explain", help="Also show the plan, with passes, memory and conditions.")
    ] = False,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Run SQL in the C engine, on a modelled or a physical drive.

    A query is one SELECT with inner equi-joins, WHERE, GROUP BY, HAVING, ORDER BY and LIMIT, on a database that `load`
    has made. For example:

    \b
      ssdtwin query "SELECT count(*) FROM orders" --db tpch --device generic-sata
    """
    from ssdtwin.commands.query.summary import PREVIEW_ROWS
    from ssdtwin.engine.storage.catalog import read_catalog

    _check_quoting(sql)
    check_report(
        report,
        [device, state, host, record_trace, rows, perfetto, index_device, *read_catalog(db).paths_with_its_own(db)],
    )
    with progress_display() as progress:
        result = ssdtwin.query(
            sql,
            db,
            device,
            scan=scan,
            join=join,
            join_order=join_order,
            fetch=fetch,
            partitioner=partitioner,
            sub_buffer=sub_buffer,
            allocation=allocation,
            hash_overhead=hash_overhead,
            operator_memory=operator_memory,
            spill_dir=spill_dir,
            threads=threads,
            transfer_unit=transfer_unit,
            read_ahead=read_ahead,
            buffer_pool=buffer_pool,
            chunk_size=chunk_size,
            domains=domains,
            index_device=index_device,
            scheduler=scheduler,
            drive_depth=drive_depth,
            iodepth=iodepth,
            io_unit=io_unit,
            memory=memory,
            host=host,
            io_engine=io_engine,
            overrides=options.parse_overrides(overrides),
            state=state,
            seed=seed,
            record_trace=record_trace,
            rows=rows,
            perfetto=perfetto,
            perfetto_window=perfetto_window,
            keep_rows=PREVIEW_ROWS,
            progress=progress,
        )
    show_and_report(result, as_json, report, explain)
