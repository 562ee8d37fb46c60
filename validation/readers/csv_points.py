"""A table of points, a row for each, as CSV."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Literal

from ssdtwin.common.dialects import find_dialect
from ssdtwin.common.errors import InputError
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S, format_count, parse_rate, parse_size, parse_time_ns
from ssdtwin.validation.readers.csv_cells import Row, decimal_mark, parse_block_size
from ssdtwin.validation.readers.csv_columns import columns_of, is_header
from ssdtwin.validation.readers.fio_options import SYNCHRONOUS_ENGINES
from ssdtwin.validation.readers.flags import with_flags
from ssdtwin.validation.readers.limits import MAX_POINTS, check_block_size, check_point
from ssdtwin.validation.readers.points import Direction, Load, Measurements, Point

_SEPARATORS = ",;\t| "
_SAMPLE_CHARACTERS = 2**17
_PATTERN = re.compile(r"(rand(?:om)?)?(?:seq(?:uential)?)?(read|write|rw|readwrite|mixed)s?")
_SHARE_TOLERANCE = 0.1
_STATES: dict[str, Literal["filled", "steady"]] = {"filled": "filled", "steady": "steady"}
_SWITCHES = {"1": "1", "true": "1", "yes": "1", "0": "0", "false": "0", "no": "0"}


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [" ".join(cell.split()) for cell in cells]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: is not CSV ({error}); check its quotes") from None


def _header_score(line: str, separator: str) -> int:
    """The earlier separators score more. Spaces come last, since a title has those too."""
    is_possible = separator != " " or ("rw" in line.lower().split() and "=" not in line)
    cells = line.split(None if separator == " " else separator)
    return len(_SEPARATORS) - _SEPARATORS.index(separator) if is_possible and is_header(cells) else 0


def _stated_share(row: Row) -> float | None:
    for meaning, whole in (("rwmixread", 100), ("rwmixwrite", 100), ("read_share", 1)):
        if (value := row.number(meaning)) is not None:
            if value > whole or (whole == 100 and 0 < value < 1):
                raise row.refuse(meaning, f"is not on a scale of 0 to {whole}; write 70% as {0.7 * whole:g}")
            return (whole - value if meaning == "rwmixwrite" else value) / whole
    return None


def _iops(row: Row, prefix: str, bs_bytes: int) -> float | None:
    iops = row.number(f"{prefix}iops")
    if iops is not None:
        return iops
    bytes_per_s = row.quantity(f"{prefix}bandwidth", parse_rate, "550MB/s")
    return None if bytes_per_s is None else bytes_per_s / bs_bytes


def _share_and_rates(row: Row, op: str, bs_bytes: int) -> tuple[float, float, float]:
    """The share of reads, and the IOPS of reads and of writes."""
    share = {"read": 1.0, "write": 0.0}[op] if op in ("read", "write") else _stated_share(row)
    reads, writes = (_iops(row, prefix, bs_bytes) or 0.0 for prefix in ("read_", "write_"))
    if reads or writes:
        measured = reads / (reads + writes)
        share = measured if share is None else share
        if abs(measured - share) > _SHARE_TOLERANCE or (share in (0, 1) and measured != share):
            raise InputError(
                f"{measured:.0%} of the IOPS are reads, but the load has {share:.0%}; check rw and the mix"
            )
        return share, reads, writes
    if not (total := _iops(row, "", bs_bytes)):
        raise InputError("has no IOPS or bandwidth above 0; fill it in, or delete the line")
    share = 0.5 if share is None else share
    return share, total * share, total * (1 - share)


def _direction(row: Row, side: str, iops: float, is_pure: bool) -> Direction:
    def latency_us(figure: str) -> float | None:
        # The latency of a whole mix is that of neither its reads nor its writes.
        meaning = figure if is_pure and row.text(f"{side}_{figure}") is None else f"{side}_{figure}"
        time_ns = row.quantity(meaning, parse_time_ns, "80us")
        return None if time_ns is None else time_ns / 1000

    return Direction(iops, latency_us("mean"), latency_us("p99")) if iops else Direction()


def _choice(row: Row, meaning: str, choices: list[str]) -> str:
    word = (row.text(meaning) or "").lower()
    if word and word not in choices:
        raise row.refuse(meaning, f"is not known; the choices are {', '.join(choices)}")
    return word


def _point(file: str, line: int, row: Row) -> Point:
    pattern = _PATTERN.fullmatch(re.sub(r"[ _/-]", "", (row.text("rw") or "").lower()))
    if not pattern:
        raise row.refuse("rw", "is not a pattern; use read, write, rw, randread, randwrite or randrw")
    bs_bytes, depth, jobs = row.quantity("bs", parse_block_size, "4k"), row.count("iodepth"), row.count("numjobs")
    if bs_bytes is None or depth is None:
        raise row.refuse("bs" if bs_bytes is None else "iodepth", "is not a number; fill it in")
    share, reads, writes = _share_and_rates(row, pattern[2], check_block_size(bs_bytes))
    engine = (row.text("ioengine") or "").lower() or None
    runtime_ns = row.quantity("runtime", partial(parse_time_ns, bare_is_seconds=True), "60s")
    if (cpu_share := row.number("cpu_share")) and cpu_share > 1:
        raise row.refuse("cpu_share", "is not on a scale of 0 to 1; write 70% as 0.7")
    load = Load(
        random=bool(pattern[1]),
        read_share=share,
        bs_bytes=bs_bytes,
        iodepth=min(depth, 1) if engine in SYNCHRONOUS_ENGINES else depth,
        numjobs=1 if jobs is None else jobs,
        ioengine=engine,
        region_bytes=row.quantity("region", parse_size, "100GiB") or None,
        state=_STATES.get(_choice(row, "state", list(_STATES))),
    )
    point = Point(
        file=file,
        job=f"line {line}" + (f", {row.text('file')}" if row.text("file") else ""),
        load=load,
        read=_direction(row, "read", reads, not writes),
        write=_direction(row, "write", writes, not reads),
        runtime_s=None if runtime_ns is None else runtime_ns / NS_PER_S,
        cpu_share=cpu_share,
    )
    options = {"ioengine": engine, "direct": _SWITCHES.get(_choice(row, "direct", list(_SWITCHES)))}
    return with_flags(check_point(point), {key: value for key, value in options.items() if value})


def _several_drives(rows: list[Row]) -> frozenset[str]:
    drives = frozenset(filter(None, (row.text("drive") for row in rows)))
    return drives if len(drives) > 1 else frozenset()


def _notices(file: str, unknown: list[str], rows: list[Row], points: list[Point]) -> Iterator[Notice]:
    if unknown:
        yield Notice("unknown-columns", f"passed over columns of {file} that are not known: {', '.join(unknown[:10])}")
    if drives := _several_drives(rows):
        yield Notice(
            "several-drives",
            f"the rows of {file} are of {len(drives)} drives; keep one drive's rows to calibrate or validate",
        )
    mixes = [row for row, point in zip(rows, points, strict=True) if point.read.iops and point.write.iops]
    if count := sum(bool(row.text("mean") or row.text("p99")) for row in mixes):
        yield Notice(
            "mixed-latency-left-out",
            f"left out the overall latency of {format_count(count, 'mixed load')} in {file}; "
            "give reads and writes their own columns, like read_mean_us",
        )


def csv_points(file: str, text: str) -> Measurements | None:
    """None if the text has no header line. An error begins with the line."""
    separator, line = find_dialect(text[:_SAMPLE_CHARACTERS], _SEPARATORS, _header_score)
    if not line:
        return None
    # What is above the header may be any text, with quotes that never close.
    table = _rows("\n" * (line - 1) + text.split("\n", line - 1)[-1], separator)
    (_, titles), *body = islice((row for row in table if any(row[1])), MAX_POINTS + 2)
    if len(body) > MAX_POINTS:
        raise InputError(f"is over the limit of {MAX_POINTS:,} points; keep the rows that matter")
    body = [(number, cells) for number, cells in body if cells != titles and not cells[0].startswith("#")]
    rows, points = [], []
    try:
        columns, unknown = columns_of([titles[0].lstrip("# "), *titles[1:]])
        if not body:
            raise InputError("there are no rows under the header; add one like randread,4k,32,95000")
        figures = [column.at for name, column in columns.items() if name not in ("file", "drive", "ioengine")]
        mark = decimal_mark((cells[at] for _, cells in body for at in figures if at < len(cells)), separator)
        for line, cells in body:
            if any(cells[len(titles) :]) or len(cells) <= max(figures):
                raise InputError(f"has {len(cells)} cells and the header {len(titles)}; check its separators")
            rows.append(Row(cells + [""] * len(titles), columns, mark))
            points.append(_point(file, line, rows[-1]))
    except InputError as error:
        raise InputError(f"line {line}: {error}") from None
    return Measurements(
        tuple(points), notices=tuple(_notices(file, unknown, rows, points)), drives=_several_drives(rows)
    )
