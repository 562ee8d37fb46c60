"""Hash partitioning by itself, as in Shin and others, "Optimizing Hash Partitioning for Solid State Drives"."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.errors import InputError, option_error, suggest
from ssdtwin.common.native import Job
from ssdtwin.common.notices import Notice
from ssdtwin.common.options import checked
from ssdtwin.common.units import KIB, bytes_of, divide_up, size_option
from ssdtwin.device_models.profiles import Profile, for_load
from ssdtwin.engine.execution.executor import MOST_IO_UNIT_BYTES, Controls, Order, Outcome, execute, rehearse
from ssdtwin.engine.execution.memory import (
    UNLIMITED,
    Division,
    Limit,
    Sizes,
    batch_rows_within,
    needed_bytes,
    too_small,
)
from ssdtwin.engine.execution.native_plan import NativePlan
from ssdtwin.engine.execution.rows import spooled_columns
from ssdtwin.engine.planner.partitioning import (
    HASH_TABLE_FACTOR,
    MAX_PARTITIONS,
    BufferAllocation,
    divide_buffers,
    grace_allocation,
    plan_partitioning,
)
from ssdtwin.engine.storage.catalog import Column, Table, read_catalog
from ssdtwin.engine.storage.folders import Folder
from ssdtwin.engine.storage.native_table import NativeTable
from ssdtwin.simulator.results.run import RunResult
from ssdtwin.simulator.seam.backends import open_backend
from ssdtwin.simulator.targets import check_run_outputs, resolve_target
from ssdtwin.workloads.query.controls import backend_of, controls_of, holding, spill_folder
from ssdtwin.workloads.query.options import PartitionOptions, PlanOptions
from ssdtwin.workloads.query.results import drive_fields
from ssdtwin.workloads.query.scratch import Scratch, open_scratch
from ssdtwin.workloads.query.states import run_unrecorded

# Short batches leave the memory to the buffers that are being studied.
_BATCHES_BYTES = 16 * KIB


@dataclass(frozen=True)
class PartitionResult(RunResult):
    """`read_s` is spent waiting for reads, and `write_s` submitting writes and waiting for them. The rest is CPU."""

    db: str
    table: str
    key: str
    method: str
    rows: int
    partitions: int
    partition_rows: tuple[int, ...]
    read_s: float
    write_s: float
    cpu_s: float
    input_buffer_bytes: int
    output_buffer_bytes: int
    most_writes_outstanding: int
    peak_memory_bytes: int
    io_engine: str | None
    work: dict[str, int] | None


def _find(tables: Mapping[str, Table], table: str, key: str) -> tuple[Table, Column]:
    if table.lower() not in tables:
        remedy = suggest(table, tables) if tables else "it is empty, so load it first"
        raise option_error("--table", f"the database has no table {table!r}; {remedy}")
    columns = {column.name.lower(): column for column in tables[table.lower()].columns}
    if key.lower() not in columns:
        raise option_error("--key", f"{table} has no column {key!r}; {suggest(key, columns)}")
    return tables[table.lower()], columns[key.lower()]


@dataclass(frozen=True)
class _Trial:
    allocation: BufferAllocation
    order: Order
    controls: Controls
    needed_bytes: int


@dataclass(frozen=True)
class _Partitioning:
    table: Table
    key: Column
    partitions: int | None
    input_pages: int | None
    controls: Controls
    scratch: Scratch

    @property
    def least_pages(self) -> int:
        return (self.partitions or 1) + (self.input_pages or 1)

    @cached_property
    def table_pages(self) -> float:
        return NativeTable(self.table).size_bytes / self.table.page_bytes

    def notices(self, allocation: BufferAllocation) -> Iterator[Notice]:
        pages = allocation.partitions * allocation.output_pages + allocation.input_pages
        if not self.partitions and HASH_TABLE_FACTOR * self.table_pages > allocation.partitions * pages:
            yield Notice(
                "too-few-partitions",
                f"there are buffers for only {allocation.partitions:,} partitions, so Grace would partition again",
                "--partitions",
            )
        if allocation.input_pages > self.table_pages:
            yield Notice(
                "input-buffer-unused",
                "the input buffer is larger than the table, so a part of it was not used",
                "--input-buffer",
            )
        if (
            self.controls.spilling.partitioner == "n-hash"
            and allocation.output_pages * self.table.page_bytes == 4 * KIB
        ):
            yield Notice(
                "one-sub-buffer",
                "an output buffer of 4 KiB has only one sub-buffer, so N-Hash had nothing to write together",
                "--sub-buffer",
            )

    def with_buffers(self, pages: int) -> _Trial:
        page_bytes, table_pages = self.table.page_bytes, HASH_TABLE_FACTOR * self.table_pages
        most = min(pages - (self.input_pages or 1), MAX_PARTITIONS)
        allocation = divide_buffers(
            pages, self.partitions or min(grace_allocation(pages, table_pages).partitions, most), self.input_pages
        )
        output_bytes = min(allocation.output_pages * page_bytes, MOST_IO_UNIT_BYTES)
        plan = NativePlan(
            plan_partitioning(self.table, self.key, allocation.partitions, output_bytes), self.scratch.locate
        )
        input_bytes = allocation.input_pages * page_bytes
        controls = replace(self.controls, read_ahead_bytes=input_bytes, scans_wait=True)
        sizes = Sizes(batch_rows_within(plan.source, _BATCHES_BYTES), input_bytes, page_bytes)
        needs = needed_bytes(plan.source, rehearse(plan, sizes, controls, self.scratch.seam), Limit(UNLIMITED), {})
        return _Trial(allocation, Order(plan, Division(sizes, {}, {})), controls, needs)

    def within(self, limit: Limit) -> _Trial:
        """The buffers get what their descriptions and the batches leave."""
        least = self.with_buffers(self.least_pages)
        if least.needed_bytes > limit.size_bytes:
            raise too_small(limit, least.needed_bytes, "--partitions or --input-buffer")
        pages = limit.size_bytes // self.table.page_bytes
        while pages > self.least_pages:
            trial = self.with_buffers(pages)
            if trial.needed_bytes <= limit.size_bytes:
                return trial
            pages -= divide_up(trial.needed_bytes - limit.size_bytes, self.table.page_bytes)
        return least

    def within_buffers(self, size_bytes: int) -> _Trial:
        if size_bytes < (least_bytes := self.least_pages * self.table.page_bytes):
            raise option_error(
                "--buffers",
                f"each needs a page, so the least that would do is {least_bytes // KIB}KiB; raise it, or "
                "lower --partitions or --input-buffer",
            )
        return self.with_buffers(size_bytes // self.table.page_bytes)


def _own_fields(trial: _Trial, outcome: Outcome, page_bytes: int) -> dict[str, Any]:
    writer, reader = outcome.operators[0], outcome.operators[-1]
    return {
        "rows": reader.rows,
        "partitions": trial.allocation.partitions,
        "read_s": reader.io_wait_s,
        "write_s": writer.write_s,
        "input_buffer_bytes": trial.allocation.input_pages * page_bytes,
        "output_buffer_bytes": writer.output_buffer_bytes,
        "most_writes_outstanding": writer.most_writes_outstanding,
        "peak_memory_bytes": outcome.peak_memory_bytes,
    }


def prepare(options: PartitionOptions) -> Prepared[PartitionResult]:
    database = Path(options.db)
    catalog = read_catalog(database)
    stored, column = _find(catalog.tables, options.table, options.key)
    options.refuse_unless(options.method == "n-hash", "--method n-hash", "sub_buffer")
    options.refuse_unless(options.io_unit, "--io-unit", "iodepth")
    if (options.memory is None) == (options.buffers is None):
        raise InputError("give either --memory, which bounds everything, or --buffers, the size of the buffers alone")
    input_bytes = size_option("--input-buffer", options.input_buffer, stored.page_bytes, 2**30)
    target = holding(resolve_target(options.device, options.overrides, options.state), database)
    check_run_outputs(target, options.outputs, [*catalog.paths_with_its_own(database), options.host])
    wanted = backend_of(options, target)
    as_for_a_query = {"io_unit": MOST_IO_UNIT_BYTES, "partitioner": options.method} | options.given(PlanOptions)
    controls = controls_of(checked(PlanOptions, as_for_a_query), 1, spill_folder(options.spill_dir, database, target))
    with open_scratch(lambda _index: (Folder(database), 0)) as scratch:
        input_pages = input_bytes and input_bytes // stored.page_bytes
        work = _Partitioning(stored, column, options.partitions, input_pages, controls, scratch)
        trial = work.within(controls.limit) if controls.limit else work.within_buffers(bytes_of(options.buffers) or 0)
    notices, job = list(work.notices(trial.allocation)), Job(options.progress)
    drive = for_load(target, True) if isinstance(target, Profile) else target

    def run() -> PartitionResult:
        with (
            tempfile.TemporaryFile() as spool,
            open_backend(drive, job, wanted, partial(run_unrecorded, [trial.order], trial.controls, job)) as backend,
        ):
            job.begin("Partitioning")
            outcomes = execute(
                [replace(trial.order, rows_descriptor=spool.fileno())], backend.seam, trial.controls, job
            )
            fields = drive_fields(backend, outcomes, notices) | _own_fields(trial, outcomes[0], stored.page_bytes)
            (sizes,) = next(spooled_columns(spool, trial.order.plan.source)).values()
        return PartitionResult(
            **fields,
            db=str(options.db),
            table=stored.name,
            key=column.name,
            method=options.method,
            partition_rows=tuple(np.frombuffer(sizes, "<i8").tolist()),
        )

    return Prepared(partial(job.run, run))


partition = as_function("partition", PartitionOptions, prepare)
