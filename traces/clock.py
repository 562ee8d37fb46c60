"""Telling from a trace's times whether its clock was too coarse to part its requests."""

import math
from collections.abc import Sequence
from typing import Any

from ssdtwin.common.units import NS_PER_S

# A shorter tick is well under any drive's latency, so it builds no queue.
_LEAST_COARSE_NS = 10_000
# Less than this is a few bursts that someone wrote on purpose.
_LEAST_TIES, _LEAST_TIED_TIMES = 16, 2
# Fewer steps may share a factor by chance, so they can show only a tick that clocks are known to have.
_TELLING_STEPS = 8
_USUAL_TICKS_NS = (60 * NS_PER_S, NS_PER_S, 10**8, 15_625_000, 10**7, 4 * 10**6, 10**6, 10**5)
_STRAY_SHARE = 0.05
_JITTER_SHARE = 0.01


def _uneven_tick_ns(steps_ns: Sequence[int], grain_ns: int) -> int | None:
    """A tick that the times show only roughly, as 1/64 s does in whole milliseconds. The steps are in order."""
    shortest_ns = steps_ns[int(_STRAY_SHARE * len(steps_ns))]
    slack_ns = max(grain_ns, _JITTER_SHARE * shortest_ns)
    single_ns = [each for each in steps_ns if abs(each - shortest_ns) <= 2 * slack_ns]
    if len(single_ns) < _TELLING_STEPS or 8 * slack_ns > shortest_ns:
        return None
    tick_ns = round(sum(single_ns) / len(single_ns))
    # The error of that mean adds up over the ticks of a long step.
    drift = 2 * slack_ns / math.sqrt(len(single_ns)) / tick_ns
    strays = sum(abs(each - max(round(each / tick_ns), 1) * tick_ns) > slack_ns + drift * each for each in steps_ns)
    return tick_ns if strays <= _STRAY_SHARE * len(steps_ns) else None


def coarse_tick_ns(evidence: Any, stated_ns: int | None) -> int | None:
    """From the reader's `clock_evidence`, and the tick that the format has, if any. None if the clock is fine."""
    if stated_ns and evidence.ties:
        return stated_ns
    if evidence.ties < _LEAST_TIES or evidence.tied_times < _LEAST_TIED_TIMES:
        return None
    steps_ns = sorted(evidence.steps_ns[0 : evidence.step_count])
    grain_ns = math.gcd(*steps_ns)
    if len(steps_ns) < _TELLING_STEPS:
        return next((each for each in _USUAL_TICKS_NS if grain_ns % each == 0), None)
    tick_ns = _uneven_tick_ns(steps_ns, grain_ns) or grain_ns
    return tick_ns if tick_ns >= _LEAST_COARSE_NS else None
