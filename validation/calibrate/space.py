"""What a fit may choose for a kind of drive, and what it believes before it sees the data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.units import KIB, MIB, parse_rate, parse_size, parse_time_ns
from ssdtwin.validation.calibrate.evidence import US_PER_S, Array, LoadArrays

Unit = Literal["us", "us-per-byte", "us-per-command", "bytes", "number"]
Values = Mapping[str, Array]
"""For each key, a column with a value for each candidate."""

# Costs are in nats: a mechanism must make the data this much likelier to be worth having.
MECHANISM_COST = 2.0
_LIMITS: dict[Unit, tuple[float, float]] = {
    "us": (0.02, 1e6),
    "us-per-byte": (1e-6, 5),
    "us-per-command": (0.11, 5e5),
    "bytes": (16 * KIB, 32 * MIB),
    "number": (0.01, 1),
}


def _rounded(value: float) -> str:
    return np.format_float_positional(value, precision=4, fractional=False, trim="-")


def size_text(size_bytes: int) -> str:
    unit, factor = next(each for each in (("MiB", MIB), ("KiB", KIB), ("B", 1)) if not size_bytes % each[1])
    return f"{size_bytes // factor}{unit}"


def capacity_text(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.10g}GB"


def time_text(time_us: float) -> str:
    return f"{_rounded(time_us)}us" if time_us < 1000 else f"{_rounded(time_us / 1000)}ms"


def rate_text(us_per_byte: float) -> str:
    return f"{_rounded(1 / us_per_byte)}MB/s"


@dataclass(frozen=True)
class Knob:
    """A positive quantity, whose logarithm is expected within `spread` of that of `typical`.

    Rates are held as times, so that 0 always means that a mechanism is left out. That is allowed if `cost` is not None.
    """

    key: str
    unit: Unit
    typical: float
    spread: float = 1
    cost: float | None = None
    limits: tuple[float, float] | None = None
    needs: str | None = None
    pinned: bool = False

    @property
    def bounds(self) -> tuple[float, float]:
        return self.limits or _LIMITS[self.unit]

    def setting(self, value: float) -> Any:
        """As a profile has it."""
        if self.unit == "us":
            return time_text(value)
        if self.unit == "us-per-byte":
            return rate_text(value)
        if self.unit == "us-per-command":
            return round(float(_rounded(US_PER_S / value)))
        return size_text(round(value / (16 * KIB)) * 16 * KIB) if self.unit == "bytes" else float(f"{value:.3g}")

    def pinned_to(self, setting: Any) -> "Knob":
        read: Callable[[Any], float] = {
            "us": lambda each: parse_time_ns(each) / 1000,
            "us-per-byte": lambda each: US_PER_S / parse_rate(each),
            "us-per-command": lambda each: US_PER_S / float(each),
            "bytes": parse_size,
            "number": float,
        }[self.unit]
        try:
            parts = [] if setting in (None, "none") else setting if isinstance(setting, list) else [setting]
            value = sum(map(read, parts)) / max(len(parts), 1)
        except (ValueError, TypeError, ZeroDivisionError) as error:
            cause = error if isinstance(error, InputError) else f"{setting!r} is not a number that it can take"
            raise option_error("--set", f"{cause}", value=self.key) from None
        return replace(self, typical=value, cost=None, needs=None, pinned=True)


@dataclass(frozen=True)
class Choice:
    """One of a few numbers, each with its cost. The first is the usual one. `names` are what a profile calls them."""

    key: str
    costs: Mapping[Any, float]
    names: Mapping[Any, Any] = field(default_factory=dict)
    is_size: bool = False
    pinned: bool = False

    @property
    def typical(self) -> float:
        return float(next(iter(self.costs)))

    def setting(self, value: float) -> Any:
        return self.names[value] if self.names else size_text(round(value)) if self.is_size else round(value)

    def pinned_to(self, setting: Any) -> "Choice":
        try:
            if self.names:
                value = list(self.names)[list(self.names.values()).index(setting)]
            else:
                value = parse_size(setting) if self.is_size else int(setting)
        except (ValueError, TypeError):
            value = -1
        if value < (0 if self.names else 1):
            wanted = " or ".join(map(str, self.names.values())).lower() or ("a size" if self.is_size else "a count")
            raise option_error("--set", f"{setting!r} is not {wanted}", value=self.key)
        return replace(self, costs={value: 0}, pinned=True)

    def only_if(self, condition: object) -> "Choice":
        """Spares the search a choice that no measured load would feel."""
        return self if condition else replace(self, costs={self.typical: 0})


@dataclass(frozen=True)
class Space:
    """`estimate` gives the logarithms of the `FIGURES` by queueing theory, to steer the search.

    `tidy` rounds what must be whole, which is the knobs in `whole`. `settings` gives a profile's dotted keys, for the
    whole drive or for a smaller one that behaves like it. `decided_by` names the knob or choice behind other keys.
    Only a run can tell the options of the choices in `needing_runs` apart, or a drive from its `regroupings`.
    """

    knobs: tuple[Knob, ...]
    choices: tuple[Choice, ...]
    other_engines: tuple[str, ...]
    estimate: Callable[[Values, LoadArrays], Array]
    settings: Callable[[Mapping[str, float], bool], dict[str, Any]]
    tidy: Callable[[Values], Values] = lambda _: {}
    whole: tuple[str, ...] = ()
    needing_runs: tuple[str, ...] = ()
    regroupings: tuple[Callable[[Values], Values], ...] = ()
    decided_by: Mapping[str, str] = field(default_factory=dict)

    @property
    def parts(self) -> tuple[Knob | Choice, ...]:
        """In the order of a candidate's values."""
        return (*self.knobs, *self.choices)

    def columns(self, candidates: Array) -> Values:
        return {part.key: candidates[:, at, None] for at, part in enumerate(self.parts)}

    def changed(self, candidates: Array, rule: Callable[[Values], Values]) -> Array:
        """With the columns that a rule gives, except where they are pinned."""
        result, columns = candidates.copy(), rule(self.columns(candidates))
        for at, part in enumerate(self.parts):
            if part.key in columns and not part.pinned:
                result[:, at] = columns[part.key][:, 0]
        return result

    def named(self, candidate: Array) -> dict[str, float]:
        return {part.key: float(value) for part, value in zip(self.parts, candidate, strict=True)}


def plain_settings(parts: tuple[Knob | Choice, ...], values: Mapping[str, float]) -> dict[str, Any]:
    """The knobs and choices that are keys of a profile as they stand. The names of others have no dot."""
    return {
        part.key: part.setting(values[part.key])
        for part in parts
        if "." in part.key and (isinstance(part, Choice) or values[part.key])
    }
