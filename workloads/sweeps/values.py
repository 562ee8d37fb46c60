"""The values of a varied key: lists, ranges, and their places on an axis."""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.settings import parse_override
from ssdtwin.common.units import parse_rate, parse_size, parse_time_ns

MAX_VALUES = 10_000

_AMOUNT = r"(\d{1,20}(?:\.\d{1,20})?)\s*([A-Za-zµ/]*)"
_RANGE = re.compile(rf"{_AMOUNT}\s*\.\.\s*{_AMOUNT}(?:\s*:\s*([x*+]?){_AMOUNT})?")
# Commas within quotes or brackets belong to the value.
_ITEM = re.compile(r"""\s*("[^"]*"|'[^']*'|\[[^\]]*\]|[^,]*?)\s*(,|\Z)""", re.DOTALL)
_PARSERS: tuple[tuple[str, Callable[[Any], int]], ...] = (
    ("size", parse_size),
    ("time", parse_time_ns),
    ("rate", parse_rate),
)


def text_of(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(text_of, value))}]"
    return str(value).lower() if isinstance(value, bool) else getattr(value, "__name__", None) or str(value)


def amounts_of(values: Sequence[Any]) -> tuple[str, list[float]] | None:
    """`number`, `size`, `time` or `rate`, and each value in bytes, nanoseconds and so on. None for other values."""
    if all(isinstance(each, int | float) and not isinstance(each, bool) for each in values):
        return "number", [float(each) for each in values]
    for kind, parse in _PARSERS:
        try:
            return kind, [float(parse(text_of(each))) for each in values]
        except InputError:
            continue
    return None


def _in_unit_of_first(key: str, number: str, unit: str, first_unit: str) -> Decimal:
    if unit == first_unit:
        return Decimal(number)
    found = amounts_of([f"1{first_unit}", f"{number}{unit}"])
    if not found:
        raise option_error(
            "--vary", "the ends and the step of a range need units of one kind, like 4k..64k:4k", value=key
        )
    return Decimal(found[1][1]) / Decimal(found[1][0])


def _spelt(amount: Decimal, unit: str) -> Any:
    number = int(amount) if amount == amount.to_integral_value() else float(amount)
    larger = {"k": "m", "m": "g", "KiB": "MiB", "MiB": "GiB"}.get(unit)
    if larger and amount >= 1024 and not amount % 1024:
        return _spelt(amount / 1024, larger)
    return f"{number}{unit}" if unit else number


def _range(key: str, match: re.Match[str]) -> list[Any]:
    first, unit, last, last_unit, operator, step, step_unit = match.groups()
    if step is None and (unit or last_unit or "." in first + last):
        raise option_error(
            "--vary", f"give the range a step, as in {match[0]}:x2 to double, or 10us..50us:10us", value=key
        )
    # A bare 0 has every unit.
    unit = unit or (last_unit if not Decimal(first) else "")
    amount, end = Decimal(first), _in_unit_of_first(key, last, last_unit, unit)
    multiplies = operator in ("x", "*")
    by = Decimal(step or 1) if multiplies or step is None else _in_unit_of_first(key, step, step_unit, unit)
    if end < amount or (by <= 1 or not amount or step_unit if multiplies else not by):
        raise option_error(
            "--vary", f"{match[0]} does not rise to its end; write it like 2..16:2 or 1..64:x2", value=key
        )
    values: list[Any] = []
    while amount <= end and len(values) <= MAX_VALUES:
        values.append(_spelt(amount, unit))
        amount = amount * by if multiplies else amount + by
    return values


def _parsed(key: str, text: str) -> list[Any]:
    values: list[Any] = []
    for found in _ITEM.finditer(text):
        item = found[1]
        if not item:
            raise option_error("--vary", f"a value is missing; write it like {key}=2,4,8", value=key)
        value = parse_override(f"value={item}")[1]
        is_plain = isinstance(value, int | float | str | list)
        values += _range(key, match) if (match := _RANGE.fullmatch(item)) else [value if is_plain else item]
        if not found[2] or len(values) > MAX_VALUES:
            break
    return values


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value.tolist() if hasattr(value, "tolist") else value


def values_of(key: str, given: Any) -> list[Any]:
    """`given` is text such as `2,4,8` or `1..64:x2`, or the values themselves."""
    if isinstance(given, str):
        values = _parsed(key, given)
    elif isinstance(given, Iterable):
        values = [_plain(each) for each, _ in zip(given, range(MAX_VALUES + 1), strict=False)]
    else:
        values = [_plain(given)]
    if not 1 <= len(values) <= MAX_VALUES:
        raise option_error("--vary", f"give it from 1 to {MAX_VALUES:,} values", value=key)
    for each in values:
        if not isinstance(each, int | float | str | list | tuple) and not callable(each):
            raise option_error(
                "--vary",
                f"a value is a number or text, such as a name or a path, and not {type(each).__name__}",
                value=key,
            )
    found = amounts_of(values)
    if len(set(found[1] if found else map(text_of, values))) < len(values):
        raise option_error(
            "--vary", "has the same value twice, or two functions of one name; --repeats runs a point again", value=key
        )
    return values
