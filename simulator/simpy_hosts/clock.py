"""Converting between an environment's time and a drive's whole nanoseconds."""

import math
from collections.abc import Iterator

from ssdtwin.common.errors import InputError, check_choice
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S, TIME_UNITS_NS, format_time

# The model's own limit is twice this, which leaves room for the requests to finish.
LATEST_NS = 2**61


class Clock:
    """Each conversion starts from `origin`, the time of the drive's 0, so that rounding never adds up."""

    def __init__(self, origin: float, time_unit: str) -> None:
        self._ns_per_unit = TIME_UNITS_NS[check_choice("time_unit", time_unit, ("s", "ms", "us", "ns"))]
        if not math.isfinite(origin):
            raise InputError(f"env.now is {origin}; open the drive at a finite time")
        self._origin, self._time_unit = origin, time_unit

    def time_of(self, drive_ns: int) -> float:
        """A clock of whole nanoseconds stays an integer, and so exact at any size."""
        return self._origin + (drive_ns if self._ns_per_unit == 1 else drive_ns / self._ns_per_unit)

    def horizon_ns(self, time: float) -> int | None:
        """None for a time that the drive cannot reach, such as infinity."""
        span_ns = (time - self._origin) * self._ns_per_unit
        return round(span_ns) if span_ns < LATEST_NS else None

    def ns_of(self, time: float) -> int:
        drive_ns = self.horizon_ns(time)
        if drive_ns is None:
            raise InputError(
                f"env.now is {time} {self._time_unit}, past the drive's limit of 73 years; if it counts in another "
                "unit, give that as time_unit"
            )
        return drive_ns

    def notices(self, now: float) -> Iterator[Notice]:
        step_ns = math.ulp(max(abs(now), abs(self._origin))) * self._ns_per_unit
        if isinstance(now, float) and step_ns > 1:
            yield Notice(
                "coarse-host-clock",
                f"env.now is so large that a float moves in steps of {format_time(step_ns / NS_PER_S)}, to which "
                "the "
                'host\'s own waits were rounded; start nearer 0, or count in integers with time_unit="ns"',
            )
