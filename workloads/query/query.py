"""Running SQL on a modelled or a physical drive."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.native import Job
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import is_stream
from ssdtwin.device_models.profiles import Profile
from ssdtwin.engine.execution.activity import new_activity_records
from ssdtwin.engine.execution.executor import Controls, Order, Outcome, execute
from ssdtwin.engine.execution.native_plan import NativePlan
from ssdtwin.engine.execution.rows import read_rows
from ssdtwin.engine.planner.joins import Algorithm
from ssdtwin.engine.planner.planner import Planning, has_estimates, plan
from ssdtwin.engine.planner.scans import ScanName, ScanPlanner, Striping
from ssdtwin.engine.sql.select import Select, deep_nesting_refused, read_select
from ssdtwin.engine.storage.catalog import Catalog, read_catalog
from ssdtwin.simulator.results.explanation import with_engine_cpu
from ssdtwin.simulator.results.perfetto import PerfettoExport
from ssdtwin.simulator.seam.backends import BackendOptions, open_backend
from ssdtwin.simulator.targets import Device, PhysicalDrive, check_run_outputs, resolve_target
from ssdtwin.workloads.database.indexing import IndexNeededError, QueryIndexes
from ssdtwin.workloads.query.controls import (
    algorithm_of,
    backend_of,
    controls_of,
    holding,
    parascan_striping,
    scheduler_of,
    spill_folder,
    with_io_unit_of_a_chunk,
)
from ssdtwin.workloads.query.notices import query_notices
from ssdtwin.workloads.query.options import QueryOptions
from ssdtwin.workloads.query.output import check_rows_file, deliver
from ssdtwin.workloads.query.results import QueryResult, drive_fields, index_drive_result, query_fields, single_query
from ssdtwin.workloads.query.scratch import Scratch, open_scratch
from ssdtwin.workloads.query.states import in_its_state, run_unrecorded

MAX_QUERIES = 64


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


@dataclass(frozen=True)
class _Plans:
    """An order for each query. Notices from planning come before those of the run, and those of indexes after."""

    orders: list[Order]
    notices: list[Notice]
    index_notices: list[Notice]


@dataclass(frozen=True)
class _Queries:
    options: QueryOptions
    texts: Sequence[str]
    selects: Sequence[Select]
    target: Profile | PhysicalDrive
    backend: BackendOptions
    algorithm: Algorithm
    scan: ScanName | None
    threads: int | None
    striping: Striping | None
    controls: Controls
    export: PerfettoExport
    notices: Sequence[Notice]

    def plan(self, temporary_indexes: ExitStack | None) -> _Plans:
        options, controls, notices = self.options, self.controls, list(self.notices)
        has_index_drive = bool(self.backend.second_drive)
        has_own_drive = None if isinstance(self.target, PhysicalDrive) else has_index_drive
        indexes = QueryIndexes(Path(options.db), has_own_drive, temporary_indexes, options.progress)
        scans = ScanPlanner(self.scan, self.threads, controls.transfer_unit_bytes, self.striping, indexes.find, notices)
        share_bytes = controls.limit.usual_share_bytes if controls.limit else None
        with open_scratch(indexes.locate, has_index_drive) as scratch:
            planning = Planning(scans, self.algorithm, options.join_order or "estimated", share_bytes, scratch.sample)
            orders = [_order_of(select, planning, scratch, controls) for select in self.selects]
        most_requests = controls.iodepth * sum(order.plan.source.workers for order in orders)
        if options.scheduler and options.partitioner != "n-hash" and most_requests <= self.backend.drive_depth:
            text = (
                f"the scheduler had nothing to decide, because the queries ask for at most {most_requests} requests at "
                f"once and it lets {self.backend.drive_depth} through; lower --drive-depth"
            )
            notices.append(Notice("no-effect", text, "--scheduler"))
        return _Plans(orders, notices, indexes.notices)

    def _attempt(
        self,
        plans: _Plans,
        spools: Sequence[IO[bytes]],
        job: Job,
        drive: Profile | PhysicalDrive,
        controls: Controls,
        records: bool,
    ) -> tuple[list[Order], list[Outcome], dict[str, Any]]:
        orders = []
        for order, spool in zip(plans.orders, spools, strict=True):
            spool.seek(0)
            spool.truncate()
            orders.append(
                replace(
                    order,
                    rows_descriptor=spool.fileno(),
                    rows_to_keep=self.options.keep_rows if self.options.rows is None else None,
                    activity_records=new_activity_records(len(order.plan.operators)),
                )
            )
        wanted = self.backend if records else replace(self.backend, record_trace=None)
        with open_backend(drive, job, wanted, partial(run_unrecorded, orders, controls, job)) as backend:
            job.begin("Running the queries" if self.texts[1:] else "Running the query")
            self.export.watch(backend.device)
            outcomes = execute(orders, backend.seam, controls, job)
            own = query_notices(orders, outcomes, controls, drive, self.options)
            fields = drive_fields(backend, outcomes, [*plans.notices, *own, *plans.index_notices])
            fields["notices"] += self.export.write(fields["elapsed_s"]) if records else ()
            return orders, outcomes, fields | {"index_drive": index_drive_result(backend, outcomes)}

    def run(self, plans: _Plans | None) -> QueryResult:
        options, job = self.options, Job(self.options.progress)
        can_begin_again = options.record_trace is None or not is_stream(Path(options.record_trace))
        with ExitStack() as stack:
            spools = [stack.enter_context(tempfile.TemporaryFile()) for _ in self.texts]
            attempt = partial(self._attempt, plans or self.plan(stack), spools, job)
            orders, outcomes, fields = job.run(
                partial(in_its_state, self.target, self.controls, attempt, can_begin_again=can_begin_again)
            )
            delivered = [
                deliver(
                    read_rows(spool, select.outputs, order.plan.source),
                    outcome.rows,
                    options.keep_rows,
                    options.rows,
                    options.progress,
                )
                for spool, select, order, outcome in zip(spools, self.selects, orders, outcomes, strict=True)
            ]
        fields["notices"] += tuple(notice for each in delivered for notice in each.notices)
        own = query_fields(tuple(map(single_query, self.texts, orders, outcomes, (each.kept for each in delivered))))
        fields["bottleneck"] = with_engine_cpu(fields.get("bottleneck"), fields["cpu_s"], own["io_wait_s"])
        return QueryResult(**fields, **own, db=str(options.db), scheduler=self.backend.scheduler)


def prepare(options: QueryOptions) -> Prepared[QueryResult]:
    texts, database = [options.sql] if isinstance(options.sql, str) else options.sql, Path(options.db)
    if not 1 <= len(texts) <= MAX_QUERIES:
        raise InputError(f"{len(texts)} queries at once are outside the limits of 1 to {MAX_QUERIES}")
    catalog = read_catalog(database)
    selects = _read_selects(texts, catalog)
    algorithm, scheduler = algorithm_of(options), scheduler_of(options.scheduler, len(texts))
    scan = options.scan or ("parascan" if algorithm.uses_parascan else None)
    threads = options.threads or algorithm.threads
    options.refuse_unless(scan == "parascan", "--scan parascan", "chunk_size", "domains")
    options.refuse_unless(scan == "index", "--scan index", "index_device")
    options.refuse_unless(options.partitioner == "n-hash", "--partitioner n-hash", "sub_buffer")
    options.refuse_unless(scheduler, "--scheduler or several queries", "drive_depth")
    check_rows_file(options.rows, selects)

    target = holding(resolve_target(options.device, options.overrides, options.state), database)
    second_drive = _index_drive(options.index_device, target)
    inputs = [*catalog.paths_with_its_own(database), options.host, *(second_drive.files if second_drive else ())]
    check_run_outputs(target, options.outputs, inputs)
    export = PerfettoExport(options, target)
    backend = replace(
        backend_of(options, target),
        second_drive=second_drive,
        scheduler=scheduler,
        drive_depth=options.drive_depth or BackendOptions.drive_depth,
    )

    usual_depth = 1 if scan == "parascan" else Controls.iodepth
    controls = controls_of(options, usual_depth, spill_folder(options.spill_dir, database, target))
    notices: list[Notice] = []
    striping = parascan_striping(target, options, threads, controls, notices) if scan == "parascan" else None
    if striping and options.io_unit is None:
        pages_bytes = [table.page_bytes for select in selects for table in select.tables.values()]
        controls = with_io_unit_of_a_chunk(controls, max(striping.chunk_bytes, *pages_bytes))
    queries = _Queries(
        options, texts, selects, target, backend, algorithm, scan, threads, striping, controls, export, notices
    )
    # Planning finds a memory limit that is too small. A plan that needs an index to be built has to wait for the run.
    with suppress(IndexNeededError):
        return Prepared(partial(queries.run, queries.plan(None)))
    return Prepared(partial(queries.run, None))


query = as_function("query", QueryOptions, prepare)
