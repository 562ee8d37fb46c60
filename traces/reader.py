"""The C trace reader, and what it finds."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

from ssdtwin.common.counts import Counts
from ssdtwin.common.errors import check_choice
from ssdtwin.common.native import Job, call, enum_name, ffi, lib, owned
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import GIB, NS_PER_S, format_count, size_option
from ssdtwin.traces.files import TraceFiles
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.tables.layout import layout_of

TIME_UNITS_NS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": NS_PER_S}
_IN_FLIGHT_AT_THE_ENDS = 64


def _time_unit_ns(unit: str | None) -> int:
    return 0 if unit is None else TIME_UNITS_NS[check_choice("--time-unit", unit, TIME_UNITS_NS)]


@dataclass(frozen=True)
class TraceDevice:
    id: int
    name: str
    end_bytes: int


@dataclass(frozen=True)
class TraceInfo(Counts):
    trace: str
    files: int
    format: str
    event: str
    duration_s: float
    devices: tuple[TraceDevice, ...]
    notices: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class TraceProcess:
    """Either part may be unknown, and is then 0 or empty."""

    pid: int
    name: str


def _text_of(name: Any) -> str:
    return bytes(ffi.buffer(name.text))[: name.length].decode(errors="replace")


def _device_name(facts: Any, number: int) -> str:
    if facts.device_name_count > 1:
        return _text_of(facts.device_names[number])
    return f"{number >> 20},{number % 2**20}" if facts.has_device_numbers else str(number)


def _gaps(facts: Any) -> Iterator[str]:
    """Signs that the capture, or what is counted of it, is not all of the I/O."""
    others = {item.id for item in facts.other_devices[0 : facts.other_device_count]} if facts.other_devices else set()
    left_out = sorted(others - {item.id for item in facts.devices[0 : facts.device_count]})
    if left_out:
        names = " ".join(_device_name(facts, number) for number in left_out[:8])
        yield (
            f"left out {format_count(len(left_out), 'device')} with no {enum_name('trace_action', facts.counted)} "
            f"events ({names}); a device on top of another has none, and its requests count on the lower one"
        )
    if facts.lost_events:
        yield f"the tracer lost {format_count(facts.lost_events, 'event')}; capture with larger buffers (blktrace -b)"
    unmatched = facts.completions_without_issue + facts.issues_without_completion
    if facts.completions and unmatched > max(_IN_FLIGHT_AT_THE_ENDS, facts.completions / 100):
        yield (
            f"{format_count(facts.issues_without_completion, 'issue')} had no completion and "
            f"{format_count(facts.completions_without_issue, 'completion')} no issue, so the capture may lack events "
            "or the files of some CPUs"
        )


def _notices(facts: Any, options: TraceOptions) -> Iterator[str]:
    if facts.units_are_open and options.get("time_unit") is None:
        unit = "milliseconds, as DiskSim writes" if facts.time_unit_ns > 1 else "nanoseconds, as MQSim writes"
        yield f"this format states no units: times were taken as {unit} them (--time-unit changes that)"
    if facts.units_are_open and options.get("size_unit") is None:
        yield "sizes were taken as 512-byte sectors (--size-unit changes that)"
    if facts.counted == lib.TRACE_QUEUE:
        yield "the capture has no issue (D) events, so queue (Q) events were used: merges are not reflected"
    if facts.counted == lib.TRACE_COMPLETE:
        yield "the capture has no issue (D) or queue (Q) events, so completions were used: times are late"
    if facts.reissues:
        yield f"left out {format_count(facts.reissues, 'issue')} that the kernel repeated before a single completion"
    if facts.without_data:
        yield f"left out {format_count(facts.without_data, 'event')} with no data, such as passthrough commands"
    if facts.too_late_to_sort:
        moved = format_count(facts.too_late_to_sort, "request")
        yield f"{moved} came over 65,536 events out of order, and took the time of the request before"
    if facts.foreign_lines:
        lines = format_count(facts.foreign_lines, "line")
        yield f"skipped {lines} not in this format, starting at line {facts.first_foreign_line:,}"


class TraceReader:
    def __init__(self, pointer: Any, files: TraceFiles, options: TraceOptions) -> None:
        self.pointer = pointer
        self._files = files
        self._options = options

    def scan(self) -> None:
        call(lib.trace_scan, self.pointer)

    def batch_starts_ns(self, requests: int) -> Iterator[int]:
        """Read to the end, giving the time at which each whole batch of so many requests starts."""
        batch = ffi.new("block_request[]", requests)
        while call(lib.trace_read, self.pointer, batch, ffi.NULL, requests) == requests:
            yield batch[0].time_ns

    def processes(self) -> list[TraceProcess]:
        """Those met so far, by the number that a `request_detail` has."""
        facts = lib.trace_facts_of(self.pointer)
        return [TraceProcess(each.pid, _text_of(each)) for each in facts.processes[0 : facts.process_count]]

    def info(self) -> TraceInfo:
        """Of what has been read so far."""
        facts = lib.trace_facts_of(self.pointer)
        devices = (
            TraceDevice(item.id, _device_name(facts, item.id), item.end_bytes)
            for item in facts.devices[0 : facts.device_count]
        )
        return TraceInfo(
            **asdict(Counts.from_native(facts.counts)),
            trace=self._files.name,
            files=len(self._files.paths),
            format=ffi.string(facts.format).decode(),
            event=enum_name("trace_action", facts.counted),
            duration_s=facts.duration_ns / NS_PER_S,
            devices=tuple(sorted(devices, key=lambda device: device.id)),
            notices=(*self._files.notices, *_notices(facts, self._options), *_gaps(facts)),
        )


@contextmanager
def open_trace(
    files: TraceFiles,
    options: TraceOptions,
    job: Job,
    *,
    device_bases: Mapping[int, int] | None = None,
    expect_one_device: bool = False,
) -> Iterator[TraceReader]:
    paths = [ffi.new("char[]", os.fsencode(path)) for path in files.paths]
    bases = ffi.new("trace_device[]", [{"id": key, "base_bytes": base} for key, base in (device_bases or {}).items()])
    layout = None
    if files.paths[0].is_file():
        with files.paths[0].open("rb") as stream:
            layout = layout_of(files.name, stream.read(1 << 17), options)
    native = ffi.new(
        "trace_options *",
        {
            "time_unit_ns": _time_unit_ns(options.get("time_unit")),
            "size_unit_bytes": size_option("--size-unit", options.get("size_unit"), 1, GIB) or 0,
            "layout": layout.native if layout else ffi.NULL,
            "devices": bases,
            "device_count": len(bases),
            "expect_one_device": expect_one_device,
        },
    )
    with owned(call(lib.trace_open, paths, len(paths), native, job.control), lib.trace_close) as pointer:
        yield TraceReader(pointer, replace(files, notices=files.notices + (layout.notices if layout else ())), options)


def trace_format_of(path: PathLike) -> str | None:
    name = lib.trace_format_of(os.fsencode(path))
    return ffi.string(name).decode() if name else None


def scan_trace(files: TraceFiles, options: TraceOptions, job: Job) -> TraceInfo:
    job.begin("Reading the trace")
    with open_trace(files, options, job) as reader:
        reader.scan()
        return reader.info()
