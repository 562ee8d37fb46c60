"""A CSV file as points: a table with a row for each, or a log."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ssdtwin.common.errors import InputError
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S, format_count, parse_rate, parse_time_ns
from ssdtwin.validation.readers.csv_cells import Row, parse_block_size
from ssdtwin.validation.readers.csv_columns import columns_of, is_header, may_be_log, missing_for_points
from ssdtwin.validation.readers.csv_loads import options_in, pattern_of, scheduler_flags, with_details
from ssdtwin.validation.readers.csv_logs import is_log, log_points
from ssdtwin.validation.readers.csv_tables import Table, find_table
from ssdtwin.validation.readers.flags import with_flags
from ssdtwin.validation.readers.limits import check_block_size, check_point
from ssdtwin.validation.readers.points import Direction, Load, Measurements, Point
from ssdtwin.validation.readers.side_by_side import side_by_side

# How far the measured share of reads may be from the stated one.
_SHARE_TOLERANCE = 0.1
# In the order of a `Direction`.
_LATENCIES = ("mean", "p99", "p999", "p50")


def _is_header(line: str, separator: str) -> bool:
    is_possible = separator != " " or (
        bool({"rw", "time_s", "written_gib"} & set(line.lower().split())) and "=" not in line
    )
    return is_possible and is_header(line.split(None if separator == " " else separator))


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


def _share_and_rates(row: Row, op: str, bs_bytes: int, derived_iops: float | None) -> tuple[float, float, float]:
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
    if not (total := _iops(row, "", bs_bytes) or derived_iops):
        raise InputError("has no IOPS or bandwidth above 0; fill it in, or delete the line")
    share = 0.5 if share is None else share
    return share, total * share, total * (1 - share)


def _direction(row: Row, side: str, iops: float, is_pure: bool) -> Direction:
    def latency_us(metric: str) -> float | None:
        # The latency of a whole mix is that of neither its reads nor its writes.
        meaning = metric if is_pure and row.text(f"{side}_{metric}") is None else f"{side}_{metric}"
        time_ns = row.quantity(meaning, parse_time_ns, "80us")
        return None if time_ns is None else time_ns / 1000

    return Direction(iops, *map(latency_us, _LATENCIES)) if iops else Direction()


def _iops_by_latency(row: Row, op: str, load: Load) -> float | None:
    """By Little's law, for a closed loop of reads alone or writes alone."""
    if op not in ("read", "write") or load.rate_iops or load.writes_per_flush > 1:
        return None
    if any(row.text(f"{side}{metric}") for side in ("", f"{op}_") for metric in ("iops", "bandwidth")):
        return None
    mean_us = _direction(row, op, 1, True).mean_us
    return load.outstanding / mean_us * 1e6 if mean_us else None


def _point(file: str, row: Row) -> Point:
    if not (pattern := pattern_of(row)):
        raise row.refuse("rw", "is not a pattern; use read, write, rw, randread, randwrite or randrw")
    random, op = pattern
    bs_bytes, depth, jobs = row.quantity("bs", parse_block_size, "4k"), row.count("iodepth"), row.count("numjobs")
    if bs_bytes is None or depth is None:
        raise row.refuse("bs" if bs_bytes is None else "iodepth", "is not a number; fill it in")
    load = Load(random, float(op == "read"), check_block_size(bs_bytes), depth, 1 if jobs is None else jobs)
    derived_iops = _iops_by_latency(row, op, with_details(load, row))
    share, reads, writes = _share_and_rates(row, op, bs_bytes, derived_iops)
    load = with_details(replace(load, read_share=share), row)
    runtime_ns = row.quantity("runtime", partial(parse_time_ns, bare_is_seconds=True), "60s")
    if (cpu_share := row.number("cpu_share")) and cpu_share > 1:
        raise row.refuse("cpu_share", "is not on a scale of 0 to 1; write 70% as 0.7")
    # A time that gives the IOPS is that of a write and its flush, and so not the write's latency.
    includes_flush = derived_iops and load.writes_per_flush
    point = Point(
        file=file,
        job=f"line {row.line}" + (f", {row.text('file')}" if row.text("file") else ""),
        load=load,
        read=_direction(row, "read", reads, not writes),
        write=Direction(writes) if includes_flush else _direction(row, "write", writes, not reads),
        runtime_s=None if runtime_ns is None else runtime_ns / NS_PER_S,
        cpu_share=cpu_share,
        flags=scheduler_flags(load, row),
        source=row.text("rig") or "",
    )
    return with_flags(check_point(point), options_in(row))


def _table_points(file: str, rows: list[Row]) -> list[Point]:
    points = []
    groups: dict[tuple[str | None, ...], list[int]] = {}
    for at, row in enumerate(rows):
        with row.blamed():
            points.append(_point(file, row))
        if row.text("group"):
            groups.setdefault(tuple(map(row.text, ("drive", "rig", "group"))), []).append(at)
    for places in groups.values():
        for at, point in zip(places, side_by_side([points[at] for at in places]), strict=True):
            points[at] = point
    return points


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
    mixes = [row for row, point in zip(rows, points, strict=False) if point.read.iops and point.write.iops]
    if count := sum(any(map(row.text, _LATENCIES)) for row in mixes):
        yield Notice(
            "mixed-latency-left-out",
            f"left out the overall latency of {format_count(count, 'mixed load')} in {file}; "
            "give reads and writes their own columns, like read_mean_us",
        )


def _rows_under(table: Table, of_log: bool) -> tuple[list[Row], list[str]]:
    """With the titles that mean nothing."""
    columns, unknown = columns_of(table.titles, of_log)
    return table.rows(columns), unknown


def _read_rows(table: Table) -> tuple[list[Row], list[str], bool]:
    """With the titles that mean nothing, and whether the rows are a log's."""
    if not table.body:
        raise InputError("there are no rows under the header; add one like randread,4k,32,95000")
    rows, unknown = _rows_under(table, of_log=False)
    missing = missing_for_points(rows[0].columns)
    if may_be_log(table.titles):
        try:
            log_rows, log_unknown = _rows_under(table, of_log=True)
        except InputError:
            if missing:
                raise
        else:
            if is_log(log_rows[0].columns, log_rows):
                return log_rows, log_unknown, True
    if missing:
        raise InputError(f"there is no column for {' or '.join(missing)}; the least header is rw,bs,iodepth,iops")
    return rows, unknown, False


def csv_points(file: str, text: str) -> Measurements | None:
    """None if the text has no header line. An error begins with the line."""
    if not (table := find_table(text, _is_header)):
        return None
    try:
        rows, unknown, of_log = _read_rows(table)
    except InputError as error:
        raise error.at(f"line {table.header_line}") from None
    table.check_widths(rows[0].columns)
    points = list(log_points(file, rows)) if of_log else _table_points(file, rows)
    return Measurements(
        tuple(points), notices=tuple(_notices(file, unknown, rows, points)), drives=_several_drives(rows)
    )
