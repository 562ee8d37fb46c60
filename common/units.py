"""Reading and showing sizes, times and rates."""

import re
from collections.abc import Callable, Sequence
from fractions import Fraction

from ssdtwin.common.errors import InputError, option_error

Quantity = int | float | str

KIB, MIB, GIB = 2**10, 2**20, 2**30
SECTOR_BYTES = 512
NS_PER_S = 10**9
# About 30 years: the limit on a time that a user gives.
LONGEST_TIME_NS = 10**9 * NS_PER_S

_SIZE_UNITS = {"": 1, "b": 1} | {
    prefix + suffix: base ** (power + 1)
    for power, prefix in enumerate("kmgtp")
    for suffix, base in (("", 1024), ("i", 1024), ("ib", 1024), ("b", 1000))
}
TIME_UNITS_NS = {
    name: factor
    for names, factor in (
        (("ns", "nsec"), 1),
        (("us", "usec", "µs", "μs"), 10**3),
        (("ms", "msec"), 10**6),
        (("s", "sec"), NS_PER_S),
        (("m", "min"), 60 * NS_PER_S),
        (("h",), 3600 * NS_PER_S),
        (("d", "day", "days"), 86_400 * NS_PER_S),
    )
    for name in names
}
TIME_UNITS_SHOWN_NS = {name: TIME_UNITS_NS[name] for name in ("ns", "µs", "ms", "s", "min", "h", "days")} | {
    "years": 31_557_600 * NS_PER_S
}
_FIO_SIZE = re.compile(r"0x([0-9a-f]{1,16})b?|(\d{1,19})(?:([kmgtp])(ib|i|b|)| ?b)?", re.ASCII)
_NUMBER_AND_UNIT = re.compile(r"\s*((?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?)\s*([^\d\s]*)\s*", re.ASCII)


def _scaled(value: Quantity, units: dict[str, int], expected: str) -> Fraction:
    match = _NUMBER_AND_UNIT.fullmatch(str(value))
    if not match or match[2].lower() not in units:
        raise InputError(f"{value!r} is not {expected}")
    return Fraction(match[1]) * units[match[2].lower()]


def parse_size(value: Quantity) -> int:
    """Bytes. A bare k, m or g is binary, as in fio. KiB is binary and kB decimal, which is the reverse of fio."""
    size = _scaled(value, _SIZE_UNITS, "a size; write it like 4096, 4k, 8KiB or 1.5GB")
    if size.denominator != 1 and size < MIB:
        raise InputError(f"{value!r} is not a whole number of bytes")
    return int(size)


def parse_fio_size(text: str, kb_base: int = 1024) -> int | None:
    """None for a percentage, an expression, or a form of which fio drops a part: it reads `4 k` as 4.

    4k, 4kb and 4ki are all 4 × `kb_base`, and only 4kib has the other base. The HOWTO says that 4ki has it too, but
    fio 3.33 does not do that.
    """
    match = _FIO_SIZE.fullmatch(text.strip().lower())
    if not match:
        return None
    if match[1]:
        return int(match[1], 16)
    base = {1024: 1000, 1000: 1024}[kb_base] if match[4] == "ib" else kb_base
    return int(int(match[2]) * base ** " kmgtp".index(match[3] or " "))


def parse_time_ns(value: Quantity, *, bare_is_seconds: bool = False) -> int:
    """Nanoseconds. A number without a unit is refused unless it is 0, since it could mean anything."""
    units = TIME_UNITS_NS | ({"": NS_PER_S} if bare_is_seconds or value in (0, "0") else {})
    return round(_scaled(value, units, "a time; write it with a unit, like 75us, 3.8ms or 10s"))


def parse_rate(value: Quantity) -> int:
    """Bytes a second."""
    expected = "a rate; write it like 333MB/s or 3GiB/s"
    if re.search(r"[kKmMgGtT]b(/s|ps|it/s)\s*$", str(value)):
        raise InputError(f"{value!r} looks like bits a second; give bytes, like 600MB/s")
    return round(_scaled(value, {f"{unit}/s": factor for unit, factor in _SIZE_UNITS.items()}, expected))


def bytes_of(size: Quantity | None) -> int | None:
    """For an option that its model has checked."""
    return None if size is None else parse_size(size)


def parse_option(option: str, parse: Callable[[Quantity], int], value: Quantity) -> int:
    try:
        return parse(value)
    except InputError as error:
        raise option_error(option, f"{error}") from None


def _with_unit(value: float, step: int, units: tuple[str, ...]) -> str:
    for unit in units:
        if abs(value) < step or unit == units[-1]:
            break
        value /= step
    return f"{value:,.0f} {unit}" if abs(value) >= 1000 else f"{value:.4g} {unit}"


def format_size(size_bytes: float) -> str:
    return _with_unit(size_bytes, 1024, ("B", "KiB", "MiB", "GiB", "TiB", "PiB"))


def format_rate(bytes_per_s: float) -> str:
    return _with_unit(bytes_per_s, 1000, ("B/s", "kB/s", "MB/s", "GB/s"))


def time_unit_for(seconds: float) -> str:
    """The longest unit that it fills. From minutes on it must fill two, since 90 s reads better than 1.5 min."""
    time_ns = abs(seconds) * NS_PER_S
    filled = (name for name, ns in reversed(TIME_UNITS_SHOWN_NS.items()) if time_ns >= ns * (2 if ns > NS_PER_S else 1))
    return next(filled, "ns")


def format_time(seconds: float) -> str:
    unit = time_unit_for(seconds)
    return _with_unit(seconds * NS_PER_S / TIME_UNITS_SHOWN_NS[unit], 1, (unit,))


def format_moment(seconds: float) -> str:
    """A time since the start, to the millisecond however late it is."""
    minutes, ms = divmod(round(seconds * 1000), 60_000)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = ((days, format_count(days, "day")), (hours, f"{hours} h"), (minutes, f"{minutes} min"))
    return " ".join([*(text for count, text in parts if count), f"{ms / 1000:.3f} s"])


def divide_up(value: int, step: int) -> int:
    return -(-value // step)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}{'es' if noun.endswith(('sh', 'ss', 'x')) else 's'}"


def format_list(names: Sequence[str], most: int, separator: str = ", ") -> str:
    return separator.join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def size_option(option: str, value: Quantity | None, least_bytes: int, most_bytes: int) -> int | None:
    size_bytes = None if value is None else parse_option(option, parse_size, value)
    if size_bytes is not None and not least_bytes <= size_bytes <= most_bytes:
        raise option_error(
            option, f"{value!r} is outside the limits of {format_size(least_bytes)} to {format_size(most_bytes)}"
        )
    return size_bytes
