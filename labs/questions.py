"""The kinds of question, and how an answer to each is judged."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# An answer that is off by one of these is probably in another unit, or a percentage in place of a share.
_UNIT_FACTORS = (1e-6, 1e-3, 1e-2, 1e2, 1e3, 1e6)


@dataclass(frozen=True)
class MarkingContext:
    """What a lab's questions may use: all of the student's answers, and a folder that is removed afterwards."""

    answers: Mapping[str, Any]
    scratch: Path


@dataclass(frozen=True)
class Question:
    """`fault` says what is wrong with an answer, or gives None. Neither it nor the hint gives the right one away."""

    name: str
    fault: Callable[[Any], str | None]
    hint: str


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def is_list_of_integers(value: Any) -> bool:
    return isinstance(value, list) and all(type(each) is int for each in value)


def number(name: str, right: Callable[[], float], within: float, hint: str) -> Question:
    """`within` is a share of the right value, and 0 asks for it exactly."""

    def fault(value: Any) -> str | None:
        if not is_number(value):
            return "is not a number"
        wanted = right()

        def is_near(factor: float) -> bool:
            return abs(value * factor - wanted) <= within * abs(wanted) or math.isclose(value * factor, wanted)

        if is_near(1):
            return None
        if any(map(is_near, _UNIT_FACTORS)):
            return "looks as if it is in another unit"
        return f"is not within {within:.0%}" if within else "is not right"

    return Question(name, fault, hint)


def choice(name: str, options: Collection[str], right: Callable[[], Collection[str]], hint: str) -> Question:
    """`right` gives every option that counts."""

    def fault(value: Any) -> str | None:
        word = value.strip().lower().removesuffix("_ns") if isinstance(value, str) else None
        if word not in options:
            return f"is not one of {', '.join(options)}"
        return None if word in right() else "is not right"

    return Question(name, fault, hint)


def least_of(costs: Mapping[str, float]) -> list[str]:
    """The cheapest, and any within 3% of it, which a student could not tell apart."""
    return [name for name, cost in costs.items() if cost <= 1.03 * min(costs.values())]
