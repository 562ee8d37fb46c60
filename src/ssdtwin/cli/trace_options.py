"""The options of every command that reads a trace."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ssdtwin.cli.signatures import with_parameters

Trace = Annotated[
    list[Path],
    Argument(
        help="A trace file, a folder, the per-CPU files of one capture, or - for standard input.",
        metavar="TRACE",
        show_default=False,
    ),
]


def _text(help_text: str, metavar: str) -> Any:
    return Annotated[str | None, Option(help=help_text, metavar=metavar)]


def _texts(help_text: str, metavar: str) -> Any:
    return Annotated[list[str] | None, Option(help=f"{help_text} Repeatable.", metavar=metavar)]


_USUAL_UNIT = "Default: as stated, or else assumed with a notice."
_READING = {
    "format": _text(
        "blktrace, blkparse, ftrace, perf-script, fio-iolog, biosnoop, msr, systor, fiu, spc, alibaba, tencent, "
        "disksim-ascii, csv or parquet. Default: detected from the content.",
        "NAME",
    ),
    "time_unit": _text(f"The unit of a table's times. {_USUAL_UNIT}", "ns|100ns|us|ms|s"),
    "latency_unit": _text(f"The unit of a table's latencies. {_USUAL_UNIT}", "ns|100ns|us|ms|s"),
    "offset_unit": _text(f"What 1 means in a table's offsets, such as 512 or 4k. {_USUAL_UNIT}", "SIZE"),
    "size_unit": _text(f"What 1 means in a table's sizes, such as 512 or 4k. {_USUAL_UNIT}", "SIZE"),
    "columns": _text("A table's columns, by name or number, such as time=ts,offset=3.", "ROLE=COLUMN,..."),
    "only_device": _texts("Keep only the requests of this device, as `trace info` names it.", "DEVICE"),
    "only_process": _texts("Keep only the requests of this process, by name or pid.", "PROCESS"),
    "start": _text("Begin this long after the trace's first request, such as 10s.", "TIME"),
    "end": _text("Stop this long after the trace's first request.", "TIME"),
}


def reads_a_trace(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `TraceOptions`, in place of its `**reading`."""
    own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _READING.items()
    ]
    return with_parameters(command, [*own, *added])
