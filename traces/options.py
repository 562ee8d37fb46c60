"""How a trace is read, and which part of it."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from ssdtwin.common.units import Quantity


class TraceOptions(TypedDict, total=False):
    """The keywords of every function that reads a trace. None leaves the choice to the reader.

    The units are for formats that do not state their own, and `columns` maps a role to a table's column. `start` and
    `end` count from the first request of the trace.
    """

    format: str | None
    time_unit: str | None
    offset_unit: Quantity | None
    size_unit: Quantity | None
    columns: Mapping[str, str | int] | str | None
    only_device: str | int | Sequence[str | int] | None
    only_process: str | int | Sequence[str | int] | None
    start: Quantity | None
    end: Quantity | None
