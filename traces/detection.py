"""Finding a trace's format from its content.

Only the start of a file is looked at, after it has been unpacked. Parquet is known by its magic number. Next, C's
readers of event formats, such as blktrace and ftrace, are asked whether they recognise it. Anything else is tried as a
table of text (`tables/text_tables.py`). --format replaces the detection, but is refused if a binary file contradicts
it.
"""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from ssdtwin.common.errors import InputError, check_choice
from ssdtwin.common.native import Job, call, ffi, lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike
from ssdtwin.traces.contents import HEAD_BYTES, Content, open_content, open_plain
from ssdtwin.traces.files import TraceFiles
from ssdtwin.traces.options import TABLE_OPTIONS, TraceOptions
from ssdtwin.traces.pipes import STANDARD_INPUT, Pipe
from ssdtwin.traces.tables.data_sets import DATA_SETS
from ssdtwin.traces.tables.layout import Layout
from ssdtwin.traces.tables.text_tables import layout_of_text

_EVENT_FORMATS = ("blktrace", "blkparse", "ftrace", "perf-script", "fio-iolog")
FORMATS = (*_EVENT_FORMATS, *DATA_SETS, "xperf", "csv", "parquet")

# The option that each of those leaves open: the unit of an iolog's times, and the size of a driver's blocks.
_OPEN_UNITS = {"fio-iolog": "time_unit", "ftrace": "offset_unit", "perf-script": "offset_unit"}

_TAR_MAGIC = slice(257, 262)
_OTHER_FILES = {
    b"PERFILE2": "it is perf's own data, so print it with `perf script --ns`",
    b"\x17\x08Dtracing": "it is trace-cmd's own data, so print it with `trace-cmd report -t`",
}


class Detected(NamedTuple):
    """`contents` leaves out the empty files of a per-CPU set."""

    format: str
    contents: list[Content]
    layout: Layout | None = None
    notices: tuple[Notice, ...] = ()


def _event_format(content: Content) -> str | None:
    name = call(lib.trace_format_in, content.head, len(content.head))
    return ffi.string(name).decode() if name else None


def _of_rows(source: Any, name: str, format_name: str, options: TraceOptions, stack: ExitStack) -> Detected:
    from ssdtwin.traces.tables.frames import rows_as_text

    if options.format not in (None, format_name):
        raise InputError(
            f"{name}: is a {format_name} table, and not {options.format}; leave out --format", option="--format"
        )
    layout, content = rows_as_text(source, name, format_name, options, stack)
    return Detected(format_name, [content], layout, layout.notices)


def _seekable(content: Content, stack: ExitStack) -> Any:
    """Parquet is read from its end, so one that is packed or piped is first copied."""
    if content.descriptor >= 0:
        return stack.enter_context(open(content.descriptor, "rb", closefd=False))
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.writelines(piece for piece, _ in content.pieces())
    return copy


def _of_events(format_name: str, contents: list[Content], options: TraceOptions) -> Detected:
    given = [
        options.flag(name)
        for name in TABLE_OPTIONS
        if name != _OPEN_UNITS.get(format_name) and getattr(options, name) is not None
    ]
    if given:
        raise InputError(
            f"{contents[0].name}: the {format_name} format fixes its units and columns; leave out "
            f"{' and '.join(given)}",
            code="no-effect",
            option=given[0],
        )
    return Detected(format_name, contents)


def _of_text_table(content: Content, options: TraceOptions, known: dict[Any, Any]) -> Detected:
    is_archive = content.head[_TAR_MAGIC] == b"ustar"
    if content.is_binary and not is_archive:
        remedy = next((text for magic, text in _OTHER_FILES.items() if content.head.startswith(magic)), None)
        raise InputError(
            f"{content.name}: is binary data of an unknown format; "
            f"{remedy or 'only blktrace and Parquet are read as binary, so convert it to text'}",
            code="unknown-format",
        )
    key = (content.head, repr(options.given(TraceOptions)))
    if key not in known:
        known[key] = layout_of_text(content.name, content.head, len(content.head) + 3 < HEAD_BYTES, options)
    layout = known[key]
    if layout is None or (is_archive and content.descriptor < 0):
        remedy = (
            "it is a tar archive, so extract it first"
            if is_archive
            else "give a table a header line or --columns, or name the --format: " + ", ".join(FORMATS)
        )
        raise InputError(
            f"{content.name}: found no request of a known format near its start; {remedy}", code="unknown-format"
        )
    text = "the file starts with a tar header, which hides the first request; extract it with tar"
    hidden = (Notice("tar-header", text),) * is_archive
    return Detected(layout.format, [content], layout, layout.notices + hidden)


def detect(files: TraceFiles, options: TraceOptions, job: Job, stack: ExitStack) -> Detected:
    wanted = options.format
    if wanted is not None:
        check_choice("--format", wanted, FORMATS)
    if files.known_info:
        return Detected("snapshot", [open_plain(files.paths[0], files.name, stack)])
    if not isinstance(files.origins[0], Path | Pipe):
        return _of_rows(files.origins[0], files.name, "frame", options, stack)
    names = [str(path) for path in files.paths] if files.paths != (STANDARD_INPUT,) else [files.name]
    opened = [open_content(origin, name, job, stack) for origin, name in zip(files.origins, names, strict=True)]
    contents = [each for each in opened if each.head]
    if not contents:
        raise InputError(f"{names[0]}: the trace is empty; check that the capture ran", code="empty-trace")
    if opened[1:]:
        for each in contents:
            if _event_format(each) != "blktrace":
                raise InputError(f"{each.name}: is named like a per-CPU file but is no binary blktrace; rename it")
    first = contents[0]
    if first.head.startswith(b"PAR1") or wanted == "parquet":
        return _of_rows(_seekable(first, stack), first.name, "parquet", options, stack)
    found = _event_format(first)
    if found == "blktrace" and wanted not in (None, found):
        raise InputError(f"{first.name}: is a binary blktrace, and not {wanted}; leave out --format", option="--format")
    chosen = wanted or found
    return (
        _of_events(chosen, contents, options)
        if chosen in _EVENT_FORMATS
        else _of_text_table(first, options, files.layouts)
    )


def trace_format_of(path: PathLike) -> str | None:
    """None for a file that is no trace, or cannot be read as one without options."""
    try:
        with ExitStack() as stack:
            return detect(TraceFiles(str(path), (Path(path),), (), (Path(path),)), TraceOptions(), Job(), stack).format
    except InputError:
        return None
