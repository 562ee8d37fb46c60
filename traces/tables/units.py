"""The units of a table's columns: given by the user, stated by the table, or assumed from its values.

Those sources are tried in that order, and each assumption gets a notice.

- Times that lie in the range of a date, on the clock of Unix or of Windows, have that clock's unit, unless they advance
  too fast for one. Other whole numbers are nanoseconds, and numbers with fractions are seconds.
- Latencies have the unit of the times.
- Offsets and sizes are bytes if at least half are multiples of 512, and otherwise sectors.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ssdtwin.common.errors import InputError, check_choice, option_error
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import GIB, NS_PER_S, SECTOR_BYTES, TIME_UNITS_NS, size_option
from ssdtwin.traces.options import TraceOptions

# By each unit's name in options: its name in words, and then its other spellings in the names of columns.
_TIME_SPELLINGS = {
    "ns": ("nanoseconds", "nsec", "nanos"),
    "us": ("microseconds", "µs", "μs", "usec", "micros"),
    "ms": ("milliseconds", "msec", "millis"),
    "s": ("seconds", "sec", "secs"),
}
COLUMN_TIME_UNITS_NS = {unit: TIME_UNITS_NS[unit] for unit in _TIME_SPELLINGS} | {"100ns": 100}
SPELT_TIME_UNITS_NS = {word: TIME_UNITS_NS[unit] for unit, words in _TIME_SPELLINGS.items() for word in (unit, *words)}

_TIME_WORDS = {TIME_UNITS_NS[unit]: words[0] for unit, words in _TIME_SPELLINGS.items()} | {100: "100 ns ticks"}
_NUMBER = re.compile(r"[-+]?(?=[.,]?\d)\d*(?:[.,](\d*))?(?:[eE]([-+]?\d{1,3}))?", re.ASCII)
# Bounds on the mean gap between requests, which tell a date from a count of nanoseconds.
_LEAST_GAP_NS, _USUAL_GAP_NS, _LONGEST_GAP_NS = 500, 5 * NS_PER_S, 3600 * NS_PER_S
# Clocks that read between 2001 and 2063: Unix's in four units, and that of Windows.
_EPOCHS = (
    (1e9, 2.9e9, NS_PER_S),
    (1e12, 2.9e12, 10**6),
    (1e15, 2.9e15, 10**3),
    (1e18, 2.9e18, 1),
    (1.26e17, 1.46e17, 100),
)


@dataclass(frozen=True)
class Units:
    time_ns: int = 1
    latency_ns: int = 1
    offset_bytes: int = 1
    size_bytes: int = 1
    time_must_be_whole: bool = False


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


def _assumed_time_ns(name: str, values: Sequence[str]) -> tuple[int, bool]:
    """The unit of the times, and whether that guess depends on their all being whole numbers."""
    times, is_whole = numbers_in(values), not has_fractions(values)
    for least, most, unit_ns in _EPOCHS if times else ():
        # A count of nanoseconds also passes through these ranges, but moves on far faster than a date does.
        gap = (max(times) - min(times)) / max(len(times) - 1, 1)
        if least <= times[0] < most and (
            gap * unit_ns <= _USUAL_GAP_NS or gap < _LEAST_GAP_NS or not is_whole or unit_ns == 1
        ):
            return unit_ns, False
        if least <= times[0] < most and gap * unit_ns <= _LONGEST_GAP_NS:
            raise InputError(
                f"{name}: its times could be a date in {_TIME_WORDS[unit_ns]}, or nanoseconds; give the --time-unit",
                option="--time-unit",
            )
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


def _assumed_bytes(values: Sequence[str], least_bytes: float) -> int:
    """A drive's offsets and sizes in bytes are multiples of 512, as counts of sectors seldom are."""
    counts = [int(each, 16) for each in values if re.fullmatch(r"0[xX][\da-fA-F]{1,16}", each)] or numbers_in(values)
    nonzero = [each for each in counts if each]
    in_bytes = sum(each % SECTOR_BYTES == 0 or each > least_bytes for each in nonzero)
    return 1 if 2 * in_bytes >= len(nonzero) else SECTOR_BYTES


def describe_unit(role: str, unit: int) -> str:
    if role in ("time", "latency"):
        return _TIME_WORDS[unit]
    return "bytes" if unit == 1 else f"{unit}-byte sectors"


def choose_units(
    name: str,
    samples: Mapping[str, Sequence[str]],
    stated: Mapping[str, int],
    usual: Mapping[str, int],
    options: TraceOptions,
) -> tuple[Units, tuple[Notice, ...]]:
    """The mappings are by role. A `usual` unit is assumed without looking at the values."""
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
    for role in ("time", "latency", "offset", "size"):
        if role in units or role not in samples:
            continue
        if role in usual:
            units[role] = usual[role]
        elif role == "time":
            units[role], must_be_whole = _assumed_time_ns(name, times)
        elif role == "latency":
            units[role] = units.get("time", NS_PER_S)
        else:
            # A size over 4,096 also counts as bytes, since requests seldom have that many sectors.
            units[role] = _assumed_bytes(samples[role], 4096 if role == "size" else float("inf"))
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
