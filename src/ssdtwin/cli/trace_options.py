"""The options of every command that reads a trace."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Trace = Annotated[
    list[Path],
    Argument(
        help="A trace file, a folder, the per-CPU files of one capture, or - for standard input.",
        metavar="TRACE...",
        show_default=False,
    ),
]


def _text(help_text: str, metavar: str) -> Any:
    return Annotated[str | None, Option(help=help_text, metavar=metavar)]


def _texts(help_text: str, metavar: str) -> Any:
    return Annotated[list[str] | None, Option(help=f"{help_text} Repeatable.", metavar=metavar)]


_READING = {
    "format": _text("Default: detected from the content.", "NAME"),
    "time_unit": _text("Where the format leaves it open.", "ns|100ns|us|ms|s"),
    "latency_unit": _text("Of a table's latencies.", "ns|100ns|us|ms|s"),
    "offset_unit": _text("Of the offsets, where the format leaves it open.", "SIZE"),
    "size_unit": _text("Of the sizes, where the format leaves it open.", "SIZE"),
    "columns": _text("A table's columns, by name or number, such as time=ts,offset=3.", "ROLE=COLUMN,..."),
    "only_device": _texts("Keep only this device's requests.", "DEVICE"),
    "only_process": _texts("Keep only the requests of this process, by name or pid.", "PROCESS"),
    "start": _text("Skip what comes sooner after the trace's first request.", "TIME"),
    "end": _text("Stop this long after the trace's first request.", "TIME"),
}


def reads_a_trace(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `TraceOptions`, in place of its `**reading`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        command(**arguments)

    own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _READING.items()
    ]
    vars(with_options)["__signature__"] = inspect.Signature([*own, *added])
    with_options.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return with_options
