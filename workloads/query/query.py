"""Running SQL on a modelled or a physical drive."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

from ssdtwin.common.errors import InputError, check_choice, check_integer, option_error, refuse_unused
from ssdtwin.common.file_endings import check_ending
from ssdtwin.common.native import Job, Progress
from ssdtwin.common.output import PathLike, is_stream
from ssdtwin.common.units import Quantity, size_option
from ssdtwin.device_models.profiles import Profile
from ssdtwin.engine.execution.activity import new_activity_records
from ssdtwin.engine.execution.executor import Controls, Order, Outcome, execute
from ssdtwin.engine.execution.native_plan import NativePlan
from ssdtwin.engine.execution.rows import read_rows
from ssdtwin.engine.planner.join_order import JoinOrder
from ssdtwin.engine.planner.planner import Planning, has_estimates, plan
from ssdtwin.engine.planner.scans import MAX_THREADS, ScanName, ScanPlanner
from ssdtwin.engine.sql.select import Select, deep_nesting_refused, read_select
from ssdtwin.engine.storage.catalog import Catalog, read_catalog
from ssdtwin.simulator.results.explanation import with_engine_cpu
from ssdtwin.simulator.results.perfetto import PerfettoExport, Window
from ssdtwin.simulator.seam.backends import BackendOptions, open_backend
from ssdtwin.simulator.targets import Device, PhysicalDrive, check_run_outputs, resolve_target
from ssdtwin.workloads.database.indexing import QueryIndexes
from ssdtwin.workloads.query.controls import (
    algorithm_of,
    controls_of,
    holding,
    limit_of,
    parascan_striping,
    scheduler_of,
    spill_folder,
    spilling_of,
    with_io_unit_of_a_chunk,
)
from ssdtwin.workloads.query.notices import query_notices
from ssdtwin.workloads.query.output import check_rows_file, deliver
from ssdtwin.workloads.query.results import QueryResult, drive_fields, index_drive_result, query_fields, single_query
from ssdtwin.workloads.query.scratch import Scratch, open_scratch
from ssdtwin.workloads.query.states import in_its_state, run_unrecorded

MAX_QUERIES = 64
MAX_HASH_OVERHEAD_BYTES = 1024


def _index_drive(index_device: Device | None, target: Profile | PhysicalDrive) -> Profile | None:
    if index_device is None:
        return None
    drive = resolve_target(index_device, None, None, "--index-device")
    if isinstance(drive, PhysicalDrive) or isinstance(target, PhysicalDrive):
        raise option_error(
            "--index-device", "both drives must be models; on physical ones, place the index with `load --index-dir`"
        )
    return drive


def _read_selects(texts: Sequence[str], catalog: Catalog) -> list[Select]:
    selects = []
    for number, text in enumerate(texts, 1):
        try:
            selects.append(read_select(text, catalog))
        except InputError as error:
            raise InputError(f"query {number}: {error}" if texts[1:] else str(error)) from None
    return selects


def _order_of(select: Select, planning: Planning, scratch: Scratch, controls: Controls) -> Order:
    with deep_nesting_refused():
        native = NativePlan(plan(select, planning), scratch.locate)
    division = scratch.divide_memory(native, controls)
    return Order(native, division, row_limit=select.limit, has_estimates=has_estimates(select))


def query(
    sql: str | Sequence[str],
    db: PathLike,
    device: Device,
    *,
    scan: str | None = None,
    threads: int | None = None,
    iodepth: int | None = None,
    transfer_unit: Quantity = "4KiB",
    io_unit: Quantity | None = None,
    read_ahead: Quantity | None = None,
    buffer_pool: Quantity | None = None,
    memory: Quantity | None = None,
    chunk_size: Quantity | None = None,
    domains: int | None = None,
    index_device: Device | None = None,
    scheduler: str | None = None,
    drive_depth: int | None = None,
    host: PathLike | None = None,
    io_engine: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    state: PathLike | None = None,
    seed: int = 0,
    record_trace: PathLike | None = None,
    rows: PathLike | None = None,
    keep_rows: int | None = None,
    progress: Progress | None = None,
    join: str | None = None,
    join_order: str | None = None,
    fetch: str | None = None,
    partitioner: str | None = None,
    sub_buffer: Quantity | None = None,
    allocation: str | None = None,
    operator_memory: Quantity | None = None,
    spill_dir: PathLike | None = None,
    perfetto: PathLike | None = None,
    perfetto_window: Window | None = None,
    hash_overhead: Quantity | None = None,
) -> QueryResult:
    """Run one SELECT, or several at once.

    `rows` names a CSV or a .parquet file for the whole result, and `keep_rows` bounds what is held in memory.
    """
    texts, database = [sql] if isinstance(sql, str) else list(sql), Path(db)
    if not 1 <= len(texts) <= MAX_QUERIES:
        raise InputError(f"{len(texts)} queries at once are outside the limits of 1 to {MAX_QUERIES}")
    catalog = read_catalog(database)
    selects = _read_selects(texts, catalog)
    algorithm = algorithm_of(join, fetch, partitioner, threads)
    order_name = cast(
        JoinOrder, check_choice("--join-order", "estimated" if join_order is None else join_order, get_args(JoinOrder))
    )
    scan = "parascan" if scan is None and algorithm.uses_parascan else scan
    scan_name = None if scan is None else cast(ScanName, check_choice("--scan", scan, get_args(ScanName)))
    threads = algorithm.threads if threads is None else check_integer("--threads", threads, 1, MAX_THREADS)
    keep_rows = None if keep_rows is None else check_integer("keep_rows", keep_rows, 0, 2**62)
    asked_for_scheduler = scheduler is not None
    scheduler = scheduler_of(scheduler, len(texts))
    refuse_unused(
        ("--chunk-size", chunk_size, scan == "parascan", "--scan parascan"),
        ("--domains", domains, scan == "parascan", "--scan parascan"),
        ("--index-device", index_device, scan == "index", "--scan index"),
        ("--sub-buffer", sub_buffer, partitioner == "n-hash", "--partitioner n-hash"),
        ("--hash-overhead", hash_overhead, algorithm.kind != "sort-merge-join", "a join that hashes"),
        ("--drive-depth", drive_depth, scheduler, "--scheduler or several queries"),
    )
    check_rows_file(rows, selects)
    depth = iodepth if iodepth is not None else 1 if scan == "parascan" else Controls.iodepth
    target = resolve_target(device, overrides, state)
    spilling = spilling_of(spill_folder(spill_dir, database, target), partitioner, sub_buffer, allocation)
    limit = limit_of(memory, operator_memory)
    controls = controls_of(depth, transfer_unit, io_unit, read_ahead, buffer_pool, limit, spilling)
    overhead_bytes = size_option("--hash-overhead", hash_overhead, 0, MAX_HASH_OVERHEAD_BYTES)
    controls = replace(controls, hash_overhead_bytes=overhead_bytes or 0)
    target = holding(target, database)
    second_drive = _index_drive(index_device, target)
    inputs = [*catalog.paths_with_its_own(database), host, *(second_drive.files if second_drive else ())]
    check_run_outputs(target, [rows, record_trace, perfetto], inputs)
    check_ending(record_trace, "blktrace")
    export = PerfettoExport(perfetto, perfetto_window, target)
    drive_depth = (
        BackendOptions.drive_depth if drive_depth is None else check_integer("--drive-depth", drive_depth, 1, 256)
    )
    options = BackendOptions(seed, host, io_engine, record_trace, second_drive, scheduler, drive_depth)
    options.check(target)
    notices: list[str] = []
    striping = (
        parascan_striping(target, chunk_size, domains, threads, controls, notices) if scan == "parascan" else None
    )
    if striping and io_unit is None:
        pages_bytes = [table.page_bytes for select in selects for table in select.tables.values()]
        controls = with_io_unit_of_a_chunk(controls, max(striping.chunk_bytes, *pages_bytes))
    asked = {
        "--join": join,
        "--join-order": join_order,
        "--fetch": fetch,
        "--partitioner": partitioner,
        "--allocation": allocation,
        "--hash-overhead": hash_overhead,
        "--spill-dir": spill_dir,
    }
    job = Job(progress)

    with ExitStack() as stack:
        indexes = QueryIndexes(
            database, None if isinstance(target, PhysicalDrive) else bool(second_drive), stack, progress
        )
        scans = ScanPlanner(scan_name, threads, controls.transfer_unit_bytes, striping, indexes.find, notices)
        spools = [stack.enter_context(tempfile.TemporaryFile()) for _ in texts]
        scratch = stack.enter_context(open_scratch(indexes.locate, bool(second_drive)))
        planning = Planning(scans, algorithm, order_name, limit.usual_share_bytes if limit else None, scratch.sample)
        kept_rows = keep_rows if rows is None else None
        orders = [
            replace(
                _order_of(select, planning, scratch, controls), rows_descriptor=spool.fileno(), rows_to_keep=kept_rows
            )
            for select, spool in zip(selects, spools, strict=True)
        ]
        most_requests = controls.iodepth * sum(order.plan.source.workers for order in orders)
        if asked_for_scheduler and partitioner != "n-hash" and most_requests <= drive_depth:
            notices.append(
                f"the scheduler had nothing to decide, because the queries ask for at most {most_requests} requests at "
                f"once and it lets {drive_depth} through; lower --drive-depth"
            )

        def attempt(
            drive: Profile | PhysicalDrive, controls: Controls, records: bool
        ) -> tuple[list[Outcome], dict[str, Any]]:
            for number, spool in enumerate(spools):
                spool.seek(0)
                spool.truncate()
                records_of = new_activity_records(len(orders[number].plan.operators))
                orders[number] = replace(orders[number], activity_records=records_of)
            trial = partial(run_unrecorded, orders, controls, job)
            with open_backend(
                drive, job, options if records else replace(options, record_trace=None), trial
            ) as backend:
                job.begin("Running the queries" if texts[1:] else "Running the query")
                export.watch(backend.device)
                outcomes = execute(orders, backend.seam, controls, job)
                own = query_notices(orders, outcomes, controls, drive, asked)
                fields = drive_fields(backend, outcomes, [*notices, *own, *indexes.notices])
                fields["notices"] += export.write(fields["elapsed_s"]) if records else ()
                return outcomes, fields | {"index_drive": index_drive_result(backend, outcomes)}

        can_begin_again = record_trace is None or not is_stream(Path(record_trace))
        outcomes, fields = job.run(partial(in_its_state, target, controls, attempt, can_begin_again=can_begin_again))
        delivered = [
            deliver(read_rows(spool, select.outputs, order.plan.source), outcome.rows, keep_rows, rows, progress)
            for spool, select, order, outcome in zip(spools, selects, orders, outcomes, strict=True)
        ]
    fields["notices"] += tuple(notice for each in delivered for notice in each.notices)
    own = query_fields(tuple(map(single_query, texts, orders, outcomes, (each.kept for each in delivered))))
    fields["bottleneck"] = with_engine_cpu(fields.get("bottleneck"), fields["cpu_s"], own["io_wait_s"])
    return QueryResult(**fields, **own, db=str(db), scheduler=scheduler)
