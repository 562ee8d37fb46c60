"""A queueing estimate of the host, the firmware and the link, in front of flash or another medium.

fio keeps a fixed number of requests outstanding, so the system is a closed network of queues. At a given rate, a
request's time is the sum of its service times and its waits at the host's core, the firmware, the link and the medium.
By Little's law, the true rate is the one at which rate × time equals the number outstanding. It is found by bisection,
below the rate at which the busiest server saturates. A load that offers less gets its own rate. A p99 is the mean plus
the tails of the parts, added in quadrature as if they were independent.

These estimates only steer the search, which corrects them by running the model. They need the right trends and must be
smooth, but an error of a tenth does no harm. Times are microseconds, and rates are requests a microsecond.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ssdtwin.validation.calibrate.evidence import US_PER_S, Array, LoadArrays
from ssdtwin.validation.calibrate.space import Values

# The shares of requests that are slower than the p99 and the p99.9, and those percentiles of a normal distribution.
NORMAL_TAILS = {0.01: 2.33, 0.001: 3.09}
# The factor in `wait_us`. It is 0.5 for random arrivals at a server with a fixed service time (the M/D/1 queue).
# A closed loop spaces its requests out, so they wait less.
RANDOM_ARRIVALS, _ARRIVAL_SPREAD = 0.5, 0.2
# Bisection brackets the rate to 1/16 of its range, and interpolation does the rest.
_HALVINGS = 4
# For a rough count of the requests that a load with a rate keeps outstanding.
_USUAL_LATENCY_US = 100


@dataclass(frozen=True)
class Medium:
    """What stores the data, as the controller sees it.

    `times` gives the mean time of a read and of a write at some rate, and `tails` how far above those the slowest
    share of them lie. `demand_us` is a request's time at the medium's bottleneck, and `write_share` how much of that is
    behind the write cache. `unit_bytes` is the least that can be written without merging it with old data. `flush_us`
    and `fua_us` are what those add to a lone write.
    """

    demand_us: Array
    write_share: Array
    unit_bytes: Array | float
    times: Callable[[Array], tuple[Array, Array]]
    tails: Callable[[Array, float], tuple[Array, Array]]
    flush_us: Array
    fua_us: Array


def in_drive(values: Values, loads: LoadArrays) -> Array:
    return np.minimum(loads.depth * loads.jobs, values["host.queue_depth"])


def idle_share(busy: Array) -> Array:
    """Never 0, so that the wait at a saturated server is long but finite."""
    return np.maximum(1 - busy, 1e-4)


def saturation(rate: Array, demand_us: Array) -> Array:
    """Rises from 0 to 1 as a server goes from 90% busy to full. A sudden step would give the descent no slope."""
    return np.clip(10 * rate * demand_us - 9, 0, 1)


def wait_us(busy: Array, turn_us: Array, spread: Array | float = _ARRIVAL_SPREAD) -> Array:
    """The mean wait at a server that takes `turn_us` a request, and that others keep `busy` for that share of time."""
    return spread * turn_us * busy / idle_share(busy)


def log_normal_tail(spread: Array, share: float) -> Array:
    """How far the slowest `share` lie above the mean, as a multiple of it, for this coefficient of variation."""
    variance = np.log1p(spread**2)
    return np.exp(NORMAL_TAILS[share] * np.sqrt(variance) - variance / 2) - 1


def smooth_step(ratio: Array) -> Array:
    """Goes from 0 to 1 as `ratio` passes 1."""
    return ratio**3 / (1 + ratio**3)


def of_the_rig(values: Values, name: str, loads: LoadArrays) -> Array:
    """For each load, the value of its I/O engine, or else of its rig. It is 0 on the ideal rig."""
    zero = np.zeros_like(values["host.bandwidth"])
    columns = [
        values.get(f"{path}.{name}", values.get(f"{path.partition('.engines.')[0]}.{name}")) for path in loads.paths
    ]
    return np.hstack([*(zero if each is None else each for each in columns), zero])[:, loads.path]


def on_the_rig(values: Values, key: str, loads: LoadArrays) -> Array:
    """A value of the drive, unless the load's rig replaces it."""
    own = of_the_rig(values, key.partition(".")[2], loads)
    return np.where(own > 0, own, values[key])


def _firmware_turns(values: Values, loads: LoadArrays, medium: Medium) -> tuple[Array, Array]:
    """The mean turn on the processor, and the time of copying the rest of a write's unit."""
    in_stream = ~loads.random & (values["firmware.sequential_iops"] > 0)
    read_us, write_us = (
        np.where(in_stream, values["firmware.sequential_iops"], values[f"firmware.{op}_iops"])
        for op in ("read", "write")
    )
    missing_bytes = np.maximum(medium.unit_bytes - loads.size_bytes, 0)
    copy_us = missing_bytes * values["firmware.merge_bandwidth"]
    write_us = np.maximum(write_us, (missing_bytes > 0) * values["firmware.merge"] + copy_us)
    return loads.read_share * read_us + (1 - loads.read_share) * write_us, copy_us


def _solve(overload: Callable[[Array], Array], most: Array) -> Array:
    """The rate at which `overload`, which rises with it, is 1; or `most` if it never gets there."""
    low, high = np.zeros_like(most), most
    at_low, at_high = np.zeros_like(most), np.maximum(overload(most), 1)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        at_middle = overload(middle)
        is_over = at_middle > 1
        low, at_low = np.where(is_over, low, middle), np.where(is_over, at_low, at_middle)
        high, at_high = np.where(is_over, middle, high), np.where(is_over, at_middle, at_high)
    # Interpolating keeps the answer smooth, for its derivatives. x ÷ (1 + x) is nearly straight even near saturation.
    at_low, at_high = at_low / (1 + at_low), at_high / (1 + at_high)
    return np.asarray(low + (high - low) * (0.5 - at_low) / np.maximum(at_high - at_low, 1e-12))


def estimate(values: Values, loads: LoadArrays, medium: Medium) -> Array:
    """The logarithms of the `METRICS`, by candidate, metric and load."""
    reads, outstanding, admitted = loads.read_share, loads.depth * loads.jobs, in_drive(values, loads)
    writes, others = 1 - reads, (admitted - 1) / admitted
    cpu_us = of_the_rig(values, "cpu_per_io", loads) + loads.size_bytes * of_the_rig(values, "cpu_bandwidth", loads)
    host_us = cpu_us + of_the_rig(values, "delay", loads) + (outstanding == 1) * of_the_rig(values, "wake_up", loads)
    core_us = cpu_us / loads.jobs
    turn_us, copy_us = _firmware_turns(values, loads, medium)
    batch_us = values["firmware.batch"]
    read_variation, write_variation = values["firmware.read_variation"], values["firmware.write_variation"]
    write_varying = 1 - values["firmware.write_fixed_share"]
    variance = reads * read_variation**2 + writes * (write_varying * write_variation) ** 2
    byte_us, command_us = on_the_rig(values, "host.bandwidth", loads), on_the_rig(values, "host.command", loads)
    out_us = loads.size_bytes * byte_us + command_us
    in_us = loads.size_bytes * np.maximum(byte_us, values["host.write_bandwidth"]) + command_us
    link_us = reads * out_us + writes * in_us
    link_demand_us = np.where(values["host.interface"] > 0, link_us, np.maximum(reads * out_us, writes * in_us))
    # Reads stay longer than writes, so they make up more of the queue than of the load.
    limit_us = on_the_rig(values, "firmware.gather_limit", loads)
    queued = np.where(
        np.isinf(loads.offered_per_us), admitted, np.minimum(loads.offered_per_us * _USUAL_LATENCY_US, admitted)
    )
    gather_us = loads.random * np.minimum(
        on_the_rig(values, "firmware.gather", loads) * np.maximum(queued / loads.jobs - 1, 0) * np.sqrt(reads),
        np.where(limit_us, limit_us, np.inf),
    )
    own_read_us, own_write_us = values["firmware.read"], values["firmware.write"] + copy_us
    forced_us, flushing_us = loads.fua * medium.fua_us, writes * loads.flushes_per_write * (medium.flush_us + host_us)
    fixed_us = link_us + reads * (own_read_us + gather_us) + writes * (own_write_us + forced_us) + flushing_us
    core_seen_us, turn_seen_us, link_seen_us = (
        core_us * (1 - 1 / loads.depth),
        turn_us * others,
        link_demand_us * others,
    )
    turn_spread = _ARRIVAL_SPREAD + variance / 2 * np.minimum(admitted / (1 + variance), 1)

    def firmware_wait_us(rate: Array) -> Array:
        busy = rate * turn_seen_us
        in_batches = np.minimum(rate * others * (turn_us + batch_us), 1)
        return (turn_spread * turn_us * busy + in_batches * batch_us * (1.5 + busy / 2) / 2) / idle_share(busy)

    def drive_wait_us(rate: Array) -> Array:
        return firmware_wait_us(rate) + wait_us(rate * link_seen_us, link_us)

    def overload(rate: Array) -> Array:
        read_us, write_us = medium.times(rate)
        drive_us = fixed_us + reads * read_us + writes * write_us + drive_wait_us(rate)
        whole_us = drive_us + host_us + wait_us(rate * core_seen_us, cpu_us)
        return np.asarray(rate * np.maximum(whole_us / outstanding, drive_us / admitted))

    contention_us = ((loads.jobs > 1) & (outstanding > admitted)) * of_the_rig(values, "contended_iops", loads)
    front_us = np.maximum(np.maximum(core_us, turn_us), np.maximum(link_demand_us, contention_us))
    lone_read_us, lone_write_us = medium.times(np.zeros_like(fixed_us))
    lone_us = fixed_us + reads * lone_read_us + writes * lone_write_us
    rate = _solve(overload, 1 / np.maximum(np.maximum(front_us, medium.demand_us), lone_us / admitted))

    pause_us = values["firmware.pause"]
    pauses = writes * loads.size_bytes / np.maximum(values["firmware.pause_every"], 1)
    paused_rate = 1 / (1 / rate + pauses * np.maximum(pause_us - fixed_us / 2, pause_us / 2))
    is_open = loads.offered_per_us < paused_rate
    rate, paused_rate = np.minimum(rate, loads.offered_per_us), np.minimum(paused_rate, loads.offered_per_us)
    # The requests that one pause holds up.
    caught = np.where(is_open, np.minimum(rate * pause_us, outstanding), outstanding)

    read_us, write_us = medium.times(rate)
    read_us, write_us = read_us + own_read_us + gather_us + out_us, write_us + own_write_us + forced_us + in_us
    # The rest of the cycle is spent at the bottleneck, which holds only writes back if it is behind the cache.
    rest_us = np.maximum(outstanding / paused_rate - host_us - flushing_us - reads * read_us - writes * write_us, 0)
    open_wait_us = drive_wait_us(rate) + wait_us(rate * core_seen_us, cpu_us) + pauses * caught * pause_us / 2
    rest_us = np.where(is_open, np.minimum(open_wait_us, rest_us), rest_us)
    hidden = medium.write_share * saturation(rate, medium.demand_us) * (admitted / outstanding)
    read_us += host_us + rest_us * (1 - hidden)
    write_us += host_us + rest_us * (1 - hidden + hidden / np.maximum(writes, 1e-3))
    metrics = [paused_rate * US_PER_S, read_us, write_us]
    queue_spread_us = np.sqrt((turn_us * variance + batch_us) * firmware_wait_us(rate))
    for share, normal_tail in islice(NORMAL_TAILS.items(), 1 + loads.has_p999):
        paused_us = pause_us * smooth_step(pauses * caught / share) * np.maximum(1 - pauses * caught, 0)
        queue_tail = (normal_tail * queue_spread_us) ** 2 + paused_us**2
        read_tail_us, write_tail_us = medium.tails(rate, share)
        read_tail = read_tail_us**2 + (log_normal_tail(read_variation, share) * own_read_us) ** 2 + gather_us**2
        write_tail = write_tail_us**2 + (log_normal_tail(write_variation, share) * write_varying * own_write_us) ** 2
        metrics += [read_us + np.sqrt(read_tail + queue_tail), write_us + np.sqrt(write_tail + queue_tail)]
    return np.log(np.stack(metrics + metrics[-2:] * (not loads.has_p999), 1))
