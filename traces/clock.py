"""Detecting a trace whose clock was too coarse to separate its requests.

Such a clock gives many requests the same time, and a replay would send them as bursts that never happened. The signs
are many ties, and steps between distinct times that are all multiples of one tick.

The tick is usually the greatest common divisor of the steps. But a tick of 1/64 s, written in whole milliseconds, gives
steps of 15 and 16 ms, whose divisor is 1 ms. So the mean of the shortest steps is tried first, and is taken if nearly
every step is close to a multiple of it.
"""

import math
from collections.abc import Sequence
from typing import Any

from ssdtwin.common.units import NS_PER_S

# A shorter tick is well under any drive's latency, so it builds no queue.
_LEAST_COARSE_NS = 10_000
# Fewer ties than this may be bursts that were written on purpose.
_LEAST_TIES, _LEAST_TIED_TIMES = 16, 2
# Fewer steps may share a factor by chance, so they can show only a tick that clocks are known to have.
_ENOUGH_STEPS = 8
_USUAL_TICKS_NS = (60 * NS_PER_S, NS_PER_S, 10**8, 15_625_000, 10**7, 4 * 10**6, 10**6, 10**5)
# The share of the steps that may be no multiple of the tick.
_OUTLIER_SHARE = 0.05
# How far a step may be from a multiple of the tick, as a share of the shortest step.
_JITTER_SHARE = 0.01


def _uneven_tick_ns(steps_ns: Sequence[int], resolution_ns: int) -> int | None:
    """A tick that the times show only roughly, as 1/64 s does in whole milliseconds. The steps are sorted."""
    shortest_ns = steps_ns[int(_OUTLIER_SHARE * len(steps_ns))]
    tolerance_ns = max(resolution_ns, _JITTER_SHARE * shortest_ns)
    single_ns = [each for each in steps_ns if abs(each - shortest_ns) <= 2 * tolerance_ns]
    if len(single_ns) < _ENOUGH_STEPS or 8 * tolerance_ns > shortest_ns:
        return None
    tick_ns = round(sum(single_ns) / len(single_ns))
    # The error of that mean adds up over the ticks of a long step.
    drift = 2 * tolerance_ns / math.sqrt(len(single_ns)) / tick_ns
    outliers = sum(
        abs(each - max(round(each / tick_ns), 1) * tick_ns) > tolerance_ns + drift * each for each in steps_ns
    )
    return tick_ns if outliers <= _OUTLIER_SHARE * len(steps_ns) else None


def coarse_tick_ns(evidence: Any, stated_ns: int | None) -> int | None:
    """From the reader's `clock_evidence`, and the tick that the format has, if any. None if the clock is fine."""
    if stated_ns and evidence.ties:
        return stated_ns
    if evidence.ties < _LEAST_TIES or evidence.tied_times < _LEAST_TIED_TIMES:
        return None
    steps_ns = sorted(evidence.steps_ns[0 : evidence.step_count])
    resolution_ns = math.gcd(*steps_ns)
    if len(steps_ns) < _ENOUGH_STEPS:
        return next((each for each in _USUAL_TICKS_NS if resolution_ns % each == 0), None)
    tick_ns = _uneven_tick_ns(steps_ns, resolution_ns) or resolution_ns
    return tick_ns if tick_ns >= _LEAST_COARSE_NS else None
