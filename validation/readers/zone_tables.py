"""Two tables that only zoned drives have: the latencies of zone commands, and reads beside paced writes."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from ssdtwin.common.dialects import split_line
from ssdtwin.common.errors import InputError, check_choice
from ssdtwin.common.units import KIB, MIB
from ssdtwin.validation.readers.csv_cells import Row
from ssdtwin.validation.readers.csv_columns import Column
from ssdtwin.validation.readers.csv_tables import find_table
from ssdtwin.validation.readers.flags import with_flags
from ssdtwin.validation.readers.limits import check_point
from ssdtwin.validation.readers.points import Direction, Load, Measurements, Point, ZoneCommand
from ssdtwin.validation.readers.side_by_side import side_by_side

NumberT = TypeVar("NumberT", int, float)
RowReader = Callable[[str, Row], list[Point]]

_BLOCK_BYTES = 4 * KIB
_MOST_COUNT = 2**40
_COLUMN = re.compile(r"op|ioengine|runtime_s|lat_mean_us|p99_us|zone_\w+_4k_blocks|(?:read|write)_\w+")
# For each `op`: the command that was timed, or None for a write to an open zone, and whether writes were appends.
_OPS: dict[str, tuple[ZoneCommand | None, bool]] = {
    "reset": ("reset", False),
    "reset_finished": ("reset after finish", False),
    "finish": ("finish", False),
    "open": ("open", False),
    **dict.fromkeys(("close", "close_implicit", "close_write", "close_implicit_write"), ("close", False)),
    **{f"{op}_{how}": (None, op == "append") for op in ("write", "append") for how in ("explicit", "implicit")},
    "write_implicit_opened": ("first write", False),
    "append_implicit_opened": ("first write", True),
}


def _needed(value: NumberT | None, column: str) -> NumberT:
    if not value:
        raise InputError(f"{column}: is empty or 0; fill it in")
    return value


def _needed_number(row: Row, column: str) -> float:
    return _needed(row.number(column), column)


def _needed_count(row: Row, column: str) -> int:
    if (count := _needed(row.count(column), column)) > _MOST_COUNT:
        raise row.refuse(column, "is too large; correct it")
    return count


def _word(row: Row, column: str, choices: Iterable[str]) -> str:
    return check_choice(column, (row.text(column) or "").lower(), choices)


def _command_points(file: str, row: Row) -> list[Point]:
    command, appends = _OPS[_word(row, "op", _OPS)]
    written_blocks, mean_us = row.count("zone_written_4k_blocks") or 0, _needed_number(row, "lat_mean_us")
    if written_blocks > _needed_count(row, "zone_capacity_4k_blocks"):
        raise InputError("zone_written_4k_blocks: is over the zone's capacity; correct it")
    load = Load(False, 0, _BLOCK_BYTES, 1, in_zones=True, appends=appends, zone_command=command)
    load = replace(load, zone_written_bytes=written_blocks * _BLOCK_BYTES)
    found = Direction(1e6 / mean_us, mean_us, row.number("p99_us"))
    return [check_point(Point(file, f"line {row.line}", load, Direction(), found))]


def _side(file: str, row: Row, side: str) -> Point:
    pattern = _word(row, f"{side}_pattern", ("randread", "read") if side == "read" else ("write", "append"))
    bs_bytes, numjobs = _needed_count(row, f"{side}_bs_bytes"), row.count(f"{side}_numjobs") or 1
    limit_mib_per_s = row.number(f"{side}_rate_limit_mib_s_per_job")
    load = Load(
        pattern == "randread",
        float(side == "read"),
        bs_bytes,
        _needed_count(row, f"{side}_iodepth"),
        numjobs,
        row.text("ioengine"),
        rate_iops=limit_mib_per_s * MIB * numjobs / bs_bytes if limit_mib_per_s else None,
        is_poisson=not limit_mib_per_s,
        in_zones=True,
        appends=pattern == "append",
    )
    latencies_us = (row.number(f"{side}_{name}_us") for name in ("lat_mean", "p99", "p999", "p50"))
    found = Direction(_needed_number(row, f"{side}_iops"), *latencies_us)
    sides = (found, Direction()) if side == "read" else (Direction(), found)
    point = Point(file, f"line {row.line}, {side}s", load, *sides, row.number("runtime_s"))
    return with_flags(check_point(point), {})


def _side_by_side_points(file: str, row: Row) -> list[Point]:
    if row.text("write_pattern") and row.text("write_iops") is None:
        raise InputError("write_iops: is empty; fill it in, or leave write_pattern empty for reads alone")
    sides = ("read", "write") if row.number("write_iops") else ("read",)
    return side_by_side([_side(file, row, side) for side in sides])


_TABLES: dict[frozenset[str], RowReader] = {
    frozenset({"op", "zone_written_4k_blocks", "zone_capacity_4k_blocks", "lat_mean_us"}): _command_points,
    frozenset({"read_pattern", "write_pattern", "read_iops"}): _side_by_side_points,
}


def _name_of(title: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", re.sub("[µμ]", "u", title).lower()))


def _table_for(titles: Iterable[str]) -> frozenset[str] | None:
    """The columns that it needs. One may be missing, so that the error can name it."""
    names = set(map(_name_of, titles))
    return next((needed for needed in _TABLES if len(needed - names) <= 1), None)


def zone_table_points(file: str, text: str) -> Measurements | None:
    """None unless the text has the header of one of these tables. An error begins with the line."""
    table = find_table(text, lambda line, separator: bool(_table_for(split_line(line, separator))))
    if not table or not (needed := _table_for(table.titles)):
        return None
    names = [_name_of(title) for title in table.titles]
    columns = {name: Column(at, table.titles[at], "") for at, name in enumerate(names) if _COLUMN.fullmatch(name)}
    for name in sorted(needed | columns.keys()):
        if (count := names.count(name)) != 1:
            raise InputError(f"line {table.header_line}: has {count or 'no'} columns called {name}; give it one")
    table.check_widths(columns)
    points, capacities = list[Point](), set[int | None]()
    for row in table.rows(columns):
        with row.blamed():
            points += _TABLES[needed](file, row)
            capacities.add(row.count("zone_capacity_4k_blocks"))
    if len(capacities) != 1:
        raise InputError("has no rows, or zones of several capacities; keep the rows of one drive")
    blocks = capacities.pop()
    return Measurements(tuple(points), {"zone_capacity": blocks * _BLOCK_BYTES} if blocks else {})


def for_drive_without_zones(points: Sequence[Point]) -> tuple[Point, ...]:
    """Loads that kept to zones are other loads there. A zone command has no meaning at all."""
    if timed := next((point for point in points if point.load.zone_command), None):
        raise InputError(
            f"{timed.file}: times zone commands, and the drive is not zoned; leave it out, or use one that is"
        )
    reason = "it kept to zones, and the drive is not zoned; use a zoned profile, or --kind zoned"
    return tuple(
        replace(point, flags={"other-load": reason, **point.flags}) if point.load.in_zones else point
        for point in points
    )
