"""Closed-form results that a flash model must agree with. They share no code with the model."""

import math

from ssdtwin.common.errors import InputError


def busy_dies(dies: int, outstanding: int) -> float:
    """The mean number of busy dies under uniform random reads, with a fixed read time and free transfers."""
    if dies < 1 or outstanding < 1:
        raise InputError("the numbers of dies and of outstanding reads must be at least 1")
    a = dies + outstanding - 0.5
    return a - math.sqrt(a * a - 2 * dies * outstanding)


def greedy_write_amplification(overprovisioning: float) -> float:
    """Steady-state write amplification under uniform random writes and greedy collection, for large blocks.

    From Luojie and Kurkoski, "An Improved Analytic Expression for Write Amplification in NAND Flash". With
    a = 1 + overprovisioning it is a / (a + W(-a e^-a)), or 1 / s where the stale share s solves s = 1 - e^(-a s).
    """
    if not overprovisioning > 0:
        raise InputError("write amplification is finite only for over-provisioning above 0")
    low, high = 0.0, 1.0
    for _ in range(100):
        stale = (low + high) / 2
        if stale < -math.expm1(-(1 + overprovisioning) * stale):
            low = stale
        else:
            high = stale
    return 1 / high
