"""The values of options, read as fio reads them. Where fio would drop part of a value, it is refused."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from ssdtwin.common.errors import InputError, suggest
from ssdtwin.common.units import LONGEST_TIME_NS, TIME_UNITS_NS, parse_fio_size

ValueT = TypeVar("ValueT")

MAX_AMOUNT = 2**60
# fio takes only these spellings.
_TIME_UNITS = ("us", "usec", "ms", "msec", "s", "m", "h", "d")


@dataclass(frozen=True)
class Percent:
    percent: int

    def of(self, whole: int) -> int:
        return whole * self.percent // 100


@dataclass(frozen=True)
class Setting:
    """One line of a job file. `name` is the option's main name, and `text` the line with its variables replaced."""

    file: str
    line: int
    text: str
    name: str
    value: str
    kb_base: int = 1024

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.file}, line {self.line}: {self.text[:80]}: {problem}", code="bad-job-file")

    def parts(self, separators: str) -> list[Self]:
        return [replace(self, value=part.strip()) for part in re.split(f"[{separators}]", self.value)]

    def flag(self) -> bool:
        if self.value not in ("0", "1"):
            raise self.error("is a switch; write 0 or 1")
        return self.value == "1"

    def choice(self, choices: Collection[str]) -> str:
        if self.value not in choices:
            raise self.error(f"{self.value[:40]!r} is not supported; {suggest(self.value, choices)}")
        return self.value

    def amount(self, least: int = 0, most: int = MAX_AMOUNT) -> int:
        """A size or a count."""
        number = parse_fio_size(self.value, self.kb_base)
        if number is None:
            raise self.error("expected a whole number with no spaces or arithmetic, like 100, 4k or 1536m")
        if not least <= number <= most:
            raise self.error(f"{number:,} is outside the limits of {least:,} to {most:,}")
        return number

    def amount_or_percent(self) -> int | Percent:
        if not self.value.endswith("%"):
            return self.amount()
        percent = replace(self, value=self.value[:-1].strip()).amount(0, 100)
        return Percent(percent) if percent else 0

    def fraction(self) -> float:
        if not re.fullmatch(r"\d{1,9}(\.\d{0,15})?|\.\d{1,15}", self.value, re.ASCII):
            raise self.error(f"{self.value[:40]!r} is not a number; write it like 0.8")
        return float(self.value)

    def time_ns(self, bare_unit: str = "s") -> int:
        match = re.fullmatch(r"(\d{1,19})([a-z]*)", self.value.lower(), re.ASCII)
        if not match or (match[2] or bare_unit) not in _TIME_UNITS:
            raise self.error("expected a whole number with us, ms, s, m, h or d after it, like 1500ms")
        time_ns = int(match[1]) * TIME_UNITS_NS[match[2] or bare_unit]
        if time_ns > LONGEST_TIME_NS:
            raise self.error("is over the limit of 30 years; check the unit")
        return time_ns


class JobOptions:
    """What one job has set, with what it inherits. It records which options were asked for."""

    def __init__(self, header: Setting, settings: dict[str, tuple[Setting, ...]]) -> None:
        self.header = header
        self.used: set[str] = set()
        self._settings = settings

    def in_force(self) -> list[Setting]:
        return sorted((history[-1] for history in self._settings.values()), key=lambda each: each.line)

    def has(self, name: str) -> bool:
        return name in self._settings

    def last(self, *names: str) -> Setting | None:
        """Of several options that set the same thing, the latest counts."""
        self.used.update(names)
        found = [self._settings[name][-1] for name in names if name in self._settings]
        return max(found, key=lambda each: each.line, default=None)

    def read(self, name: str, parse: Callable[[Setting], ValueT], default: ValueT) -> ValueT:
        setting = self.last(name)
        return parse(setting) if setting else default

    def flag(self, name: str, default: bool = False) -> bool:
        return self.read(name, Setting.flag, default)

    def amount(self, name: str, default: int = 0, least: int = 0, most: int = MAX_AMOUNT) -> int:
        return self.read(name, lambda each: each.amount(least, most), default)

    def amount_or_percent(self, name: str) -> int | Percent:
        setting = self.last(name)
        return setting.amount_or_percent() if setting else 0

    def choice(self, name: str, choices: list[str]) -> str:
        """The first choice is the default."""
        return self.read(name, lambda each: each.choice(choices), choices[0])

    def for_direction(self, direction: int, *names: str) -> Setting | None:
        """In `reads,writes,trims` the last part stands for the rest, and an empty part changes nothing."""
        history = [each for name in names for each in self._settings.get(name, ())]
        for setting in sorted(history, key=lambda each: -each.line):
            parts = setting.parts(",")
            if len(parts) > 3:
                raise setting.error("has over three parts; give those for reads, writes and trims")
            if (part := parts[min(direction, len(parts) - 1)]).value:
                self.used.add(setting.name)
                return part
        return None

    def blame(self, *names: str) -> Setting:
        """The line for an error to point at: the first of these options that is set, or else the job's heading."""
        return next((self._settings[name][-1] for name in names if name in self._settings), self.header)
