"""Recognising a table of requests from the start of its text.

Published data sets often have no header, so they are known by their shape. Each one's patterns are matched against the
first lines, under each separator. The data set that fits the most lines wins, and a tie goes to one whose values are
typical of it, such as times in its own epoch.

A table whose header disagrees with that data set, or for which --columns is given, has its columns found by
`roles.py` instead. A match whose values are not typical gets a notice, since another table could have the same shape.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from ssdtwin.common.dialects import find_dialect, split_line, usual_width
from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.native import lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import SECTOR_BYTES
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.tables.columns import choose_columns
from ssdtwin.traces.tables.data_sets import DATA_SETS
from ssdtwin.traces.tables.layout import Layout
from ssdtwin.traces.tables.numbers import Punctuation
from ssdtwin.traces.tables.operations import OPS
from ssdtwin.traces.tables.range_units import DECIMAL_FIVE_COLUMNS, WHOLE_FIVE_COLUMNS, range_units, ranges_in
from ssdtwin.traces.tables.roles import plain_name, roles_named, stated_unit, wanted_columns
from ssdtwin.traces.tables.shapes import DataSet
from ssdtwin.traces.tables.units import (
    choose_units,
    describe_unit,
    has_fractions,
    mean_gap,
    numbers_in,
    unknown_time_unit,
)
from ssdtwin.traces.tables.xperf import xperf_layout

_SEPARATORS = (",", ";", "\t", "|", " ")
_LINES_FOR_A_SHAPE, _LINES_FOR_UNITS = 200, 2000
# A time, an offset and a size.
_LEAST_COLUMNS = 3
# In a short file, this many more lines may fail to match, as a summary at its end would.
_USUAL_TRAILER_LINES = 8
_LONGEST_HEADER = 2**14
_FRACTION_MARKS = re.compile("[.,eE]")
# Whole times that are closer than this may be a replayer's microseconds or milliseconds.
_LEAST_MQSIM_GAP_NS = 50_000
_LATENCY_LOG = re.compile(r"(?<![a-z])c?lat[^/]*$")
_FIO_LOG_LINE = re.compile(r"\d+, \d+, (?:\d+, )?[012], \d+(?:, (?:[01]|0x[\da-f]{4})){0,3}")
_SAME_MEANING = {"device-number": "device", "disksim-flags": "op"}


class _Header(NamedTuple):
    line: int
    text: str
    separator: str
    names: list[str]


class _Head:
    """The lines at the start of a file that are not blank, by their numbers."""

    def __init__(self, head: bytes, is_whole: bool) -> None:
        text = head.decode(errors="surrogateescape")
        self.text = text if is_whole else text.rpartition("\n")[0]
        numbered = enumerate(self.text.split("\n"), 1)
        self.lines = {number: line.rstrip("\r") for number, line in numbered if line.strip(" \t\r,;|-=+")}
        self.data = [(number, line) for number, line in self.lines.items() if not line.lstrip().startswith("#")]
        start = "".join(line for _, line in self.data[:_LINES_FOR_A_SHAPE])
        self.separators = [each for each in _SEPARATORS if each in start or each == " "]

    def rows(self, separator: str, after_line: int = 0, count: int | None = None) -> list[list[str]]:
        return [split_line(line, separator) for _, line in [each for each in self.data if each[0] > after_line][:count]]


def _columns_named(wanted: Mapping[str, str], line: str, separator: str) -> int:
    """The number of known columns' names in a line, or 0 if it could not be a header."""
    names = split_line(line.lstrip("#"), separator) if len(line) < _LONGEST_HEADER and "\0" not in line else []
    words = [name for name in names if not name[:1].isdigit()]
    if len(names) < _LEAST_COLUMNS or not all(map(str.isprintable, names[:3])) or 2 * len(words) <= len(names):
        return 0
    asked = {column.lower() for role, column in wanted.items() if role not in OPS and not column.isdigit()}
    known = sum(name.lower() in asked or bool(roles_named(name)) for name in words)
    is_aligned_by_tabs = separator == "\t" and "" in names[1:] and all(" " not in name for name in names)
    return known if known >= 2 and not is_aligned_by_tabs else 0


def _find_header(head: _Head, wanted: Mapping[str, str]) -> _Header:
    """A table without a header gets blank names, on line 0."""
    separator, number = find_dialect(head.text, head.separators, partial(_columns_named, wanted), _LEAST_COLUMNS)
    if line := head.lines.get(number):
        return _Header(number, line.strip(), separator, split_line(line.lstrip("#"), separator))
    rows = head.rows(separator, count=_LINES_FOR_A_SHAPE)
    return _Header(0, "", separator, [""] * usual_width(row for row in rows if len(row) >= _LEAST_COLUMNS)[0])


class _Match(NamedTuple):
    format: str
    data_set: DataSet
    separator: str
    first_line: int
    rows: Sequence[Sequence[str]]
    is_typical: bool

    @property
    def looks_like_bytes(self) -> bool:
        return all(
            int(row[self.data_set.columns[role]][-9:]) % lib.SECTOR_BYTES == 0
            for row in self.rows
            for role in ("offset", "size")
        )


def _matches(head: _Head, formats: Sequence[str], is_named: bool) -> Iterator[_Match]:
    rows_by = {separator: head.rows(separator, count=_LINES_FOR_A_SHAPE) for separator in head.separators}
    for name in formats:
        for data_set in DATA_SETS[name]:
            for separator in sorted(rows_by, key=data_set.separator.__ne__):
                rows = rows_by[separator]
                places = data_set.rows_among(rows)
                if not places:
                    continue
                fitting = [rows[place] for place in places]
                is_most = 2 * len(places) + _USUAL_TRAILER_LINES >= len(rows) - places[0]
                is_spelt_so = data_set.mark in head.data[places[0]][1]
                if is_named or (is_most and is_spelt_so and data_set.is_possible(fitting, separator)):
                    is_typical = is_named or data_set.is_typical(fitting, separator)
                    yield _Match(name, data_set, separator, head.data[places[0]][0], fitting, is_typical)


def _has_own_names(data_set: DataSet, header: _Header) -> bool:
    own = [plain_name(name) for name, _, _ in data_set.cells]
    return [plain_name(name) for name in header.names[: len(own)]] == own


def _header_agrees(match: _Match, header: _Header) -> bool:
    """Any header but the data set's own is believed instead. DiskSim's format has none, so people make one up."""
    if _has_own_names(match.data_set, header):
        return True
    if match.format != "disksim-ascii" or not match.is_typical or match.looks_like_bytes:
        return False
    for (_, role, _), name in zip(match.data_set.cells, header.names, strict=False):
        named = roles_named(name)
        if stated_unit(role, name) or (named and named.isdisjoint({role, _SAME_MEANING.get(role)})):
            return False
    return True


def _column_of(rows: Sequence[Sequence[str]], place: int) -> list[str]:
    """A row that is too short gives a blank, so that the columns stay side by side."""
    return [row[place] if place < len(row) else "" for row in rows]


def _five_column_time(name: str, layout: Layout, times: Sequence[str], is_whole: bool) -> Layout:
    """DiskSim and the replayers write milliseconds with decimals; MQSim and SSDsim write whole nanoseconds."""
    if is_whole and layout.units.size_bytes == 1 and 0 < mean_gap(numbers_in(times)) < _LEAST_MQSIM_GAP_NS:
        raise unknown_time_unit(name)
    unit = "nanoseconds, as MQSim writes" if is_whole else "milliseconds, as DiskSim writes"
    notice = Notice(
        "unit-assumed",
        f"this format states no units: times were taken as {unit} them (--time-unit changes that)",
        "--time-unit",
    )
    units = layout.units._replace(time_ns=1 if is_whole else 10**6, time_must_be_whole=is_whole)
    return replace(layout, units=units, notices=(notice, *layout.notices))


def _of_data_set(name: str, head: _Head, match: _Match, header: _Header | None, options: TraceOptions) -> Layout:
    data_set, columns = match.data_set, match.data_set.columns
    is_of_rates = match.format == "fio-log" and not (_LATENCY_LOG.search(name) or options.latency_unit)
    if is_of_rates:
        del columns["latency"]
    is_disksim, of_ranges, has_whole_times = match.format == "disksim-ascii", None, True
    if is_disksim:
        undecided = (line for number, line in head.data if number >= match.first_line and _FRACTION_MARKS.search(line))
        has_whole_times = not has_fractions(_column_of([split_line(line, match.separator) for line in undecided], 0))
        rows = head.rows(match.separator, match.first_line - 1, _LINES_FOR_UNITS)
        ranges = ranges_in(*(_column_of(rows, columns[role]) for role in ("offset", "size")))
        priors = WHOLE_FIVE_COLUMNS if has_whole_times else DECIMAL_FIVE_COLUMNS
        # A few round numbers are no evidence against the format's own units.
        is_sure = options.format is not None or (has_whole_times and len({offset for offset, _ in ranges}) < 4)
        of_ranges = partial(
            range_units, name, ranges, priors, {"offset": SECTOR_BYTES, "size": SECTOR_BYTES} if is_sure else {}
        )
    stated = {"time": 1, **data_set.units}
    units, notices = choose_units(name, dict.fromkeys(columns, ()), stated, data_set.open_units, options, of_ranges)
    if is_disksim and units.offset_bytes == SECTOR_BYTES:
        notices = tuple(each for each in notices if each.option != "--offset-unit")
    if is_of_rates and not re.search(r"_(?:bw|iops|slat)\b[^/]*$", name):
        text = "the log's values were left out, since its name does not say latency (--latency-unit ns keeps them)"
        notices += (Notice("latencies-left-out", text, "--latency-unit"),)
    if "time" not in columns:
        notices += (Notice("no-time-column", "it has no times, so all requests have time 0; iosnoop -ts prints them"),)
    listed = data_set.separator.join(each for each, _, _ in data_set.cells)
    has_own_names = header and _has_own_names(data_set, header)
    if not has_own_names and (not match.is_typical or (header and options.format is None)):
        guess = f"was taken for {data_set.title}, `{listed}`, by its shape alone (--format or --columns changes that)"
        notices = (Notice("format-assumed", f"the table {guess}", "--format"), *notices)
    elif not match.is_typical and match.format != "iosnoop" and "time" in data_set.units and options.time_unit is None:
        unit = describe_unit("time", units.time_ns)
        notices = (
            Notice(
                "unit-assumed",
                f"the times are unlike the published ones, but were taken as {unit} (--time-unit changes that)",
                "--time-unit",
            ),
            *notices,
        )
    if match.format == "msr" and options.time_unit is None and has_fractions(_column_of(match.rows, 0)):
        raise InputError(
            f"{name}: its times have decimals, so they are not MSR's ticks; give their --time-unit",
            option="--time-unit",
        )
    layout = Layout(
        match.format,
        columns,
        len(data_set.cells),
        units,
        notices,
        f"the five numbers `{listed}`" if is_disksim else f"the {len(data_set.cells)} columns `{listed}`",
        match.separator,
        header.text if header else "",
        header.line if header else 0,
        data_set.allows_more_columns,
        data_set.allows_blank_op,
        data_set.time_is_completion,
        tick_ns=data_set.tick_ns if options.time_unit is None else None,
        has_passthrough=data_set.has_passthrough,
        op_words=data_set.op_words,
        punctuation=Punctuation("," if match.separator == ";" else "."),
    )
    if is_disksim and options.time_unit is None:
        return _five_column_time(name, layout, _column_of(match.rows, 0), has_whole_times)
    return layout


def _refuse_split_numbers(name: str, rows: Sequence[Sequence[str]], places: Mapping[str, int]) -> None:
    """Where the next cell always completes a number of whole sectors, the comma was between thousands."""
    for place in (places["offset"], places["size"]):
        pairs = [",".join(row[place : place + 2]) for row in rows if row[place + 1 :] and row[place].isdigit()]
        split = [each for each in pairs if re.fullmatch(r"[1-9]\d{0,2},\d{3}", each, re.ASCII)]
        if 2 * len(split) > len(pairs) and all(int(each.replace(",", "")) % SECTOR_BYTES == 0 for each in split):
            raise InputError(
                f"{name}: {split[0]} looks like one number that a comma has split; save the table without separators "
                "between thousands, or with quotes"
            )


def _of_any_table(name: str, head: _Head, header: _Header, options: TraceOptions) -> Layout:
    if len(header.names) > lib.MAX_TABLE_COLUMNS:
        raise InputError(f"{name}: has {len(header.names):,} columns, over the limit of {lib.MAX_TABLE_COLUMNS}")
    rows = head.rows(header.separator, header.line)
    if not rows:
        raise InputError(
            f"{name}: holds no reads, writes, discards or flushes after its header; copy it again", code="empty-trace"
        )
    names, wanted = header.names, wanted_columns(options)
    if not header.line:
        numbers = [
            int(column) for role, column in wanted.items() if role not in OPS and re.fullmatch("[0-9]{1,3}", column)
        ]
        names = [""] * max(len(names), min(max([0, *numbers]), max(map(len, rows)), lib.MAX_TABLE_COLUMNS))
    sample = cache(lambda place: _column_of(rows, place))
    columns = choose_columns(name, names, sample, options, lambda _: None, header.separator)
    if header.separator == ",":
        _refuse_split_numbers(name, rows, columns.places)
    shape = f"the {len(names)} columns of the header" if header.line else f"{len(names)} columns"
    ends_unused = max(columns.places.values()) + 1 < len(names)
    return Layout(
        "csv",
        columns.places,
        len(names),
        columns.units,
        columns.notices,
        shape,
        header.separator,
        header.text,
        header.line,
        allows_more_columns=bool(wanted) or ends_unused,
        time_is_completion=columns.time_is_completion,
        is_ragged=True,
        skips_other_lines=bool(wanted or columns.op_words),
        op_words=columns.op_words,
        punctuation=columns.punctuation,
    )


def _refuse_if_known(name: str, head: _Head, header: _Header | None) -> None:
    """Outputs that look like traces, but lack a part of a request."""
    if header and header.names[:2] == ["TIME(ms)", "DISK"]:
        raise InputError(
            f"{name}: bpftrace's biosnoop has no direction, offset or size to replay; use bcc's, or blktrace"
        )
    if head.data and all(_FIO_LOG_LINE.fullmatch(line.strip()) for _, line in head.data[:_LINES_FOR_A_SHAPE]):
        raise InputError(
            f"{name}: is a log of fio's with no offsets of requests; run fio with log_offset=1 and no log_avg_msec"
        )


def layout_of_text(name: str, start: bytes, is_whole: bool, options: TraceOptions) -> Layout | None:
    """`start` is the start of the text, or all of it if it `is_whole`. None if it is no table."""
    head, wanted, format_name = _Head(start, is_whole), wanted_columns(options), options.format
    if wanted and format_name in (*DATA_SETS, "xperf"):
        raise option_error("--columns", f"the {format_name} format fixes its columns; leave out one of the two options")
    if format_name in (None, "xperf") and (layout := xperf_layout(name, head.text, options)):
        return layout
    top = _find_header(head, wanted)
    header = top if top.line else None
    formats = [] if wanted or format_name == "csv" else [format_name] if format_name else list(DATA_SETS)
    matches = _matches(head, formats, format_name is not None)
    match = max(
        matches, key=lambda each: (len(each.rows), _has_own_names(each.data_set, top), each.is_typical), default=None
    )
    if match:
        header = header if header and header.line < match.first_line else None
        if format_name or not header or _header_agrees(match, header):
            return _of_data_set(name, head, match, header, options)
    if format_name and formats:
        listed = " ".join(each for each, _, _ in DATA_SETS[format_name][0].cells)
        raise InputError(
            f"{name}: no line near its start has the columns of {format_name}, `{listed}`; try --columns",
            option="--format",
        )
    if not wanted:
        _refuse_if_known(name, head, header)
    if header or wanted or format_name:
        return _of_any_table(name, head, top, options)
    return None
