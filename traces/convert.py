"""Converting a trace to another format, or to a frame."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, BinaryIO, Unpack

from ssdtwin.common.counts import Counts
from ssdtwin.common.display import Displayed
from ssdtwin.common.errors import InputError, check_choice, option_error, refuse_unused
from ssdtwin.common.file_endings import check_ending
from ssdtwin.common.native import Job, Progress, call, enum_value, ffi, lib, owned
from ssdtwin.common.output import PathLike, atomic_output, check_outputs
from ssdtwin.traces.files import TraceName, find_trace
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.reader import TraceInfo, TraceReader, open_trace
from ssdtwin.traces.writing.batches import Batch, batches_of
from ssdtwin.traces.writing.labels import (
    DEFAULT_IOLOG_FILE,
    BlktraceLabels,
    CsvLabels,
    IologLabels,
    Labels,
    MqsimLabels,
    check_iolog_file,
)
from ssdtwin.traces.writing.losses import loss_notices

if TYPE_CHECKING:
    import pandas as pd

TARGET_FORMATS = ("parquet", "csv", "iolog", "iolog2", "mqsim", "blktrace")

_BATCH_REQUESTS = 1 << 14
_LABELS: dict[str, Callable[[], Labels]] = {"csv": CsvLabels, "mqsim": MqsimLabels, "blktrace": BlktraceLabels}


@dataclass(frozen=True, kw_only=True)
class ConvertedTrace(TraceInfo, Displayed):
    """`format` and the counts are those of the trace that was read, and `written` counts what `out` holds."""

    to: str
    out: str
    written: Counts


def _noting_traits(batches: Iterable[Batch], traits: Any) -> Iterator[Batch]:
    for batch in batches:
        lib.request_traits_add(traits, batch.requests, batch.details, batch.count)
        yield batch


def _encode(batches: Iterable[Batch], to: str, labels: Labels, stream: BinaryIO, out: PathLike) -> tuple[Counts, int]:
    """Returns what was written, and how many requests overlapped a twin."""
    path = ffi.new("char[]", os.fsencode(out))
    opened = call(lib.trace_writer_open, enum_value("written_format", to), stream.fileno(), path)
    with owned(opened, lib.trace_writer_close) as writer:
        for batch in batches:
            for device in batch.new_devices:
                number, text = labels.device(device.name)
                call(lib.trace_writer_label_device, writer, device.id, number, text.encode(), len(text.encode()))
            for process in batch.new_processes:
                pid, text = labels.process(process)
                call(lib.trace_writer_label_process, writer, pid, text.encode(), len(text.encode()))
            call(lib.trace_writer_put, writer, batch.requests, batch.details, batch.count)
        totals = call(lib.trace_writer_finish, writer)
        return Counts.from_native(totals.counts), totals.twins


def _write(reader: TraceReader, to: str, labels: Labels, stream: BinaryIO, out: PathLike) -> ConvertedTrace:
    traits = ffi.new("request_traits *")
    if to == "parquet":
        from ssdtwin.traces.writing.arrow_table import ROW_GROUP_REQUESTS, write_parquet

        write_parquet(_noting_traits(batches_of(reader, ROW_GROUP_REQUESTS), traits), stream)
        source = reader.info()
        written, twins = Counts(*(getattr(source, each.name) for each in fields(Counts))), 0
    else:
        written, twins = _encode(_noting_traits(batches_of(reader, _BATCH_REQUESTS), traits), to, labels, stream, out)
        source = reader.info()
    if not written.requests:
        raise InputError(f"{source.trace}: has no reads or writes, and {to} holds nothing else; choose another format")
    # Named devices have queues of their own, and only the kernel's formats name CPUs.
    traits.has_own_queues &= lib.trace_facts_of(reader.pointer).has_device_numbers
    notices = (*source.notices, *loss_notices(to, source, traits, twins), *labels.notices())
    return ConvertedTrace(**vars(replace(source, notices=notices)), to=to, out=os.fspath(out), written=written)


def convert_trace(
    trace: TraceName,
    to: str,
    out: PathLike,
    *,
    iolog_file: PathLike | None = None,
    progress: Progress | None = None,
    **options: Unpack[TraceOptions],
) -> ConvertedTrace:
    """Write a trace as parquet, csv, iolog, iolog2, mqsim or blktrace. Notices count what that format cannot hold.

    `iolog_file` is the file that an iolog tells fio to use.
    """
    is_iolog = check_choice("--to", to, TARGET_FORMATS).startswith("iolog")
    refuse_unused(("--iolog-file", iolog_file, is_iolog, "--to iolog or --to iolog2"))
    if str(out).endswith((".gz", ".xz", ".bz2", ".zst", ".zip")):
        raise option_error("--out", f"{out} would not be compressed; use --out - and pipe that to the compressor")
    files = find_trace(trace)
    check_outputs([out], files.paths)
    check_ending(out, {"parquet": "Parquet", "csv": "CSV", "blktrace": "blktrace"}.get(to, "plain text"))
    if is_iolog:
        file_name = DEFAULT_IOLOG_FILE if iolog_file is None else iolog_file
        labels: Labels = IologLabels(check_iolog_file(file_name, [*files.paths, out]))
    else:
        labels = _LABELS.get(to, Labels)()
    job = Job(progress)

    def convert() -> ConvertedTrace:
        job.begin("Converting the trace")
        with open_trace(files, options, job) as reader:
            return _write(reader, to, labels, stream, out)

    # On this thread, so that Ctrl-C leaves no file even if the work ends before it notices.
    with atomic_output(out) as stream:
        return job.run(convert)


def read_trace(
    trace: TraceName, *, progress: Progress | None = None, **options: Unpack[TraceOptions]
) -> "pd.DataFrame":
    """A trace's requests in memory, with the columns of a converted CSV. Notices are in `attrs["notices"]`."""
    from ssdtwin.traces.writing.arrow_table import ROW_GROUP_REQUESTS, frame_of

    job = Job(progress)

    def read() -> "pd.DataFrame":
        job.begin("Reading the trace")
        with open_trace(find_trace(trace), options, job) as reader:
            frame = frame_of(batches_of(reader, ROW_GROUP_REQUESTS))
            frame.attrs["notices"] = reader.info().notices
            return frame

    return job.run(read)
