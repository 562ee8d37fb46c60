"""The units of a table's columns: given by the user, stated by the table, or assumed from its values.

Those sources are tried in that order, and each assumption gets a notice.

- Times that lie in the range of a date, on the clock of Unix, Windows or a spreadsheet, have that clock's unit, unless
  they advance too fast for one. Other whole numbers are nanoseconds, and numbers with fractions are seconds.
- Latencies have the unit of the times.
- Offsets and sizes are decided together, in `range_units.py`.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from ssdtwin.common.errors import InputError, check_choice, option_error
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import GIB, NS_PER_S, SECTOR_BYTES, TIME_UNITS_NS, size_option
from ssdtwin.traces.options import TraceOptions

_DAY_NS = 86_400 * NS_PER_S
# By each unit's name in options: its name in words, and then its other spellings in the names of columns.
_TIME_SPELLINGS = {
    "ns": ("nanoseconds", "nsec", "nanos"),
    "us": ("microseconds", "µs", "μs", "usec", "micros"),
    "ms": ("milliseconds", "msec", "millis"),
    "s": ("seconds", "sec", "secs"),
}
COLUMN_TIME_UNITS_NS = {unit: TIME_UNITS_NS[unit] for unit in _TIME_SPELLINGS} | {"100ns": 100, "day": _DAY_NS}
SPELT_TIME_UNITS_NS = {word: TIME_UNITS_NS[unit] for unit, words in _TIME_SPELLINGS.items() for word in (unit, *words)}

_TIME_WORDS = {TIME_UNITS_NS[unit]: words[0] for unit, words in _TIME_SPELLINGS.items()} | {
    100: "100 ns ticks",
    _DAY_NS: "days, as a spreadsheet counts them",
}
_NUMBER = re.compile(r"[-+]?(?=[.,]?\d)\d*(?:[.,](\d*))?(?:[eE]([-+]?\d{1,3}))?", re.ASCII)
# Bounds on the mean gap between requests, which tell a date from a count of nanoseconds.
_LEAST_GAP_NS, _USUAL_GAP_NS, _LONGEST_GAP_NS = 500, 5 * NS_PER_S, 3600 * NS_PER_S
# No drive takes requests more closely than this, on average over so many.
_LEAST_POSSIBLE_GAP_NS, _ENOUGH_TIMES = 50, 100
_SPREADSHEET_DAYS = (36_892, 59_537)
# Clocks that read between 2001 and 2063: Unix's in four units, and that of Windows.
_EPOCHS = (
    (1e9, 2.9e9, NS_PER_S),
    (1e12, 2.9e12, 10**6),
    (1e15, 2.9e15, 10**3),
    (1e18, 2.9e18, 1),
    (1.26e17, 1.46e17, 100),
)


class Units(NamedTuple):
    time_ns: int = 1
    latency_ns: int = 1
    offset_bytes: int = 1
    size_bytes: int = 1
    time_must_be_whole: bool = False
    sizes_are_from_zero: bool = False


def given_units(options: TraceOptions) -> dict[str, int]:
    """The units that the options give, by role."""
    times = {"time": options.time_unit, "latency": options.latency_unit}
    sizes = {"offset": options.offset_unit, "size": options.size_unit}
    given = {
        role: COLUMN_TIME_UNITS_NS[check_choice(f"--{role}-unit", unit, COLUMN_TIME_UNITS_NS)]
        for role, unit in times.items()
        if unit is not None
    }
    return given | {
        role: size_option(f"--{role}-unit", unit, 1, GIB) or 1 for role, unit in sizes.items() if unit is not None
    }


def _has_fraction(text: str) -> bool:
    match = None if text.isdigit() else _NUMBER.fullmatch(text)
    if not match:
        return False
    return match[1] is not None if match[2] is None else int(match[2]) < len(match[1] or "")


def has_fractions(values: Sequence[str]) -> bool:
    return any(map(_has_fraction, values))


def numbers_in(values: Sequence[str]) -> list[float]:
    return [float(each.replace(",", ".")) for each in values[:1000] if _NUMBER.fullmatch(each)]


def _are_days(times: Sequence[float]) -> bool:
    """A spreadsheet keeps whole milliseconds, which as days have many decimals. Seconds since a boot lie here too."""
    distinct = set(times)
    return (
        len(distinct) > 2
        and all(_SPREADSHEET_DAYS[0] <= each < _SPREADSHEET_DAYS[1] for each in distinct)
        and all(abs(math.remainder(each * _DAY_NS / 10**6, 1)) < 0.05 for each in distinct)
        and any(abs(math.remainder(each * 10**6, 1)) > 0.01 for each in distinct)
    )


def could_be_a_date(time: float) -> bool:
    return any(least <= time < most for least, most, _ in _EPOCHS)


def mean_gap(times: Sequence[float]) -> float:
    return (max(times, default=0) - min(times, default=0)) / max(len(times) - 1, 1)


def unknown_time_unit(name: str) -> InputError:
    return InputError(
        f"{name}: its whole-numbered times could be microseconds, milliseconds or seconds; give the --time-unit",
        option="--time-unit",
    )


def _assumed_time_ns(name: str, values: Sequence[str]) -> tuple[int, bool]:
    """The unit of the times, and whether that guess depends on their all being whole numbers."""
    times, is_whole = numbers_in(values), not has_fractions(values)
    if _are_days(times):
        return _DAY_NS, False
    gap = mean_gap(times)
    for least, most, unit_ns in _EPOCHS if times else ():
        # A count of nanoseconds also passes through these ranges, but moves on far faster than a date does.
        if least <= times[0] < most and (
            gap * unit_ns <= _USUAL_GAP_NS or gap < _LEAST_GAP_NS or not is_whole or unit_ns == 1
        ):
            return unit_ns, False
        if least <= times[0] < most and gap * unit_ns <= _LONGEST_GAP_NS:
            raise InputError(
                f"{name}: its times could be a date in {_TIME_WORDS[unit_ns]}, or nanoseconds; give the --time-unit",
                option="--time-unit",
            )
    is_counter = len({later - earlier for earlier, later in pairwise(times)}) == 1
    if is_whole and len(times) >= _ENOUGH_TIMES and gap < _LEAST_POSSIBLE_GAP_NS and not is_counter:
        raise unknown_time_unit(name)
    return (1, True) if is_whole else (NS_PER_S, False)


def has_clocks(values: Sequence[str]) -> bool:
    return any(":" in each for each in values[:100])


def shares_time_unit(times: Sequence[str], latencies: Sequence[str]) -> bool:
    """Whether the latencies can be taken to have the unit of the times: both are whole numbers, or neither."""
    return (
        bool(times)
        and not has_clocks(times)
        and has_fractions(times) == any(each % 1 for each in numbers_in(latencies))
    )


def describe_unit(role: str, unit: int) -> str:
    if role in ("time", "latency"):
        return _TIME_WORDS[unit]
    return "bytes" if unit == 1 else f"{unit}-byte sectors" if unit == SECTOR_BYTES else f"blocks of {unit:,} bytes"


def choose_units(
    name: str,
    samples: Mapping[str, Sequence[str]],
    stated: Mapping[str, int],
    usual: Mapping[str, int],
    options: TraceOptions,
    of_ranges: Callable[[Mapping[str, int]], Mapping[str, int]] | None = None,
) -> tuple[Units, tuple[Notice, ...]]:
    """The mappings are by role. A `usual` unit is assumed without looking at the values.

    `of_ranges` gives the units of offsets and sizes, from those of them that are known.
    """
    given = given_units(options)
    for role in given.keys() - samples.keys():
        raise option_error(
            f"--{role}-unit", f"{name} has no column for the {role}; leave this out, or add --columns", code="no-effect"
        )
    units, assumed, must_be_whole = {**stated, **given}, {}, False
    times = samples.get("time", ())
    if has_clocks(times):
        if "time" in given:
            raise option_error(
                "--time-unit", f"the times of {name} are read from a clock, and need no unit; leave it out"
            )
        units["time"] = NS_PER_S
    if of_ranges and not {"offset", "size"} <= units.keys():
        usual = {**usual, **of_ranges({role: units[role] for role in ("offset", "size") if role in units})}
    for role in ("time", "latency", "offset", "size"):
        if role in units or role not in samples:
            continue
        if role in usual:
            units[role] = usual[role]
        elif role == "time":
            units[role], must_be_whole = _assumed_time_ns(name, times)
        else:
            units[role] = units.get("time", NS_PER_S)
        assumed[role] = units[role]
    plurals = {"time": "times", "latency": "latencies", "offset": "offsets", "size": "sizes"}
    notices = tuple(
        Notice(
            "unit-assumed",
            f"{plurals[role]} were taken as {describe_unit(role, unit)} (--{role}-unit changes that)",
            f"--{role}-unit",
        )
        for role, unit in assumed.items()
    )
    time_ns, latency_ns, offset_bytes, size_bytes = (units.get(role, 1) for role in plurals)
    return Units(time_ns, latency_ns, offset_bytes, size_bytes, must_be_whole), notices
