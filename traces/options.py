"""How a trace is read, and which part of it."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from ssdtwin.common.errors import option_error, suggest
from ssdtwin.common.native import ffi, lib
from ssdtwin.common.units import Quantity, parse_option, parse_time_ns

TABLE_OPTIONS = ("time_unit", "latency_unit", "offset_unit", "size_unit", "columns")

_MOST_TIME_NS = 2**61


class TraceOptions(TypedDict, total=False):
    """The keywords of every function that reads a trace. None leaves the choice to the reader.

    The units are for formats that do not state their own, and `columns` maps a role to a table's column. `start` and
    `end` count from the first request of the trace.
    """

    format: str | None
    time_unit: str | None
    latency_unit: str | None
    offset_unit: Quantity | None
    size_unit: Quantity | None
    columns: Mapping[str, str | int] | str | None
    only_device: str | int | Sequence[str | int] | None
    only_process: str | int | Sequence[str | int] | None
    start: Quantity | None
    end: Quantity | None


def check_options(options: TraceOptions) -> None:
    for name in options.keys() - TraceOptions.__optional_keys__:
        raise TypeError(
            f"unexpected keyword argument {name!r}; {suggest(name, sorted(TraceOptions.__optional_keys__))}"
        )


def _number_of(text: str) -> int:
    """A pid, a device's number, or its `major,minor`."""
    if pair := re.fullmatch("([0-9]{1,4})[,:]([0-9]{1,7})", text):
        return int(pair[1]) << 20 | int(pair[2])
    return int(text) if re.fullmatch("[0-9]{1,10}", text) else -1


def _selectors(option: str, given: str | int | Sequence[str | int] | None, kept: list[Any]) -> Any:
    listed = [] if given is None else given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if len(listed) > lib.MAX_TRACE_SELECTORS:
        raise option_error(option, f"is given {len(listed):,} times, over the limit of {lib.MAX_TRACE_SELECTORS}")
    selectors = [(ffi.new("char[]", os.fsencode(str(each))), _number_of(str(each))) for each in listed]
    kept += selectors
    return ffi.new("trace_selector[]", selectors)


def _time_ns(option: str, time: Quantity | None) -> int:
    return 0 if time is None else min(parse_option(option, parse_time_ns, time), _MOST_TIME_NS)


def selection_fields(options: TraceOptions, kept: list[Any]) -> dict[str, Any]:
    """The fields of `trace_options` that choose requests. They point into `kept`."""
    start_ns, end_ns = _time_ns("--start", options.get("start")), _time_ns("--end", options.get("end"))
    if options.get("end") is not None and end_ns <= start_ns:
        raise option_error("--end", "is not after --start; both count from the trace's first request")
    devices = _selectors("--only-device", options.get("only_device"), kept)
    processes = _selectors("--only-process", options.get("only_process"), kept)
    return {
        "only_devices": devices,
        "only_device_count": len(devices),
        "only_processes": processes,
        "only_process_count": len(processes),
        "start_ns": start_ns,
        "end_ns": end_ns,
    }
