"""What the columns of a table are for, by their names or as the user says.

Each role, such as time or offset, has a ranked list of the names that tools give it. Names are compared without case,
punctuation or a unit at the end. --columns is applied first, and each remaining role takes the best-ranked free column.
Some names, such as "type" and "event", have several meanings, so the column's first values must also suit the role.

A notice lists the guesses. A column of 0s and 1s for the operation is never guessed, since tools disagree on which of
them is a write.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ssdtwin.common.errors import InputError, check_choice, option_error, suggest
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import KIB, NS_PER_S, SECTOR_BYTES, format_list
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.tables.units import SPELT_TIME_UNITS_NS, Units, choose_units, has_clocks, shares_time_unit

# For each role, the names that are taken for it, best first.
_NAMES = {
    role: names.split()
    for role, names in {
        "time": "time timestamp ts issue issuetime arrival arrivaltime submit submittime starttime datetime timeofday "
        "seconds start t",
        "op": "op operation opcode rwbs iotype optype requesttype reqtype type rw readwrite direction dir ddir cmd "
        "command kind mode action event t",
        "is-write": "iswrite write",
        "is-read": "isread read",
        "offset": "offset byteoffset lba slba startlba sector startsector lbn blkno blockno block "
        "address addr position pos",
        "size": "size length len iosize requestsize reqsize bytes nbytes numbytes sectors nsectors nrsector nrsectors "
        "numsectors sectorcount blocks nblocks count bs blocksize",
        "device": "device deviceid devicename dev devid devname diskname "
        "disk diskid disknumber volume volumeid lun asu file filename",
        "host": "hostname host",
        "major": "major",
        "minor": "minor",
        "latency": "latency lat responsetime response servicetime duration d2c",
        "pid": "pid",
        "process": "process processname comm task",
        "flags": "",
        "action": "action act event",
    }.items()
}
_SIZE_UNITS_BYTES = {
    "b": 1,
    "byte": 1,
    "bytes": 1,
    "kb": KIB,
    "kib": KIB,
    "sector": SECTOR_BYTES,
    "sectors": SECTOR_BYTES,
}
_UNITS = dict.fromkeys(("time", "latency"), SPELT_TIME_UNITS_NS) | dict.fromkeys(("offset", "size"), _SIZE_UNITS_BYTES)
_COUNTS_BLOCKS = re.compile(r"lba|lbn|sector|blkno|blockno|blocks?$")
_OP = re.compile(r"(?i:read|write|discard|flush|trim|unmap|rd|wr|f?sync|datasync|[rwdtfn])|F?[RWDNF][EFASMUB]*")
_LATER_OR_EARLIER_EVENT = re.compile(r"(?i)[qcig]|(.*_)?(queued?|completed?|completion)")
_OWN_HEADER = ["time_ns", "op", "offset_bytes", "size_bytes", "device", "flags"]
_MOST_LISTED = 8
_DIRECTIONS = ("op", "is-read", "is-write")

Sampler = Callable[[int], Sequence[str]]
"""Gives the first values of a column, by its index."""


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    return [word for word in re.findall(r"[^\W_]+", spaced.lower()) if word != "in"]


def plain_name(name: str) -> str:
    return "".join(_words(name))


def stated_unit(role: str, name: str) -> int | None:
    words = _words(name)
    # A sector is 512 bytes to the kernel, but not to every drive, so that stays an assumption.
    unit = _UNITS.get(role, {}).get(words[-1]) if words else None
    return None if unit == SECTOR_BYTES else unit


def _rank(role: str, name: str) -> int | None:
    words = _words(name)
    spellings = ["".join(words), *(["".join(words[:-1])] if words and words[-1] in _UNITS.get(role, {}) else [])]
    return next((_NAMES[role].index(each) for each in spellings if each in _NAMES[role]), None)


def roles_named(name: str) -> set[str]:
    return {role for role in _NAMES if _rank(role, name) is not None}


def wanted_columns(options: TraceOptions) -> dict[str, str]:
    """`--columns`, by role."""
    given = options.columns
    if isinstance(given, str):
        pairs = [part.partition("=")[::2] for part in given.split(",")]
    else:
        pairs = [(role, str(column)) for role, column in (given or {}).items()]
    wanted: dict[str, str] = {}
    for spelling, column in pairs:
        role = check_choice("--columns", spelling.strip().replace("_", "-"), _NAMES)
        if not column.strip() or role in wanted:
            raise option_error("--columns", f"give {role} one column, by name or by number, such as {role}=3")
        wanted[role] = column.strip()
    return wanted


def _place_of(table: str, column: str, names: Sequence[str]) -> int:
    for spelt in (str, str.lower):
        places = [place for place, name in enumerate(names) if spelt(name) == spelt(column)]
        if places[1:]:
            raise option_error("--columns", f"{table} has {len(places)} columns called {column!r}; give its number")
        if places:
            return places[0]
    if re.fullmatch(r"[0-9]{1,9}", column):
        if 1 <= int(column) <= len(names):
            return int(column) - 1
        raise option_error("--columns", f"{table} has no column {column}; they are numbered from 1 to {len(names)}")
    remedy = suggest(column, filter(None, names)) if any(names) else "it has no header, so give numbers from 1"
    raise option_error("--columns", f"{table} has no column called {column!r}; {remedy}")


def _mostly(values: Sequence[str], test: Callable[[str], object]) -> bool:
    present = [each for each in values[:1000] if each]
    return bool(present) and 2 * sum(bool(test(each)) for each in present) > len(present)


def _suits(role: str, values: Sequence[str]) -> bool:
    """Some names have several meanings, and the values tell which."""
    if role == "action":
        return any(map(_LATER_OR_EARLIER_EVENT.fullmatch, set(values)))
    if role in ("is-read", "is-write"):
        return _mostly(values, lambda each: each.lower() in ("0", "1", "0.0", "1.0", "true", "false"))
    return (
        role != "op"
        or _mostly(values, _OP.fullmatch)
        or not {"r", "w", "read", "write"}.isdisjoint(map(str.lower, values))
    )


def _find_columns(names: Sequence[str], sample: Sampler, columns: dict[str, int]) -> None:
    for role in ("action", "op", *_NAMES):
        if role in columns or (role in _DIRECTIONS and not columns.keys().isdisjoint(_DIRECTIONS)):
            continue
        ranked = sorted((rank, place) for place, name in enumerate(names) if (rank := _rank(role, name)) is not None)
        free = (place for _, place in ranked if place not in columns.values() and _suits(role, sample(place)))
        if (place := next(free, None)) is not None:
            columns[role] = place
    if list(names[: len(_OWN_HEADER)]) == _OWN_HEADER:
        columns.setdefault("flags", _OWN_HEADER.index("flags"))


def _refuse_incomplete(table: str, names: Sequence[str], sample: Sampler, columns: Mapping[str, int]) -> None:
    missing = [role for role in ("offset", "size") if role not in columns]
    if columns.keys().isdisjoint(_DIRECTIONS):
        missing.insert(0, "op")
    places = [columns["op"]] if "op" in columns else [p for p, name in enumerate(names) if "op" in roles_named(name)]
    for place in places if "op" in columns or missing == ["op"] else ():
        if _suits("is-write", sample(place)):
            column = names[place] or place + 1
            raise InputError(
                f"{table}: the column {column} has 0 and 1, which mean opposite things in different tools; say which "
                f"with --columns is_write={column} or --columns is_read={column}",
                option="--columns",
            )
    if missing:
        among = f" among {', '.join(filter(None, names[:12]))}" * any(names)
        raise InputError(
            f"{table}: found no column for the {' or the '.join(missing)} of a request{among}; "
            f"if it has them, name them with --columns {','.join(f'{role}=COLUMN' for role in missing)}",
            code="missing-column",
            option="--columns",
        )


@dataclass(frozen=True)
class Columns:
    """`places` are by role, and counted from 0."""

    places: dict[str, int]
    units: Units
    notices: tuple[Notice, ...]


def _guess_notices(names: Sequence[str], places: Mapping[str, int], wanted: Mapping[str, str]) -> Iterator[Notice]:
    guessed = [
        f"{role.replace('-', '_')}={names[place]}"
        for role, place in sorted(places.items(), key=lambda pair: pair[1])
        if role not in wanted and not plain_name(names[place]).startswith(plain_name(role))
    ]
    unused = [name for place, name in enumerate(names) if name and place not in places.values()]
    parts = [f"taken as {', '.join(guessed)}"] * bool(guessed)
    parts += [f"not used: {format_list(unused, _MOST_LISTED)}"] * bool(unused)
    if parts:
        yield Notice(
            "columns-assumed", f"columns were {', and these were '.join(parts)} (--columns changes that)", "--columns"
        )


def choose_columns(
    table: str, names: Sequence[str], sample: Sampler, options: TraceOptions, typed_unit: Callable[[int], int | None]
) -> Columns:
    """A table without a header has blank `names`. `typed_unit` is the unit of time that a column's type fixes."""
    wanted = wanted_columns(options)
    places = {role: _place_of(table, column, names) for role, column in wanted.items()}
    if len(set(places.values())) < len(places) or sum(role in places for role in _DIRECTIONS) > 1:
        raise option_error("--columns", "give each column one role, and only one of op, is_read and is_write")
    _find_columns(names, sample, places)
    for role, needs in (("host", "device"), ("major", "minor"), ("minor", "major")):
        if role in places and (needs not in places or (role != "host" and "device" in places)):
            if role in wanted:
                raise option_error(
                    "--columns", f"{role} goes with {needs}; name a device by device, or by major and minor"
                )
            del places[role]
    _refuse_incomplete(table, names, sample, places)
    with_units = {role: place for role, place in places.items() if role in _UNITS}
    stated = {
        role: unit
        for role, place in with_units.items()
        if (unit := typed_unit(place) or stated_unit(role, names[place]))
    }
    in_blocks = (role for role in ("offset", "size") if _COUNTS_BLOCKS.search(plain_name(names[places[role]])))
    samples = {role: sample(place) for role, place in with_units.items()}
    left_out = []
    if "latency" in samples and "latency" not in stated and options.latency_unit is None:
        if has_clocks(samples["latency"]):
            stated["latency"] = NS_PER_S
        elif (
            "time" not in places
            or typed_unit(places["time"])
            or not shares_time_unit(samples["time"], samples["latency"])
        ):
            del samples["latency"], places["latency"]
            left_out.append(
                Notice(
                    "latencies-left-out",
                    "the latencies were left out, since nothing tells their unit (--latency-unit does)",
                    "--latency-unit",
                )
            )
    units, assumed = choose_units(table, samples, stated, dict.fromkeys(in_blocks, SECTOR_BYTES), options)
    if "time" not in places:
        left_out.append(
            Notice(
                "no-time-column",
                "no column was taken for the time, so all requests have time 0 (--columns time=COLUMN names one)",
                "--columns",
            )
        )
    return Columns(places, units, (*_guess_notices(names, places, wanted), *assumed, *left_out))
